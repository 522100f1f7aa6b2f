//! Tables and partitions as the Metastore has them. The numbers are the fields of its `hive_metastore.thrift`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::access::Access;
use super::name::HiveTable;
use super::thrift::{Struct, Value};
use crate::connectors::shared::folders::partitions;
use crate::data::error::{Error, Result, quoted};
use crate::formats::hive::{AvroTable, Container, HiveColumn, Storage};
use crate::storage;

pub type Properties = BTreeMap<String, String>;

const MAX_SCHEMA_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Table {
    /// The Thrift record, as the Metastore returns and accepts it.
    pub record: Struct,
    /// The schema that an Avro table names, once it has been read.
    avro_schema: Option<serde_json::Value>,
}

#[derive(Debug, Clone)]
pub struct Partition(pub Struct);

/// All that is needed to create a table.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Definition {
    pub columns: Vec<HiveColumn>,
    pub partition_keys: Vec<HiveColumn>,
    pub storage: Storage,
    pub properties: Properties,
    pub location: Option<String>,
    pub is_external: bool,
}

fn columns(fields: &[Value]) -> Vec<HiveColumn> {
    fields.iter().map(Value::as_struct).map(|field| HiveColumn::new(field.text(1), field.text(2))).collect()
}

fn fields(columns: &[HiveColumn]) -> Vec<Struct> {
    columns.iter().map(|column| Struct::new().with(1, &column.name).with(2, &column.declared)).collect()
}

fn with_fields(descriptor: &Struct, columns: &[HiveColumn]) -> Struct {
    let field = |column: &HiveColumn| {
        let old = descriptor.list(1).iter().map(Value::as_struct).find(|old| old.text(1) == column.name);
        old.cloned().unwrap_or_default().with(1, &column.name).with(2, &column.declared)
    };
    descriptor.clone().with(1, columns.iter().map(field).collect::<Vec<_>>())
}

fn storage(descriptor: &Struct, properties: Properties) -> Storage {
    let serde = descriptor.part(7);
    let text = |field| descriptor.text(field).to_owned();
    Storage {
        serde: serde.text(2).to_owned(),
        input_format: text(3),
        output_format: text(4),
        properties: serde.map(3).into_iter().chain(properties).collect(),
    }
}

fn read_schema(url: &str, access: &Access) -> Result<Vec<u8>> {
    let (files, path) = storage::connect(url, &access.hadoop, &access.context)?;
    let file = files.open(&path)?;
    Ok(file.read_at(0, file.length().min(MAX_SCHEMA_BYTES) as usize).map_err(storage::from_io)?.into())
}

impl Table {
    pub fn new(name: &HiveTable, definition: &Definition, owner: &str) -> Self {
        let Definition { columns, partition_keys, storage, properties, location, is_external } = definition;
        let mut descriptor = Struct::new()
            .with(1, fields(columns))
            .with(3, &storage.input_format)
            .with(4, &storage.output_format)
            .with(6, -1)
            .with(7, Struct::new().with(2, &storage.serde).with(3, &storage.properties))
            .with(8, &[][..] as &[String])
            .with(9, Vec::<Struct>::new())
            .with(10, &Properties::new());
        if let Some(location) = location {
            descriptor = descriptor.with(2, location);
        }
        let mut properties = properties.clone();
        if *is_external {
            properties.insert("EXTERNAL".to_owned(), "TRUE".to_owned());
        }
        let table = Struct::new().with(1, &name.name).with(2, &name.database).with(3, owner).with(7, descriptor);
        Self::of_record(
            table
                .with(8, fields(partition_keys))
                .with(9, &properties)
                .with(12, if *is_external { "EXTERNAL_TABLE" } else { "MANAGED_TABLE" }),
        )
    }

    pub fn of_record(record: Struct) -> Self {
        Self { record, avro_schema: None }
    }

    /// Reads the schema that an Avro table names. The Metastore's columns are only a copy, which may be old.
    pub fn with_own_schema(self, access: &Access) -> Result<Self> {
        let storage = self.storage();
        if !storage.container().is_ok_and(|container| container == Container::Avro) {
            return Ok(self);
        }
        let given = |name| storage.property(name).filter(|value| *value != "none");
        let bytes = match (given("avro.schema.literal"), given("avro.schema.url")) {
            (Some(text), _) => text.as_bytes().to_vec(),
            (_, Some(url)) => read_schema(url, access).map_err(|error| error.within("its avro.schema.url"))?,
            _ => return Ok(self),
        };
        let json = serde_json::from_slice(&bytes);
        let json =
            json.map_err(|error| Error::invalid(format!("its Avro schema is no JSON: {error}")).with_source(error))?;
        AvroTable::new(&json)?;
        Ok(Self { avro_schema: Some(json), ..self })
    }

    pub fn avro_schema(&self) -> Option<&serde_json::Value> {
        self.avro_schema.as_ref()
    }

    pub fn avro(&self) -> Option<AvroTable> {
        AvroTable::new(self.avro_schema()?).ok()
    }

    pub fn columns(&self) -> Vec<HiveColumn> {
        self.avro().map_or_else(|| columns(self.record.part(7).list(1)), |avro| avro.columns())
    }

    pub fn partition_keys(&self) -> Vec<HiveColumn> {
        columns(self.record.list(8))
    }

    pub fn location(&self) -> &str {
        self.record.part(7).text(2)
    }

    pub fn storage(&self) -> Storage {
        storage(self.record.part(7), self.properties())
    }

    pub fn properties(&self) -> Properties {
        self.record.map(9)
    }

    pub fn with_properties(self, properties: &Properties) -> Self {
        Self { record: self.record.with(9, properties), ..self }
    }

    /// Those that stay keep their comments.
    pub fn with_columns(self, columns: &[HiveColumn]) -> Self {
        let descriptor = with_fields(self.record.part(7), columns);
        Self { record: self.record.with(7, descriptor), ..self }
    }

    /// The Metastore refuses another type in the place of an old column, so those go first. `None` if none must.
    pub fn without_columns_unlike(&self, columns: &[HiveColumn]) -> Option<Self> {
        let old = self.columns();
        let kept = old.iter().zip(columns).take_while(|(old, new)| old.declared == new.declared).count();
        if kept < old.len().min(columns.len()) { Some(self.clone().with_columns(&old[..kept])) } else { None }
    }

    pub fn is_icebergs(&self) -> bool {
        self.properties().get("table_type").is_some_and(|kind| kind.eq_ignore_ascii_case("iceberg"))
    }

    pub fn is_view(&self) -> bool {
        self.record.text(12).contains("VIEW")
    }

    /// The program that keeps its own record of the table's files, or writes them in a format that Hive is not told of.
    fn keeper(&self) -> Option<String> {
        let storage = self.storage();
        let is_hudi = storage.input_format.contains("Hoodie");
        if is_hudi || storage.properties.keys().any(|key| key.starts_with("hoodie.")) {
            return Some("hudi".to_owned());
        }
        let provider = storage.property("spark.sql.sources.provider")?.to_lowercase();
        let own_format = match storage.container() {
            Ok(Container::Parquet) => "parquet",
            Ok(Container::Orc) => "orc",
            Ok(Container::Avro) => "avro",
            _ => "hive",
        };
        // A provider may be named by its class, such as org.apache.spark.sql.parquet.
        let is_sparks_class = provider.starts_with("org.apache.spark.sql.") && provider.contains(own_format);
        if provider == "hive" || provider == own_format || is_sparks_class { None } else { Some(provider) }
    }

    /// Hive itself takes such a table for loose files, so a HiveServer2 is no way out.
    pub fn check_is_hives(&self) -> Result<()> {
        let has_handler = self.storage().property("storage_handler").is_some();
        match self.keeper() {
            Some(keeper) if !has_handler && !self.is_icebergs() => Err(Error::invalid(format!(
                "it is a table of {}, so the files in its folder are not simply its rows. \
                 Use a plain table, and copy between the two with Spark",
                quoted(keeper)
            ))),
            _ => Ok(()),
        }
    }

    /// Spark finds a row's bucket by the name of its file, and by a hash that is not Hive's.
    pub fn has_sparks_buckets(&self) -> bool {
        self.properties().contains_key("spark.sql.sources.schema.numBuckets")
    }

    /// Why the table's rows cannot be read from its files alone, if they cannot.
    pub fn needs_hive_to_read(&self) -> Option<&'static str> {
        let storage = self.storage();
        if storage.is_on("transactional") {
            return Some("is transactional");
        }
        if self.is_icebergs() {
            return Some("is an Iceberg table");
        }
        if storage.property("storage_handler").or(storage.property("table_type")).is_some() {
            return Some("has a storage handler");
        }
        None
    }

    /// Why the table cannot be loaded by adding files, if it cannot.
    pub fn needs_hive_to_write(&self) -> Option<&'static str> {
        if let Some(reason) = self.needs_hive_to_read() {
            return Some(reason);
        }
        let descriptor = self.record.part(7);
        if descriptor.number(6) > 0 {
            return Some("has buckets");
        }
        if descriptor.number(12) != 0 {
            return Some("keeps skewed values in folders");
        }
        None
    }

    /// A new partition without a location, so that the Metastore chooses the folder.
    pub fn new_partition(&self, values: &[String], properties: &Properties) -> Partition {
        let partition = Struct::new().with(1, values).with(2, self.record.text(2)).with(3, self.record.text(1));
        Partition(partition.with(6, self.record.part(7).clone().without(2)).with(7, properties))
    }

    pub fn partition_name(&self, values: &[String]) -> String {
        partitions::path_of(self.partition_keys().iter().map(|key| key.name.as_str()), values)
    }
}

impl Partition {
    pub fn list(partitions: &[Self]) -> Vec<Struct> {
        partitions.iter().map(|partition| partition.0.clone()).collect()
    }

    pub fn values(&self) -> Vec<String> {
        self.0.list(1).iter().map(|value| value.text().to_owned()).collect()
    }

    pub fn columns(&self) -> Vec<HiveColumn> {
        columns(self.0.part(6).list(1))
    }

    pub fn location(&self) -> &str {
        self.0.part(6).text(2)
    }

    pub fn storage(&self, table: &Table) -> Storage {
        storage(self.0.part(6), table.properties())
    }

    pub fn properties(&self) -> Properties {
        self.0.map(7)
    }

    pub fn with_properties(self, properties: &Properties) -> Self {
        Self(self.0.with(7, properties))
    }

    pub fn with_columns(self, columns: &[HiveColumn]) -> Self {
        let descriptor = with_fields(self.0.part(6), columns);
        Self(self.0.with(6, descriptor))
    }

    pub fn with_location(self, location: &str) -> Self {
        let descriptor = self.0.part(6).clone().with(2, location);
        Self(self.0.with(6, descriptor))
    }
}
