//! `ladle shell`: Sqoop 2's shell. It takes the flags of 1.99.5, which has ids, and of 1.99.7, which has names.

mod console;
mod editing;
mod grammar;
mod help;
mod objects;
mod parsing;
mod prompts;
mod rights;
mod runs;
mod schedules;
mod screen;
mod session;
mod sheet;
mod show;
mod words;

use std::env;
use std::path::Path;

use self::console::Console;
use self::screen::say;
use self::session::Session;
use crate::data::error::{Error, Result};
use crate::security::keys;
use crate::sqoop::remote::Connect;

const PROMPT: &str = "sqoop:000> ";
const STARTUP_FILE: &str = ".sqoop2rc";

/// On a terminal a failed command is reported and the shell goes on. Anywhere else it is the shell's own error.
pub fn run(script: Option<&Path>, network: &'static dyn Connect) -> Result<()> {
    let mut session = Session::from_environment(network)?;
    let console = if script.is_none() { Some(Console::open()?) } else { None };
    let is_terminal = console.as_ref().is_some_and(Console::is_terminal);
    let survive = |outcome: Result<()>| match outcome {
        Err(error) if is_terminal => {
            say!("Error: {error}");
            Ok(())
        }
        outcome => outcome,
    };
    if let Some(file) = env::home_dir().map(|home| home.join(STARTUP_FILE)).filter(|file| file.exists()) {
        survive(run_script(&mut session, &file))?;
    }
    if let Some(script) = script {
        return run_script(&mut session, script);
    }
    session.console = console;
    say!("Ladle {}. Type 'help' or '\\h' for help.\n", env!("CARGO_PKG_VERSION"));
    while !session.has_ended
        && let Some(line) = session.console()?.read_command(PROMPT)?
    {
        survive(execute(&mut session, &line))?;
    }
    Ok(())
}

fn run_script(session: &mut Session, file: &Path) -> Result<()> {
    let bytes = keys::read_file(file)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n");
    for (line, number) in text.split(['\n', '\r']).map(str::trim).zip(1..).filter(|(line, _)| !is_blank(line)) {
        if session.has_ended {
            break;
        }
        say!("{PROMPT}{}", words::without_secrets(line));
        let outcome = if is_malformed && line.contains(char::REPLACEMENT_CHARACTER) {
            Err(Error::invalid("it is not UTF-8. Save the file as UTF-8"))
        } else {
            execute(session, line)
        };
        outcome.map_err(|error| error.within(format_args!("{}, line {number}", file.display())))?;
        say!("===> OK");
    }
    Ok(())
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with('#')
}

fn execute(session: &mut Session, line: &str) -> Result<()> {
    if is_blank(line) {
        return Ok(());
    }
    let (function, arguments) = parsing::parse(&words::split(line)?)?;
    (function.run)(session, &arguments)
}
