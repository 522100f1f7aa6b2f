//! The machine's own `mapred` command, run as the run's user.

use std::collections::{BTreeMap, VecDeque};
use std::env;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tracing::{debug, warn};

use crate::connectors::RunContext;
use crate::data::error::{Error, Result, on_one_line};
use crate::data::hadoop::HadoopSpec;
use crate::data::tickets::{HdfsLogin, KeytabLogin};
use crate::data::yarn::Application;
use crate::security::kerberos;
use crate::storage::{self, HadoopSettings};

/// All that the command learns of a server's environment.
const SERVERS_VARIABLES: [&str; 6] = ["PATH", "LANG", "JAVA_HOME", "HADOOP_HOME", "HADOOP_MAPRED_HOME", "KRB5_CONFIG"];
const KILLING_TIMEOUT: Duration = Duration::from_secs(60);
const LAST_LINES: usize = 5;

pub struct Client<'a> {
    hadoop: &'a HadoopSpec,
    context: &'a RunContext,
    /// Where the cluster wants Kerberos and the run has a keytab: that login, and the user it acts for.
    keytab: Option<(&'a KeytabLogin, Option<&'a str>)>,
    has_kerberos: bool,
    /// The command's working folder, which only this account can read.
    folder: TempDir,
}

fn program() -> PathBuf {
    let homes = ["HADOOP_MAPRED_HOME", "HADOOP_HOME"].into_iter().filter_map(env::var_os);
    homes.map(|home| Path::new(&home).join("bin/mapred")).find(|path| path.exists()).unwrap_or("mapred".into())
}

impl<'a> Client<'a> {
    pub fn new(hadoop: &'a HadoopSpec, context: &'a RunContext) -> Result<Self> {
        let has_kerberos = HadoopSettings::load(hadoop)?.wants_kerberos();
        let keytab = match &context.hdfs_login {
            HdfsLogin::Keytab { login, user, .. } if has_kerberos => {
                Some((login, if *user != hadoop.user { Some(hadoop.user.as_str()) } else { None }))
            }
            _ => None,
        };
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix("ladle-job").permissions(private).tempdir().map_err(storage::from_io)?;
        Ok(Self { hadoop, context, keytab, has_kerberos, folder })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn ticket_cache(&self) -> String {
        format!("FILE:{}", self.folder().join("tickets").display())
    }

    /// The command gets a ticket, and never the keytab. It is renewed once half of its time has passed.
    pub fn renew_ticket(&self) -> Result<()> {
        if let Some((login, _)) = self.keytab {
            kerberos::fill_cache(login, &self.ticket_cache())?;
        }
        Ok(())
    }

    fn start(&self, arguments: &[String], input: String) -> Result<Running> {
        self.renew_ticket()?;
        let mut mapred = Command::new(program());
        if self.context.is_for_a_caller() {
            mapred.env_clear().envs(SERVERS_VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        }
        if let Some(folder) = &self.hadoop.conf_dir {
            mapred.env("HADOOP_CONF_DIR", folder);
        }
        if !self.has_kerberos {
            mapred.env("HADOOP_USER_NAME", &self.hadoop.user);
        }
        if let Some((_, user)) = self.keytab {
            mapred.env("KRB5CCNAME", self.ticket_cache());
            if let Some(user) = user {
                mapred.env("HADOOP_PROXY_USER", user);
            }
        }
        // The command's log names the application. Ctrl-C is for Ladle, which then kills the application.
        mapred.env("HADOOP_ROOT_LOGGER", "INFO,console").args(arguments).current_dir(self.folder()).process_group(0);
        let mut spawn = || {
            let (output, printer) = io::pipe()?;
            mapred
                .stdin(Stdio::piped())
                .stdout(printer.try_clone()?)
                .stderr(printer)
                .spawn()
                .map(|child| (child, output))
        };
        let (mut child, output) = spawn().map_err(|error| {
            Error::invalid(format!("YARN needs Hadoop's command {}: {error}", program().display()))
                .with_source(error)
                .and("Install the client of Hadoop 3, and put it on the PATH or set HADOOP_HOME")
        })?;
        let stdin = child.stdin.take();
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
        thread::spawn(move || {
            for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
                if sender.send(line).is_err() {
                    break;
                }
            }
        });
        Ok(Running { child, lines, last_lines: VecDeque::new(), application: None })
    }

    /// `credentials` become the job's, which its configuration does not show. They reach the command on a pipe.
    pub fn submit(
        &self,
        settings: &BTreeMap<String, String>,
        arguments: &[&str],
        credentials: &serde_json::Value,
    ) -> Result<Running> {
        let files = self.hadoop.conf_files.iter().flat_map(|file| ["-conf".to_owned(), file.display().to_string()]);
        let settings = settings.iter().map(|(key, value)| format!("{key}={value}"));
        let settings = settings.chain(["mapreduce.job.credentials.json=/dev/stdin".to_owned()]);
        let generic = files.chain(settings.flat_map(|setting| ["-D".to_owned(), setting]));
        let all =
            ["streaming".to_owned()].into_iter().chain(generic).chain(arguments.iter().map(|word| (*word).to_owned()));
        self.start(&all.collect::<Vec<_>>(), credentials.to_string())
    }

    pub fn kill(&self, application: &Application) -> Result<()> {
        let job = application.id.replacen("application", "job", 1);
        let mut running = self.start(&["job".to_owned(), "-kill".to_owned(), job], String::new())?;
        let has_succeeded =
            !running.follow(KILLING_TIMEOUT) && running.child.wait().is_ok_and(|status| status.success());
        if has_succeeded { Ok(()) } else { Err(Error::connection(running.last_output())) }
    }
}

/// The command ends when this is dropped. Its job does not.
pub struct Running {
    child: Child,
    lines: Receiver<Vec<u8>>,
    last_lines: VecDeque<String>,
    pub application: Option<Application>,
}

impl Running {
    /// Reads what it prints for a while, and tells whether it still runs.
    pub fn follow(&mut self, length: Duration) -> bool {
        let end = Instant::now() + length;
        loop {
            match self.lines.recv_timeout(end.saturating_duration_since(Instant::now())) {
                Ok(line) => self.note(&on_one_line(String::from_utf8_lossy(&line).trim())),
                Err(reason) => return reason == RecvTimeoutError::Timeout,
            }
        }
    }

    fn note(&mut self, line: &str) {
        debug!("mapred: {line}");
        let after = |words| line.split_once(words).map(|(_, rest): (_, &str)| rest.trim());
        if let Some(number) = after("tokens for job: job_").or(after("Submitted application application_")) {
            let is_an_id = number.chars().all(|letter| letter.is_ascii_digit() || letter == '_');
            self.application =
                if is_an_id { Some(Application { id: format!("application_{number}"), link: None }) } else { None };
        } else if let Some((application, link)) = self.application.as_mut().zip(after("The url to track the job:")) {
            application.link = Some(link.to_owned());
        } else if let Some(attempt) = after("Task Id : ").and_then(|rest| rest.strip_suffix(", Status : FAILED")) {
            warn!("YARN's {attempt} has failed.");
        }
        let is_counter = line.rsplit_once('=').is_some_and(|(_, count)| count.parse::<u64>().is_ok());
        let is_noise = line.starts_with("at ") || line.starts_with("...") || is_counter || line.ends_with("Counters");
        let is_news = !line.contains(" INFO ") || line.contains("failed");
        if is_news && !is_noise && !line.is_empty() && !self.last_lines.iter().any(|earlier| earlier == line) {
            self.last_lines.push_back(line.chars().take(400).collect());
            self.last_lines.drain(..self.last_lines.len().saturating_sub(LAST_LINES));
        }
    }

    pub fn last_output(&self) -> String {
        Vec::from(self.last_lines.clone()).join(" / ")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            // A vendor's script may have Java as a child of its own.
            let _ = nix::sys::signal::killpg(
                nix::unistd::Pid::from_raw(self.child.id().cast_signed()),
                nix::sys::signal::SIGKILL,
            );
        }
        let _ = self.child.wait();
    }
}
