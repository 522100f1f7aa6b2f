//! From the binlog's values to the columns that a snapshot gives.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

use arrow_array::types::{Decimal128Type, DurationMicrosecondType};
use arrow_array::{ArrayRef, BinaryArray};
use mysql_common::binlog::decimal::Decimal;

use super::events::little_endian;
use super::tables::Declared;
use super::{Binlog, cells, json};
use crate::connectors::mysql::client::Client;
use crate::connectors::mysql::decode::Decoder;
use crate::connectors::mysql::login::Login;
use crate::connectors::mysql::types::{Layout, target_column};
use crate::connectors::shared::sql::capture::{Form, LoggedTable};
use crate::connectors::shared::sql::mysql::columns::{base_type, labels};
use crate::connectors::shared::sql::{Session, text, type_arguments};
use crate::data::control::{Control, lock};
use crate::data::error::{Error, Result};
use crate::data::schema::{Column, ColumnType, column_position};
use crate::formats::values::CodecContext;
use crate::formats::values::cells::Cells;

const VALUES_AT_ONCE: usize = 500;

/// A connection for what only the server can spell. It is made when the first such value comes.
pub struct Helper {
    pub login: Login,
    pub control: Arc<Control>,
    pub client: Mutex<Option<Client>>,
}

pub struct RowForm {
    columns: Vec<Column>,
    /// For each of those: its position in the log's rows.
    pub positions: Vec<usize>,
    /// All columns of the log's rows.
    pub declared: Vec<Declared>,
    /// The quoted name of its table.
    table: String,
    helper: Arc<Helper>,
    /// By the statement that has asked for each.
    found_labels: Mutex<HashMap<String, String>>,
}

impl Helper {
    pub fn with_client<T>(&self, work: impl FnOnce(&mut Client) -> Result<T>) -> Result<T> {
        let mut connection = lock(&self.client);
        let client = connection.take().map_or_else(|| Client::connect(&self.login, &self.control), Ok)?;
        work(connection.insert(client))
    }

    fn values(&self, expressions: &[String]) -> Result<Vec<Option<String>>> {
        let mut values = Vec::new();
        for some in expressions.chunks(VALUES_AT_ONCE) {
            values.extend(self.with_client(|client| client.first_row(&format!("SELECT {}", some.join(", "))))?);
        }
        Ok(values)
    }

    /// `expression` gives the text for a literal of the bytes.
    fn spell(&self, cells: Cells, expression: impl Fn(String) -> String) -> Result<BinaryArray> {
        let literals = cells.iter().flatten().map(|bytes| format!("x'{}'", hex::encode(bytes)));
        let mut texts = self.values(&Vec::from_iter(literals.map(expression)))?.into_iter();
        cells.rewritten(|_, _, out| {
            let text =
                texts.next().flatten().ok_or_else(|| Error::database("the server cannot spell a logged value"))?;
            out.extend_from_slice(text.as_bytes());
            Ok(())
        })
    }
}

impl RowForm {
    /// `declared` are the table's `present` columns, or for a history table those from before DDL.
    pub fn new(declared: &[Declared], present: &[Declared], table: &LoggedTable<Binlog>, helper: &Arc<Helper>) -> Self {
        let scan = &table.described.scan;
        let mut columns = Vec::new();
        let mut positions = Vec::new();
        for (position, logged) in declared.iter().enumerate() {
            let is_left_out =
                scan.selection.names_its_columns() || column_position(&scan.all_columns, &logged.name).is_some();
            columns.push(match column_position(&scan.columns, &logged.name) {
                Some(index) if present.contains(logged) => scan.columns[index].clone(),
                None if is_left_out => continue,
                _ => Column::new(&logged.name, target_column(&logged.name, &logged.kind, false).0.kind),
            });
            positions.push(position);
        }
        let table = table.described.table.sql.clone();
        Self {
            columns,
            positions,
            declared: declared.to_vec(),
            table,
            helper: Arc::clone(helper),
            found_labels: Mutex::default(),
        }
    }

    /// The catalogue shows a question mark for a character of four bytes, so a row that has such a label must tell it.
    fn labels(&self, declared: &Declared, cells: Cells) -> Result<Vec<String>> {
        let mut labels = labels(&declared.kind);
        let name = format!("`{}`", declared.name.replace('`', "``"));
        let is_an_enum = base_type(&declared.kind) == "enum";
        let is_used = |index: usize| {
            let has_it =
                |value: u64| if is_an_enum { value == index as u64 + 1 } else { value >> index.min(63) & 1 == 1 };
            cells.iter().flatten().map(little_endian).any(has_it)
        };
        let mut known = lock(&self.found_labels);
        for (index, label) in
            labels.iter_mut().enumerate().filter(|(index, label)| label.contains('?') && is_used(*index))
        {
            let select = match base_type(&declared.kind) {
                "enum" => format!("(SELECT {name} FROM {} WHERE {name} + 0 = {} LIMIT 1)", self.table, index + 1),
                _ => format!(
                    "(SELECT SUBSTRING_INDEX(SUBSTRING_INDEX({name}, ',', BIT_COUNT({name} & {})), ',', -1) \
                     FROM {} WHERE {name} & {} LIMIT 1)",
                    u64::MAX >> (63 - index.min(63)),
                    self.table,
                    1_u64 << index.min(63)
                ),
            };
            let found = match known.entry(select) {
                Entry::Occupied(found) => found.into_mut(),
                Entry::Vacant(select) => {
                    let found = self.helper.values(std::slice::from_ref(select.key()))?;
                    select.insert(text(&found, 0).to_owned())
                }
            };
            if !found.is_empty() {
                label.clone_from(found);
            }
        }
        Ok(labels)
    }

    /// Rewrites values as the binary protocol has them.
    fn as_result(&self, cells: Cells, declared: &Declared, column: &Column) -> Result<Option<(BinaryArray, Layout)>> {
        let each = |push: &dyn Fn(&[u8], &mut Vec<u8>)| {
            cells.rewritten(|_, bytes, out| {
                push(bytes, out);
                Ok(())
            })
        };
        let damaged = |row| Error::in_value(row, &column.name, "the binlog's value is damaged");
        let sizes = Vec::from_iter(type_arguments(&declared.kind).into_iter().map(|size| size as usize));
        let charset = declared.collation.split('_').next().unwrap_or_default();
        let values = match (base_type(&declared.kind), &sizes[..]) {
            ("mediumint", _) => {
                let is_signed = !declared.kind.contains("unsigned");
                let sign = |bytes: &[u8]| if is_signed && bytes.last() >= Some(&0x80) { 0xff } else { 0 };
                return Ok(Some((
                    each(&|bytes, out| out.extend(bytes.iter().chain([&sign(bytes)])))?,
                    Layout::Signed(4),
                )));
            }
            ("year", _) => {
                let year = |bytes: &[u8]| little_endian(bytes).checked_sub(1).map_or(0, |after| after as u16 + 1901);
                return Ok(Some((each(&|bytes, out| out.extend(year(bytes).to_le_bytes()))?, Layout::Unsigned(2))));
            }
            ("date", _) => each(&cells::push_date),
            ("datetime", _) => each(&cells::push_datetime),
            ("timestamp", _) => each(&|bytes, out| out.extend(cells::instant(bytes).to_le_bytes())),
            ("decimal", [precision, scale]) => cells.rewritten(|row, bytes, out| {
                let number = Decimal::read_bin(bytes, *precision, *scale, false).map_err(|_| damaged(row))?;
                out.extend_from_slice(number.to_string().as_bytes());
                Ok(())
            }),
            ("json", _) => cells.rewritten(|row, bytes, out| json::push(bytes, out).map_err(|_| damaged(row))),
            // The log leaves out the zeros that fill it up.
            ("binary", [width]) => {
                each(&|bytes, out| out.extend(bytes.iter().chain(std::iter::repeat(&0)).take(*width)))
            }
            ("enum", _) => {
                let labels = self.labels(declared, cells)?;
                let label =
                    |bytes: &[u8]| (little_endian(bytes) as usize).checked_sub(1).and_then(|index| labels.get(index));
                each(&|bytes, out| out.extend(label(bytes).map(String::as_bytes).unwrap_or_default()))
            }
            ("set", _) => {
                let labels = self.labels(declared, cells)?;
                each(&|bytes, out| {
                    let chosen =
                        labels.iter().zip(0..u64::BITS).filter(|(_, bit)| little_endian(bytes) >> bit & 1 == 1);
                    let start = out.len();
                    for (label, _) in chosen {
                        out.extend(if out.len() > start { "," } else { "" }.bytes().chain(label.bytes()));
                    }
                })
            }
            (base @ ("uuid" | "inet6" | "inet4"), _) => {
                let width = if base == "inet4" { 4 } else { 16 };
                self.helper.spell(cells, |literal| format!("CAST(CAST({literal} AS BINARY({width})) AS {base})"))
            }
            _ if column.kind != ColumnType::Text || ["utf8mb4", "utf8mb3", "utf8", "ascii"].contains(&charset) => {
                return Ok(None);
            }
            _ if charset == "latin1" => each(&|bytes, out| {
                out.extend_from_slice(encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0.as_bytes());
            }),
            // For most character sets, the server's tables differ a little from any other's.
            _ => self.helper.spell(cells, |literal| format!("CONVERT(_{charset} {literal} USING utf8mb4)")),
        };
        Ok(Some((values?, Layout::Counted)))
    }
}

impl Form for RowForm {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn decode(&self, index: usize, cells: Cells, codec_context: &CodecContext) -> Result<ArrayRef> {
        let column = &self.columns[index];
        let declared = &self.declared[self.positions[index]];
        let kind = column.kind;
        if let ColumnType::Decimal { precision, scale } = kind {
            return cells.primitives::<Decimal128Type>(kind, |_, bytes| Ok(cells::decimal(bytes, precision, scale)));
        }
        if kind == ColumnType::Duration {
            return cells.primitives::<DurationMicrosecondType>(kind, |_, bytes| Ok(Some(cells::duration(bytes))));
        }
        let decoder = Decoder { zero_dates: self.helper.login.zero_dates, codec_context };
        if let Some((values, layout)) = self.as_result(cells, declared, column)? {
            return Cells::of_array(&values, |cells| decoder.decode(cells, column, layout));
        }
        let integer = if declared.kind.contains("unsigned") { Layout::Unsigned } else { Layout::Signed };
        let layout = match base_type(&declared.kind) {
            "tinyint" => integer(1),
            "smallint" => integer(2),
            "int" => integer(4),
            "bigint" => integer(8),
            "bit" => Layout::Bits,
            _ => Layout::Counted,
        };
        decoder.decode(cells, column, layout)
    }
}
