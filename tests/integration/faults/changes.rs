//! A job in the mode changes under random transactions and DDL, while Ladle, its connections or its source are killed.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use nix::sys::signal::Signal;

use crate::changes::{Mirror, Target};
use crate::support::{Database, OwnServer, seeds};

const ROUNDS: usize = 2;
const ACCOUNTS: usize = 20;
/// Money only moves between the first two, and `events` has no key.
const TABLES: [&str; 4] = ["debits", "credits", "things", "events"];

fn create_tables(source: &Database) {
    let accounts = source.series(ACCOUNTS);
    source.execute(&format!(
        "CREATE TABLE debits(id int PRIMARY KEY, amount int); INSERT INTO debits SELECT n, 0 FROM {accounts};
         CREATE TABLE credits(id int PRIMARY KEY, amount int); INSERT INTO credits SELECT n, 0 FROM {accounts};
         CREATE TABLE things(id int PRIMARY KEY, v int, large text); CREATE TABLE events(v int);"
    ));
    if source.is_postgres() {
        source.execute("ALTER TABLE events REPLICA IDENTITY FULL; ALTER TABLE things ALTER large SET STORAGE EXTERNAL");
    }
}

/// It may fail, as on a key that is taken.
fn statement(random: &mut Rng) -> String {
    let [id, other] = [(); 2].map(|()| random.usize(1..=ACCOUNTS));
    let value = random.u16(..);
    match random.u8(..20) {
        0..5 => format!(
            "UPDATE debits SET amount = amount - {value} WHERE id = {id}; UPDATE credits SET amount = amount + {value} WHERE id = {other}"
        ),
        5..9 => format!(
            "DELETE FROM things WHERE id = {id}; INSERT INTO things(id, v, large) VALUES ({id}, 0, repeat('{value}', {}))",
            [1, 2000][random.usize(..2)]
        ),
        9..12 => format!("UPDATE things SET v = {value} WHERE id BETWEEN {id} AND {id} + 3"),
        12..14 => format!(
            "DELETE FROM things WHERE id = {other} AND id <> {id}; UPDATE things SET id = {other} WHERE id = {id}"
        ),
        14 => format!("DELETE FROM things WHERE id = {id}"),
        15 => "SAVEPOINT s; DELETE FROM debits; INSERT INTO events VALUES (-1); ROLLBACK TO s".to_owned(),
        16 if random.u8(..8) == 0 => format!("DELETE FROM events WHERE v < {value}"),
        _ => format!("INSERT INTO events VALUES ({value})"),
    }
}

fn ddl(source: &Database, random: &mut Rng) -> String {
    let [column, other] = [(); 2].map(|()| format!("c{}", random.u8(..3)));
    let kind = ["bigint", "int", "varchar(20)"][random.usize(..3)];
    match random.u8(..6) {
        0 | 1 => format!("ALTER TABLE things ADD {column} int DEFAULT {}", random.u8(..)),
        2 => format!("ALTER TABLE things DROP {column}"),
        3 => format!("ALTER TABLE things RENAME COLUMN {column} TO {other}"),
        4 if source.is_postgres() => format!("ALTER TABLE things ALTER v TYPE {kind} USING v::{kind}"),
        4 => format!("ALTER TABLE things MODIFY v {kind}"),
        _ => format!("TRUNCATE {}", ["things", "events"][random.usize(..2)]),
    }
}

fn write_until(is_done: &AtomicBool, source: &Database, mut random: Rng) {
    let mut session = source.session();
    while !is_done.load(Relaxed) {
        let statements = Vec::from_iter((0..random.usize(1..4)).map(|_| statement(&mut random))).join("; ");
        let sql = match random.u8(..60) {
            0 => ddl(source, &mut random),
            1..6 => format!("BEGIN; {statements}; ROLLBACK"),
            _ => format!("BEGIN; {statements}; COMMIT"),
        };
        if session.try_execute(&sql).is_err() {
            session = source.session();
        }
        std::thread::sleep(Duration::from_millis(random.u64(..10)));
    }
}

/// Also after a panic.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn play(seed: u64, server: &OwnServer) {
    let mut random = Rng::with_seed(seed);
    let source = server.logged_database();
    create_tables(&source);
    let mirror = Mirror::with(&source, Target::of_kind(seed as usize), "changes: {commit_seconds: 1}");
    for _ in 0..ROUNDS {
        let is_done = AtomicBool::default();
        let output = std::thread::scope(|scope| {
            for random in [random.fork(), random.fork()] {
                scope.spawn(|| write_until(&is_done, &source, random));
            }
            let _ends_the_writers = SetOnDrop(&is_done);
            let mut output = String::new();
            for _ in 0..2 {
                let running = mirror.ladle("run job.yaml --follow").spawn();
                std::thread::sleep(Duration::from_millis(random.u64(..500)));
                match random.u8(..30) {
                    0 => server.crash_and_restart(),
                    1..10 => source.end_other_connections(),
                    _ => {}
                }
                std::thread::sleep(Duration::from_millis(random.u64(..100)));
                running.signal(Signal::SIGKILL);
                output += &running.wait().output();
            }
            output
        });
        assert!(!output.contains("--resync") && !output.contains("internal error"), "{output}");
        if let Target::Database(target) = &mirror.target
            && let Ok(sum) =
                target.try_rows("SELECT sum(amount) FROM (SELECT * FROM debits UNION ALL SELECT * FROM credits) a")
        {
            assert!(sum == ["0"] || sum == ["NULL"], "the tables show different moments: {sum:?}");
        }
        mirror.catch_up();
        mirror.assert_equal(&TABLES);
    }
}

fn play_all(server: &OwnServer) {
    for seed in seeds("CHANGE_SEEDS", Target::KINDS) {
        println!("seed {seed}");
        play(seed, server);
    }
}

#[test]
fn the_target_equals_postgresql_after_each_catch_up() {
    play_all(&OwnServer::postgres_with_log());
}

#[test]
fn the_target_equals_mysql_after_each_catch_up() {
    play_all(&OwnServer::mariadb_with_log());
}
