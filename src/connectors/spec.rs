//! A spec: one table's part of a job, with everything resolved. It is what the engine runs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::files::config::ExistingTarget;
use super::shared::sql::config::LoadMode;
use super::{SinkSpec, SourceSpec};
use crate::data::hadoop::HadoopSpec;
use crate::data::java::JavaType;
use crate::data::losses::{Acceptance, LossKind};
use crate::data::schema::Typing;
use crate::data::yarn::Executor;
use crate::job::Parallelism;
use crate::job::safeguards::Safeguards;

pub const SPEC_VERSION: u32 = 1;

fn current_version() -> u32 {
    SPEC_VERSION
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TransferSpec {
    #[serde(default = "current_version")]
    pub version: u32,
    pub source: SourceSpec,
    pub sink: SinkSpec,
    #[serde(default)]
    pub parallelism: Parallelism,
    /// An IANA name or a POSIX rule. Sqoop's formats hold wall-clock times of this zone. Left out, it is the server's.
    #[serde(default)]
    pub time_zone: String,
    /// The losses that the run may cause. Any other stops it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accept: Vec<Acceptance>,
    /// Set the site's `ladle.accept` aside.
    #[serde(default)]
    pub strict: bool,
    /// Have the database count the rows too, and commit only if the counts agree.
    #[serde(default)]
    pub validate: bool,
    /// By column: the Java type that Sqoop's formats hold it in, where that is not the usual one.
    #[serde(default)]
    pub java_types: BTreeMap<String, JavaType>,
    #[serde(default)]
    pub safeguards: Safeguards,
    #[serde(default)]
    pub hadoop: HadoopSpec,
    /// Where the splits run. Left out, a server chooses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executor: Option<Executor>,
}

impl TransferSpec {
    pub fn new(source: SourceSpec, sink: SinkSpec, time_zone: String, hadoop: HadoopSpec) -> Self {
        Self {
            version: SPEC_VERSION,
            source,
            sink,
            parallelism: Parallelism::default(),
            time_zone,
            accept: Vec::new(),
            strict: false,
            validate: false,
            java_types: BTreeMap::new(),
            safeguards: Safeguards::default(),
            hadoop,
            executor: None,
        }
    }

    pub fn also_accept(&mut self, more: impl IntoIterator<Item = Acceptance>) {
        self.accept.extend(more);
        self.accept.sort();
        self.accept.dedup();
    }

    /// With the loss that an option stands for.
    pub fn accepted(&self) -> Vec<Acceptance> {
        let mut accepted = self.accept.clone();
        if matches!(&self.sink, SinkSpec::Database(sink) if sink.options.skip_unmatched_columns) {
            accepted.push(Acceptance::everywhere(LossKind::DroppedColumn));
        }
        accepted
    }

    /// Takes over the losses that a site's settings accept, unless the run is strict.
    pub fn accept_as_the_site_does(&mut self, site: &[Acceptance]) {
        if !self.strict {
            self.also_accept(site.iter().cloned());
        }
    }

    /// Every file and folder that it names.
    pub fn urls(&mut self) -> Vec<&mut String> {
        let mut folders = self.source.folders_mut();
        folders.extend(self.sink.folders_mut());
        folders.extend(self.safeguards.folders_mut());
        folders
    }

    pub fn is_on_yarn(&self) -> bool {
        self.executor == Some(Executor::Yarn)
    }

    /// Whether its rows can be loaded in any order, and over several connections.
    pub fn is_a_plain_insert(&self) -> bool {
        matches!(&self.sink, SinkSpec::Database(sink) if sink.mode == LoadMode::Insert)
            && !self.validate
            && self.safeguards.rejects.is_none()
    }

    pub fn java_type(&self, column: &str) -> Option<JavaType> {
        let fits = |name: &str| name.eq_ignore_ascii_case(column) || name == crate::data::java::identifier(column);
        self.java_types
            .get(column)
            .or_else(|| self.java_types.iter().find(|(name, _)| fits(name)).map(|(_, class)| class))
            .copied()
    }

    /// Whether its rows join those that a folder has.
    pub fn adds_to_a_folder(&self) -> bool {
        matches!(&self.sink, SinkSpec::Files(sink) if sink.existing == ExistingTarget::Append || sink.merge.as_ref().is_some_and(|merge| merge.onto.is_none()))
    }

    /// In whose types the source gives a column.
    pub fn typing(&self, column: &str) -> Typing {
        let typing = match &self.sink {
            SinkSpec::Database(_) => return Typing::Exact,
            SinkSpec::Files(sink) => sink.options.format.typing(),
            SinkSpec::Hive(sink) => sink.typing(),
            SinkSpec::Cells(_) => Typing::Sqoop,
        };
        match (self.java_type(column), typing) {
            (Some(JavaType::String), Typing::Sqoop) => Typing::Shown,
            (Some(class), Typing::Sqoop) if class.kind().is_number() => Typing::Exact,
            (_, typing) => typing,
        }
    }
}
