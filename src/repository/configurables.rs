//! The connectors and the driver that stored inputs were written for.

use std::cmp::Ordering;

use diesel::prelude::*;

use super::jobs::{DRIVER, FROM, TO};
use super::schema::{configurables, job_inputs, jobs, link_inputs, links};
use super::{Database, Repository, Result};
use crate::data::catalogue::{Configurable, ConfigurableKind, Section};
use crate::data::fault::Code;

impl Repository {
    /// Records connectors and the driver, all or none. Each comes with whether an older version may be upgraded.
    /// Where it may not write, it only checks that this would work.
    pub fn register(&self, all: &[(&Configurable, bool)]) -> Result<()> {
        let register = |database: &mut Database| {
            for &(configurable, auto_upgrade) in all {
                let kind = kind_name(configurable.kind);
                let name = configurable.name;
                let found = configurables::table.filter(configurables::name.eq(name)).select(configurables::version);
                match found.first::<i32>(database).optional()?.map(|stored| stored.cmp(&configurable.version)) {
                    Some(Ordering::Greater) => {
                        return Err(Code::Unexpected
                            .because(format_args!("it holds a newer version of {name}. Run the Ladle that wrote it")));
                    }
                    Some(Ordering::Less) if !auto_upgrade => {
                        return Err(Code::Unexpected.because(format_args!(
                            "it holds an older version of {name}. Back it up, then run `ladle tool upgrade`, or set \
                             org.apache.sqoop.{}.autoupgrade=true",
                            kind.to_ascii_lowercase()
                        )));
                    }
                    Some(Ordering::Less) if self.is_writable() => upgrade(database, configurable)?,
                    None if self.is_writable() => {
                        let row = (
                            configurables::id.eq(configurable.id),
                            configurables::kind.eq(kind),
                            configurables::name.eq(name),
                            configurables::version.eq(configurable.version),
                        );
                        diesel::insert_into(configurables::table).values(row).execute(database)?;
                    }
                    _ => {}
                }
            }
            Ok(())
        };
        if self.is_writable() { self.write(register) } else { self.read(register) }
    }

    /// The names of all connectors that were ever registered.
    pub fn find_connectors(&self) -> Result<Vec<String>> {
        let connectors = configurables::table.filter(configurables::kind.eq(kind_name(ConfigurableKind::Connector)));
        self.read(|database| Ok(connectors.select(configurables::name).order(configurables::id).load(database)?))
    }
}

/// Inputs are stored by name, so all that an upgrade does is to drop those that are gone.
fn upgrade(database: &mut Database, configurable: &Configurable) -> Result<()> {
    let id = configurable.id;
    let kept = |section| configurable.inputs_of(section).map(|input| input.name).collect::<Vec<_>>();
    let gone = |stored: &'static str, section| {
        diesel::delete(job_inputs::table)
            .filter(job_inputs::section.eq(stored))
            .filter(job_inputs::name.ne_all(kept(section)))
    };
    match configurable.kind {
        ConfigurableKind::Connector => {
            let its_links = links::table.filter(links::connector_id.eq(id)).select(links::id);
            diesel::delete(link_inputs::table)
                .filter(link_inputs::link_id.eq_any(its_links))
                .filter(link_inputs::name.ne_all(kept(Section::Link)))
                .execute(database)?;
            let reading = jobs::table.filter(jobs::from_connector_id.eq(id)).select(jobs::id);
            gone(FROM, Section::From).filter(job_inputs::job_id.eq_any(reading)).execute(database)?;
            let writing = jobs::table.filter(jobs::to_connector_id.eq(id)).select(jobs::id);
            gone(TO, Section::To).filter(job_inputs::job_id.eq_any(writing)).execute(database)?;
        }
        ConfigurableKind::Driver => {
            gone(DRIVER, Section::Driver).execute(database)?;
        }
    }
    diesel::update(configurables::table.find(id))
        .set(configurables::version.eq(configurable.version))
        .execute(database)?;
    tracing::info!("Upgraded {} to version {}", configurable.name, configurable.version);
    Ok(())
}

fn kind_name(kind: ConfigurableKind) -> &'static str {
    match kind {
        ConfigurableKind::Connector => "CONNECTOR",
        ConfigurableKind::Driver => "DRIVER",
    }
}
