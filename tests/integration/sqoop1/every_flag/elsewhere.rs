//! The flags whose effect needs a terminal, a store, a server, a jar or a failure, with the test that asserts it.

use std::fs;

use super::words;
use crate::support::tests_path;

/// A file in `tests/integration`, one of its tests, and the flags that this test asserts.
pub const TESTS: &[(&str, &str, &str)] = &[
    (
        "bridge/dialects.rs",
        "each_vendors_flags_reach_its_statements_and_no_others",
        "--dialect --table-hints --identity-insert --query-band --access-lock --input-method --verbose",
    ),
    ("bridge/dialects.rs", "what_teradatas_connectors_have_and_ladle_lacks_is_refused_by_name", "--output-method"),
    ("changes/batches.rs", "follow_goes_on_after_a_crash_of_postgresql_until_it_is_stopped", "--follow"),
    ("changes/gaps.rs", "a_slot_or_a_publication_that_is_gone_stops_the_job", "--resync"),
    ("changes/postgres.rs", "drop_state_removes_the_slot_and_the_publication", "--drop-state"),
    ("copies/databases.rs", "an_export_replaces_all_rows_or_none", "--replace"),
    ("copies/folders.rs", "each_table_gets_a_folder_which_the_next_run_replaces", "--json"),
    ("iceberg/catalogs/metastore.rs", "an_overwrite_replaces_only_the_partitions_that_get_rows", "--partition-by"),
    (
        "iceberg/catalogs/rest.rs",
        "an_import_and_an_export_take_a_token_and_show_it_nowhere",
        "--catalog --catalog-password-file",
    ),
    ("iceberg/crashes.rs", "a_late_recovery_keeps_the_files_of_a_run_whose_snapshot_has_expired", "--table-property"),
    ("iceberg/spark_writes.rs", "an_export_follows_renames_new_partitions_and_both_kinds_of_deletes", "--snapshot"),
    ("bridge/child.rs", "what_is_missing_is_named_with_where_it_belongs", "--driver"),
    ("bridge/engines.rs", "the_tools_list_evaluate_update_and_call", "--batch-size"),
    (
        "cells/accumulo.rs",
        "each_value_becomes_the_cell_that_sqoop_writes",
        "--accumulo-table --accumulo-column-family --accumulo-visibility --accumulo-create-table \
         --accumulo-batch-size --accumulo-max-latency --accumulo-zookeepers --accumulo-instance \
         --accumulo-user --accumulo-password",
    ),
    (
        "cells/accumulo.rs",
        "the_sites_file_gives_the_login_and_a_row_without_a_key_can_be_set_aside",
        "--accumulo-row-key",
    ),
    (
        "cells/hbase.rs",
        "the_row_key_is_the_users_or_one_that_loses_no_row",
        "--hbase-table --column-family --hbase-row-key --hbase-create-table",
    ),
    ("cells/hbase.rs", "a_bulk_load_fills_every_region_or_none", "--hbase-bulkload"),
    ("cells/hbase.rs", "null_deletes_the_versions_that_its_mode_says", "--hbase-null-incremental-mode"),
    ("cluster/yarn.rs", "what_tasks_cannot_do_is_refused_or_else_stays_here", "--executor"),
    ("cluster/yarn.rs", "mariadb_gets_one_task_unless_its_snapshot_is_waived", "--no-snapshot"),
    (
        "databases/mysql_readers.rs",
        "without_a_proof_one_connection_reads_unless_the_snapshot_is_waived",
        "--relaxed-isolation",
    ),
    ("cluster/yarn.rs", "a_driver_goes_to_the_tasks_and_their_warnings_come_back", "--bridge"),
    ("command_line.rs", "a_terminal_gets_a_password_prompt_and_a_progress_bar", "-P"),
    ("competing_runs.rs", "a_run_that_has_waited_its_time_for_the_lock_fails_and_changes_nothing", "--wait-for-lock"),
    ("daemon/remote.rs", "a_run_on_the_server_has_the_lines_the_bytes_and_the_exit_code_of_a_local_one", "--server"),
    ("daemon/startup.rs", "a_second_daemon_gets_neither_the_repository_nor_the_port", "--config"),
    ("faults/mod.rs", "the_check_fails_once_open_transactions_are_ignored", "--ignore-open-transactions"),
    ("guarantees/changed_columns.rs", "any_other_change_stops_the_run_with_the_difference", "--allow-schema-change"),
    (
        "guarantees/open_transactions.rs",
        "a_run_waits_for_an_open_transaction_and_leaves_one_that_stays_open_to_a_later_run",
        "--wait-for-writers --lookback",
    ),
    ("guarantees/open_transactions.rs", "an_overlap_catches_a_row_that_the_application_has_stamped_early", "--overlap"),
    (
        "guarantees/limits.rs",
        "a_slow_pace_holds_a_run_back_and_does_not_hold_up_its_stop",
        "--max-rows-per-second --max-bytes-per-second",
    ),
    (
        "guarantees/parallel_loads.rs",
        "under_two_phase_commit_one_writers_fault_undoes_all",
        "--writers --two-phase-commit",
    ),
    (
        "guarantees/rejects.rs",
        "an_export_sets_aside_what_does_not_parse_and_what_the_table_refuses",
        "--reject-dir --max-rejects",
    ),
    ("guarantees/resuming.rs", "finished_splits_are_not_read_again_and_the_manifest_names_both_snapshots", "--resume"),
    ("guarantees/retries.rs", "the_tries_are_counted_and_a_fault_that_will_not_pass_gets_none", "--retries"),
    (
        "hive/failures.rs",
        "a_kill_at_any_call_to_the_metastore_leaves_the_old_rows_or_the_new",
        "--drop-and-create-hcatalog-table",
    ),
    ("hive/imports.rs", "a_new_table_has_sqoops_types_and_bytes", "--hive-import --hive-table --map-column-hive"),
    (
        "hive/imports.rs",
        "rows_are_added_or_replaced_and_no_statistic_stays_flagged_as_exact",
        "--create-hive-table --hive-overwrite",
    ),
    (
        "hive/imports.rs",
        "the_other_tools_and_a_saved_job_reach_hive_too",
        "--hive-database --hive-partition-key --hive-partition-value",
    ),
    (
        "hive/imports.rs",
        "an_external_table_in_hdfs_is_loaded_through_the_second_of_two_metastores",
        "--external-table-dir",
    ),
    (
        "hive/imports.rs",
        "either_home_leads_to_the_settings_and_an_external_table_to_its_database",
        "--hive-home --hcatalog-home --hcatalog-database --hcatalog-external-table",
    ),
    (
        "hive/imports.rs",
        "a_hiveserver2_inserts_where_files_cannot_be_dropped",
        "--hs2-url --hs2-password --hcatalog-storage-stanza",
    ),
    (
        "hive/mod.rs",
        "hive_reads_a_plain_import_and_an_hcatalog_one_which_an_export_brings_back",
        "--hcatalog-table --create-hcatalog-table",
    ),
    (
        "hive/partitions.rs",
        "rows_go_to_their_partitions_and_come_back_from_them",
        "--hcatalog-partition-keys --hcatalog-partition-values",
    ),
    ("hive/security.rs", "a_user_and_a_proxy_for_her_log_in_at_each_level_of_protection", "--hs2-user --hs2-keytab"),
    ("input_folders.rs", "the_later_version_of_a_row_wins_whatever_the_files_names_and_times_are", "--new-data --onto"),
    ("losses/scans.rs", "a_scan_counts_each_loss_of_all_tables_and_gives_one_line_that_allows_them", "--scan"),
    ("saved_text.rs", "null_quotes_and_encodings_of_other_writers_are_named_by_flags", "--encoding"),
    ("saved_text.rs", "a_date_is_read_where_it_or_its_file_has_only_one_reading", "--date-format"),
    ("saved_text.rs", "a_number_is_read_where_its_file_has_only_one_decimal_separator", "--decimal-separator"),
    (
        "saved_text.rs",
        "a_header_or_an_empty_row_that_the_table_could_hold_stops_the_run",
        "--skip-lines --empty-rows --header-rows",
    ),
    ("security/command_line.rs", "hdfs_is_reached_with_a_ticket_cache_or_a_keytab", "--principal --keytab"),
    (
        "sqoop1/arguments.rs",
        "a_password_comes_from_a_credential_store_or_a_file_on_either_file_system",
        "--password-alias",
    ),
    ("sqoop1/formats.rs", "large_objects_stay_reachable_through_an_append_a_merge_and_an_export", "--inline-lob-limit"),
    (
        "sqoop1/jobs.rs",
        "a_failed_run_keeps_the_last_value_and_a_typed_one_overrides_it",
        "--create --exec --show --list --delete",
    ),
    ("sqoop1/jobs.rs", "two_machines_share_a_job_through_a_server", "--meta-connect"),
    ("sqoop1/jobs.rs", "the_metastore_tool_serves_until_it_is_shut_down", "--shutdown"),
    ("sqoop1/jobs.rs", "sqoops_jobs_are_taken_over_and_go_on_where_they_were", "--take-over"),
    ("sqoop1/record_classes.rs", "a_jar_tells_an_export_the_fields_of_a_sequence_file", "--jar-file"),
];

/// The text of a test, and of the constants and helpers in its file.
fn source_of(file: &str, test: &str) -> String {
    let text = fs::read_to_string(tests_path("integration").join(file)).unwrap();
    let signature = format!("\nfn {test}() {{");
    assert!(text.contains(&signature), "{file} has no test {test}. Correct the entry that names it");
    let items = text.split_inclusive("\n}\n").map(|item| match item.split_once("#[test]") {
        Some((constants, other_test)) if !other_test.contains(&signature) => constants,
        _ => item,
    });
    items.collect()
}

#[test]
fn each_named_test_exists_and_gives_its_flags() {
    for (file, test, flags) in TESTS {
        let source = source_of(file, test);
        for flag in flags.split(' ') {
            assert!(words(&source).any(|word| word == flag), "{test} in {file} does not give {flag}");
        }
    }
}
