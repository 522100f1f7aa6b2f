//! Passwords in the repository.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use base64::prelude::*;
use nix::sys::signal::Signal;

use super::fixture::*;
use crate::support::Database;

const PASSWORD: &str = "sealed-hush-9";
const KEYS: &str = "data/keys/repository.keys";

/// Job 1 runs only if link 1 has kept its password.
fn daemon_with_a_password(user: &str) -> (Daemon, Database) {
    let (daemon, database) = (Daemon::start(), Database::postgres().with_rows(1));
    database.execute(&format!("CREATE USER {user} SUPERUSER PASSWORD '{PASSWORD}'"));
    let url = format!("{}?sslpassword={PASSWORD}", database.url());
    let tables = daemon.link(JDBC, &[("connectionString", &url), ("username", user), ("password", PASSWORD)]);
    daemon.job((tables, &[("tableName", "t")]), (daemon.local_link(), &[("outputDirectory", "out")]), &[]);
    daemon.run(1);
    daemon.has_not_written(PASSWORD);
    (daemon, database)
}

#[test]
fn the_key_is_rotated_by_a_new_line_or_a_password() {
    let (mut daemon, _database) = daemon_with_a_password("rotates");
    assert_eq!(fs::metadata(daemon.workspace.path(KEYS)).unwrap().permissions().mode() & 0o777, 0o600);
    let (old, new) = (fs::read_to_string(daemon.workspace.path(KEYS)).unwrap(), BASE64_STANDARD.encode([7; 32]));
    daemon.end_with(Signal::SIGTERM).succeeds();
    let sealed_before = daemon.sql("SELECT value FROM link_inputs LIMIT 1");
    fs::remove_file(daemon.workspace.path(KEYS)).unwrap();
    daemon.invocation().run().fails_with("Restore it from a backup");
    daemon.workspace.write(KEYS, &new);
    daemon.invocation().run().fails_with("Put the old key back").says("chmod 600");

    let sqoop = "org.apache.sqoop.security.repo_encryption";
    for (keys, settings) in [
        (format!("\u{feff}# new\r\n {new} \r\n\r\n{old}"), String::new()),
        (new.clone(), format!("{sqoop}.enabled=true\n{sqoop}.password=first-phrase")),
        (
            old.clone(),
            format!("{sqoop}.password_generator=echo second-phrase\nladle.repository.old_password=first-phrase"),
        ),
        (old, format!("{sqoop}.password=second-phrase")),
    ] {
        daemon.workspace.write(KEYS, keys);
        daemon.configure(&settings);
        daemon.restarted().run(1);
    }
    [PASSWORD, "-phrase", sealed_before.trim()].iter().for_each(|secret| daemon.has_not_written(secret));
}

#[test]
fn an_altered_or_moved_value_is_noticed() {
    let (mut daemon, _database) = daemon_with_a_password("tampers");
    daemon.sql("UPDATE link_inputs SET value = (SELECT value FROM link_inputs WHERE name LIKE '%password') WHERE name LIKE '%username'");
    daemon.call("GET", "v1/link/1", "").fails_with("CORE_0000", "has been altered");
    daemon.end_with(Signal::SIGTERM).succeeds();
    daemon.invocation().run().fails_with("no key opens link 1 linkConfig.username");
}

#[test]
fn an_input_that_is_not_encrypted_is_refused() {
    let (mut daemon, _database) = daemon_with_a_password("planted");
    // Whoever can write the repository, and has no key, must not be able to send the link's password elsewhere.
    daemon.sql(
        "UPDATE link_inputs SET value = json_quote('jdbc:postgresql://127.0.0.1:1/elsewhere')
         WHERE link_id = 1 AND name = 'linkConfig.connectionString'",
    );
    daemon.start_job(1).fails_with("CORE_0000", "has been altered");
    daemon.end_with(Signal::SIGTERM).succeeds();
    daemon.invocation().run().fails_with("link 1 linkConfig.connectionString");
}

#[test]
fn a_repository_from_before_the_first_release_is_refused_and_left_as_it_is() {
    let (mut daemon, _database) = daemon_with_a_password("outdated");
    daemon.end_with(Signal::SIGTERM).succeeds();
    daemon.sql(
        "DELETE FROM __diesel_schema_migrations; INSERT INTO __diesel_schema_migrations (version) VALUES ('0001')",
    );
    daemon.invocation().run().fails_with("older than any release");
    assert_eq!(daemon.sql("SELECT version FROM __diesel_schema_migrations"), "0001\n");
}
