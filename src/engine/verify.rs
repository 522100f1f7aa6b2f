//! Compares a folder with its manifests, or with its source by importing that once more.
//!
//! Whatever a format loses, both sides then lose.

use super::TransferSpec;
use crate::connectors::RunContext;
use crate::connectors::files::config::{ExistingTarget, FileSinkSpec};
use crate::connectors::{self, SinkSpec, SourceSpec, Verdict};
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::losses::{Acceptance, LossKind, Losses};
use crate::formats::values::Conventions;
use crate::job::safeguards::Safeguards;

pub fn verify_by_manifests(
    url: &str,
    root: Option<&str>,
    hadoop: &HadoopSpec,
    context: &RunContext,
) -> Result<Verdict> {
    super::workers::guarded(&context.control, || connectors::against_manifests(url, root, hadoop, context))
}

/// `spec` is that of the import. Of an incremental one, the whole table is compared.
pub fn verify_by_source(mut spec: TransferSpec, context: &RunContext) -> Result<Verdict> {
    let (SourceSpec::Database(source), SinkSpec::Files(sink)) = (&mut spec.source, &mut spec.sink) else {
        return Err(Error::invalid("only the folder of an import can be verified"));
    };
    let scratch = tempfile::tempdir()
        .map_err(|error| Error::storage(format!("cannot make a temporary folder: {error}. Set TMPDIR")))?;
    let found = sink.url.clone();
    let wanted = format!("file://{}/rows", scratch.path().display());
    let format = sink.options.format.clone();
    connectors::expect_inline(&found, &spec.hadoop, context)?;
    source.increment = None;
    *sink = FileSinkSpec { url: wanted.clone(), existing: ExistingTarget::Refuse, merge: None, ..sink.clone() };
    sink.options.compression = None;
    spec.safeguards =
        Safeguards { resume: false, overlap_seconds: 0, rejects: None, manifest: false, ..spec.safeguards };
    let of_values = LossKind::ALL.into_iter().filter(|kind| !kind.is_about_whole_rows());
    spec.also_accept(of_values.map(Acceptance::everywhere));
    let plan = super::plan(&spec, context)?;
    let columns = plan.target_columns().to_vec();
    plan.run(None)?;
    context.control.start_over();
    let conventions = Conventions::new(&spec.time_zone, Losses::scanning())?;
    super::workers::guarded(&context.control, || {
        connectors::against_folder([&found, &wanted], &format, &columns, &conventions, &spec.hadoop, context)
    })
}
