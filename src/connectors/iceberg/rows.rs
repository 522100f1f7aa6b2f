//! Which of the source's columns fills which field of the table, and how its values get there.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray, new_null_array};
use arrow_schema::DataType;
use iceberg::spec::{NestedFieldRef, Schema};
use serde::{Deserialize, Serialize};

use crate::data::batch::Batch;
use crate::data::error::{Error, Result, quoted};
use crate::data::java::field_name;
use crate::data::schema::{Column, ColumnType, Typing, column_position, find_column, find_name, needs_time_zone};
use crate::formats::check_distinct;
use crate::formats::hive::{Fitter, HiveType};
use crate::formats::iceberg::storing::FieldStoring;
use crate::formats::iceberg::types;
use crate::formats::values::CodecContext;

/// By the name of each column of the source, the id of the field that it fills.
pub type Filling = BTreeMap<String, i32>;

/// What the flags of a script mean that was written for a table of Hive's, before that became an Iceberg table.
#[derive(Clone, Serialize, Deserialize)]
pub struct HivesRules {
    /// Whether values are spelled as Sqoop spelled those that the table has.
    pub is_like_sqoop: bool,
    pub line_break_replacement: Option<String>,
    /// The partition keys that have one value for all rows.
    pub values: Vec<(String, String)>,
}

/// The source's columns, and then one for each key with a fixed value.
pub fn with_fixed_keys(columns: &[Column], rules: Option<&HivesRules>) -> Result<Vec<Column>> {
    let mut all = columns.to_vec();
    for (name, _) in rules.iter().flat_map(|rules| &rules.values) {
        if column_position(columns, name).is_some() {
            let name = quoted(name);
            return Err(Error::invalid(format!(
                "the partition key {name} has a value, and is a column of the source too"
            ))
            .and("Leave out one of the two"));
        }
        all.push(Column::new(name, ColumnType::Text));
    }
    check_distinct(all.iter().map(|column| column.name.as_str()))?;
    Ok(all)
}

/// A column fills the field of its name, or else the one that it filled `before`, which has been renamed since.
pub fn filling(columns: &[Column], schema: &Schema, before: &Filling, has_java_names: bool) -> Filling {
    let fields = schema.as_struct().fields();
    let by_name = |name: &str| find_name(fields.iter().map(|field| field.name.as_str()), name).map(|at| fields[at].id);
    type WayToAField<'a> = &'a dyn Fn(&str) -> Option<i32>;
    let ways: [WayToAField; 4] = [
        &|name| schema.as_struct().field_by_name(name).map(|field| field.id),
        &by_name,
        &|name| before.get(name).copied().filter(|id| schema.as_struct().field_by_id(*id).is_some()),
        &|name| if has_java_names { by_name(&field_name(name)) } else { None },
    ];
    let mut filling = Filling::new();
    for way in ways {
        for column in columns {
            if !filling.contains_key(&column.name)
                && let Some(id) = way(&column.name).filter(|id| !filling.values().any(|taken| taken == id))
            {
                filling.insert(column.name.clone(), id);
            }
        }
    }
    filling
}

enum Values {
    Null(DataType),
    Column { position: usize, fitter: Option<Box<Fitter>>, storing: Box<FieldStoring> },
}

/// Turns a batch of the source into the stored arrays of all the table's columns.
pub struct RowMapper {
    fields: Vec<Values>,
    fixed_values: Vec<String>,
    /// Whether the run's time zone decides a value.
    pub needs_time_zone: bool,
}

pub struct MapperRules<'a> {
    pub schema: &'a Schema,
    pub filling: &'a Filling,
    pub key: &'a [String],
    pub hives: Option<&'a HivesRules>,
}

impl RowMapper {
    pub fn new(columns: &[Column], rules: &MapperRules, codec_context: &CodecContext) -> Result<Self> {
        let MapperRules { schema, filling, key, hives } = rules;
        let columns = &with_fixed_keys(columns, *hives)?;
        let key = key.iter().map(|name| find_column(columns, name, "the data")).collect::<Result<Vec<_>>>()?;
        let mut has_zone = false;
        let mut values_of = |field: &NestedFieldRef| {
            let Some(position) = columns.iter().position(|column| filling.get(&column.name) == Some(&field.id)) else {
                if field.required {
                    return Err(Error::invalid(format!(
                        "it requires a column {}, which the source lacks",
                        quoted(&field.name)
                    )));
                }
                return Ok(Values::Null(types::arrow_field(field)?.data_type().clone()));
            };
            let (from, to) = (&columns[position], types::column(field)?);
            has_zone |= needs_time_zone(from, &to);
            let fitter = hives.filter(|_| from.dimensions() == 0 && to.notation.is_plain()).map(|hives| {
                let typing = if hives.is_like_sqoop { Typing::Sqoop } else { Typing::Exact };
                let fitter = Fitter::new(from, HiveType::Plain(to.kind), typing, codec_context);
                Box::new(fitter.replacing_line_breaks(hives.line_break_replacement.as_deref()))
            });
            let given = fitter.as_ref().map_or_else(|| from.clone(), |fitter| fitter.column());
            let storing = FieldStoring::new(&given, field, codec_context)?;
            let storing = if key.contains(&position) { storing.required() } else { storing };
            Ok(Values::Column { position, fitter, storing: storing.into() })
        };
        let fields = schema.as_struct().fields().iter().map(&mut values_of).collect::<Result<_>>()?;
        let fixed_values = hives.iter().flat_map(|hives| &hives.values).map(|(_, value)| value.clone()).collect();
        Ok(Self { fields, fixed_values, needs_time_zone: has_zone })
    }

    pub fn apply(&self, batch: &Batch) -> Result<Batch> {
        let Batch { arrays, rows, origin } = batch;
        let stored = |values: &Values| match values {
            Values::Null(kind) => Ok(new_null_array(kind, *rows)),
            Values::Column { position, fitter, storing } => {
                let mut array: ArrayRef = match position.checked_sub(arrays.len()) {
                    Some(key) => Arc::new(StringArray::new_repeated(&self.fixed_values[key], *rows)),
                    None => Arc::clone(&arrays[*position]),
                };
                if let Some(fitter) = fitter {
                    array = fitter.apply(&array)?;
                }
                storing.apply(&Batch { arrays: vec![array], rows: *rows, origin: origin.clone() })
            }
        };
        Ok(Batch {
            arrays: self.fields.iter().map(stored).collect::<Result<_>>()?,
            rows: *rows,
            origin: origin.clone(),
        })
    }
}
