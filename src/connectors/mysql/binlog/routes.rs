//! Hands the rows and the DDL of the binlog to the tables of a job that they concern.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Tables;
use super::cascades::Watch;
use super::cells::{Wire, scan_row};
use super::events::{self, Change, Header, Parser, Rows};
use super::forms::{Helper, RowForm};
use super::statements::Statement;
use super::tables::Listed;
use crate::connectors::joint::TableError;
use crate::connectors::shared::sql::capture::{Capture, Form, Values};
use crate::data::definition::Place;
use crate::data::error::{Error, Result};
use crate::formats::values::cells::Span;

/// A table gets a new id whenever the server opens it again.
const MOST_MAPS: usize = 10_000;
const CASCADE: &str = "a foreign key may have deleted or updated its rows, which the binlog does not tell";
const DDL: &str = "DDL has changed it";
const UNKNOWN_COLUMNS: &str =
    "DDL has changed it twice, and the binlog does not name the columns of the rows in between";

/// One of the log's tables.
struct Map<'a> {
    /// The event that has described it.
    body: Vec<u8>,
    wires: Option<Vec<Wire>>,
    /// The job's tables that read it, each with whether it has the columns of their earlier and their present form.
    readers: Vec<(usize, [bool; 2])>,
    /// Those to which its changes cascade.
    watchers: Vec<(usize, &'a Watch)>,
}

struct TableForms {
    /// At the table's start, and at the batch's end. They differ only for a history table.
    forms: [(Arc<RowForm>, Arc<dyn Form>); 2],
    is_altered: bool,
    has_rows_since: bool,
}

pub struct Routes<'a> {
    listed: &'a [Listed],
    tables: Tables<'a>,
    forms: Vec<TableForms>,
    maps: HashMap<u64, Map<'a>>,
    images: [Vec<Span>; 2],
    values: [Vec<Span>; 2],
}

impl<'a> Routes<'a> {
    pub fn new(listed: &'a [Listed], tables: Tables<'a>, helper: &Arc<Helper>) -> Self {
        let forms = listed.iter().zip(tables).map(|(Listed { columns, .. }, table)| {
            let form = |declared| {
                let form = Arc::new(RowForm::new(declared, columns, table, helper));
                (Arc::clone(&form), form as Arc<dyn Form>)
            };
            let present = form(columns);
            let earlier =
                table.start.as_ref().map(|(_, shape)| &shape.columns).filter(|it| !it.is_empty() && *it != columns);
            let earlier = earlier.map_or_else(|| present.clone(), |columns| form(columns));
            TableForms { forms: [earlier, present], is_altered: false, has_rows_since: false }
        });
        Self {
            listed,
            tables,
            forms: forms.collect(),
            maps: HashMap::new(),
            images: Default::default(),
            values: Default::default(),
        }
    }

    /// Call it between transactions.
    pub fn forget_if_many(&mut self) {
        if self.maps.len() > MOST_MAPS {
            self.maps.clear();
        }
    }

    /// `None` if the event is damaged.
    #[inline]
    pub fn learn(&mut self, parser: &Parser, body: &[u8]) -> Option<()> {
        let id = events::table_id(body)?;
        if self.maps.get(&id).is_some_and(|map| map.body == body) {
            return Some(());
        }
        let found = parser.table_map(body)?;
        let ignores_case = self.listed.iter().any(|listed| listed.ignores_case);
        let is = |one: &str, other: &str| one == other || (ignores_case && one.to_lowercase() == other.to_lowercase());
        let is_found = |(schema, name): &Place| is(schema, &found.schema) && is(name, &found.name);
        let mut map = Map { body: body.to_vec(), wires: None, readers: Vec::new(), watchers: Vec::new() };
        for (index, (listed, table)) in self.listed.iter().zip(self.tables).enumerate() {
            // The hidden columns of some indexes follow those that are declared.
            let fits = |(form, _): &(Arc<RowForm>, _)| {
                let wires = found.wires.as_ref().filter(|wires| wires.len() >= form.declared.len());
                wires
                    .is_some_and(|wires| wires.iter().zip(&form.declared).all(|(wire, column)| wire.fits(&column.kind)))
            };
            if is_found(&table.described.table.place()) {
                map.readers.push((index, self.forms[index].forms.each_ref().map(fits)));
            }
            let watches = listed.watches.iter().filter(|watch| is_found(&watch.table) && !table.followed.keeps_history);
            map.watchers.extend(watches.map(|watch| (index, watch)));
        }
        self.maps.insert(id, Map { wires: found.wires, ..map });
        Some(())
    }

    /// `before` gets how many records each table has had before its first from this transaction.
    #[inline]
    pub fn take_rows(
        &mut self,
        header: Header,
        change: Change,
        body: &[u8],
        is_wanted: &impl Fn(usize) -> bool,
        before: &mut BTreeMap<usize, u64>,
        capture: &mut Capture,
    ) -> Result<(), TableError> {
        let damaged = || Error::database("the binlog has rows that do not fit their table's map");
        let map = events::table_id(body).and_then(|id| self.maps.get(&id)).ok_or_else(damaged)?;
        if map.readers.is_empty() && map.watchers.is_empty() {
            return Ok(());
        }
        let rows = events::rows(header, change, body).ok_or_else(damaged)?;
        let wires = map.wires.as_deref().filter(|wires| rows.is_whole && wires.len() == rows.columns);
        for (table, watch) in &map.watchers {
            if is_wanted(*table)
                && !capture.is_copied(*table)
                && cascades(watch, change, &rows, wires, &mut self.images)
            {
                capture.lacks_changes(*table, CASCADE)?;
            }
        }
        for (table, fits) in map.readers.iter().copied().filter(|(table, _)| is_wanted(*table)) {
            if capture.is_copied(table) {
                continue;
            }
            let forms = &mut self.forms[table];
            let mut take = || {
                let Some(wires) = wires else {
                    return capture.lacks_changes(table, "a session has logged only some columns of its rows");
                };
                let (form, shared) = match (forms.is_altered, fits) {
                    (true, [_, true]) => &forms.forms[1],
                    (_, [true, _]) if !forms.is_altered || wires.len() == forms.forms[0].0.declared.len() => {
                        &forms.forms[0]
                    }
                    _ => return capture.lacks_changes(table, if forms.is_altered { UNKNOWN_COLUMNS } else { DDL }),
                };
                forms.has_rows_since = forms.is_altered;
                capture.set_form(table, shared)?;
                before.entry(table).or_insert(capture.records(table));
                let buffer = &rows.images[..];
                let mut at = 0;
                while at < buffer.len() {
                    for values in &mut self.values[..if change == Change::Update { 2 } else { 1 }] {
                        let image = &mut self.images[0];
                        at = scan_row(buffer, at, wires, image).ok_or_else(damaged)?;
                        values.clear();
                        values.extend(form.positions.iter().map(|position| image[*position]));
                    }
                    let [first, second] = self.values.each_ref().map(|spans| Values { buffer, spans });
                    match change {
                        Change::Insert => capture.insert(table, first)?,
                        Change::Delete => capture.delete(table, first)?,
                        Change::Update | Change::Partial => capture.update(table, Some(first), second)?,
                    }
                }
                Ok(())
            };
            take().map_err(TableError::of(table))?;
        }
        Ok(())
    }

    /// For a statement that the table's target lacks.
    pub fn take_statement(
        &mut self,
        table: usize,
        statement: &Statement,
        text: &[u8],
        capture: &mut Capture,
    ) -> Result<()> {
        let own = self.tables[table].described.table.place();
        let keeps_history = self.tables[table].followed.keeps_history;
        let mut watched = self.listed[table].watches.iter().map(|watch| &watch.table).filter(|_| !keeps_history);
        let forms = &mut self.forms[table];
        match statement {
            Statement::Truncates(names) if names.has(&own) => {
                capture.set_form(table, &forms.forms[usize::from(forms.is_altered)].1)?;
                capture.truncate(table)
            }
            Statement::Alters(names) if names.has(&own) && keeps_history => {
                // The rows since the last DDL were read by the present columns, which only their types can prove.
                let words = String::from_utf8_lossy(text).to_lowercase();
                let may_move_values =
                    ["first", "after", "drop", "enum", "set(", "unsigned"].iter().any(|it| words.contains(it));
                if std::mem::take(&mut forms.has_rows_since) && may_move_values {
                    return capture.lacks_changes(table, UNKNOWN_COLUMNS);
                }
                forms.is_altered = true;
                Ok(())
            }
            Statement::Replaces(names) if names.has(&own) => {
                capture.lacks_changes(table, "DDL has replaced it, or some of its rows")
            }
            Statement::Alters(names) if names.has(&own) => capture.lacks_changes(table, DDL),
            // The foreign keys of that table may have been others.
            Statement::Alters(names) | Statement::Replaces(names) if watched.any(|place| names.has(place)) => {
                capture.lacks_changes(table, "DDL has changed a table whose changes cascade to it")
            }
            Statement::Writes(schemas)
                if watched.chain([&own]).any(|(schema, _)| schemas.contains(&schema.to_lowercase())) =>
            {
                capture.lacks_changes(table, "a session has logged a statement in place of its rows")
            }
            _ => Ok(()),
        }
    }
}

/// `wires` is `None` if the rows cannot be read.
fn cascades(
    watch: &Watch,
    change: Change,
    rows: &Rows,
    wires: Option<&[Wire]>,
    [old, new]: &mut [Vec<Span>; 2],
) -> bool {
    if change == Change::Insert || change == Change::Delete {
        return change == Change::Delete && watch.deletes;
    }
    let buffer = &rows.images[..];
    let mut at = 0;
    while at < buffer.len() && !watch.columns.is_empty() {
        let end = wires.and_then(|wires| scan_row(buffer, scan_row(buffer, at, wires, old)?, wires, new));
        let Some(end) = end else { return true };
        let value = |spans: &[Span], column: usize| spans.get(column).map(|span| span.of(buffer));
        if watch.columns.iter().any(|column| value(old, *column) != value(new, *column)) {
            return true;
        }
        at = end;
    }
    false
}
