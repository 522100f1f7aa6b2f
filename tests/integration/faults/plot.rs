//! What a seed stands for.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scenario {
    /// One machine runs, and recovers.
    Alone,
    /// Three machines import into one folder.
    Competing,
    /// Another machine is the first to come after the fault.
    Takeover,
    /// A saved job reads a replica that lags, while the primary has open transactions.
    Replica,
    /// A job file copies two related tables.
    Job,
    /// A job file loads Iceberg tables, while another machine appends to one of them and a reader looks on.
    Iceberg,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// `kill -9` of the command, or of the daemon that does its run.
    Kill,
    /// The command is frozen until the competing runs have ended, or wait for it.
    Freeze,
    EndConnections,
    RestartDatabase,
    RestartNameNode,
    Cut,
    Stall,
    FillDisk,
    /// The table is reloaded, rewritten or swapped.
    Ddl,
}

/// Seeds take these in turn. A kill leaves the most to do, so it gets more of them.
pub const CASES: &[(Scenario, Fault)] = &[
    (Scenario::Alone, Fault::Kill),
    (Scenario::Competing, Fault::Kill),
    (Scenario::Alone, Fault::EndConnections),
    (Scenario::Takeover, Fault::Kill),
    (Scenario::Alone, Fault::RestartDatabase),
    (Scenario::Alone, Fault::Ddl),
    (Scenario::Competing, Fault::Freeze),
    (Scenario::Alone, Fault::Kill),
    (Scenario::Alone, Fault::RestartNameNode),
    (Scenario::Takeover, Fault::Kill),
    (Scenario::Alone, Fault::Cut),
    (Scenario::Replica, Fault::Kill),
    (Scenario::Competing, Fault::Cut),
    (Scenario::Alone, Fault::Stall),
    (Scenario::Alone, Fault::Ddl),
    (Scenario::Alone, Fault::Kill),
    (Scenario::Alone, Fault::FillDisk),
    (Scenario::Replica, Fault::Cut),
    (Scenario::Competing, Fault::Freeze),
    (Scenario::Job, Fault::Kill),
    (Scenario::Job, Fault::Cut),
    (Scenario::Iceberg, Fault::Kill),
    (Scenario::Iceberg, Fault::Cut),
    (Scenario::Iceberg, Fault::Freeze),
    (Scenario::Iceberg, Fault::Kill),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Work {
    Replace,
    Append,
    Merge,
    Insert,
    InsertInParallel,
    Upsert,
}

pub const IMPORTS: [Work; 3] = [Work::Replace, Work::Append, Work::Merge];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Store {
    Local,
    Hdfs,
    S3,
}

#[derive(Debug, Clone)]
pub struct Plot {
    pub seed: u64,
    pub scenario: Scenario,
    pub fault: Fault,
    pub work: Work,
    pub is_postgres: bool,
    pub store: Store,
    pub uses_daemon: bool,
    pub format: &'static str,
    /// Whether only the traffic of the commit counts for the moment.
    pub strikes_in_the_commit: bool,
    /// The share of a whole run's traffic that passes before the fault.
    pub moment: f64,
    /// Lets a kill or a full disk also come after the last of it, while local files are published.
    pub delay_micros: u64,
    /// Strikes at this rename of a commit on the local disk, in place of the moment.
    pub rename: Option<usize>,
}

impl Plot {
    pub fn of_seed(seed: u64) -> Self {
        use Work::*;
        let mut random = fastrand::Rng::with_seed(seed);
        let (scenario, fault) = CASES[seed as usize % CASES.len()];
        let work = match (scenario, fault) {
            (_, Fault::Ddl) => Replace,
            (Scenario::Alone, _) => {
                random.choice([Replace, Replace, Append, Append, Merge, Insert, InsertInParallel, Upsert]).unwrap()
            }
            (Scenario::Replica, _) => random.choice([Append, Merge]).unwrap(),
            _ => random.choice(IMPORTS).unwrap(),
        };
        let store = match fault {
            Fault::RestartNameNode => Store::Hdfs,
            Fault::FillDisk => Store::Local,
            // A request to S3 has five minutes.
            Fault::Stall => random.choice([Store::Local, Store::Hdfs]).unwrap(),
            _ => random.choice([Store::Local, Store::Hdfs, Store::S3]).unwrap(),
        };
        let can_use_daemon = scenario == Scenario::Alone
            && !matches!(work, Append | Merge)
            && fault != Fault::FillDisk
            && store != Store::S3;
        let is_about_commits = matches!(scenario, Scenario::Competing | Scenario::Takeover)
            || (matches!(scenario, Scenario::Job | Scenario::Iceberg) && random.bool());
        let strikes_in_the_commit = is_about_commits && store != Store::Local && random.u8(..4) > 0;
        let strikes_at_a_rename = is_about_commits && store == Store::Local && fault != Fault::Cut;
        let renames = if work == Append || scenario == Scenario::Iceberg { 5 } else { 12 };
        Self {
            seed,
            scenario,
            fault,
            work,
            is_postgres: random.bool(),
            store,
            uses_daemon: can_use_daemon && random.u8(..3) == 0,
            format: match scenario {
                Scenario::Iceberg => "--format iceberg",
                _ => random.choice(["", "-z", "--format parquet", "--format avro"]).unwrap(),
            },
            strikes_in_the_commit,
            // In a whole run, late moments are likelier: logins fill the start, and the commit is at the end.
            moment: if strikes_in_the_commit || fault == Fault::Ddl { random.f64() } else { random.f64().sqrt() },
            delay_micros: random.u64(..20_000) * u64::from(random.bool()),
            rename: strikes_at_a_rename.then(|| random.usize(1..=renames)),
        }
    }
}
