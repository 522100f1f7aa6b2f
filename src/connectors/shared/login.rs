//! A JDBC URL and its login, and whether a connector of Ladle's own or a driver's jar serves it.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::connectors::registry::native_database;
use crate::data::secret::{SecretRef, Secrets, is_secret, is_secret_name};
use crate::job::Endpoint;

/// With the value `server`, a database is shown the server's own Kerberos ticket in place of the user's.
pub const KERBEROS_IDENTITY: &str = "kerberosIdentity";

/// The properties that are for the bridge, which keeps them from the driver.
pub mod for_bridge {
    pub const PREFIX: &str = "ladle.";
    /// `true` has a driver serve a URL that needs none.
    pub const IS_FORCED: &str = "ladle.bridge";
    pub const DRIVER: &str = "ladle.driver";
    pub const DIALECT: &str = "ladle.dialect";
    pub const FETCH_SIZE: &str = "ladle.fetchSize";
    pub const BATCH_SIZE: &str = "ladle.batchSize";
    pub const RELAXED_ISOLATION: &str = "ladle.relaxedIsolation";
    pub const TABLE_HINTS: &str = "ladle.tableHints";
    pub const IDENTITY_INSERT: &str = "ladle.identityInsert";
    pub const QUERY_BAND: &str = "ladle.queryBand";
    pub const ACCESS_LOCK: &str = "ladle.accessLock";
    /// The value of Sqoop's setting `oracle.sessionTimeZone`.
    pub const ORACLE_TIME_ZONE: &str = "ladle.oracleTimeZone";
    /// A whole URL that holds a secret. Each driver has its own syntax, so it is never taken apart.
    pub const SECRET_URL: &str = "ladle.secretUrl";
}

/// A JDBC URL and its login, with every secret taken out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DatabaseSpec {
    /// The URL up to its `?`. One for a JDBC driver is whole, or cut before its first secret.
    pub url: String,
    /// Driver properties, `user` among them.
    #[serde(default)]
    pub properties: BTreeMap<String, String>,
    /// The properties that are secret, `password` among them.
    #[serde(default)]
    pub secret_properties: BTreeMap<String, SecretRef>,
}

/// What follows `jdbc:`, in lower case.
pub fn kind_of_url(url: &str) -> Option<String> {
    let (scheme, rest) = url.trim().split_once(':')?;
    let kind = rest.split_once(':')?.0.to_ascii_lowercase();
    let is_plain =
        !kind.is_empty() && kind.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
    if is_plain && scheme.eq_ignore_ascii_case("jdbc") { Some(kind) } else { None }
}

pub fn needs_driver(url: &str) -> bool {
    kind_of_url(url).is_some() && native_database(url).is_none()
}

impl DatabaseSpec {
    pub fn of(endpoint: &Endpoint) -> Self {
        Self {
            url: endpoint.url.clone().unwrap_or_default(),
            properties: endpoint.properties.clone(),
            secret_properties: endpoint.secret_properties.clone(),
        }
    }

    pub fn to_endpoint(&self) -> Endpoint {
        let mut endpoint = Endpoint::default();
        self.clone().put_into(&mut endpoint);
        endpoint
    }

    /// Makes it the address and the login of a job's end.
    pub fn put_into(self, endpoint: &mut Endpoint) {
        endpoint.url = Some(self.url);
        endpoint.properties = self.properties;
        endpoint.secret_properties = self.secret_properties;
    }

    /// Takes the URL and properties of `other`, and keeps the secrets that this one refers to already.
    pub fn replace_by(&mut self, other: Self) {
        self.url = other.url;
        self.properties = other.properties;
        self.secret_properties.extend(other.secret_properties);
    }

    /// `properties` are such as `user` and `password`. Secrets go to `secrets`, under names that start with `role`.
    pub fn new(
        url: &str,
        properties: impl IntoIterator<Item = (String, String)>,
        role: &str,
        secrets: &mut Secrets,
    ) -> Self {
        let mut properties: Vec<_> = properties.into_iter().collect();
        // What is shown must come from what is used.
        let whole =
            properties.extract_if(.., |(name, _)| name.trim().eq_ignore_ascii_case(for_bridge::SECRET_URL)).last();
        let url = whole.as_ref().map_or(url, |(_, url)| url).trim();
        if !needs_driver(url) {
            return Self::parsed(url, properties, role, secrets);
        }
        let shown = without_secrets(url);
        if shown != url {
            properties.push((for_bridge::SECRET_URL.to_owned(), url.to_owned()));
        }
        Self::with_properties(shown, properties, role, secrets)
    }

    /// Merges `properties` with the URL's own, which win as they do in PostgreSQL's driver.
    pub fn parsed(
        url: &str,
        properties: impl IntoIterator<Item = (String, String)>,
        role: &str,
        secrets: &mut Secrets,
    ) -> Self {
        let (url, query) = url.trim().split_once('?').unwrap_or((url.trim(), ""));
        let (url, login) = without_login(url);
        let in_url = form_urlencoded::parse(query.as_bytes()).into_owned();
        Self::with_properties(url, properties.into_iter().chain(login).chain(in_url), role, secrets)
    }

    fn with_properties(
        url: String,
        properties: impl IntoIterator<Item = (String, String)>,
        role: &str,
        secrets: &mut Secrets,
    ) -> Self {
        let mut spec = Self { url, properties: BTreeMap::new(), secret_properties: BTreeMap::new() };
        for (name, value) in properties {
            if is_secret(&name, &value) {
                let reference = secrets.keep(format!("{role}.{name}"), value);
                spec.secret_properties.insert(name, reference);
            } else {
                spec.properties.insert(name, value);
            }
        }
        spec
    }

    fn property(&self, wanted: &str) -> Option<&str> {
        self.properties.iter().find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim())
    }

    /// Whether it has the property [`KERBEROS_IDENTITY`], which only an administrator may give a link.
    pub fn names_kerberos_identity(&self) -> bool {
        self.property(KERBEROS_IDENTITY).is_some()
    }

    /// Whether the database is a file on this machine.
    pub fn is_a_local_file(&self) -> bool {
        native_database(&self.url).is_some_and(|database| database.is_a_local_file())
    }

    /// Whether a JDBC driver serves it.
    pub fn is_bridged(&self) -> bool {
        let is_forced = self.property(for_bridge::IS_FORCED).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        needs_driver(&self.url) || (is_forced && kind_of_url(&self.url).is_some())
    }
}

/// The properties of a login, as far as it is given.
pub fn login_properties(user: Option<&str>, password: Option<&str>) -> Vec<(String, String)> {
    let login = [("user", user), ("password", password)];
    login.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))).collect()
}

/// Splits `user:password@` off the host of a URL.
fn without_login(url: &str) -> (String, Vec<(String, String)>) {
    let parts = url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?)));
    let Some((scheme, (login, address))) = parts.filter(|(_, (login, _))| !login.starts_with('/')) else {
        return (url.to_owned(), Vec::new());
    };
    let values = login.splitn(2, ':').map(|text| percent_decode_str(text).decode_utf8_lossy().into_owned());
    let names = ["user", "password"].map(String::from);
    (format!("{scheme}://{address}"), names.into_iter().zip(values).collect())
}

/// Cuts a driver's URL before its first secret setting, and takes out a login such as Oracle's `USER/PASSWORD@`.
fn without_secrets(url: &str) -> String {
    let start_of_name = |end: usize| url[..end].rfind([';', '&', '?', '(', ',', ':', '/']).unwrap_or(0);
    let names = url.match_indices('=').map(|(end, _)| start_of_name(end)..end);
    let cut = names.into_iter().find(|name| is_secret_name(&url[name.clone()])).map_or(url, |name| &url[..name.start]);
    let is_login =
        |front: &str| !front.ends_with(':') && !front.rsplit([';', '&', '?', ',']).next().is_some_and(is_user);
    match cut.rsplit_once('@').filter(|(front, _)| is_login(front)) {
        Some((_, address)) => format!("jdbc:{}:@{address}", kind_of_url(url).unwrap_or_default()),
        None => cut.to_owned(),
    }
}

/// A name such as `ann@REALM` is no secret.
fn is_user(setting: &str) -> bool {
    let name = setting.split_once('=').map(|(name, _)| name.to_ascii_lowercase());
    name.is_some_and(|name| {
        ["user", "principal", "spn", "uid"].iter().any(|word| name.contains(word)) && !name.contains('/')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_password_of_a_url_stays_in_the_spec() {
        let mut secrets = Secrets::default();
        let url = "jdbc:mysql://ann:p%40ss@db/shop?useSSL=true&trustCertificateKeyStorePassword=hush";
        let spec = DatabaseSpec::new(url, [], "source", &mut secrets);
        let stored = serde_json::to_string(&spec).unwrap();
        assert!(!stored.contains("hush") && !stored.contains("p@ss") && !stored.contains("p%40ss"));
        assert_eq!(spec.url, "jdbc:mysql://db/shop");
        assert_eq!(spec.properties["user"], "ann");
        assert_eq!(secrets.reveal(&spec.secret_properties["password"]).unwrap(), "p@ss");
    }

    #[test]
    fn a_drivers_url_is_used_whole_and_shown_without_its_secrets() {
        for (url, shown) in [
            ("jdbc:oracle:thin:@//db:1521/shop", ""),
            ("jdbc:oracle:thin:@(DESCRIPTION=(ADDRESS=(HOST=db)))", ""),
            ("jdbc:sqlserver://db;user=ann@realm;databaseName=secrets", ""),
            ("jdbc:oracle:thin:ann/hu@sh@db:1521:shop", "jdbc:oracle:@db:1521:shop"),
            ("jdbc:sqlserver://db;user=ann;Password={hu;@sh};encrypt=true", "jdbc:sqlserver://db;user=ann"),
            ("jdbc:db2://db:50000/shop:password=hush;", "jdbc:db2://db:50000/shop"),
            ("jdbc:teradata://db/USER=ann,PASSWORD=hush", "jdbc:teradata://db/USER=ann"),
            ("jdbc:trino://db?accessToken=hush", "jdbc:trino://db"),
        ] {
            let mut secrets = Secrets::default();
            let spec = DatabaseSpec::new(url, [], "source", &mut secrets);
            let whole = spec.secret_properties.get(for_bridge::SECRET_URL).map(|it| secrets.reveal(it).unwrap());
            assert_eq!((&*spec.url, whole), if shown.is_empty() { (url, None) } else { (shown, Some(url)) });
        }
        crate::fuzz::text(&["jdbc:a:é/b@c;pwd=d"], |url| {
            DatabaseSpec::new(url, [], "", &mut Secrets::default()).is_bridged()
        });
    }
}
