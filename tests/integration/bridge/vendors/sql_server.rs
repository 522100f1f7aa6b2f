//! Microsoft's real driver against `tds.py`, which has the tables and prints what it is sent.

use super::with_driver;
use crate::support::{Invocation, Outcome, Running, Workspace, interpreter, tests_path, wait_until};

/// One of Sqoop's age, the first with `LocalDateTime`, which it fails to give for NULL, and a new one.
const DRIVERS: [&str; 3] = ["mssql-6.4", "mssql-8.2", "mssql-13.2"];
const OLD_AND_NEW: [&str; 2] = [DRIVERS[0], DRIVERS[2]];

struct StandIn {
    workspace: Workspace,
    server: Running,
    url: String,
    driver: &'static str,
}

impl StandIn {
    fn start(driver: &'static str) -> Self {
        let workspace = Workspace::new();
        let script = format!("-X utf8 '{}'", tests_path("integration/bridge/vendors/tds.py").display());
        let server = Invocation::new(interpreter(), &script, &workspace.path("")).spawn();
        wait_until("the stand-in listens", || server.output().contains('\n'));
        let port: u16 = server.output().trim().strip_prefix("port ").unwrap().parse().unwrap();
        Self { workspace, server, url: format!("jdbc:sqlserver://127.0.0.1:{port};encrypt=false"), driver }
    }

    /// In a zone that is not UTC, and that skips 2024-03-10 02:30.
    #[track_caller]
    fn run(&self, tool: &str, flags: &str) -> Outcome {
        let line = format!("{tool} --connect '{}' --username ann --strict {flags}", self.url);
        with_driver(&self.workspace, self.driver, &line).env("TZ", "America/Denver").run()
    }

    #[track_caller]
    fn export(&self, table: &str, rows: &str, flags: &str) -> Outcome {
        self.workspace.write("rows/part", rows);
        self.run("export", &format!("--table {table} --export-dir rows {flags}"))
    }

    /// The parameters of each statement that starts so, as `a|b|NULL`.
    fn sent(&self, start: &str) -> Vec<String> {
        let output = self.server.output();
        let lines = output.lines().filter(|line| line.starts_with(start));
        lines.map(|line| line.split_once(" <- ").unwrap().1.to_owned()).collect()
    }
}

#[test]
fn a_datetimeoffset_keeps_its_offset_both_ways() {
    for server in OLD_AND_NEW.map(StandIn::start) {
        server.run("import", "--table offsets -m 1").succeeds();
        server.workspace.dataset("offsets").has_lines([
            "1,2024-03-01 10:00:00.0000000 +05:30",
            "2,2024-03-01 10:00:00.1234567 -08:00",
            "3,1500-06-01 13:00:00.0000000 +01:00",
            "4,null",
        ]);
        server.workspace.write("offsets/without-offset", "5,2024-07-01 10:00:00.5\n");
        server.run("export", "--table offsets --export-dir offsets").succeeds();
        let mut sent = server.sent("INSERT");
        sent.sort();
        let wanted = [
            "1|2024-03-01T10:00:00.0000000+05:30",
            "2|2024-03-01T10:00:00.1234567-08:00",
            "3|1500-06-01T13:00:00.0000000+01:00",
            "4|NULL",
            "5|2024-07-01T10:00:00.5-06:00",
        ];
        assert_eq!(sent, wanted);
    }
}

#[test]
fn a_datetimeoffset_is_an_instant_in_the_typed_formats() {
    for server in OLD_AND_NEW.map(StandIn::start) {
        server.run("import", "--table offsets -m 1 --format csv --accept time-precision").succeeds();
        server.workspace.dataset("offsets").has_lines([
            "id,at",
            "1,2024-03-01 04:30:00+00:00",
            "2,2024-03-01 18:00:00.123456+00:00",
            "3,1500-06-01 12:00:00+00:00",
            "4,",
        ]);
    }
}

#[test]
fn instants_in_other_formats_fill_a_datetimeoffset() {
    let server = StandIn::start(DRIVERS[2]);
    let formats = ["--format parquet", "--as-avrodatafile --map-column-java at=java.sql.Timestamp"];
    for (before, format) in formats.iter().enumerate() {
        let flags = format!("--table offsets -m 1 --delete-target-dir --accept time-precision {format}");
        server.run("import", &flags).succeeds();
        server.run("export", "--table offsets --export-dir offsets").succeeds();
        let sent = &server.sent("INSERT")[4 * before..];
        assert_eq!([&sent[0], &sent[2]], ["1|2024-03-01T04:30:00+00:00", "3|1500-06-01T12:00:00+00:00"], "{format}");
    }
}

#[test]
fn old_dates_fractions_and_null_are_read_right_by_every_driver() {
    for server in DRIVERS.map(StandIn::start) {
        server.run("import", "--table times -m 1 --format csv --validate").succeeds();
        server.workspace.dataset("times").has_lines([
            "id,at,day,clock",
            "1,0001-01-01 00:00:00,0001-01-01,12:30:00.123456",
            "2,1500-06-01 10:00:00.5,1500-06-01,23:59:59.9999",
            "3,2024-03-10 02:30:00,9999-12-31,00:00:00",
            "4,,,",
        ]);
        // Its COUNT is an int.
        assert_eq!(server.sent("SELECT COUNT_BIG(*) FROM [times]").len(), 1);
    }
}

#[test]
fn times_reach_the_server_with_every_digit_and_day() {
    for server in OLD_AND_NEW.map(StandIn::start) {
        let rows = "1,1582-10-10 01:02:03.000004,1582-10-10,12:30:00.123456\n\
                    2,2024-03-10 02:30:00,0001-01-01,23:59:59.999\n3,null,null,null\n";
        server.export("times", rows, "").succeeds();
        let wanted = [
            "1|1582-10-10T01:02:03.000004|1582-10-10|12:30:00.123456",
            "2|2024-03-10T02:30:00|0001-01-01|23:59:59.999",
            "3|NULL|NULL|NULL",
        ];
        assert_eq!(server.sent("INSERT"), wanted);
    }
}

/// The server reads text as the type of the column that it is compared with. A `datetime2` would not equal it.
#[test]
fn a_datetime_is_sent_back_as_the_key_that_it_was() {
    for server in OLD_AND_NEW.map(StandIn::start) {
        server.run("import", "--table ticks -m 1").succeeds();
        server.workspace.dataset("ticks").has_lines(["2024-01-01 12:00:01.003,1"]);
        server.run("export", "--table ticks --export-dir ticks --update-key k").succeeds();
        assert_eq!(server.sent("UPDATE"), ["1|2024-01-01T12:00:01.003"]);
    }
}

#[test]
fn what_the_server_would_round_or_replace_is_not_sent() {
    let server = StandIn::start(DRIVERS[2]);
    server.export("ticks", "2024-01-01 23:59:59.999,1\n", "").fails_with("end in 0, 3 or 7").says("line 1");
    server.export("minutes", "1,2024-01-01 10:00:45\n", "").fails_with("rounds to the minute");
    server.export("offsets", "1,2024-01-01 10:00:00.12345678Z\n", "").fails_with("--accept time-precision");
    server.export("names", "1,a,a\n2,Жук,a\n", "").fails_with("line 2: column narrow: its character set lacks 'Ж'");
    assert_eq!(server.sent("INSERT"), [""; 0]);

    server.export("names", "1,é€,Жук\n", "").succeeds();
    server.export("ticks", "2024-01-01 10:00:00.0016,1\n", "--accept time-precision").succeeds().says("in 1 row");
    assert_eq!(server.sent("INSERT"), ["1|é€|Жук", "2024-01-01T10:00:00.002|1"]);
}

#[test]
fn without_counts_an_update_is_sent_once() {
    for server in OLD_AND_NEW.map(StandIn::start) {
        let run = server.export("uncounted", "1,5\n2,6\n3,7\n", "--update-key id --accept unmatched-rows");
        run.succeeds().says("in 1 row, the key matches no row").says("Exported 2 records");
        assert_eq!(server.sent("UPDATE"), ["5|1", "6|2", "7|3"]);
    }
}
