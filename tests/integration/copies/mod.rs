//! `ladle copy` and job files: many tables, from one snapshot and in one commit.

mod changed_columns;
mod crashes;
mod databases;
mod folders;
mod from_folders;
mod guards;
mod job_files;
mod lists;
mod masks;
mod merges;
mod partitions;
pub mod related_tables;
mod server;
mod stores;
mod time_zones;
mod types;

use crate::support::{Database, Outcome, Workspace};

/// Each order has a customer.
const SHOP: &str = "
    CREATE TABLE customers(id int PRIMARY KEY, email varchar(40) NOT NULL UNIQUE);
    CREATE TABLE orders(id int PRIMARY KEY, customer int NOT NULL, total decimal(8,2),
                        FOREIGN KEY (customer) REFERENCES customers(id));
    INSERT INTO customers VALUES (1, 'ann@example.com'), (2, 'bob@example.com');
    INSERT INTO orders VALUES (10, 1, 9.25), (11, 2, NULL), (12, 2, 0.75);";

pub fn shop(database: Database) -> Database {
    database.execute(SHOP);
    database
}

/// As the database's own client takes it.
pub fn url(database: &Database) -> String {
    database.url().replace("jdbc:", "").replace("://", "://ladle@")
}

/// With the password where each database's own client looks for it.
#[track_caller]
fn ladle(workspace: &Workspace, line: &str) -> Outcome {
    workspace
        .ladle(line)
        .env("PGPASSWORD", "ladle")
        .env("MYSQL_PWD", "ladle")
        .env("MASK_KEY", "a secret key of some length")
        .run()
}

#[track_caller]
fn copy(workspace: &Workspace, source: &Database, target: &str, flags: &str) -> Outcome {
    ladle(workspace, &format!("copy {} {target} {flags}", url(source)))
}

/// Writes `job.yaml`, in which `more` follows the source and the target, and runs it.
#[track_caller]
fn run_job(workspace: &Workspace, source: &Database, target: &str, more: &str) -> Outcome {
    workspace.write("job.yaml", format!("source: {{url: '{}'}}\ntarget: {{url: '{target}'}}\n{more}\n", url(source)));
    ladle(workspace, "run job.yaml")
}

/// The names in a folder, without hidden ones.
fn listed(workspace: &Workspace, folder: &str) -> Vec<String> {
    let Ok(entries) = std::fs::read_dir(workspace.path(folder)) else { return Vec::new() };
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| !name.starts_with(['.', '_'])).collect();
    names.sort();
    names
}
