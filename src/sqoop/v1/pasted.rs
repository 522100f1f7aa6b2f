//! Reads a command line as a user pastes it from a script.

use std::collections::BTreeMap;

use regex::{Captures, Regex};
use tracing::{info, warn};

use super::portable::{self, OF_THE_MACHINE, PASSWORD_FLAGS, take_flags};
use super::syntax::{Flag, Invocation};
use super::tools;
use crate::data::error::{Error, Result};
use crate::engine::TransferSpec;
use crate::job::CONDITIONS;

pub struct Pasted {
    /// Its paths are as they were typed.
    pub spec: TransferSpec,
    /// The flags as they were typed, for the inputs of links.
    pub flags: Vec<Flag>,
    /// Hadoop's settings, with the secret ones.
    pub settings: BTreeMap<String, String>,
    /// Whether it takes its password from a file, a store or a prompt.
    pub has_password_elsewhere: bool,
}

impl Pasted {
    pub fn value_of(&self, flag: &str) -> Option<&str> {
        self.flags.iter().find(|typed| typed.name == flag)?.value.as_deref()
    }
}

/// It reads no file, and logs what has no effect.
pub fn read(line: &str) -> Result<Pasted> {
    let (mut invocation, time_zone) = invocation(line)?;
    for flag in take_flags(&mut invocation, &OF_THE_MACHINE) {
        info!("--{} is left out: it has no effect on a job of the server's.", flag.name);
    }
    let has_password_elsewhere = !take_flags(&mut invocation, &PASSWORD_FLAGS).is_empty();
    let flags = invocation.flags.clone();
    for Flag { name, value } in &flags {
        if !name.contains("password") && value.as_deref().is_some_and(has_variable) {
            warn!("The value of --{name} is kept as it was typed: no shell fills in its variables.");
        }
    }
    invocation.log_remarks();
    // Only a link needs it, and the import would warn of it.
    take_flags(&mut invocation, &["password"]);

    let (mut spec, secrets) = portable::spec_of(&invocation)?;
    spec.time_zone = time_zone.unwrap_or_default();
    let mut settings = spec.hadoop.overrides.clone();
    for (key, secret) in &spec.hadoop.secret_overrides {
        settings.insert(key.clone(), secrets.reveal(secret)?.to_owned());
    }
    Ok(Pasted { spec, flags, settings, has_password_elsewhere })
}

fn has_variable(value: &str) -> bool {
    value.replace(CONDITIONS, "").contains(['$', '`'])
}

/// From `sqoop TOOL ...`, `sqoop-TOOL ...`, `ladle TOOL ...` or `TOOL ...`, with or without a prompt and `TZ=` before it.
fn invocation(line: &str) -> Result<(Invocation, Option<String>)> {
    let line = tidied(line.trim_start_matches('\u{feff}'))?;
    let words = shlex::split(&line).ok_or_else(|| Error::invalid("the line has a quote that is not closed"))?;
    let mut words = words.into_iter().peekable();
    words.next_if(|word| word == "$");
    let time_zone = words.next_if(|word| word.starts_with("TZ=")).map(|word| word["TZ=".len()..].to_owned());
    let path = words.next().unwrap_or_default();
    let tool = match path.rsplit('/').next().unwrap_or_default() {
        "sqoop" | "ladle" => words.next().unwrap_or_default(),
        program => program.trim_start_matches("sqoop-").to_owned(),
    };
    if tool != "import" && tool != "export" {
        return Err(Error::invalid("the line must start with sqoop import or sqoop export"));
    }
    Ok((Invocation::of_words(&tool, &words.collect::<Vec<_>>(), &tools::command())?, time_zone))
}

/// Undoes what web pages and Windows do to the spaces and line ends between words. Quoted text stays as it is.
///
/// It also joins continued lines, of which `shlex` would make an empty word. Spaces after the backslash are forgiven.
fn tidied(line: &str) -> Result<String> {
    const CONTINUATION: &str = r"\\[\x20\t\xa0]*\r?\n";
    let pattern = format!(
        r#"(?sx)
        (?<gap> (?: ^ | \r\n | \s ) (?: {CONTINUATION} )* \# [^\n]* | \r\n | \xa0 )
        | (?<continuation> {CONTINUATION} )
        | (?<double_quoted> " (?: \\. | [^"\\] )* " )
        | '[^']*' | \\."#
    );
    let pieces = Regex::new(&pattern).map_err(Error::internal)?;
    let in_double_quotes = Regex::new(&format!(r"(\\\\)|{CONTINUATION}")).map_err(Error::internal)?;
    let tidy = |piece: &Captures| {
        if piece.name("gap").is_some() {
            " ".to_owned()
        } else if piece.name("continuation").is_some() {
            String::new()
        } else if piece.name("double_quoted").is_some() {
            in_double_quotes.replace_all(&piece[0], "$1").into_owned()
        } else {
            piece[0].to_owned()
        }
    };
    Ok(pieces.replace_all(line, tidy).into_owned())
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
    fn quoted_text_is_read_as_a_shell_reads_it() {
        for (typed, wanted) in [
            ("'a\u{a0}b\r\nc \\\n # d'", "a\u{a0}b\r\nc \\\n # d"),
            ("\"it's\u{a0}\\\r\na\\\\\nb\"", "it's\u{a0}a\\\nb"),
            ("it\\'s#1\u{a0}# it's", "it's#1"),
        ] {
            let pasted = read(&format!("\r\n# Ann's\r\n# job\r\nsqoop import {FLAGS} --where {typed}")).unwrap();
            assert_eq!(pasted.value_of("where"), Some(wanted));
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
