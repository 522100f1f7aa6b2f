//! One `syncfs` in place of a sync for each of thousands of small files.

use std::fs::File;
use std::io;

use super::LatePaths;

pub struct LateSyncs {
    pub is_late: LatePaths,
    /// `syncfs` reports the errors of all writes since this was opened.
    on_same_disk: File,
}

impl LateSyncs {
    /// `None` where `syncfs` would not prove the files durable.
    pub fn on_disk_of(folder: &str, is_late: LatePaths) -> Option<Self> {
        let on_same_disk = File::open(folder).ok().filter(system::can_sync_all)?;
        Some(Self { is_late, on_same_disk })
    }

    pub fn sync(&self) -> io::Result<()> {
        system::sync_all(&self.on_same_disk)
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::fs::File;

    /// The magic numbers of ext4, XFS and Btrfs.
    const DISK_TYPES: [u32; 3] = [0xEF53, 0x5846_5342, 0x9123_683E];
    /// An earlier `syncfs` succeeds even if a write has failed.
    const REPORTS_ERRORS: [u32; 2] = [5, 8];

    pub fn can_sync_all(file: &File) -> bool {
        let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        let kernel: Vec<u32> = release.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
        let is_a_disk =
            nix::sys::statfs::fstatfs(file).is_ok_and(|it| DISK_TYPES.contains(&(it.filesystem_type().0 as u32)));
        is_a_disk && kernel[..] >= REPORTS_ERRORS[..]
    }

    pub fn sync_all(file: &File) -> std::io::Result<()> {
        Ok(rustix::fs::syncfs(file)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::fs::File;

    pub fn can_sync_all(_file: &File) -> bool {
        false
    }

    pub fn sync_all(_file: &File) -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}
