//! Called by one of Sqoop's names, through a symbolic link, Ladle behaves as that command.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use crate::data::error::{Error, Result};
use crate::sqoop::v2::tool_names;

/// The commands whose arguments follow Sqoop's rules.
pub const SQOOP_TOOLS: [&str; 12] = [
    "verify",
    "import",
    "import-all-tables",
    "export",
    "job",
    "metastore",
    "merge",
    "codegen",
    "create-hive-table",
    "eval",
    "list-databases",
    "list-tables",
];
const OTHER_TOOLS: [&str; 3] = ["help", "version", "import-mainframe"];
const SQOOP_2_COMMANDS: [&str; 3] = ["shell", "server", "tool"];

/// Each name that is worth a link.
pub fn all() -> Vec<String> {
    let tools =
        SQOOP_TOOLS.iter().filter(|tool| **tool != "verify").chain(&OTHER_TOOLS).map(|tool| format!("sqoop-{tool}"));
    let commands = SQOOP_2_COMMANDS.iter().map(|command| format!("sqoop2-{command}"));
    ["sqoop", "sqoop.sh"].map(str::to_owned).into_iter().chain(tools).chain(commands).collect()
}

/// The class `org.apache.sqoop.Sqoop` sends its arguments on the standard input, each with a NUL at its end.
pub fn from_java(arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    const MAX_BYTES: u64 = 16 << 20;
    if arguments.get(1..).is_none_or(|rest| rest != ["--as-sqoop-from-stdin"]) {
        return Ok(arguments);
    }
    let mut bytes = b"sqoop\0".to_vec();
    io::stdin().take(MAX_BYTES).read_to_end(&mut bytes).map_err(Error::storage)?;
    let words = bytes.strip_suffix(b"\0").filter(|words| (words.len() as u64) < MAX_BYTES);
    let words = words.ok_or_else(|| Error::invalid("the arguments are cut short, or longer than 16 MiB"))?;
    Ok(words.split(|byte| *byte == 0).map(|word| OsString::from_vec(word.to_vec())).collect())
}

fn of_program(arguments: &[OsString]) -> &str {
    arguments.first().and_then(|program| Path::new(program).file_name()?.to_str()).unwrap_or_default()
}

pub fn is_sqoop_1(arguments: &[OsString]) -> bool {
    of_program(arguments).split('-').next() == Some("sqoop")
}

/// Gives the arguments as if the program had been called `ladle`.
pub fn as_ladle(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let name = of_program(&arguments).to_owned();
    if all().contains(&name)
        && let Some((_, command)) = name.split_once('-')
    {
        arguments.splice(..1, ["ladle", command].map(OsString::from));
    } else if name == "sqoop.sh" && arguments.get(1).is_some_and(|word| word == "client") {
        arguments[1] = "shell".into();
    }
    if let [_, command, tool, ..] = &mut arguments[..]
        && command == "tool"
        && let Some(name) = tool.to_str().and_then(tool_names::name_of)
    {
        *tool = name.into();
    }
    arguments
}
