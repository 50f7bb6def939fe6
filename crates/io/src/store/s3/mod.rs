//! An S3 prefix as the store. A conditional PUT is the step that is both atomic and create-only.

mod faults;

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use fitstream_core::model::{Span, Time};
use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{
    ClientConfigKey, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, RetryConfig, UpdateVersion,
};

use self::faults::{fault, needing};
use super::{Backend, Entry};
use crate::error::{Error, Result};
use crate::runtime::{Fault, MOST_THREADS, RUNTIME};

const PROBE: &str = "_state/probe";
const NEVER_WRITTEN: &str = "_state/probe-of-deletion";
/// An upload shows no progress, so it gets one more timeout for each piece of this size: 9 kB a second will do.
const UPLOAD_PER_TIMEOUT: usize = 256 << 10;

pub struct S3 {
    objects: PrefixStore<AmazonS3>,
    /// How long the store may say nothing.
    timeout: Duration,
}

impl S3 {
    /// `address` is `bucket/prefix`. Keys, region and endpoint come from the `AWS_*` variables.
    pub fn new(address: &str, ambient_credentials: bool) -> Result<Self> {
        let bad_path = |why: &dyn std::fmt::Display| Error::setting("output.path", why);
        let (bucket, prefix) = address.split_once('/').unwrap_or((address, ""));
        if bucket.is_empty() || !bucket.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it)) {
            return Err(bad_path(&"write it as s3://bucket/prefix, and give keys in the environment"));
        }
        let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(RetryConfig {
            max_retries: 1,
            retry_timeout: Duration::from_secs(10),
            ..RetryConfig::default()
        });
        // Without keys the client would turn to the machine's metadata service unasked.
        if builder.get_config_value(&Key::AccessKeyId).is_none() && !ambient_credentials {
            let fix = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or output.ambient_credentials = true for the machine's own role";
            return Err(bad_path(&format_args!("S3 needs credentials: {fix}")));
        }
        let endpoint = builder.get_config_value(&Key::S3Endpoint).or_else(|| builder.get_config_value(&Key::Endpoint));
        if let Some(endpoint) = endpoint {
            let url = reqwest::Url::parse(&endpoint).ok().filter(|url| url.has_host() && url.password().is_none());
            let url = url.ok_or_else(|| {
                bad_path(&"AWS_ENDPOINT_URL must be http:// or https:// and a host, without a password")
            })?;
            builder =
                builder.with_config(Key::Client(ClientConfigKey::AllowHttp), (url.scheme() == "http").to_string());
        }
        // The client's own timeout covers a whole transfer, which a large file on a slow line never meets.
        let whole_transfer = Key::Client(ClientConfigKey::Timeout);
        let timeout = builder.get_config_value(&whole_transfer).and_then(|text| text.parse::<Span>().ok());
        let timeout = timeout.ok_or_else(|| bad_path(&"AWS_TIMEOUT must be a length of time, such as 30s"))?.duration();
        let store = builder.with_config(whole_transfer, "1year").build().map_err(|error| bad_path(&error))?;
        Ok(Self { objects: PrefixStore::new(store, Path::parse(prefix).map_err(|error| bad_path(&error))?), timeout })
    }

    fn time_to_upload(&self, bytes: &Bytes) -> Duration {
        self.timeout.saturating_mul(u32::try_from(1 + bytes.len().div_ceil(UPLOAD_PER_TIMEOUT)).unwrap_or(u32::MAX))
    }

    fn get(&self, path: &str, options: GetOptions) -> Result<Option<(ObjectMeta, Bytes)>, Fault> {
        let found = match within(self.timeout, self.objects.get_opts(&path.into(), options))? {
            Err(object_store::Error::NotFound { .. }) => return Ok(None),
            found => found.map_err(fault)?,
        };
        Ok(Some((found.meta.clone(), self.gather(found.into_stream())?.concat().into())))
    }

    /// Takes as long as it takes, while each item follows the last in time.
    fn gather<T>(&self, mut items: BoxStream<object_store::Result<T>>) -> Result<Vec<T>, Fault> {
        std::iter::from_fn(|| within(self.timeout, items.next()).transpose()).map(|item| item?.map_err(fault)).collect()
    }
}

/// The client escapes a path on the way in, such as a report's name that is not ASCII, and lists it escaped.
fn name_of(key: &Path) -> String {
    percent_encoding::percent_decode_str(key.as_ref()).decode_utf8_lossy().into_owned()
}

fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, Fault> {
    let done = RUNTIME.block_on(async { tokio::time::timeout(limit, work).await });
    done.map_err(|_| Fault::Passing(format!("it timed out after {} s; see AWS_TIMEOUT", limit.as_secs_f32())))
}

impl Backend for S3 {
    fn probe(&self) -> Result<(), Fault> {
        self.list(PROBE).map_err(needing("s3:ListBucket"))?;
        self.read(PROBE).map_err(needing("s3:GetObject"))?;
        self.create(PROBE, Bytes::new()).map_err(needing("s3:PutObject"))?;
        if self.create(PROBE, Bytes::new())? {
            return Err(Fault::Lasting(
                "the store ignores If-None-Match, so published files could be replaced".to_owned(),
            ));
        }
        // The right is checked even for a file that is not there, so processes that probe at once do not meet.
        self.remove(&[NEVER_WRITTEN.to_owned()]).map_err(needing("s3:DeleteObject"))
    }

    fn create(&self, path: &str, bytes: Bytes) -> Result<bool, Fault> {
        let (key, limit) = (Path::from(path), self.time_to_upload(&bytes));
        match within(limit, self.objects.put_opts(&key, bytes.into(), PutMode::Create.into()))? {
            // S3 gives the same answer for a write that is in flight and may yet fail.
            Err(object_store::Error::AlreadyExists { .. }) => match within(self.timeout, self.objects.head(&key))? {
                Err(object_store::Error::NotFound { .. }) => {
                    Err(Fault::Passing("another write to it is under way".to_owned()))
                }
                found => found.map(|_| false).map_err(fault),
            },
            put => put.map(|_| true).map_err(fault),
        }
    }

    fn link(&self, from: &str, to: &str) -> Result<Option<bool>, Fault> {
        self.read(from)?.map(|bytes| self.create(to, bytes)).transpose()
    }

    /// Most of the time goes into waiting.
    fn reads_at_once(&self) -> usize {
        MOST_THREADS / 2
    }

    fn sync(&self) -> Result<(), Fault> {
        Ok(())
    }

    fn read(&self, path: &str) -> Result<Option<Bytes>, Fault> {
        Ok(self.get(path, GetOptions::default())?.map(|(_, bytes)| bytes))
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> Result<Option<Bytes>, Fault> {
        Ok(self.get(path, GetOptions { range: Some(range.into()), ..GetOptions::default() })?.map(|(_, bytes)| bytes))
    }

    fn swap(&self, path: &str, old: &Bytes, new: Bytes) -> Result<bool, Fault> {
        let present = self.get(path, GetOptions::default())?.filter(|(_, present)| present == old);
        let Some((ObjectMeta { e_tag, version, .. }, _)) = present else { return Ok(false) };
        let (if_unchanged, limit) = (PutMode::Update(UpdateVersion { e_tag, version }), self.time_to_upload(&new));
        match within(limit, self.objects.put_opts(&path.into(), new.into(), if_unchanged.into()))? {
            Err(object_store::Error::Precondition { .. } | object_store::Error::NotFound { .. }) => Ok(false),
            // Another write to it is under way.
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            put => put.map(|_| true).map_err(fault),
        }
    }

    fn describe(&self, folder: &str) -> Result<Vec<Entry>, Fault> {
        let entry = |it: ObjectMeta| Entry {
            path: name_of(&it.location),
            bytes: it.size,
            modified: Time::from_micros(it.last_modified.timestamp_micros()),
        };
        self.gather(self.objects.list(Some(&folder.into())).map_ok(entry).boxed())
    }

    fn remove(&self, paths: &[String]) -> Result<(), Fault> {
        let paths: Vec<_> = paths.iter().map(|path| Ok(path.as_str().into())).collect();
        self.gather(self.objects.delete_stream(futures::stream::iter(paths).boxed())).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_listed_under_the_name_that_it_was_created_with() {
        for name in ["reports/täglich_2025-03-09T070000+0000.html", "windows/window_date=2025-03-09/0.parquet"] {
            assert_eq!(name_of(&name.into()), name);
        }
    }
}
