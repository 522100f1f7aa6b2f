//! The inputs of `hive-connector`, and the fields of a job that they stand for.

use super::{Connector, Editor, Lens, Part, choose, chosen};
use crate::connectors::hive::config::{Creation, HiveReadOptions, HiveTable, HiveWriteOptions, PartitionKey};
use crate::data::catalogue::{Config, Input, InputKind};
use crate::data::findings::Findings;
use crate::data::inputs::Inputs;
use crate::formats::hive::types::HiveTypes;
use crate::job::Side::{Source, Target};
use crate::job::{Mode, Side};
use crate::service::link_kinds;

const fn text(id: i64, name: &'static str, label: &'static str, help: &'static str) -> Input {
    Input { id, name, kind: InputKind::Text { size: 2000 }, label, help }
}

const FROM_TABLE: Input = text(113, "fromJobConfig.tableName", "Table name", "TABLE or DATABASE.TABLE");
const FROM_PARTITION: Input =
    text(114, "fromJobConfig.partition", "Partition", "Only the partitions with KEY=VALUE, with commas between");
const TO_TABLE: Input = text(115, "toJobConfig.tableName", "Table name", "TABLE or DATABASE.TABLE");
const TO_PARTITION: Input =
    text(116, "toJobConfig.partition", "Partition", "KEY=VALUE, or KEY for the source's column, with commas between");
const OVERWRITE: Input = Input {
    kind: InputKind::Boolean,
    ..text(
        117,
        "toJobConfig.overwrite",
        "Overwrite",
        "Replace the rows of the table, or of the partitions that get new ones",
    )
};
const CREATION: Input = Input {
    kind: InputKind::Choice(&["IF_MISSING", "ALWAYS", "NEVER", "REPLACE"]),
    ..text(118, "toJobConfig.create", "Create", "When the table is created. The default is IF_MISSING")
};
const STANZA: Input = text(119, "toJobConfig.storage", "Storage", "Of a new table. The default is STORED AS PARQUET");
const TYPES: Input = Input {
    kind: InputKind::Choice(&["EXACT", "SQOOP", "HCATALOG"]),
    ..text(120, "toJobConfig.types", "Types", "Of a new table. The default is EXACT, the database's own")
};

const CREATIONS: [(&str, Creation); 4] = [
    ("IF_MISSING", Creation::IfMissing),
    ("ALWAYS", Creation::Always),
    ("NEVER", Creation::Never),
    ("REPLACE", Creation::Replace),
];
const TYPINGS: [(&str, HiveTypes); 3] =
    [("EXACT", HiveTypes::Exact), ("SQOOP", HiveTypes::Sqoop), ("HCATALOG", HiveTypes::Hcatalog)];

pub static CONNECTOR: Connector = Connector {
    link: &link_kinds::hive::FORM,
    class: "ladle.HiveConnector",
    has_tables: true,
    from: Part {
        configs: &[Config {
            id: 111,
            name: "fromJobConfig",
            label: "From Hive",
            help: "The table to read",
            inputs: &[FROM_TABLE, FROM_PARTITION],
        }],
        start: |_| {},
        lenses: &[
            Lens {
                inputs: &[FROM_TABLE],
                fields: &["from"],
                read: |inputs, editor, findings| read_table(Source, &FROM_TABLE, inputs, editor, findings),
                write: |editor, inputs| write_table(Source, &FROM_TABLE, editor, inputs),
            },
            Lens {
                inputs: &[FROM_PARTITION],
                fields: &[],
                read: |inputs, editor, _| {
                    let keys = partition(inputs, &FROM_PARTITION);
                    editor.change_settings(Source, |options: &mut HiveReadOptions| options.partition = keys);
                },
                write: |editor, inputs| {
                    write_partition(&editor.settings::<HiveReadOptions>(Source).partition, &FROM_PARTITION, inputs);
                },
            },
        ],
    },
    to: Part {
        configs: &[Config {
            id: 112,
            name: "toJobConfig",
            label: "To Hive",
            help: "The table to load",
            inputs: &[TO_TABLE, TO_PARTITION, OVERWRITE, CREATION, STANZA, TYPES],
        }],
        start: |editor| editor.table.mode = Some(Mode::Append),
        lenses: &[
            Lens {
                inputs: &[TO_TABLE],
                fields: &["to"],
                read: |inputs, editor, findings| read_table(Target, &TO_TABLE, inputs, editor, findings),
                write: |editor, inputs| write_table(Target, &TO_TABLE, editor, inputs),
            },
            Lens {
                inputs: &[TO_PARTITION],
                fields: &[],
                read: |inputs, editor, _| {
                    change(editor, |options| options.partition = partition(inputs, &TO_PARTITION))
                },
                write: |editor, inputs| write_partition(&options(editor).partition, &TO_PARTITION, inputs),
            },
            Lens {
                inputs: &[OVERWRITE],
                fields: &["mode"],
                read: |inputs, editor, _| {
                    editor.set_mode(if inputs.boolean(&OVERWRITE) == Some(true) {
                        Mode::Replace
                    } else {
                        Mode::Append
                    });
                },
                write: |editor, inputs| inputs.set_switch(&OVERWRITE, editor.mode() == Some(Mode::Replace)),
            },
            Lens {
                inputs: &[CREATION],
                fields: &[],
                read: |inputs, editor, _| {
                    change(editor, |options| options.creation = chosen(&CREATIONS, &CREATION, inputs))
                },
                write: |editor, inputs| choose(&CREATIONS, options(editor).creation, &CREATION, inputs),
            },
            Lens {
                inputs: &[STANZA],
                fields: &[],
                read: |inputs, editor, _| {
                    change(editor, |options| options.new_table.stanza = inputs.text(&STANZA).map(str::to_owned))
                },
                write: |editor, inputs| inputs.set_text(&STANZA, options(editor).new_table.stanza),
            },
            Lens {
                inputs: &[TYPES],
                fields: &[],
                read: |inputs, editor, _| {
                    change(editor, |options| options.new_table.types = chosen(&TYPINGS, &TYPES, inputs))
                },
                write: |editor, inputs| choose(&TYPINGS, options(editor).new_table.types, &TYPES, inputs),
            },
        ],
    },
};

fn options(editor: &Editor) -> HiveWriteOptions {
    editor.settings(Target)
}

fn change(editor: &mut Editor, change: impl FnOnce(&mut HiveWriteOptions)) {
    editor.change_settings(Target, change);
}

fn read_table(side: Side, input: &Input, inputs: &Inputs, editor: &mut Editor, findings: &mut Findings) {
    let Some(name) = inputs.text(input) else { return findings.error(input.name, "name a table") };
    let table = HiveTable::new(None, name);
    editor.job.endpoint_mut(side).schema = Some(table.database);
    editor.set_name(side, &table.name);
}

fn write_table(side: Side, input: &Input, editor: &Editor, inputs: &mut Inputs) {
    let table = HiveTable::new(editor.job.endpoint(side).schema.as_deref(), editor.table.name_at(side));
    inputs.set_text(input, Some(format!("{}.{}", table.database, table.name)));
}

fn partition(inputs: &Inputs, input: &Input) -> Vec<PartitionKey> {
    let key = |pair: &str| match pair.split_once('=') {
        Some((name, value)) => PartitionKey { name: name.trim().to_owned(), value: Some(value.trim().to_owned()) },
        None => PartitionKey { name: pair.trim().to_owned(), value: None },
    };
    inputs.text(input).unwrap_or_default().split_terminator(',').map(key).collect()
}

fn write_partition(keys: &[PartitionKey], input: &Input, inputs: &mut Inputs) {
    let pair = |key: &PartitionKey| match &key.value {
        Some(value) => format!("{}={value}", key.name),
        None => key.name.clone(),
    };
    if !keys.is_empty() {
        inputs.set_text(input, Some(keys.iter().map(pair).collect::<Vec<_>>().join(",")));
    }
}
