//! PROGRAM: an external program decides. `docs/authentication.md` has the protocol.

use std::process::Command;
use std::sync::{Condvar, Mutex};

use base64::prelude::*;
use nix::unistd::{AccessFlags, access};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tracing::{error, info};

use super::{AuthenticationHandler, Identity, Refusal, Request};
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::security::keys::run_bounded;
use crate::settings::ProgramSettings;

/// Callers who have shown nothing yet must not be able to start processes without end.
const MAX_RUNNING: usize = 16;

pub struct ProgramHandler {
    settings: ProgramSettings,
    running: Mutex<usize>,
    ended: Condvar,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum Answer {
    Admit {
        user: String,
        #[serde(default)]
        groups: Vec<String>,
    },
    Refuse {
        refuse: String,
    },
    Pass {
        pass: String,
        challenge: Option<String>,
    },
}

impl ProgramHandler {
    pub fn new(settings: &ProgramSettings) -> Result<Self> {
        let program = &settings.program;
        if !program.is_file() || access(program, AccessFlags::X_OK).is_err() {
            return Err(Error::invalid(format!(
                "ladle.authentication.program.command: {program:?} is not an executable file. Give the program's full path"
            )));
        }
        info!("Using authentication by the program {}", program.display());
        Ok(Self { settings: settings.clone(), running: Mutex::default(), ended: Condvar::new() })
    }

    fn ask(&self, request: &Request) -> Result<Answer, String> {
        let ProgramSettings { program, arguments, timeout } = &self.settings;
        match self.ended.wait_timeout_while(lock(&self.running), *timeout, |running| *running == MAX_RUNNING) {
            Ok((mut running, wait)) if !wait.timed_out() => *running += 1,
            _ => return Err(format!("{MAX_RUNNING} copies of it are still running")),
        }
        let output =
            run_bounded(Command::new(program).args(arguments), format!("{}\n", question(request)).into(), *timeout);
        *lock(&self.running) -= 1;
        self.ended.notify_one();
        // What it printed is not quoted, since it may echo a password.
        let answer =
            serde_json::from_slice::<Map<_, _>>(&output?).and_then(|answer| serde_json::from_value(answer.into()));
        answer.map_err(|_| "it printed no JSON object with just one of user, refuse and pass".to_owned())
    }
}

fn question(request: &Request) -> Value {
    // Reversed, so that the first of a repeated name counts, as it does for other handlers.
    let object = |pairs: &[(String, String)]| pairs.iter().rev().cloned().collect::<Value>();
    json!({
        "version": 1,
        "method": request.method(),
        "path": request.path(),
        "parameters": object(&request.parameters),
        "headers": object(&request.headers),
        "address": request.peer().map(|peer| peer.ip().to_canonical()),
        "tls": request.is_encrypted(),
        "certificate": request.client_certificate().map(|der| BASE64_STANDARD.encode(der)),
    })
}

impl AuthenticationHandler for ProgramHandler {
    fn authenticate(&self, request: &Request) -> Result<Identity, Refusal> {
        match self.ask(request) {
            Ok(Answer::Admit { user, groups }) => Ok(Identity::user(user)?.with_groups(groups)),
            Ok(Answer::Refuse { refuse }) => Err(Refusal::forbidden(refuse)),
            Ok(Answer::Pass { pass, challenge: Some(challenge) }) => Err(Refusal::challenge(challenge, pass)),
            Ok(Answer::Pass { pass, challenge: None }) => Err(Refusal::pass(pass)),
            Err(cause) => {
                error!("The authentication program {} failed: {cause}", self.settings.program.display());
                Err(Refusal::forbidden("the authentication program failed. Ladle's log says why"))
            }
        }
    }
}
