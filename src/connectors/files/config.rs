//! The settings of a folder, as a source and as a target.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{sink, source};
use crate::connectors::config::{Config, End, IncrementalRows, Location, SinkConfig, SourceConfig};
use crate::connectors::shared::folders::parts::COLUMNAR_WRITER_MIB;
use crate::connectors::shared::folders::{checkpoints, recovery};
use crate::connectors::{
    Assignment, Comparable, DistributedSink, Environment, Recovered, RowOrder, RunContext, RunOptions, Sink, Source,
    SourceProfile, UnfinishedLoad, Wanted,
};
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::Typing;
use crate::data::table_checkpoint::{Stream, TableCheckpoint};
use crate::formats::check_text_reading;
use crate::formats::options::{FileFormat, FileNaming, ReadOptions, WriteOptions};
use crate::job::capabilities::{Capabilities, SourceCapabilities, TargetCapabilities, Watermarks};
use crate::job::{Endpoint, MODIFICATION_TIME, Mode, Settings, Table};
use crate::storage;

/// An upper bound, from the benchmark's peaks.
const ROW_WRITER_MIB: u64 = 2;
/// The `changed_after` of an incremental read that has no checkpoint yet.
const BEFORE_ALL_FILES: i64 = i64::MIN;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSourceSpec {
    /// A file or a folder. In a stored spec it is a full URL.
    pub url: String,
    /// Read only the files that changed after this time, in epoch milliseconds.
    pub changed_after: Option<i64>,
    #[serde(flatten)]
    pub options: ReadOptions,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSinkSpec {
    /// A folder. In a stored spec it is a full URL.
    pub url: String,
    #[serde(default)]
    pub existing: ExistingTarget,
    pub merge: Option<Merge>,
    /// The columns that the folder holds as plain text, and so goes on to get as that. A run finds them out.
    #[serde(skip)]
    pub plain_columns: Vec<String>,
    /// The URL of a folder that it is to be compared with, and so takes its decimals from.
    #[serde(skip)]
    pub compared_with: Option<String>,
    /// Only a job with `one_commit` has them.
    #[serde(skip)]
    pub partition_by: Vec<String>,
    #[serde(flatten)]
    pub options: WriteOptions,
}

/// Keeps one row of each key: a new one if there is one, and else an old one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    /// The columns that identify a row.
    pub key: Vec<String>,
    /// The URL of the old rows. The default is the target itself, whose rows are then replaced.
    pub onto: Option<String>,
}

/// What to do when the target folder already exists.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExistingTarget {
    #[default]
    Refuse,
    /// Refuse it, unless it is empty.
    RefuseFiles,
    Replace,
    Append,
}

impl FileSourceSpec {
    pub fn new(url: String, format: FileFormat) -> Self {
        Self { url, changed_after: None, options: ReadOptions { format, ..ReadOptions::default() } }
    }
}

impl FileSinkSpec {
    pub fn new(url: String, format: FileFormat) -> Self {
        Self {
            url,
            existing: ExistingTarget::Refuse,
            merge: None,
            plain_columns: Vec::new(),
            compared_with: None,
            partition_by: Vec::new(),
            options: WriteOptions::of(format),
        }
    }

    /// Whether the new rows are merged with those of the target itself.
    pub(super) fn merges_in_place(&self) -> bool {
        self.merge.as_ref().is_some_and(|merge| merge.onto.is_none())
    }

    /// Whether the rows that the target holds stay there.
    pub(super) fn keeps_old_rows(&self) -> bool {
        self.existing == ExistingTarget::Append || self.merges_in_place()
    }
}

fn folder_capabilities(url: &str) -> Capabilities {
    let yarn_obstacle = if url.starts_with("file:") { Some("tasks cannot reach this machine's files") } else { None };
    Capabilities { noun: "a folder", folder: Some(url.to_owned()), yarn_obstacle, ..Capabilities::default() }
}

fn epoch_ms(watermark: &str) -> Result<i64> {
    watermark.trim().parse().map_err(|_| {
        Error::invalid(format!("the checkpoint of a folder is in epoch milliseconds, not {}", quoted(watermark)))
    })
}

impl Config for FileSourceSpec {
    fn claims(_url: &str) -> bool {
        true
    }

    fn from_job(end: &End) -> Result<Self> {
        let options: ReadOptions = end.settings()?;
        check_text_reading(&options.text)?;
        let changed_after = match (&end.table.watermark, end.watermark) {
            (None, _) => None,
            (Some(_), None) => Some(BEFORE_ALL_FILES),
            (Some(_), Some(time)) => Some(epoch_ms(time)?),
        };
        Ok(Self { url: end.folder(), changed_after, options })
    }

    fn to_job(&self, table: &mut Table) -> Endpoint {
        table.from = Some(self.url.clone());
        if self.changed_after.is_some() {
            table.watermark = Some(MODIFICATION_TIME.to_owned());
        }
        Endpoint { settings: Settings::of(&self.options), ..Endpoint::default() }
    }

    fn location(&self) -> Location {
        Location::Folder { url: self.url.clone() }
    }

    fn title(&self) -> String {
        self.url.clone()
    }

    fn folders_mut(&mut self) -> Vec<&mut String> {
        vec![&mut self.url]
    }
}

impl SourceConfig for FileSourceSpec {
    fn capabilities(&self) -> SourceCapabilities {
        SourceCapabilities {
            common: folder_capabilities(&self.url),
            watermarks: Watermarks::ModificationTime,
            ..SourceCapabilities::default()
        }
    }

    fn watermark(&self) -> Option<String> {
        self.changed_after.filter(|time| *time != BEFORE_ALL_FILES).map(|time| time.to_string())
    }

    fn incremental_rows(&self) -> Option<IncrementalRows> {
        self.changed_after
            .map(|_| IncrementalRows { rows: serde_json::json!([self.url, MODIFICATION_TIME]), filter: None })
    }

    fn set_watermark(&mut self, watermark: &str) -> Result<()> {
        self.changed_after = Some(epoch_ms(watermark)?);
        Ok(())
    }

    fn remove_watermark(&mut self) {
        self.changed_after = None;
    }

    fn profile(&self) -> SourceProfile {
        let has_sqoop_types = self.options.format.typing() == Typing::Sqoop;
        SourceProfile { has_sqoop_types, ..SourceProfile::of(self.location(), self.title()) }
    }

    fn connect(
        &self,
        wanted: &Wanted,
        assignment: Option<&Assignment>,
        environment: &Environment,
    ) -> Result<Box<dyn Source>> {
        source::connect(self, wanted, assignment, environment)
    }
}

impl Config for FileSinkSpec {
    fn claims(_url: &str) -> bool {
        true
    }

    fn from_job(end: &End) -> Result<Self> {
        let mut options: WriteOptions = end.settings()?;
        options.check_codec().map_err(|error| error.hint("Change {target.compression}"))?;
        let existing = match end.mode {
            Some(Mode::Replace) => ExistingTarget::Replace,
            Some(Mode::Append) => ExistingTarget::Append,
            Some(Mode::Create | Mode::Upsert) => ExistingTarget::Refuse,
            _ => ExistingTarget::RefuseFiles,
        };
        let mut merge = None;
        if end.mode == Some(Mode::Upsert) || end.table.onto.is_some() {
            merge = Some(Merge { key: end.table.key.clone(), onto: end.table.onto.clone() });
        }
        let partition_by = end.table.partition_by.clone();
        if !partition_by.is_empty() {
            // A later run adds files to any of the partitions, without looking at what each has.
            options.naming = FileNaming::Random;
        }
        Ok(Self {
            url: end.folder(),
            existing,
            merge,
            plain_columns: Vec::new(),
            compared_with: None,
            partition_by,
            options,
        })
    }

    fn to_job(&self, table: &mut Table) -> Endpoint {
        table.to = Some(self.url.clone());
        table.mode = Some(match self.existing {
            ExistingTarget::Refuse => Mode::Create,
            ExistingTarget::RefuseFiles => Mode::Fill,
            ExistingTarget::Replace => Mode::Replace,
            ExistingTarget::Append => Mode::Append,
        });
        if let Some(Merge { key, onto }) = &self.merge {
            table.key.clone_from(key);
            table.onto.clone_from(onto);
            if onto.is_none() {
                table.mode = Some(Mode::Upsert);
            }
        }
        Endpoint { settings: Settings::of(&self.options), ..Endpoint::default() }
    }

    fn location(&self) -> Location {
        Location::Folder { url: self.url.clone() }
    }

    fn title(&self) -> String {
        self.url.clone()
    }

    fn folders_mut(&mut self) -> Vec<&mut String> {
        let onto = self.merge.as_mut().and_then(|merge| merge.onto.as_mut());
        onto.into_iter().chain([&mut self.url]).collect()
    }
}

impl SinkConfig for FileSinkSpec {
    fn modes() -> &'static [Mode] {
        &[Mode::Create, Mode::Fill, Mode::Replace, Mode::Append, Mode::Upsert]
    }

    fn capabilities(&self) -> TargetCapabilities {
        let mut common = folder_capabilities(&self.url);
        let limits_file_size = self.options.max_file_bytes.is_some();
        if limits_file_size {
            common.yarn_obstacle.get_or_insert("each split gives one file, of any size");
        }
        TargetCapabilities {
            common,
            modes: Self::modes(),
            default_mode: Some(Mode::Fill),
            can_resume: !limits_file_size,
            checks_rows_on_yarn: true,
            keeps_manifests: true,
            merges_onto_folders: true,
            duplicates_repeated_rows: self.existing == ExistingTarget::Append,
            writer_mib: if self.options.format.is_columnar() { COLUMNAR_WRITER_MIB } else { ROW_WRITER_MIB },
            ..TargetCapabilities::default()
        }
    }

    fn effect(&self) -> String {
        let mut format = serde_json::json!(self.options.format)["kind"].as_str().unwrap_or_default().replace('_', " ");
        if let Some(codec) = self.options.compression {
            format = format!("{format} with {}", codec.name());
        }
        if let Some(Merge { key, onto }) = &self.merge {
            let old_rows = onto.as_deref().unwrap_or("what is there");
            return format!("{format}, merged by {} with {old_rows}", key.join(", "));
        }
        match self.existing {
            ExistingTarget::Replace => format!("{format}, in the place of what is there"),
            ExistingTarget::Append => format!("{format}, beside what is there"),
            ExistingTarget::Refuse | ExistingTarget::RefuseFiles => format!("{format}, in a new folder"),
        }
    }

    fn wanted(&self) -> Wanted {
        let format = &self.options.format;
        let typing = format.typing();
        Wanted {
            spells_decimals: typing == Typing::Sqoop && !format.decimals().are_logical,
            takes_lines: matches!(format, FileFormat::Sqoop2Csv { .. } | FileFormat::Sqoop2Sequence { .. }),
            // Scripts may count on the four files of Sqoop's own formats.
            allows_more_splits: typing == Typing::Exact,
            required_columns: self.keeps_old_rows(),
            order: if self.merge.is_some() { RowOrder::NewestFirst } else { RowOrder::Any },
            ..Wanted::typed(typing)
        }
    }

    fn file_format(&self) -> Option<&FileFormat> {
        Some(&self.options.format)
    }

    fn connect(&self, source: &SourceProfile, environment: &Environment) -> Result<Box<dyn Sink>> {
        sink::connect(self, source, environment)
    }

    fn checkpoint(
        &self,
        stream: &Stream,
        options: &RunOptions,
        context: &RunContext,
    ) -> Result<Option<TableCheckpoint>> {
        let (files, folder) = storage::connect(&self.url, &options.hadoop, context)?;
        checkpoints::read(files.as_ref(), &folder, stream.source)
    }

    fn recover(&self, unfinished: &UnfinishedLoad, options: &RunOptions, context: &RunContext) -> Result<Recovered> {
        recovery::recover(&self.url, unfinished, options, context)
    }

    fn distributed(&self) -> Option<&dyn DistributedSink> {
        Some(self)
    }

    fn comparable(&mut self) -> Option<&mut dyn Comparable> {
        Some(self)
    }
}
