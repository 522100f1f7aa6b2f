//! The audit log: one line for every change, run and refusal, in Sqoop's fields and a few more.

use std::fmt::{Display, Write as _};
use std::io::Write;
use std::sync::Mutex;

use tracing::error;

use super::{LogFile, Result};
use crate::data::caller::Caller;
use crate::data::control::lock;
use crate::data::fault::Code;
use crate::settings::LogFileSettings;

const MAX_FIELD_CHARS: usize = 2000;

pub struct AuditLog(Mutex<LogFile>);

/// The operation and the object that an audit line is about.
#[derive(Clone)]
pub struct Event {
    pub operation: &'static str,
    pub object: &'static str,
    pub id: String,
}

impl Event {
    pub fn new(operation: &'static str, object: &'static str, id: impl Display) -> Self {
        Self { operation, object, id: id.to_string() }
    }
}

impl AuditLog {
    pub fn open(settings: &LogFileSettings) -> Result<Self> {
        let path = &settings.path;
        let unwritable = |cause| Code::Unexpected.because(format_args!("cannot write the audit log {path:?}: {cause}"));
        LogFile::open(settings).map(|file| Self(file.into())).map_err(unwritable)
    }

    pub fn newest_first(&self) -> impl Iterator<Item = std::io::Result<String>> + use<> {
        lock(&self.0).newest_first()
    }

    pub fn done(&self, caller: &Caller, event: &Event, detail: impl Display) {
        self.write(caller, event, "ok", &detail.to_string());
    }

    pub fn failed(&self, caller: &Caller, event: &Event, reason: impl Display) {
        self.write(caller, event, "failed", &reason.to_string());
    }

    pub fn refused(&self, caller: &Caller, event: &Event, reason: impl Display) {
        self.write(caller, event, "refused", &reason.to_string());
    }

    fn write(&self, caller: &Caller, event: &Event, result: &str, detail: &str) {
        let address = caller.address.map(|address| address.to_string());
        let mut line = format!("{:.3}", jiff::Timestamp::now());
        for (name, value) in [
            ("user", caller.name().unwrap_or_default()),
            ("ip", address.as_deref().unwrap_or_default()),
            ("op", event.operation),
            ("obj", event.object),
            ("objId", &event.id),
            ("realUser", caller.real_user.as_deref().unwrap_or_default()),
            ("result", result),
            ("detail", detail),
        ] {
            let _ = write!(line, "\t{name}=");
            for letter in value.chars().take(MAX_FIELD_CHARS) {
                match letter {
                    '"' | '\'' => line.push(letter),
                    _ => line.extend(letter.escape_debug()),
                }
            }
        }
        if let Err(cause) = lock(&self.0).write_all(format!("{line}\n").as_bytes()) {
            error!("Cannot write to the audit log: {cause}. The line was {line}");
        }
    }
}
