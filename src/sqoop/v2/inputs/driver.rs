//! The driver: the inputs that every job has, whatever its connectors.

use std::num::NonZeroU16;

use super::{Editor, Lens, Part};
use crate::data::catalogue::{Config, Input, InputKind};
use crate::data::findings::Findings;
use crate::data::inputs::{InputValue, Inputs};
use crate::job::MAX_PARALLELISM;

pub const ID: i64 = 3;
pub const VERSION: &str = "1";
const DEFAULT_EXTRACTORS: NonZeroU16 = NonZeroU16::new(10).expect("not zero");

pub const EXTRACTORS: Input = Input {
    id: 25,
    name: "throttlingConfig.numExtractors",
    kind: InputKind::Integer,
    label: "Extractors",
    help: "How many splits of the source are read at once, each over its own connection. The default is 10",
};
pub const LOADERS: Input = Input {
    id: 26,
    name: "throttlingConfig.numLoaders",
    kind: InputKind::Integer,
    label: "Loaders",
    help: "How many files are written, by default one for each split. A database gets a single writer",
};
pub const EXTRA_JARS: Input = Input {
    id: 43,
    name: "jarConfig.extraJars",
    kind: InputKind::List,
    label: "Extra jars",
    help: "They have no effect: the server loads only the jars of ladle.jdbc.jars",
};

pub static PART: Part = Part {
    configs: &[
        Config {
            id: 7,
            name: "throttlingConfig",
            label: "Parallelism",
            help: "How much of the job runs at once",
            inputs: &[EXTRACTORS, LOADERS],
        },
        Config {
            id: 11,
            name: "jarConfig",
            label: "Class path",
            help: "Jars that Sqoop added to its tasks",
            inputs: &[EXTRA_JARS],
        },
    ],
    start: |_| {},
    lenses: &[
        Lens { inputs: &[EXTRACTORS], fields: &["parallelism"], read: read_extractors, write: write_extractors },
        Lens { inputs: &[LOADERS], fields: &[], read: read_loaders, write: write_loaders },
        Lens { inputs: &[EXTRA_JARS], fields: &[], read: warn_of_jars, write: |_, _| {} },
    ],
};

fn read_extractors(inputs: &Inputs, editor: &mut Editor, findings: &mut Findings) {
    let extractors = count(inputs, &EXTRACTORS, findings).unwrap_or(DEFAULT_EXTRACTORS);
    editor.job.parallelism.splits = extractors;
    editor.job.parallelism.connections = extractors;
}

fn write_extractors(editor: &Editor, inputs: &mut Inputs) {
    inputs.set(&EXTRACTORS, InputValue::Integer(editor.job.parallelism.splits.get().into()));
}

fn read_loaders(inputs: &Inputs, editor: &mut Editor, findings: &mut Findings) {
    editor.job.parallelism.files = count(inputs, &LOADERS, findings);
}

fn write_loaders(editor: &Editor, inputs: &mut Inputs) {
    if let Some(files) = editor.job.parallelism.files {
        inputs.set(&LOADERS, InputValue::Integer(files.get().into()));
    }
}

fn warn_of_jars(inputs: &Inputs, _: &mut Editor, findings: &mut Findings) {
    if inputs.text(&EXTRA_JARS).is_some() {
        findings.warn(EXTRA_JARS.name, "the jars are not loaded: an administrator names them in ladle.jdbc.jars");
    }
}

fn count(inputs: &Inputs, input: &Input, findings: &mut Findings) -> Option<NonZeroU16> {
    let given = inputs.integer(input)?;
    let count = u16::try_from(given).ok().filter(|count| *count <= MAX_PARALLELISM).and_then(NonZeroU16::new);
    if count.is_none() {
        findings.error(input.name, format_args!("{given} is not from 1 to {MAX_PARALLELISM}"));
    }
    count
}
