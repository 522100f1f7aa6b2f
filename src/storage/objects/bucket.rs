//! The objects and folders of one bucket or container, with what differs between the stores evened out.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use ureq::http::Method;

use super::errors::code;
use super::requests::Requests;
use super::upload::{RECORD_SUFFIX, Record};
use super::{Kind, Outcome, REQUESTS_AT_ONCE, found, refusal};

const COPY_POLL: Duration = Duration::from_millis(200);

pub trait Store: ObjectStore + MultipartStore {}

impl<T: ObjectStore + MultipartStore> Store for T {}

pub struct Bucket {
    pub kind: Kind,
    pub store: Arc<dyn Store>,
    /// For the requests that create an object. It may send headers that others must not have.
    pub creator: Arc<dyn Store>,
    pub requests: Requests,
    /// `None` lets parts grow with their file.
    pub part_bytes: Option<usize>,
    /// Only data files get it. Ladle's own are read again at once, which an archive does not allow.
    pub storage_class: Option<String>,
}

impl Bucket {
    pub fn new(kind: Kind, store: Arc<dyn Store>, requests: Requests) -> Self {
        Self { kind, creator: Arc::clone(&store), store, requests, part_bytes: None, storage_class: None }
    }

    pub async fn has_objects_under(&self, key: &Path) -> Outcome<bool> {
        Ok(key.is_root() || self.store.list(Some(key)).try_next().await?.is_some())
    }

    /// At any depth. Hadoop marks a folder with an object of its name and a `/`, which has no path here.
    pub async fn objects_under(&self, key: &Path) -> Outcome<Vec<ObjectMeta>> {
        self.store.list(Some(key)).try_filter(|object| std::future::ready(object.location != *key)).try_collect().await
    }

    pub async fn head(&self, key: &Path) -> Outcome<Option<ObjectMeta>> {
        if key.is_root() { Ok(None) } else { found(self.store.head(key).await) }
    }

    /// It succeeds too where nothing is there.
    pub async fn delete(&self, key: &Path) -> Outcome<()> {
        if self.kind == Kind::Azure {
            // The library would send a batch, which not every kind of account or token allows.
            found(self.requests.send(Method::DELETE, key.as_ref()).await)?;
        } else {
            found(self.store.delete(key).await)?;
        }
        Ok(())
    }

    pub async fn move_object(&self, from: &Path, to: &Path) -> Outcome<()> {
        self.creator.copy(from, to).await?;
        if self.kind == Kind::Azure {
            self.await_copy(to).await?;
        }
        self.delete(from).await
    }

    /// Azure may answer before a copy is done, and then needs its source.
    async fn await_copy(&self, key: &Path) -> Outcome<()> {
        loop {
            let headers = self.requests.send(Method::HEAD, key.as_ref()).await?;
            match headers.get("x-ms-copy-status").map(|status| status.as_bytes()) {
                None | Some(b"success") => return Ok(()),
                Some(b"pending") => tokio::time::sleep(COPY_POLL).await,
                Some(_) => return Err(refusal("the store has given up the copy")),
            }
        }
    }

    /// Also aborts the upload that a record stands for.
    pub async fn remove_object(&self, key: &Path) -> Outcome<()> {
        if key.as_ref().ends_with(RECORD_SUFFIX)
            && let Some(record) = Record::read(self, key).await?
        {
            record.abort(self).await?;
        }
        self.delete(key).await
    }

    /// Removes all under a key, and each folder's marker after what is in it.
    pub async fn remove_folder(&self, key: &Path) -> Outcome<()> {
        let listed = self.store.list_with_delimiter(Some(key)).await?;
        let (markers, objects): (Vec<_>, Vec<_>) = listed.objects.into_iter().partition(|it| it.location == *key);
        let folders = stream::iter(listed.common_prefixes).map(async |it| Box::pin(self.remove_folder(&it)).await);
        folders.buffer_unordered(REQUESTS_AT_ONCE).try_collect::<()>().await?;
        let objects = stream::iter(objects).map(async |object| self.remove_object(&object.location).await);
        objects.buffer_unordered(REQUESTS_AT_ONCE).try_collect::<()>().await?;
        if key.is_root() {
            return Ok(());
        }
        if self.kind == Kind::Azure {
            // A hierarchical namespace has real folders, which the library does not list.
            return match self.delete(key).await {
                Err(error) if code(&error).is_some_and(|code| code.starts_with("Directory")) => Ok(()),
                outcome => outcome,
            };
        }
        if !markers.is_empty() {
            found(self.requests.send(Method::DELETE, &format!("{key}/")).await)?;
        }
        Ok(())
    }
}
