//! The calls to a Metastore. Each is one that Hive 2, 3 and 4 all have, or has a second form for those that lack it.

use std::time::Duration;

use super::access::Access;
use super::channel::Channel;
use super::digest::DigestMd5;
use super::name::HiveTable;
use super::sasl::{Allowed, Gssapi, Mechanism};
use super::table::{Partition, Properties, Table};
use super::thrift::{Struct, Value};
use crate::connectors::shared::folders::table_formats::check_is_loose;
use crate::connectors::shared::net::socket::first_available;
use crate::connectors::shared::net::tls::{KeyFile, Tls, TlsFiles, TlsMode};
use crate::connectors::shared::net::url::{Host, hosts_and_database};
use crate::data::context::LocalAccess;
use crate::data::error::{Error, Result, on_one_line, quoted};
use crate::data::losses::{Loss, LossKind};
use crate::data::schema::ColumnType;
use crate::formats::hive::{Container, HiveColumn, Storage};
use crate::formats::values::CodecContext;
use crate::storage;

const PORT: u16 = 9083;
const TIMEOUT: Duration = Duration::from_secs(600);
const PARTITIONS_AT_ONCE: usize = 300;
/// Without this capability, the Metastore hides an insert-only table in place of saying what it is.
const KNOWS_INSERT_ONLY_TABLES: i32 = 2;
const SHIFTED_BY_HIVE_2: Loss = Loss::new(
    LossKind::TimeZone,
    "in a binary RCFile, Hive 2 and Ladle differ on a timestamp by the offset of Hive's zone. Use ORC or Parquet, or TZ=UTC if Hive runs in UTC",
);

pub struct Metastore {
    channel: Channel,
}

fn about(table: &HiveTable) -> Struct {
    Struct::new().with(1, &table.database).with(2, &table.name)
}

/// Keeps the Metastore from listing files to count them, or from flagging what it has counted as exact.
fn without_statistics() -> Struct {
    Struct::new().with(1, &Properties::from([("DO_NOT_UPDATE_STATS".to_owned(), "true".to_owned())]))
}

fn hosts(access: &Access) -> Result<Vec<Host>> {
    let uris = access.setting(&["metastore.thrift.uris", "hive.metastore.uris"]).ok_or_else(|| {
        let file = access
            .hadoop
            .hive_site
            .as_ref()
            .map_or_else(|| "no hive-site.xml was found".to_owned(), |file| format!("{file:?} has none"));
        Error::invalid(format!("Hive needs hive.metastore.uris, and {file}. Set HIVE_CONF_DIR, or give it with -D"))
    })?;
    for (keys, usual) in [
        (["metastore.client.transport.mode", "hive.metastore.client.transport.mode"], "binary"),
        (["metastore.thrift.framed.transport.enabled", "hive.metastore.thrift.framed.transport.enabled"], "false"),
        (["metastore.thrift.compact.protocol.enabled", "hive.metastore.thrift.compact.protocol.enabled"], "false"),
        (["metastore.service.discovery.mode", "hive.metastore.service.discovery.mode"], ""),
    ] {
        if let Some(value) = access.setting(&keys).filter(|value| !value.eq_ignore_ascii_case(usual)) {
            return Err(Error::invalid(format!("Ladle cannot reach a Metastore with {}={}", keys[1], quoted(value))));
        }
    }
    let hosts = uris.split(',').map(|uri| {
        if !uri.trim().starts_with("thrift://") {
            return None;
        }
        hosts_and_database(uri.trim(), PORT).map(|(hosts, _)| hosts).ok()
    });
    hosts
        .collect::<Option<Vec<_>>>()
        .map(|hosts| hosts.concat())
        .ok_or_else(|| Error::invalid("hive.metastore.uris must be thrift://HOST:PORT, with commas between"))
}

/// Hive 2 keeps a timestamp in a binary RCFile as an instant, where later ones and Ladle keep the wall clock.
pub fn check_rcfile_times(
    storage: &Storage,
    columns: &[HiveColumn],
    access: &Access,
    codec_context: &CodecContext,
) -> Result<()> {
    let is_timestamp = |column: &&HiveColumn| column.column().is_ok_and(|it| it.kind == ColumnType::Timestamp);
    let timestamps: Vec<_> = columns.iter().filter(is_timestamp).collect();
    let is_binary_rcfile = storage.container().is_ok_and(|container| container == Container::RcBinary);
    if !is_binary_rcfile || timestamps.is_empty() || codec_context.zone.is_utc() {
        return Ok(());
    }
    // Catalogs came with Hive 3.
    if Metastore::connect(access)?.channel.call("get_catalogs", &Struct::new())?.is_some() {
        return Ok(());
    }
    for column in timestamps {
        codec_context.losses.note_column(&column.name, SHIFTED_BY_HIVE_2)?;
    }
    Ok(())
}

impl Metastore {
    pub fn connect(access: &Access) -> Result<Self> {
        first_available(&hosts(access)?, |host| Self::connect_to(host, access))
            .map_err(|error| error.within("the Metastore"))
    }

    fn connect_to(host: &Host, access: &Access) -> Result<Self> {
        let trusted =
            access.setting(&["metastore.truststore.path", "hive.metastore.truststore.path"]).map(|location| KeyFile {
                location,
                password: access.setting(&["metastore.truststore.password", "hive.metastore.truststore.password"]),
            });
        let mode = if access.is_on(&["metastore.use.SSL", "hive.metastore.use.SSL"]) {
            TlsMode::VerifyFull
        } else {
            TlsMode::Disable
        };
        let tls = Tls::new(mode, &TlsFiles { trusted, identity: Vec::new() }, &LocalAccess::Anywhere)?;
        let open = |sasl: Option<Box<dyn Mechanism>>| {
            Channel::open(host, tls.as_ref(), sasl, TIMEOUT, &access.context.control).map(|channel| Self { channel })
        };
        let user = &access.hadoop.user;
        if !access.is_on(&["metastore.sasl.enabled", "hive.metastore.sasl.enabled"]) {
            let mut metastore = open(None)?;
            let told = metastore.channel.call("set_ugi", &Struct::new().with(1, user).with(2, &[][..] as &[String]));
            return told
                .map(|_| metastore)
                .map_err(|error| error.and("If it wants Kerberos, set hive.metastore.sasl.enabled"));
        }
        let principal = access.setting(&[
            "metastore.client.kerberos.principal",
            "hive.metastore.client.kerberos.principal",
            "metastore.kerberos.principal",
            "hive.metastore.kerberos.principal",
        ]);
        let principal = principal
            .ok_or_else(|| Error::invalid("hive.metastore.sasl.enabled needs hive.metastore.kerberos.principal"))?;
        let allowed = Allowed::by("hadoop.rpc.protection", access.setting(&["hadoop.rpc.protection"]).as_deref())?;
        let mut own = open(Some(Box::new(Gssapi::new(access.greet(&principal, &host.name)?, allowed.clone()))))?;
        if !access.is_proxy() {
            return Ok(own);
        }
        let token = own.call("get_delegation_token", Struct::new().with(1, user).with(2, user)).map_err(|error| {
            error.and(format_args!("To act for {user}, the Metastore's hadoop.proxyuser keys must allow it"))
        })?;
        let as_user = open(Some(Box::new(DigestMd5::new(token.text(0), allowed)?)));
        // It has done its work, and the Metastore would keep it for a week.
        let _ = own.call("cancel_delegation_token", Struct::new().with(1, token.text(0)));
        as_user
    }

    /// Tries each form of a call in turn. `absent` is the exception that says that there is no such thing.
    fn try_forms(&mut self, forms: &[(&str, Struct)], absent: Option<i16>) -> Result<Option<Struct>> {
        let reply = forms.iter().find_map(|(method, arguments)| self.channel.call(method, arguments).transpose());
        let reply =
            reply.unwrap_or_else(|| Err(Error::database(format!("the Metastore lacks the call {}", forms[0].0))))?;
        match reply.first().filter(|field| *field != 0) {
            None => Ok(Some(reply)),
            exception if exception == absent => Ok(None),
            Some(exception) => {
                Err(Error::database(format!("the Metastore says: {}", on_one_line(reply.part(exception).text(1)))))
            }
        }
    }

    pub(super) fn call(&mut self, method: &str, arguments: Struct) -> Result<Struct> {
        self.try_forms(&[(method, arguments)], None).map(Option::unwrap_or_default)
    }

    /// One of the Metastore's own settings, which a client's `hive-site.xml` need not have. `None` where it is empty.
    pub fn setting(&mut self, key: &str) -> Result<Option<String>> {
        // A service that only stands in for a Metastore may lack the call, or keep its settings to itself.
        let reply = self.channel.call("get_config_value", &Struct::new().with(1, key).with(2, ""))?.unwrap_or_default();
        Ok(Some(reply.text(0).trim().to_owned()).filter(|value| !value.is_empty()))
    }

    pub fn database_location(&mut self, name: &str) -> Result<String> {
        let found = self.try_forms(&[("get_database", Struct::new().with(1, name))], Some(1))?;
        let missing = || Error::invalid(format!("Hive has no database {}. Create it first", quoted(name)));
        Ok(found.ok_or_else(missing)?.part(0).text(3).to_owned())
    }

    pub fn table(&mut self, name: &HiveTable) -> Result<Option<Table>> {
        let request = about(name).with(3, Struct::new().with(1, vec![KNOWS_INSERT_ONLY_TABLES]));
        let found =
            self.try_forms(&[("get_table_req", Struct::new().with(1, request)), ("get_table", about(name))], Some(2))?;
        // The newer call wraps the table once more.
        Ok(found.map(|reply| {
            Table::of_record(
                if reply.part(0).text(1).is_empty() { reply.part(0).part(1) } else { reply.part(0) }.clone(),
            )
        }))
    }

    pub fn table_names(&mut self, database: &str) -> Result<Vec<String>> {
        let reply = self.call("get_all_tables", Struct::new().with(1, database))?;
        Ok(reply.list(0).iter().map(|name| name.text().to_owned()).collect())
    }

    /// Refuses a table that must not be given rows by Ladle or by Hive.
    pub fn table_to_load(&mut self, name: &HiveTable, access: &Access) -> Result<Option<Table>> {
        let Some(table) = self.table(name)? else { return Ok(None) };
        table.check_is_hives().map_err(|error| error.within(name))?;
        if table.has_sparks_buckets() {
            return Err(Error::invalid(format!("{name} has Spark's buckets, so only Spark can add rows to it")));
        }
        // Where only Hive writes the files, Ladle may have no way to the folder.
        if !table.is_view() && table.needs_hive_to_write().is_none() {
            let connected = storage::connect(table.location(), &access.hadoop, &access.context);
            if let Ok((files, path)) = connected
                && files.exists(&path).unwrap_or_default()
            {
                check_is_loose(files.as_ref(), &path).map_err(|error| error.within(name))?;
            }
        }
        table.with_own_schema(access).map(Some).map_err(|error| error.within(name))
    }

    /// Whether the Metastore is Hive 4. Hive 2 and 3 both report version 3.0.
    pub fn is_hive_4(&mut self) -> Result<bool> {
        let reply = self.channel.call("getVersion", &Struct::new())?.unwrap_or_default();
        let major = reply.text(0).split('.').next().and_then(|major| major.parse::<u32>().ok());
        Ok(major.is_some_and(|major| major >= 4))
    }

    pub fn create_table(&mut self, table: Table) -> Result<()> {
        let plain = Struct::new().with(1, table.record);
        self.try_forms(&[("create_table", plain.clone()), ("create_table_req", Struct::new().with(1, plain))], None)?;
        Ok(())
    }

    pub fn alter_table(&mut self, name: &HiveTable, table: Table) -> Result<()> {
        self.call(
            "alter_table_with_environment_context",
            about(name).with(3, table.record).with(4, without_statistics()),
        )?;
        Ok(())
    }

    /// From Hive 2.3.10 and 4.0 on, it fails unless the table's property `key` still has this `value`.
    pub fn alter_table_if(&mut self, name: &HiveTable, table: Table, key: &str, value: &str) -> Result<()> {
        let mut context = without_statistics().map(1);
        context.insert("expected_parameter_key".to_owned(), key.to_owned());
        context.insert("expected_parameter_value".to_owned(), value.to_owned());
        let arguments = about(name).with(3, table.record).with(4, Struct::new().with(1, &context));
        self.call("alter_table_with_environment_context", arguments).map(drop)
    }

    /// For a table whose files have these columns already.
    pub fn alter_columns(&mut self, name: &HiveTable, table: Table, columns: &[HiveColumn]) -> Result<()> {
        if let Some(shortened) = table.without_columns_unlike(columns) {
            self.alter_table(name, shortened)?;
        }
        self.alter_table(name, table.with_columns(columns))
    }

    pub fn drop_table(&mut self, name: &HiveTable, with_data: bool) -> Result<()> {
        self.call("drop_table", about(name).with(3, with_data))?;
        Ok(())
    }

    /// The names of a table's partitions, such as `day=2024-01-31/shop=7`.
    pub fn partition_names(&mut self, name: &HiveTable) -> Result<Vec<String>> {
        let reply = self.call("get_partition_names", about(name).with(3, -1_i16))?;
        Ok(reply.list(0).iter().map(|name| name.text().to_owned()).collect())
    }

    fn partitions_to_read_at_once(&mut self, wanted: usize) -> Result<usize> {
        if wanted < 2 {
            return Ok(1);
        }
        // It is -1 where there is no limit.
        let limit = self.setting("hive.metastore.limit.partition.request")?.and_then(|text| text.parse::<usize>().ok());
        Ok(limit.unwrap_or(PARTITIONS_AT_ONCE).clamp(1, PARTITIONS_AT_ONCE))
    }

    /// The named partitions that exist.
    pub fn partitions(&mut self, name: &HiveTable, names: &[String]) -> Result<Vec<Partition>> {
        let mut found = Vec::new();
        for names in names.chunks(self.partitions_to_read_at_once(names.len())?) {
            let reply = self.call("get_partitions_by_names", about(name).with(3, names))?;
            found.extend(reply.list(0).iter().map(Value::as_struct).cloned().map(Partition));
        }
        Ok(found)
    }

    pub fn add_partitions(&mut self, name: &HiveTable, partitions: &[Partition]) -> Result<()> {
        for some in partitions.chunks(PARTITIONS_AT_ONCE) {
            let request = about(name).with(3, Partition::list(some)).with(4, true).with(5, false);
            self.call("add_partitions_req", Struct::new().with(1, request))?;
        }
        Ok(())
    }

    pub fn alter_partitions(&mut self, name: &HiveTable, partitions: &[Partition]) -> Result<()> {
        for some in partitions.chunks(PARTITIONS_AT_ONCE) {
            let arguments = about(name).with(3, Partition::list(some)).with(4, without_statistics());
            self.call("alter_partitions_with_environment_context", arguments)?;
        }
        Ok(())
    }

    /// Drops a partition from the Metastore, and keeps the partition's folder.
    pub fn drop_partition(&mut self, name: &HiveTable, values: &[String]) -> Result<()> {
        self.call("drop_partition", about(name).with(3, values).with(4, false))?;
        Ok(())
    }
}
