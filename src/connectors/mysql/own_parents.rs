//! Lets a row come before its parent in a table that refers to itself. InnoDB checks each row as it comes, or none.

use super::client::Client;
use crate::connectors::shared::sql::tables::{Deferral, Tables};
use crate::connectors::shared::sql::{Session, Table};
use crate::data::error::Result;

/// As the catalogue spells it.
const THIS_USER: &str = "CONCAT('''', REPLACE(CURRENT_USER(), '@', '''@'''), '''')";

/// `None` where the server is to go on checking.
pub fn deferral(client: &mut Client, table: &Table) -> Result<Option<Deferral>> {
    let keys = client.foreign_keys(Some(table))?;
    // What a trigger writes to other tables would go unchecked too.
    if keys.iter().all(|key| key.parent != key.child) || may_have_triggers(client, table)? {
        return Ok(None);
    }
    Deferral::inserting(client, keys)
}

/// They are hidden from a user who may not make any.
fn may_have_triggers(client: &mut Client, table: &Table) -> Result<bool> {
    let [schema, name] = [&table.schema, &table.name].map(|name| client.quote_text(name));
    let triggers =
        format!("information_schema.triggers WHERE event_object_schema = {schema} AND event_object_table = {name}");
    if client.has_rows(&triggers)? {
        return Ok(true);
    }
    let grants = [
        "user_privileges WHERE".to_owned(),
        format!("schema_privileges WHERE {schema} LIKE table_schema ESCAPE {} AND", client.quote_text("\\")),
        format!("table_privileges WHERE table_schema = {schema} AND table_name = {name} AND"),
    ];
    for grants in grants {
        if client
            .has_rows(&format!("information_schema.{grants} privilege_type = 'TRIGGER' AND grantee = {THIS_USER}"))?
        {
            return Ok(false);
        }
    }
    Ok(true)
}
