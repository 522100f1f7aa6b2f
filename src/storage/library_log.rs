//! Passes the libraries' warnings on to Ladle's log. Their finer lines may hold tokens, and are dropped.

use log::{Level, LevelFilter, Log, Metadata, Record};

struct Libraries;

impl Log for Libraries {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= Level::Warn
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            tracing::warn!(target: "library", "{}", record.args());
        }
    }

    fn flush(&self) {}
}

pub fn hear_libraries() {
    if log::set_logger(&Libraries).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}
