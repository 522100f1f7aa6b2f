//! What `generic-jdbc-connector` asks of a job. Names, types and order are Sqoop 1.99.5's, with those of other versions
//! last. So are the labels that its shell prompts with, since scripts wait for them.

use crate::data::catalogue::{Config, Input, InputKind};

const SHORT: InputKind = InputKind::Text { size: 50 };
const LONG: InputKind = InputKind::Text { size: 2000 };

pub const FROM_SCHEMA: Input = Input {
    id: 12,
    name: "fromJobConfig.schemaName",
    kind: SHORT,
    label: "Schema name",
    help: "The table's schema or, in MySQL, its database",
};
pub const FROM_TABLE: Input = Input {
    id: 13,
    name: "fromJobConfig.tableName",
    kind: SHORT,
    label: "Table name",
    help: "The table or view to read, unless there is a query",
};
pub const FROM_SQL: Input = Input {
    id: 14,
    name: "fromJobConfig.sql",
    kind: LONG,
    label: "Table SQL statement",
    help: "A SELECT with ${CONDITIONS} in its WHERE clause, in place of a table",
};
pub const FROM_COLUMNS: Input = Input {
    id: 15,
    name: "fromJobConfig.columns",
    kind: SHORT,
    label: "Table column names",
    help: "Names with commas between them. The default is all",
};
pub const PARTITION_COLUMN: Input = Input {
    id: 16,
    name: "fromJobConfig.partitionColumn",
    kind: SHORT,
    label: "Partition column name",
    help: "Its values divide the rows among the extractors. A query needs one",
};
pub const NULL_KEYS: Input = Input {
    id: 17,
    name: "fromJobConfig.allowNullValueInPartitionColumn",
    kind: InputKind::Boolean,
    label: "Null value allowed for the partition column",
    help: "It counts beside a boundary query. Without one, such rows are always read",
};
pub const BOUNDARY_QUERY: Input = Input {
    id: 18,
    name: "fromJobConfig.boundaryQuery",
    kind: SHORT,
    label: "Boundary query",
    help: "It gives the lowest and the highest value of the split column. Rows outside them are not read",
};
pub const CHECK_COLUMN: Input = Input {
    id: 36,
    name: "incrementalRead.checkColumn",
    kind: SHORT,
    label: "Check column",
    help: "The watermark: a column whose value rises with each new row",
};
pub const LAST_VALUE: Input = Input {
    id: 37,
    name: "incrementalRead.lastValue",
    kind: InputKind::Text { size: -1 },
    label: "Last value",
    help: "Only rows above this value are read. A run that succeeds raises it",
};
pub const INCREMENT_MODE: Input = Input {
    id: 108,
    name: "incrementalRead.mode",
    kind: InputKind::Choice(&["APPEND", "LAST_MODIFIED"]),
    label: "Rows to read",
    help: "Added rows, or changed rows. With a mode, the first run needs no last value",
};
pub const TO_SCHEMA: Input = Input {
    id: 19,
    name: "toJobConfig.schemaName",
    kind: SHORT,
    label: "Schema name",
    help: "The table's schema or, in MySQL, its database",
};
pub const TO_TABLE: Input = Input {
    id: 20,
    name: "toJobConfig.tableName",
    kind: LONG,
    label: "Table name",
    help: "The table to add rows to. It must exist",
};
pub const TO_SQL: Input = Input {
    id: 21,
    name: "toJobConfig.sql",
    kind: SHORT,
    label: "Table SQL statement",
    help: "Leave it empty: rows can only be added to a table",
};
pub const TO_COLUMNS: Input = Input {
    id: 22,
    name: "toJobConfig.columns",
    kind: SHORT,
    label: "Table column names",
    help: "Names with commas between them, in the order of a text file's fields. The default is all",
};
pub const STAGE_TABLE: Input = Input {
    id: 23,
    name: "toJobConfig.stageTableName",
    kind: LONG,
    label: "Stage table name",
    help: "It must be empty for a load to start. Rows do not pass through it: they are loaded in one transaction",
};
pub const CLEAR_STAGE_TABLE: Input = Input {
    id: 24,
    name: "toJobConfig.shouldClearStageTable",
    kind: InputKind::Boolean,
    label: "Should clear stage table",
    help: "Whether a load empties the stage table, in place of being refused",
};

pub const FROM_CONFIGS: &[Config] = &[
    Config {
        id: 5,
        name: "fromJobConfig",
        label: "Rows to read",
        help: "A table or a query, and how to split it",
        inputs: &[FROM_SCHEMA, FROM_TABLE, FROM_SQL, FROM_COLUMNS, PARTITION_COLUMN, NULL_KEYS, BOUNDARY_QUERY],
    },
    Config {
        id: 9,
        name: "incrementalRead",
        label: "New rows only",
        help: "Name a column, and say where the first run starts",
        inputs: &[CHECK_COLUMN, LAST_VALUE, INCREMENT_MODE],
    },
];

pub const TO_CONFIGS: &[Config] = &[Config {
    id: 6,
    name: "toJobConfig",
    label: "Table to load",
    help: "Where the rows go",
    inputs: &[TO_SCHEMA, TO_TABLE, TO_SQL, TO_COLUMNS, STAGE_TABLE, CLEAR_STAGE_TABLE],
}];
