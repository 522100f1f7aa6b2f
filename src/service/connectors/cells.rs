//! `hbase-connector` and `accumulo-connector`. Both only write, and run the client that the server's machine has.

use super::{Connector, End};
use crate::connectors::cells::config::{CellSinkSpec, NullCells, Store, accumulo_login};
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::caller::Caller;
use crate::data::catalogue::{Config, Configurable, ConfigurableKind, Input, InputKind, Section};
use crate::data::findings::Findings;
use crate::data::inputs::{Inputs, split_list};
use crate::data::secret::Secrets;
use crate::service::site::Site;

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
const ZOOKEEPERS: Input = input(147, "linkConfig.zookeepers", TEXT, "ZooKeepers", "The default is the server's own");
const INSTANCE: Input = input(148, "linkConfig.instance", TEXT, "Instance", "The default is the server's own");
const USER: Input = input(149, "linkConfig.username", TEXT, "Username", "Under Kerberos, it is whoever starts the job");
const PASSWORD: Input = input(150, "linkConfig.password", InputKind::Password { size: 255 }, "Password", "That user's");

const fn config(id: i64, section: Section, help: &'static str, inputs: &'static [Input]) -> Config {
    let (name, label) =
        if matches!(section, Section::Link) { ("linkConfig", "Link") } else { ("toJobConfig", "Table to write") };
    Config { id, section, name, label, help, inputs }
}

pub static HBASE: Configurable = Configurable {
    id: 11,
    kind: ConfigurableKind::Connector,
    name: "hbase-connector",
    class: "ladle.HbaseConnector",
    version: 1,
    configs: &[config(
        130,
        Section::To,
        "In the HBase of the server's hbase-site.xml",
        &[IN_HBASE.table, IN_HBASE.family, IN_HBASE.row_key, IN_HBASE.create, BULK_LOAD, KEY_COLUMNS, NULLS],
    )],
};

pub static ACCUMULO: Configurable = Configurable {
    id: 12,
    kind: ConfigurableKind::Connector,
    name: "accumulo-connector",
    class: "ladle.AccumuloConnector",
    version: 1,
    configs: &[
        config(140, Section::Link, "Where Accumulo is, and how to log in", &[ZOOKEEPERS, INSTANCE, USER, PASSWORD]),
        config(
            141,
            Section::To,
            "Where the cells go",
            &[
                IN_ACCUMULO.table,
                IN_ACCUMULO.family,
                IN_ACCUMULO.row_key,
                IN_ACCUMULO.create,
                VISIBILITY,
                BATCH_BYTES,
                LATENCY,
            ],
        ),
    ],
};

impl Place {
    fn sink(&self, store: Store, end: End) -> Option<SinkSpec> {
        let [table, family] = [&self.table, &self.family].map(|input| {
            let text = end.job.text(input).map(str::to_owned);
            if text.is_none() {
                end.findings.error(input.name, "give a name");
            }
            text
        });
        let row_key = end.job.text(&self.row_key).into_iter().flat_map(split_list).map(str::to_owned).collect();
        let create_table = end.job.boolean(&self.create) == Some(true);
        Some(SinkSpec::Cells(CellSinkSpec { store, table: table?, family: family?, row_key, create_table }))
    }
}

fn no_source(end: End) -> Option<SourceSpec> {
    end.findings.error("fromJobConfig", "this connector only writes. Choose another link to read from");
    None
}

pub struct Hbase;

impl Connector for Hbase {
    fn catalogue(&self) -> &'static Configurable {
        &HBASE
    }

    /// It has no inputs.
    fn check_link(&self, _: &Inputs, _: &Site, _: &Caller, _: &mut Findings) {}

    fn source(&self, end: End) -> Option<SourceSpec> {
        no_source(end)
    }

    fn sink(&self, end: End) -> Option<SinkSpec> {
        let nulls = match end.job.text(&NULLS) {
            Some("DELETE") => NullCells::Delete,
            Some("IGNORE") => NullCells::Ignore,
            _ => NullCells::DeleteNewest,
        };
        let [bulk_load, keeps_key_columns] =
            [&BULK_LOAD, &KEY_COLUMNS].map(|input| end.job.boolean(input) == Some(true));
        if bulk_load && nulls == NullCells::Delete {
            end.findings.error(NULLS.name, "a bulk load deletes no cell");
        }
        IN_HBASE.sink(Store::Hbase { bulk_load, keeps_key_columns, nulls }, end)
    }
}

pub struct Accumulo;

fn login(link: &Inputs, secrets: &mut Secrets) -> DatabaseSpec {
    let password = link.exact_text(&PASSWORD).filter(|text| !text.is_empty());
    accumulo_login([link.text(&ZOOKEEPERS), link.text(&INSTANCE), link.text(&USER), password], secrets)
}

impl Connector for Accumulo {
    fn catalogue(&self) -> &'static Configurable {
        &ACCUMULO
    }

    fn check_link(&self, link: &Inputs, _: &Site, _: &Caller, findings: &mut Findings) {
        if link.text(&ZOOKEEPERS).is_some_and(|hosts| hosts.contains(['@', '?'])) {
            findings.error(ZOOKEEPERS.name, "give only HOST:PORT, with commas between");
        }
    }

    fn source(&self, end: End) -> Option<SourceSpec> {
        no_source(end)
    }

    fn sink(&self, end: End) -> Option<SinkSpec> {
        let [batch_bytes, max_latency_ms] = [(&BATCH_BYTES, 1), (&LATENCY, 0)].map(|(input, least)| {
            let number = end.job.integer(input)?;
            if number < least {
                end.findings.error(input.name, format_args!("it cannot be below {least}"));
            }
            u64::try_from(number).ok()
        });
        let store = Store::Accumulo {
            login: login(end.link, end.secrets),
            visibility: end.job.text(&VISIBILITY).map(str::to_owned),
            batch_bytes: batch_bytes.and_then(|bytes| bytes.try_into().ok()),
            max_latency_ms,
        };
        IN_ACCUMULO.sink(store, end)
    }

    fn conceal(&self, link: &mut Inputs) {
        link.remove(&PASSWORD);
    }

    fn restore(&self, stored: &Inputs, update: &mut Inputs, _: &mut Findings) {
        super::keep_password(stored, update, &PASSWORD, &[ZOOKEEPERS, INSTANCE]);
    }
}
