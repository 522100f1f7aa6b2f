//! Parquet is read from an object store in few requests, each of bounded size.

use std::sync::{Arc, Mutex};

use super::Files;
use crate::support::{Relay, S3};

const MIB: u64 = 1 << 20;

/// Exports a file from S3, and gives the length of each range that was asked for, apart from the file's head and tail.
fn ranges_of_an_export(files: &Files, name: &str, flags: &str, columns: &str) -> Vec<u64> {
    let s3 = S3::shared();
    let path = format!("/requests/{name}");
    s3.upload_with_curl(&path, &files.workspace.path(name));
    let ranges = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&ranges);
    let relay = Relay::start(s3.port(), move |chunk| {
        if chunk.is_request
            && let Some((_, rest)) = String::from_utf8_lossy(chunk.bytes).to_lowercase().split_once("range: bytes=")
        {
            let (first, last) = rest.lines().next().unwrap().split_once('-').unwrap();
            noted.lock().unwrap().push(last.parse::<u64>().unwrap() + 1 - first.parse::<u64>().unwrap());
        }
        true
    });
    let export = files.invocation(&format!("s3a://lake{path} {flags}"), columns).envs(s3.environment());
    export.env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", relay.port)).run().succeeds();
    let mut ranges = ranges.lock().unwrap().clone();
    let count = ranges.len();
    ranges.retain(|length| *length > 2048);
    assert!(count - ranges.len() <= 12, "{count} requests");
    ranges
}

#[test]
fn a_row_group_takes_one_request_unless_it_is_too_large_to_hold() {
    // Each row has 1 KiB, and each page 64 of them.
    let files = Files::written_by(
        "rows = range(48 << 10)
columns = {'id': rows, 'a': [f'{n:0512}' for n in rows], 'b': [f'{n:<512}' for n in rows]}
options = dict(compression='none', use_dictionary=False, write_statistics=False, data_page_size=1, write_batch_size=64)
parquet('groups.parquet', columns, row_group_size=8 << 10, **options)
parquet('whole.parquet', columns, **options)",
    );
    let all = "id int, a text, b text";
    let right_rows = || files.database.rows("SELECT count(DISTINCT id) FROM t WHERE a::int = id AND b::int = id");

    assert_eq!(ranges_of_an_export(&files, "groups.parquet", "", all).len(), 6);
    assert_eq!(right_rows(), ["49152"]);

    // The two long columns share 32 MiB, so each comes in two parts.
    let ranges = ranges_of_an_export(&files, "whole.parquet", "", all);
    assert_eq!(ranges.len(), 5, "{ranges:?}");
    assert!(ranges[..3].iter().sum::<u64>() <= 32 * MIB, "{ranges:?}");
    assert_eq!(right_rows(), ["49152"]);

    let ranges = ranges_of_an_export(&files, "whole.parquet", "--columns id", "id int");
    assert!(matches!(ranges[..], [length] if length < MIB), "{ranges:?}");
}
