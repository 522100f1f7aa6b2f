//! Secured daemons, and curl as their users.

use std::collections::HashMap;
use std::fs;

use serde_json::Value;
use ureq::http::{HeaderMap, HeaderName};

pub use crate::daemon::fixture::*;
use crate::support::{Certificates, Hdfs, Invocation, Kdc, Tickets};

/// The settings of Sqoop's security guide. Lines after them replace theirs.
pub fn kerberos_settings(more: &str) -> String {
    let kdc = Kdc::shared();
    format!(
        "org.apache.sqoop.authentication.type=KERBEROS
         org.apache.sqoop.authentication.kerberos.principal=ladle/_HOST@LADLE.TEST
         org.apache.sqoop.authentication.kerberos.keytab={}
         org.apache.sqoop.authentication.kerberos.http.principal=HTTP/_HOST@LADLE.TEST
         org.apache.sqoop.authentication.kerberos.http.keytab={}
         org.apache.sqoop.authentication.kerberos.proxyuser=true
         {more}",
        kdc.keytab("ladle/localhost"),
        kdc.keytab("HTTP/localhost"),
    )
}

pub fn tls_settings() -> String {
    let certificates = Certificates::shared();
    format!("ladle.tls.certificate={}\nladle.tls.key={}\n", certificates.server_pem(), certificates.server_key_pem())
}

/// Not started yet.
pub fn kerberos_daemon(more: &str) -> Daemon {
    let mut daemon = Daemon::prepare(&kerberos_settings(more));
    daemon.environment = vec![("KRB5_CONFIG", Kdc::shared().config()), ("SQOOP2_HOST", "LocalHost".into())];
    daemon
}

impl Daemon {
    pub fn on(mut self, hdfs: &Hdfs) -> Self {
        self.environment.push(("HADOOP_CONF_DIR", hdfs.conf_dir()));
        self
    }

    /// Gives it a `core-site.xml` with these properties.
    pub fn with_hadoop_settings(mut self, properties: Values) -> Self {
        let property = |(name, value): &(&str, &str)| format!("<property name='{name}' value='{value}'/>");
        let properties: String = properties.iter().map(property).collect();
        self.workspace.write("hadoop/core-site.xml", format!("<configuration>{properties}</configuration>"));
        self.environment.push(("HADOOP_CONF_DIR", "hadoop".into()));
        self
    }

    pub fn port(&self) -> &str {
        self.address.split_once(':').unwrap().1
    }

    /// A caller who shows only what these options of curl's give.
    pub fn curl(&self, options: &str) -> Curl {
        let is_tls = fs::read_to_string(self.workspace.path("sqoop.properties")).unwrap().contains(".tls.");
        Curl::to(format!("{}://localhost:{}", if is_tls { "https" } else { "http" }, self.port()), options)
    }

    pub fn user(&self, principal: &str) -> Curl {
        self.curl("").logged_in(principal)
    }

    /// Each line's fields by name.
    pub fn audit(&self) -> Vec<HashMap<String, String>> {
        let field = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
        let fields = |line: &str| line.split('\t').skip(1).map(|text| field(text.split_once('=').unwrap())).collect();
        fs::read_to_string(self.workspace.path("data/logs/audit.log")).unwrap().lines().map(fields).collect()
    }

    /// `fields` is such as `user=alice op=create`.
    #[track_caller]
    pub fn has_audited(&self, fields: &str) {
        let (lines, wanted) = (self.audit(), fields.split(' ').map(|field| field.split_once('=').unwrap()));
        assert!(
            lines.iter().any(|line| wanted.clone().all(|(name, value)| line[name] == value)),
            "{fields} in {lines:#?}"
        );
    }

    /// Nothing that the daemon has written holds the secret.
    #[track_caller]
    pub fn has_not_written(&self, secret: &str) {
        for name in self.workspace.tree("data") {
            let bytes = fs::read(self.workspace.path("data").join(&name)).unwrap_or_default();
            assert!(memchr::memmem::find(&bytes, secret.as_bytes()).is_none(), "{name} holds {secret}");
        }
    }
}

pub struct Curl {
    /// Up to the path.
    pub url: String,
    options: String,
    pub tickets: Tickets,
}

impl Curl {
    pub fn to(url: String, options: &str) -> Self {
        Self {
            url,
            options: format!("--cacert {} {options}", Certificates::shared().ca_pem()),
            tickets: Tickets::none(),
        }
    }

    /// `kinit`, then `curl --negotiate`.
    pub fn logged_in(self, principal: &str) -> Self {
        Self { tickets: Kdc::shared().kinit(principal), ..self.with("--negotiate -u :") }
    }

    pub fn with(self, options: &str) -> Self {
        Self { options: format!("{} {options}", self.options), ..self }
    }

    /// Reaches the same daemon under another host name.
    pub fn by_name(self, host: &str) -> Self {
        let port = self.url.rsplit(':').next().unwrap().to_owned();
        Self { url: self.url.replace("localhost", host), ..self }.with(&format!("--resolve {host}:{port}:127.0.0.1"))
    }

    /// The arguments for a request to `path`, which starts at the root.
    pub fn arguments(&self, method: &str, path: &str, body: &str) -> String {
        let body =
            if body.is_empty() { String::new() } else { format!("--data-raw {}", shlex::try_quote(body).unwrap()) };
        let report = "-w '%{stderr}%{http_code} %{header_json}'";
        format!("-sg --ipv4 {report} {} -X {method} {body} '{}{path}'", self.options, self.url)
    }

    pub fn request(&self, method: &str, path: &str, body: &str) -> Reply {
        reply_of(self.tickets.run("curl", &self.arguments(method, path, body)))
    }

    pub fn version(&self) -> Reply {
        self.call("GET", "version", "")
    }

    /// Who the daemon takes this caller for.
    #[track_caller]
    pub fn name(&self) -> String {
        self.get(&format!("v1/link/{}", self.local_link()))["link"]["creation-user"].as_str().unwrap().to_owned()
    }
}

impl Api for Curl {
    fn call(&self, method: &str, path: &str, body: &str) -> Reply {
        self.request(method, &format!("/sqoop/{path}"), body)
    }

    fn call_api(&self, method: &str, path: &str, body: &str) -> Reply {
        self.request(method, &format!("/api/v1/{path}"), body)
    }
}

/// The status is 0 where curl got no reply.
pub fn reply_of(curl: Invocation) -> Reply {
    let outcome = curl.run();
    let (status, found) = outcome.stderr.split_once(' ').unwrap_or_else(|| panic!("{outcome}"));
    let mut headers = HeaderMap::new();
    for (name, values) in serde_json::from_str::<HashMap<String, Vec<String>>>(found).unwrap() {
        let name: HeaderName = name.parse().unwrap();
        headers.extend(values.iter().map(|value| (name.clone(), value.parse().unwrap())));
    }
    Reply { status: status.parse().unwrap(), headers, text: outcome.stdout }
}

impl Reply {
    /// By the gate, before any route.
    #[track_caller]
    pub fn is_refused(&self, status: u16, text: &str) {
        assert_eq!(self.status, status, "{}", self.text);
        assert_says(&serde_json::from_str::<Value>(&self.text).unwrap()["RemoteException"]["message"], text);
    }

    /// For lack of a right.
    #[track_caller]
    pub fn is_denied(&self, text: &str) {
        self.fails_with("AUTH_0014", text);
    }

    pub fn header(&self, name: &str) -> Vec<&str> {
        self.headers.get_all(name).iter().map(|value| value.to_str().unwrap()).collect()
    }
}

pub fn bearing(header: &str, value: &str) -> String {
    format!("-H {}", shlex::try_quote(&format!("{header}: {value}")).unwrap())
}
