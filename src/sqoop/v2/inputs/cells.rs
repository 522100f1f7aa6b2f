//! The inputs of `hbase-connector` and `accumulo-connector`, and the fields of a job that they stand for.

use std::num::NonZeroU64;

use super::names::{column_list, columns, quoted, unquoted};
use super::{Connector, Editor, Lens, Part, choose, chosen};
use crate::connectors::cells::config::{CellSettings, NullCells};
use crate::data::catalogue::{Config, Input, InputKind};
use crate::data::findings::Findings;
use crate::data::inputs::{InputValue, Inputs};
use crate::job::Side::Target;
use crate::service::link_kinds;

const fn input(id: i64, name: &'static str, kind: InputKind, label: &'static str, help: &'static str) -> Input {
    Input { id, name, kind, label, help }
}

const TEXT: InputKind = InputKind::Text { size: 2000 };

/// What both ask for, under ids of their own.
struct Place {
    table: Input,
    family: Input,
    row_key: Input,
    create: Input,
}

const fn place(first_id: i64) -> Place {
    let key = "Columns with commas between. The default is the partition column, or else the primary key";
    Place {
        table: input(first_id, "toJobConfig.tableName", TEXT, "Table name", "The table to write"),
        family: input(first_id + 1, "toJobConfig.columnFamily", TEXT, "Column family", "Of every cell"),
        row_key: input(first_id + 2, "toJobConfig.rowKey", TEXT, "Row key", key),
        create: input(first_id + 3, "toJobConfig.create", InputKind::Boolean, "Create", "Create what is missing"),
    }
}

const IN_HBASE: Place = place(130);
const BULK_LOAD: Input =
    input(134, "toJobConfig.bulkLoad", InputKind::Boolean, "Bulk load", "Write HFiles, for HBase to adopt");
const KEY_COLUMNS: Input =
    input(135, "toJobConfig.addRowKey", InputKind::Boolean, "Key columns", "Give the row key's columns cells too");
const NULLS: Input = input(
    136,
    "toJobConfig.nulls",
    InputKind::Choice(&["DELETE_NEWEST", "DELETE", "IGNORE"]),
    "NULL",
    "What it does to the versions of a cell. The default is DELETE_NEWEST",
);

const IN_ACCUMULO: Place = place(140);
const VISIBILITY: Input = input(144, "toJobConfig.visibility", TEXT, "Visibility", "Of every cell");
const BATCH_BYTES: Input =
    input(145, "toJobConfig.batchSize", InputKind::Integer, "Batch size", "In bytes. The default is 10240000");
const LATENCY: Input =
    input(146, "toJobConfig.maxLatency", InputKind::Integer, "Latency", "In milliseconds. The default is 5000");

const NULL_CHOICES: [(&str, NullCells); 3] =
    [("DELETE_NEWEST", NullCells::DeleteNewest), ("DELETE", NullCells::Delete), ("IGNORE", NullCells::Ignore)];

const NO_SOURCE: Part = Part {
    configs: &[],
    start: |_| {},
    lenses: &[Lens {
        inputs: &[],
        fields: &[],
        read: |_, _, findings| {
            findings.error("fromJobConfig", "this connector only writes. Choose another link to read from")
        },
        write: |_, _| {},
    }],
};

pub static HBASE: Connector = Connector {
    link: &link_kinds::cells::HBASE,
    class: "ladle.HbaseConnector",
    has_tables: true,
    from: NO_SOURCE,
    to: Part {
        configs: &[Config {
            id: 130,
            name: "toJobConfig",
            label: "Table to write",
            help: "In the HBase of the server's hbase-site.xml",
            inputs: &[
                IN_HBASE.table,
                IN_HBASE.family,
                IN_HBASE.row_key,
                IN_HBASE.create,
                BULK_LOAD,
                KEY_COLUMNS,
                NULLS,
            ],
        }],
        start: |_| {},
        lenses: &[
            Lens {
                inputs: &[IN_HBASE.table, IN_HBASE.family, IN_HBASE.row_key, IN_HBASE.create],
                fields: &["to"],
                read: |inputs, editor, findings| IN_HBASE.read(inputs, editor, findings),
                write: |editor, inputs| IN_HBASE.write(editor, inputs),
            },
            Lens {
                inputs: &[NULLS, BULK_LOAD, KEY_COLUMNS],
                fields: &["target.nulls"],
                read: read_hbase,
                write: write_hbase,
            },
        ],
    },
};

pub static ACCUMULO: Connector = Connector {
    link: &link_kinds::cells::ACCUMULO,
    class: "ladle.AccumuloConnector",
    has_tables: true,
    from: NO_SOURCE,
    to: Part {
        configs: &[Config {
            id: 141,
            name: "toJobConfig",
            label: "Table to write",
            help: "Where the cells go",
            inputs: &[
                IN_ACCUMULO.table,
                IN_ACCUMULO.family,
                IN_ACCUMULO.row_key,
                IN_ACCUMULO.create,
                VISIBILITY,
                BATCH_BYTES,
                LATENCY,
            ],
        }],
        start: |_| {},
        lenses: &[
            Lens {
                inputs: &[IN_ACCUMULO.table, IN_ACCUMULO.family, IN_ACCUMULO.row_key, IN_ACCUMULO.create],
                fields: &["to"],
                read: |inputs, editor, findings| IN_ACCUMULO.read(inputs, editor, findings),
                write: |editor, inputs| IN_ACCUMULO.write(editor, inputs),
            },
            Lens {
                inputs: &[VISIBILITY, BATCH_BYTES, LATENCY],
                fields: &[],
                read: read_accumulo,
                write: write_accumulo,
            },
        ],
    },
};

impl Place {
    fn read(&self, inputs: &Inputs, editor: &mut Editor, findings: &mut Findings) {
        for input in [&self.table, &self.family] {
            if inputs.text(input).is_none() {
                findings.error(input.name, "give a name");
            }
        }
        let (Some(table), Some(family)) = (inputs.text(&self.table), inputs.text(&self.family)) else { return };
        editor.set_name(Target, &unquoted(table));
        editor.change_settings(Target, |settings: &mut CellSettings| {
            settings.family = unquoted(family);
            settings.row_key = columns(inputs, &self.row_key);
            settings.create_table = inputs.boolean(&self.create) == Some(true);
        });
    }

    fn write(&self, editor: &Editor, inputs: &mut Inputs) {
        let settings: CellSettings = editor.settings(Target);
        inputs.set_text(&self.table, editor.name(Target).as_deref().map(quoted));
        inputs.set_text(&self.family, Some(quoted(&settings.family)));
        inputs.set_text(&self.row_key, column_list(&settings.row_key));
        inputs.set_switch(&self.create, settings.create_table);
    }
}

fn read_hbase(inputs: &Inputs, editor: &mut Editor, _: &mut Findings) {
    editor.change_settings(Target, |settings: &mut CellSettings| {
        settings.bulk_load = inputs.boolean(&BULK_LOAD) == Some(true);
        settings.keeps_key_columns = inputs.boolean(&KEY_COLUMNS) == Some(true);
        settings.nulls = chosen(&NULL_CHOICES, &NULLS, inputs);
    });
}

fn write_hbase(editor: &Editor, inputs: &mut Inputs) {
    let settings: CellSettings = editor.settings(Target);
    inputs.set_switch(&BULK_LOAD, settings.bulk_load);
    inputs.set_switch(&KEY_COLUMNS, settings.keeps_key_columns);
    choose(&NULL_CHOICES, settings.nulls, &NULLS, inputs);
}

fn read_accumulo(inputs: &Inputs, editor: &mut Editor, findings: &mut Findings) {
    let mut number = |input: &Input, least: i64| {
        let number = inputs.integer(input)?;
        if number < least {
            findings.error(input.name, format_args!("it cannot be below {least}"));
        }
        u64::try_from(number).ok()
    };
    let batch_bytes = number(&BATCH_BYTES, 1).and_then(NonZeroU64::new);
    let max_latency_ms = number(&LATENCY, 0);
    editor.change_settings(Target, |settings: &mut CellSettings| {
        settings.visibility = inputs.text(&VISIBILITY).map(str::to_owned);
        settings.batch_bytes = batch_bytes;
        settings.max_latency_ms = max_latency_ms;
    });
}

fn write_accumulo(editor: &Editor, inputs: &mut Inputs) {
    let settings: CellSettings = editor.settings(Target);
    inputs.set_text(&VISIBILITY, settings.visibility);
    for (input, number) in [(&BATCH_BYTES, settings.batch_bytes.map(u64::from)), (&LATENCY, settings.max_latency_ms)] {
        if let Some(number) = number {
            inputs.set(input, InputValue::Integer(number.try_into().unwrap_or(i64::MAX)));
        }
    }
}
