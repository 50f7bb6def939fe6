//! An S3 prefix as the store. A conditional PUT is the step that is both atomic and create-only.

use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};

use super::Backend;
use crate::error::{Error, Result};
use crate::runtime::{Fault, RUNTIME};

const PROBE: &str = "_state/probe";

pub struct S3(PrefixStore<AmazonS3>);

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
        let store = builder.build().map_err(|error| bad_path(&error))?;
        Ok(Self(PrefixStore::new(store, Path::parse(prefix).map_err(|error| bad_path(&error))?)))
    }
}

/// The client escapes a path on the way in, such as a report's name that is not ASCII, and lists it escaped.
fn name_of(key: &Path) -> String {
    percent_encoding::percent_decode_str(key.as_ref()).decode_utf8_lossy().into_owned()
}

/// The text of one element of S3's XML answer.
fn element<'a>(answer: &'a str, name: &str) -> Option<&'a str> {
    Some(answer.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}

fn fault(error: object_store::Error) -> Fault {
    let mut chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let (whole, innermost) = (error.to_string(), chain.clone().last().map(ToString::to_string).unwrap_or_default());
    let status = chain.find_map(|error| error.downcast_ref::<object_store::RetryError>()?.status());
    // The rest of an answer can echo the signed request, session token included.
    let cause = match (element(&whole, "Code"), status) {
        (Some(code), _) => format!("{code}: {}", element(&whole, "Message").unwrap_or_default()),
        (None, Some(status)) => status.to_string(),
        (None, None) => innermost,
    };
    let refused = status
        .is_some_and(|status| (300..500).contains(&status.as_u16()) && ![408, 409, 429].contains(&status.as_u16()));
    let lasting = match error {
        object_store::Error::Generic { .. } => refused && !cause.starts_with("RequestTimeout"),
        _ => true,
    };
    if lasting { Fault::Lasting(cause) } else { Fault::Passing(cause) }
}

impl Backend for S3 {
    fn probe(&self) -> Result<(), Fault> {
        self.create(PROBE, Bytes::new())?;
        if self.create(PROBE, Bytes::new())? {
            return Err(Fault::Lasting(
                "the store ignores If-None-Match, so published files could be replaced".to_owned(),
            ));
        }
        Ok(())
    }

    fn create(&self, path: &str, bytes: Bytes) -> Result<bool, Fault> {
        match RUNTIME.block_on(self.0.put_opts(&path.into(), bytes.into(), PutMode::Create.into())) {
            // S3 gives the same answer for a write that is in flight and may yet fail.
            Err(object_store::Error::AlreadyExists { .. }) => match RUNTIME.block_on(self.0.head(&path.into())) {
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

    fn sync(&self) -> Result<(), Fault> {
        Ok(())
    }

    fn read(&self, path: &str) -> Result<Option<Bytes>, Fault> {
        match RUNTIME.block_on(async { self.0.get(&path.into()).await?.bytes().await }) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            bytes => bytes.map(Some).map_err(fault),
        }
    }

    fn list(&self, folder: &str) -> Result<Vec<String>, Fault> {
        let paths = self.0.list(Some(&folder.into())).map_ok(|object| name_of(&object.location));
        RUNTIME.block_on(paths.try_collect()).map_err(fault)
    }

    fn remove(&self, paths: &[String]) -> Result<(), Fault> {
        let paths: Vec<_> = paths.iter().map(|path| Ok(path.as_str().into())).collect();
        let removals = self.0.delete_stream(futures::stream::iter(paths).boxed());
        RUNTIME.block_on(removals.try_collect::<Vec<_>>()).map(drop).map_err(fault)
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
