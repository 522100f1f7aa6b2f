//! A job file of two related tables under a fault.

use super::plot::{Store, Work};
use super::site::{ROWS, Site, compare};
use super::writers::{slowly, while_writing};
use crate::support::Database;

/// `target` is `None` for folders.
fn rows_of(site: &Site, target: Option<&Database>, table: &str) -> Result<Vec<String>, String> {
    target.map_or_else(|| site.rows_in(table), |target| Ok(target.rows(&format!("SELECT id, v FROM {table}"))))
}

/// Each row of `u` has its parent in `t`, and each row of `t` has a child.
fn check_one_moment(site: &Site, target: Option<&Database>) -> Result<(), String> {
    let ids = |table| -> Result<Vec<String>, String> {
        let rows = rows_of(site, target, table)?;
        Ok(rows.iter().map(|row| row.split('|').next().unwrap_or_default().to_owned()).collect())
    };
    compare(ids("u")?, ids("t")?).map_err(|error| format!("the tables show two moments: {error}"))
}

/// After each run the target shows one moment of the source, and after the last it equals that.
pub fn related_tables(site: &mut Site) -> Result<(), String> {
    let database = site.database();
    let (at, now) = if database.is_postgres() { ("timestamptz", "now()") } else { ("datetime(6)", "now(6)") };
    database.execute(&format!(
        "CREATE TABLE t(id int PRIMARY KEY, v int, at {at} DEFAULT {now});
         CREATE TABLE u(id int PRIMARY KEY, v int, at {at} DEFAULT {now}, FOREIGN KEY (id) REFERENCES t(id));
         INSERT INTO t(id, v) SELECT n, 0 FROM {}; INSERT INTO u SELECT * FROM t",
        database.series(ROWS)
    ));
    let mut write =
        "INSERT INTO t(id, v) SELECT max(id) + 1, 0 FROM u; INSERT INTO u(id, v) SELECT max(id), 0 FROM t".to_owned();
    if site.plot.work != Work::Append {
        write += &format!(
            "; DELETE FROM u WHERE id = (SELECT min(id) FROM t); DELETE FROM t WHERE id < (SELECT min(id) FROM u);
             UPDATE t SET v = v + 1, at = {now} WHERE id = (SELECT max(id) - 100 FROM u)"
        );
    }
    let mode = match site.plot.work {
        Work::Append => "mode: append, watermark: id",
        Work::Merge => "mode: merge, watermark: at",
        _ => "mode: replace",
    };
    // No fault of a store can strike there.
    let target = (site.plot.store == Store::Local && site.plot.rename.is_none()).then(|| site.other_database());
    let target = target.as_ref();
    let run = site.job_file("job.yaml", target, &format!("{{'*': {{{mode}, columns: [id, v]}}}}"));
    // This settles the last run, and then fails before it can hide what that has left.
    let settle = site.job_file("settle.yaml", target, &format!("{{'*': {{{mode}, columns: [nothing]}}}}"));
    site.run(&run).succeeds();
    while_writing(&database, &[slowly(&database, &write, 0.02)], || {
        site.measure(&run).succeeds();
        drop(site.run_with_fault(&run));
        site.run(&settle).fails_with("nothing");
        check_one_moment(site, target)?;
        site.run(&run).succeeds();
        check_one_moment(site, target)
    })?;
    site.run(&run).succeeds();
    compare(rows_of(site, target, "t")?, database.rows("SELECT id, v FROM t"))?;
    check_one_moment(site, target)
}
