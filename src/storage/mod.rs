//! Local disk, HDFS and object stores behind one trait.

mod access;
mod address;
mod credentials;
mod errors;
mod hadoop;
mod hadoop_xml;
mod hdfs;
mod library_log;
mod local;
mod local_rights;
mod local_sharing;
mod local_syncs;
mod objects;
mod portable;
mod sharing;
mod tokens;
mod watched_file;

use std::io::{self, Write};

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

pub use access::permitted_path;
pub use credentials::{PROVIDERS, STORE_PASSWORD_FILE, stored_secret};
pub use errors::{from_io, into_io};
pub use hadoop::{
    HadoopSettings, find_hadoop_conf_dir, find_hive_site, is_file_system_setting, is_hbase_setting, login_user,
};
pub use library_log::hear_libraries;
pub use objects::{CALLERS_S3_KEYS, S3_PREFIX, for_bucket};
pub use portable::{portable, secret_settings};
pub use tokens::TokenFile;
pub use watched_file::WatchedFile;

use self::address::Address;
use self::objects::{Kind, Lookup, Objects};
use crate::data::context::{LocalAccess, UserContext};
use crate::data::error::{Error, Result, quoted};
use crate::data::hadoop::HadoopSpec;
use crate::data::memory;

/// Starts the name of a folder in which a run stages its files, and of the run's markers beside it.
pub const STAGE_PREFIX: &str = ".ladle-";

const USUAL_LOCK_EXPIRY: Duration = Duration::from_secs(60);

/// An error says whether it is transient. One of an open file travels in an `io::Error`: see [`from_io`].
///
/// Paths are absolute, with `/` between their names.
pub trait FileSystem: Send + Sync {
    /// `None` where nothing is at the path.
    fn status(&self, path: &str) -> Result<Option<Entry>>;
    /// The entries directly in a folder, in no order.
    fn list(&self, folder: &str) -> Result<Vec<Entry>>;
    /// Fails where no file is at the path.
    fn open(&self, path: &str) -> Result<Arc<dyn InputFile>>;
    /// Fails where the file exists.
    fn create(&self, path: &str) -> Result<Box<dyn OutputFile>>;
    /// Makes missing parents too. In a stage, they are open to all who can write the folder that holds the stage.
    fn make_folder(&self, path: &str) -> Result<()>;
    /// Atomic, and fails where `to` exists.
    fn rename(&self, from: &str, to: &str) -> Result<()>;
    /// Removes a file, or a folder with all in it. A path with nothing there is no error.
    fn remove(&self, path: &str) -> Result<()>;
    /// Makes the names in a folder survive a power cut.
    fn sync_folder(&self, path: &str) -> Result<()>;
    /// The path's full URL.
    fn url(&self, path: &str) -> String;
    /// Sets the time of an empty file to now, by the file system's clock if it can. Fails where the file is gone.
    fn touch(&self, path: &str) -> Result<()>;

    /// Leaves a folder that has anything in it, or that it cannot remove.
    fn remove_if_empty(&self, _folder: &str) {}

    /// Whether a writer has the file open, so that [`Self::open`] would miss rows that the writer has flushed.
    fn is_being_written(&self, _path: &str) -> Result<bool> {
        Ok(false)
    }

    /// Creates an empty file, which counts as held until the result is dropped or the process ends.
    fn hold(&self, path: &str) -> Result<Hold> {
        self.write(path, b"")?;
        Ok(Box::new(()))
    }

    /// Whether a process holds the file. `None` where the file system cannot tell.
    fn is_held(&self, _path: &str) -> Option<bool> {
        None
    }

    /// How long a folder's lock outlasts its last renewal, where [`Self::is_held`] cannot tell.
    fn lock_expiry(&self) -> Duration {
        USUAL_LOCK_EXPIRY
    }

    /// Gives a folder in a stage, and those in it, the permissions that a new folder gets elsewhere.
    fn unshare(&self, _folder: &str) -> Result<()> {
        Ok(())
    }

    /// A path's permission bits. `None` where nothing is there, or the file system has no modes.
    fn mode(&self, _path: &str) -> Result<Option<u32>> {
        Ok(None)
    }

    /// Does nothing where the file system has no modes.
    fn set_mode(&self, _path: &str, _mode: u32) -> Result<()> {
        Ok(())
    }

    /// Replaces a folder's ACL by one that lets in only its owner and, to read, `user`. `false` where there are no ACLs.
    fn admit_only(&self, _folder: &str, _user: &str) -> Result<bool> {
        Ok(false)
    }

    /// Whether the file system's server has its users keep what they delete in `.Trash`.
    fn has_trash(&self) -> Result<bool> {
        Ok(false)
    }

    /// The same file system, on which a path that `is_late` is durable only after [`Self::sync_folders`]. `None` if it
    /// cannot sync all that lies near `folder` at once. `folder` need not exist.
    fn with_late_syncs(&self, _folder: &str, _is_late: LatePaths) -> Option<Arc<dyn FileSystem>> {
        None
    }

    /// As [`Self::sync_folder`], for many.
    fn sync_folders(&self, paths: &[&str]) -> Result<()> {
        side_by_side(paths, |path| self.sync_folder(path)).map(drop)
    }

    /// Whether a symbolic link is at the path.
    fn is_link(&self, _path: &str) -> bool {
        false
    }

    /// A file that can only be renamed, in the end to `destination`. S3 then need not copy it.
    fn create_for(&self, path: &str, _destination: &str) -> Result<Box<dyn OutputFile>> {
        self.create(path)
    }

    /// Whether renames are atomic. Otherwise `rename` is a copy that is not atomic, and that replaces what is at `to`.
    fn has_renames(&self) -> bool {
        true
    }

    /// Reads all of a small file.
    fn read(&self, path: &str) -> Result<Bytes> {
        let file = self.open(path)?;
        let failed = |error| from_io(error).within(format_args!("cannot read {}", self.url(path).escape_debug()));
        file.read_at(0, file.length() as usize).map_err(failed)
    }

    /// Writes a new file durably.
    fn write(&self, path: &str, content: &[u8]) -> Result<()> {
        let mut file = self.create(path)?;
        let failed = |error| from_io(error).within(format_args!("cannot write {}", self.url(path).escape_debug()));
        file.write_all(content).and_then(|()| file.close()).map_err(failed)
    }

    /// Makes a small file appear whole and durably, or gives `false` where the path is taken. Of several callers, one wins.
    ///
    /// `scratch` is an unused path beside it, at which a crash may leave a file.
    fn write_if_absent(&self, path: &str, content: &[u8], scratch: &str) -> Result<bool> {
        self.write(scratch, content)?;
        if let Err(error) = self.rename(scratch, path) {
            // A rename whose reply was lost has taken the scratch file away.
            if !self.exists(scratch)? || !self.exists(path)? {
                return Err(error);
            }
            self.remove(scratch)?;
            return Ok(false);
        }
        split_last(path).map_or(Ok(()), |(folder, _)| self.sync_folder(folder))?;
        Ok(true)
    }

    /// Writes a small file durably, so that a reader gets all of the old content or of the new. `scratch` is as above.
    fn overwrite(&self, path: &str, content: &[u8], scratch: &str) -> Result<()>;

    /// Whether a file or a folder is at the path.
    fn exists(&self, path: &str) -> Result<bool> {
        Ok(self.status(path)?.is_some())
    }

    /// The path, or else the nearest folder above it that exists. Without renames, any folder counts as one that does.
    fn nearest_existing<'a>(&self, mut path: &'a str) -> Result<&'a str> {
        while self.has_renames() && !self.exists(path)? {
            let Some((folder, _)) = split_last(path) else { break };
            path = folder;
        }
        Ok(path)
    }
}

/// See [`FileSystem::with_late_syncs`].
pub type LatePaths = Box<dyn Fn(&str) -> bool + Send + Sync>;

/// See [`FileSystem::hold`].
pub type Hold = Box<dyn Send + Sync>;

#[derive(Debug, Clone)]
pub struct Entry {
    pub name: String,
    pub is_folder: bool,
    pub length: u64,
    /// When its content last changed, in epoch milliseconds.
    pub changed_ms: i64,
}

impl Entry {
    /// Hadoop's rule for files that are not data.
    pub fn is_hidden(&self) -> bool {
        self.name.starts_with(['_', '.'])
    }
}

pub trait InputFile: Send + Sync {
    /// The file's length in bytes when it was opened.
    fn length(&self) -> u64;
    /// Reads exactly `length` bytes.
    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes>;
    /// How much to ask for at a time when reading from start to end.
    fn best_read_bytes(&self) -> usize;
}

pub trait OutputFile: Write + Send {
    /// Returns once the content is durable.
    fn close(self: Box<Self>) -> io::Result<()>;
}

/// Makes many calls to a file system on several threads, since each mostly waits. The results keep their order.
pub fn side_by_side<T: Sync, R: Send>(items: &[T], call: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    // A seeded test needs the calls in one order.
    on_threads(if cfg!(test) { 1 } else { 16 }, items, call)
}

/// The same, on at most so many threads.
pub fn on_threads<T: Sync, R: Send>(
    threads: usize,
    items: &[T],
    call: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if items.len().min(threads) < 2 {
        return items.iter().map(call).collect();
    }
    let run_memory = memory::current();
    let span = tracing::Span::current();
    let call_each =
        |chunk: &[T]| memory::drawing_on(run_memory.clone(), || chunk.iter().map(&call).collect::<Vec<_>>());
    std::thread::scope(|scope| {
        let chunks = items.chunks(items.len().div_ceil(threads).max(1));
        let threads: Vec<_> = chunks.map(|chunk| scope.spawn(|| span.in_scope(|| call_each(chunk)))).collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap_or_else(|_| vec![Err(Error::internal("a panic"))]))
            .collect()
    })
}

/// Whether a full URL is in HDFS, directly or through a mount table.
pub fn is_in_hdfs(url: &str) -> bool {
    url.starts_with("hdfs:") || url.starts_with("viewfs:")
}

/// The bucket of a full URL in S3.
pub fn bucket_of(url: &str) -> Option<&str> {
    url.strip_prefix("s3a://").or(url.strip_prefix("s3://"))?.split('/').next()
}

pub fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

/// A path's folder and last name. The root has neither.
pub fn split_last(path: &str) -> Option<(&str, &str)> {
    let (folder, name) = path.rsplit_once('/').filter(|(_, name)| !name.is_empty())?;
    Some((if folder.is_empty() { "/" } else { folder }, name))
}

/// The full URL of a path as a user typed it. One without a scheme is on Hadoop's default file system.
pub fn resolve(path: &str, hadoop: &HadoopSpec, access: &LocalAccess) -> Result<String> {
    let address = Address::resolve(path, &HadoopSettings::load(hadoop)?, &hadoop.user, access)?;
    Ok(format!("{}{}", address.root(), address.path))
}

fn lock_expiry(settings: &HadoopSettings) -> Result<Duration> {
    const KEY: &str = "ladle.lock.expiry.seconds";
    let Some(text) = settings.get(KEY) else { return Ok(USUAL_LOCK_EXPIRY) };
    // S3 gives times in whole seconds, so a lock of one second could expire as it is taken.
    match text.parse::<u16>() {
        Ok(seconds @ 2..=3600) => Ok(Duration::from_secs(seconds.into())),
        _ => Err(Error::invalid(format!("{KEY} cannot be {}. Give 2 to 3600", quoted(text)))),
    }
}

/// The file system that a URL is on, and the path within it.
pub fn connect(url: &str, hadoop: &HadoopSpec, context: &UserContext) -> Result<(Arc<dyn FileSystem>, String)> {
    let settings = HadoopSettings::load(hadoop)?;
    let access = &context.local_access;
    let address = Address::resolve(url, &settings, &hadoop.user, access)?;
    let root = address.root();
    let files: Arc<dyn FileSystem> = if let Some(kind) = Kind::of_scheme(&address.scheme) {
        Arc::new(Objects::connect(kind, &root, &address.path, Lookup { settings: &settings, hadoop, context })?)
    } else if address.scheme == "file" {
        Arc::new(local::LocalDisk::new(access.clone(), lock_expiry(&settings)?))
    } else {
        Arc::new(hdfs::Hdfs::connect(&root, &address.path, &settings, &hadoop.user, context)?)
    };
    Ok((files, address.path))
}
