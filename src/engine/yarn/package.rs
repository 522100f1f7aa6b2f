//! The files that go to each task: the program, the order, and any JDBC driver.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::messages::{ORDER, Order};
use crate::bridge;
use crate::data::error::{Error, Result};

pub const MAPPER: &str = "/bin/sh task.sh";

/// Under plain names in one folder, since Hadoop takes a list of URIs.
pub struct Package<'a> {
    folder: &'a Path,
    names: Vec<String>,
}

fn failed(error: std::io::Error) -> Error {
    Error::storage(format!("cannot gather the job's files: {error}. Check TMPDIR")).with_source(error)
}

/// The libpq that this process has loaded. Worker nodes seldom have one.
fn libpq() -> Option<PathBuf> {
    let mapped = fs::read_to_string("/proc/self/maps").ok()?;
    mapped
        .lines()
        .filter_map(|line| line.split_whitespace().nth(5))
        .find(|path| path.contains("/libpq.so"))
        .map(Into::into)
}

/// Only jars can be sent, and not folders of classes.
fn jars_on(class_path: &[PathBuf]) -> Vec<PathBuf> {
    let expand = |entry: &PathBuf| {
        if !entry.ends_with("*") {
            return vec![entry.clone()];
        }
        fs::read_dir(entry.with_file_name("")).into_iter().flatten().flatten().map(|found| found.path()).collect()
    };
    let is_jar = |path: &PathBuf| path.is_file() && path.extension().is_some_and(|end| end.eq_ignore_ascii_case("jar"));
    class_path.iter().flat_map(expand).filter(is_jar).collect()
}

impl<'a> Package<'a> {
    /// `program` is a URL of the program, where it need not be sent.
    pub fn new(folder: &'a Path, program: Option<String>) -> Result<Self> {
        let mut package = Self { folder, names: Vec::new() };
        match program {
            Some(url) => package.names.push(format!("{url}#ladle")),
            None => package.link("ladle", &std::env::current_exe().map_err(failed)?)?,
        }
        if let Some(library) = libpq() {
            package.link("libpq.so.5", &library)?;
        }
        package.write("task.sh", include_str!("task.sh"))?;
        Ok(package)
    }

    fn link(&mut self, name: &str, file: &Path) -> Result<()> {
        self.names.push(name.to_owned());
        std::path::absolute(file).and_then(|file| symlink(file, self.folder.join(name))).map_err(failed)
    }

    fn write(&mut self, name: &str, text: &str) -> Result<()> {
        self.names.push(name.to_owned());
        fs::write(self.folder.join(name), text).map_err(failed)
    }

    /// Gives the names of the drivers' jars.
    pub fn add_bridge(&mut self, class_path: &[PathBuf]) -> Result<Vec<String>> {
        self.link("bridge.jar", &bridge::find_jar()?)?;
        let add = |(index, jar): (usize, PathBuf)| {
            let name = format!("driver-{index}.jar");
            self.link(&name, &jar).map(|()| name)
        };
        jars_on(class_path).into_iter().enumerate().map(add).collect()
    }

    /// Gives the value of `-files`.
    pub fn finish(mut self, order: &Order) -> Result<String> {
        self.write(ORDER, &serde_json::json!(order).to_string()).map(|()| self.names.join(","))
    }
}
