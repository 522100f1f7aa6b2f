//! What `generic-jdbc-connector` asks for. Names, types and order are Sqoop 1.99.5's, with those of other versions last.
//! So are the labels that its shell prompts with, since scripts wait for them.

use crate::data::catalogue::{Config, Configurable, ConfigurableKind, Input, InputKind, Section};

const SHORT: InputKind = InputKind::Text { size: 50 };
const LONG: InputKind = InputKind::Text { size: 2000 };

pub const DRIVER_CLASS: Input = Input {
    id: 7,
    name: "linkConfig.jdbcDriver",
    kind: InputKind::Text { size: 128 },
    label: "JDBC Driver Class",
    help: "Optional: for a driver whose jar does not announce its class",
};
pub const URL: Input = Input {
    id: 8,
    name: "linkConfig.connectionString",
    kind: InputKind::Text { size: 128 },
    label: "JDBC Connection String",
    help: "Any but jdbc:postgresql:, jdbc:mysql:, jdbc:mariadb: and jdbc:sqlite: needs a driver on the server",
};
pub const USER: Input = Input {
    id: 9,
    name: "linkConfig.username",
    kind: InputKind::Text { size: 40 },
    label: "Username",
    help: "Who logs in to the database",
};
pub const PASSWORD: Input = Input {
    id: 10,
    name: "linkConfig.password",
    kind: InputKind::Password { size: 40 },
    label: "Password",
    help: "It is never shown again. An update that leaves it out keeps it, unless the host changes",
};
pub const PROPERTIES: Input = Input {
    id: 11,
    name: "linkConfig.jdbcProperties",
    kind: InputKind::Map,
    label: "JDBC Connection Properties",
    help: "The same settings as after the ? of the URL, such as sslmode",
};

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

pub const FETCH_SIZE: Input = Input {
    id: 33,
    name: "linkConfig.fetchSize",
    kind: InputKind::Integer,
    label: "Fetch size",
    help: "Rows at a time, for a JDBC driver. Ladle's own connectors stream them",
};
pub const MAX_CONNECTIONS: Input = Input {
    id: 34,
    name: "linkConfig.maxConnections",
    kind: InputKind::Integer,
    label: "Most connections",
    help: "For all runs of this link together. A run that would go over it waits. 0 is no limit",
};
pub const IDENTIFIER_QUOTE: Input = Input {
    id: 35,
    name: "dialect.identifierEnclose",
    kind: InputKind::Text { size: 5 },
    label: "Quote of names",
    help: "It has no effect: names are quoted as the database wants them",
};
pub const CHECK_COLUMN: Input = Input {
    id: 36,
    name: "incrementalRead.checkColumn",
    kind: SHORT,
    label: "Check column",
    help: "A column whose value rises with each new row",
};
pub const LAST_VALUE: Input = Input {
    id: 37,
    name: "incrementalRead.lastValue",
    kind: InputKind::Text { size: -1 },
    label: "Last value",
    help: "Only rows above it are read. A run that succeeds raises it",
};

pub const INCREMENT_MODE: Input = Input {
    id: 108,
    name: "incrementalRead.mode",
    kind: InputKind::Choice(&["APPEND", "LAST_MODIFIED"]),
    label: "Rows to read",
    help: "Those that were added, or those that were changed. With this, the first run needs no last value",
};

pub static CATALOGUE: Configurable = Configurable {
    id: 2,
    kind: ConfigurableKind::Connector,
    name: "generic-jdbc-connector",
    class: "org.apache.sqoop.connector.jdbc.GenericJdbcConnector",
    version: 1,
    configs: &[
        Config {
            id: 4,
            section: Section::Link,
            name: "linkConfig",
            label: "Database link",
            help: "Where the database is, and how to log in",
            inputs: &[DRIVER_CLASS, URL, USER, PASSWORD, PROPERTIES, FETCH_SIZE, MAX_CONNECTIONS],
        },
        Config {
            id: 5,
            section: Section::From,
            name: "fromJobConfig",
            label: "Rows to read",
            help: "A table or a query, and how to split it",
            inputs: &[FROM_SCHEMA, FROM_TABLE, FROM_SQL, FROM_COLUMNS, PARTITION_COLUMN, NULL_KEYS, BOUNDARY_QUERY],
        },
        Config {
            id: 6,
            section: Section::To,
            name: "toJobConfig",
            label: "Table to load",
            help: "Where the rows go",
            inputs: &[TO_SCHEMA, TO_TABLE, TO_SQL, TO_COLUMNS, STAGE_TABLE, CLEAR_STAGE_TABLE],
        },
        Config {
            id: 8,
            section: Section::Link,
            name: "dialect",
            label: "SQL dialect",
            help: "How names are written in SQL",
            inputs: &[IDENTIFIER_QUOTE],
        },
        Config {
            id: 9,
            section: Section::From,
            name: "incrementalRead",
            label: "New rows only",
            help: "Name a column, and say where the first run starts",
            inputs: &[CHECK_COLUMN, LAST_VALUE, INCREMENT_MODE],
        },
    ],
};
