//! Translates the flags of an import or an export on a machine that is not their user's.
//!
//! It reads none of the files that they name, and none of this machine's settings.

use super::context::{Tool, ToolContext};
use super::syntax::{Flag, Invocation};
use super::tools::SqoopTool;
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::secret::Secrets;
use crate::engine::TransferSpec;

/// They say where the password is.
pub const PASSWORD_FLAGS: [&str; 3] = ["P", "password-file", "password-alias"];
/// A server has its own identity, jars and settings, and writes no record class.
pub const OF_THE_MACHINE: [&str; 13] = [
    "principal",
    "keytab",
    "hs2-keytab",
    "libjars",
    "conf",
    "hive-home",
    "hcatalog-home",
    "outdir",
    "bindir",
    "server",
    "dry-run",
    "scan",
    "verbose",
];

/// Removes the flags with these names, and gives them.
pub fn take_flags(invocation: &mut Invocation, names: &[&str]) -> Vec<Flag> {
    invocation.flags.extract_if(.., |flag| names.contains(&flag.name.as_str())).collect()
}

/// The spec's paths are as they were typed, and it has no time zone. Take [`PASSWORD_FLAGS`] out first.
pub fn spec_of(invocation: &Invocation) -> Result<(TransferSpec, Secrets)> {
    for flag in &invocation.flags {
        let is_local = PASSWORD_FLAGS.iter().chain(&OF_THE_MACHINE).any(|name| *name == flag.name);
        if is_local || invocation.names_a_file(flag) {
            let refusal = format!("the server cannot read the file of --{}. Put its flags on the line", flag.name);
            return Err(Error::invalid(refusal));
        }
        // Hadoop would fill it in from the server's environment.
        if flag.name == "D" && flag.value.as_ref().is_some_and(|setting| setting.contains("${")) {
            return Err(Error::invalid("a value of -D holds ${...}. Put the value itself there"));
        }
    }
    let (mut spec, context) = match SqoopTool::parse(invocation)? {
        SqoopTool::Import(import) => {
            let mut context = ToolContext::of_flags_alone(import.general())?;
            (import.spec_and_files(&mut context)?.0, context)
        }
        SqoopTool::Export(export) => {
            let mut context = ToolContext::of_flags_alone(export.general())?;
            (export.spec_and_format(&mut context)?.0, context)
        }
        _ => return Err(Error::invalid("only an import or an export can become a job")),
    };
    let HadoopSpec { overrides, secret_overrides, .. } = spec.hadoop;
    spec.hadoop = HadoopSpec { overrides, secret_overrides, ..HadoopSpec::default() };
    spec.parallelism.is_automatic = false;
    Ok((spec, context.run.secrets.clone()))
}

/// Runs `work` without the remarks that the command line would log.
pub fn quietly<T>(work: impl FnOnce() -> T) -> T {
    tracing::subscriber::with_default(tracing_subscriber::registry(), work)
}
