//! The log: a file, and the same lines on standard error.

use std::fmt::{Debug, Write as _};
use std::io::{self, Write as _};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use serde_json::{Map, Value};
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Subscriber};
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use super::systemd;
use crate::data::control::lock;
use crate::data::error::{Error, Result, on_one_line};
use crate::service::{LogFile, RunLogLayer};
use crate::settings::LogSettings;
use crate::storage::hear_libraries;

/// When this many lines wait for the disk, whoever logs waits too.
const BUFFERED_LINES: usize = 4096;
const OWN_TARGET: &str = env!("CARGO_CRATE_NAME");

/// The open log. Dropping this value writes out the buffered lines.
pub struct Log {
    level: Arc<Mutex<LevelFilter>>,
    _writers: [WorkerGuard; 2],
}

impl Log {
    pub fn set_level(&self, level: LevelFilter) {
        *lock(&self.level) = level;
    }
}

pub fn open(settings: &LogSettings) -> Result<LogFile> {
    LogFile::open(&settings.main).map_err(|cause| {
        Error::storage(format!("cannot write {}: {cause}. Set ladle.log.dir", settings.main.path.display()))
            .with_source(cause)
    })
}

pub fn start(settings: &LogSettings) -> Result<Log> {
    let (file, file_guard) = lossless(open(settings)?);
    let (terminal, terminal_guard) = lossless(io::stderr());
    let level = Arc::new(Mutex::new(settings.level));
    let is_json = settings.is_json;
    let is_journal = systemd::reads_standard_error();
    let lines = Lines { level: Arc::clone(&level), is_json, is_journal, file, terminal };
    // The libraries' finer lines may hold a password or a token.
    let targets = Targets::new().with_default(Level::WARN).with_target(OWN_TARGET, Level::DEBUG);
    let subscriber = tracing_subscriber::registry().with(lines).with(RunLogLayer).with(targets);
    tracing::subscriber::set_global_default(subscriber).map_err(Error::internal)?;
    hear_libraries();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{}", Error::internal(panic))));
    Ok(Log { level, _writers: [file_guard, terminal_guard] })
}

fn lossless(writer: impl io::Write + Send + 'static) -> (NonBlocking, WorkerGuard) {
    NonBlockingBuilder::default().lossy(false).buffered_lines_limit(BUFFERED_LINES).finish(writer)
}

struct Lines {
    level: Arc<Mutex<LevelFilter>>,
    is_json: bool,
    is_journal: bool,
    file: NonBlocking,
    terminal: NonBlocking,
}

struct Line {
    time: Timestamp,
    level: Level,
    message: String,
}

/// The job and submission ids that label a run's log lines. Stored in the run's span.
#[derive(Default)]
struct RunLabel {
    ids: Vec<(&'static str, i64)>,
    /// A run is planned before its submission exists, and those lines wait for its id.
    held: Vec<Line>,
}

impl RunLabel {
    fn note(&mut self, field: &Field, value: &dyn Debug) {
        if let Ok(id) = format!("{value:?}").parse() {
            self.ids.push((field.name(), id));
        }
    }

    fn has_submission(&self) -> bool {
        self.ids.iter().any(|(name, _)| *name == "submission")
    }
}

impl Lines {
    fn write(&self, Line { time, level, message }: &Line, ids: &[(&str, i64)]) {
        let time = format!("{time:.3}");
        let ids_as_text: Vec<_> = ids.iter().map(|(name, id)| format!("{name}={id}")).collect();
        let label = if ids.is_empty() { String::new() } else { format!("[{}] ", ids_as_text.join(" ")) };
        let text = format!("{label}{}", on_one_line(message));
        let whole = if self.is_json {
            let texts = [("time", &*time), ("level", level.as_str()), ("message", message)];
            let texts = texts.into_iter().map(|(name, text)| (name.to_owned(), text.into()));
            let object: Map<_, _> = texts.chain(ids.iter().map(|&(name, id)| (name.to_owned(), id.into()))).collect();
            format!("{}\n", Value::Object(object))
        } else {
            format!("{time} {level:5} {text}\n")
        };
        // The journal has columns of its own for the time and the level.
        let for_terminal = match (self.is_journal, self.is_json) {
            (false, _) => whole.clone(),
            (true, true) => format!("<{}>{whole}", systemd::priority(*level)),
            (true, false) => format!("<{}>{text}\n", systemd::priority(*level)),
        };
        let _ = self.file.clone().write_all(whole.as_bytes());
        let _ = self.terminal.clone().write_all(for_terminal.as_bytes());
    }

    fn release(&self, label: &mut RunLabel) {
        for line in label.held.drain(..) {
            self.write(&line, &label.ids);
        }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Lines {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if let Some(span) = context.span(id)
            && attributes.fields().field("submission").is_some()
        {
            let mut label = RunLabel::default();
            attributes.record(&mut |field: &Field, value: &dyn Debug| label.note(field, value));
            span.extensions_mut().insert(label);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        if let Some(label) = span.extensions_mut().get_mut::<RunLabel>() {
            values.record(&mut |field: &Field, value: &dyn Debug| label.note(field, value));
            self.release(label);
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let Some(span) = context.span(&id) else { return };
        if let Some(label) = span.extensions_mut().get_mut::<RunLabel>() {
            self.release(label);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut line = Line { time: Timestamp::now(), level: *event.metadata().level(), message: String::new() };
        if line.level > *lock(&self.level) {
            return;
        }
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(line.message, "{value:?}"),
                name => write!(line.message, " {name}={value:?}"),
            };
        });
        for span in context.event_scope(event).into_iter().flatten() {
            match span.extensions_mut().get_mut::<RunLabel>() {
                Some(label) if label.has_submission() => return self.write(&line, &label.ids),
                Some(label) => return label.held.push(line),
                None => {}
            }
        }
        self.write(&line, &[]);
    }
}
