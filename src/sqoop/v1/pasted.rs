//! Reads a command line for a server. It touches none of the files that the line names: they are not the server's.

use std::collections::BTreeMap;

use clap::{CommandFactory, Parser};
use tracing::{info, warn};

use super::context::{Surroundings, Tool};
use super::syntax::{Flag, Invocation};
use crate::cli::{Command, CommandLine};
use crate::data::command_line::Pasted;
use crate::data::error::{Error, Result};
use crate::job::CONDITIONS;

const PASSWORD_FLAGS: [&str; 3] = ["P", "password-file", "password-alias"];
/// The server has its own identity, jars and settings, and writes no record class.
const OF_THE_MACHINE: [&str; 13] = [
    "principal",
    "keytab",
    "hs2-keytab",
    "libjars",
    "conf",
    "hive-home",
    "hcatalog-home",
    "outdir",
    "bindir",
    "server",
    "dry-run",
    "scan",
    "verbose",
];

pub fn read(line: &str) -> Result<Pasted> {
    let (mut invocation, zone) = invocation(line)?;
    let has_password_elsewhere = PASSWORD_FLAGS.iter().any(|flag| invocation.has(flag));
    for flag in invocation.flags.extract_if(.., |flag| OF_THE_MACHINE.contains(&flag.name.as_str())) {
        info!("--{} is left out: it has no effect on a job of the server's.", flag.name);
    }
    invocation.flags.retain(|flag| !PASSWORD_FLAGS.contains(&flag.name.as_str()));
    if let Some(flag) = invocation.flags.iter().find(|flag| invocation.names_a_file(flag)) {
        return Err(Error::invalid(format!(
            "the server cannot read the file of --{}. Put its flags on the line",
            flag.name
        )));
    }
    // Hadoop would fill it in from the server's environment.
    if invocation
        .flags
        .iter()
        .any(|Flag { name, value }| name == "D" && value.as_ref().is_some_and(|it| it.contains("${")))
    {
        return Err(Error::invalid("a value of -D holds ${...}. Put the value itself there"));
    }
    let flags: BTreeMap<_, _> =
        invocation.flags.iter().filter_map(|flag| Some((flag.name.clone(), flag.value.clone()?))).collect();
    for (flag, _) in flags.iter().filter(|(flag, value)| !flag.contains("password") && has_variable(value)) {
        warn!("The value of --{flag} is kept as it was typed: no shell fills in its variables.");
    }
    invocation.log_remarks();
    // So that paths stay as they are.
    invocation.flags.push(Flag::with("server", "http://localhost"));
    // It would be warned of, and only a link needs it.
    invocation.flags.retain(|flag| flag.name != "password");

    let unparsed = |error: clap::Error| {
        let text = error.render().to_string();
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        Error::invalid(cause.split_whitespace().collect::<Vec<_>>().join(" "))
    };
    let (mut spec, around) = match CommandLine::try_parse_from(invocation.arguments()).map_err(unparsed)?.command {
        Command::Import(import) => {
            let mut around = Surroundings::of_flags_alone(import.general())?;
            (import.spec_and_files(&mut around)?.0, around)
        }
        Command::Export(export) => {
            let mut around = Surroundings::of_flags_alone(export.general())?;
            (export.spec_and_format(&mut around)?.0, around)
        }
        _ => return Err(Error::invalid("only an import or an export can become a job")),
    };
    spec.time_zone = zone.unwrap_or(spec.time_zone);
    let mut settings = spec.hadoop.overrides.clone();
    for (key, secret) in &spec.hadoop.secret_overrides {
        settings.insert(key.clone(), around.context.secrets.reveal(secret)?.to_owned());
    }
    Ok(Pasted { spec, flags, settings, has_password_elsewhere })
}

fn has_variable(value: &str) -> bool {
    value.replace(CONDITIONS, "").contains(['$', '`'])
}

/// From `sqoop TOOL ...`, `sqoop-TOOL ...`, `ladle TOOL ...` or `TOOL ...`, with or without a prompt and `TZ=` before it.
fn invocation(line: &str) -> Result<(Invocation, Option<String>)> {
    let line = line.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\u{a0}', " ");
    // `shlex` would make an empty word of a line's continuation. Spaces after one are forgiven.
    let line = regex::Regex::new(r"(\\\\)|\\[ \t]*\n").map_err(Error::internal)?.replace_all(&line, "$1");
    let mut words = shlex::split(&line).ok_or_else(|| Error::invalid("the line has a quote that is not closed"))?;
    words.drain(..usize::from(words.first().is_some_and(|word| word == "$")));
    let zone = words.first().and_then(|word| word.strip_prefix("TZ=")).map(str::to_owned);
    words.drain(..usize::from(zone.is_some()));
    let program = words.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default().to_owned();
    let skipped = usize::from(["sqoop", "ladle"].contains(&program.as_str()));
    let tool =
        if skipped == 0 { program.trim_start_matches("sqoop-") } else { words.get(1).map_or("", String::as_str) };
    if !["import", "export"].contains(&tool) {
        return Err(Error::invalid("the line must start with sqoop import or sqoop export"));
    }
    Invocation::of_words(tool, &words[skipped + 1..], &CommandLine::command()).map(|invocation| (invocation, zone))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FLAGS: &str = "--connect jdbc:mysql://db/shop --table t";

    #[test]
    fn a_line_is_read_as_users_paste_it() {
        let plain = read(&format!("sqoop import {FLAGS}")).unwrap().spec;
        for line in [
            format!("\u{feff}$ /usr/bin/sqoop-import {FLAGS} --password-file /nowhere\r\n"),
            format!("# nightly\r\nladle\u{a0}import \\ \r\n  {FLAGS} \\\r\n -P --keytab /nowhere --principal a"),
        ] {
            assert_eq!(read(&line).unwrap().spec, plain);
        }
    }

    #[test]
    fn no_file_and_no_variable_of_the_servers_is_read() {
        for (flags, cause) in [
            ("--options-file a", "cannot read the file of --options-file"),
            ("--job-file a", "cannot read the file of --job-file"),
            ("--connection-param-file a", "cannot read the file of --connection-param-file"),
            ("--jar-file a --class-name b", "cannot read the file of --jar-file"),
            ("-D 'a=${env.HOME}'", "Put the value itself"),
            ("--typo", "unexpected argument '--typo'"),
        ] {
            let error = read(&format!("sqoop import {FLAGS} {flags}")).map(drop).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
