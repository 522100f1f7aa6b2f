//! What is made from the code: man pages, completions, and the references of the manual.

use std::fs;
use std::path::Path;

use clap::{Arg, Command};
use clap_complete::Shell;

use crate::data::error::{Error, Result};
use crate::job::file::JobFile;
use crate::server;

const SETTINGS: &str = include_str!("../../conf/sqoop.properties");

pub fn write(mut ladle: Command, folder: &Path) -> Result<()> {
    let mut write = || {
        let [man, completions, reference] = ["man", "completions", "reference"].map(|name| folder.join(name));
        for subfolder in [&man, &completions, &reference] {
            fs::create_dir_all(subfolder)?;
        }
        clap_mangen::generate_to(ladle.clone(), man)?;
        for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
            clap_complete::generate_to(shell, &mut ladle.clone(), "ladle", &completions)?;
        }
        fs::write(folder.join("sqoop-names"), crate::sqoop::v1::names::all().join("\n") + "\n")?;
        fs::write(reference.join("job.schema.json"), format!("{:#}\n", JobFile::schema()))?;
        ladle.build();
        let pages = [
            ("flags", "Commands and flags", flags(&ladle)),
            ("settings", "Settings", settings()),
            ("routes", "Routes", server::route_reference()),
        ];
        for (name, title, text) in pages {
            let page = format!("<!-- Written by `make reference`. -->\n# {title}\n\n{}\n", text.trim());
            fs::write(reference.join(name).with_extension("md"), page)?;
        }
        Ok(())
    };
    write().map_err(|cause: std::io::Error| Error::storage(cause).within(folder.display()))
}

fn flags(command: &Command) -> String {
    let about = command.get_about().unwrap_or_default();
    let mut text = format!("## {}\n\n{about}.\n\n", command.get_bin_name().unwrap_or(command.get_name()));
    let is_listed = |flag: &&Arg| !flag.is_hide_set() && !["help", "version"].contains(&flag.get_id().as_str());
    let rows: String = command.get_arguments().filter(is_listed).map(flag_row).collect();
    if !rows.is_empty() {
        text += &format!("| Flag | Meaning |\n|---|---|\n{rows}\n");
    }
    let inner = command.get_subcommands().filter(|inner| !inner.is_hide_set() && inner.get_name() != "help");
    text + &inner.map(flags).collect::<String>()
}

fn flag_row(flag: &Arg) -> String {
    let short = match (flag.get_short(), flag.get_long()) {
        (Some(short), Some(_)) => format!("-{short}, "),
        _ => String::new(),
    };
    let mut meaning = flag.get_long_help().or(flag.get_help()).unwrap_or_default().to_string();
    if flag.get_action().takes_values() {
        let choices: Vec<_> = flag.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        if !choices.is_empty() {
            meaning += &format!(" [one of: {}]", choices.join(", "));
        }
        meaning.extend(flag.get_default_values().iter().map(|value| format!(" [default: {}]", value.display())));
    }
    format!("| `{short}{}` | {} |\n", cell(&flag.to_string()), cell(&meaning))
}

/// In the shipped file, `##` opens a section, `# ` explains the keys below it, and `#KEY=VALUE` shows a key.
fn settings() -> String {
    let mut text = String::new();
    for paragraph in SETTINGS.split("\n\n") {
        if paragraph.starts_with("## ") {
            text += &format!("\n{paragraph}\n\n| Key and value | Meaning |\n|---|---|\n");
            continue;
        }
        let (prose, keys): (Vec<_>, Vec<_>) = paragraph.lines().partition(|line| line.starts_with("# "));
        let prose = prose.iter().map(|line| &line[2..]).collect::<Vec<_>>().join(" ");
        let keys: Vec<_> = keys.iter().map(|key| format!("`{}`", key.trim_start_matches('#'))).collect();
        text += &if keys.is_empty() {
            format!("{prose}\n")
        } else {
            format!("| {} | {} |\n", keys.join("<br>"), cell(&prose))
        };
    }
    text
}

fn cell(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
}
