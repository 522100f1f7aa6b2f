//! A job into Iceberg under a fault, while another machine appends to its table.

use std::collections::BTreeMap;

use super::plot::Work;
use super::site::{ROWS, Site, compare};
use super::writers::{slowly, while_writing};

/// Each run of the other machine adds so many rows, whose ids are below zero.
const OTHERS_ROWS: usize = 100;

/// Whole runs leave the source's ids without a gap, the sum of `v` at zero, and each of the other's ids equally often.
fn check_is_whole(rows: &[String]) -> Result<(), String> {
    let numbers =
        |row: &String| row.split_once('|').map(|(id, v)| [id, v].map(|it| it.parse::<i64>().unwrap())).unwrap();
    let (own, others): (Vec<_>, Vec<_>) = rows.iter().map(numbers).partition(|[id, _]| *id > 0);
    let mut ids = Vec::from_iter(own.iter().map(|[id, _]| *id));
    ids.sort_unstable();
    if ids.len() < ROWS
        || ids.windows(2).any(|pair| pair[1] != pair[0] + 1)
        || own.iter().map(|[_, v]| v).sum::<i64>() != 0
    {
        return Err(format!("a snapshot has a part of the job's run, with {} rows", own.len()));
    }
    let mut counts = BTreeMap::new();
    others.iter().for_each(|[id, _]| *counts.entry(id).or_insert(0) += 1);
    if counts.values().any(|count| count * OTHERS_ROWS != others.len()) {
        return Err(format!("a snapshot has a part of the other's run, with {} rows", others.len()));
    }
    Ok(())
}

/// A reader can only see a snapshot, so each of them is checked.
pub fn beside_another_writer(site: &mut Site) -> Result<(), String> {
    let database = site.database();
    let (at, now) = if database.is_postgres() { ("timestamptz", "now()") } else { ("datetime(6)", "now(6)") };
    database.execute(&format!(
        "CREATE TABLE t(id int PRIMARY KEY, v int, at {at} DEFAULT {now}); INSERT INTO t(id, v) SELECT n, 0 FROM {};
         CREATE TABLE u AS SELECT 0 - id AS id, v FROM t WHERE id <= {OTHERS_ROWS}",
        database.series(ROWS)
    ));
    let mut write = "INSERT INTO t(id, v) SELECT max(id) + 1, 0 FROM t".to_owned();
    if site.plot.work != Work::Append {
        write += &format!(
            "; DELETE FROM t WHERE id < 2000 AND id = (SELECT * FROM (SELECT min(id) FROM t) first);
             UPDATE t SET v = v + CASE id WHEN {ROWS} THEN 1 ELSE -1 END, at = {now} WHERE id IN (2000, {ROWS})"
        );
    }
    let mode = match site.plot.work {
        Work::Append => "mode: append, watermark: id",
        Work::Merge => "mode: merge, watermark: at",
        _ => "mode: replace",
    };
    let run = site.job_file("job.yaml", None, &format!("{{rows: {{from: t, {mode}, columns: [id, v]}}}}"));
    let other = "--table u --columns id,v -m 1 --append";
    let check = |site: &Site| site.iceberg_snapshots().iter().try_for_each(|rows| check_is_whole(rows));
    site.run(&run).succeeds();
    while_writing(&database, &[slowly(&database, &write, 0.02)], || {
        site.measure(&run).succeeds();
        let mut seen = Ok(());
        drop(site.run_with_fault_and(&run, |site| {
            site.import_beside(other).run().succeeds();
            seen = check(site);
        }));
        let competitor = site.import_beside(other).spawn();
        site.run(&run).succeeds();
        competitor.wait().succeeds();
        seen
    })?;
    site.run(&run).succeeds();
    check(site)?;
    let mut wanted = database.rows("SELECT id, v FROM t");
    if site.plot.work == Work::Append {
        wanted.extend(database.rows("SELECT id, v FROM u UNION ALL SELECT id, v FROM u"));
    }
    compare(site.iceberg_snapshots().pop().unwrap_or_default(), wanted)
}
