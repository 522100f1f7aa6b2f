//! Compares a folder with its manifests, or with its source by importing that once more.
//!
//! Whatever a format loses, both sides then lose.

use super::TransferSpec;
use crate::connectors::RunContext;
use crate::connectors::{self, Verdict};
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::losses::{Acceptance, LossKind, Losses};
use crate::formats::values::CodecContext;
use crate::job::safeguards::Safeguards;

pub fn verify_by_manifests(
    url: &str,
    root: Option<&str>,
    hadoop: &HadoopSpec,
    context: &RunContext,
) -> Result<Verdict> {
    super::workers::guarded(&context.control, || connectors::against_manifests(url, root, hadoop, context))
}

/// `spec` is the import's own. For an incremental import, the whole table is compared.
pub fn verify_by_source(mut spec: TransferSpec, context: &RunContext) -> Result<Verdict> {
    let not_comparable = || {
        Error::invalid("only the folder of an import can be verified").and("For any other target, verify a job file")
    };
    if !spec.source.profile().is_a_database() {
        return Err(not_comparable());
    }
    let scratch = tempfile::tempdir().map_err(|error| {
        Error::storage(format!("cannot make a temporary folder: {error}. Set TMPDIR")).with_source(error)
    })?;
    let copy_url = format!("file://{}/rows", scratch.path().display());
    let mut original = spec.sink.clone();
    let original = original.comparable().ok_or_else(not_comparable)?;
    let options = spec.options();
    spec.sink.comparable().ok_or_else(not_comparable)?.redirect(&copy_url, &options, context)?;
    spec.source.remove_watermark();
    spec.safeguards =
        Safeguards { resume: false, overlap_seconds: 0, rejects: None, manifest: false, ..spec.safeguards };
    let of_values = LossKind::ALL.into_iter().filter(|kind| !kind.is_about_whole_rows());
    spec.also_accept(of_values.map(Acceptance::everywhere));
    let plan = super::plan(&spec, context)?;
    let columns = plan.target_columns().to_vec();
    plan.run(None)?;
    context.control.start_over();
    let codec_context = CodecContext::new(&spec.time_zone, Losses::scanning())?;
    super::workers::guarded(&context.control, || {
        original.compare(&copy_url, &columns, &codec_context, &spec.hadoop, context)
    })
}
