//! `ladle merge`: two folders into a third.

use clap::Args;
use tracing::info;

use super::context::{GeneralOptions, Tool, ToolContext};
use super::host::Host;
use super::host::Transfer;
use super::losses::LossOptions;
use super::options::{ColumnList, column_list, not_blank};
use super::record_class::RecordClass;
use crate::connectors::files::config::{FileSinkSpec, FileSourceSpec, Merge};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::error::{Error, Result};
use crate::data::yarn::Executor;
use crate::engine::Site;
use crate::engine::{self, Summary, TransferSpec};
use crate::formats::options::FileFormat;
use crate::formats::verbatim;

#[derive(Args)]
#[command(next_help_heading = "Files")]
pub struct MergeOptions {
    /// The folder of the newer rows
    #[arg(long, value_name = "DIR", value_parser = not_blank)]
    new_data: String,
    /// The folder of the older rows
    #[arg(long, value_name = "DIR", value_parser = not_blank)]
    onto: String,
    /// The folder to write, which must not exist
    #[arg(long, value_name = "DIR", value_parser = not_blank)]
    target_dir: String,
    /// The key columns. A newer row replaces the older row with the same key
    #[arg(long, value_name = "A,B", value_parser = column_list)]
    merge_key: ColumnList,
    /// The record class jar that `codegen` or an import wrote, in Ladle or Sqoop. Required for text and SequenceFiles
    #[arg(long, value_name = "FILE", requires = "class_name")]
    jar_file: Option<std::path::PathBuf>,
    /// The name of the record class in --jar-file
    #[arg(long, value_name = "CLASS", value_parser = not_blank)]
    class_name: Option<String>,
    #[command(flatten)]
    losses: LossOptions,
    #[command(flatten)]
    general: GeneralOptions,
}

impl Tool for MergeOptions {
    fn general(&self) -> &GeneralOptions {
        &self.general
    }

    fn run(&self, context: &mut ToolContext, host: &dyn Host) -> Result<()> {
        context.begin(host)?;
        let new = context.locate(&self.new_data)?;
        let old = context.locate(&self.onto)?;
        let mut sink = FileSinkSpec::new(context.locate(&self.target_dir)?, FileFormat::SqoopText(Default::default()));
        engine::imitate(&[&new, &old], &mut sink, &context.hadoop, &context.run)?;
        if sink.options.format == FileFormat::JsonLines {
            return Err(Error::invalid("JSON does not tell its columns. Merge it as it is imported, with --merge-key"));
        }
        let mut fields = Vec::new();
        if matches!(sink.options.format, FileFormat::SqoopText(_) | FileFormat::SqoopSequence) {
            let no_jar = || {
                Error::invalid(
                    "these files do not name their columns. Give the --jar-file and --class-name of `codegen`",
                )
            };
            let (jar, name) = self.jar_file.as_ref().zip(self.class_name.as_ref()).ok_or_else(no_jar)?;
            let class = RecordClass::from_jar(jar, name)?;
            if let FileFormat::SqoopText(text) = &mut sink.options.format {
                *text = class.output;
            }
            fields = class.fields;
        }
        sink.options.format = verbatim::view(&sink.options.format, &[]).0;
        sink.merge = Some(Merge { key: self.merge_key.0.clone(), onto: Some(old) });
        let mut files = FileSourceSpec::new(new, sink.options.format.clone());
        files.options.fields = fields;
        let source = SourceSpec::Files(files);
        let mut spec = TransferSpec::new(source, SinkSpec::Files(sink), String::new(), context.hadoop.clone());
        spec.executor = Some(Executor::Local);
        self.losses.apply(&mut spec, context);
        let (job, checkpoint) = spec.to_job()?;
        let report = |summary: &Summary, _: &str| info!("Merged {} new records.", summary.totals.rows);
        host.transfer(Transfer::of(&job, &checkpoint, context, &report), context)
    }

    fn report_failure(&self, message: &str) {
        tracing::error!(target: "tool.MergeTool", "Merge failed: {message}");
    }
}
