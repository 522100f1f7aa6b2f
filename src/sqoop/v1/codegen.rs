//! `ladle codegen`.

use clap::Args;

use super::connection::ConnectionOptions;
use super::context::{GeneralOptions, Tool, ToolContext, say};
use super::host::Host;
use super::import::query_rows;
use super::options::{ColumnList, column_list, not_blank};
use super::record_class::{ClassOptions, RecordClass};
use super::text::{self, InputFlags, OutputFlags};
use crate::connectors::files::config::FileSinkSpec;
use crate::connectors::shared::sql::config::{DatabaseSourceSpec, Rows};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::error::{Error, Result};
use crate::engine;
use crate::engine::TransferSpec;
use crate::formats::options::{FileFormat, TextOptions};

#[derive(Args)]
#[command(next_help_heading = "Rows", mut_arg("jar_file", |flag| flag.hide(true)))]
pub struct CodegenOptions {
    /// The table to generate a record class for
    #[arg(long, value_name = "NAME", value_parser = not_blank, required_unless_present = "query")]
    table: Option<String>,
    /// Include only these columns of the table, in this order
    #[arg(long, value_name = "A,B", value_parser = column_list, requires = "table")]
    columns: Option<ColumnList>,
    /// Generate the class for a SELECT instead of a table. The WHERE clause must contain $CONDITIONS
    #[arg(short = 'e', long, value_name = "SQL", value_parser = not_blank, conflicts_with = "table")]
    query: Option<String>,
    #[command(flatten)]
    class: ClassOptions,
    #[command(flatten)]
    connection: ConnectionOptions,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    general: GeneralOptions,
}

impl Tool for CodegenOptions {
    fn general(&self) -> &GeneralOptions {
        &self.general
    }

    fn run(&self, context: &mut ToolContext, host: &dyn Host) -> Result<()> {
        if self.class.jar_file.is_some() {
            return Err(Error::invalid("--jar-file names a class that exists, and codegen makes one. Leave it out"));
        }
        let table = self.connection.table(self.table.as_deref().unwrap_or_default());
        let of_table = Rows::Table { table, columns: self.columns.clone().unwrap_or_default().0, filter: None };
        let rows = self.query.as_deref().map_or(Ok(of_table), query_rows)?;
        let source = SourceSpec::Database(DatabaseSourceSpec::new(self.connection.database("source", context)?, rows));
        let sink = SinkSpec::Files(FileSinkSpec::new(String::new(), FileFormat::SqoopSequence));
        let spec = TransferSpec::new(source, sink, engine::system_time_zone(), context.hadoop.clone());
        context.begin(host)?;
        let columns = engine::columns(&TransferSpec { java_types: self.class.java_types(None), ..spec }, &context.run)?;
        let output = text::applied(TextOptions::default(), &self.output.settings());
        let class =
            RecordClass::new(self.class.record(self.table.as_deref()), &columns, output, &self.input.settings())?;
        if !context.is_dry() {
            return self.class.write(&class, true);
        }
        say(format_args!("Class: {}", class.record.full_class()))?;
        for field in &class.fields {
            say(format_args!("  {}: {}", field.name, field.class.class()))?;
        }
        say("Nothing was changed.")
    }
}
