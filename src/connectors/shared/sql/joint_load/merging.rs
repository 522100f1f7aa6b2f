//! Deletes the rows that a merged table's source no longer has. The source's keys go into a temporary table, converted
//! as those of the rows are.

use super::{DatabaseLoad, Member};
use crate::connectors::merging::{Deleted, MergeResult, MergeTargets};
use crate::connectors::shared::sql::config::LoadMode;
use crate::connectors::shared::sql::culprits::FOREIGN_KEY_VIOLATION;
use crate::connectors::shared::sql::key_sums::WholeKey;
use crate::connectors::shared::sql::tables::Tables;
use crate::connectors::shared::sql::{Savepoint, Table, changes, text};
use crate::connectors::{Environment, Load, Receipt, Sink};
use crate::data::control::lock;
use crate::data::error::{Cause, Error, Result, quoted};
use crate::data::key_ranges::{KeyRanges, KeySums};
use crate::data::schema::{Column, ColumnType, find_name};

#[derive(Default)]
pub(super) struct Merge {
    /// Set from the key sink on, until the rows are deleted.
    deletion: Option<Deletion>,
    deleted: u64,
    rows: Option<u64>,
    pub gets_only_changes: bool,
}

struct Deletion {
    keys: Table,
    key: Vec<String>,
    /// What follows FROM to give the rows to delete.
    rows: String,
}

impl Member {
    /// As the target spells them.
    fn key_names(&self, session: &mut dyn Tables, key: &[Column]) -> Result<Vec<String>> {
        let columns = session.columns_of(&self.table)?;
        let find = |column: &Column| {
            let position = find_name(columns.iter().map(|row| text(row, 0)), &column.name).ok_or_else(|| {
                Error::invalid(format!("{} has no column {}", self.table.title(), quoted(&column.name)))
                    .hint("Add it, or choose another {key}")
            })?;
            Ok(text(&columns[position], 0).to_owned())
        };
        key.iter().map(find).collect()
    }

    /// Call it once its new rows are loaded.
    pub(super) fn count_merged_rows(&self, session: &mut dyn Tables) -> Result<()> {
        let Some(merge) = &self.merge else { return Ok(()) };
        let mut merge = lock(merge);
        if merge.gets_only_changes {
            return Ok(());
        }
        let mut rows = changes::count(session, &self.table.sql)?;
        if let Some(deletion) = &merge.deletion {
            rows -= changes::count(session, &deletion.rows)?;
        }
        merge.rows = Some(rows);
        Ok(())
    }

    fn merge(&self) -> Result<std::sync::MutexGuard<'_, Merge>> {
        Ok(lock(self.merge.as_ref().ok_or_else(|| Error::internal("keys for a table that is not merged"))?))
    }
}

/// `false` if other rows still refer to them.
fn try_to_delete(session: &mut dyn Tables, rows: &str) -> Result<bool> {
    session.savepoint(Savepoint::Set)?;
    let is_deleted = match session.delete(&[rows]).and_then(|()| session.check_deferred_keys()) {
        Err(Error { cause: Some(Cause::Server { state: FOREIGN_KEY_VIOLATION | RESTRICT_VIOLATION, .. }), .. }) => {
            session.savepoint(Savepoint::Undo)?;
            false
        }
        deleted => deleted.map(|()| true)?,
    };
    session.savepoint(Savepoint::Release)?;
    Ok(is_deleted)
}

/// PostgreSQL 18 gives it for a key with ON DELETE RESTRICT.
const RESTRICT_VIOLATION: [u8; 5] = *b"23001";
const CANNOT_DELETE: &str = "cannot delete the rows that the source no longer has";

impl DatabaseLoad {
    /// Deletes the rows that had to wait until those which referred to them were updated.
    pub(super) fn finish_deletions(&self) -> Result<()> {
        let waiting = self.members.iter().filter_map(|member| lock(member.merge.as_ref()?).deletion.take());
        let waiting: Vec<_> = waiting.collect();
        if waiting.is_empty() {
            return Ok(());
        }
        let rows: Vec<_> = waiting.iter().map(|deletion| deletion.rows.as_str()).collect();
        self.with_session(|session| session.delete(&rows)).map_err(|error| error.within(CANNOT_DELETE))
    }
}

impl MergeTargets for DatabaseLoad {
    fn is_written_alike(&self, table: usize, columns: &[Column]) -> Result<bool> {
        let member = &self.members[table];
        self.with_session(|session| {
            let Some(last) = self.checkpoints.last_load(session, &member.table)? else { return Ok(false) };
            let this = member.as_load(columns);
            // Several sources may upsert into one table, each from its own checkpoint.
            let is_alike = if member.merge.is_some() { last == this } else { last.columns == this.columns };
            Ok(is_alike && !member.has_new_masks(session, &self.checkpoints)?)
        })
    }

    /// Other tables may refer to the rows of one that has a key, so those that stay are updated in place.
    fn replaces_by_all_rows(&mut self, table: usize) -> bool {
        let member = &mut self.members[table];
        let has_no_key = member.spec.mode == LoadMode::Insert;
        if has_no_key {
            member.spec.mode = LoadMode::Replace;
        }
        has_no_key
    }

    fn expect_changes(&mut self, table: usize) {
        if let Some(merge) = &self.members[table].merge {
            lock(merge).gets_only_changes = true;
        }
    }

    fn key_sums(&self, table: usize, key: &[Column], ranges: &KeyRanges) -> Result<Option<KeySums>> {
        let member = &self.members[table];
        self.with_session(|session| {
            let names = member.key_names(session, key)?;
            match WholeKey::of(session, names.iter().map(String::as_str), &member.table.sql)? {
                Some(key) => key.sums(session, ranges),
                None => Ok(None),
            }
        })
    }

    fn key_sink(
        &self,
        table: usize,
        key: &[Column],
        deleted: &Deleted,
        environment: &Environment,
    ) -> Result<Box<dyn Sink>> {
        let member = &self.members[table];
        let deletion = self.with_session(|session| {
            let has_spellings =
                key.iter().map(|column| column.kind.is_string() || column.kind == ColumnType::BigDecimal);
            let key = member.key_names(session, key)?;
            let keys =
                session.create_key_table(&format!("ladle keys {table}"), &member.table, &key).map_err(|error| {
                    error.within("cannot make a temporary table for the source's keys, which a merge needs")
                })?;
            let target = &member.table.sql;
            let names: Vec<_> = key.iter().map(|name| session.quote_name(name)).collect();
            let mut equal = Vec::new();
            for (name, has_spellings) in names.iter().zip(has_spellings) {
                let [new, old] = [&keys.sql, target].map(|table| format!("{table}.{name}"));
                equal.push(format!("{new} = {old}"));
                // An upsert would find the row, and leave its key as it was.
                if has_spellings {
                    equal.push(format!("{} = {}", session.spelling_of(&new), session.spelling_of(&old)));
                }
            }
            let equal = equal.join(" AND ");
            let rows = match deleted {
                Deleted::Unlisted(suspects) => {
                    let suspects = suspects.condition(&names[0]);
                    format!("{target} WHERE {suspects} AND NOT EXISTS (SELECT 1 FROM {} WHERE {equal})", keys.sql)
                }
                Deleted::Listed => session.rows_with_keys(&member.table, &keys, &names.join(", "), &equal),
            };
            Ok(Deletion { keys, key, rows })
        })?;
        let mut spec = member.spec_in_job();
        spec.mode = LoadMode::Insert;
        spec.options.columns.clone_from(&deletion.key);
        let sink = self.take_connection()?.into_sink(&spec, &member.source, Some(&deletion.keys), environment)?;
        member.merge()?.deletion = Some(deletion);
        Ok(sink)
    }

    /// Rows go before the new ones come, since those may take their unique values.
    fn delete_rows(&self, table: usize, mut keys: Box<dyn Load>, receipts: &[Receipt]) -> Result<()> {
        keys.prepare(receipts)?;
        *lock(&self.connection) = keys.into_connection();
        let mut merge = self.members[table].merge()?;
        let deletion = merge.deletion.take().ok_or_else(|| Error::internal("keys without their table"))?;
        self.with_session(|session| {
            session.index_key_table(&deletion.keys, &deletion.key)?;
            if !merge.gets_only_changes {
                merge.deleted = changes::count(session, &deletion.rows)?;
            }
            let has_any = merge.gets_only_changes || merge.deleted > 0;
            // No count would show the rows that a cascade takes along before their new parents have come.
            let must_wait = merge.gets_only_changes && self.members[table].has_cascades;
            if must_wait || has_any && !try_to_delete(session, &deletion.rows).map_err(|it| it.within(CANNOT_DELETE))? {
                merge.deletion = Some(deletion);
            }
            Ok(())
        })
    }

    fn merge_result(&self, table: usize) -> Option<MergeResult> {
        let merge = lock(self.members[table].merge.as_ref()?);
        Some(MergeResult { rows: merge.rows?, deleted: Some(merge.deleted) })
    }
}
