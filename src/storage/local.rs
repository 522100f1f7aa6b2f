//! The local disk.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use super::local_sharing::SharedPath;
use super::local_syncs::LateSyncs;
use super::{Entry, FileSystem, Hold, InputFile, LatePaths, OutputFile, local_rights, permitted_path, side_by_side};
use crate::data::context::LocalAccess;
use crate::data::error::{Error, Result};

const WRITE_BACK_BYTES: usize = 8 << 20;

pub struct LocalDisk {
    access: LocalAccess,
    lock_expiry: Duration,
    late_syncs: Option<LateSyncs>,
}

impl LocalDisk {
    pub fn new(access: LocalAccess, lock_expiry: Duration) -> Self {
        Self { access, lock_expiry, late_syncs: None }
    }

    fn needs_sync(&self, path: &str) -> bool {
        self.late_syncs.as_ref().is_none_or(|late| !(late.is_late)(path))
    }

    fn failed(&self, action: &str, path: &str, error: io::Error) -> Error {
        super::from_io(error).within(format_args!("cannot {action} {}", self.url(path).escape_debug()))
    }
}

fn entry(path: &Path, metadata: &Metadata) -> Entry {
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let changed_ms = metadata.mtime() * 1000 + metadata.mtime_nsec() / 1_000_000;
    Entry { name, is_folder: metadata.is_dir(), length: metadata.len(), changed_ms }
}

impl FileSystem for LocalDisk {
    fn status(&self, path: &str) -> Result<Option<Entry>> {
        match fs::metadata(path) {
            Ok(metadata) => Ok(Some(entry(Path::new(path), &metadata))),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            Err(error) => Err(self.failed("look at", path, error)),
        }
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let list = || -> io::Result<Vec<Entry>> {
            let mut entries = Vec::new();
            for found in fs::read_dir(folder)? {
                let path = found?.path();
                // A dangling link is listed, and fails when it is opened.
                match fs::metadata(&path).or_else(|_| fs::symlink_metadata(&path)) {
                    // Another process has moved it since its name was read.
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    metadata => entries.push(entry(&path, &metadata?)),
                }
            }
            Ok(entries)
        };
        list().map_err(|error| self.failed("list", folder, error))
    }

    fn open(&self, path: &str) -> Result<Arc<dyn InputFile>> {
        // A file in a permitted folder may still be a link out of it.
        let real = permitted_path(Path::new(path), &self.access)?;
        let open = || {
            let metadata = fs::metadata(&real)?;
            if !metadata.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            Ok(LocalInput { file: File::open(&real)?, length: metadata.len() })
        };
        Ok(Arc::new(open().map_err(|error| self.failed("read", path, error))?))
    }

    fn create(&self, path: &str) -> Result<Box<dyn OutputFile>> {
        let file = File::create_new(path).map_err(|error| self.failed("create", path, error))?;
        Ok(Box::new(LocalOutput { file, unsent: 0, needs_sync: self.needs_sync(path) }))
    }

    fn make_folder(&self, path: &str) -> Result<()> {
        let made = match SharedPath::of(path) {
            Some(shared) => shared.make_folder(),
            None => fs::create_dir_all(path),
        };
        made.map_err(|error| self.failed("create", path, error))
    }

    fn unshare(&self, folder: &str) -> Result<()> {
        let Some(shared) = SharedPath::of(folder) else { return Ok(()) };
        shared.unshare().map_err(|error| self.failed("set the permissions of", folder, error))
    }

    fn set_mode(&self, path: &str, mode: u32) -> Result<()> {
        local_rights::set_mode(path, mode).map_err(|error| self.failed("set the permissions of", path, error))
    }

    fn admit_only(&self, folder: &str, user: &str) -> Result<bool> {
        local_rights::admit_only(folder, user).map_err(|error| self.failed("set the ACL of", folder, error))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        rename_without_replacing(from, to).map_err(|error| self.failed("move a file or folder to", to, error))
    }

    /// On NFS a rename may replace a file, and a link never does.
    fn write_if_absent(&self, path: &str, content: &[u8], scratch: &str) -> Result<bool> {
        self.write(scratch, content)?;
        let linked = fs::hard_link(scratch, path);
        self.remove(scratch)?;
        match linked {
            Ok(()) => super::split_last(path).map_or(Ok(()), |(folder, _)| self.sync_folder(folder)).map(|()| true),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(error) => Err(self.failed("create a hard link at", path, error)),
        }
    }

    fn overwrite(&self, path: &str, content: &[u8], scratch: &str) -> Result<()> {
        self.write(scratch, content)?;
        fs::rename(scratch, path).map_err(|error| self.failed("replace", path, error))?;
        super::split_last(path).map_or(Ok(()), |(folder, _)| self.sync_folder(folder))
    }

    fn remove(&self, path: &str) -> Result<()> {
        let removed = fs::symlink_metadata(path)
            .and_then(|found| if found.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) });
        match removed {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(self.failed("remove", path, error)),
            _ => Ok(()),
        }
    }

    fn remove_if_empty(&self, folder: &str) {
        let _ = fs::remove_dir(folder);
    }

    fn sync_folder(&self, path: &str) -> Result<()> {
        if !self.needs_sync(path) {
            return Ok(());
        }
        match File::open(path).and_then(|folder| folder.sync_all()) {
            // Some network file systems sync no folders, and a drop box cannot be opened.
            Err(error) if !matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::PermissionDenied) => {
                Err(self.failed("sync", path, error))
            }
            _ => Ok(()),
        }
    }

    fn url(&self, path: &str) -> String {
        format!("file://{path}")
    }

    fn touch(&self, path: &str) -> Result<()> {
        // An NFS server takes "now" from its own clock.
        utimensat(AT_FDCWD, path, &TimeSpec::UTIME_NOW, &TimeSpec::UTIME_NOW, UtimensatFlags::NoFollowSymlink)
            .map_err(|error| self.failed("touch", path, error.into()))
    }

    fn hold(&self, path: &str) -> Result<Hold> {
        let file = File::create_new(path).map_err(|error| self.failed("create", path, error))?;
        // Where there are no locks, `is_held` cannot tell either.
        let _ = file.lock();
        Ok(Box::new(file))
    }

    fn is_held(&self, path: &str) -> Option<bool> {
        // Opening a pipe would block.
        if !fs::symlink_metadata(path).ok()?.is_file() {
            return None;
        }
        let file = File::open(path).ok()?;
        match file.try_lock_shared() {
            Err(TryLockError::WouldBlock) => Some(true),
            Ok(()) if is_on_this_machine(&file) => Some(false),
            _ => None,
        }
    }

    fn lock_expiry(&self) -> Duration {
        self.lock_expiry
    }

    fn with_late_syncs(&self, folder: &str, is_late: LatePaths) -> Option<Arc<dyn FileSystem>> {
        let late_syncs = Some(LateSyncs::on_disk_of(self.nearest_existing(folder).ok()?, is_late)?);
        Some(Arc::new(Self { late_syncs, ..Self::new(self.access.clone(), self.lock_expiry) }))
    }

    fn sync_folders(&self, paths: &[&str]) -> Result<()> {
        match self.late_syncs.as_ref().zip(paths.first()) {
            Some((late, path)) => late.sync().map_err(|error| self.failed("sync", path, error)),
            None => side_by_side(paths, |path| self.sync_folder(path)).map(drop),
        }
    }

    fn is_link(&self, path: &str) -> bool {
        Path::new(path).is_symlink()
    }
}

/// Whether every process that can reach the file shares this kernel's locks. A network mount may keep locks to itself.
#[cfg(target_os = "linux")]
fn is_on_this_machine(file: &File) -> bool {
    /// The magic numbers of ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs.
    const LOCAL_TYPES: [u32; 7] =
        [0xEF53, 0x5846_5342, 0x9123_683E, 0x2FC1_2FC1, 0xF2F5_2010, 0x0102_1994, 0x794C_7630];
    nix::sys::statfs::fstatfs(file).is_ok_and(|found| LOCAL_TYPES.contains(&(found.filesystem_type().0 as u32)))
}

#[cfg(not(target_os = "linux"))]
fn is_on_this_machine(_file: &File) -> bool {
    false
}

fn rename_without_replacing(from: &str, to: &str) -> io::Result<()> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use nix::fcntl::{RenameFlags, renameat2};
        match renameat2(AT_FDCWD, from, AT_FDCWD, to, RenameFlags::RENAME_NOREPLACE) {
            // NFS lacks the flag.
            Err(nix::Error::EINVAL | nix::Error::ENOSYS) => {}
            outcome => return Ok(outcome?),
        }
    }
    if fs::symlink_metadata(to).is_ok() { Err(ErrorKind::AlreadyExists.into()) } else { fs::rename(from, to) }
}

struct LocalInput {
    file: File,
    length: u64,
}

impl InputFile for LocalInput {
    fn length(&self) -> u64 {
        self.length
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let mut buffer = vec![0; length];
        self.file.read_exact_at(&mut buffer, offset)?;
        Ok(buffer.into())
    }

    fn best_read_bytes(&self) -> usize {
        128 << 10
    }
}

struct LocalOutput {
    file: File,
    /// The bytes that the disk has not been asked to take yet.
    unsent: usize,
    needs_sync: bool,
}

impl Write for LocalOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.unsent += written;
        if self.unsent >= WRITE_BACK_BYTES {
            self.unsent = 0;
            // Linux starts to write what is new and forgets what is written, so the sync at the end has little to do.
            #[cfg(target_os = "linux")]
            let _ = nix::fcntl::posix_fadvise(&self.file, 0, 0, nix::fcntl::PosixFadviseAdvice::POSIX_FADV_DONTNEED);
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl OutputFile for LocalOutput {
    fn close(self: Box<Self>) -> io::Result<()> {
        if self.needs_sync { self.file.sync_data() } else { Ok(()) }
    }
}
