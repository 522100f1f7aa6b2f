//! From what a database says about a table to the [`Target`] of a load.

use super::Table;
use super::config::{DatabaseSinkSpec, LoadMode};
use crate::data::error::Result;
use crate::data::schema::{Column, find_column, find_name};
use crate::data::target::{Limit, Target};

/// What a database's catalogue says about a column that can be loaded.
pub struct TargetColumn {
    pub column: Column,
    pub is_generated: bool,
    pub has_default: bool,
    pub is_required: bool,
    pub is_invisible: bool,
    pub limits: Vec<Limit>,
}

impl TargetColumn {
    /// A column that takes any value of its type, and NULL.
    pub fn new(column: Column) -> Self {
        Self {
            column,
            is_generated: false,
            has_default: false,
            is_required: false,
            is_invisible: false,
            limits: Vec::new(),
        }
    }
}

/// The columns of a table that a spec asks to fill.
pub fn of(spec: &DatabaseSinkSpec, table: &Table, all: &[TargetColumn]) -> Result<Target> {
    let name =
        if spec.mode == LoadMode::Call { format!("procedure {}", table.name.escape_debug()) } else { table.title() };
    let columns: Vec<_> = all.iter().map(|it| it.column.clone()).collect();
    let chosen = spec.options.columns.iter().map(|column| Ok(columns[find_column(&columns, column, &name)?].clone()));
    let chosen = chosen.collect::<Result<Vec<_>>>()?;
    let names = |is_wanted: fn(&TargetColumn) -> bool| {
        all.iter().filter(|it| is_wanted(it)).map(|it| it.column.name.clone()).collect()
    };
    let limits = |it: &TargetColumn| {
        let is_upsert_key = matches!(&spec.mode, LoadMode::Upsert { key }
            if find_name(key.iter().map(String::as_str), &it.column.name).is_some());
        let mut limits = it.limits.clone();
        // Such a row would get a new number, and be added again by each run.
        if is_upsert_key && it.is_required && it.has_default {
            limits.push(Limit::NotNull);
        }
        (it.column.name.clone(), limits)
    };
    let by_visibility = |is_invisible: bool| {
        all.iter().filter(|it| it.is_invisible == is_invisible).map(|it| it.column.clone()).collect()
    };
    Ok(Target {
        invisible: if chosen.is_empty() { by_visibility(true) } else { Vec::new() },
        columns: if chosen.is_empty() { by_visibility(false) } else { chosen },
        limits: all.iter().map(limits).collect(),
        name,
        generated: names(|it| it.is_generated),
        defaulted: names(|it| it.has_default && !it.is_generated),
        required: names(|it| it.is_required),
        chosen: !spec.options.columns.is_empty(),
        ..Target::default()
    })
}
