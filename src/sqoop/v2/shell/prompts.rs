//! Asks for the inputs of a link or a job, one by one.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::console::Console;
use super::objects::Input;
use super::screen::say;
use super::sheet::{Section, Sheet};
use crate::data::error::Result;

/// The inputs that Sqoop's five-minute demo lacks. They come last, so that its answers fit in its order.
const LATER: [&str; 13] = [
    "fetchSize",
    "maxConnections",
    "identifierEnclose",
    "confDir",
    "configOverrides",
    "checkColumn",
    "lastValue",
    "incrementalType",
    "lastImportedDate",
    "overrideNullValue",
    "nullValue",
    "appendMode",
    "format",
];
const LAST_OF_ALL: &str = "jarConfig.extraJars";

#[derive(Deserialize)]
pub struct Finding {
    pub status: String,
    pub message: String,
}

/// The findings of one section, by the name of an input or a config.
pub type Findings = BTreeMap<String, Vec<Finding>>;

impl Finding {
    pub fn is_error(&self) -> bool {
        self.status == "ERROR"
    }

    pub fn line(&self) -> String {
        format!("{} message: {}", if self.is_error() { "Error" } else { "Warning" }, self.message)
    }
}

pub fn ask_name(console: &mut Console, sheet: &mut Sheet) -> Result<()> {
    let name = ask(console, "Name", sheet.name.as_deref().unwrap_or_default())?;
    sheet.name = Some(name.trim().to_owned()).filter(|name| !name.is_empty());
    Ok(())
}

/// A question for these would shift the answers that scripts give.
const ONLY_BY_FLAG: [&str; 1] = ["incrementalRead.mode"];

/// After a refusal, it asks only for what the errors are about.
pub fn ask_inputs(console: &mut Console, sheet: &mut Sheet, refusal: Option<&[Findings]>) -> Result<()> {
    let is_later = |input: &Input| {
        input.name == LAST_OF_ALL || input.name.split_once('.').is_some_and(|(_, own)| LATER.contains(&own))
    };
    for later in [false, true] {
        for (index, section) in sheet.sections.iter_mut().enumerate() {
            let about = |name: &str| refusal.and_then(|sections| sections.get(index)?.get(name)).into_iter().flatten();
            let is_wanted = |name: &str| refusal.is_none() || about(name).any(Finding::is_error);
            let mut list = std::mem::take(&mut section.list);
            for config in &mut list.configs {
                let inputs = config.inputs.iter_mut().filter(|input| is_later(input) == later);
                let inputs = inputs.filter(|input| refusal.is_some() || !ONLY_BY_FLAG.contains(&input.name.as_str()));
                for (place, input) in
                    inputs.filter(|input| is_wanted(&config.name) || is_wanted(&input.name)).enumerate()
                {
                    if place == 0 {
                        say!("\n{}{}", section.text(&config.name, "label"), if later { " (optional)" } else { "" });
                        for finding in about(&config.name) {
                            say!("{}", finding.line());
                        }
                    }
                    for finding in about(&input.name) {
                        say!("{}", finding.line());
                    }
                    ask_input(console, section, input)?;
                }
            }
            section.list = list;
        }
    }
    Ok(())
}

fn ask_input(console: &mut Console, section: &Section, input: &mut Input) -> Result<()> {
    let mut label = section.text(&input.name, "label");
    if input.kind == "ENUM" {
        say!("{label}:");
        for (number, choice) in input.choices().iter().enumerate() {
            say!("  {number} : {choice}");
        }
        label = "Choose".to_owned();
    } else if input.kind == "MAP" {
        say!("{label}:");
    }
    loop {
        let answer = match input.kind.as_str() {
            "MAP" => {
                say!("There are currently {} values in the map:", input.entries().len());
                for entry in input.entries() {
                    say!("{entry}");
                }
                console.ask("entry# ", "")?
            }
            _ if input.sensitive => console.ask_password(&format!("{label}: "))?,
            _ => ask(console, &label, &input.shown())?,
        };
        if answer == "?" && !input.sensitive {
            say!("{}", section.text(&input.name, "help"));
            continue;
        }
        let outcome = match input.kind.as_str() {
            "MAP" if !answer.trim().is_empty() => input.put(&answer).map(|()| false),
            // An empty password leaves the one that there is.
            kind if kind == "MAP" || (input.sensitive && answer.is_empty()) => Ok(true),
            _ => input.set(&answer).map(|()| true),
        };
        match outcome {
            Ok(true) => return Ok(()),
            Ok(false) => {}
            Err(error) if console.is_terminal() => say!("Error message: {error}"),
            Err(error) => return Err(error.within(&input.name)),
        }
    }
}

/// Where the present value cannot be put up for editing, an empty answer keeps it.
fn ask(console: &mut Console, label: &str, present: &str) -> Result<String> {
    if console.can_edit() || present.is_empty() {
        return console.ask(&format!("{label}: "), present);
    }
    let answer = console.ask(&format!("{label} [{}]: ", present.escape_debug()), "")?;
    Ok(if answer.is_empty() { present.to_owned() } else { answer })
}
