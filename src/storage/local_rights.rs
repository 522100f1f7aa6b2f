//! Modes and POSIX ACLs on the local disk. Others may write where a stage is, so no last link is followed here.

use std::io;
use std::os::fd::OwnedFd;

use nix::unistd::User;
use rustix::fs::{Mode, OFlags, XattrFlags};
use rustix::io::Errno;

fn open(path: &str) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(path, OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?)
}

pub fn set_mode(path: &str, mode: u32) -> io::Result<()> {
    Ok(rustix::fs::fchmod(open(path)?, Mode::from_bits_truncate(mode as _))?)
}

/// `false` where the mount has no ACLs, or this machine does not know the user.
pub fn admit_only(folder: &str, user: &str) -> io::Result<bool> {
    // The layout of Linux's attribute: a version, and then a tag, the rights and an ID for each entry.
    const VERSION: u32 = 2;
    const OWNER: u16 = 0x01;
    const NAMED_USER: u16 = 0x02;
    const GROUP: u16 = 0x04;
    const MASK: u16 = 0x10;
    const OTHERS: u16 = 0x20;
    const NO_ID: u32 = u32::MAX;
    let Some(user) = User::from_name(user)? else { return Ok(false) };
    let entries: [(u16, u16, u32); 5] = [
        (OWNER, 0o7, NO_ID),
        (NAMED_USER, 0o5, user.uid.as_raw()),
        (GROUP, 0, NO_ID),
        (MASK, 0o5, NO_ID),
        (OTHERS, 0, NO_ID),
    ];
    let mut acl = VERSION.to_le_bytes().to_vec();
    for (tag, rights, id) in entries {
        acl.extend(tag.to_le_bytes());
        acl.extend(rights.to_le_bytes());
        acl.extend(id.to_le_bytes());
    }
    match rustix::fs::fsetxattr(open(folder)?, "system.posix_acl_access", &acl, XattrFlags::empty()) {
        Ok(()) => Ok(true),
        Err(Errno::OPNOTSUPP) => Ok(false),
        Err(error) => Err(error.into()),
    }
}
