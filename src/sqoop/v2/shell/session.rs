//! What the shell remembers between commands, and the commands that change it.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use super::console::Console;
use super::grammar::{HOST, OPTION, PORT, STORE_GENERATOR, STORE_PASSWORD, TLS, TRUSTSTORE, URL, VALUE, WEBAPP};
use super::parsing::Arguments;
use super::screen::say;
use crate::data::error::{Error, Result, quoted};
use crate::security::keys::{self, Passwords, Store};
use crate::settings::Password;
use crate::sqoop::remote::{Connect, Remote, ServerUrl};

/// The one dialect that shows every input, whatever `/sqoop` speaks.
const API: &str = "/sqoop-1.99.7";

pub struct Session {
    /// `None` while a script runs.
    pub console: Option<Console>,
    pub server: ServerUrl,
    pub is_verbose: bool,
    pub poll_timeout: Duration,
    pub has_ended: bool,
    truststore: Option<(PathBuf, Passwords)>,
    client: Option<Box<dyn Remote>>,
    network: &'static dyn Connect,
}

impl Session {
    pub fn from_environment(network: &'static dyn Connect) -> Result<Self> {
        let variable = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
        let is_encrypted = variable("SQOOP2_PROTOCOL").is_some_and(|name| !name.trim().eq_ignore_ascii_case("http"));
        let usual = ServerUrl { is_encrypted, host: "localhost".to_owned(), port: 12000, path: "/sqoop".to_owned() };
        let [host, port, webapp] = ["SQOOP2_HOST", "SQOOP2_PORT", "SQOOP2_WEBAPP"].map(variable);
        let server = changed(&usual, [host.as_deref(), port.as_deref(), webapp.as_deref(), None])
            .map_err(|error| error.within("the SQOOP2_ variables"))?;
        let poll_timeout = Duration::from_secs(10);
        Ok(Self {
            console: None,
            server,
            is_verbose: false,
            poll_timeout,
            has_ended: false,
            truststore: None,
            client: None,
            network,
        })
    }

    pub fn client(&mut self) -> Result<&mut Box<dyn Remote>> {
        let client = self.client.take().map_or_else(|| self.connect(API), Ok)?;
        Ok(self.client.insert(client))
    }

    /// For what Sqoop has no route for.
    pub fn plain_client(&self) -> Result<Box<dyn Remote>> {
        self.connect("/api/v1")
    }

    fn connect(&self, api: &str) -> Result<Box<dyn Remote>> {
        let truststore = self.truststore.as_ref().map(|(file, passwords)| (file.as_path(), passwords));
        self.network.connect(self.server.with_api(api), None, truststore)
    }

    pub fn console(&mut self) -> Result<&mut Console> {
        self.console.as_mut().ok_or_else(|| Error::invalid("a script cannot do this"))
    }
}

fn changed(server: &ServerUrl, [host, port, webapp, tls]: [Option<&str>; 4]) -> Result<ServerUrl> {
    let scheme = if tls.map(switch).transpose()?.unwrap_or(server.is_encrypted) { "https" } else { "http" };
    let port = port.map_or(Ok(server.port), |text| {
        text.trim().parse().map_err(|_| Error::invalid(format!("{} is not a port from 1 to 65535", quoted(text))))
    })?;
    let host = host.unwrap_or(&server.host).trim();
    let path = webapp.unwrap_or(&server.path).trim().trim_matches('/');
    let url = format!("{scheme}://{host}:{port}/{path}").parse::<ServerUrl>().ok().filter(|url| url.host == host);
    url.ok_or_else(|| Error::invalid("the host or the webapp is not valid. For a whole URL, use `set server --url`"))
}

pub fn switch(text: &str) -> Result<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "1" => Ok(true),
        "false" | "no" | "n" | "0" => Ok(false),
        _ => Err(Error::invalid(format!("{} is neither true nor false", quoted(text)))),
    }
}

pub fn set_server(session: &mut Session, given: &Arguments) -> Result<()> {
    let parts = [&HOST, &PORT, &WEBAPP, &TLS].map(|flag| given.value(flag));
    session.server = match given.value(&URL) {
        None if given.is_empty() => return Err(URL.missing()),
        None => changed(&session.server, parts)?,
        Some(url) => {
            if parts.iter().any(Option::is_some) {
                say!("--host, --port, --webapp and --tls have no effect beside --url");
            }
            url.parse().map_err(Error::invalid)?
        }
    };
    session.client = None;
    say!("Server is set successfully");
    Ok(())
}

pub fn set_truststore(session: &mut Session, given: &Arguments) -> Result<()> {
    let text = given.either(&STORE_PASSWORD, &STORE_GENERATOR)?.unwrap_or_default().to_owned();
    let password = Password { key: STORE_GENERATOR.long(), text, is_command: given.has(&STORE_GENERATOR) };
    let file = PathBuf::from(given.required(&TRUSTSTORE)?);
    let passwords = Passwords { store: keys::reveal(&password)?, key: None };
    Store::read(&file, &passwords)?;
    session.truststore = Some((file, passwords));
    session.client = None;
    say!("Truststore set successfully");
    Ok(())
}

pub fn set_option(session: &mut Session, given: &Arguments) -> Result<()> {
    let name = given.required(&OPTION)?;
    let value = given.required(&VALUE)?;
    if is_verbose(name)? {
        session.is_verbose = switch(value)?;
        say!("Verbose option was changed to {}", session.is_verbose);
    } else {
        let millis =
            value.parse().map_err(|_| Error::invalid(format!("{} is not a number of milliseconds", quoted(value))))?;
        session.poll_timeout = Duration::from_millis(millis);
        say!("Poll timeout option has been changed to {millis}");
    }
    Ok(())
}

pub fn show_option(session: &mut Session, given: &Arguments) -> Result<()> {
    let only_verbose = given.value(&OPTION).map(is_verbose).transpose()?;
    if only_verbose != Some(false) {
        say!("Verbose = {}", session.is_verbose);
    }
    if only_verbose != Some(true) {
        say!("Poll-timeout = {}", session.poll_timeout.as_millis());
    }
    Ok(())
}

/// Which of the two options a name means.
fn is_verbose(name: &str) -> Result<bool> {
    match name.to_ascii_lowercase().as_str() {
        "verbose" => Ok(true),
        "poll-timeout" => Ok(false),
        _ => Err(Error::invalid(format!("there is no option {}, only verbose and poll-timeout", quoted(name)))),
    }
}

pub fn exit(session: &mut Session, given: &Arguments) -> Result<()> {
    session.has_ended = given.words.is_empty();
    if !session.has_ended {
        return Err(Error::invalid("exit takes no argument"));
    }
    Ok(())
}

pub fn history(session: &mut Session, given: &Arguments) -> Result<()> {
    let console = session.console()?;
    let words = given.words.iter().map(String::as_str).collect::<Vec<_>>();
    match words[..] {
        [] | ["show"] => {
            for (number, line) in console.history().iter().enumerate() {
                say!("{number:4}  {line}");
            }
        }
        ["clear"] => console.clear_history()?,
        ["flush"] => say!("Each command is saved as it is typed"),
        ["recall", number] => {
            let line = number.parse().ok().and_then(|number| console.history().into_iter().nth(number));
            let line = line.filter(|line| !line.contains("recall"));
            return super::execute(session, &line.ok_or_else(|| Error::invalid("no command has that number"))?);
        }
        _ => return Err(Error::invalid("after history comes show, clear, flush or recall N")),
    }
    Ok(())
}
