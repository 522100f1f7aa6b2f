//! What a server and its tables must have for change capture, and the statement that gives each.

use super::catalogue::{Catalogue, Listed, Part};
use super::{PostgresLog, Tables, publication};
use crate::connectors::change_log::Need;
use crate::connectors::joint::TableError;
use crate::connectors::postgres::client::Client;
use crate::connectors::shared::sql::capture::LoggedTable;
use crate::connectors::shared::sql::{Session, text};
use crate::data::error::{Error, Result, quoted};
use crate::data::losses::{Loss, LossKind};

const OTHER_MODE: &str = "Give it {mode=merge} or {mode=replace}";
const UNLOGGED_COLUMN: Loss =
    Loss::new(LossKind::Null, "the column is generated, and the log lacks its values, so its history gets NULL")
        .hint("Leave it out of {columns}");

/// What no statement can mend.
pub fn check_connection(client: &mut Client) -> Result<()> {
    let obstacle = if !client.version.is_at_least(&[12]) {
        "PostgreSQL 12 or later"
    } else if client.is_pooled {
        "a connection to the server itself, and not to a pooler"
    } else if text(&client.first_row("SELECT pg_is_in_recovery()")?, 0) == "t" {
        "the primary, and this server is a standby"
    } else if client.distributed_product()?.is_some() {
        "a server that keeps all rows itself"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("the mode changes needs {obstacle}")).hint("Change {source.url}, or give {mode=merge}"))
}

/// `new_slots` is how many the run would create.
pub fn of_server(client: &mut Client, name: &str, catalogue: &Catalogue, new_slots: u32) -> Result<Vec<Need>> {
    // A hosted server grants replication by a role of its own.
    let row = client.first_row(
        "SELECT current_setting('wal_level'), current_setting('max_replication_slots'),
           (SELECT count(*) FROM pg_catalog.pg_replication_slots), current_setting('max_wal_senders'),
           quote_ident(current_user), quote_ident(current_database()), has_database_privilege(current_database(), 'CREATE'),
           EXISTS (SELECT FROM pg_catalog.pg_roles WHERE rolname = current_user AND (rolsuper OR rolreplication)
             OR rolname = 'rds_replication' AND pg_has_role(oid, 'USAGE'))",
    )?;
    let [most_slots, slots, most_senders] = [1, 2, 3].map(|index| text(&row, index).parse::<u32>().unwrap_or_default());
    let (level, user, database) = (text(&row, 0), text(&row, 4), text(&row, 5));
    let mut needs = Vec::new();
    let mut setting = |cause: String, name: &str, value: &dyn std::fmt::Display| {
        let cause = format!("{cause}, and a change needs a restart");
        needs.push(Need { cause, remedy: format!("ALTER SYSTEM SET {name} = {value};") });
    };
    if level != "logical" {
        setting(format!("wal_level is {level}"), "wal_level", &"logical");
    }
    if slots + new_slots > most_slots {
        let cause = format!("A first run needs {new_slots} free replication slots, {slots} of {most_slots} are taken");
        setting(cause, "max_replication_slots", &(slots + new_slots));
    }
    if most_senders == 0 {
        setting("max_wal_senders is 0".to_owned(), "max_wal_senders", &10);
    }
    let mut need = |cause: &str, remedy| needs.push(Need { cause: cause.to_owned(), remedy });
    if text(&row, 7) != "t" {
        need("The user may not read the log", format!("ALTER ROLE {user} REPLICATION;"));
    }
    let has_filter = catalogue.tables.iter().flat_map(|table| &table.parts).any(|part| part.has_filter);
    if has_filter || catalogue.publication.as_ref().is_some_and(|publication| !publication.is_fit) {
        need("The publication has options of its own, so it must be made again", format!("DROP PUBLICATION {name};"));
    } else if let Some(statement) = publication::statement(name, catalogue) {
        let owns_tables = publication::missing(catalogue).iter().all(|part| part.is_own);
        if !owns_tables || catalogue.publication.as_ref().is_some_and(|publication| !publication.is_own) {
            need("Only the owner of the tables can publish them", statement);
        } else if catalogue.publication.is_none() && text(&row, 6) != "t" {
            need("The user may not create a publication", format!("GRANT CREATE ON DATABASE {database} TO {user};"));
        }
    }
    Ok(needs)
}

pub fn of_tables(client: &mut Client, catalogue: &Catalogue, tables: Tables) -> Result<Vec<Need>, TableError> {
    let mut needs = Vec::new();
    for (index, (listed, table)) in catalogue.tables.iter().zip(tables).enumerate() {
        check_table(catalogue, listed, table).map_err(TableError::of(index))?;
        let key = Vec::from_iter(table.followed.key.iter().filter_map(|name| listed.attribute(name)));
        for leaf in listed.leaves() {
            let name = &leaf.name;
            if !leaf.is_logged {
                needs.push(Need {
                    cause: format!("{name} is unlogged"),
                    remedy: format!("ALTER TABLE {name} SET LOGGED;"),
                });
            }
            let cause = match &leaf.identity {
                _ if leaf.has_full_identity => continue,
                None => {
                    "has no primary key or other replica identity (a DEFERRABLE key is none), so publishing it would make its updates fail"
                }
                Some(identity) if !key.iter().all(|column| identity.contains(&column.name)) => {
                    "has a replica identity that lacks a column of the job's key"
                }
                Some(_) if would_lack_large_values(client, leaf, table)? => {
                    "has large values, which its history would lack whenever an update does not touch them"
                }
                Some(_) => continue,
            };
            let remedy = format!("ALTER TABLE {name} REPLICA IDENTITY FULL;");
            needs.push(Need { cause: format!("{name} {cause}"), remedy });
        }
    }
    needs.dedup();
    Ok(needs)
}

fn would_lack_large_values(client: &mut Client, leaf: &Part, table: &LoggedTable<PostgresLog>) -> Result<bool> {
    let losses = &table.environment.codec_context.losses;
    let is_accepted = table.described.scan.columns.iter().any(|it| losses.accepts(LossKind::Null, Some(&it.name)));
    if !table.followed.keeps_history || is_accepted {
        return Ok(false);
    }
    client.has_rows(&format!("pg_catalog.pg_class WHERE oid = {} AND pg_relation_size(reltoastrelid) > 0", leaf.id))
}

fn check_table(catalogue: &Catalogue, listed: &Listed, table: &LoggedTable<PostgresLog>) -> Result<()> {
    if listed.leaves().any(|leaf| leaf.kind != 'r') {
        return Err(Error::invalid("the log has no changes of a view or a foreign table").hint(OTHER_MODE));
    }
    if matches!(&listed.parts[..], [table, _, ..] if table.kind != 'p') {
        return Err(Error::invalid("other tables inherit from it, and may repeat its keys").hint(OTHER_MODE));
    }
    let unlogged = Vec::from_iter(listed.attributes.iter().filter(|attribute| !catalogue.logs(attribute)));
    let needs_full_identity = listed.leaves().any(|leaf| leaf.has_full_identity || leaf.identity.is_none());
    if catalogue.publishes_generated_columns && needs_full_identity && !unlogged.is_empty() {
        return Err(Error::invalid(
            "with a virtual column and no key as its identity, publishing it would make its updates fail",
        )
        .hint(OTHER_MODE));
    }
    let key = &table.followed.key;
    for attribute in key.iter().filter_map(|name| listed.attribute(name)) {
        if !attribute.is_required || !catalogue.logs(attribute) {
            let name = quoted(&attribute.name);
            return Err(Error::invalid(format!(
                "column {name} may be NULL or is generated, so the log cannot find a row by it"
            ))
            .hint("Choose another {key}"));
        }
    }
    if !key.is_empty() && listed.unique_key(key).is_none() {
        return Err(Error::invalid("no unique index has just the columns of its key").hint("Choose another {key}"));
    }
    if table.followed.keeps_history {
        let is_read = |name: &&String| table.described.description.columns.iter().any(|column| column.name == **name);
        for name in unlogged.iter().map(|attribute| &attribute.name).filter(is_read) {
            table.environment.codec_context.losses.note_column(name, UNLOGGED_COLUMN)?;
        }
    }
    Ok(())
}
