//! A catalog, such as Hive's Metastore, lists a job's folders as tables.
//!
//! The folders commit as those of any job do, and the catalog is then brought into line with their manifests. That can be
//! repeated, by recovery or by the next run.

use serde_json::Value;

use super::joint::TableError;
use super::shared::folders::stage::Stage;
use super::shared::manifest::Manifest;
use super::{RunContext, SinkSpec, hive};
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::schema::Column;
use crate::formats::options::{FileFormat, WriteOptions};

/// Where the files of a listed table go, and how they are written.
pub struct Placement {
    pub url: String,
    pub options: WriteOptions,
}

/// What a run is about to give a table's folder.
pub struct Layout<'a> {
    /// Those that its files hold.
    pub columns: &'a [Column],
    /// The names before the `=` of each level of subfolders.
    pub partitions: &'a [String],
    pub format: &'a FileFormat,
    /// Describes the files that stay beside the new ones.
    pub old_files: Option<&'a Manifest>,
}

pub trait Catalog: Send + Sync {
    /// The same columns, in the types that the table needs.
    fn fit(&self, table: usize, columns: &[Column]) -> Result<Vec<Column>>;

    /// Refuses a layout that the table's readers would get wrong.
    fn check(&self, table: usize, layout: &Layout) -> Result<()>;

    /// Whether some table is missing, or still as it was before its folder's last commit.
    fn is_behind(&self) -> bool;

    /// Call it under the lock of the job's commit, once the folders are published.
    fn update(&self) -> Result<()>;

    fn recovery_record(&self, stage: &Stage) -> Value;
}

pub fn is_listed(target: &SinkSpec) -> bool {
    matches!(target, SinkSpec::Hive(_))
}

fn in_hive(target: &SinkSpec) -> Result<&hive::config::HiveSinkSpec> {
    match target {
        SinkSpec::Hive(spec) => Ok(spec),
        _ => Err(Error::internal("this target has no catalog")),
    }
}

/// As a new table would be written. It connects to nothing.
pub fn options_of(target: &SinkSpec) -> Result<WriteOptions> {
    hive::job_folders::options_of(in_hive(target)?)
}

pub fn place(targets: &[SinkSpec], hadoop: &HadoopSpec, context: &RunContext) -> Result<Vec<Placement>, TableError> {
    hive::job_folders::place(&targets.iter().map(in_hive).collect::<Result<Vec<_>>>()?, hadoop, context)
}

/// Each target comes with the URL of its folder.
pub fn connect(tables: &[(&SinkSpec, &str)], hadoop: &HadoopSpec, context: &RunContext) -> Result<Box<dyn Catalog>> {
    let tables = tables.iter().map(|(target, url)| Ok((in_hive(target)?, *url))).collect::<Result<Vec<_>>>()?;
    hive::job_tables::connect(&tables, hadoop, context)
}
