//! A catalog that speaks Iceberg's REST API. It writes the metadata files itself, from the updates that it is sent.

use iceberg::spec::{FormatVersion, MAIN_BRANCH, TableMetadata, TableMetadataBuilder};
use iceberg::{TableRequirement, TableUpdate};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::rest_client::{Reply, RestClient};
use super::{Catalog, NewTable, Swap};
use crate::connectors::RunContext;
use crate::connectors::iceberg::config::IcebergTable;
use crate::connectors::iceberg::invalid;
use crate::connectors::iceberg::table::{Table, parse_metadata};
use crate::connectors::shared::login::DatabaseSpec;
use crate::data::error::{Error, Result, quoted};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
const TRANSACTIONS: &str = "POST /v1/{prefix}/transactions/commit";
const CONFLICT: u16 = 409;
const NOT_FOUND: u16 = 404;

pub struct RestCatalog {
    client: RestClient,
    /// Empty, or with a slash at its end.
    prefix: String,
    /// What stands between the levels of a namespace in a path.
    separator: String,
    has_transactions: bool,
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn not_a_catalog(cause: serde_json::Error) -> Error {
    Error::invalid(format!("the reply is not that of an Iceberg REST catalog: {cause}. Check the URL"))
}

fn table_in(reply: &Reply) -> Result<Table> {
    #[derive(Deserialize)]
    struct Loaded<'a> {
        #[serde(rename = "metadata-location")]
        file: Option<String>,
        #[serde(borrow)]
        metadata: &'a RawValue,
    }
    let Loaded { file, metadata } = serde_json::from_str(&reply.body).map_err(not_a_catalog)?;
    Ok(Table { metadata: parse_metadata(metadata.get())?, file })
}

/// The updates that make a draft out of nothing.
fn creation(draft: &TableMetadata) -> Vec<TableUpdate> {
    const LAST_ADDED: i32 = TableMetadataBuilder::LAST_ADDED;
    vec![
        TableUpdate::AssignUuid { uuid: draft.uuid() },
        TableUpdate::UpgradeFormatVersion { format_version: FormatVersion::V2 },
        TableUpdate::AddSchema { schema: draft.current_schema().as_ref().clone() },
        TableUpdate::SetCurrentSchema { schema_id: LAST_ADDED },
        TableUpdate::AddSpec { spec: draft.default_partition_spec().as_ref().clone().into_unbound() },
        TableUpdate::SetDefaultSpec { spec_id: LAST_ADDED },
        TableUpdate::AddSortOrder { sort_order: draft.default_sort_order().as_ref().clone() },
        TableUpdate::SetDefaultSortOrder { sort_order_id: LAST_ADDED.into() },
        TableUpdate::SetLocation { location: draft.location().to_owned() },
        TableUpdate::SetProperties { updates: draft.properties().clone() },
    ]
}

fn requirements(swap: &Swap) -> Result<Vec<TableRequirement>> {
    let base = &swap.base.metadata;
    let mut requirements = vec![
        TableRequirement::UuidMatch { uuid: base.uuid() },
        TableRequirement::RefSnapshotIdMatch { r#ref: MAIN_BRANCH.to_owned(), snapshot_id: base.current_snapshot_id() },
        TableRequirement::LastAssignedFieldIdMatch { last_assigned_field_id: base.last_column_id() },
        TableRequirement::CurrentSchemaIdMatch { current_schema_id: base.current_schema_id() },
        TableRequirement::LastAssignedPartitionIdMatch { last_assigned_partition_id: base.last_partition_id() },
        TableRequirement::DefaultSpecIdMatch { default_spec_id: base.default_partition_spec_id() },
    ];
    let removes =
        |update: &_| matches!(update, TableUpdate::RemoveSnapshots { .. } | TableUpdate::RemoveSnapshotRef { .. });
    if swap.updates.iter().any(removes) {
        let unmoved = |(name, id)| TableRequirement::RefSnapshotIdMatch { r#ref: name, snapshot_id: Some(id) };
        requirements.extend(swap.base.references()?.into_iter().map(|(name, it)| (name, it.snapshot_id)).map(unmoved));
    }
    Ok(requirements)
}

/// The crate leaves ids to the catalog, and Java's library would choose others or none.
fn for_javas_library(update: &TableUpdate, swap: &Swap) -> TableUpdate {
    let (base, next) = (&swap.base.metadata, &swap.next.metadata);
    let (spec_id, schema_id) = (next.default_partition_spec_id(), next.current_schema_id());
    match update {
        // It would number the fields from the start, unlike the manifests.
        TableUpdate::AddSpec { .. } => {
            TableUpdate::AddSpec { spec: next.default_partition_spec().as_ref().clone().into_unbound() }
        }
        // One that the table has had before is not the last added.
        TableUpdate::SetDefaultSpec { .. } if base.partition_spec_by_id(spec_id).is_some() => {
            TableUpdate::SetDefaultSpec { spec_id }
        }
        TableUpdate::SetCurrentSchema { .. } if base.schema_by_id(schema_id).is_some() => {
            TableUpdate::SetCurrentSchema { schema_id }
        }
        other => other.clone(),
    }
}

fn request_of(swap: &Swap) -> Result<Value> {
    let (requirements, mut updates) = match swap.base.file {
        Some(_) => (requirements(swap)?, Vec::new()),
        None => (vec![TableRequirement::NotExist], creation(&swap.base.metadata)),
    };
    updates.extend(swap.updates.iter().map(|update| for_javas_library(update, swap)));
    let mut updates = json!(updates);
    // Catalogs from before Iceberg 1.8 need it, and the crate leaves it out.
    for update in updates.as_array_mut().into_iter().flatten().filter(|update| update["action"] == "add-schema") {
        update["last-column-id"] = swap.next.metadata.last_column_id().into();
    }
    let identifier = json!({ "namespace": Vec::from_iter(swap.name.namespace.split('.')), "name": swap.name.name });
    Ok(json!({ "identifier": identifier, "requirements": requirements, "updates": updates }))
}

impl RestCatalog {
    pub fn connect(login: &DatabaseSpec, context: &RunContext) -> Result<Self> {
        let client = RestClient::new(login, context)?;
        let warehouse = login.properties.get("warehouse").map(|name| format!("?warehouse={}", encoded(name)));
        let reply = client.send(&format!("config{}", warehouse.unwrap_or_default()), None)?;
        if reply.status != 200 {
            return Err(client.refusal(&reply).within("cannot get the catalog's /v1/config"));
        }
        let config: Value = serde_json::from_str(&reply.body).map_err(not_a_catalog)?;
        let setting = |name: &str| config["overrides"][name].as_str().or(config["defaults"][name].as_str());
        let prefix = setting("prefix").map(|prefix| prefix.trim_matches('/')).filter(|prefix| !prefix.is_empty());
        Ok(Self {
            client,
            prefix: prefix.map(|prefix| format!("{prefix}/")).unwrap_or_default(),
            separator: setting("namespace-separator").unwrap_or("%1F").to_owned(),
            has_transactions: config["endpoints"].as_array().is_none_or(|all| all.iter().any(|it| it == TRANSACTIONS)),
        })
    }

    fn namespace_path(&self, name: &IcebergTable) -> String {
        format!(
            "{}namespaces/{}",
            self.prefix,
            name.namespace.split('.').map(encoded).collect::<Vec<_>>().join(&self.separator)
        )
    }

    fn table_path(&self, name: &IcebergTable) -> String {
        format!("{}/tables/{}", self.namespace_path(name), encoded(&name.name))
    }

    fn expect_success(&self, reply: Reply) -> Result<Reply> {
        if (200..300).contains(&reply.status) { Ok(reply) } else { Err(self.client.refusal(&reply)) }
    }

    fn is_swapped(&self, reply: Reply) -> Result<bool> {
        if reply.status == CONFLICT { Ok(false) } else { self.expect_success(reply).map(|_| true) }
    }
}

impl Catalog for RestCatalog {
    fn load(&self, name: &IcebergTable) -> Result<Option<Table>> {
        let reply = self.client.send(&self.table_path(name), None)?;
        if reply.status == NOT_FOUND {
            return Ok(None);
        }
        let table = table_in(&self.expect_success(reply)?)?;
        Ok(Some(Table { file: table.file.or_else(|| Some(String::new())), ..table }))
    }

    fn names(&self, beside: &IcebergTable) -> Result<Vec<String>> {
        let mut names = Vec::new();
        let mut query = String::new();
        loop {
            let reply = self.client.send(&format!("{}/tables{query}", self.namespace_path(beside)), None)?;
            let page: Value = serde_json::from_str(&self.expect_success(reply)?.body).map_err(not_a_catalog)?;
            let listed = page["identifiers"].as_array().into_iter().flatten();
            names.extend(listed.filter_map(|table| table["name"].as_str()).map(str::to_owned));
            let next = page["next-page-token"].as_str().filter(|token| !token.is_empty());
            match next.map(|token| format!("?pageToken={}", encoded(token))) {
                Some(next) if next != query => query = next,
                _ => return Ok(names),
            }
        }
    }

    fn check_can_create(&self, name: &IcebergTable) -> Result<()> {
        // A user who may create tables need not have the right to look at the namespace.
        if self.client.send(&self.namespace_path(name), None)?.status == NOT_FOUND {
            return Err(Error::invalid(format!(
                "the catalog has no namespace {}. Create it first",
                quoted(&name.namespace)
            )));
        }
        Ok(())
    }

    fn draft(&self, name: &IcebergTable, new: &NewTable) -> Result<Table> {
        let mut properties = new.properties.clone();
        properties.insert("format-version".to_owned(), "2".to_owned());
        let spec = new.spec.clone().bind(new.schema.clone()).map_err(invalid)?;
        let mut request = json!({
            "name": name.name, "schema": new.schema, "partition-spec": spec, "properties": properties, "stage-create": true
        });
        if let Some(location) = &new.location {
            request["location"] = location.as_str().into();
        }
        let reply = self.client.send(&format!("{}/tables", self.namespace_path(name)), Some(&request))?;
        if reply.status == CONFLICT {
            return Err(Error::storage("another writer has just created it").transient());
        }
        let draft = table_in(&self.expect_success(reply)?)?;
        // Some catalogs create a table at once, and some name a file for one that is only staged.
        Ok(self
            .load(name)?
            .filter(|it| it.metadata.uuid() == draft.metadata.uuid())
            .unwrap_or(Table { file: None, ..draft }))
    }

    fn swap(&self, swap: &Swap) -> Result<bool> {
        self.is_swapped(self.client.send(&self.table_path(swap.name), Some(&request_of(swap)?))?)
    }

    fn has_transactions(&self) -> bool {
        self.has_transactions
    }

    fn swap_together(&self, swaps: &[Swap]) -> Result<Option<bool>> {
        let request = json!({ "table-changes": swaps.iter().map(request_of).collect::<Result<Vec<_>>>()? });
        let reply = self.client.send(&format!("{}transactions/commit", self.prefix), Some(&request))?;
        if matches!(reply.status, NOT_FOUND | 405 | 406 | 501) {
            return Ok(None);
        }
        self.is_swapped(reply).map(Some)
    }
}
