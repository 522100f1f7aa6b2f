//! The lines that one run logs, kept for its user, who cannot read the server's log.

use std::fmt::{Debug, Write};
use std::sync::{Arc, Mutex};

use tracing::field::Field;
use tracing::{Event, Level, Span, Subscriber};
use tracing_subscriber::Registry;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use crate::data::control::lock;
use crate::data::submission::LogLine;
use tracing_subscriber::layer::SubscriberExt;

/// A run logs a few lines, and one for each column that loses information.
const MAX_LINES: usize = 1000;

#[derive(Default)]
pub struct RunLog(Mutex<Vec<LogLine>>);

impl RunLog {
    /// Adds to this log everything that is logged within the span from now on.
    pub fn follow(self: &Arc<Self>, span: &Span) {
        span.with_subscriber(|(id, subscriber)| {
            subscriber.downcast_ref::<Registry>()?.span(id)?.extensions_mut().replace(Arc::clone(self))
        });
    }

    /// Goes on from what an earlier process has stored.
    pub fn resume(&self, lines: Vec<LogLine>) {
        *lock(&self.0) = lines;
    }

    pub fn lines(&self) -> Vec<LogLine> {
        lock(&self.0).clone()
    }
}

/// Hands each event to the log of the run that it belongs to.
pub struct RunLogLayer;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for RunLogLayer {
    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        if *event.metadata().level() > Level::INFO {
            return;
        }
        let mut spans = context.event_scope(event).into_iter().flatten();
        let Some(log) = spans.find_map(|span| span.extensions().get::<Arc<RunLog>>().cloned()) else { return };
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| write!(message, "{value:?}").unwrap_or_default());
        let mut lines = lock(&log.0);
        // A full log keeps replacing its last line, so that it ends with the run's outcome.
        lines.truncate(MAX_LINES - 1);
        let level = event.metadata().level().to_string();
        lines.push(LogLine { time: format!("{:.3}", jiff::Timestamp::now()), level, message });
    }
}

/// Runs `work`, and also gives the messages that it has logged. They reach no other log.
pub fn logged_by<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let log = Arc::<RunLog>::default();
    let outcome = tracing::subscriber::with_default(tracing_subscriber::registry().with(RunLogLayer), || {
        let span = tracing::info_span!("remarks");
        log.follow(&span);
        span.in_scope(work)
    });
    (outcome, log.lines().into_iter().map(|line| line.message).collect())
}
