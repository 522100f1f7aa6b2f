//! What is wrong, or doubtful, in a link or a job.

use std::fmt::Display;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The link or job is saved all the same.
    Warning,
    Error,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// A job's field, a link's input, or a group of inputs that are at odds.
    pub subject: String,
    pub severity: Severity,
    pub message: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Findings(Vec<Finding>);

impl Findings {
    pub fn error(&mut self, subject: &str, message: impl Display) {
        self.0.push(Finding { subject: subject.to_owned(), severity: Severity::Error, message: message.to_string() });
    }

    pub fn warn(&mut self, subject: &str, message: impl Display) {
        self.0.push(Finding { subject: subject.to_owned(), severity: Severity::Warning, message: message.to_string() });
    }

    pub fn push(&mut self, finding: Finding) {
        self.0.push(finding);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Finding> {
        self.0.iter()
    }

    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.iter().filter(|finding| finding.severity == Severity::Error)
    }

    pub fn has_errors(&self) -> bool {
        self.errors().next().is_some()
    }
}

/// The errors of several lists of findings, on one line.
pub fn describe_errors<'a>(sections: impl IntoIterator<Item = &'a Findings>) -> String {
    let errors = sections.into_iter().flat_map(Findings::errors);
    errors.map(|error| format!("{}: {}", error.subject, error.message)).collect::<Vec<_>>().join("; ")
}

/// The answer to saving a link or a job.
#[derive(Debug, Clone)]
pub struct Verdict {
    /// The id of a new link or job, unless an error kept it from being saved.
    pub created: Option<i64>,
    pub findings: Findings,
}
