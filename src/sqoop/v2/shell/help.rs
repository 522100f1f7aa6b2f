//! `help`.

use super::grammar::COMMANDS;
use super::parsing::{Arguments, find_command};
use super::screen::say;
use super::session::Session;
use crate::data::error::Result;

pub fn print(_: &mut Session, given: &Arguments) -> Result<()> {
    let Some(name) = given.words.first() else {
        say!("Available commands:");
        for command in COMMANDS {
            say!("  {:8} ({:4}) {}", command.names[0], command.names[1], command.summary);
        }
        return Ok(());
    };
    let command = find_command(name)?;
    say!("{}.", command.summary);
    for function in command.functions.iter().filter(|function| !function.name.is_empty()) {
        say!("\n{} {}", command.names[0], function.name);
        for flag in function.flags {
            say!("  {:32} {}", format!("{} {}", flag.typed().collect::<Vec<_>>().join(", "), flag.value), flag.help);
        }
    }
    Ok(())
}
