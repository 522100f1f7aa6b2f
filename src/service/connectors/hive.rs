//! `hive-connector`: the tables of the Hive that the server's `hive-site.xml` names.

use std::sync::Arc;

use super::{Connector, End};
use crate::connectors::hive::config::{
    Creation, HiveReadOptions, HiveSinkSpec, HiveSourceSpec, HiveTable, HiveWriteOptions, NewHiveTable, PartitionKey,
};
use crate::connectors::shared::login::{DatabaseSpec, login_properties};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::caller::Caller;
use crate::data::catalogue::{Config, Configurable, ConfigurableKind, Input, InputKind, Section};
use crate::data::error::ErrorKind;
use crate::data::findings::Findings;
use crate::data::inputs::Inputs;
use crate::data::secret::{Secrets, is_secret_name};
use crate::engine;
use crate::formats::hive::types::HiveTypes;
use crate::service::site::Site;

const fn text(id: i64, name: &'static str, label: &'static str, help: &'static str) -> Input {
    Input { id, name, kind: InputKind::Text { size: 2000 }, label, help }
}

const SERVER: Input =
    text(110, "linkConfig.server", "HiveServer2", "A jdbc:hive2:// URL, if that server is to insert the rows");
const USER: Input =
    text(111, "linkConfig.username", "Username", "For that server. The default is whoever starts the job");
const PASSWORD: Input = Input {
    kind: InputKind::Password { size: 255 },
    ..text(112, "linkConfig.password", "Password", "For that server")
};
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

pub static CATALOGUE: Configurable = Configurable {
    id: 10,
    kind: ConfigurableKind::Connector,
    name: "hive-connector",
    class: "ladle.HiveConnector",
    version: 1,
    configs: &[
        Config {
            id: 110,
            section: Section::Link,
            name: "linkConfig",
            label: "Hive",
            help: "The Metastore is the server's own",
            inputs: &[SERVER, USER, PASSWORD],
        },
        Config {
            id: 111,
            section: Section::From,
            name: "fromJobConfig",
            label: "From Hive",
            help: "The table to read",
            inputs: &[FROM_TABLE, FROM_PARTITION],
        },
        Config {
            id: 112,
            section: Section::To,
            name: "toJobConfig",
            label: "To Hive",
            help: "The table to load",
            inputs: &[TO_TABLE, TO_PARTITION, OVERWRITE, CREATION, STANZA, TYPES],
        },
    ],
};

pub struct Hive;

fn server(link: &Inputs, secrets: &mut Secrets) -> Option<DatabaseSpec> {
    let login = login_properties(link.text(&USER), link.exact_text(&PASSWORD).filter(|text| !text.is_empty()));
    link.text(&SERVER).map(|url| engine::hive_server(url, login, secrets))
}

fn table(input: &Input, end: &mut End) -> Option<HiveTable> {
    let table = end.job.text(input).map(|name| HiveTable::new(None, name));
    if table.is_none() {
        end.findings.error(input.name, "name a table");
    }
    table
}

fn partition(job: &Inputs, input: &Input) -> Vec<PartitionKey> {
    let key = |pair: &str| {
        let (name, value) =
            pair.split_once('=').map_or((pair, None), |(name, value)| (name, Some(value.trim().to_owned())));
        PartitionKey { name: name.trim().to_owned(), value }
    };
    job.text(input).into_iter().flat_map(|text| text.split_terminator(',')).map(key).collect()
}

impl Connector for Hive {
    fn catalogue(&self) -> &'static Configurable {
        &CATALOGUE
    }

    fn check_link(&self, link: &Inputs, site: &Site, caller: &Caller, findings: &mut Findings) {
        if link.text(&SERVER).is_some_and(|url| {
            is_secret_name(url) || url.split(';').next().is_some_and(|address| address.contains('@'))
        }) {
            return findings.error(SERVER.name, "others can read the URL, so give a password in its own input");
        }
        let mut secrets = Secrets::default();
        let server = server(link, &mut secrets);
        let context = site.context(caller, secrets, Arc::default());
        let login = || engine::check_hive_login(server.as_ref(), &site.hadoop(caller), &context);
        match engine::with_deadline(&context.control, super::LOGIN_TIMEOUT, login) {
            Err(error) if error.kind == ErrorKind::Invalid => findings.error("linkConfig", error),
            // It may be up by the time a job runs.
            Err(error) => findings.warn("linkConfig", error),
            Ok(()) => {}
        }
    }

    fn reach(&self, _: &Inputs, _: &Site, _: &Caller, _: &mut Findings) -> bool {
        true
    }

    fn source(&self, mut end: End) -> Option<SourceSpec> {
        Some(SourceSpec::Hive(HiveSourceSpec {
            table: table(&FROM_TABLE, &mut end)?,
            options: HiveReadOptions { partition: partition(end.job, &FROM_PARTITION) },
        }))
    }

    fn sink(&self, mut end: End) -> Option<SinkSpec> {
        let creation = match end.job.text(&CREATION) {
            Some("ALWAYS") => Creation::Always,
            Some("NEVER") => Creation::Never,
            Some("REPLACE") => Creation::Replace,
            _ => Creation::IfMissing,
        };
        let types = match end.job.text(&TYPES) {
            Some("SQOOP") => HiveTypes::Sqoop,
            Some("HCATALOG") => HiveTypes::Hcatalog,
            _ => HiveTypes::Exact,
        };
        let new_table =
            NewHiveTable { types, stanza: end.job.text(&STANZA).map(str::to_owned), ..NewHiveTable::default() };
        Some(SinkSpec::Hive(HiveSinkSpec {
            overwrite: end.job.boolean(&OVERWRITE) == Some(true),
            options: HiveWriteOptions {
                creation,
                partition: partition(end.job, &TO_PARTITION),
                new_table,
                ..HiveWriteOptions::default()
            },
            server: server(end.link, end.secrets),
            table: table(&TO_TABLE, &mut end)?,
        }))
    }

    fn conceal(&self, link: &mut Inputs) {
        link.remove(&PASSWORD);
    }

    fn restore(&self, stored: &Inputs, update: &mut Inputs, _: &mut Findings) {
        super::keep_password(stored, update, &PASSWORD, &[SERVER]);
    }

    fn secrets_for(&self, link: &Inputs, sink: &SinkSpec) -> Secrets {
        let mut secrets = Secrets::default();
        let now = server(link, &mut secrets);
        if matches!(sink, SinkSpec::Hive(then) if then.server == now) { secrets } else { Secrets::default() }
    }
}
