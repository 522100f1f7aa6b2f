//! Connectors, the driver, links and jobs in 1.99.5 and 1.99.7.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::fields::with_stamps;
use super::forms::View;
use super::{Result, VERSION, configs};
use crate::data::catalogue::{Configurable, Section};
use crate::data::inputs::{InputValue, Inputs};
use crate::data::link::Link;
use crate::data::stored_job::{Job, JobEnd};
use crate::service::connectors::driver::DRIVER;
use crate::service::connectors::hdfs::inputs::APPEND;
use crate::service::connectors::{HDFS, catalogue_of};
use crate::settings::Dialect;

/// The start of each end's keys.
pub const SIDES: [(&str, Section); 2] = [("from", Section::From), ("to", Section::To)];

/// The names of links, or of jobs.
pub type Names = HashMap<i64, String>;

/// In 1.99.7 everything has a name, so an id stands in for a missing one.
pub fn name_or_id(name: Option<&String>, id: i64) -> String {
    name.cloned().unwrap_or_else(|| id.to_string())
}

/// One reply serves every generation. Builds are reproducible, so they record no date, builder or checkout.
pub fn version() -> Value {
    let revision = format!("ladle-{VERSION}");
    json!({
        "build-version": VERSION, "version": VERSION,
        "api-versions": ["v1"], "protocols": ["1"],
        "source-revision": revision, "revision": revision,
        "source-url": "unknown", "url": "unknown",
        "build-date": "unknown", "date": "unknown",
        "user": "unknown",
    })
}

pub fn driver(dialect: Dialect) -> Value {
    let view = View::of(dialect, &DRIVER, Section::Driver);
    json!({
        "id": DRIVER.id,
        "version": DRIVER.version.to_string(),
        "job-config": configs::write(&view, &Inputs::default()),
        "all-config-resources": view.resources().collect::<Value>(),
    })
}

pub fn connector(dialect: Dialect, connector: &Configurable) -> Value {
    let views = [Section::Link, Section::From, Section::To].map(|section| View::of(dialect, connector, section));
    let [link, from, to] = views.each_ref().map(|view| configs::write(view, &Inputs::default()));
    json!({
        "id": connector.id,
        "name": connector.name,
        "class": connector.class,
        "version": VERSION,
        "link-config": link,
        "job-config": { "FROM": from, "TO": to },
        "all-config-resources": views.iter().flat_map(View::resources).collect::<Value>(),
    })
}

pub fn link(dialect: Dialect, link: &Link) -> Result<Value> {
    let connector = catalogue_of(link.connector_id)?;
    let mut object = json!({ "id": link.id, "name": link.name, "enabled": link.enabled, "connector-id": connector.id });
    if dialect == Dialect::V1_99_7 {
        object["name"] = name_or_id(link.name.as_ref(), link.id).into();
        object["connector-name"] = connector.name.into();
    }
    object["link-config-values"] = configs::write(&View::of(dialect, connector, Section::Link), &link.inputs);
    Ok(with_stamps(object, &link.created, &link.updated))
}

pub fn job(dialect: Dialect, job: &Job, links: &Names) -> Result<Value> {
    let mut object = json!({ "id": job.id, "name": job.name, "enabled": job.enabled });
    for ((side, section), end) in SIDES.into_iter().zip([&job.from, &job.to]) {
        let connector = catalogue_of(end.connector_id)?;
        let mut end = end.clone();
        object[format!("{side}-link-id")] = end.link_id.into();
        object[format!("{side}-connector-id")] = connector.id.into();
        if dialect == Dialect::V1_99_7 {
            object["name"] = name_or_id(job.name.as_ref(), job.id).into();
            object[format!("{side}-link-name")] = name_or_id(links.get(&end.link_id), end.link_id).into();
            object[format!("{side}-connector-name")] = connector.name.into();
            default_append_mode(&mut end, true);
        }
        object[format!("{side}-config-values")] = configs::write(&View::of(dialect, connector, section), &end.inputs);
    }
    object["driver-config-values"] = configs::write(&View::of(dialect, &DRIVER, Section::Driver), &job.driver);
    Ok(with_stamps(object, &job.created, &job.updated))
}

/// An unset `appendMode` is stored for true, as in 1.99.5. In every other Sqoop it means false.
pub fn default_append_mode(to: &mut JobEnd, appends: bool) {
    if to.connector_id == HDFS.id && to.inputs.get(&APPEND).is_none() {
        to.inputs.set(&APPEND, InputValue::Boolean(appends));
    }
}
