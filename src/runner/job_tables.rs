//! From the names and patterns in a job file to the tables of its source.

use std::collections::{BTreeSet, HashSet};

use globset::{GlobBuilder, GlobMatcher};
use serde_json::Value;

use super::job_sources::JobSource;
use super::table_choice::Families;
use crate::connectors::shared::sql::config::TableName;
use crate::data::error::{Error, Result, quoted};
use crate::data::mask::MaskRule;
use crate::data::schema::find_name;
use crate::engine::joint::TypeRule;
use crate::job::{Job, Mode, NamedType, Side, Table, Unlisted};

pub struct JobTable {
    pub table: Table,
    pub masks: Vec<MaskRule>,
    pub types: Vec<TypeRule>,
    /// Whether its name has a dot that does not follow a schema's.
    pub has_dot_in_name: bool,
}

/// A key of the job's `tables`.
struct Entry<'a> {
    settings: &'a Table,
    /// `None` for the job's own.
    schema: Option<String>,
    /// What it reads, without the schema.
    name: String,
    pattern: Option<GlobMatcher>,
    masks: Vec<MaskRule>,
}

impl<'a> Entry<'a> {
    fn new(settings: &'a Table, job: &Job, own_tables: &[String], own_schema: Option<&str>) -> Result<Self> {
        let read = settings.name_at(Side::Source);
        let is_a_table = find_name(own_tables.iter().map(String::as_str), read).is_some();
        let (schema, name) = match read.split_once('.') {
            Some((schema, name)) if !is_a_table && settings.query.is_none() => (Some(schema), name),
            _ => (None, read),
        };
        let schema = schema.filter(|schema| own_schema.is_none_or(|own| !own.eq_ignore_ascii_case(schema)));
        if schema.is_some_and(|schema| job.source.schema.is_some() || is_a_pattern(schema)) {
            return Err(Error::invalid(format!(
                "{} names a schema by a pattern, or beside the source's",
                quoted(read)
            ))
            .hint("Name each schema, as in sales.*, and leave out {source.schema}"));
        }
        let mut pattern = None;
        if is_a_pattern(name) && !is_a_table && settings.query.is_none() {
            if settings.from.is_some() || settings.to.is_some() {
                return Err(Error::invalid(format!("{} stands for several tables", quoted(read)))
                    .hint("Leave out {from} and {to}"));
            }
            let glob = GlobBuilder::new(name).case_insensitive(true).build().map_err(Error::invalid)?;
            pattern = Some(glob.compile_matcher());
        }
        let rule = |(column, mask): (&String, &_)| MaskRule {
            column: column.clone(),
            mask: *mask,
            is_matched: Default::default(),
        };
        let masks = settings.mask.iter().map(rule).collect();
        Ok(Self { settings, schema: schema.map(str::to_owned), name: name.to_owned(), pattern, masks })
    }

    fn matches(&self, table: &str) -> bool {
        self.pattern.as_ref().is_some_and(|pattern| pattern.is_match(table))
    }
}

fn is_a_pattern(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

/// Every pattern that matches a table gives it its settings, in the file's order. Those under its own name come last.
pub fn find(job: &Job, source: &mut JobSource) -> Result<Vec<JobTable>> {
    let own_tables = source.tables(job.source.schema.as_deref())?;
    let first = own_tables.first().map(|name| TableName { schema: job.source.schema.clone(), name: name.clone() });
    let own_schema = first.map(|first| source.schema_of(&first)).transpose()?.flatten();
    let entries = job.tables.iter().map(|table| Entry::new(table, job, &own_tables, own_schema.as_deref()));
    let entries = entries.collect::<Result<Vec<_>>>()?;

    let mut tables = Vec::new();
    for schema in entries.iter().map(|entry| entry.schema.as_deref()).collect::<BTreeSet<_>>() {
        let skips_everywhere = |entry: &Entry| entry.schema.is_none() && entry.pattern.is_some() && entry.settings.skip;
        let of_schema = entries.iter().filter(|entry| entry.schema.as_deref() == schema || skips_everywhere(entry));
        let of_schema: Vec<_> = of_schema.collect();
        let names = if schema.is_some() { source.tables(schema)? } else { own_tables.clone() };
        if let Some(schema) =
            schema.filter(|_| names.is_empty() && of_schema.iter().any(|entry| entry.pattern.is_some()))
        {
            return Err(Error::invalid(format!("the source has no table in a schema {}", quoted(schema))));
        }
        for mut found in of_one_schema(job, source, schema, &names, &of_schema)? {
            let read = found.table.name_at(Side::Source);
            let name = schema.and_then(|schema| read.strip_prefix(schema)?.strip_prefix('.')).unwrap_or(read);
            found.has_dot_in_name = name.contains('.') && names.iter().any(|listed| listed == name);
            if schema.is_some() {
                // Whoever masks a column under "*" means every table of the job.
                let general = entries.iter().filter(|entry| entry.schema.is_none() && entry.matches(name));
                found.masks = general.flat_map(|entry| entry.masks.clone()).chain(found.masks).collect();
            }
            tables.push(found);
        }
    }
    if tables.is_empty() {
        return Err(Error::invalid("the job matches no table of its source")
            .hint("Check {source.url}, {source.schema} and {tables}"));
    }
    for entry in entries.iter().filter(|entry| !entry.settings.skip) {
        let is_in_use = |rule: &MaskRule| std::sync::Arc::strong_count(&rule.is_matched) > 1;
        if !entry.masks.iter().all(is_in_use) {
            return Err(Error::invalid(format!("there is no table {} to mask", quoted(&entry.settings.name))));
        }
    }
    for JobTable { table, .. } in &mut tables {
        let takes_key = job.mode_of(table).is_some_and(|mode| mode.needs_key() || mode == Mode::Changes);
        if table.key.is_empty() && table.query.is_none() && takes_key {
            let name = TableName { schema: job.source.schema.clone(), name: table.name_at(Side::Source).to_owned() };
            table.key = source.primary_key(&name)?;
        }
    }
    Ok(tables)
}

/// The tables that the job names, and last one that has only the settings under `*`. It connects to nothing.
pub fn declared(job: &Job) -> Result<Vec<JobTable>> {
    let entries = job.tables.iter().map(|table| Entry::new(table, job, &[], job.source.schema.as_deref()));
    let mut entries = entries.collect::<Result<Vec<_>>>()?;
    entries.retain(|entry| !entry.settings.skip);
    let mut tables = Vec::new();
    for entry in entries.iter().filter(|entry| entry.pattern.is_none()) {
        let patterns = entries.iter().filter(|it| it.schema == entry.schema && it.matches(&entry.name));
        tables.push(combine(entry.settings.name.clone(), &Vec::from_iter(patterns.chain([entry])), None)?);
    }
    if entries.iter().any(|entry| entry.pattern.is_some()) {
        let general = Vec::from_iter(entries.iter().filter(|entry| entry.settings.name == "*"));
        tables.push(combine(Job::any_table().name, &general, None)?);
    }
    Ok(tables)
}

fn of_one_schema(
    job: &Job,
    source: &mut JobSource,
    schema: Option<&str>,
    names: &[String],
    entries: &[&Entry],
) -> Result<Vec<JobTable>> {
    let qualified = |name: &str| schema.map_or_else(|| name.to_owned(), |schema| format!("{schema}.{name}"));
    let patterns_of = |name: &str| -> Vec<&Entry> { entries.iter().copied().filter(|it| it.matches(name)).collect() };
    // A view or a query is in no list.
    let mut named = Vec::new();
    for entry in entries.iter().filter(|entry| entry.pattern.is_none()) {
        let position = find_name(names.iter().map(String::as_str), &entry.name);
        if position.is_none() && entry.settings.skip {
            return Err(Error::invalid(format!("there is no table {} to skip", quoted(&entry.settings.name))));
        }
        named.push((position.map_or(entry.name.as_str(), |position| &names[position]), *entry));
    }
    let is_named: HashSet<_> = named.iter().map(|(name, _)| *name).collect();
    let is_skipped = |name: &str| match named.iter().find(|(own, _)| *own == name) {
        Some((_, entry)) => entry.settings.skip,
        None => patterns_of(name).iter().any(|entry| entry.settings.skip),
    };
    let is_copied = |name: &str| !is_skipped(name) && (is_named.contains(name) || !patterns_of(name).is_empty());
    let descendants = source.descendants(schema.or(job.source.schema.as_deref()))?;
    let families =
        Families::new(&descendants, names.iter().filter(|name| is_skipped(name)).cloned().collect(), is_copied);

    let mut tables = Vec::new();
    for (name, entry) in named.iter().filter(|(_, entry)| !entry.settings.skip) {
        let is_plain = entry.settings.from.is_none() && entry.settings.query.is_none();
        let own_name = if is_plain { qualified(name) } else { entry.settings.name.clone() };
        let filter = families.filter_of(name).filter(|_| entry.settings.query.is_none());
        tables.push(combine(own_name, &[patterns_of(name), vec![*entry]].concat(), filter)?);
    }
    for name in names.iter().filter(|name| !is_named.contains(name.as_str()) && !families.is_excluded(name)) {
        if families.wholes_of(name).any(is_copied) {
            continue;
        }
        if is_copied(name) {
            tables.push(combine(qualified(name), &patterns_of(name), families.filter_of(name))?);
        } else if job.unlisted_tables == Some(Unlisted::Fail) {
            return Err(Error::invalid(format!(
                "the source has a table {}, which the job does not list",
                quoted(qualified(name))
            ))
            .hint("Add it to {tables}, with {skip=true} if it is not to be copied"));
        }
    }
    Ok(tables)
}

fn combine(name: String, entries: &[&Entry], own_rows: Option<String>) -> Result<JobTable> {
    let mut fields = serde_json::Map::new();
    for entry in entries {
        let Value::Object(own) = serde_json::json!(entry.settings) else { continue };
        for (name, value) in own {
            match (fields.entry(name).or_insert(Value::Null), value) {
                (Value::Object(earlier), Value::Object(later)) => earlier.extend(later),
                (earlier, later) => *earlier = later,
            }
        }
    }
    let mut table: Table = serde_json::from_value(fields.into()).map_err(Error::internal)?;
    table.name = name;
    table.skip = false;
    table.filter = match (table.filter, own_rows) {
        (Some(filter), Some(own_rows)) => Some(format!("({filter}\n) AND {own_rows}")),
        (filter, own_rows) => filter.or(own_rows),
    };
    let masks = entries.iter().flat_map(|entry| entry.masks.clone()).collect();
    let mut types = Vec::new();
    for Entry { settings, .. } in entries {
        let rule = |(column, named): (&String, &NamedType)| TypeRule {
            entry: settings.name.clone(),
            column: column.clone(),
            kind: named.0,
        };
        types.extend(settings.types.iter().map(rule));
    }
    Ok(JobTable { table, masks, types, has_dot_in_name: false })
}
