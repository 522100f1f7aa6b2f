//! The driver: the inputs that every job has, whatever its connectors.

use std::num::NonZeroU16;

use serde_json::{Map, Value};

use crate::data::catalogue::{Config, Configurable, ConfigurableKind, Input, InputKind, Section};
use crate::data::error::{Error, ErrorKind};
use crate::data::findings::Findings;
use crate::data::inputs::Inputs;
use crate::data::losses::Acceptance;
use crate::data::yarn::Executor;
use crate::job::safeguards::Safeguards;
use crate::job::{MAX_PARALLELISM, Parallelism};

const DEFAULT_EXTRACTORS: NonZeroU16 = NonZeroU16::new(10).expect("not zero");

pub const EXTRACTORS: Input = Input {
    id: 25,
    name: "throttlingConfig.numExtractors",
    kind: InputKind::Integer,
    label: "Extractors",
    help: "How many pieces of the source are read at once, each over its own connection. The default is 10",
};
pub const LOADERS: Input = Input {
    id: 26,
    name: "throttlingConfig.numLoaders",
    kind: InputKind::Integer,
    label: "Loaders",
    help: "The most writers: one for each file, and by default one for each piece. A database gets a single writer",
};

pub const EXTRA_JARS: Input = Input {
    id: 43,
    name: "jarConfig.extraJars",
    kind: InputKind::List,
    label: "Extra jars",
    help: "They have no effect: the server loads only the jars of ladle.jdbc.jars",
};

pub const SAFEGUARDS: Input = Input {
    id: 106,
    name: "safeguardConfig.options",
    kind: InputKind::Map,
    label: "Safeguards",
    help: "The keys of `safeguards` in /api/v1, such as retries, max_rows_per_second, rejects.url and rejects.limit; \
           and accept, for the losses that the job may cause",
};

pub const SPEC_PATCH: Input = Input {
    id: 107,
    name: "specConfig.changes",
    kind: InputKind::Map,
    label: "Changes to the spec",
    help: "Paths in a spec of /api/v1, such as source.rows.filter or sink.existing, each with JSON or plain text",
};

pub static DRIVER: Configurable = Configurable {
    id: 3,
    kind: ConfigurableKind::Driver,
    name: "SqoopDriver",
    class: "org.apache.sqoop.driver.Driver",
    version: 1,
    configs: &[
        Config {
            id: 7,
            section: Section::Driver,
            name: "throttlingConfig",
            label: "Parallelism",
            help: "How much of the job runs at once",
            inputs: &[EXTRACTORS, LOADERS],
        },
        Config {
            id: 11,
            section: Section::Driver,
            name: "jarConfig",
            label: "Class path",
            help: "Jars that Sqoop added to its tasks",
            inputs: &[EXTRA_JARS],
        },
        Config {
            id: 100,
            section: Section::Driver,
            name: "safeguardConfig",
            label: "Faults and limits",
            help: "How a run meets faults, and how it spares the database",
            inputs: &[SAFEGUARDS],
        },
        Config {
            id: 101,
            section: Section::Driver,
            name: "specConfig",
            label: "All else",
            help: "What no other input can say. It wins over them",
            inputs: &[SPEC_PATCH],
        },
    ],
};

pub fn parallelism(inputs: &Inputs, findings: &mut Findings) -> Parallelism {
    if inputs.text(&EXTRA_JARS).is_some() {
        findings.warn(EXTRA_JARS.name, "the jars are not loaded: an administrator names them in ladle.jdbc.jars");
    }
    let mut count = |input: &Input| {
        let given = inputs.integer(input)?;
        let count = u16::try_from(given).ok().filter(|count| *count <= MAX_PARALLELISM).and_then(NonZeroU16::new);
        if count.is_none() {
            findings.error(input.name, format_args!("{given} is not from 1 to {MAX_PARALLELISM}"));
        }
        count
    };
    let extractors = count(&EXTRACTORS).unwrap_or(DEFAULT_EXTRACTORS);
    Parallelism { splits: extractors, connections: extractors, files: count(&LOADERS), is_automatic: false }
}

/// What [`SAFEGUARDS`] holds.
pub struct RunOptions {
    /// Its folders are as they were typed.
    pub safeguards: Safeguards,
    pub executor: Option<Executor>,
    pub accept: Vec<Acceptance>,
}

/// An error about a loss names the command line's flag, which a job does not have.
pub fn with_advice_for_a_job(error: Error) -> Error {
    if error.kind != ErrorKind::Loss {
        return error;
    }
    error.and(format_args!("In a job, that is the value of the key accept in {}", SAFEGUARDS.name))
}

pub fn run_options(inputs: &Inputs, findings: &mut Findings) -> RunOptions {
    let mut object = Map::new();
    let mut accept = Vec::new();
    for (key, text) in inputs.map(&SAFEGUARDS).into_iter().flatten() {
        let key = key.trim().to_ascii_lowercase();
        let text = text.trim();
        if key == "accept" {
            match Acceptance::list(text) {
                Ok(list) => accept.extend(list),
                Err(cause) => findings.error(SAFEGUARDS.name, format_args!("accept: {cause}")),
            }
            continue;
        }
        let plain = serde_json::from_str(&text.to_ascii_lowercase()).ok();
        let value =
            plain.filter(|value: &Value| value.is_number() || value.is_boolean()).unwrap_or_else(|| text.into());
        match key.split_once('.') {
            Some((outer, inner)) => {
                let outer = object.entry(outer).or_insert_with(|| Map::new().into()).as_object_mut();
                outer.map(|outer| outer.insert(inner.to_owned(), value));
            }
            None => drop(object.insert(key, value)),
        }
    }
    let executor =
        object.remove("executor").map(|name| serde_json::from_value(name.as_str().map(str::to_lowercase).into()));
    let executor =
        executor.transpose().inspect_err(|_| findings.error(SAFEGUARDS.name, "executor must be local or yarn"));
    let safeguards = serde_path_to_error::deserialize(Value::from(object));
    RunOptions {
        safeguards: safeguards.inspect_err(|error| findings.error(SAFEGUARDS.name, error)).unwrap_or_default(),
        executor: executor.unwrap_or_default(),
        accept,
    }
}
