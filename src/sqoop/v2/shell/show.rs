//! `show`, for the server and for what it holds.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::grammar::{
    ALL, API, CLIENT, CONNECTOR, DIRECTION, Flag, JOB, LINK, NAME, SERVER, SHOW_HOST, SHOW_PORT, SHOW_WEBAPP,
};
use super::objects::{Connector, Head, Job, Link};
use super::parsing::Arguments;
use super::screen::{print_table, say, time};
use super::session::Session;
use super::sheet::Section;
use crate::data::error::{Error, Result};
use crate::sqoop::v2::wire::configs::encode;

/// With no flag, all parts are shown.
fn wants(given: &Arguments, part: &'static Flag) -> bool {
    given.is_empty() || given.has(&ALL) || given.has(part)
}

pub fn server(session: &mut Session, given: &Arguments) -> Result<()> {
    let server = &session.server;
    let parts = [
        (&SHOW_HOST, "host", server.host.clone()),
        (&SHOW_PORT, "port", server.port.to_string()),
        (&SHOW_WEBAPP, "webapp", server.path.trim_start_matches('/').to_owned()),
    ];
    for (flag, name, value) in parts {
        if wants(given, flag) {
            say!("Server {name}: {value}");
        }
    }
    Ok(())
}

pub fn version(session: &mut Session, given: &Arguments) -> Result<()> {
    if wants(given, &CLIENT) {
        say!("client version:\n  Ladle {}", env!("CARGO_PKG_VERSION"));
    }
    if wants(given, &SERVER) || wants(given, &API) {
        let version: Value = session.client()?.get("version")?;
        if wants(given, &SERVER) {
            say!("server version:\n  Ladle {}", version["build-version"].as_str().unwrap_or_default());
        }
        if wants(given, &API) {
            let versions: Vec<_> =
                version["api-versions"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
            say!("API versions:\n  [{}]", versions.join(", "));
        }
    }
    Ok(())
}

/// The connectors, links or jobs that the flags ask for, and whether to show them in full.
fn chosen<T: DeserializeOwned>(
    session: &mut Session,
    given: &Arguments,
    noun: &str,
    flag: &'static Flag,
    query: &str,
) -> Result<(Vec<T>, bool)> {
    let (found, in_full) = match given.either(flag, &NAME)? {
        Some(key) => (vec![session.find(noun, key)?], true),
        None => (session.list(&format!("v1/{noun}/all{query}"))?, given.has(&ALL)),
    };
    if in_full {
        say!("{} {noun}(s) to show: ", found.len());
    }
    Ok((found, in_full))
}

pub fn connectors(session: &mut Session, given: &Arguments) -> Result<()> {
    let direction = given.value(&DIRECTION).map(str::to_uppercase);
    if !matches!(direction.as_deref(), None | Some("FROM" | "TO")) {
        return Err(Error::invalid("--direction is FROM or TO"));
    }
    let (mut connectors, in_full) = chosen::<Connector>(session, given, "connector", &CONNECTOR, "")?;
    connectors
        .retain(|connector| direction.as_ref().is_none_or(|direction| connector.job_config.contains_key(direction)));
    let directions = |connector: &Connector| connector.job_config.keys().cloned().collect::<Vec<_>>().join("/");
    if !in_full {
        let row = |found: &Connector| {
            [found.id.to_string(), found.name.clone(), found.version.clone(), found.class.clone(), directions(found)]
        };
        print_table(["Id", "Name", "Version", "Class", "Supported Directions"], connectors.iter().map(row));
        return Ok(());
    }
    for connector in connectors {
        say!("Connector with id {}:\n  Name: {}\n  Class: {}", connector.id, connector.name, connector.class);
        say!("  Version: {}\n  Supported Directions {}", connector.version, directions(&connector));
        let jobs = connector.job_config.into_iter().map(|(direction, list)| (format!("{direction} Job"), list));
        for (title, list) in [("link".to_owned(), connector.link_config)].into_iter().chain(jobs) {
            describe(&title, &Section { side: "", list, resources: connector.all_config_resources.clone() });
        }
    }
    Ok(())
}

pub fn driver(session: &mut Session, _: &Arguments) -> Result<()> {
    let driver = session.driver()?;
    say!("Driver specific options: \nPersistent id: {}", driver.id);
    describe("Job", &Section { side: "driver", list: driver.job_config, resources: driver.all_config_resources });
    Ok(())
}

fn describe(title: &str, section: &Section) {
    let texts = |name: &str| {
        [
            format!("Name: {name}"),
            format!("Label: {}", section.text(name, "label")),
            format!("Help: {}", section.text(name, "help")),
        ]
    };
    for (config, number) in section.list.configs.iter().zip(1..) {
        say!("    {title} config {number}:");
        for line in texts(&config.name) {
            say!("      {line}");
        }
        for (input, number) in config.inputs.iter().zip(1..) {
            say!("      Input {number}:");
            for line in texts(&input.name) {
                say!("        {line}");
            }
            say!("        Type: {}\n        Sensitive: {}", input.kind, input.sensitive);
            if let Some(size) = input.size {
                say!("        Size: {size}");
            }
            if let Some(choices) = &input.values {
                say!("        Possible values: {choices}");
            }
        }
    }
}

pub fn links(session: &mut Session, given: &Arguments) -> Result<()> {
    let (links, in_full) = chosen::<Link>(session, given, "link", &LINK, "")?;
    if !in_full {
        let row = |Link { head, connector_id, connector_name, .. }| {
            [head.id.to_string(), head.name, connector_id.to_string(), connector_name, head.enabled.to_string()]
        };
        print_table(["Id", "Name", "Connector Id", "Connector Name", "Enabled"], links.into_iter().map(row));
        return Ok(());
    }
    for link in links {
        print_head("link", &link.head);
        say!("Using Connector {} with id {}", link.connector_name, link.connector_id);
        print_values(&session.section("link", link.link_config_values, &link.connector_name)?);
    }
    Ok(())
}

pub fn jobs(session: &mut Session, given: &Arguments) -> Result<()> {
    let query = given.value(&CONNECTOR).map(|key| format!("?cname={}", encode(key))).unwrap_or_default();
    given.either(&CONNECTOR, if given.has(&JOB) { &JOB } else { &NAME })?;
    let (jobs, in_full) = chosen::<Job>(session, given, "job", &JOB, &query)?;
    if !in_full {
        let row = |job: Job| {
            let from = format!("{} ({})", job.from_link_name, job.from_connector_name);
            let to = format!("{} ({})", job.to_link_name, job.to_connector_name);
            [job.head.id.to_string(), job.head.name, from, to, job.head.enabled.to_string()]
        };
        print_table(["Id", "Name", "From Connector", "To Connector", "Enabled"], jobs.into_iter().map(row));
        return Ok(());
    }
    let resources = session.driver()?.all_config_resources;
    for job in jobs {
        print_head("Job", &job.head);
        print_values(&Section { side: "driver", list: job.driver_config_values, resources: resources.clone() });
        say!("From link: {}", job.from_link_name);
        print_values(&session.section("from", job.from_config_values, &job.from_connector_name)?);
        say!("To link: {}", job.to_link_name);
        print_values(&session.section("to", job.to_config_values, &job.to_connector_name)?);
    }
    Ok(())
}

fn print_head(noun: &str, head: &Head) {
    let stamp = |user: &Option<String>, date| format!("by {} at {}", user.as_deref().unwrap_or("null"), time(date));
    let created = stamp(&head.creation_user, head.creation_date);
    let updated = stamp(&head.update_user, head.update_date);
    say!(
        "{noun} with id {} and name {} (Enabled: {}, Created {created}, Updated {updated})",
        head.id,
        head.name,
        head.enabled
    );
}

fn print_values(section: &Section) {
    for config in &section.list.configs {
        say!("  {}", section.text(&config.name, "label"));
        for input in &config.inputs {
            say!("    {}: {}", section.text(&input.name, "label"), input.shown());
            for entry in input.entries() {
                say!("      {entry}");
            }
        }
    }
}
