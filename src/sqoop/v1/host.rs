//! What Sqoop 1's tools need from the program that runs them. The tools themselves only translate flags into jobs.

use std::sync::Arc;

use super::context::ToolContext;
use super::job_tool::HeldJob;
use crate::data::control::Control;
use crate::data::error::Result;
use crate::data::losses::{Acceptance, CountedLoss};
use crate::data::schema::Column;
use crate::engine::{RunContext, Summary};
use crate::job::{Checkpoint, Job, Table};
use crate::sqoop::remote::{Connect, ServerUrl};

pub trait Host: Sync {
    /// Reaches the servers that `--server` and `--meta-connect` name.
    fn network(&self) -> &dyn Connect;

    /// Makes Ctrl-C and SIGTERM stop `control`. Call it before any other thread is started.
    fn stop_on_signal(&self, control: &Arc<Control>) -> Result<()>;

    /// Validates the table, and runs, plans or scans it as the context's mode says. It returns once that has ended.
    fn transfer(&self, transfer: Transfer, context: &ToolContext) -> Result<()>;

    /// Adds losses that belong to no single table to the output of a scan.
    fn list_scanned(&self, losses: Vec<CountedLoss>, accepted: &[Acceptance], context: &ToolContext) -> Result<()>;

    /// Prints the setting that would allow all losses that the scans have found. Without a scan it prints nothing.
    fn conclude_scans(&self, are_complete: bool, context: &ToolContext) -> Result<()>;
}

/// One table of a job, and what its tool wants to hear of the run.
pub struct Transfer<'a> {
    pub job: &'a Job,
    pub table: &'a Table,
    /// The checkpoint that the flags give. A saved job may have a later checkpoint.
    pub checkpoint: &'a Checkpoint,
    pub run: &'a RunContext,
    /// The server that is to do the run, if this machine is not.
    pub server: Option<&'a ServerUrl>,
    /// The saved job that keeps the run's journal and its checkpoint.
    pub saved_job: Option<&'a HeldJob>,
    /// False where other tables run beside this one, and one progress bar would not do.
    pub shows_progress: bool,
    /// Gets the target's columns, before anything is written.
    pub on_plan: &'a dyn Fn(&[Column]) -> Result<()>,
    /// Gets the outcome, and the line `Transferred ...`.
    pub on_success: &'a dyn Fn(&Summary, &str),
}

impl<'a> Transfer<'a> {
    /// For a job of one table.
    pub fn of(
        job: &'a Job,
        checkpoint: &'a Checkpoint,
        context: &'a ToolContext,
        on_success: &'a dyn Fn(&Summary, &str),
    ) -> Self {
        Self {
            job,
            table: &job.tables[0],
            checkpoint,
            run: &context.run,
            server: None,
            saved_job: context.held_job.as_ref(),
            shows_progress: true,
            on_plan: &|_| Ok(()),
            on_success,
        }
    }
}
