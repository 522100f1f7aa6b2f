//! The tools and flags of Sqoop 1, beyond a plain import and export.

mod all_tables;
mod arguments;
mod dry_runs;
mod every_flag;
mod export_modes;
mod formats;
mod increments;
mod jobs;
mod merges;
mod record_classes;
mod scripts;
mod tutorial;

use crate::support::{Invocation, Outcome, Workspace, jars, printed_path, tests_path};

/// Runs a class or a source file with Hadoop's jars, and those of the workspace's folder `gen`.
fn java(workspace: &Workspace, line: &str) -> Outcome {
    let line = format!(
        "-Dfile.encoding=UTF-8 -Dlog.level=WARN -Dlog4j.configuration='file:{}' -cp '{}/*:gen/*' {line}",
        tests_path("services/hadoop/log4j.properties").display(),
        jars("services/hadoop/pom.xml", None).display(),
    );
    Invocation::new("java", &line, &workspace.path("")).run()
}

fn java_source(name: &str) -> String {
    format!("'{}'", tests_path("integration/sqoop1/java").join(name).display())
}

/// Runs the real Sqoop 1.4.7, on the JDK of the tests.
fn sqoop(workspace: &Workspace, line: &str) -> Outcome {
    let jars = jars("bench/sqoop1/pom.xml", None);
    let jdk = printed_path(
        std::process::Command::new("sh")
            .args(["-c", r#"realpath "$(realpath "$(command -v javac)" | xargs dirname)/..""#]),
    );
    let run = Invocation::new(tests_path("bench/sqoop1/sqoop"), line, &workspace.path(""));
    run.env("JAVA8_HOME", jdk).env("XDG_CACHE_HOME", jars.ancestors().nth(2).unwrap()).run()
}
