//! The manual says what the program does.

use std::path::Path;
use std::{env, fs};

use crate::support::{Invocation, Workspace, tests_path};

fn page(name: &str) -> String {
    fs::read_to_string(tests_path("../docs").join(name)).unwrap()
}

/// What stands in each fenced block of a kind.
fn blocks(name: &str, kind: &str) -> Vec<String> {
    page(name).split(&format!("```{kind}\n")).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

#[test]
fn the_references_are_those_that_the_code_gives() {
    let workspace = Workspace::new();
    workspace.run("generate made").succeeds();
    let names = workspace.tree("made/reference");
    assert_eq!(names, ["flags.md", "job.schema.json", "routes.md", "settings.md"]);
    for name in names {
        let made = fs::read_to_string(workspace.path("made/reference").join(&name)).unwrap();
        assert!(made == page(&format!("reference/{name}")), "docs/reference/{name} is stale. Run `make reference`");
    }
}

#[test]
fn the_commands_of_the_first_import_print_what_the_page_shows() {
    let workspace = Workspace::new();
    workspace.write("commands", blocks("first-import.md", "sh").concat());
    let programs = Path::new(env!("CARGO_BIN_EXE_ladle")).parent().unwrap().display();
    let shell = Invocation::new("sh", "-e commands", &workspace.path(""));
    let outcome = shell.env("PATH", format!("{programs}:{}", env::var("PATH").unwrap())).run();
    assert_eq!(outcome.succeeds().stdout, blocks("first-import.md", "text").concat());
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let pages = fs::read_dir(tests_path("../docs")).unwrap().map(|entry| entry.unwrap().path());
    for path in pages.filter(|path| path.is_file()).chain(["../README.md", "../CHANGELOG.md"].map(tests_path)) {
        let text = fs::read_to_string(&path).unwrap();
        let text: String = text.split('`').step_by(2).collect();
        for link in text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let slug = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(['.', '/', '\'', ',', '`', '(', ')'], "")
            };
            let has_anchor = |page: String| page.lines().any(|line| slug(line) == anchor);
            let is_there = target.is_file() && (anchor.is_empty() || fs::read_to_string(target).is_ok_and(has_anchor));
            assert!(link.contains("://") || is_there, "{link} in {path:?}");
        }
    }
}
