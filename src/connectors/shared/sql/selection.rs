//! The rows and columns that a run reads, as SQL, and the batches that they come back in.

use std::sync::Arc;

use arrow_array::ArrayRef;

use super::config::Rows;
use super::{Session, Table, text};
use crate::connectors::Environment;
use crate::data::batch::{BATCH_BYTES, Deliver, Origin};
use crate::data::error::{Error, Result};
use crate::data::schema::{Column, find_column};
use crate::data::sql_text;
use crate::formats::values::Undecoded;
use crate::formats::values::cells::{Cells, Span};
use crate::job::CONDITIONS;

pub const ALL_ROWS: &str = "1 = 1";
pub const NO_ROWS: &str = "1 = 0";

#[derive(Clone)]
pub enum Selection {
    Table { table: Table, columns: Vec<String>, filter: Option<String> },
    Query(String),
}

impl Selection {
    pub fn resolve(session: &mut dyn Session, rows: &Rows) -> Result<Self> {
        match rows {
            Rows::Table { table, columns, filter } => {
                let filter = filter.clone().filter(|filter| !filter.trim().is_empty());
                Ok(Self::Table { table: Table::find(session, table)?, columns: columns.clone(), filter })
            }
            Rows::Query { sql } if sql.contains(CONDITIONS) => {
                Ok(Self::Query(sql_text::without_last_semicolon(sql).to_owned()))
            }
            Rows::Query { .. } => Err(Error::invalid(format!("the query must hold {CONDITIONS} in its WHERE clause"))),
        }
    }

    /// Keeps only the rows that meet `condition` too.
    pub fn narrow(&mut self, condition: &str) {
        match self {
            Self::Table { filter, .. } => {
                *filter = Some(format!("({}\n) AND ({condition})", filter.as_deref().unwrap_or(ALL_ROWS)));
            }
            Self::Query(sql) => *sql = sql.replace(CONDITIONS, &format!("(({condition}) AND {CONDITIONS})")),
        }
    }

    pub fn table(&self) -> Option<&Table> {
        match self {
            Self::Table { table, .. } => Some(table),
            Self::Query(_) => None,
        }
    }

    /// Otherwise it has all of them.
    pub fn names_its_columns(&self) -> bool {
        matches!(self, Self::Table { columns, .. } if !columns.is_empty())
    }

    pub fn title(&self) -> String {
        self.table().map_or_else(|| "the query".to_owned(), Table::title)
    }

    /// Every column of the rows that meet `condition`.
    pub fn statement(&self, condition: &str) -> String {
        match self {
            Self::Table { .. } => format!("SELECT * FROM {}", self.relation(condition)),
            Self::Query(sql) => sql.replace(CONDITIONS, &format!("({condition})")),
        }
    }

    /// What follows FROM to give those rows. A line break ends any comment in the user's SQL.
    pub fn relation(&self, condition: &str) -> String {
        match self {
            Self::Table { table, filter: Some(filter), .. } => {
                format!("{} WHERE ({filter}\n) AND ({condition})", table.sql)
            }
            Self::Table { table, .. } => format!("{} WHERE ({condition})", table.sql),
            // Oracle takes no AS here.
            Self::Query(_) => format!("({}\n) t1", self.statement(condition)),
        }
    }

    /// The positions among all columns of those that are read.
    pub fn chosen(&self, all: &[Column]) -> Result<Vec<usize>> {
        match self {
            Self::Table { columns, table, .. } if !columns.is_empty() => {
                columns.iter().map(|name| find_column(all, name, &table.title())).collect()
            }
            _ => Ok((0..all.len()).collect()),
        }
    }

    /// The columns of a table that cannot be NULL. A query has none.
    pub fn required_columns(&self, session: &mut dyn Session) -> Result<Vec<String>> {
        let Some(table) = self.table() else { return Ok(Vec::new()) };
        let columns = session.columns_of(table)?;
        Ok(columns.iter().filter(|row| text(row, 1) == "0").map(|row| text(row, 0).to_owned()).collect())
    }

    pub fn place(&self, split: usize, splits: usize) -> Arc<str> {
        if splits == 1 {
            self.title().into()
        } else {
            format!("{}, split {} of {splits}", self.title(), split + 1).into()
        }
    }
}

/// Collects where the values of a split's rows lie, and hands them on in batches.
pub struct Batcher<'a> {
    pub spans: Vec<Span>,
    columns: &'a [Column],
    place: Arc<str>,
    rows_before: u64,
    environment: &'a Environment,
    deliver: Deliver<'a>,
}

impl<'a> Batcher<'a> {
    pub fn new(columns: &'a [Column], place: Arc<str>, environment: &'a Environment, deliver: Deliver<'a>) -> Self {
        Self { spans: Vec::new(), columns, place, rows_before: 0, environment, deliver }
    }

    /// How many have been handed on.
    pub fn rows(&self) -> u64 {
        self.rows_before
    }

    /// NULLs take next to no room on the wire, so values are counted as well as bytes.
    #[inline]
    pub fn is_full(&self, buffer: &[u8]) -> bool {
        buffer.len() >= BATCH_BYTES || self.spans.len() >= BATCH_BYTES / 4
    }

    pub fn flush(&mut self, buffer: &[u8], decode: impl Fn(usize, Cells) -> Result<ArrayRef>) -> Result<()> {
        let rows = self.spans.len() / self.columns.len();
        if rows == 0 {
            return Ok(());
        }
        let origin = Origin::rows(&self.place, self.rows_before);
        Undecoded { buffer, spans: &self.spans, columns: self.columns }.deliver(
            &origin,
            &self.environment.codec_context,
            &decode,
            self.deliver,
        )?;
        self.spans.clear();
        self.rows_before += rows as u64;
        self.environment.context.control.add_work(rows as u64);
        Ok(())
    }
}
