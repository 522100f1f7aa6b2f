//! The flags for Iceberg's tables, which Sqoop did not have.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{Arg, Args, Command};

use super::context::ToolContext;
use super::options::{key_and_value, no_effect, not_blank};
use super::passwords;
use crate::connectors::files::config::{ExistingTarget, FileSinkSpec};
use crate::connectors::hive::config::SITES_HIVE;
use crate::connectors::iceberg::config::{
    FORMAT, IcebergSinkSpec, IcebergTable, REST_PROPERTIES, is_a_catalog, is_rest,
};
use crate::connectors::shared::login::DatabaseSpec;
use crate::data::error::{Error, Result};
use crate::data::secret::Secrets;
use crate::formats::options::FileFormat;
use crate::job::Mode;

/// The value of `--format`.
#[derive(Clone)]
pub enum Format {
    Files(FileFormat),
    Iceberg,
}

impl Format {
    pub fn names() -> Vec<&'static str> {
        [FileFormat::exact_names(), vec![FORMAT]].concat()
    }

    pub fn parser() -> impl TypedValueParser<Value = Self> {
        PossibleValuesParser::new(Self::names()).map(|name| FileFormat::named(&name).map_or(Self::Iceberg, Self::Files))
    }

    pub fn of_files(&self) -> FileFormat {
        match self {
            Self::Files(format) => format.clone(),
            Self::Iceberg => FileFormat::Parquet,
        }
    }
}

/// Parses `--catalog`. Others can see a command line and a saved job, so it has no secret, and no error repeats it.
#[derive(Clone)]
pub struct CatalogUrl;

impl TypedValueParser for CatalogUrl {
    type Value = String;

    fn parse_ref(&self, command: &Command, _: Option<&Arg>, value: &OsStr) -> Result<String, clap::Error> {
        let refusal = |advice: &str| clap::Error::raw(ErrorKind::InvalidValue, format!("{advice}\n")).with_cmd(command);
        let url = value.to_str().unwrap_or_default().trim();
        if !is_a_catalog(url) && !url.eq_ignore_ascii_case(SITES_HIVE) {
            return Err(refusal(
                "--catalog takes thrift://HOST:PORT, hive: for the Metastore of hive-site.xml, or a REST catalog's https:// URL",
            ));
        }
        let parsed = DatabaseSpec::parsed(url, [], "", &mut Secrets::default());
        if !parsed.secret_properties.is_empty()
            || parsed.properties.keys().any(|name| !REST_PROPERTIES.contains(&name.as_str()))
        {
            return Err(refusal(
                "others can see --catalog, so it takes only user, warehouse, scope and oauth2-server-uri. Give its secret \
                 with --catalog-password-file, or to `ladle copy` in LADLE_CATALOG_PASSWORD",
            ));
        }
        Ok(url.to_owned())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Iceberg")]
pub struct CatalogOptions {
    /// The catalog of an Iceberg table: thrift://HOST:PORT, hive: for the Metastore of hive-site.xml, or a REST catalog's URL, which may end in ?warehouse=NAME
    #[arg(long, value_name = "URL", value_parser = CatalogUrl)]
    catalog: Option<String>,
    /// Read the REST catalog's token from this file. If the URL has ?user=ID, it is that OAuth2 client's secret
    #[arg(long, value_name = "FILE", value_parser = not_blank, requires = "catalog")]
    catalog_password_file: Option<String>,
}

impl CatalogOptions {
    pub fn is_given(&self) -> bool {
        self.catalog.is_some()
    }

    /// Without the flag, it is the site's Metastore. `role` is source or target.
    pub fn login(&self, role: &str, context: &mut ToolContext) -> Result<DatabaseSpec> {
        let url = self.catalog.as_deref().unwrap_or(SITES_HIVE);
        let Some(path) = &self.catalog_password_file else {
            return Ok(DatabaseSpec::parsed(url, [], role, &mut context.run.secrets));
        };
        if !is_rest(url) {
            return Err(Error::invalid("a Metastore takes no password. Leave out --catalog-password-file"));
        }
        let secret = passwords::from_file(path, context).map_err(|error| error.within("--catalog-password-file"))?;
        Ok(DatabaseSpec::parsed(url, [("password".to_owned(), secret)], role, &mut context.run.secrets))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Iceberg")]
pub struct IcebergTargetOptions {
    #[command(flatten)]
    pub catalog: CatalogOptions,
    /// A partition of the Iceberg table: a column, or one such as 'day(created_at)' or 'bucket(16, id)'. Give it once for each
    #[arg(long, value_name = "KEY", value_parser = not_blank)]
    partition_by: Vec<String>,
    /// A property of the Iceberg table, such as write.merge.mode=merge-on-read. Give it once for each
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    table_property: Vec<(String, String)>,
}

impl IcebergTargetOptions {
    /// For any other target.
    pub fn check_are_idle(&self) -> Result<()> {
        no_effect(&[("--table-property", !self.table_property.is_empty())], "without --format iceberg");
        if self.partition_by.is_empty() {
            return Ok(());
        }
        Err(Error::invalid("--partition-by needs --format iceberg").and(
            "For a folder with a subfolder for each value, give --hive-import --external-table-dir DIR --hive-partition-key COLUMN",
        ))
    }

    /// `files` is what the flags for a folder ask for. `usual` is the mode where those name none.
    pub fn sink(&self, table: IcebergTable, files: &FileSinkSpec, usual: Mode) -> IcebergSinkSpec {
        let mode = match files.existing {
            _ if files.merge.is_some() => Mode::Upsert,
            ExistingTarget::Replace => Mode::Replace,
            ExistingTarget::Append => Mode::Append,
            ExistingTarget::Refuse | ExistingTarget::RefuseFiles => usual,
        };
        let mut sink = IcebergSinkSpec::new(table, mode);
        sink.key = files.merge.iter().flat_map(|merge| merge.key.clone()).collect();
        sink.partition_by.clone_from(&self.partition_by);
        sink.options.compression = files.options.compression;
        sink.options.table_properties.0 = BTreeMap::from_iter(self.table_property.clone());
        sink
    }
}
