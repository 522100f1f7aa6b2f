//! A time of day that a test sets, for a program that runs under libfaketime.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::process::Invocation;
use super::service::scratch_folder;

/// It stands still between two settings. Pauses and timeouts go by the real clock.
pub struct Clock(TempDir);

impl Clock {
    /// `utc` is like `2027-03-28 01:00:00`.
    pub fn at(utc: &str) -> Self {
        let clock = Self(scratch_folder());
        clock.set(utc);
        clock
    }

    pub fn set(&self, utc: &str) {
        fs::write(self.0.path().join("next"), utc).unwrap();
        fs::rename(self.0.path().join("next"), self.0.path().join("now")).unwrap();
    }

    pub fn environment(&self) -> Vec<(&'static str, PathBuf)> {
        let ask = || Invocation::new("faketime", "-m now printenv LD_PRELOAD", self.0.path()).run();
        // The wrapper fails if a killed process with the same id has left its semaphore, and another try gets another id.
        let library = (0..5).map(|_| ask()).find(|outcome| outcome.code == Some(0)).unwrap_or_else(ask);
        vec![
            ("LD_PRELOAD", library.succeeds().stdout.trim().into()),
            ("FAKETIME_TIMESTAMP_FILE", self.0.path().join("now")),
            ("FAKETIME_NO_CACHE", "1".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
            ("NO_FAKE_STAT", "1".into()),
        ]
    }
}
