//! The answer to saving a link or a job.

use serde_json::{Map, Value, json};

use super::forms::View;
use crate::data::findings::{Finding, Findings, Severity};

/// For 1.99.5 and 1.99.7, with one view for each section.
pub fn write(created: Option<i64>, sections: &[Findings], views: &[View]) -> Value {
    let section = |(findings, view): (&Findings, &View)| {
        let mut by_subject = Map::new();
        for (subject, finding) in findings.iter().map(|finding| placed(finding, view)) {
            let status = if finding.severity == Severity::Error { "ERROR" } else { "WARNING" };
            if let Value::Array(list) = by_subject.entry(subject).or_insert_with(|| json!([])) {
                list.push(json!({ "status": status, "message": finding.message }));
            }
        }
        Value::from(by_subject)
    };
    let mut object = json!({ "validation-result": sections.iter().zip(views).map(section).collect::<Value>() });
    if let Some(id) = created {
        object["id"] = json!(id);
    }
    object
}

/// For 1.99.3, which has the connector's part and the framework's, and one message for each subject.
pub fn write_1_99_3(created: Option<i64>, parts: [(Vec<&Finding>, &View); 2]) -> Value {
    let status = |severity| match severity {
        None => "FINE",
        Some(Severity::Warning) => "ACCEPTABLE",
        Some(Severity::Error) => "UNACCEPTABLE",
    };
    let [connector, framework] = parts.map(|(mut findings, view)| {
        // The gravest comes last, and so it is the one that stays.
        findings.sort_by_key(|finding| finding.severity);
        let messages = findings.iter().map(|finding| placed(finding, view)).map(|(subject, finding)| {
            (subject, json!({ "status": status(Some(finding.severity)), "message": finding.message }))
        });
        json!({ "status": status(findings.last().map(|last| last.severity)), "messages": messages.collect::<Value>() })
    });
    let mut object = json!({ "connector": connector, "framework": framework });
    if let Some(id) = created {
        object["id"] = json!(id);
    }
    object
}

/// A client shows a finding only under a name that it knows, so one about a hidden input goes to the first form.
fn placed(finding: &Finding, view: &View) -> (String, Finding) {
    match (view.name_of(&finding.subject), view.forms.first()) {
        (None, Some(form)) => (
            form.name.to_owned(),
            Finding { message: format!("{}: {}", finding.subject, finding.message), ..finding.clone() },
        ),
        (name, _) => (name.unwrap_or(&finding.subject).to_owned(), finding.clone()),
    }
}
