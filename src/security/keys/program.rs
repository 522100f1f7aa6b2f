//! Runs an administrator's program, with limits on its time and its output.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;

use crate::data::error::{Error, Result};
use crate::settings::Password;

const MAX_OUTPUT_BYTES: usize = 64 << 10;
const GENERATOR_TIMEOUT: Duration = Duration::from_secs(30);

/// What the program printed, if it succeeded in time. Nothing that it started outlives it.
pub fn run_bounded(command: &mut Command, input: Vec<u8>, timeout: Duration) -> Result<Vec<u8>, String> {
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn();
    let mut child = spawned.map_err(|error| format!("it cannot be started: {error}"))?;
    let pipes = child.stdin.take().zip(child.stdout.take());
    let id = Pid::from_raw(child.id().cast_signed());
    let (sender, receiver) = mpsc::channel();
    let talk = move || {
        let (mut stdin, stdout) = pipes?;
        // A program may answer without reading.
        let _ = stdin.write_all(&input);
        drop(stdin);
        let mut output = Vec::new();
        stdout.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(&mut output).ok()?;
        if output.len() <= MAX_OUTPUT_BYTES {
            // It is left unreaped, so that its id cannot pass to another process before the kill.
            waitid(Id::Pid(id), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT).ok()?;
        }
        sender.send(output).ok()
    };
    let output = thread::Builder::new().spawn(talk).ok().and_then(|_| receiver.recv_timeout(timeout).ok());
    let _ = killpg(id, Signal::SIGKILL);
    let status = child.wait().map_err(|error| error.to_string())?;
    match output {
        None => Err(format!("it did not answer within {timeout:?}")),
        Some(output) if output.len() > MAX_OUTPUT_BYTES => Err(format!("it printed over {MAX_OUTPUT_BYTES} bytes")),
        Some(_) if !status.success() => Err(format!("it ended with {status}")),
        Some(output) => Ok(output),
    }
}

/// The password itself, or the first line that its command prints.
pub fn reveal(password: &Password) -> Result<String> {
    if !password.is_command {
        return Ok(password.text.clone());
    }
    // The shell reads the command from its input, where no process list shows it.
    let printed = run_bounded(&mut Command::new("/bin/sh"), password.text.clone().into(), GENERATOR_TIMEOUT);
    let line = printed.and_then(|printed| {
        let text = String::from_utf8(printed).ok();
        let line = text.as_deref().and_then(|text| text.lines().next()).filter(|line| !line.is_empty());
        line.map(str::to_owned).ok_or_else(|| "it printed no line of UTF-8".to_owned())
    });
    line.map_err(|cause| Error::invalid(format!("the command of {} failed: {cause}", password.key)))
}
