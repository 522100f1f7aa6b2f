//! What the catalogue says about a job's tables and its publication.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{PostgresLog, Tables};
use crate::connectors::postgres::client::Client;
use crate::connectors::postgres::types::Field;
use crate::connectors::shared::sql::capture::LoggedTable;
use crate::connectors::shared::sql::{Session, text};
use crate::data::error::{Error, Result};
use crate::data::schema::find_name;
use crate::formats::checksum;

#[derive(Default)]
pub struct Catalogue {
    pub tables: Vec<Listed>,
    pub publication: Option<Publication>,
    /// From version 18, a stored generated column must be published, or updates of its table may fail.
    pub publishes_generated_columns: bool,
    /// The places of the type `money`.
    pub money_scale: usize,
}

#[derive(Deserialize)]
pub struct Publication {
    /// It changes with any of its options.
    version: String,
    pub is_own: bool,
    /// Whether it has every kind of change, by partition, and only of the tables that it lists.
    pub is_fit: bool,
    /// The id and the quoted name of each table that it lists.
    pub tables: Vec<(u32, String)>,
}

/// One table of the job.
#[derive(Deserialize)]
pub struct Listed {
    /// The table itself, and then any partitions and children.
    pub parts: Vec<Part>,
    pub attributes: Vec<Attribute>,
    pub unique_keys: Vec<UniqueKey>,
    /// A hash of the labels of the enums in its columns. Renaming one changes values without a word in the log.
    labels: Option<String>,
}

#[derive(Deserialize)]
pub struct Part {
    pub id: u32,
    /// With its schema, and quoted.
    pub name: String,
    pub kind: char,
    pub is_logged: bool,
    pub is_own: bool,
    /// It changes whenever rows come or go without being logged: by a rewrite, or by attaching or detaching it.
    pub storage: String,
    pub file: u32,
    /// The columns that a delete has. `None` if there are none, and then nobody can update a published table.
    pub identity: Option<Vec<String>>,
    pub has_full_identity: bool,
    /// The id of its entry in the publication.
    pub entry: Option<u32>,
    pub has_filter: bool,
    /// Whether it became a partition after the transaction that has created it.
    pub was_attached: bool,
}

#[derive(Deserialize)]
pub struct Attribute {
    pub number: i16,
    pub name: String,
    /// Of a domain, its own.
    type_id: u32,
    modifier: i32,
    pub is_required: bool,
    /// `s` for stored, `v` for virtual, or else empty.
    pub generation: String,
}

#[derive(Deserialize)]
pub struct UniqueKey {
    pub columns: Vec<String>,
    pub is_primary: bool,
    /// Otherwise two rows may have the same key until their transaction ends.
    pub is_immediate: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Shape {
    /// Which table it is, and since when it is published.
    pub lineage: u64,
    columns: u64,
    storage: u64,
    /// The highest id among the table and its partitions.
    pub newest_part: u32,
    /// Only for a history table, which takes the last changes of a partition that has left it since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaves: Vec<u32>,
}

impl Attribute {
    pub fn is(&self, field: &Field) -> bool {
        (&self.name, self.type_id, self.modifier) == (&field.name, field.type_id, field.modifier)
    }
}

impl Listed {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        find_name(self.attributes.iter().map(|it| it.name.as_str()), name).map(|index| &self.attributes[index])
    }

    /// Those that have rows of their own.
    pub fn leaves(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| part.kind != 'p')
    }

    /// What the publication is to list. With the table itself it gets every later partition too, which is harmless
    /// only if those are sure to have an identity.
    pub fn published_as(&self) -> Vec<&Part> {
        if self.unique_keys.iter().any(|key| key.is_primary && key.is_immediate) {
            return self.parts.iter().take(1).collect();
        }
        self.leaves().collect()
    }

    /// A unique index that makes these columns a key, and preferably one that is checked at once.
    pub fn unique_key(&self, key: &[String]) -> Option<&UniqueKey> {
        let names = Vec::from_iter(key.iter().filter_map(|name| self.attribute(name)).map(|it| &it.name));
        let within = self.unique_keys.iter().filter(|index| index.columns.iter().all(|name| names.contains(&name)));
        within.max_by_key(|index| index.is_immediate)
    }
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|cause| Error::database(format!("cannot read the catalogue: {cause}")))
}

fn hash(value: &serde_json::Value) -> u64 {
    checksum::of_bytes(value.to_string().as_bytes())
}

const INDEX_COLUMNS: &str = "(SELECT json_agg(attname) FROM pg_catalog.pg_attribute
    WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]))";

/// A JSON object for the table whose id is `root`. JSON would spell an `oid` as text.
fn listing(publication: &str) -> String {
    format!(
        "json_build_object(
           'parts', (WITH RECURSIVE part(id, link) AS (SELECT root, '' UNION
                       SELECT inhrelid, i.xmin::text FROM pg_catalog.pg_inherits i JOIN part ON inhparent = id)
             SELECT json_agg(json_build_object(
               'id', id::int8, 'name', format('%I.%I', nspname, relname), 'kind', relkind,
               'is_logged', relpersistence = 'p', 'is_own', pg_has_role(relowner, 'USAGE'),
               'storage', relfilenode || ' ' || link, 'file', relfilenode::int8,
               'has_full_identity', relreplident = 'f',
               'identity', (SELECT {INDEX_COLUMNS} FROM pg_catalog.pg_index
                  WHERE indrelid = id AND indisvalid AND indimmediate
                    AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident)),
               'was_attached', link <> (SELECT xmin::text FROM pg_catalog.pg_type WHERE oid = reltype),
               'entry', e.oid::int8,
               'has_filter', coalesce(to_jsonb(e) ->> 'prqual', to_jsonb(e) ->> 'prattrs') IS NOT NULL)
               ORDER BY id <> root, id)
             FROM part JOIN pg_catalog.pg_class c ON c.oid = id JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
             LEFT JOIN pg_catalog.pg_publication_rel e ON prrelid = id
               AND prpubid = (SELECT oid FROM pg_catalog.pg_publication WHERE pubname = '{publication}')),
           'attributes', (SELECT coalesce(json_agg(json_build_object(
               'number', attnum, 'name', attname, 'type_id', atttypid::int8, 'modifier', atttypmod,
               'is_required', attnotnull, 'generation', attgenerated::text) ORDER BY attnum), '[]')
             FROM pg_catalog.pg_attribute WHERE attrelid = root AND attnum > 0 AND NOT attisdropped),
           'unique_keys', (SELECT coalesce(json_agg(json_build_object(
               'columns', {INDEX_COLUMNS}, 'is_primary', indisprimary, 'is_immediate', indimmediate)), '[]')
             FROM pg_catalog.pg_index
             WHERE indrelid = root AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL),
           'labels', (WITH RECURSIVE used(id) AS (SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = root UNION
                        SELECT unnest(ARRAY[typelem, typbasetype]) FROM pg_catalog.pg_type JOIN used ON oid = id)
             SELECT md5(json_agg(enumlabel ORDER BY oid)::text) FROM pg_catalog.pg_enum JOIN used ON enumtypid = id))"
    )
}

impl Catalogue {
    pub fn read(client: &mut Client, publication: &str, tables: Tables) -> Result<Self> {
        let names = Vec::from_iter(tables.iter().map(|table| client.quote_text(&table.described.table.sql)));
        let rows = client.rows(&format!(
            "SELECT {} FROM unnest(ARRAY[{}]) WITH ORDINALITY t(name, number), LATERAL (SELECT to_regclass(name)::oid) r(root)
             WHERE EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid = root) ORDER BY number",
            listing(publication),
            names.join(", ")
        ))?;
        if rows.len() < tables.len() {
            return Err(Error::database("a table was dropped or replaced as the batch began").transient());
        }
        let row = client.first_row(&format!(
            "SELECT scale(0::money::numeric), (SELECT json_build_object(
               'version', oid || ' ' || xmin, 'is_own', pg_has_role(pubowner, 'USAGE'),
               'is_fit', pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT puballtables
                 AND coalesce(to_jsonb(p) ->> 'pubviaroot', 'false') = 'false'
                 AND coalesce(to_jsonb(p) ->> 'pubgencols', 's') = 's',
               'tables', (SELECT coalesce(json_agg(json_build_array(prrelid::int8, prrelid::regclass::text)), '[]')
                  FROM pg_catalog.pg_publication_rel WHERE prpubid = p.oid))
             FROM pg_catalog.pg_publication p WHERE pubname = '{publication}')"
        ))?;
        Ok(Self {
            tables: rows.iter().map(|row| from_json(text(row, 0))).collect::<Result<_>>()?,
            publication: row.get(1).and_then(Option::as_deref).map(from_json).transpose()?,
            publishes_generated_columns: client.version.is_at_least(&[18]),
            money_scale: text(&row, 0).parse().unwrap_or_default(),
        })
    }

    /// Whether the log has the values of a column.
    pub fn logs(&self, attribute: &Attribute) -> bool {
        attribute.generation.is_empty() || (attribute.generation == "s" && self.publishes_generated_columns)
    }

    pub fn shapes(&self, tables: Tables) -> Vec<Shape> {
        tables.iter().enumerate().map(|(index, table)| self.shape(index, table, u32::MAX)).collect()
    }

    /// Without the parts whose id is above `newest_part`. Checkpoints store the hashes, so these must stay as they are.
    pub fn shape(&self, index: usize, table: &LoggedTable<PostgresLog>, newest_part: u32) -> Shape {
        let listed = &self.tables[index];
        let parts = listed.parts.iter().filter(|part| part.id <= newest_part);
        let entries = Vec::from_iter(listed.published_as().iter().map(|part| (part.id, part.entry)));
        let columns = listed.attributes.iter().map(|it| (it.number, &it.name, it.type_id, it.modifier));
        Shape {
            lineage: hash(&json!([self.publication.as_ref().map(|it| &it.version), entries])),
            columns: hash(&json!([Vec::from_iter(columns), listed.labels, table.followed.key])),
            storage: hash(&json!(Vec::from_iter(parts.clone().map(|part| (part.id, &part.storage))))),
            newest_part: parts.map(|part| part.id).max().unwrap_or_default(),
            leaves: listed.leaves().filter(|_| table.followed.keeps_history).map(|leaf| leaf.id).collect(),
        }
    }
}
