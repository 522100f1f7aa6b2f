//! Log lines on standard error, in the form of Sqoop's: `yy/MM/dd HH:mm:ss LEVEL logger: text`.

use std::fmt::{Debug, Write as _};
use std::io::{self, Write as _};

use jiff::ZonedDateTime;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::progress::Progress;
use crate::data::error::on_one_line;

/// Ladle's modules, and the names of Sqoop's loggers.
const OWN_TARGETS: [&str; 6] = ["ladle", "sqoop.", "tool.", "orm.", "mapreduce.", "hive."];

pub fn start(verbose: bool, progress: Progress) {
    install(own_targets(verbose), progress);
}

/// For a command that does many small runs of its own, whose lines would bury its output.
pub fn start_without_runs(verbose: bool) {
    let mut targets = own_targets(verbose);
    if !verbose {
        targets = targets.with_targets(["ladle::engine", "ladle::connectors"].map(|it| (it, LevelFilter::WARN)));
    }
    install(targets, Progress::hidden());
}

/// For a job, whose summary takes the place of each table's lines. Waits and ignored properties still show.
pub fn start_for_job(verbose: bool, progress: Progress) {
    let mut targets = own_targets(verbose);
    if !verbose {
        let shown = [
            "ladle::connectors::shared::folders",
            "ladle::connectors::shared::net",
            "ladle::connectors::shared::sql::joint_load",
        ];
        targets = targets
            .with_targets(["ladle::engine", "ladle::connectors"].map(|it| (it, LevelFilter::WARN)))
            .with_targets(shown.map(|it| (it, LevelFilter::INFO)));
    }
    install(targets, progress);
}

fn own_targets(verbose: bool) -> Targets {
    let level = if verbose { LevelFilter::DEBUG } else { LevelFilter::INFO };
    Targets::new().with_targets(OWN_TARGETS.map(|target| (target, level)))
}

fn install(targets: Targets, progress: Progress) {
    // A program that embeds Ladle may have a subscriber already, and then it gets the events.
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Lines(progress)).with(targets));
}

struct Lines(Progress);

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(text, "{value:?}"),
                name => write!(text, " {name}={value:?}"),
            };
        });
        let time = ZonedDateTime::now().strftime("%y/%m/%d %H:%M:%S");
        let logger = event.metadata().target().split("::").take(2).collect::<Vec<_>>().join(".");
        let line = format!("{time} {} {logger}: {}\n", event.metadata().level(), on_one_line(&text));
        // A reader of the log that has gone away is no reason to fail the run.
        let _ = self.0.aside(|| io::stderr().write_all(line.as_bytes()));
    }
}
