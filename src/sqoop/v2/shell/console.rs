//! Reads lines from standard input: with editing, history and completion where that is a terminal.

use std::borrow::Cow;
use std::env;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::history::FileHistory;
use rustyline::{ColorMode, CompletionType, Config, Context, Editor};

use super::{parsing, words};
use crate::data::error::{Error, Result};

const HISTORY_FILE: &str = ".ladle_history";
const HISTORY_LINES: usize = 1000;
/// The terminals on which rustyline edits nothing.
const PLAIN_TERMINALS: [&str; 3] = ["dumb", "cons25", "emacs"];

pub struct Console {
    editor: Editor<Assistant, FileHistory>,
    history_file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Assistant {
    Command,
    Answer,
    Password,
}

impl Console {
    pub fn open() -> Result<Self> {
        let config = Config::builder().max_history_size(HISTORY_LINES).map_err(Error::internal)?;
        // Forced, or NO_COLOR would switch off the highlighter, which is what hides a password.
        let config =
            config.completion_type(CompletionType::List).color_mode(ColorMode::Forced).bracketed_paste(false).build();
        let mut editor = Editor::with_config(config).map_err(unreadable)?;
        let history_file =
            if io::stdin().is_terminal() { env::home_dir().map(|home| home.join(HISTORY_FILE)) } else { None };
        // A history that cannot be read or written costs the user only that.
        if let Some(file) = &history_file {
            let _ = editor.load_history(file);
        }
        Ok(Self { editor, history_file })
    }

    pub fn is_terminal(&self) -> bool {
        io::stdin().is_terminal()
    }

    /// Whether an answer can start out as the present value, for the user to edit.
    pub fn can_edit(&self) -> bool {
        self.is_terminal()
            && !env::var("TERM").is_ok_and(|name| PLAIN_TERMINALS.contains(&name.to_lowercase().as_str()))
    }

    /// `None` at the end of the input. Ctrl-C drops the line.
    pub fn read_command(&mut self, prompt: &str) -> Result<Option<String>> {
        let line = match self.read(Assistant::Command, prompt, "") {
            Err(ReadlineError::Eof) => return Ok(None),
            Err(ReadlineError::Interrupted) => String::new(),
            line => line.map_err(unreadable)?,
        };
        if words::without_secrets(&line) == line
            && self.editor.add_history_entry(&line).is_ok()
            && let Some(file) = &self.history_file
        {
            let _ = self.editor.append_history(file);
        }
        Ok(Some(line))
    }

    pub fn ask(&mut self, prompt: &str, present: &str) -> Result<String> {
        self.read(Assistant::Answer, prompt, present).map_err(unreadable)
    }

    pub fn ask_password(&mut self, prompt: &str) -> Result<String> {
        // On a terminal that edits nothing, it is the terminal itself that would show the password.
        let modes = if self.can_edit() { None } else { tcgetattr(io::stdin()).ok() };
        let set_echo = |is_on| {
            let Some(mut modes) = modes.clone() else { return Ok(()) };
            modes.local_flags.set(LocalFlags::ECHO, is_on);
            modes.local_flags.set(LocalFlags::ECHONL, !is_on);
            tcsetattr(io::stdin(), SetArg::TCSANOW, &modes).map_err(Error::internal)
        };
        set_echo(false)?;
        let password = self.read(Assistant::Password, prompt, "").map_err(unreadable);
        set_echo(true).and(password)
    }

    fn read(&mut self, assistant: Assistant, prompt: &str, present: &str) -> rustyline::Result<String> {
        if self.is_terminal() {
            self.editor.set_helper(Some(assistant));
            return self.editor.readline_with_initial(prompt, (present, ""));
        }
        let mut line = String::new();
        let _ = write!(io::stdout(), "{prompt}").and_then(|()| io::stdout().flush());
        let count = io::stdin().read_line(&mut line)?;
        let line = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        super::screen::print_line(&if assistant == Assistant::Password {
            String::new()
        } else {
            words::without_secrets(line)
        });
        if count == 0 { Err(ReadlineError::Eof) } else { Ok(line.to_owned()) }
    }

    pub fn history(&self) -> Vec<String> {
        self.editor.history().iter().cloned().collect()
    }

    pub fn clear_history(&mut self) -> Result<()> {
        self.editor.clear_history().map_err(Error::storage)?;
        if let Some(file) = &self.history_file
            && file.exists()
        {
            std::fs::remove_file(file).map_err(Error::storage)?;
        }
        Ok(())
    }
}

fn unreadable(error: ReadlineError) -> Error {
    match error {
        ReadlineError::Eof | ReadlineError::Interrupted => Error::invalid("the answers ended early. Nothing was saved"),
        error => Error::storage(error).within("reading standard input"),
    }
}

impl rustyline::Helper for Assistant {}

impl rustyline::validate::Validator for Assistant {}

impl rustyline::hint::Hinter for Assistant {
    type Hint = String;
}

impl rustyline::completion::Completer for Assistant {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let start = line[..cursor].rfind(' ').map_or(0, |space| space + 1);
        if *self != Self::Command {
            return Ok((start, Vec::new()));
        }
        let fitting =
            parsing::next_words(&line[..start]).into_iter().filter(|word| word.starts_with(&line[start..cursor]));
        Ok((start, fitting.map(|word| word + " ").collect()))
    }
}

impl Highlighter for Assistant {
    fn highlight<'a>(&self, line: &'a str, _: usize) -> Cow<'a, str> {
        if *self == Self::Password { "*".repeat(line.chars().count()).into() } else { line.into() }
    }

    fn highlight_char(&self, _: &str, _: usize, _: CmdKind) -> bool {
        *self == Self::Password
    }
}
