//! What `docs/guarantees.md` promises, one fault at a time. `faults` mixes them at random.

mod changed_columns;
mod checkpoints;
mod even_splits;
mod late_rows;
mod limits;
mod open_transactions;
mod parallel_loads;
mod rejects;
mod resuming;
mod retries;
mod round_trips;
mod slow_targets;
mod verify;

use serde_json::Value;

use crate::support::{Database, Running, Workspace, lines};

fn servers() -> [Database; 2] {
    [Database::postgres(), Database::mariadb()]
}

fn start(workspace: &Workspace, tool: &str, login: &str, flags: &str) -> Running {
    workspace.ladle(&format!("{tool} {login} {flags}")).spawn()
}

/// Every JSON value in the files of a folder, in the order of their names.
fn json_in(workspace: &Workspace, folder: &str) -> Vec<Value> {
    let read = |name: String| std::fs::read_to_string(workspace.path(folder).join(name)).unwrap();
    let text: String = workspace.tree(folder).into_iter().map(read).collect();
    serde_json::Deserializer::from_str(&text).into_iter().map(Result::unwrap).collect()
}

/// A user who may read `t`, and gets `rights` besides. It gives the arguments with which `ladle` connects.
fn reader(database: &Database, rights: &str) -> String {
    let name = format!("{}_reader", database.name());
    database.execute(&match database.is_postgres() {
        true => format!("CREATE USER {name} PASSWORD 'ladle'; GRANT SELECT ON t TO {name}"),
        false => {
            format!("CREATE USER {name} IDENTIFIED BY 'ladle'; GRANT SELECT{rights} ON {}.* TO {name}", database.name())
        }
    });
    database.login().replace("--username ladle", &format!("--username {name}"))
}
