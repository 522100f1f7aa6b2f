//! A target that stands still holds the reader back.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::json;

use crate::support::{Database, Gate, Relay, Workspace, wait_until};

#[test]
fn no_more_is_read_than_the_sockets_hold() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute(
        "CREATE VIEW large AS SELECT id, repeat('x', 20000) AS note FROM generate_series(1, 10000) id;
         CREATE TABLE t(id int, note text)",
    );
    let gate = Gate::close(&database, 1).before_insert("t");
    let read = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&read);
    let relay = Relay::start(database.port(), move |chunk| {
        counter.fetch_add(chunk.bytes.len(), SeqCst);
        true
    });
    let at = |url: String| json!({ "url": url, "properties": { "user": "ladle", "password": "ladle" } });
    let rows = json!({ "kind": "table", "table": { "name": "large" } });
    let spec = json!({
        "source": { "kind": "database", "database": at(relay.url(&database)), "rows": rows },
        "sink": { "kind": "database", "database": at(database.url()), "table": { "name": "t" } },
        "parallelism": { "splits": 1, "connections": 1 },
    });
    workspace.write("spec.json", spec.to_string());
    let run = workspace.ladle("run spec.json").spawn();
    gate.await_query();
    wait_until("the reader rests", || {
        let before = read.load(SeqCst);
        std::thread::sleep(Duration::from_millis(500));
        read.load(SeqCst) == before
    });
    assert!(read.load(SeqCst) < 100_000_000, "it has read {read:?} of 200 MB");
    drop(gate);
    run.wait().succeeds();
    assert_eq!(database.rows("SELECT sum(length(note)) FROM t"), ["200000000"]);
}
