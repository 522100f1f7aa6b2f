//! `ladle.pid` in the data directory. Its lock tells whether a server runs, so a stale file misleads nobody.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::unistd::Pid;

use crate::data::error::{Error, Result};
use crate::settings::Settings;

/// The lock lasts until the process ends or opens and closes the file again.
pub struct PidFile(File);

impl PidFile {
    pub fn lock(settings: &Settings) -> Result<Self> {
        let path = path(settings);
        let file = File::options().append(true).create(true).open(&path).map_err(|cause| unusable(settings, cause))?;
        if fcntl(&file, FcntlArg::F_SETLK(&whole_file())).is_err() {
            return Err(Error::invalid(format!(
                "another Ladle runs on {}. Stop that first",
                settings.data_dir.display()
            )));
        }
        file.set_len(0).map_err(|cause| unusable(settings, cause))?;
        Ok(Self(file))
    }

    /// The id is written only once the server listens.
    pub fn announce(&self) -> Result<()> {
        writeln!(&self.0, "{}", std::process::id())
            .map_err(|cause| Error::storage(cause).within("writing the pid file"))
    }

    pub fn announces(settings: &Settings, pid: u32) -> bool {
        fs::read_to_string(path(settings)).is_ok_and(|text| text.trim().parse() == Ok(pid))
    }

    /// The server that runs with these settings.
    pub fn holder(settings: &Settings) -> Result<Option<Pid>> {
        let file = match File::open(path(settings)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            file => file.map_err(|cause| unusable(settings, cause))?,
        };
        let mut lock = whole_file();
        fcntl(&file, FcntlArg::F_GETLK(&mut lock)).map_err(|cause| unusable(settings, cause))?;
        match (i32::from(lock.l_type), lock.l_pid) {
            (libc::F_UNLCK, _) => Ok(None),
            // A signal to such an id would go to a whole group.
            (_, ..=0) => Err(unusable(settings, "its server runs in another container or on another host")),
            (_, pid) => Ok(Some(Pid::from_raw(pid))),
        }
    }
}

fn path(settings: &Settings) -> PathBuf {
    settings.data_dir.join("ladle.pid")
}

fn whole_file() -> libc::flock {
    libc::flock { l_type: libc::F_WRLCK as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 }
}

fn unusable(settings: &Settings, cause: impl std::fmt::Display) -> Error {
    Error::storage(format!("cannot use {}: {cause}", path(settings).display()))
}
