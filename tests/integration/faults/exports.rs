//! Exports under a fault.

use super::plot::Work;
use super::site::{ROWS, Site, compare};
use super::writers::{slowly, while_writing};

/// The table holds every row or none, and a scheduler that tries again until it is told of a commit repeats none.
pub fn export(site: &mut Site) -> Result<(), String> {
    let (database, work) = (site.database(), site.plot.work);
    let (key, flags) = match work {
        Work::Upsert => ("UNIQUE", "--update-key id --update-mode allowinsert"),
        Work::InsertInParallel if site.plot.seed.is_multiple_of(2) => ("", "--writers 3"),
        Work::InsertInParallel => ("", "--writers 3 --two-phase-commit"),
        _ => ("", ""),
    };
    database.execute(&format!("CREATE TABLE t(id int {key}, v int)"));
    let all: Vec<_> = (1..=ROWS).map(|id| format!("{id}|7")).collect();
    let files = all.chunks(ROWS / 4).map(|rows| rows.join("\n").replace('|', ","));
    let line = format!("export {} --table t {flags} {}", site.login(), site.input(files));
    site.measure(&line).succeeds();
    database.execute("DELETE FROM t WHERE id > 1000; UPDATE t SET v = 0");
    if work != Work::Upsert {
        database.execute("DELETE FROM t");
    }
    let rows = || database.rows("SELECT id, v FROM t WHERE id > 0");
    let before = rows();
    while_writing(&database, &[slowly(&database, "INSERT INTO t VALUES (NULL, 0)", 0.02)], || {
        let faulty = site.run_with_fault(&line);
        let mut is_committed = faulty.output().contains("Exported ");
        // Between the commits of its writers, the table has the rows of some.
        if is_committed || !flags.contains("--two-phase-commit") {
            compare(rows(), all.clone())
                .or_else(|error| if is_committed { Err(error) } else { compare(rows(), before) })?;
        }
        if !is_committed {
            let again = site.run(&line);
            is_committed = again.code == Some(0) || again.output().contains("it committed its");
            // MariaDB's proof of a commit does not outlast a crash. The rows are compared all the same.
            is_committed |= database.is_mariadb() && again.output().contains("may have committed");
            assert!(is_committed, "{faulty}\n{again}");
        }
        compare(rows(), all)
    })?;
    // A kill between the last log line and the exit leaves a journal for the next run.
    drop(site.run(&format!("{line} --columns nothing")));
    Ok(())
}
