//! A table's metadata as a catalog has given it, and the features of it that Ladle refuses.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::str::FromStr;
use std::sync::Arc;

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use iceberg::spec::{
    FormatVersion, NestedFieldRef, PartitionSpecRef, PrimitiveType, Schema, SchemaRef, SnapshotRef, SnapshotReference,
    TableMetadata, Transform,
};
use serde::Deserialize;
use serde_json::Value;

use super::files::Files;
use super::invalid;
use crate::data::error::{Error, Result, quoted};
use crate::storage::join;

/// With `true`, the table follows its source's columns, and Ladle compacts it and expires its snapshots.
pub const MANAGED: &str = "ladle.managed";
pub const MAX_METADATA_BYTES: u64 = 256 << 20;
const USUAL_FILE_BYTES: u64 = 512 << 20;

#[derive(Clone)]
pub struct Table {
    pub metadata: TableMetadata,
    /// The URL of its metadata file. `None` for a draft, which no catalog lists yet.
    pub file: Option<String>,
}

fn unsupported(feature: impl std::fmt::Display) -> Error {
    Error::invalid(format!("it has {feature}, which Ladle does not support"))
}

pub fn parse_metadata(json: &str) -> Result<TableMetadata> {
    #[derive(Deserialize)]
    struct Head {
        #[serde(rename = "format-version")]
        version: u64,
    }
    let damaged = |cause| Error::invalid(format!("its metadata is damaged: {cause}"));
    let Head { version } = serde_json::from_str(json).map_err(damaged)?;
    if version > 2 {
        return Err(unsupported(format_args!("format-version {version}")).and("Use a table of format-version 2"));
    }
    serde_json::from_str(json).map_err(damaged)
}

impl Table {
    pub fn read(files: &Files, url: &str) -> Result<Self> {
        let bytes = files.read(url)?;
        let is_packed = url.ends_with(".gz.metadata.json") || url.ends_with(".gz");
        let content: Box<dyn Read> =
            if is_packed { Box::new(GzDecoder::new(&bytes[..])) } else { Box::new(&bytes[..]) };
        let json = std::io::read_to_string(content.take(MAX_METADATA_BYTES));
        let metadata = json.map_err(Error::invalid).and_then(|json| parse_metadata(&json));
        Ok(Self { metadata: metadata.map_err(|error| error.within(url.escape_debug()))?, file: Some(url.to_owned()) })
    }

    /// The end of its next metadata file's name, and the content.
    pub fn to_file(&self) -> Result<(&'static str, Vec<u8>)> {
        let mut json = serde_json::to_value(&self.metadata).map_err(Error::internal)?;
        // The crate writes them in no order, and people take the last for the latest.
        for (list, key) in [("snapshots", "sequence-number"), ("schemas", "schema-id"), ("partition-specs", "spec-id")]
        {
            if let Some(Value::Array(items)) = json.get_mut(list) {
                items.sort_by_key(|item| item[key].as_i64());
            }
        }
        let json = json.to_string().into_bytes();
        if !self.text("write.metadata.compression-codec").is_some_and(|codec| codec.eq_ignore_ascii_case("gzip")) {
            return Ok((".metadata.json", json));
        }
        let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::default());
        Ok((".gz.metadata.json", packed.write_all(&json).and_then(|()| packed.finish()).map_err(Error::internal)?))
    }

    pub fn text(&self, property: &str) -> Option<&str> {
        self.metadata.properties().get(property).map(|value| value.trim())
    }

    pub fn property<T: FromStr>(&self, name: &str, usual: T) -> Result<T> {
        let Some(text) = self.text(name) else { return Ok(usual) };
        let parsed = text.to_ascii_lowercase().parse();
        parsed.map_err(|_| Error::invalid(format!("its property {name} cannot be {}", quoted(text))))
    }

    pub fn is_managed(&self) -> bool {
        self.text(MANAGED).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn target_file_bytes(&self) -> Result<u64> {
        self.property("write.target-file-size-bytes", USUAL_FILE_BYTES)
    }

    pub fn merges_on_read(&self) -> Result<bool> {
        match self.property("write.merge.mode", "copy-on-write".to_owned())?.as_str() {
            "copy-on-write" => Ok(false),
            "merge-on-read" => Ok(true),
            other => Err(unsupported(format_args!("write.merge.mode={}", quoted(other)))),
        }
    }

    pub fn data_folder(&self) -> String {
        let names = ["write.data.path", "write.object-storage.path", "write.folder-storage.path"];
        self.folder(names.iter().find_map(|name| self.text(name)), "data")
    }

    pub fn metadata_folder(&self) -> String {
        self.folder(self.text("write.metadata.path"), "metadata")
    }

    fn folder(&self, named: Option<&str>, usual: &str) -> String {
        named.map_or_else(|| join(self.metadata.location(), usual), |url| url.trim_end_matches('/').to_owned())
    }

    /// The current snapshot and those before it, as far as they have not expired.
    pub fn ancestors(&self) -> impl Iterator<Item = &SnapshotRef> {
        self.ancestors_of(self.metadata.current_snapshot_id())
    }

    pub fn ancestors_of(&self, id: Option<i64>) -> impl Iterator<Item = &SnapshotRef> {
        let by_id = |id: Option<i64>| self.metadata.snapshot_by_id(id?);
        // The limit ends a circle in damaged metadata.
        std::iter::successors(by_id(id), move |snapshot| by_id(snapshot.parent_snapshot_id()))
            .take(self.metadata.snapshots().len())
    }

    /// The snapshots after `base`, the latest first. `None` if it was rolled back, or some of those have expired.
    pub fn snapshots_since(&self, base: Option<i64>) -> Option<Vec<&SnapshotRef>> {
        let later = Vec::from_iter(self.ancestors().take_while(|snapshot| Some(snapshot.snapshot_id()) != base));
        let before = later.last().map_or(self.metadata.current_snapshot_id(), |oldest| oldest.parent_snapshot_id());
        if before == base { Some(later) } else { None }
    }

    /// Its branches and tags, which the crate shows only in its JSON.
    pub fn references(&self) -> Result<BTreeMap<String, SnapshotReference>> {
        let mut json = serde_json::to_value(&self.metadata).map_err(Error::internal)?;
        Ok(serde_json::from_value::<Option<_>>(json["refs"].take()).map_err(Error::internal)?.unwrap_or_default())
    }

    pub fn spec(&self, id: i32) -> Result<&PartitionSpecRef> {
        let missing = || Error::invalid(format!("a manifest has the partition spec {id}, which the table lacks"));
        self.metadata.partition_spec_by_id(id).ok_or_else(missing)
    }

    /// A field as the current schema has it, or else as the last one that had it.
    pub fn field(&self, id: i32) -> Option<&NestedFieldRef> {
        let having = self.metadata.schemas_iter().filter(|schema| schema.field_by_id(id).is_some());
        let last = || having.max_by_key(|schema| schema.schema_id())?.field_by_id(id);
        self.metadata.current_schema().field_by_id(id).or_else(last)
    }

    /// The current schema, with any dropped column that an old partition spec still needs.
    pub fn schema_for(&self, spec: &PartitionSpecRef) -> Result<SchemaRef> {
        let current = self.metadata.current_schema();
        let sources = spec.fields().iter().map(|field| field.source_id);
        let dropped = BTreeMap::from_iter(
            sources.filter(|id| current.field_by_id(*id).is_none()).filter_map(|id| Some((id, self.field(id)?))),
        );
        if dropped.is_empty() {
            return Ok(Arc::clone(current));
        }
        let renamed = dropped.into_iter().map(|(id, field)| {
            Arc::new(iceberg::spec::NestedField { name: format!("dropped column {id}"), ..field.as_ref().clone() })
        });
        let fields = current.as_struct().fields().iter().cloned().chain(renamed);
        Ok(Schema::builder().with_schema_id(current.schema_id()).with_fields(fields).build().map_err(invalid)?.into())
    }

    /// The type of each of a spec's values.
    pub fn partition_types(&self, spec: &PartitionSpecRef) -> Result<Vec<PrimitiveType>> {
        let fields = spec.partition_type(self.schema_for(spec)?.as_ref()).map_err(invalid)?;
        let plain = |field: &NestedFieldRef| field.field_type.as_primitive_type().cloned();
        fields.fields().iter().map(plain).collect::<Option<_>>().ok_or_else(|| unsupported("a nested partition value"))
    }

    pub fn check_is_readable(&self) -> Result<()> {
        match self.text("encryption.key-id") {
            Some(_) => Err(unsupported("encrypted files (encryption.key-id)")),
            None => Ok(()),
        }
    }

    pub fn check_is_writable(&self) -> Result<()> {
        self.check_is_readable()?;
        if self.metadata.format_version() != FormatVersion::V2 {
            return Err(Error::invalid("it has format-version 1, and Ladle writes only 2")
                .and("Upgrade it with ALTER TABLE ... SET TBLPROPERTIES ('format-version'='2')"));
        }
        if let Some(format) = self.text("write.format.default").filter(|it| !it.eq_ignore_ascii_case("parquet")) {
            return Err(unsupported(format_args!("write.format.default={}", quoted(format))).and("Set it to parquet"));
        }
        if self.text("write.location-provider.impl").is_some() {
            return Err(unsupported("a write.location-provider.impl"));
        }
        let of_specs = self.metadata.partition_specs_iter().flat_map(|spec| spec.fields()).map(|it| it.transform);
        let of_orders = self.metadata.sort_orders_iter().flat_map(|order| &order.fields).map(|it| it.transform);
        if of_specs
            .chain(of_orders)
            .any(|it| matches!(it, Transform::Unknown | Transform::Bucket(0) | Transform::Truncate(0)))
        {
            return Err(unsupported("an unknown transform in a partition spec or a sort order"));
        }
        for spec in self.metadata.partition_specs_iter() {
            if self.partition_types(spec)?.contains(&PrimitiveType::Uuid) {
                return Err(unsupported("a partition for each value of a uuid"));
            }
        }
        // A manifest would name files that each reader looks for in another place.
        for name in ["write.data.path", "write.metadata.path"] {
            if self.text(name).is_some_and(|url| !url.starts_with('/') && !url.contains(":/")) {
                return Err(Error::invalid(format!("its {name} is a relative path. Give a full URL")));
            }
        }
        self.target_file_bytes()?;
        self.merges_on_read().map(drop)
    }
}
