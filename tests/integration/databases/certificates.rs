//! Certificates as the databases' own manuals make them: of X.509 version 1, and with the host in the common name.

use crate::support::{Database, Invocation, Outcome, OwnServer, Workspace};

/// Fills the workspace with `ca.pem`, `server.pem` and `client.pem`, which have `extensions` if there are any.
fn certify(extensions: &str) -> Workspace {
    let workspace = Workspace::new();
    let openssl = |line: &str| Invocation::new("openssl", line, &workspace.path("")).run().succeeds().output();
    for name in ["ca", "other"] {
        openssl(&format!(
            "req -x509 -newkey rsa:2048 -nodes -days 7 -subj /CN=root -keyout {name}.key -out {name}.pem"
        ));
    }
    workspace.write("extensions", extensions);
    for (file, name) in [("server", "localhost"), ("client", "ladle_cert")] {
        openssl(&format!("req -newkey rsa:2048 -nodes -subj /CN={name} -keyout {file}.key -out {file}.csr"));
        let options = if extensions.is_empty() { "" } else { "-extfile extensions" };
        openssl(&format!(
            "x509 -req -sha384 -in {file}.csr -days 7 -CA ca.pem -CAkey ca.key {options} -out {file}.pem"
        ));
    }
    let version = if extensions.is_empty() { "Version: 1" } else { "Version: 3" };
    assert!(openssl("x509 -in server.pem -noout -text").contains(version));
    workspace
}

fn count(workspace: &Workspace, database: &Database, host: &str, properties: &str) -> Outcome {
    let url = database.url().replace("127.0.0.1", host);
    workspace.run(&format!("eval --connect '{url}?password=ladle&{properties}' -e 'SELECT count(*) + 40 FROM t'"))
}

#[test]
fn postgres_takes_what_psql_takes() {
    let (usual, old): (&[&str], &[&str]) = (&[], &["-c", "ssl_max_protocol_version=TLSv1.2"]);
    let has_protocol_setting = Database::postgres().version()[0] >= 12;
    for (extensions, options) in
        [("", usual), ("", if has_protocol_setting { old } else { usual }), ("basicConstraints=CA:FALSE", usual)]
    {
        let workspace = certify(extensions);
        let server = OwnServer::of("postgresql", options).with_certificates(&workspace.path(""));
        let database = server.database().with_rows(2);
        let run = |host, properties: &str| count(&workspace, &database, host, &format!("user=ladle_tls&{properties}"));
        run("127.0.0.1", "").succeeds().says("42");
        run("127.0.0.1", "sslmode=verify-ca&sslrootcert=ca.pem").succeeds().says("42");
        run("localhost", "sslmode=verify-full&sslrootcert=ca.pem").succeeds().says("42");
        run("localhost", "sslmode=verify-ca&sslrootcert=other.pem").fails_with("certificate");
        run("127.0.0.1", "sslmode=verify-full&sslrootcert=ca.pem").fails_with("only valid for localhost");
        let with_own = "user=ladle_cert&sslmode=require&sslcert=client.pem&sslkey=client.key";
        count(&workspace, &database, "localhost", with_own).succeeds().says("42");
        if has_protocol_setting {
            run("localhost", "channelBinding=require").succeeds().says("42");
        }
    }
}

#[test]
fn mysql_takes_them_too() {
    let workspace = certify("");
    let server = OwnServer::of("mariadb", &[]).with_certificates(&workspace.path(""));
    let database = server.database().with_rows(2);
    let run = |properties: &str| count(&workspace, &database, "localhost", &format!("user=ladle_tls&{properties}"));
    run("").succeeds().says("42");
    run("sslMode=VERIFY_IDENTITY&serverSslCert=ca.pem").succeeds().says("42");
    run("sslMode=VERIFY_CA&serverSslCert=other.pem").fails_with("certificate");
}

#[test]
fn a_certificate_with_other_names_is_not_valid_for_its_common_name() {
    let workspace = certify("subjectAltName=DNS:elsewhere.test");
    let server = OwnServer::postgres().with_certificates(&workspace.path(""));
    let properties = "user=ladle_tls&sslmode=verify-full&sslrootcert=ca.pem";
    count(&workspace, &server.database(), "localhost", properties).fails_with("elsewhere.test");
}
