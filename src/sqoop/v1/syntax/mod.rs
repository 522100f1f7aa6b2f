//! Rewrites arguments as Sqoop takes them into the one spelling that clap takes.

mod options_file;
pub mod properties;
mod unavailable;

use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, ArgAction, Command};

use self::unavailable::Needless;
use super::names::SQOOP_TOOLS;
use super::saved_job::SavedJob;
use super::small_files;
use crate::data::error::{Error, Result, quoted};

/// Sqoop hands what follows `--` to the connector. `--accept` is among these so that it can be pasted at a line's end.
const CONNECTOR_FLAGS: [&str; 13] = [
    "accept",
    "schema",
    "boolean-true-string",
    "boolean-false-string",
    "table-hints",
    "identity-insert",
    "resilient",
    "non-resilient",
    "query-band",
    "access-lock",
    "batch-size",
    "input-method",
    "output-method",
];
const JOB_FILE: &str = "job-file";
/// One of these that is typed overrides all of its group in a saved job.
const ALTERNATIVES: [&str; 6] = [
    "password P password-file password-alias",
    "target-dir warehouse-dir",
    "table query",
    "append delete-target-dir",
    "format as-textfile as-sequencefile as-avrodatafile as-parquetfile",
    "enclosed-by optionally-enclosed-by",
];

#[derive(Debug, Clone, PartialEq)]
pub struct Flag {
    /// The flag's long name, if it has a short name too.
    pub name: String,
    pub value: Option<String>,
}

impl Flag {
    pub fn switch(name: &str) -> Self {
        Self { name: name.to_owned(), value: None }
    }

    pub fn with(name: &str, value: impl Into<String>) -> Self {
        Self { name: name.to_owned(), value: Some(value.into()) }
    }
}

/// One of Sqoop's tools with its flags.
#[derive(Debug)]
pub struct Invocation {
    tool: Command,
    pub flags: Vec<Flag>,
    /// What follows the `--` of `job`.
    pub inner: Vec<String>,
    pub warnings: Vec<String>,
    /// A sentence for each flag that has no effect.
    pub idle_flags: Vec<String>,
}

impl Invocation {
    /// `None` for Ladle's other commands, which are plain clap. `arguments` lacks the program's name.
    pub fn read(arguments: &[OsString], program: &Command) -> Result<Option<Self>> {
        let first = arguments.first().and_then(|word| word.to_str()).unwrap_or_default();
        unavailable::check_tool(first)?;
        if !SQOOP_TOOLS.contains(&first)
            && !first.starts_with(options_file::FLAG)
            && first.strip_prefix("--") != Some(JOB_FILE)
        {
            return Ok(None);
        }
        let text = |(index, word): (usize, &OsString)| {
            word.to_str()
                .map(str::to_owned)
                .ok_or_else(|| Error::invalid(format!("argument {} is not UTF-8 text", index + 1)))
        };
        let mut words = options_file::expand(arguments.iter().enumerate().map(text).collect::<Result<_>>()?)?;
        if let [flag, file, ..] = &words[..]
            && flag.strip_prefix("--") == Some(JOB_FILE)
        {
            words.splice(..0, small_files::properties(Path::new(file))?.remove(properties::TOOL));
        }
        let (tool, words) = words.split_first().map_or(("", &[][..]), |(tool, words)| (tool.as_str(), words));
        Self::of(tool, words, program).map(Some)
    }

    pub fn of(name: &str, words: &[String], program: &Command) -> Result<Self> {
        let mut invocation = Self::of_words(name, words, program)?;
        if let Some(index) = invocation.flags.iter().position(|flag| flag.name == JOB_FILE) {
            let file = invocation.flags.remove(index).value.unwrap_or_default();
            let job = SavedJob { properties: small_files::properties(Path::new(&file))?, ..SavedJob::default() };
            invocation.fall_back_on(&job).map_err(|error| error.within(&file))?;
        }
        Ok(invocation)
    }

    /// Parses a tool's words without reading any file.
    pub fn of_words(name: &str, words: &[String], program: &Command) -> Result<Self> {
        unavailable::check_tool(name)?;
        let mut program = program.clone();
        program.build();
        let unknown = || {
            let found = if name.starts_with('-') || name.is_empty() {
                "none is named".to_owned()
            } else {
                format!("{} is none", quoted(name))
            };
            Error::invalid(format!(
                "the first argument must be a tool, and {found}. Name one of {}",
                SQOOP_TOOLS.join(", ")
            ))
        };
        if !SQOOP_TOOLS.contains(&name) {
            return Err(unknown());
        }
        let tool = program.find_subcommand(name).ok_or_else(unknown)?.clone();
        let mut invocation =
            Self { tool, flags: Vec::new(), inner: Vec::new(), warnings: Vec::new(), idle_flags: Vec::new() };
        invocation.add_words(words, false)?;
        Ok(invocation)
    }

    pub fn tool(&self) -> &str {
        self.tool.get_name()
    }

    pub fn log_remarks(&self) {
        for warning in &self.warnings {
            tracing::warn!("{warning}");
        }
        if !self.idle_flags.is_empty() {
            tracing::info!("{}", self.idle_flags.join(" "));
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.flags.iter().any(|flag| flag.name == name)
    }

    pub fn names_a_file(&self, flag: &Flag) -> bool {
        find_flag(&self.tool, &flag.name).and_then(Arg::get_value_names).is_some_and(|names| names == ["FILE"])
    }

    /// Adds what the job sets, and these flags do not.
    pub fn fall_back_on(&mut self, job: &SavedJob) -> Result<()> {
        let typed = std::mem::take(&mut self.flags);
        let (flags, for_connector) = properties::to_flags(job)?;
        for flag in flags {
            self.add(&flag.name, flag.value.as_deref())?;
        }
        self.add_words(&for_connector, true)?;
        let are_rivals = |one: &str, other: &str| {
            one == other
                || ALTERNATIVES
                    .iter()
                    .any(|group| [one, other].iter().all(|name| group.split(' ').any(|member| member == *name)))
        };
        let tool = &self.tool;
        self.flags.retain(|stored| {
            find_flag(tool, &stored.name).is_some_and(is_repeatable)
                || !typed.iter().any(|typed| are_rivals(&typed.name, &stored.name))
        });
        self.flags.extend(typed);
        Ok(())
    }

    /// The arguments in the spelling that clap parses.
    pub fn arguments(&self) -> Vec<String> {
        let word = |Flag { name, value }: &Flag| {
            value.as_ref().map_or_else(|| dashed(name), |value| format!("{}={value}", dashed(name)))
        };
        ["ladle", self.tool()].map(str::to_owned).into_iter().chain(self.flags.iter().map(word)).collect()
    }

    fn add_words(&mut self, words: &[String], mut for_connector: bool) -> Result<()> {
        let mut words = words.iter().map(String::as_str).peekable();
        let mut previous = None;
        while let Some(word) = words.next() {
            if word == "--" && self.tool() == "job" {
                self.inner = words.map(str::to_owned).collect();
                break;
            } else if word == "--" {
                for_connector = true;
                continue;
            }
            let is_for_mysqldump = for_connector
                && !previous
                    .as_ref()
                    .is_some_and(|flag: &String| CONNECTOR_FLAGS.contains(&&flag[2.min(flag.len())..]));
            let Some((name, attached)) = split_flag(word) else {
                if is_for_mysqldump { continue } else { return Err(stray_word(word, previous)) }
            };
            if for_connector && !CONNECTOR_FLAGS.contains(&name) {
                unavailable::check_flag(name)?;
                if find_flag(&self.tool, name).is_some() && !self.has("direct") {
                    return Err(Error::invalid(format!(
                        "only --schema and a connector's own flags may follow `--`. Put {} before it",
                        dashed(name)
                    )));
                }
                self.idle_flags.push(format!("{} has no effect: no mysqldump or psql is run.", dashed(name)));
                continue;
            }
            let counts = find_flag(&self.tool, name)
                .and_then(Arg::get_num_args)
                .map(|counts| (counts.min_values() > 0, counts.takes_values()));
            let Some((needs_value, takes_value)) =
                counts.or_else(|| Needless::find(name).map(|flag| (flag.takes_value, flag.takes_value)))
            else {
                // clap reports it, and suggests a flag. A value might be a password, so it is left off.
                return self.add(name, None);
            };
            let value = attached.or_else(|| words.next_if(|next| takes_value && !spells_flag(&self.tool, next)));
            let shown = find_flag(&self.tool, name).map_or(name, long_name);
            match value {
                None if needs_value => return Err(Error::invalid(format!("{} needs a value", dashed(shown)))),
                Some(_) if !takes_value => return Err(Error::invalid(format!("{} takes no value", dashed(shown)))),
                _ => previous = Some(dashed(shown)),
            }
            self.add(name, value.map(unquote))?;
        }
        Ok(())
    }

    fn add(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        let Some(known) = find_flag(&self.tool, name) else {
            match Needless::find(name) {
                Some(needless) => self.idle_flags.push(needless.remark(name, value.unwrap_or_default())?),
                None => {
                    unavailable::check_flag(name)?;
                    self.flags.push(Flag::switch(name));
                }
            }
            return Ok(());
        };
        let flag = Flag { name: long_name(known).to_owned(), value: value.map(str::to_owned) };
        match self.flags.iter_mut().find(|first| first.name == flag.name && !is_repeatable(known)) {
            Some(first) if *first == flag => {}
            // If only the first counted, a table that is meant to be left out would be copied.
            Some(Flag { name, value: Some(tables) }) if name == "exclude-tables" => {
                *tables = format!("{},{}", tables.trim_end_matches(','), value.unwrap_or_default());
            }
            Some(_) => {
                self.warnings.push(format!("{} is given more than once. The first value counts.", dashed(&flag.name)))
            }
            None => self.flags.push(flag),
        }
        Ok(())
    }
}

fn is_repeatable(flag: &Arg) -> bool {
    matches!(flag.get_action(), ArgAction::Append)
}

/// A flag's name and the value that is attached to it: `--table=t`, `-table`, `-m1`, `-Dkey=value`.
pub fn split_flag(word: &str) -> Option<(&str, Option<&str>)> {
    let body = word.strip_prefix("--").or_else(|| word.strip_prefix('-')).filter(|body| !body.is_empty())?;
    if let Some(setting) = body.strip_prefix('D').filter(|rest| !rest.is_empty() && !rest.starts_with('=')) {
        return Some(("D", Some(setting)));
    }
    if let Some(count) = body.strip_prefix('m').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
        return Some(("m", Some(count)));
    }
    Some(body.split_once('=').map_or((body, None), |(name, value)| (name, Some(value))))
}

fn find_flag<'a>(tool: &'a Command, name: &str) -> Option<&'a Arg> {
    let short = name.parse::<char>().ok();
    tool.get_arguments().find(|flag| flag.get_long() == Some(name) || short.is_some() && flag.get_short() == short)
}

fn spells_flag(tool: &Command, word: &str) -> bool {
    word == "--"
        || matches!(split_flag(word), Some((name, None)) if find_flag(tool, name).is_some() || Needless::find(name).is_some())
}

/// A flag that has only a letter has it for its id.
fn long_name(flag: &Arg) -> &str {
    flag.get_long().unwrap_or(flag.get_id().as_str())
}

pub fn dashed(name: &str) -> String {
    format!("{}{name}", if name.len() == 1 { "-" } else { "--" })
}

/// Takes off a pair of double quotes, unless they belong to two quoted names, as in `"a" = "b"`.
fn unquote(value: &str) -> &str {
    let inner = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|inner| !inner.contains('"')).unwrap_or(value)
}

fn stray_word(word: &str, previous: Option<String>) -> Error {
    let Some(previous) = previous else {
        return Error::invalid(format!("unexpected argument {}: a flag starts with a dash", quoted(word)));
    };
    Error::invalid(match previous.as_str() {
        // The word may be a password, or the rest of one.
        "-P" => "-P takes no value: it asks for the password. To give one, use --password-file".to_owned(),
        "--password" | "--meta-password" | "--connect" | "--connection-param" | "-D" => {
            format!("unexpected argument after the value of {previous}. Put quotes around a value with spaces")
        }
        _ => format!("unexpected argument {} after {previous}. Put quotes around a value with spaces", quoted(word)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sqoop::v1::tools;

    fn import(line: &str) -> Result<Invocation> {
        Invocation::of("import", &shlex::split(line).unwrap(), &tools::command())
    }

    #[test]
    fn every_spelling_of_sqoop_becomes_one() {
        for (line, wanted) in [
            ("-m 1", "--num-mappers=1"),
            ("--m 1", "--num-mappers=1"),
            ("-m1", "--num-mappers=1"),
            ("-m=1", "--num-mappers=1"),
            ("-num-mappers=1", "--num-mappers=1"),
            ("-table '\"t\"'", "--table=t"),
            ("--where '\"a\" = \"b\"'", "--where=\"a\" = \"b\""),
            ("--enclosed-by '\"'", "--enclosed-by=\""),
            ("--null-string ''", "--null-string="),
            ("--null-string -1", "--null-string=-1"),
            ("-Da=b", "-D=a=b"),
            ("-D a=b", "-D=a=b"),
            ("--P", "-P"),
            ("-- --schema s", "--schema=s"),
        ] {
            assert_eq!(import(line).unwrap().arguments()[2..], [wanted], "{line}");
        }
    }

    #[test]
    fn the_first_of_two_values_counts_and_the_other_is_reported() {
        let normalised = import("--table a -z --table b -z -D a=1 -D b=2").unwrap();
        assert_eq!(normalised.arguments()[2..], ["--table=a", "--compress", "-D=a=1", "-D=b=2"]);
        assert_eq!(normalised.warnings, ["--table is given more than once. The first value counts."]);
    }

    #[test]
    fn flags_come_back_from_a_saved_job_unless_overridden() {
        let typed = r"--table t -P --incremental append --enclosed-by \0x22 --as-avrodatafile --strict --conf a --conf true -Da=b";
        let job = properties::to_job("import", &import(&typed.replace('\\', r"\\")).unwrap().flags);
        let mut again = import("--password-file f -D a=c").unwrap();
        again.fall_back_on(&job).unwrap();
        let wanted =
            r"--enclosed-by=\0x22 --table=t --as-avrodatafile --incremental=append --conf=a --conf=true --strict";
        assert_eq!(again.arguments()[2..].join(" "), format!("{wanted} -D=a=b --password-file=f -D=a=c"));
    }

    #[test]
    fn a_flag_is_not_taken_for_a_value() {
        assert_eq!(import("--password --table t").unwrap_err().to_string(), "--password needs a value");
    }
}
