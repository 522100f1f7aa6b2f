//! Sqoop 2's inputs of a job, as a view of Ladle's job.
//!
//! Each group of inputs has a [`Lens`] on the fields that it stands for. An update changes only the fields of the groups
//! that its sender has changed, so a client that reads and saves a job loses nothing that it cannot see.

mod cells;
pub mod driver;
mod editor;
pub mod hdfs;
mod hive;
pub mod jdbc;
pub mod missing;
mod names;

use serde::{Deserialize, Serialize};

use self::editor::Editor;
use crate::connectors::iceberg::config as iceberg;
use crate::data::catalogue::{Config, Input, LinkForm};
use crate::data::fault::Fault;
use crate::data::findings::{Finding, Findings, Severity, describe_errors};
use crate::data::inputs::Inputs;
use crate::job::Job;
use crate::job::Side;
use crate::repository::{JobContent, StoredJob};
use crate::service::link_kinds;

/// The part of a link or a job that a list of configs describes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Link,
    From,
    To,
    Driver,
}

/// A connector as Sqoop's clients know it.
pub struct Connector {
    pub link: &'static LinkForm,
    /// Its Java class in Sqoop.
    pub class: &'static str,
    pub from: Part,
    pub to: Part,
    /// Whether its ends are tables, as opposed to folders.
    has_tables: bool,
}

/// The inputs of a job's source, of its target, or of the job as a whole.
pub struct Part {
    pub configs: &'static [Config],
    /// Sets what a new job has while all these inputs are unset.
    start: fn(&mut Editor),
    lenses: &'static [Lens],
}

/// Translates between a group of inputs and some fields of a job.
struct Lens {
    /// An error about one of `fields` is shown at the first of these.
    inputs: &'static [Input],
    fields: &'static [&'static str],
    /// Sets those fields, and no others. It may look at the other inputs of its part.
    read: fn(&Inputs, &mut Editor, &mut Findings),
    /// Sets the inputs that come nearest to those fields.
    write: fn(&Editor, &mut Inputs),
}

pub static CONNECTORS: [&Connector; 5] = [HDFS, JDBC, &hive::CONNECTOR, &cells::HBASE, &cells::ACCUMULO];
pub static HDFS: &Connector = &hdfs::CONNECTOR;
pub static JDBC: &Connector = &jdbc::CONNECTOR;

impl Connector {
    pub fn id(&self) -> i64 {
        self.link.id
    }

    pub fn name(&self) -> &'static str {
        self.link.name
    }

    /// The driver's configs are the same whatever the connector.
    pub fn configs_of(&self, section: Section) -> &'static [Config] {
        match section {
            Section::Link => self.link.configs,
            Section::From => self.from.configs,
            Section::To => self.to.configs,
            Section::Driver => driver::PART.configs,
        }
    }
}

pub fn connector(id: i64) -> Result<&'static Connector, Fault> {
    find_connector(&id.to_string())
}

/// By name or id.
pub fn find_connector(key: &str) -> Result<&'static Connector, Fault> {
    let id = link_kinds::find_form(key)?.id;
    Ok(CONNECTORS.into_iter().find(|connector| connector.id() == id).unwrap_or(&missing::CONNECTOR))
}

/// A job as Sqoop 2 has it.
#[derive(Clone)]
pub struct SqoopJob {
    pub name: Option<String>,
    pub from: End,
    pub to: End,
    pub driver: Inputs,
}

#[derive(Clone)]
pub struct End {
    pub link_id: i64,
    pub connector: &'static Connector,
    pub inputs: Inputs,
}

/// The inputs as a client last sent them. They keep what a job has no field for, such as quotes around a name.
#[derive(Default, Serialize, Deserialize)]
struct Spelling {
    connector_ids: [i64; 2],
    /// From, to and driver.
    inputs: [Inputs; 3],
}

impl SqoopJob {
    /// What a job has that Sqoop 2 has no words for, beside an end without a link.
    pub fn foreign_feature(job: &Job) -> Option<&'static str> {
        if job.one_commit {
            return Some("one_commit");
        }
        if [&job.source, &job.target].into_iter().any(iceberg::has_the_format) {
            Some("an Iceberg table")
        } else {
            None
        }
    }

    /// `None` for a job with an end that has no link, or with a [`Self::foreign_feature`].
    pub fn of(stored: &StoredJob) -> Option<Self> {
        let content = Some(&stored.content).filter(|content| Self::foreign_feature(&content.job).is_none())?;
        let spelling = content.spelling.as_ref().and_then(|json| Spelling::deserialize(json).ok());
        let spelled = |index: usize| {
            let spelling = spelling.as_ref()?;
            let is_same_connector = index == 2 || Some(spelling.connector_ids[index]) == stored.connector_ids[index];
            if is_same_connector { Some(&spelling.inputs[index]) } else { None }
        };
        let editor = Editor::new(content);
        let from = connector(stored.connector_ids[0]?).ok()?;
        let to = connector(stored.connector_ids[1]?).ok()?;
        Some(Self {
            name: content.job.name.clone(),
            from: End {
                link_id: content.job.source.link_id()?,
                connector: from,
                inputs: from.from.show(&editor, spelled(0)),
            },
            to: End { link_id: content.job.target.link_id()?, connector: to, inputs: to.to.show(&editor, spelled(1)) },
            driver: driver::PART.show(&editor, spelled(2)),
        })
    }

    /// Makes a new job or, with `stored`, applies to that job what differs from how it is shown.
    ///
    /// Gives the findings of from, to and driver. With an error among them, the job has that as its obstacle.
    pub fn to_job(&self, stored: Option<&StoredJob>) -> (JobContent, [Findings; 3]) {
        let shown = stored.and_then(Self::of);
        let mut editor = match stored {
            Some(stored) if shown.is_some() => Editor::new(&stored.content),
            _ => Editor::blank(),
        };
        let was_runnable = stored.is_none_or(|stored| stored.content.obstacle.is_none());
        let mut findings: [Findings; 3] = Default::default();
        let [from_findings, to_findings, driver_findings] = &mut findings;

        // The driver comes first, since a query's inputs depend on the number of extractors.
        let before = shown.as_ref().map(|shown| &shown.driver);
        driver::PART.apply(&self.driver, before, was_runnable, &mut editor, driver_findings);
        for (side, findings) in [(Side::Source, from_findings), (Side::Target, to_findings)] {
            let end = self.end(side);
            let before = shown.as_ref().map(|shown| shown.end(side));
            let before = before.filter(|before| before.connector.id() == end.connector.id());
            if before.is_none() {
                editor.clear(side);
            }
            editor.set_link(side, end.link_id);
            end.part(side).apply(&end.inputs, before.map(|end| &end.inputs), was_runnable, &mut editor, findings);
        }

        let (mut job, checkpoint) = editor.finish([self.from.connector.has_tables, self.to.connector.has_tables]);
        job.name.clone_from(&self.name);
        let spelling = Spelling {
            connector_ids: [self.from.connector.id(), self.to.connector.id()],
            inputs: [self.from.inputs.clone(), self.to.inputs.clone(), self.driver.clone()],
        };
        let obstacle = Some(describe_errors(&findings)).filter(|errors| !errors.is_empty());
        (
            JobContent {
                job,
                checkpoint,
                spelling: Some(serde_json::json!(spelling)),
                obstacle,
                ..JobContent::default()
            },
            findings,
        )
    }

    /// Adds findings about a job's fields to those of from, to and driver, each at the input that stands for its field.
    pub fn place(&self, of_fields: &Findings, sections: &mut [Findings; 3]) {
        let parts = [self.from.part(Side::Source), self.to.part(Side::Target), &driver::PART];
        for finding in of_fields.iter() {
            let input_of = |part: &Part| {
                let lens = part.lenses.iter().find(|lens| lens.fields.contains(&finding.subject.as_str()))?;
                lens.inputs.first()
            };
            let found = parts.iter().enumerate().find_map(|(index, part)| Some((index, input_of(part)?.name)));
            let (index, subject) = match found {
                Some(found) => found,
                None if finding.subject.starts_with(Side::Source.name()) => (0, "fromJobConfig"),
                None => (1, "toJobConfig"),
            };
            sections[index].push(Finding { subject: subject.to_owned(), ..finding.clone() });
        }
    }

    pub fn end(&self, side: Side) -> &End {
        if side == Side::Source { &self.from } else { &self.to }
    }
}

impl End {
    fn part(&self, side: Side) -> &'static Part {
        if side == Side::Source { &self.connector.from } else { &self.connector.to }
    }
}

impl Part {
    /// A group keeps its spelling for as long as that still means what the job says.
    fn show(&self, editor: &Editor, spelled: Option<&Inputs>) -> Inputs {
        let mut shown = spelled.cloned().unwrap_or_default();
        for lens in self.lenses {
            if let Some(spelled) = spelled {
                let mut trial = editor.clone();
                (lens.read)(spelled, &mut trial, &mut Findings::default());
                if trial == *editor {
                    continue;
                }
            }
            for input in lens.inputs {
                shown.remove(input);
            }
            (lens.write)(editor, &mut shown);
        }
        shown
    }

    /// Reads the groups that differ from `before`, or all groups of a new part.
    fn apply(
        &self,
        inputs: &Inputs,
        before: Option<&Inputs>,
        was_runnable: bool,
        editor: &mut Editor,
        findings: &mut Findings,
    ) {
        if before.is_none() {
            (self.start)(editor);
        }
        for lens in self.lenses {
            let is_unchanged =
                before.is_some_and(|before| lens.inputs.iter().all(|input| before.get(input) == inputs.get(input)));
            if !is_unchanged {
                (lens.read)(inputs, editor, findings);
                continue;
            }
            // Inputs can only come near to some jobs. That is no error of the client that sends them back.
            let mut of_trial = Findings::default();
            (lens.read)(inputs, &mut editor.clone(), &mut of_trial);
            for finding in of_trial.iter().filter(|finding| finding.severity == Severity::Warning || !was_runnable) {
                findings.push(finding.clone());
            }
        }
    }
}

/// The value that a choice stands for. The first is the default.
fn chosen<T: Copy>(choices: &[(&str, T)], input: &Input, inputs: &Inputs) -> T {
    choices.iter().find(|(name, _)| inputs.text(input) == Some(name)).unwrap_or(&choices[0]).1
}

/// Leaves the input unset for the default, and for a value that no choice stands for.
fn choose<T: PartialEq>(choices: &[(&str, T)], value: T, input: &Input, inputs: &mut Inputs) {
    inputs.set_text(input, choices[1..].iter().find(|(_, known)| *known == value).map(|(name, _)| *name));
}
