//! `ladle verify`: a folder against its manifests, or against its table.

use clap::Args;
use clap::builder::Resettable;
use tracing::{info, warn};

use super::context::{GeneralOptions, Surroundings, Tool, say};
use super::import::ImportOptions;
use super::safeguards;
use crate::data::error::{Error, Result, on_one_line};
use crate::engine;

pub const EXAMPLES: &str = "\
Examples:
  ladle verify --target-dir orders
  ladle verify --target-dir orders --connect jdbc:postgresql://db/shop --username ann -P --table orders --format parquet

With --connect it takes the flags of the import that wrote the folder, and shows which rows differ.";

#[derive(Args)]
#[command(
    mut_arg("connect", |flag| flag.required(false).required_unless_present("target_dir")),
    mut_arg("table", |flag| flag.required_unless_present(Resettable::Reset).requires("connect"))
)]
pub struct VerifyOptions {
    #[command(flatten)]
    import: ImportOptions,
}

impl Tool for VerifyOptions {
    fn general(&self) -> &GeneralOptions {
        self.import.general()
    }

    fn run(&self, around: &mut Surroundings) -> Result<()> {
        let (verdict, standard) = match self.import.folder_without_a_database() {
            Some(folder) => {
                around.begin()?;
                let root = safeguards::manifest_root(around, true).map(|root| around.resolve(&root)).transpose()?;
                (
                    engine::verify_by_manifests(
                        &around.resolve(folder)?,
                        root.as_deref(),
                        &around.hadoop,
                        &around.context,
                    )?,
                    "its manifests",
                )
            }
            None => {
                let (spec, _) = self.import.spec_and_files(around)?;
                around.begin()?;
                (engine::verify_by_source(spec, &around.context)?, "the table")
            }
        };
        verdict.remarks.iter().for_each(|remark| warn!("{remark}."));
        verdict.differences.iter().try_for_each(|difference| say(on_one_line(difference)))?;
        if !verdict.differences.is_empty() {
            return Err(Error::invalid(format!("the folder differs from {standard}")));
        }
        info!("The folder agrees with {standard}: {} records.", verdict.records);
        Ok(())
    }
}
