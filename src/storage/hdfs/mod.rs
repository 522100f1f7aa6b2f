//! HDFS, through a native client.

mod calls;
mod config;
mod errors;
mod files;
mod kms;
mod login;
mod messages;
mod mounts;
mod name_nodes;
mod placement;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hdfs_native::acl::AclEntry;
use hdfs_native::client::FileStatus;
use hdfs_native::{Client, HdfsError, WriteOptions};

use self::calls::Calls;
use self::errors::{is_transient, translate};
use self::files::{HdfsInput, HdfsOutput};
use self::login::{Cluster, Session};
use self::name_nodes::NameNodes;
use self::placement::Placement;
use super::hadoop::HadoopSettings;
use super::sharing::{shared_bits, split_at_stage};
use super::{Entry, FileSystem, InputFile, OutputFile, join};
use crate::data::context::UserContext;
use crate::data::control::lock;
use crate::data::error::{Error, Result};

pub struct Hdfs {
    session: Session,
    root: String,
    /// By mount point, and made on first use.
    direct: Mutex<HashMap<String, Arc<Direct>>>,
    umask: u32,
    lock_expiry: Duration,
}

/// What Ladle does beside the client, on the cluster behind one mount.
pub struct Direct {
    name_nodes: NameNodes,
    placement: Placement,
}

impl Hdfs {
    /// `path` is the one that the run has named.
    pub fn connect(
        root: &str,
        path: &str,
        settings: &HadoopSettings,
        user: &str,
        context: &UserContext,
    ) -> Result<Self> {
        Ok(Self {
            session: Cluster::new(root, path, settings)?.log_in(context, user, path)?,
            root: root.to_owned(),
            direct: Mutex::default(),
            umask: config::umask(settings)?,
            lock_expiry: super::lock_expiry(settings)?,
        })
    }

    fn calls(&self) -> Arc<Calls> {
        Arc::clone(&self.session.calls)
    }

    fn failed(&self, action: &str, path: &str, error: HdfsError) -> Error {
        translate(error).within(format_args!("cannot {action} {}", self.url(path).escape_debug()))
    }

    fn call<T: Send + 'static, F: Future<Output = Result<T, HdfsError>> + Send + 'static>(
        &self,
        action: &str,
        path: &str,
        call: impl FnOnce(Client, String) -> F,
    ) -> Result<T> {
        let outcome = self.session.calls.wait_for(call(self.session.client.clone(), path.to_owned()));
        outcome.map_err(|error| self.failed(action, path, error))
    }

    /// Also gives the path as the NameNode knows it.
    fn direct(&self, path: &str) -> Result<(Arc<Direct>, String)> {
        let Session { client, config, identity, .. } = &self.session;
        let place = mounts::resolve(config, &self.root, path);
        let mut made = lock(&self.direct);
        if let Some(direct) = made.get(&place.mount_point) {
            return Ok((Arc::clone(direct), place.path));
        }
        let failed = |error| self.failed("reach", path, error);
        let direct = Arc::new(Direct {
            name_nodes: NameNodes::new(&place.authority, config, identity).map_err(failed)?,
            placement: Placement::new(client, &place.mount_point, config).map_err(failed)?,
        });
        made.insert(place.mount_point, Arc::clone(&direct));
        Ok((direct, place.path))
    }

    fn file_status(&self, path: &str) -> Result<Option<FileStatus>> {
        self.call("look at", path, async |client, path| match client.get_file_info(&path).await {
            Err(HdfsError::FileNotFound(_)) => Ok(None),
            status => status.map(Some),
        })
    }

    fn folder_permission(&self) -> u32 {
        0o777 & !self.umask
    }

    /// What a folder at `path` gets beyond the usual permissions. In HDFS it always has its parent's group.
    fn shared_permission(&self, path: &str) -> Result<u32> {
        let Some((holder, _)) = split_at_stage(path) else { return Ok(0) };
        let Some(bits) = self.mode(holder)?.and_then(shared_bits) else { return Ok(0) };
        let bits =
            self.call("look at", holder, async move |client, holder| match client.get_acl_status(&holder).await {
                // The group's bits are then the ACL's mask, which says nothing of the group's own rights.
                Ok(acl) if !acl.entries.is_empty() => Ok(0),
                Err(error) if is_transient(&error) => Err(error),
                // A cluster that has ACLs switched off refuses the call.
                _ => Ok(bits),
            })?;
        Ok(bits & self.umask)
    }

    fn restrict(&self, folder: &str) -> Result<()> {
        self.set_mode(folder, self.folder_permission())?;
        for entry in self.list(folder)?.iter().filter(|entry| entry.is_folder) {
            self.restrict(&join(folder, &entry.name))?;
        }
        Ok(())
    }
}

fn entry(status: FileStatus) -> Entry {
    let name = status.path.rsplit('/').next().unwrap_or_default().to_owned();
    Entry {
        name,
        is_folder: status.isdir,
        length: status.length as u64,
        changed_ms: status.modification_time.cast_signed(),
    }
}

impl FileSystem for Hdfs {
    fn status(&self, path: &str) -> Result<Option<Entry>> {
        Ok(self.file_status(path)?.map(entry))
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let listed = self.call("list", folder, async |client, folder| client.list_status(&folder, false).await)?;
        Ok(listed.into_iter().map(entry).collect())
    }

    fn open(&self, path: &str) -> Result<Arc<dyn InputFile>> {
        Ok(Arc::new(self.call("read", path, |client, path| HdfsInput::open(client, path, self.calls()))?))
    }

    fn is_being_written(&self, path: &str) -> Result<bool> {
        let (direct, inner_path) = self.direct(path)?;
        let blocks = self.call("read", path, async move |_, _| direct.name_nodes.blocks(&inner_path).await)?;
        Ok(blocks.last.is_some() && !blocks.is_last_complete)
    }

    fn create(&self, path: &str) -> Result<Box<dyn OutputFile>> {
        let (direct, inner_path) = self.direct(path)?;
        // The client sends the umask apart, so that the NameNode can set it aside under a default ACL.
        let options = WriteOptions::default().create_parent(false);
        let writer = self.call("create", path, async move |client, path| client.create(&path, options).await)?;
        Ok(Box::new(HdfsOutput::new(writer, direct, inner_path, self.calls())))
    }

    fn make_folder(&self, path: &str) -> Result<()> {
        let shared = self.shared_permission(path)?;
        if shared != 0 {
            let (direct, inner_path) = self.direct(path)?;
            let bits = self.folder_permission() | shared;
            self.call("create", path, async move |_, _| direct.name_nodes.make_folder(&inner_path, bits).await)?;
        }
        // Also after that, since an observer NameNode waits only for the changes that the client itself has made.
        self.call("create", path, async |client, path| client.mkdirs(&path, 0o777, true).await)
    }

    fn unshare(&self, folder: &str) -> Result<()> {
        if self.shared_permission(folder)? == 0 { Ok(()) } else { self.restrict(folder) }
    }

    fn mode(&self, path: &str) -> Result<Option<u32>> {
        Ok(self.file_status(path)?.map(|status| status.permission.into()))
    }

    fn set_mode(&self, path: &str, mode: u32) -> Result<()> {
        self.call("set the permissions of", path, async move |client, path| client.set_permission(&path, mode).await)
    }

    fn admit_only(&self, folder: &str, user: &str) -> Result<bool> {
        let acl = vec![
            AclEntry::new("user", "access", "rwx", None),
            AclEntry::new("user", "access", "r-x", Some(user.to_owned())),
            AclEntry::new("group", "access", "---", None),
            AclEntry::new("other", "access", "---", None),
        ];
        self.call("set the ACL of", folder, async move |client, path| match client.set_acl(&path, acl).await {
            Err(HdfsError::RPCError(_, message)) if message.contains("dfs.namenode.acls.enabled") => Ok(false),
            set => set.map(|()| true),
        })
    }

    fn has_trash(&self) -> Result<bool> {
        // The client has no call for the NameNode's setting. It checks that first, and never moves the trash itself.
        self.call("look at", ".Trash", async |client, trash| match client.trash(&trash).await {
            Err(HdfsError::TrashNotEnabled) => Ok(false),
            kept => kept.map(|_| true),
        })
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let from = from.to_owned();
        self.call("move a file or folder to", to, async move |client, to| client.rename(&from, &to, false).await)
    }

    fn overwrite(&self, path: &str, content: &[u8], scratch: &str) -> Result<()> {
        self.write(scratch, content)?;
        let from = scratch.to_owned();
        self.call("replace", path, async move |client, to| client.rename(&from, &to, true).await)
    }

    fn remove(&self, path: &str) -> Result<()> {
        self.call("remove", path, async |client, path| client.delete(&path, true).await)?;
        Ok(())
    }

    fn remove_if_empty(&self, folder: &str) {
        let _ = self.call("remove", folder, async |client, path| client.delete(&path, false).await);
    }

    fn sync_folder(&self, _path: &str) -> Result<()> {
        // The name node has logged a rename before it answers.
        Ok(())
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.root)
    }

    fn lock_expiry(&self) -> Duration {
        self.lock_expiry
    }

    fn touch(&self, path: &str) -> Result<()> {
        /// The NameNode reads this as -1, which leaves the time of access as it is.
        const UNCHANGED: u64 = u64::MAX;
        // HDFS takes the time from the caller.
        let now = jiff::Timestamp::now().as_millisecond().cast_unsigned();
        self.call("touch", path, async move |client, path| client.set_times(&path, now, UNCHANGED).await)
    }
}
