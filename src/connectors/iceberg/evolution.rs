//! The schema, the partition spec and the properties that a table needs for a run's rows.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::TableUpdate;
use iceberg::spec::{ListType, NestedField, NestedFieldRef, PrimitiveType, Schema, Type};

use super::catalog::NewTable;
use super::config::IcebergSinkSpec;
use super::rows::{self, Filling};
use super::table::{MANAGED, Table};
use super::{invalid, partitioning};
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::Column;
use crate::formats::check_distinct;
use crate::formats::iceberg::types;
use crate::formats::iceberg::writer::{CODEC_PROPERTY, codec_name};

/// Without these, each commit would leave one more metadata file, and a hundred manifests for every scan to open.
const OF_A_NEW_TABLE: [(&str, &str); 5] = [
    (MANAGED, "true"),
    (CODEC_PROPERTY, "snappy"),
    ("write.metadata.delete-after-commit.enabled", "true"),
    ("write.metadata.previous-versions-max", "20"),
    ("commit.manifest.min-count-to-merge", "8"),
];

fn asked_properties(spec: &IcebergSinkSpec) -> Result<HashMap<String, String>> {
    let mut properties = HashMap::from_iter(spec.options.table_properties.0.clone());
    if let Some(version) = properties.remove("format-version").filter(|version| version.trim() != "2") {
        return Err(Error::invalid(format!("Ladle writes format-version 2, and not {}", quoted(version))));
    }
    if let Some(codec) = spec.options.compression {
        properties.insert(CODEC_PROPERTY.to_owned(), codec_name(codec)?.to_owned());
    }
    Ok(properties)
}

fn new_field(column: &Column, last_id: &mut i32) -> NestedFieldRef {
    let mut next_id = || {
        *last_id += 1;
        *last_id
    };
    let id = next_id();
    NestedField::optional(id, &column.name, types::of_column(column, &mut next_id)).into()
}

pub fn new_table(spec: &IcebergSinkSpec, columns: &[Column]) -> Result<NewTable> {
    let mut last_id = 0;
    let schema = Schema::builder().with_fields(columns.iter().map(|column| new_field(column, &mut last_id)));
    let schema = schema.build().map_err(invalid)?;
    let mut properties = HashMap::from(OF_A_NEW_TABLE.map(|(key, value)| (key.to_owned(), value.to_owned())));
    properties.extend(asked_properties(spec)?);
    let location = spec.options.location.clone();
    Ok(NewTable { spec: partitioning::spec_for(&spec.partition_by, &schema)?, schema, properties, location })
}

/// What a run may change.
#[derive(Clone, Copy)]
pub struct Freedom {
    /// Whether it may add and widen columns, and change the partitions.
    pub follows_source: bool,
    /// Whether no old row stays, in a table that Ladle manages. A column may then also go, or get any type.
    pub starts_afresh: bool,
    pub has_java_names: bool,
}

pub struct Evolution {
    /// As the updates leave it.
    pub table: Table,
    pub updates: Vec<TableUpdate>,
    /// What becomes of its columns and its partitions, in words.
    pub alterations: Vec<String>,
    pub filling: Filling,
}

/// Whether Ladle gives any new column this type. Another was a user's choice.
fn is_usual(kind: &Type) -> bool {
    types::in_lists(kind)
        .is_some_and(|(item, _)| !matches!(item, PrimitiveType::Time | PrimitiveType::Uuid | PrimitiveType::Fixed(_)))
}

/// Whether a column of the type `held` takes every value of `arriving` as it is.
fn holds(held: &PrimitiveType, arriving: &PrimitiveType) -> bool {
    match (held, arriving) {
        (PrimitiveType::Decimal { precision, scale }, PrimitiveType::Decimal { precision: digits, scale: places }) => {
            places <= scale && digits + scale <= precision + places
        }
        _ => held == arriving || *held == PrimitiveType::String || types::is_promotion(arriving, held),
    }
}

/// The same lists, with their ids, around another type.
fn with_item(kind: &Type, item: &PrimitiveType) -> Type {
    let Type::List(list) = kind else { return item.clone().into() };
    let element = list.element_field.as_ref();
    Type::List(ListType::new(
        NestedField { field_type: with_item(&element.field_type, item).into(), ..element.clone() }.into(),
    ))
}

struct Follower<'a> {
    base: &'a Table,
    freedom: Freedom,
    last_id: i32,
    alterations: Vec<String>,
}

impl Follower<'_> {
    /// Whether a partition spec, a sort order or the table's key needs the field.
    fn is_pinned(&self, id: i32) -> bool {
        let metadata = &self.base.metadata;
        metadata.partition_specs_iter().flat_map(|spec| spec.fields()).any(|field| field.source_id == id)
            || metadata.sort_orders_iter().flat_map(|order| &order.fields).any(|field| field.source_id == id)
            || metadata.current_schema().identifier_field_ids().any(|own| own == id)
    }

    fn follow(&mut self, field: &NestedFieldRef, column: &Column) -> Result<NestedFieldRef> {
        let arriving = types::of_column(column, &mut || 0);
        let (Some((old, old_depth)), Some((new, new_depth))) =
            (types::in_lists(&field.field_type), types::in_lists(&arriving))
        else {
            return Ok(Arc::clone(field));
        };
        if (old, old_depth) == (new, new_depth) || !is_usual(&field.field_type) {
            return Ok(Arc::clone(field));
        }
        let name = quoted(&field.name);
        let [was, is] = [types::column(field)?, column.clone()].map(|column| column.type_name());
        if old_depth == new_depth && types::is_promotion(old, new) {
            self.alterations.push(format!("widen column {name} to {is}"));
            return Ok(
                NestedField { field_type: with_item(&field.field_type, new).into(), ..field.as_ref().clone() }.into()
            );
        }
        let is_wider = old_depth == new_depth && types::is_promotion(new, old);
        if self.freedom.starts_afresh && !is_wider && !self.is_pinned(field.id) {
            self.alterations.push(format!("replace column {name} by one of {is}"));
            return Ok(new_field(&Column { name: field.name.clone(), ..column.clone() }, &mut self.last_id));
        }
        if (old_depth == new_depth && holds(old, new)) || !self.base.is_managed() {
            return Ok(Arc::clone(field));
        }
        let error = Error::invalid(format!(
            "its column {name} is a {was}, and Iceberg cannot change that to the source's {is}"
        ));
        if self.is_pinned(field.id) {
            return Err(error.hint("Give the column its old type under {types}, or drop the table"));
        }
        Err(error.hint("Give the column its old type under {types}, or run once with {mode=replace}"))
    }

    fn schema(&mut self, columns: &[Column], filling: &mut Filling, before: &Filling) -> Result<Schema> {
        let current = self.base.metadata.current_schema();
        let mut fields = Vec::new();
        for field in current.as_struct().fields() {
            let was_filled = before.values().any(|id| *id == field.id);
            match columns.iter().find(|column| filling.get(&column.name) == Some(&field.id)) {
                Some(column) => {
                    let followed = self.follow(field, column)?;
                    filling.insert(column.name.clone(), followed.id);
                    fields.push(followed);
                }
                None if self.freedom.starts_afresh && was_filled && !self.is_pinned(field.id) => {
                    self.alterations.push(format!("drop column {}", quoted(&field.name)));
                }
                None => fields.push(Arc::clone(field)),
            }
        }
        for column in columns {
            if !filling.contains_key(&column.name) {
                self.alterations.push(format!("add column {} as {}", quoted(&column.name), column.type_name()));
                let field = new_field(column, &mut self.last_id);
                filling.insert(column.name.clone(), field.id);
                fields.push(field);
            }
        }
        Schema::builder()
            .with_fields(fields)
            .with_identifier_field_ids(current.identifier_field_ids())
            .build()
            .map_err(invalid)
    }
}

/// `before` is what the last run has filled.
pub fn plan(
    base: &Table,
    spec: &IcebergSinkSpec,
    columns: &[Column],
    before: &Filling,
    freedom: Freedom,
) -> Result<Evolution> {
    let mut schema = base.metadata.current_schema().as_ref().clone();
    let mut filling = rows::filling(columns, &schema, before, freedom.has_java_names);
    let mut builder = base.metadata.clone().into_builder(None);
    let mut follower = Follower { base, freedom, last_id: base.metadata.last_column_id(), alterations: Vec::new() };
    if freedom.follows_source {
        schema = follower.schema(columns, &mut filling, before)?;
    }
    let mut alterations = follower.alterations;
    if !alterations.is_empty() {
        builder = builder.add_current_schema(schema.clone()).map_err(invalid)?;
    }

    let asked = partitioning::spec_for(&spec.partition_by, &schema)?;
    let own = base.metadata.default_partition_spec().fields().iter().map(|field| (field.source_id, field.transform));
    if !spec.partition_by.is_empty() && !asked.fields().iter().map(|field| (field.source_id, field.transform)).eq(own) {
        if !freedom.follows_source {
            return Err(Error::invalid("it has other partitions")
                .hint("Leave out {partition_by} to keep them, or give {safeguards.allow_schema_change}"));
        }
        alterations.push(format!("partition new rows by {}", spec.partition_by.join(", ").escape_debug()));
        builder = builder.add_default_partition_spec(asked).map_err(invalid)?;
    }

    let mut properties = asked_properties(spec)?;
    properties.retain(|key, value| base.metadata.properties().get(key) != Some(value));
    let built = builder.set_properties(properties).and_then(|builder| builder.build()).map_err(invalid)?;
    Ok(Evolution {
        table: Table { metadata: built.metadata, file: base.file.clone() },
        updates: built.changes,
        alterations,
        filling,
    })
}

/// Spark and the Metastore take no table with two names that differ only in case.
pub fn check_names(table: &Table) -> Result<()> {
    let fields = table.metadata.current_schema().as_struct().fields();
    let names = Vec::from_iter(fields.iter().map(|field| field.name.to_lowercase()));
    check_distinct(names.iter().map(String::as_str)).map_err(|error| error.within("to engines that ignore case"))
}
