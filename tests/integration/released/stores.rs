//! Copies the release's stores into a test's own folder, and compares a server's replies with the release's.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::{Map, Value, json};

use crate::daemon::fixture::{Api, Backend, Daemon, created};
use crate::support::{Database, Dataset, Invocation, Outcome, Workspace, tests_path};

/// The folder in which the release ran. Journals, specs and manifests hold it.
const RELEASE_ROOT: &str = "/tmp/ladle-released";

/// The stored runs must outlive the purge at each start, however old they are.
const SETTINGS: &str = "ladle.authorization.enabled=true
ladle.administrators.users=alice
ladle.webhooks.allowed=http://127.0.0.1:21202/
org.apache.sqoop.submission.purge.threshold=3000000000000
";

/// Copies a folder of `tests/released`, and points the paths in its text files at the copy.
pub fn unpack(store: &str, workspace: &Workspace) {
    copy_folder(&tests_path("released").join(store), &workspace.path(""), &root_of(workspace));
}

fn root_of(workspace: &Workspace) -> String {
    workspace.path("").canonicalize().unwrap().display().to_string()
}

fn copy_folder(from: &Path, to: &Path, root: &str) {
    fs::create_dir_all(to).unwrap();
    let mut entries: Vec<_> = fs::read_dir(from).unwrap().map(Result::unwrap).collect();
    // Git keeps no times. A stage is never older than the files that its run has published.
    entries.sort_by_key(|entry| entry.file_name().to_string_lossy().starts_with(".ladle-"));
    for entry in entries {
        let copy = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &copy, root);
        } else if entry.file_name() != ".keep" {
            let bytes = fs::read(entry.path()).unwrap();
            match str::from_utf8(&bytes) {
                Ok(text) if !text.contains('\0') => fs::write(&copy, text.replace(RELEASE_ROOT, root)).unwrap(),
                _ => fs::write(&copy, bytes).unwrap(),
            }
            // Git keeps no mode, and key files and password files must be private.
            fs::set_permissions(&copy, Permissions::from_mode(0o600)).unwrap();
        }
    }
}

/// Points the paths in the runs and saved jobs of a SQLite repository at the workspace.
pub fn relocate(workspace: &Workspace, repository: &str) {
    let root = root_of(workspace);
    let moved = |column: &str| format!("{column} = replace({column}, '{RELEASE_ROOT}', '{root}')");
    let runs = format!("UPDATE submissions SET {}, {}", moved("spec"), moved("journal"));
    sqlite(workspace, repository, &format!("{runs}; UPDATE saved_jobs SET {}", moved("job")));
}

/// Runs statements on a SQLite file of the workspace, and returns each row as `a|b|NULL`.
#[track_caller]
pub fn sqlite(workspace: &Workspace, file: &str, statements: &str) -> Vec<String> {
    let line = shlex::try_join(["-bail", "-nullvalue", "NULL", "-cmd", ".timeout 60000", file, statements]).unwrap();
    let outcome = Invocation::new("sqlite3", &line, &workspace.path("")).run();
    outcome.succeeds().stdout.lines().map(str::to_owned).collect()
}

/// The staging folders under a folder of the workspace.
pub fn staged(workspace: &Workspace, folder: &str) -> Vec<String> {
    workspace.tree(folder).into_iter().filter(|path| path.contains(".ladle-")).collect()
}

/// A server on a copy of the release's data directory.
pub struct Site {
    pub daemon: Daemon,
    /// What the release's APIs showed before its server was killed, by path.
    replies: Value,
    _repository: Option<Database>,
}

impl Site {
    pub fn start(backend: Backend) -> Self {
        let mut site = Self::prepare(backend);
        site.daemon.restart();
        site
    }

    pub fn prepare(backend: Backend) -> Self {
        let daemon = Daemon::prepare(SETTINGS);
        let workspace = &daemon.workspace;
        let mut repository = None;
        match backend {
            Backend::Sqlite => {
                unpack("sqlite", workspace);
                relocate(workspace, "data/repository.db");
            }
            Backend::Postgres => {
                unpack("postgresql", workspace);
                let database = Database::postgres();
                let dump = fs::read_to_string(workspace.path("repository.sql")).unwrap();
                database.execute(&format!("SET ROLE ladle;\n{dump}"));
                daemon.configure(&postgres_settings(&database));
                repository = Some(database);
            }
        }
        let replies = serde_json::from_slice(&fs::read(workspace.path("replies.json")).unwrap()).unwrap();
        let site = Self { daemon, replies, _repository: repository };
        // Git keeps no time either, and this file's time is the watermark of the job `new-files`.
        site.date_file("in/arriving/first.txt", 0);
        site
    }

    /// The files and the key of the SQLite site, with an empty repository. The server is not started.
    pub fn without_repository(backend: Backend) -> Self {
        let mut site = Self::prepare(Backend::Sqlite);
        fs::remove_file(site.daemon.workspace.path("data/repository.db")).unwrap();
        if let Backend::Postgres = backend {
            let database = Database::postgres();
            site.daemon.configure(&postgres_settings(&database));
            site._repository = Some(database);
        }
        site
    }

    /// Sets the time of a file in the local root to some days after 2020-01-01.
    pub fn date_file(&self, path: &str, days: u64) {
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_577_836_800 + days * 86_400);
        File::open(self.daemon.workspace.path("data/files").join(path)).unwrap().set_modified(time).unwrap();
    }

    #[track_caller]
    pub fn shop(&self, statements: &str) -> Vec<String> {
        sqlite(&self.daemon.workspace, "data/files/shop.db", statements)
    }

    /// What the job of this name has written.
    pub fn output(&self, job: &str) -> Dataset {
        self.daemon.workspace.dataset(&format!("data/files/out/{job}"))
    }

    /// Runs a job to its end, and returns the run.
    #[track_caller]
    pub fn try_run(&self, job: &str) -> Value {
        let started = self.daemon.api("POST", &format!("jobs/{job}/runs"), "");
        assert_eq!(started.status, 202, "{job}: {}", started.text);
        self.daemon.run_outcome(created(&serde_json::from_str(&started.text).unwrap()))
    }

    /// Runs a job to success.
    #[track_caller]
    pub fn run(&self, job: &str) {
        let run = self.try_run(job);
        assert_eq!(run["status"], "SUCCEEDED", "{job}: {run}");
    }

    /// Asserts that the job's command line has these options, which shows what a run's output cannot.
    /// The line may hold flags or a spec, so only its words count, and `a|b` is either spelling.
    #[track_caller]
    pub fn has_options(&self, job: &str, options: &[&str]) {
        let reply = self.daemon.api("GET", &format!("jobs/{job}/command-line"), "").ok();
        let line = reply["line"].as_str().unwrap();
        let words: Vec<_> = line.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let words = format!(" {} ", words.join(" "));
        for option in options {
            let is_set =
                |spelling| words.contains(&format!(" {spelling} ")) && !words.contains(&format!(" {spelling} false "));
            let is_there = option.split('|').any(is_set);
            assert!(is_there, "wanted {option:?} in {line}");
        }
    }

    /// Runs `ladle job` as alice, with the server as its metastore.
    pub fn saved_job(&self, arguments: &str) -> Outcome {
        let line = format!("job --meta-connect http://{} {arguments}", self.daemon.address);
        self.daemon.workspace.ladle(&line).env("HADOOP_USER_NAME", "alice").run()
    }

    /// The list that the release gave for a GET of `path`.
    pub fn recorded(&self, path: &str) -> &[Value] {
        self.replies[path].as_array().unwrap()
    }

    /// Asserts that each Sqoop 2 API shows every link and job as the release did.
    /// `has_changed` is asked about each entity of the release and each of its keys and inputs, and excuses a difference.
    #[track_caller]
    pub fn shows_what_the_release_showed(&self, has_changed: impl Fn(&Value, &str) -> bool) {
        for (version, path, key) in [
            ("1.99.3", "v1/connection/all", "all"),
            ("1.99.3", "v1/job/all", "all"),
            ("1.99.5", "v1/links", "links"),
            ("1.99.5", "v1/jobs", "jobs"),
            ("1.99.7", "v1/links", "links"),
            ("1.99.7", "v1/jobs", "jobs"),
        ] {
            let reply = self.daemon.at(version).get(path);
            for recorded in self.recorded(&format!("sqoop-{version}/{path}")) {
                let shown = reply[key].as_array().unwrap().iter().find(|entity| entity["id"] == recorded["id"]);
                let shown = shown.unwrap_or_else(|| panic!("{path} of {version} lacks {recorded}"));
                let mut found = summary(shown);
                let mut wanted = recorded.as_object().unwrap().clone();
                for entity in [&mut found, &mut wanted] {
                    entity.retain(|key, _| !has_changed(recorded, key));
                    for inputs in entity.values_mut().filter_map(Value::as_object_mut) {
                        inputs.retain(|name, _| !has_changed(recorded, name) && !is_retired(recorded, name));
                    }
                }
                // What a patch has set, the inputs now show.
                if recorded["name"]
                    .as_str()
                    .is_some_and(|name| name.starts_with("patch-") || name.starts_with("pasted-"))
                {
                    for (part, inputs) in &mut found {
                        if let Some(inputs) = inputs.as_object_mut() {
                            inputs.retain(|name, _| wanted[part].get(name).is_some());
                        }
                    }
                }
                assert_eq!(json!(found), json!(wanted), "{path} of {version}");
            }
        }
    }
}

fn postgres_settings(database: &Database) -> String {
    let key = "org.apache.sqoop.repository.jdbc";
    format!("{SETTINGS}{key}.url={}\n{key}.user=ladle\n{key}.password=ladle\n", database.url())
}

/// A link or a job, with each list of configs cut down to the inputs that have a value, as in `replies.json`.
fn summary(entity: &Value) -> Map<String, Value> {
    let mut summary = entity.as_object().unwrap().clone();
    // The release had no such key, and Sqoop's clients pass over it.
    summary.remove("ladle-job");
    for value in summary.values_mut() {
        let Some(configs) = value.get("configs").unwrap_or(value).as_array() else { continue };
        let mut inputs = Map::new();
        for input in configs.iter().flat_map(|config| config["inputs"].as_array().unwrap()) {
            if let Some(value) = input.get("value") {
                inputs.insert(input["name"].as_str().unwrap().to_owned(), value.clone());
            }
        }
        *value = inputs.into();
    }
    summary
}

/// The release's two maps of extra options need not be shown, and neither need an append mode that they overrode.
fn is_retired(job: &Value, input: &str) -> bool {
    let overridden = [
        "patch-replace",
        "append-mode-replaced",
        "increment-replaced",
        "patch-merge",
        "pasted-replace",
        "pasted-merge",
        "pasted-append",
    ];
    if input == "toJobConfig.appendMode" {
        return overridden.iter().any(|name| job["name"] == *name);
    }
    matches!(input, "safeguardConfig.options" | "specConfig.changes")
}
