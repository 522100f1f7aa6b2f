//! Starts the store's own client on the cluster's jars and settings, as the run's user.

use std::collections::BTreeMap;

use super::config::{ACCUMULO_BATCH_BYTES, ACCUMULO_LATENCY_MS, CellSinkSpec, Store, accumulo_address};
use crate::bridge::{Channel, Request, class_path_of};
use crate::connectors::Environment;
use crate::connectors::shared::login::DatabaseSpec;
use crate::data::error::{Error, Result, quoted};
use crate::data::tickets::HdfsLogin;
use crate::storage::{HadoopSettings, is_hbase_setting};

pub fn open(spec: &CellSinkSpec, environment: &Environment) -> Result<Channel> {
    let Environment { options, context, .. } = environment;
    let (class_path, request) = match &spec.store {
        Store::Hbase { bulk_load, nulls, .. } => {
            let mut settings: BTreeMap<_, _> = HadoopSettings::load(&options.hadoop)?.all().into_iter().collect();
            settings.retain(|key, _| is_hbase_setting(key) || options.hadoop.overrides.contains_key(key));
            let request =
                identity(Request::new("hbase"), &options.hadoop.user, &context.hdfs_login).properties(&settings);
            // The classes that write HFiles are not among the client's.
            let arguments: &[_] = if *bulk_load { &["--internal-classpath", "classpath"] } else { &["classpath"] };
            let request = request.text(&spec.table).text(&spec.family).text(format_args!("{nulls:?}")).text(bulk_load);
            (class_path_of("hbase", arguments)?, request)
        }
        Store::Accumulo { login, visibility, batch_bytes, max_latency_ms } => {
            let settings = accumulo_settings(login, environment)?;
            // A server's ticket goes only where its administrator's file leads.
            let is_elsewhere = context.is_for_a_caller() && settings.contains_key("instance.zookeepers");
            let kerberos = if is_elsewhere { &HdfsLogin::Withheld } else { &context.hdfs_login };
            let request = identity(Request::new("accumulo"), &options.hadoop.user, kerberos)
                .text(!context.is_for_a_caller())
                .properties(&settings)
                .text(&spec.table)
                .text(&spec.family)
                .text(visibility.as_deref().unwrap_or_default())
                .text(batch_bytes.unwrap_or(ACCUMULO_BATCH_BYTES))
                .text(max_latency_ms.unwrap_or(ACCUMULO_LATENCY_MS));
            (class_path_of("accumulo", &["classpath"])?, request)
        }
    };
    let mut channel = Channel::open(&context.launch(&class_path, None))?;
    match channel.ask(&request)? {
        Err(refusal) if refusal.is_about_missing_classes() => {
            Err(refusal.error().and(format_args!("Ladle needs the client of {} 2", spec.store.name())))
        }
        Err(refusal) => Err(refusal.error()),
        Ok(_) => Ok(channel),
    }
}

/// As `Identity.java` reads it.
fn identity(request: Request, user: &str, login: &HdfsLogin) -> Request {
    let (keytab, login_user) = match login {
        HdfsLogin::TicketCache => (None, Some(user)),
        HdfsLogin::Keytab { login, user, .. } => (Some(login), Some(user.as_str())),
        HdfsLogin::Withheld => (None, None),
    };
    request
        .text(user)
        .optional(keytab.map(|login| &login.principal))
        .optional(keytab.map(|login| login.keytab.trim_start_matches("FILE:")))
        .optional(login_user)
}

fn accumulo_settings(login: &DatabaseSpec, environment: &Environment) -> Result<BTreeMap<String, String>> {
    let unreadable = || Error::invalid(format!("{} is not accumulo://ZOOKEEPERS/INSTANCE", quoted(&login.url)));
    let (zookeepers, instance) = accumulo_address(login).ok_or_else(unreadable)?;
    let password = login.secret_properties.get("password").map(|secret| environment.context.secrets.reveal(secret));
    let settings = [
        ("instance.zookeepers", zookeepers),
        ("instance.name", instance),
        ("auth.principal", login.properties.get("user").map_or("", String::as_str)),
        ("ladle.password", password.transpose()?.unwrap_or_default()),
    ];
    Ok(settings
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect())
}
