//! What a connector declares that it can do, given its settings. `Job::validate` holds a job to it.

use super::Mode;

/// What sources and targets both declare.
#[derive(Debug, Clone, Default)]
pub struct Capabilities {
    /// How a message refers to it, such as "a folder".
    pub noun: &'static str,
    /// Whether its tables live in schemas.
    pub has_schemas: bool,
    /// Whether it takes `properties` and a password.
    pub takes_login: bool,
    /// The URL of its files, where that is known without connecting.
    pub folder: Option<String>,
    /// Why tasks on YARN cannot reach it, if they cannot.
    pub yarn_obstacle: Option<&'static str>,
    /// Whether it works through a child JVM.
    pub needs_jvm: bool,
}

#[derive(Debug, Clone, Default)]
pub struct SourceCapabilities {
    pub common: Capabilities,
    /// Whether it takes `columns`, `where`, `query` and `split_by`.
    pub runs_sql: bool,
    pub watermarks: Watermarks,
    /// Whether it is cut into `parallelism.splits` splits, which a resumed run can cut the same way again.
    pub cuts_splits: bool,
}

/// What a source can use to find its new rows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Watermarks {
    #[default]
    None,
    Column,
    ModificationTime,
}

#[derive(Debug, Clone, Default)]
pub struct TargetCapabilities {
    pub common: Capabilities,
    pub modes: &'static [Mode],
    /// The mode of a job that names none. `None` where no mode is safe to assume.
    pub default_mode: Option<Mode>,
    /// Whether replacing can leave earlier increments alone, as it does when each run fills a partition of its own.
    pub replaces_partitions: bool,
    /// Whether it keeps the finished splits of a failed run for the next one.
    pub can_resume: bool,
    /// Whether several connections can load it, each in a prepared transaction.
    pub has_two_phase_commit: bool,
    /// Whether tasks on YARN can validate its rows and set bad ones aside.
    pub checks_rows_on_yarn: bool,
    /// Whether a run that is repeated leaves its rows there twice.
    pub duplicates_repeated_rows: bool,
    /// Whether it stores the manifest of each run itself. Otherwise the front end gets it, to keep.
    pub keeps_manifests: bool,
    /// Whether it can take the rows of another folder beside the new ones.
    pub merges_onto_folders: bool,
    /// An upper bound on the memory that one open writer needs.
    pub writer_mib: u64,
}
