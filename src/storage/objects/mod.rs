//! Object stores, which have no folders and no rename: S3, Azure Storage and Google Cloud Storage.
//!
//! A file that is to be published is a multipart upload to its final key. Until that is completed, a small record in
//! the stage stands for it: listing, renaming and removing the file act on the upload. In Azure, it is an object in the
//! stage, which is then copied.

mod azure;
mod bucket;
mod errors;
mod google;
mod requests;
mod s3;
mod settings;
mod throttling;
mod upload;

use std::collections::HashSet;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStoreExt, PutMode, UpdateVersion};
use tokio::runtime::{Builder, Runtime};

use self::bucket::Bucket;
use self::errors::translate;
pub use self::s3::{CALLERS_KEYS as CALLERS_S3_KEYS, PREFIX as S3_PREFIX, for_bucket, own_keys as own_s3_keys};
pub use self::settings::Lookup;
use self::upload::{RECORD_SUFFIX, Record, Upload};
use super::sharing::split_at_stage;
use super::{Entry, FileSystem, InputFile, OutputFile, STAGE_PREFIX, into_io, lock_expiry};
use crate::data::error::{Error, Result};

const REQUESTS_AT_ONCE: usize = 16;

type Outcome<T> = object_store::Result<T>;

fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().thread_name("objects").enable_all().build());
    RUNTIME.as_ref().map_err(Error::internal)
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    S3,
    Azure,
    Google,
}

impl Kind {
    pub fn of_scheme(scheme: &str) -> Option<Self> {
        match scheme {
            "s3a" | "s3" => Some(Self::S3),
            "abfss" | "abfs" => Some(Self::Azure),
            "gs" => Some(Self::Google),
            _ => None,
        }
    }

    pub fn of_url(url: &str) -> Option<Self> {
        Self::of_scheme(url.split_once("://")?.0)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::S3 => "S3",
            Self::Azure => "Azure Storage",
            Self::Google => "Google Cloud Storage",
        }
    }

    /// Starts the keys of its settings.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::S3 => s3::PREFIX,
            Self::Azure => azure::PREFIX,
            Self::Google => google::PREFIX,
        }
    }

    /// Refuses an authority of another form, without showing it, since it may hold a key.
    pub fn check_authority(self, authority: &str) -> Result<()> {
        let (names, form) = match self {
            Self::S3 => (1, "s3a://BUCKET/PATH. Keys go into fs.s3a.access.key and fs.s3a.secret.key"),
            Self::Azure => (2, "abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH"),
            Self::Google => (1, "gs://BUCKET/PATH"),
        };
        if authority.contains(':') || authority.split('@').count() != names || authority.split('@').any(str::is_empty) {
            return Err(Error::invalid(format!("a URL of {} is {form}", self.name())));
        }
        Ok(())
    }

    /// What Hadoop's credential stores hold for the bucket of a URL, as settings.
    pub fn stored_keys(self, url: &str, lookup: Lookup) -> Result<Vec<(String, String)>> {
        match self {
            Self::S3 => s3::stored_keys(authority_of(url), lookup),
            Self::Azure => azure::stored_keys(authority_of(url), lookup),
            Self::Google => Ok(Vec::new()),
        }
    }
}

fn authority_of(url: &str) -> &str {
    url.split('/').nth(2).unwrap_or_default()
}

#[derive(Clone)]
pub struct Objects {
    bucket: Arc<Bucket>,
    runtime: &'static Runtime,
    root: String,
    lock_expiry: Duration,
    /// Set once the store has refused to replace an object when told so.
    has_conditions: Arc<AtomicBool>,
}

fn found<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn refusal(reason: impl Into<String>) -> object_store::Error {
    object_store::Error::NotSupported { source: reason.into().into() }
}

fn file_entry(object: &ObjectMeta) -> Entry {
    let name = object.location.filename().unwrap_or_default().to_owned();
    Entry { name, is_folder: false, length: object.size, changed_ms: object.last_modified.timestamp_millis() }
}

fn folder_entry(key: &Path) -> Entry {
    Entry { name: key.filename().unwrap_or_default().to_owned(), is_folder: true, length: 0, changed_ms: 0 }
}

impl Objects {
    /// `path` is the one that the run has named.
    pub fn connect(kind: Kind, root: &str, path: &str, lookup: Lookup) -> Result<Self> {
        let connect = match kind {
            Kind::S3 => s3::connect,
            Kind::Azure => azure::connect,
            Kind::Google => google::connect,
        };
        let bucket = connect(authority_of(root), &format!("{root}{path}"), lookup)
            .map_err(|error| error.within(format_args!("cannot connect to {}", root.escape_debug())))?;
        let lock_expiry = lock_expiry(lookup.settings)?;
        Ok(Self {
            bucket: Arc::new(bucket),
            runtime: runtime()?,
            root: root.to_owned(),
            lock_expiry,
            has_conditions: Arc::default(),
        })
    }

    fn call<T>(&self, action: &str, path: &str, work: impl AsyncFnOnce(Path) -> Outcome<T>) -> Result<T> {
        let done = self.runtime.block_on(async { work(Path::parse(path)?).await });
        let place = || format!("cannot {action} {}", self.url(path).escape_debug());
        done.map_err(|error| translate(self.bucket.kind, error).within(place()))
    }

    fn put_if_absent(&self, path: &str, content: &[u8]) -> Result<bool> {
        self.call("create", path, async |key| {
            match self.bucket.creator.put_opts(&key, content.to_vec().into(), PutMode::Create.into()).await {
                Ok(_) => Ok(true),
                Err(object_store::Error::AlreadyExists { .. } | object_store::Error::Precondition { .. }) => Ok(false),
                Err(error) => Err(error),
            }
        })
    }

    /// Some stores that speak S3 take a condition and ignore it, which only a second write shows.
    fn check_has_conditions(&self, scratch: &str) -> Result<()> {
        if self.has_conditions.load(Relaxed) {
            return Ok(());
        }
        let is_replaced = self.put_if_absent(scratch, b"").and_then(|_| self.put_if_absent(scratch, b""));
        self.call("remove", scratch, async |key| self.bucket.delete(&key).await)?;
        if is_replaced? {
            let root = self.root.escape_debug();
            return Err(Error::invalid(format!("{root} has neither renames nor conditional writes (If-None-Match)")));
        }
        self.has_conditions.store(true, Relaxed);
        Ok(())
    }

    /// For the calls of an open file.
    fn wait_for<T>(&self, work: impl Future<Output = Outcome<T>>) -> io::Result<T> {
        self.runtime.block_on(work).map_err(|error| into_io(translate(self.bucket.kind, error)))
    }

    async fn entry(&self, object: ObjectMeta) -> Outcome<Entry> {
        let entry = file_entry(&object);
        let Some(name) = entry.name.strip_suffix(RECORD_SUFFIX) else { return Ok(entry) };
        let record = Record::read(&self.bucket, &object.location).await?;
        Ok(Entry { name: name.to_owned(), length: record.and_then(|record| record.length).unwrap_or(0), ..entry })
    }
}

impl FileSystem for Objects {
    fn status(&self, path: &str) -> Result<Option<Entry>> {
        self.call("look at", path, async |key| {
            let object = self.bucket.head(&key).await?;
            // Some tools mark a folder with an empty object of its very name. Ladle's own markers are files.
            let may_be_a_folder =
                object.as_ref().is_none_or(|object| object.size == 0 && split_at_stage(path).is_none());
            if may_be_a_folder && self.bucket.has_objects_under(&key).await? {
                return Ok(Some(folder_entry(&key)));
            }
            if let Some(object) = object {
                return Ok(Some(file_entry(&object)));
            }
            // Only a stage has records, and a bucket for tables refuses even to look for a name that is not Iceberg's.
            if split_at_stage(path).is_none() {
                return Ok(None);
            }
            let record = self.bucket.head(&Record::key_for(&key)?).await?;
            futures_util::future::OptionFuture::from(record.map(|record| self.entry(record))).await.transpose()
        })
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        self.call("list", folder, async |key| {
            let listed = self.bucket.store.list_with_delimiter(Some(&key)).await?;
            let folders: HashSet<_> = listed.common_prefixes.iter().collect();
            let marks_a_folder =
                |it: &ObjectMeta| it.location == key || (it.size == 0 && folders.contains(&it.location));
            let objects = listed.objects.into_iter().filter(|object| !marks_a_folder(object));
            let mut entries: Vec<_> =
                stream::iter(objects).map(|it| self.entry(it)).buffered(REQUESTS_AT_ONCE).try_collect().await?;
            for inner in &listed.common_prefixes {
                let mut entry = folder_entry(inner);
                // A reader of new files must know since when a run is writing here.
                if entry.is_hidden() && entry.name.starts_with(STAGE_PREFIX) {
                    let times = self
                        .bucket
                        .objects_under(inner)
                        .await?
                        .into_iter()
                        .map(|object| file_entry(&object).changed_ms);
                    let Some(oldest) = times.min() else { continue };
                    entry.changed_ms = oldest;
                }
                entries.push(entry);
            }
            Ok(entries)
        })
    }

    fn open(&self, path: &str) -> Result<Arc<dyn InputFile>> {
        let object = self.call("read", path, async |key| self.bucket.store.head(&key).await)?;
        Ok(Arc::new(Object { objects: self.clone(), object }))
    }

    fn create(&self, path: &str) -> Result<Box<dyn OutputFile>> {
        self.call("create", path, async |key| match self.bucket.head(&key).await? {
            Some(_) => Err(refusal("it exists already")),
            None => Ok(Box::new(Upload::plain(self.clone(), key)) as _),
        })
    }

    fn create_for(&self, path: &str, destination: &str) -> Result<Box<dyn OutputFile>> {
        // Any write to a blob discards the parts that wait at its name, even those of another run.
        if self.bucket.kind == Kind::Azure || split_at_stage(path).is_none() {
            return self.create(path);
        }
        self.call("create", destination, async |destination| {
            Ok(Box::new(Upload::staged(self.clone(), Path::parse(path)?, destination).await?) as _)
        })
    }

    /// S3 dates a file by the start of its upload, so a stage keeps an object that is older than all of those.
    fn make_folder(&self, path: &str) -> Result<()> {
        let Some((above, rest)) = path.split_once(&format!("/{STAGE_PREFIX}")) else { return Ok(()) };
        let markers = format!("{above}/{STAGE_PREFIX}{}/begun", rest.split('/').next().unwrap_or_default());
        self.call("create", &markers, async |markers| {
            if !self.bucket.has_objects_under(&markers).await? {
                self.bucket.creator.put(&markers.join(uuid::Uuid::new_v4().to_string()), "".into()).await?;
            }
            Ok(())
        })
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.call("move a file or folder to", to, async |to| {
            let from = Path::parse(from)?;
            let own_record = Record::key_for(&from)?;
            match Record::read(&self.bucket, &own_record).await? {
                Some(record) if record.key == to.as_ref() => {
                    record.complete(&self.bucket).await?;
                    return self.bucket.delete(&own_record).await;
                }
                Some(_) => return self.bucket.move_object(&own_record, &Record::key_for(&to)?).await,
                None => {}
            }
            let objects = self.bucket.objects_under(&from).await?;
            for object in &objects {
                let rest = object.location.prefix_match(&from).into_iter().flatten();
                self.bucket.move_object(&object.location, &to.parts().chain(rest).collect()).await?;
            }
            if objects.is_empty() { self.bucket.move_object(&from, &to).await } else { Ok(()) }
        })
    }

    fn remove(&self, path: &str) -> Result<()> {
        self.call("remove", path, async |key| {
            self.bucket.remove_folder(&key).await?;
            let record = split_at_stage(path).map(|_| Record::key_for(&key)).transpose()?;
            for own in record.into_iter().chain([key]) {
                if self.bucket.head(&own).await?.is_some() {
                    self.bucket.remove_object(&own).await?;
                }
            }
            Ok(())
        })
    }

    fn write_if_absent(&self, path: &str, content: &[u8], scratch: &str) -> Result<bool> {
        self.check_has_conditions(scratch)?;
        self.put_if_absent(path, content)
    }

    fn overwrite(&self, path: &str, content: &[u8], _scratch: &str) -> Result<()> {
        self.call("write", path, async |key| self.bucket.creator.put(&key, content.to_vec().into()).await.map(drop))
    }

    fn sync_folder(&self, _path: &str) -> Result<()> {
        Ok(())
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.root)
    }

    fn touch(&self, path: &str) -> Result<()> {
        self.call("touch", path, async |key| {
            let ObjectMeta { e_tag, version, .. } = self.bucket.store.head(&key).await?;
            // The condition keeps an object from coming back that is removed meanwhile. Not every store has conditions.
            let if_present = PutMode::Update(UpdateVersion { e_tag, version });
            match self.bucket.creator.put_opts(&key, "".into(), if_present.into()).await {
                Ok(_) => Ok(()),
                Err(gone @ (object_store::Error::Precondition { .. } | object_store::Error::NotFound { .. })) => {
                    Err(gone)
                }
                Err(_) => {
                    self.bucket.store.head(&key).await?;
                    self.bucket.creator.put(&key, "".into()).await.map(drop)
                }
            }
        })
    }

    fn lock_expiry(&self) -> Duration {
        self.lock_expiry
    }

    fn has_renames(&self) -> bool {
        false
    }
}

struct Object {
    objects: Objects,
    object: ObjectMeta,
}

impl InputFile for Object {
    fn length(&self) -> u64 {
        self.object.size
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let end = offset.checked_add(length as u64).filter(|end| *end <= self.length());
        let range = offset..end.ok_or(io::ErrorKind::UnexpectedEof)?;
        // Otherwise an object that is replaced meanwhile would be read as a mix of both.
        let options = GetOptions::new().with_if_match(self.object.e_tag.clone()).with_range(Some(range));
        let read = async { self.objects.bucket.store.get_opts(&self.object.location, options).await?.bytes().await };
        if length == 0 { Ok(Bytes::new()) } else { self.objects.wait_for(read) }
    }

    fn best_read_bytes(&self) -> usize {
        8 << 20
    }
}
