//! A masked value reaches neither the target nor the log.

use super::{listed, run_job, shop, url};
use crate::support::{Database, Workspace, pyarrow};

const KEY: &str = "mask_key: {env: MASK_KEY}";

#[test]
fn equal_values_get_equal_hashes_in_every_table_and_database() {
    let hmac = "import hmac\nprint(hmac.digest(b'a secret key of some length', b'2', 'sha256').hex(), end='')";
    let two = pyarrow(&Workspace::new(), hmac);
    let tables = "tables: {customers: {where: id = 2, mask: {id: hash, email: drop}}, orders: {where: id = 12, mask: {customer: hash, total: null}}}";
    for source in Database::of_each_kind().map(shop) {
        let workspace = Workspace::new();
        run_job(&workspace, &source, "./lake", &format!("{KEY}\n{tables}")).succeeds();
        assert_eq!(workspace.dataset("lake/customers").records, [two.as_str()]);
        assert_eq!(workspace.dataset("lake/orders").records, [format!("12|{two}|None")]);

        let target = Database::postgres();
        run_job(&workspace, &source, &url(&target), &format!("{KEY}\n{tables}")).succeeds();
        assert_eq!(
            target.rows("SELECT c.*, total FROM customers c JOIN orders ON customer = c.id"),
            [format!("{two}|NULL")]
        );
    }
}

#[test]
fn a_mask_that_would_hide_nothing_is_an_error() {
    let (source, workspace) = (shop(Database::sqlite()), Workspace::new());
    let run = |more: &str| run_job(&workspace, &source, "./lake", more);
    run("tables: {customers: {mask: {emial: drop}}}").fails_with("emial");
    run("tables: {'*': {mask: {phone: drop}}}").fails_with("phone");
    run("tables: {orders: , 'x*': {mask: {email: drop}}}").fails_with("to mask");
    run("tables: {customers: {mask: {email: hash}}}").fails_with("mask_key");
    run(&format!("{KEY}\ntables: {{orders: , customers: {{mask: {{id: hash}}}}}}"))
        .fails_with("column \"customer\" has the values");
    assert_eq!(listed(&workspace, "lake"), [""; 0]);

    run("tables: {'*': {mask: {EMAIL: drop}}}").succeeds();
    assert_eq!(workspace.dataset("lake/customers").records, ["1", "2"]);
}

#[test]
fn an_error_does_not_show_a_masked_value() {
    let (source, workspace) = (Database::mariadb(), Workspace::new());
    source.execute("CREATE TABLE t(id int, born date); INSERT INTO t VALUES (1, '1987-00-00')");
    run_job(&workspace, &source, "./lake", &format!("{KEY}\ntables: {{t: {{mask: {{born: hash}}}}}}"))
        .fails_with("column born: a masked value cannot be read")
        .never_says("1987");
}

#[test]
fn a_mask_for_all_tables_holds_in_every_schema() {
    let (source, workspace) = (shop(Database::postgres()), Workspace::new());
    source.execute(
        "CREATE SCHEMA sales; GRANT USAGE ON SCHEMA sales TO ladle;
         CREATE TABLE sales.leads AS TABLE customers; GRANT SELECT ON sales.leads TO ladle",
    );
    run_job(&workspace, &source, "./lake", "tables: {'*': {mask: {email: drop}}, sales.*: }").succeeds();
    assert_eq!(workspace.dataset("lake/sales.leads").records, ["1", "2"]);
}

#[test]
fn rows_under_other_masks_are_not_added_to() {
    let (source, target) = (shop(Database::sqlite()), Database::sqlite());
    for (target, mode) in [("./lake".to_owned(), "append, watermark: id"), (url(&target), "upsert")] {
        let workspace = Workspace::new();
        let run = |key: &str, mask: &str| {
            let tables = format!("tables: {{customers: {{mode: {mode}, mask: {{{mask}}}}}}}");
            run_job(
                &workspace,
                &source,
                &target,
                &format!("mask_key: {{command: echo 0123456789abcdef{key}}}\n{tables}"),
            )
        };
        run("a", "email: hash").succeeds();
        run("a", "email: hash").succeeds();
        for (key, mask) in [("b", "email: hash"), ("a", "email: drop"), ("a", "")] {
            run(key, mask).fails_with("under other masks");
        }
        run_job(&workspace, &source, &target, "mode: replace\ntables: {customers: }").succeeds();
        run("a", "email: hash").fails_with(if mode == "upsert" { "under other masks" } else { "no checkpoint" });
    }
}

#[test]
fn the_shadow_tables_of_a_text_index_do_not_give_a_value_away() {
    let (source, workspace) = (Database::sqlite(), Workspace::new());
    source
        .execute("CREATE VIRTUAL TABLE my_notes USING fts5(title, body); INSERT INTO my_notes VALUES ('a', 'secret')");
    run_job(&workspace, &source, "./lake", "tables: {'*': , my_notes: {mask: {body: drop}}}").succeeds();
    assert_eq!(listed(&workspace, "lake"), ["my_notes"]);
    assert_eq!(workspace.dataset("lake/my_notes").records, ["a"]);
}
