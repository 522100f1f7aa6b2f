//! The kinds of link, and the version of each that the stored inputs were written for.

use std::cmp::Ordering;

use diesel::prelude::*;

use super::schema::{configurables, link_inputs, links};
use super::{Database, Repository, Result};
use crate::data::catalogue::LinkForm;
use crate::data::fault::Code;

impl Repository {
    /// Records all these kinds of link, or none. A read-only repository only checks that this would work.
    pub fn register(&self, forms: &[&LinkForm], may_upgrade: bool) -> Result<()> {
        let register =
            |database: &mut Database| forms.iter().try_for_each(|form| self.register_one(database, form, may_upgrade));
        if self.is_writable() { self.write(register) } else { self.read(register) }
    }

    fn register_one(&self, database: &mut Database, form: &LinkForm, may_upgrade: bool) -> Result<()> {
        let name = form.name;
        let found = configurables::table.filter(configurables::name.eq(name)).select(configurables::version);
        match found.first::<i32>(database).optional()?.map(|stored| stored.cmp(&form.version)) {
            Some(Ordering::Greater) => Err(Code::Unexpected
                .because(format_args!("it holds a newer version of {name}. Run the Ladle that wrote it"))),
            Some(Ordering::Less) if !may_upgrade => Err(Code::Unexpected.because(format_args!(
                "it holds an older version of {name}. Back it up, then run `ladle tool upgrade`, or set \
                 org.apache.sqoop.connector.autoupgrade=true"
            ))),
            Some(Ordering::Less) if self.is_writable() => upgrade(database, form),
            None if self.is_writable() => insert(database, form),
            _ => Ok(()),
        }
    }

    /// The names of all kinds that were ever registered.
    pub fn find_link_kinds(&self) -> Result<Vec<String>> {
        let names = configurables::table.select(configurables::name).order(configurables::id);
        self.read(|database| Ok(names.load(database)?))
    }
}

fn insert(database: &mut Database, form: &LinkForm) -> Result<()> {
    let row = (
        configurables::id.eq(form.id),
        configurables::kind.eq("CONNECTOR"),
        configurables::name.eq(form.name),
        configurables::version.eq(form.version),
    );
    diesel::insert_into(configurables::table).values(row).execute(database)?;
    Ok(())
}

/// Inputs are stored by name, so all that an upgrade does is to drop those that are gone.
fn upgrade(database: &mut Database, form: &LinkForm) -> Result<()> {
    let kept: Vec<_> = form.inputs().map(|input| input.name).collect();
    let its_links = links::table.filter(links::connector_id.eq(form.id)).select(links::id);
    diesel::delete(link_inputs::table)
        .filter(link_inputs::link_id.eq_any(its_links))
        .filter(link_inputs::name.ne_all(kept))
        .execute(database)?;
    diesel::update(configurables::table.find(form.id))
        .set(configurables::version.eq(form.version))
        .execute(database)?;
    tracing::info!("Upgraded {} to version {}", form.name, form.version);
    Ok(())
}
