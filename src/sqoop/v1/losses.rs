//! The flags and the setting by which a run may lose something.

use clap::Args;

use super::context::ToolContext;
use crate::data::error::Result;
use crate::data::losses::Acceptance;
use crate::engine::TransferSpec;
use crate::job::Job;

#[derive(Args)]
pub struct LossOptions {
    /// Allow these losses, which would otherwise stop the run: delimiter, null, time-precision, time-zone, zero-date, boolean,
    /// rounding, spaces, dropped-column, spare-fields, unmatched-rows, skipped-rows, unread-rows, unknown-table
    #[arg(long, value_name = "KIND[:COLUMN],...", value_parser = accept_list, help_heading = "Run")]
    accept: Vec<AcceptList>,
    /// Ignore the site's ladle.accept setting, so that only --accept allows losses
    #[arg(long, help_heading = "Run")]
    strict: bool,
}

#[derive(Clone)]
pub struct AcceptList(Vec<Acceptance>);

pub fn accept_list(text: &str) -> Result<AcceptList, String> {
    let list = Acceptance::list(text)?;
    if list.is_empty() {
        return Err("the value is empty".to_owned());
    }
    Ok(AcceptList(list))
}

impl LossOptions {
    pub fn add_to(&self, job: &mut Job) {
        job.strict |= self.strict;
        job.also_accept(self.accept.iter().flat_map(|list| list.0.clone()));
    }

    /// Adds what the flags accept and, unless the run is strict, what the site's settings do.
    pub fn apply(&self, spec: &mut TransferSpec, context: &ToolContext) {
        spec.strict |= self.strict;
        spec.also_accept(self.accept.iter().flat_map(|list| list.0.clone()));
        spec.accept_as_the_site_does(&context.settings.accept);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::losses::LossKind;

    #[test]
    fn the_help_lists_every_kind() {
        let command = LossOptions::augment_args(clap::Command::new("test"));
        let help = command.get_arguments().next().and_then(clap::Arg::get_help).unwrap().to_string();
        assert!(help.ends_with(&LossKind::ALL.map(LossKind::name).join(", ")), "{help}");
    }
}
