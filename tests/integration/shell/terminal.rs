//! A person at a terminal.

use std::fs;

use crate::security::fixture::*;
use crate::support::{Database, Hdfs, Invocation};

const PROMPT: &str = "sqoop:000> ";

/// Each pair is what to wait for, and the line to type then.
fn typing(daemon: &Daemon, dialog: &[(&str, &str)]) -> Invocation {
    daemon
        .workspace
        .ladle_on_terminal(dialog, "shell")
        .env("SQOOP2_PORT", daemon.port())
        .env("HADOOP_USER_NAME", "alice")
}

#[test]
fn the_five_minute_demo_works_as_it_is_typed() {
    let (daemon, hdfs, database) = (Daemon::start(), Hdfs::shared(), Database::mariadb());
    database.execute(
        "CREATE TABLE sqoop (id int PRIMARY KEY, note text); INSERT INTO sqoop VALUES (1, 'one'), (2, NULL);
         CREATE USER typist IDENTIFIED BY 'typed-hush'; GRANT ALL ON *.* TO typist",
    );
    let (server, url) =
        (format!("set server --host 127.0.0.1 --port {} --webapp sqoop", daemon.port()), database.url());
    let dialog = [
        (PROMPT, &*server),
        (PROMPT, "show version --all"),
        (PROMPT, "help"),
        (PROMPT, "show connector"),
        (PROMPT, "create link -c 2"),
        ("Name: ", "First Link"),
        ("JDBC Driver Class: ", "com.mysql.jdbc.Driver"),
        ("JDBC Connection String: ", &url),
        ("Username: ", "typist"),
        ("Password: ", "typed-hush"),
        ("entry# ", "protocol=tcp"),
        ("protocol = tcp", ""),
        ("Fetch size: ", ""),
        ("Most connections: ", ""),
        ("Quote of names: ", ""),
        ("status OK and persistent id 1", "create link -c 1"),
        ("Name: ", "Second Link"),
        ("HDFS URI: ", &(hdfs.url() + "/")),
        ("Folder of Hadoop's files: ", ""),
        ("entry# ", ""),
        ("status OK and persistent id 2", "show link --all"),
        ("link with id 2 and name Second Link", "create job -f 1 -t 2"),
        ("Name: ", "Sqoopy"),
        ("Schema name: ", database.name()),
        ("Table name: ", "sqoop"),
        ("Table SQL statement: ", ""),
        ("Table column names: ", ""),
        ("Partition column name: ", "id"),
        ("Null value allowed for the partition column: ", ""),
        ("Boundary query: ", ""),
        ("1 : SEQUENCE_FILE", "0"),
        ("8 : CUSTOM", "0"),
        ("Custom compression format: ", ""),
        ("Output directory: ", "/user/alice/projects/typed"),
        ("Extractors: ", "2"),
        ("Loaders: ", "2"),
        ("Check column: ", ""),
        ("Last value: ", ""),
        ("Override null value: ", ""),
        ("Null value: ", ""),
        ("Append mode: ", ""),
        ("Exact format:", ""),
        ("Extra jars: ", ""),
        ("status OK and persistent id 1", "start job -j 1 -s"),
        ("Job executed successfully", "status job -j 1"),
        ("Job executed successfully", "start job -j 1 -s"),
        ("Job executed successfully", "stop job -j 1"),
        ("job 1 is not running", "exit"),
    ];
    let run = daemon.workspace.ladle_on_terminal(&dialog, "shell").env("HADOOP_USER_NAME", "alice").run();
    run.succeeds().says("  [v1]").says("**********").says("Job ID: 1").never_says("typed-hush");
    let read = hdfs.fs("-cat /user/alice/projects/typed/*.txt");
    let mut lines: Vec<_> = read.succeeds().stdout.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["1,'one'", "1,'one'", "2,NULL", "2,NULL"]);
    assert!(!fs::read_to_string(daemon.workspace.path(".ladle_history")).unwrap().contains("typ"));
}

#[test]
fn an_error_is_shown_beside_its_field_and_only_that_is_asked_again() {
    let daemon = Daemon::start();
    daemon.save("POST", "v1/link", &named("taken", link_body(HDFS, &[])));
    let dialog = [
        (PROMPT, "create link -c generic-jdbc-connector"),
        ("Name: ", "taken"),
        ("JDBC Driver Class: ", "?"),
        ("for a driver whose jar", ""),
        ("JDBC Connection String: ", "sqlite:x"),
        ("Username: ", ""),
        ("Password: ", "typed-hush"),
        ("entry# ", "no sign"),
        ("write KEY=VALUE", ""),
        ("Fetch size: ", "many"),
        ("not a whole number", ""),
        ("Most connections: ", ""),
        ("Quote of names: ", ""),
        // The present value is up for editing: Ctrl-A goes to its start.
        ("Error message: give a JDBC URL", "\x01jdbc:"),
        ("another link is called", " too"),
        ("and name taken too", "update link -n 'taken too'"),
        ("Name: ", "\x03"),
        ("Nothing was saved", "show link -n 'taken too'"),
        ("JDBC Connection String: jdbc:sqlite:x", "exit"),
    ];
    typing(&daemon, &dialog).run().succeeds().never_says("typed-hush");
}

#[test]
fn commands_are_completed_and_remembered_but_not_with_a_password() {
    let daemon = Daemon::start();
    let dialog = [
        (PROMPT, "sh\tconn\t--al\t"),
        ("5 connector(s) to show", "create link -c 2 --link-linkConfig-password typed-hush"),
        ("was not saved", "\x04"),
    ];
    typing(&daemon, &dialog).run().succeeds();
    // The up arrow, in another session.
    let dialog = [
        (PROMPT, "\x1b[A"),
        ("5 connector(s) to show", "history"),
        ("0  show connector --all", "history recall 0"),
        ("Connector with id 2", "exit"),
    ];
    typing(&daemon, &dialog).run().succeeds().never_says("typed-hush");
}

#[test]
fn a_terminal_that_edits_nothing_shows_no_password_either() {
    let daemon = Daemon::start();
    let blank = |prompt| (prompt, "");
    let dialog = [
        (PROMPT, "create link -c 2"),
        blank("Name: "),
        blank("Class: "),
        ("String: ", "jdbc:sqlite:x"),
        blank("Username: "),
        ("Password: ", "typed-hush"),
        blank("entry# "),
        blank("size: "),
        blank("connections: "),
        blank("names: "),
        ("persistent id 1", "exit"),
    ];
    typing(&daemon, &dialog).env("TERM", "dumb").run().succeeds().never_says("typed-hush");
}

#[test]
fn answers_can_be_piped_in_and_a_failure_then_ends_the_shell() {
    let daemon = Daemon::start();
    daemon.workspace.write("typed", "create link -c 1\r\npiped\r\nfile:///\n\n\nupdate link -l 1\n\n\n\n\nshow link -l 1\ndelete job -j 1\nshow driver\n");
    let line = format!("-c '\"$0\" shell <typed' {}", env!("CARGO_BIN_EXE_ladle"));
    let run = Invocation::new("sh", &line, &daemon.workspace.path("")).env("SQOOP2_PORT", daemon.port()).run();
    run.fails_with("no job 1").says("name piped (Enabled").says("    HDFS URI: file:///").never_says("Driver specific");
}
