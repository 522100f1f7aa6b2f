//! Where Java, the bridge's jar and a store's own jars are, and the command that starts the child.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use super::Java;
use crate::data::context::UserContext;
use crate::data::control::Control;
use crate::data::error::{Error, Result, quoted};

const JAR: &str = "ladle-bridge.jar";
/// `Main.java` refuses any other.
const PROTOCOL: &str = "3";
/// All that a server's child learns of its environment, which may hold secrets and tickets.
const SERVERS_VARIABLES: [&str; 5] = ["PATH", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "TNS_ADMIN"];

pub struct Launch<'a> {
    /// Jars, folders of classes, and `FOLDER/*`.
    pub class_path: &'a [PathBuf],
    /// `None` leaves the machine's.
    pub time_zone: Option<&'a str>,
    pub java: &'a Java,
    pub user: &'a UserContext,
    pub control: &'a Arc<Control>,
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn program(name: &str, home_variable: &str) -> PathBuf {
    variable(home_variable).map_or_else(|| name.into(), |home| Path::new(&home).join("bin").join(name))
}

pub fn find_jar() -> Result<PathBuf> {
    let beside = env::current_exe().map_err(Error::internal)?.with_file_name(JAR);
    let packaged = beside.with_file_name("../share/java").join(JAR);
    let places = variable("LADLE_BRIDGE_JAR").map_or(vec![beside, packaged], |named| vec![named.into()]);
    places.iter().find(|place| place.is_file()).cloned().ok_or_else(|| {
        Error::invalid(format!("this needs the bridge's jar, which is not at {}", places[places.len() - 1].display()))
            .and("Install Ladle's package, or run `make bridge` and name the jar in LADLE_BRIDGE_JAR")
    })
}

impl Launch<'_> {
    pub(super) fn command(&self) -> Result<Command> {
        let class_path = env::join_paths([find_jar()?].iter().chain(self.class_path))
            .map_err(|_| Error::invalid("Java cannot load a jar whose path has a colon. Rename it"))?;
        let options = env::var("LADLE_JAVA_OPTS").unwrap_or_default();
        let mut java = Command::new(program("java", "JAVA_HOME"));
        if self.user.is_for_a_caller() {
            java.env_clear().envs(SERVERS_VARIABLES.iter().filter_map(|name| Some((name, variable(name)?))));
        }
        java.args(["-XX:+IgnoreUnrecognizedVMOptions", "-XX:-UsePerfData", "-Xmn64m"]);
        // Rows are copied by short methods. To compile the long loops around them too costs more than it saves.
        java.arg("-XX:-UseOnStackReplacement");
        // Java 8 knows no modules, and HBase's client reaches into these.
        let opened = ["base/java.nio", "base/sun.nio.ch", "base/java.lang", "security.jgss/sun.security.krb5"];
        java.args(opened.map(|package| format!("--add-opens=java.{package}=ALL-UNNAMED")));
        // Rows die young, and nobody waits for a pause to end.
        if !options.contains("GC") {
            java.arg("-XX:+UseParallelGC");
        }
        let krb5 = env::var("KRB5_CONFIG").ok();
        java.args(
            krb5.iter().flat_map(|files| files.split(':').next()).map(|it| format!("-Djava.security.krb5.conf={it}")),
        );
        java.args(shlex::split(&options).ok_or_else(|| Error::invalid("LADLE_JAVA_OPTS has an unclosed quote"))?);
        java.arg("-cp").arg(class_path).args(["ladle.bridge.Main", PROTOCOL]);
        // Ctrl-C is for Ladle, which then has the child roll back.
        java.envs(self.time_zone.map(|zone| ("TZ", zone))).process_group(0);
        Ok(java)
    }
}

/// Asks a store's own command, such as `hbase classpath`, which also names the folder of its settings.
pub fn class_path_of(name: &str, arguments: &[&str]) -> Result<Vec<PathBuf>> {
    let home = format!("{}_HOME", name.to_uppercase());
    let program = program(name, &home);
    let output = Command::new(&program).args(arguments).stdin(Stdio::null()).output().map_err(|error| {
        Error::invalid(format!("cannot run {} to find its jars: {error}", program.display()))
            .with_source(error)
            .and(format_args!("Install its client on this machine, and put it on the PATH or set {home}"))
    })?;
    let printed = String::from_utf8_lossy(&output.stdout);
    match printed.lines().rfind(|line| !line.trim().is_empty()) {
        Some(line) if output.status.success() => {
            Ok(env::split_paths(line.trim()).filter(|entry| !entry.as_os_str().is_empty()).collect())
        }
        _ => Err(Error::invalid(format!(
            "`{} {}` gives no class path ({}): {}",
            program.display(),
            arguments.join(" "),
            output.status,
            quoted(output.stderr.trim_ascii())
        ))),
    }
}
