//! Parts a spec's properties into the bridge's own and the driver's.

use std::collections::BTreeMap;

use super::dialect::{self, Dialect};
use crate::connectors::RunContext;
use crate::connectors::shared::login::{DatabaseSpec, for_bridge, kind_of_url};
use crate::connectors::shared::net::url::Properties;
use crate::data::error::{Error, Result, quoted};
use crate::data::hint::Hint;

/// The default batch size for reading and for loading, which equals Sqoop's fetch size.
pub const DEFAULT_ROWS: i32 = 1000;

pub struct Options {
    /// The JDBC URL as the user typed it.
    pub url: String,
    pub for_driver: BTreeMap<String, String>,
    pub driver: Option<String>,
    pub dialect: Option<Dialect>,
    pub fetch_size: Option<i32>,
    pub batch_size: i32,
    pub relaxed_isolation: bool,
    pub table_hints: Option<String>,
    pub identity_insert: bool,
    pub query_band: Option<String>,
    pub access_lock: bool,
}

fn number(properties: &mut Properties, name: &str, least: i32) -> Result<Option<i32>> {
    let parse = |value: String| {
        let wrong =
            || Error::invalid(format!("the property {name} cannot be {}. Give a number of rows", quoted(&value)));
        value.trim().parse().ok().filter(|number| *number >= least).ok_or_else(wrong)
    };
    properties.take(&[name]).map(parse).transpose()
}

/// The zone that takes the machine's place for this database. Sqoop puts itself and its sessions of Oracle in GMT,
/// unless a driver's class is named, which makes it treat Oracle as any other database.
pub fn usual_time_zone(spec: &DatabaseSpec) -> Option<&str> {
    let names_driver = property(&spec.properties, for_bridge::DRIVER).is_some();
    let sqoops = if is_oracle(&spec.url, &spec.properties) && !names_driver { Some("GMT") } else { None };
    named_time_zone(&spec.url, &spec.properties).or(sqoops)
}

/// The zone that a login's properties choose for Oracle.
pub fn named_time_zone<'a>(url: &str, properties: &'a BTreeMap<String, String>) -> Option<&'a str> {
    property(properties, for_bridge::ORACLE_TIME_ZONE).filter(|_| is_oracle(url, properties))
}

fn is_oracle(url: &str, properties: &BTreeMap<String, String>) -> bool {
    let named = property(properties, for_bridge::DIALECT).map(str::to_ascii_lowercase);
    named.or_else(|| kind_of_url(url)).as_deref() == Some("oracle")
}

fn property<'a>(properties: &'a BTreeMap<String, String>, wanted: &str) -> Option<&'a str> {
    let found = properties.iter().find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted));
    found.map(|(_, value)| value.trim())
}

impl Options {
    pub fn of(spec: &DatabaseSpec, context: &RunContext) -> Result<Self> {
        let mut all = Properties::of(spec, context)?;
        all.take(&[for_bridge::IS_FORCED]);
        all.take(&[for_bridge::ORACLE_TIME_ZONE]);
        let mut options = Self {
            url: all.take(&[for_bridge::SECRET_URL]).unwrap_or_else(|| spec.url.clone()),
            driver: all.take(&[for_bridge::DRIVER]),
            dialect: all.choice(&[for_bridge::DIALECT], &dialect::NAMES)?,
            fetch_size: number(&mut all, for_bridge::FETCH_SIZE, i32::MIN)?,
            batch_size: number(&mut all, for_bridge::BATCH_SIZE, 1)?.unwrap_or(DEFAULT_ROWS),
            relaxed_isolation: all.flag(&[for_bridge::RELAXED_ISOLATION])? == Some(true),
            table_hints: all.take(&[for_bridge::TABLE_HINTS]),
            identity_insert: all.flag(&[for_bridge::IDENTITY_INSERT])? == Some(true),
            query_band: all.take(&[for_bridge::QUERY_BAND]),
            access_lock: all.flag(&[for_bridge::ACCESS_LOCK])? == Some(true),
            for_driver: all.into_rest(),
        };
        if let Some(name) = options.for_driver.keys().find(|name| name.starts_with(for_bridge::PREFIX)) {
            return Err(Error::invalid(format!("Ladle has no property {}. Check its spelling", quoted(name))));
        }
        // An embedded HSQLDB writes a commit to its files later, or as it shuts down.
        if options.url.starts_with("jdbc:hsqldb:") && !options.url.contains("://") && !options.url.contains(":mem:") {
            options.for_driver.entry("shutdown".to_owned()).or_insert_with(|| "true".to_owned());
        }
        Ok(options)
    }

    pub fn expect_fit(&self, dialect: Dialect, product: &str) -> Result<()> {
        let of_one = [
            (for_bridge::TABLE_HINTS, self.table_hints.is_some(), Dialect::SqlServer, "SQL Server"),
            (for_bridge::IDENTITY_INSERT, self.identity_insert, Dialect::SqlServer, "SQL Server"),
            (for_bridge::QUERY_BAND, self.query_band.is_some(), Dialect::Teradata, "Teradata"),
            (for_bridge::ACCESS_LOCK, self.access_lock, Dialect::Teradata, "Teradata"),
        ];
        match of_one.iter().find(|(_, is_given, own, _)| *is_given && *own != dialect) {
            Some((property, .., name)) => {
                let error =
                    Error::invalid(format!("the property {property} is for {name}, and this is {}", quoted(product)));
                Err(error.with_hint(Hint::with_value("Leave out {properties=}", property)))
            }
            None => Ok(()),
        }
    }

    /// A table's name as it stands in a statement.
    pub fn hinted(&self, table: &str) -> String {
        self.table_hints.as_ref().map_or_else(|| table.to_owned(), |hints| format!("{table} WITH ({hints})"))
    }
}
