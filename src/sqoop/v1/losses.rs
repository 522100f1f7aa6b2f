//! The flags and the setting by which a run may lose something.

use clap::Args;

use super::context::Surroundings;
use crate::data::error::{Error, Result};
use crate::data::losses::{ACCEPT_SETTING, Acceptance};
use crate::engine::TransferSpec;

#[derive(Args)]
pub struct LossOptions {
    /// Go on where these losses would stop the run: delimiter, null, time-precision, time-zone, zero-date, boolean,
    /// rounding, spaces, dropped-column, unmatched-rows, skipped-rows, unread-rows, unknown-table
    #[arg(long, value_name = "KIND[:COLUMN],...", value_parser = accept_list, help_heading = "Run")]
    accept: Vec<AcceptList>,
    /// Set the site's ladle.accept aside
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
    /// With those of the site.
    pub fn accepted(&self, around: &Surroundings) -> Result<Vec<Acceptance>> {
        let of_the_site = if self.strict { Vec::new() } else { accepted_by_site(around)? };
        Ok(self.accept.iter().flat_map(|list| list.0.clone()).chain(of_the_site).collect())
    }

    pub fn apply(&self, spec: &mut TransferSpec, around: &Surroundings) -> Result<()> {
        spec.strict |= self.strict;
        spec.also_accept(self.accept.iter().flat_map(|list| list.0.clone()));
        spec.accept_as_the_site_does(&accepted_by_site(around)?);
        Ok(())
    }
}

pub fn accepted_by_site(around: &Surroundings) -> Result<Vec<Acceptance>> {
    let setting = around.settings.get(ACCEPT_SETTING).unwrap_or_default();
    Acceptance::list(&setting).map_err(|cause| Error::invalid(cause).within(ACCEPT_SETTING))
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
