//! Creating, changing and removing links and jobs.

use serde::Deserialize;
use serde_json::{Value, json};

use super::grammar::{CONNECTOR, FROM, Flag, JOB, LINK, NAME, NEW_NAME, TO};
use super::objects::{Connector, Head, Job, Link, in_path};
use super::parsing::Arguments;
use super::prompts::{self, Finding, Findings};
use super::screen::say;
use super::session::Session;
use super::sheet::{Section, Sheet};
use crate::data::error::ErrorKind;
use crate::data::error::{Error, Result};
use crate::settings::Dialect;
use crate::sqoop::v2::wire::objects::WHOLE_JOB;

#[derive(Clone, Copy, PartialEq)]
pub enum Noun {
    Link,
    Job,
}

/// How a command has named what it is about. Only 1.99.5 has ids, so they tell which Sqoop its author knows.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    ById,
    ByName,
}

#[derive(Deserialize)]
struct Verdict {
    id: Option<i64>,
    name: Option<String>,
    #[serde(rename = "validation-result")]
    sections: Vec<Findings>,
}

impl Naming {
    fn of(key: &str) -> Self {
        if key.parse::<i64>().is_ok() { Self::ById } else { Self::ByName }
    }

    fn word(self) -> &'static str {
        if self == Self::ById { "id" } else { "name" }
    }
}

pub fn create_link(session: &mut Session, given: &Arguments) -> Result<()> {
    let key = given.required(&CONNECTOR)?;
    let connector: Connector = session.find("connector", key)?;
    say!("Creating link for connector with {} {key}", Naming::of(key).word());
    let section = Section { side: "link", list: connector.link_config, resources: connector.all_config_resources };
    let name = given.value(&NAME).map(str::to_owned);
    let sheet = Sheet { name, fixed: json!({ "connector-id": connector.id }), sections: vec![section] };
    Noun::Link.save(session, given, sheet, None, Naming::of(key))
}

pub fn create_job(session: &mut Session, given: &Arguments) -> Result<()> {
    let from = given.required(&FROM)?;
    let to = given.required(&TO)?;
    let mut fixed = json!({});
    let mut sections = Vec::new();
    for (side, key) in [("from", from), ("to", to)] {
        let link: Link = session.find("link", key)?;
        let mut connector: Connector = session.find("connector", &link.connector_name)?;
        let list = connector.job_config.remove(&side.to_uppercase()).unwrap_or_default();
        fixed[format!("{side}-link-id")] = link.head.id.into();
        sections.push(Section { side, list, resources: connector.all_config_resources });
    }
    let driver = session.driver()?;
    sections.push(Section { side: "driver", list: driver.job_config, resources: driver.all_config_resources });
    say!("Creating job for links with from {} {from} and to {} {to}", Naming::of(from).word(), Naming::of(to).word());
    let sheet = Sheet { name: given.value(&NAME).map(str::to_owned), fixed, sections };
    Noun::Job.save(session, given, sheet, None, Naming::of(to))
}

impl Noun {
    fn word(self) -> &'static str {
        if self == Self::Link { "link" } else { "job" }
    }

    fn flag(self) -> &'static Flag {
        if self == Self::Link { &LINK } else { &JOB }
    }

    /// The URL path of the link or job that the flags name.
    pub fn path(self, given: &Arguments) -> Result<String> {
        let key = given.either(self.flag(), &NAME)?.ok_or_else(|| NAME.missing())?;
        Ok(format!("v1/{}/{}", self.word(), in_path(key)?))
    }

    pub fn act(self, session: &mut Session, given: &Arguments, method: &str, action: &str) -> Result<()> {
        session.client()?.call::<Value>(method, &(self.path(given)? + action), None).map(drop)
    }

    pub fn update(self, session: &mut Session, given: &Arguments) -> Result<()> {
        let (key, new_name) = self.old_and_new(given)?;
        let (head, mut sheet) = self.stored(session, key)?;
        say!("Updating {} with {} {key}", self.word(), Naming::of(key).word());
        sheet.name = new_name.or(Some(head.name.clone()));
        self.save(session, given, sheet, Some(&head), Naming::of(key))
    }

    pub fn clone_one(self, session: &mut Session, given: &Arguments) -> Result<()> {
        let (key, new_name) = self.old_and_new(given)?;
        let (_, sheet) = self.stored(session, key)?;
        say!("Cloning {} with {} {key}", self.word(), Naming::of(key).word());
        if self == Self::Link {
            say!("A password is not copied");
        }
        self.save(session, given, Sheet { name: new_name, ..sheet }, None, Naming::of(key))
    }

    fn old_and_new(self, given: &Arguments) -> Result<(&str, Option<String>)> {
        match given.values(self.flag()).chain(given.values(&NEW_NAME)).collect::<Vec<_>>()[..] {
            [old] => Ok((old, None)),
            [old, new] => Ok((old, Some(new.to_owned()))),
            [] => Err(NAME.missing()),
            _ => Err(Error::invalid("--name is given too often")),
        }
    }

    fn stored(self, session: &mut Session, key: &str) -> Result<(Head, Sheet)> {
        if self == Self::Link {
            let link: Link = session.find("link", key)?;
            let sections = vec![session.section("link", link.link_config_values, &link.connector_name)?];
            return Ok((
                link.head,
                Sheet { name: None, fixed: json!({ "connector-id": link.connector_id }), sections },
            ));
        }
        let job: Job = session.find("job", key)?;
        let sections = vec![
            session.section("from", job.from_config_values, &job.from_connector_name)?,
            session.section("to", job.to_config_values, &job.to_connector_name)?,
            Section {
                side: "driver",
                list: job.driver_config_values,
                resources: session.driver()?.all_config_resources,
            },
        ];
        let mut fixed = json!({ "from-link-id": job.from_link_id, "to-link-id": job.to_link_id });
        if let Some(whole) = job.ladle_job {
            fixed[WHOLE_JOB] = whole;
        }
        Ok((job.head, Sheet { name: None, fixed, sections }))
    }

    /// Takes the inputs from the flags if there are any, and else asks for them where it can.
    fn save(
        self,
        session: &mut Session,
        given: &Arguments,
        mut sheet: Sheet,
        stored: Option<&Head>,
        naming: Naming,
    ) -> Result<()> {
        let noun = self.word();
        let asks = given.inputs.is_empty() && session.console.is_some();
        if !given.inputs.is_empty() {
            sheet.fill_from_flags(
                &given.inputs,
                if naming == Naming::ById { Dialect::V1_99_5 } else { Dialect::V1_99_7 },
            )?;
        }
        // A job of 1.99.5 adds to its folder.
        for (_, input) in sheet.inputs().filter(|(flag, _)| naming == Naming::ById && flag.ends_with("-appendMode")) {
            input.value.get_or_insert_with(|| "true".into());
        }
        if asks {
            let purpose = if stored.is_some() { "update this" } else { "create new" };
            say!("Please fill following values to {purpose} {noun} object. Answer ? for help, or Ctrl-C to give up");
            prompts::ask_name(session.console()?, &mut sheet)?;
            prompts::ask_inputs(session.console()?, &mut sheet, None)?;
        }
        let asks_again = asks && session.console()?.is_terminal();
        let verdict = loop {
            match self.send(session, &sheet, stored) {
                Ok(verdict) if asks_again && verdict.status() == "ERROR" => {
                    say!("\nSome values cannot be used. Please correct them");
                    prompts::ask_inputs(session.console()?, &mut sheet, Some(&verdict.sections))?;
                }
                Err(error) if asks_again && error.kind == ErrorKind::BadName => {
                    say!("Error message: {error}");
                    prompts::ask_name(session.console()?, &mut sheet)?;
                }
                outcome => break outcome?,
            }
        };
        for (subject, finding) in verdict.findings() {
            say!("{subject}: {}", finding.line());
        }
        match (verdict.status(), verdict.id.zip(verdict.name.as_ref())) {
            ("ERROR", _) => return Err(Error::invalid(format!("the {noun} was not saved, for the errors above"))),
            (status, None) => say!("{noun} was successfully updated with status {status}"),
            (status, Some((id, name))) => {
                let key = if naming == Naming::ById { format!("persistent id {id}") } else { format!("name {name}") };
                say!("New {noun} was successfully created with validation status {status} and {key}");
            }
        }
        Ok(())
    }

    fn send(self, session: &mut Session, sheet: &Sheet, stored: Option<&Head>) -> Result<Verdict> {
        let noun = self.word();
        let mut object = sheet.body();
        object["id"] = json!(stored.map(|head| head.id));
        object["update-date"] = json!(stored.map(|head| head.update_date));
        let (method, path) = match stored {
            Some(head) => ("PUT", format!("v1/{noun}/{}", in_path(&head.name)?)),
            None => ("POST", format!("v1/{noun}")),
        };
        session.client()?.call_with_ticket(method, &path, Some(&json!({ format!("{noun}s"): [object] })))
    }
}

impl Verdict {
    fn findings(&self) -> impl Iterator<Item = (&String, &Finding)> {
        self.sections
            .iter()
            .flatten()
            .flat_map(|(subject, findings)| findings.iter().map(move |finding| (subject, finding)))
    }

    fn status(&self) -> &'static str {
        match self.findings().map(|(_, finding)| finding.is_error()).max() {
            Some(true) => "ERROR",
            Some(false) => "WARNING",
            None => "OK",
        }
    }
}
