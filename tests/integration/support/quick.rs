//! Keeps `tests/not-quick.txt` true, so that `make quick` never needs a JVM, a browser or S3.

use std::process::Command;
use std::{env, thread};

fn left_out() -> impl Iterator<Item = &'static str> {
    include_str!("../../not-quick.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Fails the calling test if `make quick` would run it. This holds in every run, so the list cannot fall behind.
pub(super) fn assert_not_quick(needed: &str) {
    let current = thread::current();
    // Only a test's own thread bears the test's name.
    let Some(test) = current.name().filter(|name| name.contains("::")) else { return };
    let is_listed = left_out().any(|part| test.contains(part));
    assert!(is_listed, "{test} needs {needed}, which `make quick` lacks. Add the test to tests/not-quick.txt");
}

#[test]
fn each_line_of_the_list_matches_a_test() {
    let listing = Command::new(env::current_exe().unwrap()).arg("--list").output().unwrap();
    let tests = String::from_utf8(listing.stdout).unwrap();
    for part in left_out() {
        assert!(tests.contains(part), "no test matches {part:?}. Correct it in tests/not-quick.txt");
    }
}

#[test]
#[should_panic(expected = "Add the test to tests/not-quick.txt")]
fn a_test_that_is_not_listed_cannot_start_java() {
    let _ = super::Invocation::new("java", "-version", "/".as_ref());
}
