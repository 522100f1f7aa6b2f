//! The progress bar. It is drawn only where standard error is a terminal.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};

use crate::data::control::Totals;

const REDRAW_EVERY: Duration = Duration::from_millis(100);
const STEPS: u64 = 1000;
const KNOWN_SIZE: &str = "{elapsed_precise} [{wide_bar}] {percent:>3}% {msg}";
const UNKNOWN_SIZE: &str = "{elapsed_precise} {spinner} {msg}";

#[derive(Clone)]
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        // An empty template, so that log lines before the run are not followed by a bar.
        Self(ProgressBar::new(STEPS).with_style(style("")))
    }

    pub fn hidden() -> Self {
        Self(ProgressBar::hidden())
    }

    /// Takes the bar off the screen while `write` prints.
    pub fn aside<T>(&self, write: impl FnOnce() -> T) -> T {
        self.0.suspend(write)
    }

    /// `state` tells the totals so far, and the fraction done.
    pub fn show_during<T>(&self, state: impl Fn() -> (Totals, Option<f64>) + Send, work: impl FnOnce() -> T) -> T {
        self.redraw_during(move |elapsed| self.draw(state(), elapsed), work)
    }

    pub fn show_lines_during<T>(&self, lines: impl Fn() -> Vec<String> + Send, work: impl FnOnce() -> T) -> T {
        let draw = move |_| {
            self.0.set_style(style("{msg}"));
            self.0.set_message(lines().join("\n"));
        };
        self.redraw_during(draw, work)
    }

    fn redraw_during<T>(&self, draw: impl Fn(Duration) + Send, work: impl FnOnce() -> T) -> T {
        if self.0.is_hidden() {
            return work();
        }
        let (running, ended) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                let started = Instant::now();
                self.0.reset();
                while ended.recv_timeout(REDRAW_EVERY) == Err(RecvTimeoutError::Timeout) {
                    draw(started.elapsed());
                }
                self.0.finish_and_clear();
            });
            let _running = running;
            work()
        })
    }

    fn draw(&self, (totals, fraction): (Totals, Option<f64>), elapsed: Duration) {
        let rate = HumanCount((totals.rows as f64 / elapsed.as_secs_f64()) as u64);
        self.0.set_style(style(if fraction.is_some() { KNOWN_SIZE } else { UNKNOWN_SIZE }));
        self.0.set_position((fraction.unwrap_or(0.0) * STEPS as f64) as u64);
        self.0.set_message(format!("{} rows, {}, {rate} rows/s", HumanCount(totals.rows), HumanBytes(totals.bytes)));
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ")
}
