//! The URLs of a HiveServer2 that clusters hand out.

use std::io::Read;
use std::net::TcpListener;

use nix::sys::signal::Signal;

use super::Scene;
use crate::security::fixture::{Api, kerberos_daemon, rows_written};
use crate::support::{Certificates, Database, Hive, Invocation, Kdc, StoreType, Tickets, free_port};

const ROW: &str = "CREATE TABLE t AS SELECT 1 AS id";
const ANN: &str = "--hs2-user ann --hs2-password hush";
const HTTP: &str = "transportMode=http;httpPath=cliservice";
const DISCOVERY: &str = "serviceDiscoveryMode=zooKeeper;zooKeeperNamespace";
const PRINCIPAL: &str = "principal=hive/_HOST@LADLE.TEST";

fn trusting(store_type: StoreType) -> String {
    format!("sslTrustStore={};trustStorePassword=changeit", Certificates::shared().trust_store(store_type))
}

/// `{down}` is an address at which nothing listens.
fn url(scene: &Scene, rest: &str) -> String {
    format!("jdbc:hive2://{}", scene.hive.with_addresses(rest)).replace("{down}", &format!("localhost:{}", free_port()))
}

/// Logs in and runs a statement, and spares the MapReduce job of an INSERT.
fn create(scene: &Scene, rest: &str, flags: &str) -> Invocation {
    let table = format!("{{h}}_{}", Hive::new_name());
    scene
        .ladle("create-hive-table", &format!("--table t --hive-table {table} --hs2-url '{}' {flags}", url(scene, rest)))
}

fn import(scene: &Scene, rest: &str, flags: &str) -> Invocation {
    scene.ladle(
        "import",
        &format!("--table t -m 1 --hive-import --hive-table {{h}} --hs2-url '{}' {flags}", url(scene, rest)),
    )
}

#[test]
fn zookeeper_leads_to_a_server_behind_https_which_inserts_the_rows() {
    let scene = Scene::on_cluster(ROW);
    let rest = format!("{{down}},{{zk}}/default;{DISCOVERY}=tls;transportMode=http;{}", trusting(StoreType::Jks));
    import(&scene, &rest, ANN).run().succeeds().never_says("hush").never_says("changeit").never_says("no effect");
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["1"]);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn every_transport_is_reached_by_its_address_and_through_zookeeper() {
    let (scene, certificates) = (Scene::on_cluster(ROW), Certificates::shared());
    let (jks, pkcs12) = (trusting(StoreType::Jks), trusting(StoreType::Pkcs12));
    let zookeeper_tls = format!(
        "zooKeeperSSLEnable=true;zooKeeperTruststoreLocation={};zooKeeperKeystoreLocation={};zooKeeperKeystorePassword=changeit",
        certificates.trust_store(StoreType::Jks),
        certificates.key_store(StoreType::Pkcs12)
    );
    let urls = [
        ("{down},{binary}/default".to_owned(), ""),
        (format!("{{down}},{{http}}/default;{HTTP};ssl=false"), ANN),
        ("{http}/;ssl=false?hive.server2.transport.mode=http;hive.server2.thrift.http.path=cliservice".to_owned(), ANN),
        (format!("{{tls}}/default;ssl=true;{jks}"), ANN),
        (format!("{{tls}}/default;ssl=true;sslTrustStore={}", certificates.trust_store(StoreType::Jks)), ANN),
        (format!("{{https}}/default;{HTTP};ssl=true;{pkcs12};trustStoreType=PKCS12"), ANN),
        ("{zk}/;serviceDiscoveryMode=zooKeeper".to_owned(), ""),
        (format!("{{zk}}/;{DISCOVERY}=http;ssl=false"), ANN),
        (format!("{{zk}}/;{DISCOVERY}=tls;{jks}"), ANN),
        (format!("{{zk-tls}}/;{DISCOVERY}=hiveserver2;{zookeeper_tls}"), ""),
    ];
    for (rest, flags) in &urls {
        create(&scene, rest, flags).run().succeeds().says("HiveServer2: CREATE TABLE");
    }
    assert_eq!(scene.rows("SHOW TABLES LIKE '{h}_%'").len(), urls.len());
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_wrong_url_or_login_says_what_to_change() {
    let scene = Scene::on_cluster(ROW);
    let stranger = format!("ssl=true;sslTrustStore={}", Certificates::shared().unrelated_ca_pem());
    let wrong = "--hs2-user ann --hs2-password wrong";
    let jks = trusting(StoreType::Jks);
    for (rest, flags, cause) in [
        (format!("{{http}}/;{HTTP}"), ANN, "in clear. Put ssl=true into the URL"),
        (format!("{{zk}}/;{DISCOVERY}=http"), ANN, "in clear. Put ssl=true into the URL"),
        (format!("{{http}}/;{HTTP};ssl=false"), wrong, "401 Unauthorized. Check the user and the password"),
        (format!("{{tls}}/;ssl=true;{jks}"), wrong, "cannot log in"),
        ("{http}/;transportMode=http;httpPath=other;ssl=false".to_owned(), ANN, "Check the URL's httpPath"),
        (format!("{{https}}/;{HTTP};{stranger}"), ANN, "UnknownIssuer"),
        (format!("{{tls}}/;{stranger}"), ANN, "UnknownIssuer"),
        (format!("{{https}}/;{HTTP};ssl=true;{}", jks.replace("changeit", "wrong")), ANN, "Check the store's password"),
        (format!("{{binary}}/;{HTTP}"), "", "Check the URL's port, transportMode and ssl"),
        (format!("{{zk}}/;{DISCOVERY}=other"), "", "no HiveServer2 has registered under \"/other\""),
        (format!("{{zk}}/;{DISCOVERY}=http;transportMode=binary"), "", "has a port for the URL's transportMode"),
        (format!("{{http}}/;{DISCOVERY}=http"), "", "cannot ask ZooKeeper"),
        ("{zk}/;serviceDiscoveryMode=zooKeeperHA".to_owned(), "", "serviceDiscoveryMode cannot be \"zooKeeperHA\""),
    ] {
        create(&scene, &rest, flags).run().fails_with(cause).never_says("hush");
    }
    let by_address = url(&scene, &format!("{{https}}/;{HTTP};ssl=true;{jks}")).replace("localhost", "127.0.0.1");
    create(&scene, by_address.trim_start_matches("jdbc:hive2://"), ANN).run().fails_with("not valid for name");
    assert_eq!(scene.rows("SHOW TABLES LIKE '{h}_%'"), [""; 0]);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_stop_ends_the_wait_for_a_silent_http_port() {
    let scene = Scene::on_cluster(ROW);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let run = import(&scene, &format!("{}/;{HTTP}", silent.local_addr().unwrap()), "").spawn();
    let (mut connection, _) = silent.accept().unwrap();
    connection.read_exact(&mut [0; 4]).unwrap();
    run.signal(Signal::SIGTERM);
    run.wait().says("stopped");
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_ticket_opens_every_transport() {
    let (scene, kdc) = (Scene::on(Hive::cluster_with_kerberos(), Database::postgres(), ROW), Kdc::shared());
    let run = |invocation: Invocation, tickets: &Tickets| {
        invocation.env("HADOOP_CONF_DIR", scene.hive.conf_dir()).envs(tickets.environment()).run()
    };
    let (alice, proxy, jks) = (kdc.kinit("alice"), kdc.kinit("ladle/localhost"), trusting(StoreType::Jks));
    let urls = [
        format!("{{https}}/;{HTTP};{PRINCIPAL};ssl=true;{jks}"),
        format!("{{tls}}/;{PRINCIPAL};ssl=true;{jks}"),
        format!("{{zk}}/;{DISCOVERY}=hiveserver2"),
        format!("{{zk}}/;{DISCOVERY}=http"),
    ];
    for rest in &urls {
        run(create(&scene, rest, ""), &alice).succeeds();
    }
    assert_eq!(scene.rows("SHOW TABLES LIKE '{h}_%'").len(), urls.len());
    run(create(&scene, &format!("{{http}}/;{HTTP}"), ""), &alice)
        .fails_with("If it wants Kerberos, give its principal");

    let http = format!("{{http}}/;{HTTP};{PRINCIPAL}");
    run(import(&scene, &http, "").env("HADOOP_PROXY_USER", "alice"), &proxy).succeeds();
    run(import(&scene, &format!("{http};hive.server2.proxy.user=bob"), ""), &proxy).fails_with("bob");
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["1"]);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn the_daemon_shows_its_ticket_only_under_the_sites_node_of_zookeeper() {
    let scene = Scene::on(Hive::cluster_with_kerberos(), Database::postgres(), ROW);
    let usual = url(
        &scene,
        &format!("{{zk}}/;{DISCOVERY}=tls;transportMode=http;sslTrustStore={}", Certificates::shared().ca_pem()),
    );
    let site = std::fs::read_to_string(scene.hive.conf_dir().join("hive-site.xml")).unwrap();
    let property = format!("<property><name>ladle.hs2.url</name><value>{usual}</value></property></configuration>");
    scene.workspace.write("conf/hive-site.xml", site.replace("</configuration>", &property));
    let mut daemon = kerberos_daemon(&format!("ladle.local.roots={}", scene.workspace.path("").display()));
    daemon.environment.push(("HADOOP_CONF_DIR", scene.hive.conf_dir()));
    daemon.environment.push(("HIVE_CONF_DIR", scene.workspace.path("conf")));
    let daemon = daemon.started();
    let alice = daemon.user("alice");
    scene.rows("CREATE TABLE {h} (id int) STORED AS ORC TBLPROPERTIES ('transactional' = 'true')");
    let (from, to) = (alice.database_link(&scene.database), alice.link(10, &[]));
    let job = alice.job((from, &[("tableName", "t")]), (to, &[("tableName", &scene.name)]), &[]);
    alice.start_job(job).ok();
    assert_eq!(rows_written(&alice.outcome(job)), 1);
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["1"]);

    let other_trust =
        usual.replace(&Certificates::shared().ca_pem(), &scene.workspace.path("ca.pem").display().to_string());
    std::fs::copy(Certificates::shared().ca_pem(), scene.workspace.path("ca.pem")).unwrap();
    for other in [url(&scene, &format!("{{zk}}/;{DISCOVERY}=http")), format!("{usual};ssl=false"), other_trust] {
        let link = crate::daemon::fixture::link_body(10, &[("server", &other)]);
        let refusal = alice.save("POST", "v1/link", &link).to_string();
        assert!(refusal.contains("only to the HiveServer2 of ladle.hs2.url"), "{other}: {refusal}");
    }
}
