//! A multipart upload, and the record by which another process can complete or abort it.

use std::io::{self, Write};
use std::sync::Arc;

use object_store::multipart::PartId;
use object_store::path::Path;
use object_store::{Attribute, Attributes, GetOptions, ObjectStoreExt, PutMultipartOptions};
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;

use super::errors::code;
use super::{Bucket, Kind, Objects, Outcome, found, refusal};
use crate::storage::OutputFile;

pub const RECORD_SUFFIX: &str = ".ladle-upload";
/// The key of a random marker in an object's metadata, by which the object can be told from the one that it replaces.
const MARK: &str = "ladle-upload";
const FIRST_PART_BYTES: usize = 8 << 20;
/// Parts grow by their first size after this many, so that S3's 10,000 hold 840 GiB.
const PARTS_OF_ONE_SIZE: usize = 500;
const MAX_PARTS: usize = 10_000;

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub key: String,
    id: String,
    mark: String,
    parts: Vec<String>,
    /// `None` until all is uploaded.
    pub length: Option<u64>,
}

impl Record {
    pub fn key_for(staged: &Path) -> Outcome<Path> {
        Ok(Path::parse(format!("{staged}{RECORD_SUFFIX}"))?)
    }

    pub async fn read(bucket: &Bucket, key: &Path) -> Outcome<Option<Self>> {
        let Some(object) = found(bucket.store.get(key).await)? else { return Ok(None) };
        serde_json::from_slice(&object.bytes().await?).map_err(|error| refusal(format!("{key} is damaged: {error}")))
    }

    async fn write(&self, bucket: &Bucket, staged: &Path) -> Outcome<()> {
        bucket.creator.put(&Self::key_for(staged)?, serde_json::json!(self).to_string().into()).await?;
        Ok(())
    }

    /// Makes the upload an object. It succeeds too if an earlier call has done that.
    pub async fn complete(&self, bucket: &Bucket) -> Outcome<()> {
        let key = Path::parse(&self.key)?;
        let parts = self.parts.iter().map(|part| PartId { content_id: part.clone() }).collect();
        let Err(error) = bucket.store.complete_multipart(&key, &self.id, parts).await else { return Ok(()) };
        let present = found(bucket.store.get_opts(&key, GetOptions::new().with_head(true)).await)?;
        let mark = present.as_ref().and_then(|object| object.attributes.get(&Attribute::Metadata(MARK.into())));
        if mark.is_some_and(|mark| mark.as_ref() == self.mark) { Ok(()) } else { Err(error) }
    }

    pub async fn abort(&self, bucket: &Bucket) -> Outcome<()> {
        match bucket.store.abort_multipart(&Path::parse(&self.key)?, &self.id).await {
            Err(error) if code(&error).as_deref() == Some("NoSuchUpload") => Ok(()),
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

/// It holds two parts: one that is being filled, and one on its way.
pub struct Upload {
    objects: Objects,
    path: Path,
    /// Whether it becomes an object as it is closed.
    is_plain: bool,
    /// `None` while a plain file would still fit one request.
    record: Option<Record>,
    buffer: Vec<u8>,
    sending: Option<JoinHandle<Outcome<PartId>>>,
    length: u64,
}

impl Upload {
    pub fn plain(objects: Objects, path: Path) -> Self {
        Self { objects, path, is_plain: true, record: None, buffer: Vec::new(), sending: None, length: 0 }
    }

    pub async fn staged(objects: Objects, path: Path, destination: Path) -> Outcome<Self> {
        let mut upload = Self::plain(objects, path);
        upload.is_plain = false;
        upload.begin(&destination).await.map(|()| upload)
    }

    async fn begin(&mut self, key: &Path) -> Outcome<()> {
        let mark = uuid::Uuid::new_v4().to_string();
        let bucket = &self.objects.bucket;
        let mut attributes = Attributes::new();
        // Azure takes none here, and needs no mark: completing an upload again succeeds there.
        if bucket.kind != Kind::Azure {
            attributes.insert(Attribute::Metadata(MARK.into()), mark.clone().into());
        }
        if let Some(class) = &bucket.storage_class
            && !self.is_plain
        {
            attributes.insert(Attribute::StorageClass, class.clone().into());
        }
        let id = bucket.creator.create_multipart_opts(key, PutMultipartOptions::from(attributes)).await?;
        let record = Record { key: key.to_string(), id, mark, parts: Vec::new(), length: None };
        self.record.insert(record).write(bucket, &self.path).await
    }

    fn part_bytes(&self) -> usize {
        let parts = self.record.as_ref().map_or(0, |record| record.parts.len());
        self.objects.bucket.part_bytes.unwrap_or(FIRST_PART_BYTES * (1 + parts / PARTS_OF_ONE_SIZE))
    }

    async fn await_part(&mut self) -> Outcome<()> {
        if let Some((sending, record)) = self.sending.take().zip(self.record.as_mut()) {
            record.parts.push(sending.await??.content_id);
        }
        Ok(())
    }

    async fn send_part(&mut self) -> Outcome<()> {
        if self.record.is_none() {
            self.begin(&self.path.clone()).await?;
        }
        self.await_part().await?;
        let Some(Record { key, id, parts, .. }) = self.record.as_ref().filter(|record| record.parts.len() < MAX_PARTS)
        else {
            return Err(refusal(
                "a file has at most 10,000 parts. Use more mappers, or on S3 raise fs.s3a.multipart.size",
            ));
        };
        let bucket = Arc::clone(&self.objects.bucket);
        let key = Path::parse(key)?;
        let id = id.clone();
        let index = parts.len();
        let part = std::mem::take(&mut self.buffer).into();
        self.sending =
            Some(self.objects.runtime.spawn(async move { bucket.store.put_part(&key, &id, index, part).await }));
        Ok(())
    }

    async fn finish(&mut self) -> Outcome<()> {
        let bucket = Arc::clone(&self.objects.bucket);
        if self.record.is_none() {
            bucket.creator.put(&self.path, std::mem::take(&mut self.buffer).into()).await?;
            return Ok(());
        }
        if !self.buffer.is_empty() || self.length == 0 {
            self.send_part().await?;
        }
        self.await_part().await?;
        match &mut self.record {
            Some(record) if self.is_plain => {
                record.complete(&bucket).await?;
                bucket.delete(&Record::key_for(&self.path)?).await?;
            }
            Some(record) => {
                record.length = Some(self.length);
                record.write(&bucket, &self.path).await?;
            }
            None => {}
        }
        self.record = None;
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = self.part_bytes() - self.buffer.len();
        let taken = &bytes[..bytes.len().min(room)];
        self.buffer.extend_from_slice(taken);
        self.length += taken.len() as u64;
        if taken.len() == room {
            self.objects.clone().wait_for(self.send_part())?;
        }
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl OutputFile for Upload {
    fn close(mut self: Box<Self>) -> io::Result<()> {
        self.objects.clone().wait_for(self.finish())
    }
}

impl Drop for Upload {
    /// The record stays, so whoever removes the stage tries again.
    fn drop(&mut self) {
        if let Some(sending) = self.sending.take() {
            sending.abort();
        }
        if let Some(record) = self.record.take() {
            let bucket = Arc::clone(&self.objects.bucket);
            self.objects.runtime.spawn(async move { record.abort(&bucket).await });
        }
    }
}
