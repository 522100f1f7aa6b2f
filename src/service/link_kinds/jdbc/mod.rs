//! `generic-jdbc-connector`: a link to any database, through a native connector or a JDBC driver.

pub mod inputs;
mod passwords;

use std::sync::Arc;

use self::inputs::*;
use super::LOGIN_TIMEOUT;
use super::{Binding, LinkKind};
use crate::connectors::SinkSpec;
use crate::connectors::shared::login::{DatabaseSpec, for_bridge, login_properties};
use crate::data::caller::Caller;
use crate::data::catalogue::LinkForm;
use crate::data::error::Result;
use crate::data::error::{self, ErrorKind};
use crate::data::findings::Findings;
use crate::data::inputs::Inputs;
use crate::data::secret::Secrets;
use crate::engine;
use crate::service::site::Site;

const SOURCE_ROLE: &str = "source";
const TARGET_ROLE: &str = "target";

pub struct Jdbc;

impl LinkKind for Jdbc {
    fn form(&self) -> &'static LinkForm {
        &FORM
    }

    fn connector(&self) -> &'static str {
        "database"
    }

    fn check(&self, link: &Inputs, site: &Site, caller: &Caller, findings: &mut Findings) {
        if !link.text(&URL).is_some_and(|url| url.starts_with("jdbc:")) {
            findings.error(URL.name, "give a JDBC URL, such as jdbc:postgresql://HOST/DATABASE");
        } else if let Err(error) = passwords::check_url(link) {
            findings.error(URL.name, error);
        }
        for input in [&FETCH_SIZE, &MAX_CONNECTIONS] {
            if link.integer(input).is_some_and(i64::is_negative) {
                findings.error(input.name, "it cannot be below 0");
            }
        }
        let uses_jdbc_driver = database(link, SOURCE_ROLE, &mut Secrets::default()).is_bridged();
        let unused_inputs: &[_] =
            if uses_jdbc_driver { &[&IDENTIFIER_QUOTE] } else { &[&FETCH_SIZE, &IDENTIFIER_QUOTE] };
        for input in unused_inputs {
            if link.get(input).is_some() {
                tracing::info!("{} is kept. {}", input.name, input.help);
            }
        }
        passwords::refuse_masks(link, findings);
        if findings.has_errors() {
            return;
        }
        let mut secrets = Secrets::default();
        let database = database(link, SOURCE_ROLE, &mut secrets);
        let context = site.context(caller, secrets, Arc::default());
        match engine::with_deadline(&context.control, LOGIN_TIMEOUT, || engine::check_login(&database, &context)) {
            Ok(()) => {}
            Err(_) if context.control.is_stopped() => {
                findings.warn("linkConfig", format_args!("the login did not end within {LOGIN_TIMEOUT:?}"));
            }
            Err(error) if error.kind == ErrorKind::Invalid => findings.error(URL.name, error),
            // The database may be up by the time a job runs.
            Err(error) => findings.warn("linkConfig", error),
        }
    }

    fn reach(&self, _: &Inputs, _: &Site, _: &Caller, _: &mut Findings) -> bool {
        true
    }

    fn database(&self, link: &Inputs, secrets: &mut Secrets) -> Option<error::Result<DatabaseSpec>> {
        if let Err(error) = passwords::check_url(link) {
            return Some(Err(error));
        }
        Some(Ok(database(link, SOURCE_ROLE, secrets)))
    }

    fn borrows_servers_identity(&self, link: &Inputs) -> bool {
        database(link, SOURCE_ROLE, &mut Secrets::default()).names_kerberos_identity()
    }

    fn bind(&self, link: &Inputs, end: Binding) -> Result<()> {
        passwords::check_url(link).map_err(|error| error.within("its link"))?;
        let login = database(link, end.side.name(), end.secrets);
        end.log_in(login)
    }

    fn max_connections(&self, link: &Inputs) -> Option<u16> {
        link.integer(&MAX_CONNECTIONS)?.try_into().ok().filter(|limit| *limit > 0)
    }

    fn left_to_do(&self, link: &Inputs) -> Option<String> {
        if let Err(error) = passwords::check_url(link) {
            return Some(format!("cannot be used: {error}"));
        }
        if database(link, SOURCE_ROLE, &mut Secrets::default()).is_bridged() {
            let password = if passwords::is_lacking(link) { ", and its password again if it has one" } else { "" };
            return Some(format!("needs its JDBC driver's jar in ladle.jdbc.jars{password}"));
        }
        if passwords::is_lacking(link) {
            return Some("needs its password again, if it has one. Enter it with `update link`".to_owned());
        }
        None
    }

    fn conceal(&self, link: &mut Inputs) {
        passwords::conceal(link);
    }

    fn restore(&self, stored: &Inputs, update: &mut Inputs, findings: &mut Findings) {
        passwords::restore(stored, update, findings);
    }

    fn secrets_for(&self, link: &Inputs, sink: &SinkSpec) -> Secrets {
        let mut secrets = Secrets::default();
        let now = database(link, TARGET_ROLE, &mut secrets);
        match sink {
            SinkSpec::Database(then) if passwords::is_same_server(&now, &then.database) => secrets,
            _ => Secrets::default(),
        }
    }
}

fn database(link: &Inputs, role: &str, secrets: &mut Secrets) -> DatabaseSpec {
    let login = login_properties(link.text(&USER), link.exact_text(&PASSWORD).filter(|text| !text.is_empty()));
    let properties = link.map(&PROPERTIES).cloned().unwrap_or_default();
    let mut database =
        DatabaseSpec::new(link.text(&URL).unwrap_or_default(), properties.into_iter().chain(login), role, secrets);
    let for_driver = [
        (for_bridge::DRIVER, link.text(&DRIVER_CLASS).map(str::to_owned)),
        (for_bridge::FETCH_SIZE, link.integer(&FETCH_SIZE).map(|rows| rows.to_string())),
    ];
    if database.is_bridged() {
        database.properties.extend(for_driver.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
    }
    database
}
