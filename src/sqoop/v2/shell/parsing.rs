//! From the words of a line to a function and its arguments.

use super::grammar::{COMMANDS, Command, Flag, Function, INPUT, NEW_NAME, TLS};
use crate::data::error::{Error, Result, quoted};

const SECTIONS: [&str; 4] = ["link-", "from-", "to-", "driver-"];

#[derive(Default)]
pub struct Arguments {
    flags: Vec<(&'static Flag, String)>,
    /// Each flag of an input, without its dashes. A switch may have no value.
    pub inputs: Vec<(String, Option<String>)>,
    /// What follows a command that has no functions.
    pub words: Vec<String>,
}

impl Arguments {
    pub fn values(&self, flag: &'static Flag) -> impl Iterator<Item = &str> {
        self.flags.iter().filter(move |(given, _)| *given == flag).map(|(_, value)| value.as_str())
    }

    pub fn value(&self, flag: &'static Flag) -> Option<&str> {
        self.values(flag).next()
    }

    pub fn has(&self, flag: &'static Flag) -> bool {
        self.value(flag).is_some()
    }

    pub fn required(&self, flag: &'static Flag) -> Result<&str> {
        self.value(flag).ok_or_else(|| flag.missing())
    }

    /// The value of either of two flags that mean the same.
    pub fn either(&self, one: &'static Flag, other: &'static Flag) -> Result<Option<&str>> {
        match (self.value(one), self.value(other)) {
            (Some(_), Some(_)) => Err(Error::invalid(format!("give either {} or {}", one.long(), other.long()))),
            (one, other) => Ok(one.or(other)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.flags.is_empty()
    }
}

impl Flag {
    pub fn typed(&self) -> impl Iterator<Item = String> {
        self.spellings.split('/').map(|name| format!("{}{name}", if name.len() == 1 { "-" } else { "--" }))
    }

    pub fn long(&self) -> String {
        self.typed().last().unwrap_or_default()
    }

    pub fn missing(&self) -> Error {
        Error::invalid(format!("{} {} is missing. {}", self.long(), self.value, self.help))
    }
}

pub fn find_command(word: &str) -> Result<&'static Command> {
    let found =
        COMMANDS.iter().find(|command| command.names.contains(&word) || command.names[0].eq_ignore_ascii_case(word));
    found.ok_or_else(|| Error::invalid(format!("there is no command {}. Type help for the list", quoted(word))))
}

fn find_function(command: &'static Command, word: Option<&str>) -> Result<&'static Function> {
    let fits = |function: &&Function| {
        function.name.is_empty() || word.is_some_and(|word| word.eq_ignore_ascii_case(function.name))
    };
    command.functions.iter().find(fits).ok_or_else(|| {
        let names: Vec<_> = command.functions.iter().map(|function| function.name).collect();
        Error::invalid(format!("after {} comes one of: {}", command.names[0], names.join(", ")))
    })
}

/// No message quotes a word that is not a flag, since it may be a password.
pub fn parse(words: &[&str]) -> Result<(&'static Function, Arguments)> {
    let command = find_command(words.first().copied().unwrap_or_default())?;
    let function = find_function(command, words.get(1).copied())?;
    let mut arguments = Arguments::default();
    if function.name.is_empty() {
        arguments.words = words[1..].iter().map(|word| (*word).to_owned()).collect();
        return Ok((function, arguments));
    }
    let usage = format!("See `help {}`", command.names[0]);
    // 1.99.7 wants `--` before the inputs, and 1.99.5 has none.
    let mut words = words.iter().copied().zip(1..).skip(2).filter(|(word, _)| *word != "--").peekable();
    while let Some((word, number)) = words.next() {
        let Some((name, attached)) = split_flag(word) else {
            return Err(Error::invalid(format!("word {number} is not a flag. Put quotes around a value with spaces")));
        };
        let flag = find_flag(function, name)
            .ok_or_else(|| Error::invalid(format!("there is no flag {} here. {usage}", quoted(name))))?;
        let is_flag = |word: &str| {
            word.starts_with("--") && split_flag(word).is_some_and(|(name, _)| find_flag(function, name).is_some())
        };
        let takes_value = !flag.value.is_empty();
        let value = attached.or_else(|| words.next_if(|(next, _)| takes_value && !is_flag(next)).map(|(next, _)| next));
        if *flag == INPUT {
            arguments.inputs.push((name.to_owned(), value.map(str::to_owned)));
            continue;
        }
        let max_count = if *flag == NEW_NAME { 2 } else { 1 };
        if arguments.values(flag).count() >= max_count {
            return Err(Error::invalid(format!("{} is given too often", flag.long())));
        }
        match value {
            Some(_) if !takes_value => return Err(Error::invalid(format!("{} takes no value", flag.long()))),
            None if takes_value && *flag != TLS => {
                return Err(Error::invalid(format!("{} needs a value", flag.long())));
            }
            value => arguments.flags.push((flag, value.unwrap_or("true").to_owned())),
        }
    }
    Ok((function, arguments))
}

fn split_flag(word: &str) -> Option<(&str, Option<&str>)> {
    let body = word.strip_prefix("--").or_else(|| word.strip_prefix('-'))?;
    Some(body.split_once('=').map_or((body, None), |(name, value)| (name, Some(value))))
}

fn find_flag(function: &'static Function, name: &str) -> Option<&'static Flag> {
    let is_input = SECTIONS.iter().any(|section| name.starts_with(section));
    function
        .flags
        .iter()
        .find(|flag| if **flag == INPUT { is_input } else { flag.spellings.split('/').any(|known| known == name) })
}

/// What can be typed after the start of a line.
pub fn next_words(start: &str) -> Vec<String> {
    let commands = || COMMANDS.iter().map(|command| command.names[0].to_owned()).collect();
    let mut words = start.split_whitespace();
    match (words.next().map(find_command), words.next()) {
        (None, _) => commands(),
        (Some(Ok(command)), None) if command.names[0] == "help" => commands(),
        (Some(Ok(command)), None) => {
            command.functions.iter().map(|function| function.name.to_owned()).filter(|name| !name.is_empty()).collect()
        }
        (Some(command), word) => {
            let flags =
                command.and_then(|command| find_function(command, word)).map_or(&[][..], |function| function.flags);
            flags
                .iter()
                .filter(|flag| **flag != INPUT)
                .flat_map(Flag::typed)
                .filter(|flag| flag.starts_with("--"))
                .collect()
        }
    }
}
