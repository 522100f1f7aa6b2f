//! HDFS, through a native client.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use bytes::Bytes;
use hdfs_native::acl::AclEntry;
use hdfs_native::client::FileStatus;
use hdfs_native::sync::{Client, FileReader, FileWriter};
use hdfs_native::{HdfsError, WriteOptions};

use super::erasure::foreign_code;
use super::hadoop::{HadoopSettings, parse_size};
use super::hdfs_config::FALLBACK_TO_SIMPLE;
use super::hdfs_login::is_hang_up;
use super::kms::KmsRelay;
use super::sharing::{shared_bits, split_at_stage};
use super::{Entry, FileSystem, InputFile, OutputFile, into_io, join};
use crate::data::error::{Error, Result, quoted};

use crate::security::kerberos::with_advice;

/// Hadoop's key for the timeout of a call, and its default. Zero waits for ever.
const TIMEOUT: (&str, u64) = ("ipc.client.rpc-timeout.ms", 120_000);

pub struct Hdfs {
    client: Client,
    root: String,
    write_options: WriteOptions,
    folder_permission: u32,
    timeout: Timeout,
    lock_expiry: Duration,
    has_checked_coding: AtomicBool,
    _relay: Option<KmsRelay>,
}

/// The client limits only single waits, and retries them. So each call gets a thread, which is left behind if no answer comes.
#[derive(Clone, Copy)]
struct Timeout(Duration);

impl Timeout {
    fn wait_for<T: Send + 'static>(
        self,
        call: impl FnOnce() -> Result<T, HdfsError> + Send + 'static,
    ) -> Result<T, HdfsError> {
        let (answer, answered) = mpsc::channel();
        std::thread::Builder::new().name("hdfs".to_owned()).spawn(move || answer.send(call()).is_ok())?;
        answered.recv_timeout(self.0).unwrap_or_else(|_| {
            Err(io::Error::other(format!("no answer came within {:?} ({})", self.0, TIMEOUT.0)).into())
        })
    }
}

impl Hdfs {
    pub fn new(client: Client, relay: Option<KmsRelay>, root: String, settings: &HadoopSettings) -> Result<Self> {
        let umask = setting(settings, "fs.permissions.umask-mode", parse_umask)?.unwrap_or(0o022);
        let write_options = WriteOptions {
            block_size: setting(settings, "dfs.blocksize", parse_size)?,
            replication: setting(settings, "dfs.replication", |text| text.parse().ok())?,
            permission: 0o666 & !umask,
            overwrite: false,
            create_parent: false,
        };
        let timeout = Timeout(match setting(settings, TIMEOUT.0, |text| text.parse().ok())?.unwrap_or(TIMEOUT.1) {
            0 => Duration::MAX,
            millis => Duration::from_millis(millis),
        });
        Ok(Self {
            client,
            root,
            write_options,
            folder_permission: 0o777 & !umask,
            timeout,
            lock_expiry: super::lock_expiry(settings)?,
            has_checked_coding: false.into(),
            _relay: relay,
        })
    }

    fn refuse_foreign_code(&self, file: &str) -> Result<()> {
        match self.call("create", file, |client, path| foreign_code(|| client.get_file_info(path)))? {
            Some(code) => Err(Error::invalid(format!(
                "{} has the erasure code {code}, which Ladle cannot write. Give its folder a policy of RS",
                self.url(file).escape_debug()
            ))),
            None => {
                self.has_checked_coding.store(true, Relaxed);
                Ok(())
            }
        }
    }

    /// What a folder at `path` gets beyond the usual permissions. In HDFS it always has its parent's group.
    fn shared_permission(&self, path: &str) -> Result<u32> {
        let Some((holder, _)) = split_at_stage(path) else { return Ok(0) };
        let bits = self.call("look at", holder, |client, holder| {
            let mode = match client.get_file_info(holder) {
                Err(HdfsError::FileNotFound(_)) => return Ok(0),
                status => status?.permission,
            };
            let Some(bits) = shared_bits(mode.into()) else { return Ok(0) };
            match client.get_acl_status(holder) {
                // The group's bits are then the ACL's mask, which says nothing of the group's own rights.
                Ok(acl) if !acl.entries.is_empty() => Ok(0),
                Err(error) if is_transient(&error) => Err(error),
                // A cluster that has ACLs switched off refuses the call.
                _ => Ok(bits),
            }
        })?;
        Ok(bits & !self.folder_permission)
    }

    fn restrict(&self, folder: &str) -> Result<()> {
        let permission = self.folder_permission;
        self.call("set the permissions of", folder, move |client, path| client.set_permission(path, permission))?;
        for entry in self.list(folder)?.iter().filter(|entry| entry.is_folder) {
            self.restrict(&join(folder, &entry.name))?;
        }
        Ok(())
    }

    fn call<T: Send + 'static>(
        &self,
        action: &str,
        path: &str,
        call: impl FnOnce(&Client, &str) -> Result<T, HdfsError> + Send + 'static,
    ) -> Result<T> {
        let client = self.client.clone();
        let owned = path.to_owned();
        let outcome = self.timeout.wait_for(move || call(&client, &owned));
        outcome
            .map_err(|error| translate(error).within(format_args!("cannot {action} {}", self.url(path).escape_debug())))
    }
}

fn setting<T>(settings: &HadoopSettings, key: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let invalid = |text: &str| Error::invalid(format!("Hadoop's setting {key} cannot be {}", quoted(text)));
    settings.get(key).map(|text| parse(&text).ok_or_else(|| invalid(&text))).transpose()
}

/// `027` or `u=rwx,g=rx,o=`.
fn parse_umask(text: &str) -> Option<u32> {
    u32::from_str_radix(text, 8).ok().or_else(|| {
        text.split(',').try_fold(0o777, |umask, clause| {
            let (classes, rights) = clause.split_once('=')?;
            let bits = |text: &str, letters: [(char, u32); 3]| -> u32 {
                letters.iter().filter(|(letter, _)| text.contains([*letter, 'a'])).map(|(_, bit)| bit).sum()
            };
            let allowed =
                bits(rights, [('r', 4), ('w', 2), ('x', 1)]) * bits(classes, [('u', 0o100), ('g', 0o10), ('o', 1)]);
            Some(umask & !allowed)
        })
    })
}

/// Turns an error of the client into a storage error that says whether to retry.
pub fn translate(error: HdfsError) -> Error {
    let mut translated = Error::storage(describe(&error));
    if is_transient(&error) {
        translated = translated.transient().and("Check that HDFS is up at this address");
    }
    translated.with_source(error)
}

fn is_transient(error: &HdfsError) -> bool {
    const TRANSIENT_EXCEPTIONS: [&str; 4] = ["SafeMode", "Retriable", "Standby", "NotReplicatedYet"];
    match error {
        HdfsError::IOError(_) | HdfsError::DataTransferError(_) => true,
        // The NameNode reports a lack of DataNodes as a plain `IOException`, so only its text tells.
        HdfsError::RPCError(class, message) | HdfsError::FatalRPCError(class, message) => {
            TRANSIENT_EXCEPTIONS.iter().any(|name| class.contains(name)) || message.contains("could only be written to")
        }
        // The client has no type of its own for a last block that the DataNodes have not confirmed in time.
        HdfsError::OperationFailed(message) => message.contains("complete file in time"),
        _ => false,
    }
}

/// Leaves out the Java stack trace that comes with a NameNode's errors.
fn describe(error: &HdfsError) -> String {
    let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
    if is_hang_up(error) {
        return "the NameNode hung up, and its log may say why. If it wants Kerberos, so must the files in HADOOP_CONF_DIR"
            .to_owned();
    }
    match error {
        // Neither refusal has a type of its own.
        HdfsError::SASLError(message) if message.starts_with("SIMPLE authentication is disabled") => format!(
            "the NameNode offers only SIMPLE authentication, and Hadoop's settings ask for Kerberos. \
             If this cluster is meant to have no Kerberos, set {FALLBACK_TO_SIMPLE}=true"
        ),
        HdfsError::FatalRPCError(_, message) if message.starts_with("SIMPLE authentication is not enabled") => {
            "the NameNode wants Kerberos. Set hadoop.security.authentication=kerberos in the files in HADOOP_CONF_DIR"
                .to_owned()
        }
        HdfsError::RPCError(_, message)
        | HdfsError::PermissionDenied(message)
        | HdfsError::FatalRPCError(_, message)
        | HdfsError::OperationFailed(message) => first_line(message),
        HdfsError::GSSAPIError(_, _, message) => format!("Kerberos failed: {}", with_advice(&first_line(message))),
        HdfsError::IOError(error) => error.to_string(),
        other => first_line(&other.to_string()),
    }
}

fn io_error(error: HdfsError) -> io::Error {
    into_io(translate(error))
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
        self.call("look at", path, |client, path| match client.get_file_info(path) {
            Err(HdfsError::FileNotFound(_)) => Ok(None),
            status => status.map(entry).map(Some),
        })
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        Ok(self
            .call("list", folder, |client, folder| client.list_status(folder, false))?
            .into_iter()
            .map(entry)
            .collect())
    }

    fn open(&self, path: &str) -> Result<Arc<dyn InputFile>> {
        Ok(Arc::new(HdfsInput(self.call("read", path, Client::read)?.into(), self.timeout)))
    }

    fn create(&self, path: &str) -> Result<Box<dyn OutputFile>> {
        let options = self.write_options.clone();
        let file = self.call("create", path, move |client, path| client.create(path, options))?;
        if !self.has_checked_coding.load(Relaxed) {
            self.refuse_foreign_code(path)?;
        }
        Ok(Box::new(HdfsOutput(Some(file), self.timeout)))
    }

    fn make_folder(&self, path: &str) -> Result<()> {
        let permission = self.folder_permission | self.shared_permission(path)?;
        self.call("create", path, move |client, path| client.mkdirs(path, permission, true))
    }

    fn unshare(&self, folder: &str) -> Result<()> {
        if self.shared_permission(folder)? == 0 { Ok(()) } else { self.restrict(folder) }
    }

    fn mode(&self, path: &str) -> Result<Option<u32>> {
        self.call("look at", path, |client, path| match client.get_file_info(path) {
            Err(HdfsError::FileNotFound(_)) => Ok(None),
            status => Ok(Some(status?.permission.into())),
        })
    }

    fn set_mode(&self, path: &str, mode: u32) -> Result<()> {
        self.call("set the permissions of", path, move |client, path| client.set_permission(path, mode))
    }

    fn admit_only(&self, folder: &str, user: &str) -> Result<bool> {
        let acl = vec![
            AclEntry::new("user", "access", "rwx", None),
            AclEntry::new("user", "access", "r-x", Some(user.to_owned())),
            AclEntry::new("group", "access", "---", None),
            AclEntry::new("other", "access", "---", None),
        ];
        self.call("set the ACL of", folder, move |client, path| match client.set_acl(path, acl) {
            Err(HdfsError::RPCError(_, message)) if message.contains("dfs.namenode.acls.enabled") => Ok(false),
            set => set.map(|()| true),
        })
    }

    fn has_trash(&self) -> Result<bool> {
        // The client has no call for the NameNode's setting. It checks that first, and never moves the trash itself.
        self.call("look at", ".Trash", |client, trash| match client.trash(trash) {
            Err(HdfsError::TrashNotEnabled) => Ok(false),
            kept => kept.map(|_| true),
        })
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let from = from.to_owned();
        self.call("move a file or folder to", to, move |client, to| client.rename(&from, to, false))
    }

    fn remove(&self, path: &str) -> Result<()> {
        self.call("remove", path, |client, path| client.delete(path, true))?;
        Ok(())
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
        self.call("touch", path, move |client, path| client.set_times(path, now, UNCHANGED))
    }
}

struct HdfsInput(Arc<FileReader>, Timeout);

impl InputFile for HdfsInput {
    fn length(&self) -> u64 {
        self.0.file_length() as u64
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        // The client panics on a range past the end, which a damaged file can ask for.
        match offset.checked_add(length as u64) {
            Some(end) if end <= self.length() && length == 0 => Ok(Bytes::new()),
            Some(end) if end <= self.length() => {
                let file = Arc::clone(&self.0);
                self.1.wait_for(move || file.read_range(offset as usize, length)).map_err(io_error)
            }
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    fn best_read_bytes(&self) -> usize {
        4 << 20
    }
}

/// The file is gone after a call that has failed.
struct HdfsOutput(Option<FileWriter>, Timeout);

impl HdfsOutput {
    fn call<T: Send + 'static>(
        &mut self,
        call: impl FnOnce(&mut FileWriter) -> Result<T, HdfsError> + Send + 'static,
    ) -> io::Result<T> {
        let mut file = self.0.take().ok_or_else(|| io::Error::other("an earlier write has failed"))?;
        let (outcome, file) = self.1.wait_for(move || Ok((call(&mut file)?, file))).map_err(io_error)?;
        self.0 = Some(file);
        Ok(outcome)
    }
}

impl Write for HdfsOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = Bytes::copy_from_slice(bytes);
        self.call(move |file| file.write_bytes(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl OutputFile for HdfsOutput {
    fn close(mut self: Box<Self>) -> io::Result<()> {
        self.call(FileWriter::close)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_transient_and_a_refusal_is_not() {
        let exception = |class: &str| translate(HdfsError::RPCError(class.to_owned(), "reason\n\tat a.b.C".to_owned()));
        assert!(exception("org.apache.hadoop.ipc.StandbyException").is_transient);
        assert!(translate(io::Error::from(io::ErrorKind::ConnectionRefused).into()).is_transient);
        let denied = exception("org.apache.hadoop.security.AccessControlException");
        assert!(!denied.is_transient);
        assert_eq!(denied.to_string(), "reason");
    }

    #[test]
    fn sizes_and_umasks_are_read_in_both_of_hadoops_spellings() {
        assert_eq!([parse_size("128M"), parse_size("512"), parse_size("big")], [Some(128 << 20), Some(512), None]);
        assert_eq!(
            [parse_umask("027"), parse_umask("u=rwx,g=rx,o="), parse_umask("9")],
            [Some(0o27), Some(0o27), None]
        );
    }
}
