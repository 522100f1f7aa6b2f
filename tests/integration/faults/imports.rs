//! Imports under a fault.

use super::plot::{Scenario, Work};
use super::site::{ROWS, Site, compare};
use super::writers::{slowly, while_writing};

/// The writer's transaction number `n` adds the row `ROWS + n`, and sets `v = n` in one of the first rows.
const STEP: usize = 7919;

fn table_after(transactions: usize) -> Vec<String> {
    let mut values = vec![0; ROWS + transactions];
    (1..=transactions).for_each(|n| values[n * STEP % ROWS] = n);
    values.iter().enumerate().map(|(index, v)| format!("{}|{v}", index + 1)).collect()
}

fn check_one_moment(rows: Vec<String>) -> Result<(), String> {
    let highest = rows.iter().filter_map(|row| row.split('|').next()?.parse::<usize>().ok()).max();
    compare(rows, table_after(highest.unwrap_or_default().saturating_sub(ROWS)))
}

/// Another machine appends no rows, which settles whatever it finds.
fn take_over(site: &Site) {
    let import = site.import_on("other", "--table t --columns id,v -m 1 --append --where 'id < 0'").run();
    site.note(&format!("settled elsewhere: {}", import.succeeds().output().contains("was cut off")));
}

/// The folder holds the old snapshot or a new one, whole.
pub fn replace(site: &mut Site) -> Result<(), String> {
    let database = site.database();
    let rows = database.series(ROWS);
    database.execute(&format!("CREATE TABLE t(id int PRIMARY KEY, v int); INSERT INTO t SELECT n, 0 FROM {rows}"));
    let write = format!(
        "INSERT INTO t SELECT max(id) + 1, 0 FROM t;
         UPDATE t SET v = (SELECT n FROM (SELECT max(id) - {ROWS} AS n FROM t) last)
         WHERE id = (SELECT n FROM (SELECT max(id) - {ROWS} AS n FROM t) last) * {STEP} % {ROWS} + 1"
    );
    let line = format!("import {} --table t --columns id,v -m 4 --delete-target-dir {}", site.login(), site.target());
    while_writing(&database, &[slowly(&database, &write, 0.02)], || {
        site.run(&line).succeeds();
        site.measure(&line).succeeds();
        let faulty = site.run_with_fault(&line);
        if site.plot.scenario == Scenario::Takeover {
            take_over(site);
        } else if faulty.code != Some(0) || faulty.output().contains("The run has committed, but") {
            // This settles the last run, and then fails before it can hide what that has left.
            site.run(&line.replace("id,v", "nothing")).fails_with("nothing");
        }
        check_one_moment(site.rows_in_files()?)?;
        site.run(&line).succeeds();
        check_one_moment(site.rows_in_files()?)
    })
}

/// After the last run of a saved job, the folder holds what the table does.
pub fn increments(site: &mut Site, flags: &str) -> Result<(), String> {
    let (database, merges) = (site.database(), site.plot.work == Work::Merge);
    let (id, at, now) = match database.is_postgres() {
        true => ("serial", "timestamptz", "now()"),
        false => ("int AUTO_INCREMENT", "timestamp(6)", "now(6)"),
    };
    database.execute(&format!("CREATE TABLE t(id {id} PRIMARY KEY, v int, at {at} DEFAULT {now})"));
    let add_rows = format!("INSERT INTO t(v) SELECT 0 FROM {}", database.series(ROWS / 4));
    let update =
        |id| if merges { format!("UPDATE t SET v = v + 1, at = {now} WHERE id = {id};") } else { String::new() };
    let change = |id| format!("{} INSERT INTO t(v) VALUES ({id})", update(id));
    let mode = if merges { "lastmodified --check-column at --merge-key id" } else { "append --check-column id" };
    let import =
        format!("{} --table t -m 4 --columns id,v --incremental {mode} {} {flags}", site.login(), site.target());
    site.run(&format!("job -D sqoop.metastore.client.record.password=true --create j -- import {import}")).succeeds();
    database.execute(&add_rows);
    site.run("job --exec j").succeeds();
    // The slow one commits rows whose id and time the quick one has long passed.
    while_writing(&database, &[slowly(&database, &change(1), 0.02), slowly(&database, &change(2), 0.4)], || {
        database.execute(&add_rows);
        site.measure("job --exec j").succeeds();
        database.execute(&add_rows);
        drop(site.run_with_fault("job --exec j"));
        if site.plot.scenario == Scenario::Takeover {
            take_over(site);
        }
        site.run("job --exec j").succeeds();
    });
    site.run("job --exec j").succeeds();
    compare(site.rows_in_files()?, database.rows("SELECT id, v FROM t"))
}
