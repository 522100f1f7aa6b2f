//! Every page, with data and without, in both colours and in a narrow window. `SCREENSHOTS=FOLDER` keeps the pictures.

use serde_json::json;

use crate::daemon::fixture::*;
use crate::support::{Browser, Database, Gate, Tickets};

const WITHOUT_A_LABEL: &str = "[...document.querySelectorAll('input, select, textarea')]
    .filter((it) => !it.labels.length && !it.ariaLabel).map((it) => it.name).join()";

/// Each is its name, its address, and words that it shows.
fn look_at(browser: &Browser, state: &str, pages: &[(&str, &str, &str)]) {
    for (name, address, words) in pages {
        browser.visit(address).shows(words);
        assert_eq!(browser.evaluate(WITHOUT_A_LABEL), "", "{address}");
        let text = browser.text();
        assert!(!["[object", "undefined", "NaN"].iter().any(|slip| text.contains(slip)), "{text}");
        for (width, scheme) in [(390, "dark"), (1280, "light")] {
            browser.look(width, scheme);
            assert_eq!(
                browser.evaluate("document.documentElement.scrollWidth > innerWidth"),
                false,
                "{address} at {width}"
            );
            browser.picture(&format!("{state}-{name}-{scheme}"));
        }
    }
    browser.has_no_errors();
}

#[test]
#[ignore = "slow"]
fn every_page_fits_its_window_and_labels_its_controls() {
    let (daemon, database) = (
        Daemon::with_settings("ladle.authorization.enabled=true\nladle.administrators.users=alice"),
        Database::postgres(),
    );
    let browser = Browser::open(daemon.port(), Tickets::none());
    browser.visit("/sign-in").fill("user", "alice").press("Sign in").shows("Welcome");
    look_at(
        &browser,
        "empty",
        &[
            ("overview", "/", "Welcome"),
            ("jobs", "/jobs", "no jobs yet"),
            ("new-job", "/jobs/new", "A job needs links"),
            ("paste", "/jobs/paste", "Create the job"),
            ("links", "/links", "no links yet"),
            ("new-link", "/links/new", "Test the connection"),
            ("server", "/server", "Ready"),
            ("roles", "/roles", "Members of"),
            ("audit", "/audit?search=nothing", "No line fits"),
            ("missing", "/jobs/7", "Not found"),
        ],
    );

    let gate = Gate::close(&database, 30_000);
    database.execute(
        "CREATE TABLE orders(id int PRIMARY KEY, customer text, total numeric(9, 2), placed timestamp);
         CREATE TABLE customers AS SELECT n id, 'Customer ' || n name FROM generate_series(1, 1200) n;
         CREATE TABLE events AS SELECT n id, md5(n::text) payload FROM generate_series(1, 50000) n;
         CREATE TABLE refunds(id int PRIMARY KEY, total numeric(9, 2) CHECK (total > 0));
         CREATE VIEW margins AS SELECT id, 100 / (id - 7) margin FROM customers; ANALYZE",
    );
    let import = |table: &str, flags: &str| {
        daemon.paste(
            table,
            &database,
            &format!("--table {table} --target-dir lake/{table} --delete-target-dir --format parquet {flags}"),
        )
    };
    let orders = import("orders", "");
    for day in 0..6 {
        database.execute(&format!(
            "INSERT INTO orders SELECT n, 'Customer ' || n % 1200, n % 9973 / 7.0, '2026-12-01'::date + n * interval '9 s'
             FROM generate_series({day} * 15000 + 1, {day} * 15000 + 15000) n"
        ));
        daemon.run_of(orders);
    }
    let (customers, margins) = (import("customers", "-m 1"), import("margins", "-m 1"));
    [customers, margins].into_iter().for_each(|job| drop(daemon.run_of(job)));
    daemon.workspace.write("data/files/refunds/part-0", "1,9.50\n2,-3.00\n3,many\n");
    let line = format!(
        "sqoop export {} --table refunds --export-dir refunds --max-rejects 5 --reject-dir rejected",
        database.login()
    );
    daemon.run_of(created(
        &daemon.api_as("alice", "POST", "pasted-jobs", &json!({ "line": line, "name": "refunds" })).ok(),
    ));
    for (job, cron) in [(orders, "0 2 * * *"), (customers, "30 1 * * MON")] {
        daemon.api_as("alice", "PUT", &format!("jobs/{job}/schedule"), &json!({ "cron": cron, "retries": 2 })).ok();
    }
    daemon.api(
        "POST",
        &format!("jobs/{}/runs", import("events", "--where gate(id) --split-by id --boundary-query 'SELECT 1, 50000'")),
        "",
    );
    gate.await_query();
    look_at(
        &browser,
        "full",
        &[
            ("overview", "/", "1 load needs attention"),
            ("jobs", "/jobs", "margins"),
            ("job", "/jobs/1", "Rows of each run"),
            ("edit", "/jobs/1/edit", "How it runs"),
            ("new-job", "/jobs/new?link=1&table=orders", "Replace all"),
            ("export", "/jobs/4", "Safeguards: rejects: limit"),
            ("edit-export", "/jobs/4/edit", "Fail if more than this many rows"),
            ("schedule", "/jobs/1/schedule", "02:00"),
            ("run", "/runs/6", "Where the time went"),
            ("failed", "/runs/8", "division by zero"),
            ("rejects", "/runs/9", "2 rejected rows"),
            ("running", "/runs/10", "Running for"),
            ("links", "/links", "Browse"),
            ("link", "/links/1", "Test the connection"),
            ("tables", "/links/1/tables", "customers"),
            ("audit", "/audit", "create job"),
        ],
    );
    browser.visit("/jobs/1/edit").press("Preview").shows("Customer 20").picture("full-preview-light");
}
