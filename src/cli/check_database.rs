//! `ladle check-database`: which of a database's types keep their values on a site's own server.

use clap::Args;
use tracing::{error, info};

use super::{log, signals};
use crate::data::error::{Error, Result, on_one_line, quoted};
use crate::runner::database_check::{CheckedType, DatabaseCheck, Finding, Step, Value};
use crate::sqoop::v1::connection::ConnectionOptions;
use crate::sqoop::v1::context::{GeneralOptions, ToolContext, say};
use crate::sqoop::v1::flag_names::FlagNames;

#[derive(Args)]
#[command(mut_arg("connect", |url| url.long(None).index(1)))]
pub struct CheckOptions {
    #[command(flatten)]
    connection: ConnectionOptions,
    #[command(flatten)]
    general: GeneralOptions,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Held,
    Failed,
    Changed,
    Unknown,
}

impl Verdict {
    fn of(checked: &CheckedType) -> Self {
        let has = |test: fn(&Finding) -> bool| checked.findings.iter().any(test);
        if has(Finding::is_a_silent_change) {
            Self::Changed
        } else if has(|finding| matches!(finding, Finding::Failed { .. })) {
            Self::Failed
        } else if has(|finding| matches!(finding, Finding::UnknownType(_))) {
            Self::Unknown
        } else {
            Self::Held
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Failed => "failed",
            Self::Changed => "CHANGED",
            Self::Unknown => "unknown",
        }
    }
}

impl CheckOptions {
    /// Logs a failure, and tells whether the check has ended with no value changed in silence.
    pub fn run(&self) -> bool {
        log::start_without_runs(self.general.verbose);
        let outcome = self.check();
        if let Err(error) = &outcome {
            error!("{}", FlagNames::Import.explain(error));
        }
        outcome.is_ok()
    }

    fn check(&self) -> Result<()> {
        if self.general.has_files_of_flags() {
            return Err(Error::invalid("--options-file and --job-file are for Sqoop's tools. Type the flags"));
        }
        let mut context = ToolContext::new(&self.general)?;
        if context.is_dry() {
            return Err(Error::invalid("a check must create its scratch table, so it has no dry run")
                .and("Leave out --dry-run, and unset LADLE_DRY_RUN"));
        }
        self.general.hadoop.note_unread_settings(false);
        let database = self.connection.database("source", &mut context)?;
        signals::stop_on_signal(&context.run.control)?;
        let mut check = DatabaseCheck::connect(&database, self.connection.schema.as_deref(), &context.run, &context)?;
        let table = check.table();
        info!("Checking the types of the dialect {}, in the scratch table {}", table.dialect, table.name.name);

        let cases = table.types();
        let width = cases.iter().map(|case| case.declared.len()).max().unwrap_or_default();
        let mut verdicts = Vec::new();
        for case in cases {
            let checked = check.check(case)?;
            print(&checked, width)?;
            verdicts.push(Verdict::of(&checked));
        }
        let [held, failed, changed, unknown] = [Verdict::Held, Verdict::Failed, Verdict::Changed, Verdict::Unknown]
            .map(|wanted| verdicts.iter().filter(|verdict| **verdict == wanted).count());
        say(format_args!("Types: {held} held, {changed} changed, {failed} failed, {unknown} unknown to the server."))?;
        if changed > 0 {
            return Err(Error::database("values have changed with no error")
                .and("Do not move the types that are marked CHANGED, or convert them in a query"));
        }
        if held == 0 {
            return Err(Error::database("no type has held, so nothing is proved. Mend the errors above"));
        }
        Ok(())
    }
}

fn print(checked: &CheckedType, width: usize) -> Result<()> {
    let verdict = Verdict::of(checked);
    let mut summary = String::new();
    if verdict != Verdict::Unknown {
        summary = format!("{} of its values came back", checked.held);
    }
    let mut refused = Vec::new();
    let mut details = Vec::new();
    for finding in &checked.findings {
        match finding {
            Finding::UnknownType(error) => summary = reason(error),
            Finding::Guarded(value) => refused.push(shown(value)),
            Finding::UnknownLiteral(value, error) => {
                details.push(format!("the server takes no literal of {}: {}", shown(value), reason(error)));
            }
            Finding::MisreadLiteral { given, stored } => {
                details.push(format!(
                    "not checked: the server stored the literal {} as {}",
                    shown(given),
                    shown(stored)
                ));
            }
            Finding::Changed { step, given, found } => {
                details.push(format!("{} turned {} into {}", name(*step), shown(given), shown(found)));
            }
            Finding::Miscounted { step, given, rows } => {
                details.push(format!("{} gave {rows} rows for the one with {}", name(*step), shown(given)));
            }
            Finding::UnmatchedKeys { rows } => {
                details.push(format!("an upsert by this column missed {rows} of its keys, and added their rows again"));
            }
            Finding::Failed { step, given, error } => {
                details.push(format!("{} failed on {}: {}", name(*step), shown(given), reason(error)));
            }
        }
    }
    if !refused.is_empty() {
        summary += &format!("; refused {}", refused.join(", "));
    }
    say(format_args!("{:width$}  {:7}  {summary}", checked.declared, verdict.word()))?;
    details.iter().try_for_each(|detail| say(format_args!("    {detail}")))
}

fn name(step: Step) -> &'static str {
    match step {
        Step::Import => "an import",
        Step::Export => "an export",
        Step::Upsert => "an upsert",
    }
}

fn shown(value: &Value) -> String {
    value.as_ref().map_or_else(|| "NULL".to_owned(), quoted)
}

/// The place of a row is in a temporary file, which is gone.
fn reason(error: &Error) -> String {
    on_one_line(error.clone().without_place().message())
}
