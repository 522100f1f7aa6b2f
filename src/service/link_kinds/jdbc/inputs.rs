//! The inputs of a link to a database. Users store and script their names, so these never change.

use crate::data::catalogue::{Config, Input, InputKind, LinkForm};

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

pub static FORM: LinkForm = LinkForm {
    id: 2,
    name: "generic-jdbc-connector",
    version: 1,
    configs: &[
        Config {
            id: 4,
            name: "linkConfig",
            label: "Database link",
            help: "Where the database is, and how to log in",
            inputs: &[DRIVER_CLASS, URL, USER, PASSWORD, PROPERTIES, FETCH_SIZE, MAX_CONNECTIONS],
        },
        Config {
            id: 8,
            name: "dialect",
            label: "SQL dialect",
            help: "How names are written in SQL",
            inputs: &[IDENTIFIER_QUOTE],
        },
    ],
};
