//! Reading a job file, and its mistakes.

use super::{listed, run_job, shop, url};
use crate::support::{Database, Workspace};

#[test]
fn a_mistake_gets_its_line_its_column_and_a_suggestion() {
    let workspace = Workspace::new();
    let start = "source: {url: 'sqlite:a.db'}\ntarget:\n  url: ./lake\n";
    for (rest, place, words) in [
        ("tables:\n  orders: {wehre: x}", "line 5, column 12", "Did you mean `where`?"),
        ("mode: replce", "line 4, column 1", "Did you mean `replace`?"),
        ("  formt: csv", "line 4, column 3", "Did you mean `format`?"),
        ("  password: hunter2", "line 4, column 3", "a job file holds no secret"),
        ("tables:\n  *:", "line 5", "in quotes"),
        ("schedule: {cron: often}", "line 4, column 1", "often"),
    ] {
        workspace.write("job.yaml", format!("{start}{rest}\n"));
        workspace.run("run job.yaml").fails_with(place).says(words).says("job.yaml").never_says("hunter2");
    }
}

#[test]
fn a_file_as_an_editor_on_windows_saves_it_is_the_same_job() {
    let (source, workspace) = (shop(Database::sqlite()), Workspace::new());
    workspace.write(
        "job.yaml",
        format!("\u{feff}# Nightly\r\n\r\nsource:\r\n  url: {}\r\ntarget:\r\n  url: ./lake\r\n", url(&source)),
    );
    workspace.run("run job.yaml").succeeds();
    assert_eq!(listed(&workspace, "lake"), ["customers", "orders"]);
}

#[test]
fn the_password_comes_from_a_variable_a_file_or_a_command() {
    let (source, workspace) = (shop(Database::postgres()), Workspace::new());
    workspace.write("secret", "ladle");
    for password in ["{env: SHOP}", "{file: ./secret}", "{command: cat secret}"] {
        workspace.write(
            "job.yaml",
            format!("source: {{url: '{}', password: {password}}}\ntarget: {{url: ./lake}}", url(&source)),
        );
        workspace.ladle("run job.yaml").env("SHOP", "ladle").env("PGPASSWORD", "wrong").run().succeeds();
    }
    let with_password = url(&source).replace('@', ":hunter2@");
    workspace
        .run(&format!("copy {with_password} ./lake --print-job"))
        .succeeds()
        .says("SOURCE_PASSWORD")
        .never_says("hunter2");
}

#[test]
fn a_tables_settings_add_to_those_of_a_pattern() {
    let (source, workspace) = (shop(Database::sqlite()), Workspace::new());
    let tables = "tables: {'*': {target: {format: csv}}, customers: {target: {compression: gzip}}}";
    run_job(&workspace, &source, "./lake", tables).succeeds();
    let customers = workspace.dataset("lake/customers");
    customers.has_lines(["id,email", "1,ann@example.com", "2,bob@example.com"]);
    assert!(customers.names.iter().any(|name| name.ends_with(".csv.gz")), "{:?}", customers.names);
}
