//! An S3 bucket, reached from this machine with the `AWS_` variables.

use std::io::{Read, Write};
use std::time::Duration;

use futures::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{ClientConfigKey, ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig};

use super::Permit;
use super::tls::{crypto_provider, root_cause};
use crate::model::fault::{Fault, Result};

/// S3 takes 10,000 parts, so this allows far more than etcd's 8 GiB.
const PART_BYTES: u64 = 8 << 20;
/// For one part of an upload.
const PART_TIMEOUT: Duration = Duration::from_secs(300);
const READ_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Bucket {
    name: String,
    store: AmazonS3,
    /// An upload gets no answer until its last byte is sent, so it cannot have a timeout for reading.
    uploader: AmazonS3,
}

impl Bucket {
    pub fn new(name: &str) -> Result<Self> {
        // This fails only if it has been done before.
        let _ = crypto_provider().install_default();
        let from_environment = AmazonS3Builder::from_env();
        let setting = |key: AmazonS3ConfigKey| from_environment.get_config_value(&key);
        let endpoint = setting(AmazonS3ConfigKey::S3Endpoint).or(setting(AmazonS3ConfigKey::Endpoint));
        if let Some(endpoint) = &endpoint {
            require_url(endpoint)?;
            // Otherwise the client would ask EC2's metadata service, and send its answer to this server.
            if setting(AmazonS3ConfigKey::AccessKeyId).or(setting(AmazonS3ConfigKey::WebIdentityTokenFile)).is_none() {
                return Err(Fault::new("there are no credentials for the S3 endpoint")
                    .hint("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"));
            }
        }
        let retry = RetryConfig { max_retries: 4, ..RetryConfig::default() };
        let build = |options: ClientOptions| {
            // All that is sent is encrypted already.
            let builder = from_environment.clone().with_bucket_name(name).with_retry(retry.clone());
            let builder = builder.with_client_options(options.with_allow_http(true));
            builder.with_disable_bulk_delete(true).build().map_err(|error| {
                Fault::new(format!("the S3 settings cannot be used: {error}")).hint("check the AWS_ variables")
            })
        };
        let read_timeout = format!("{}s", READ_TIMEOUT.as_secs());
        let reading =
            ClientOptions::new().with_timeout_disabled().with_config(ClientConfigKey::ReadTimeout, read_timeout);
        Ok(Self {
            name: name.to_owned(),
            store: build(reading)?,
            uploader: build(ClientOptions::new().with_timeout(PART_TIMEOUT))?,
        })
    }

    fn fault(&self, doing: &str, key: &str, error: &object_store::Error) -> Fault {
        let cause = root_cause(error).message;
        // The server answers in XML.
        let field = |name: &str| Some(cause.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
        let cause =
            field("Code").map_or(cause.clone(), |code| format!("{code}: {}", field("Message").unwrap_or_default()));
        Fault::new(format!("cannot {doing} s3://{}/{key}: {cause}", self.name))
            .hint("check the S3 server, the bucket's name, and AWS_ENDPOINT_URL, AWS_REGION and the AWS credentials")
    }

    fn path(&self, key: &str) -> Result<Path> {
        Path::parse(key).map_err(|error| {
            Fault::new(format!("s3://{}/{key} is not a valid location: {error}", self.name))
                .hint("use s3://BUCKET/PREFIX")
        })
    }

    /// The names one level below a prefix that have objects below them.
    pub async fn directories(&self, prefix: &str) -> Result<Vec<String>> {
        let listed = self.store.list_with_delimiter(Some(&self.path(prefix)?)).await;
        let listed = listed.map_err(|error| self.fault("list", prefix, &error))?;
        Ok(listed.common_prefixes.iter().filter_map(|path| path.filename().map(str::to_owned)).collect())
    }

    /// Says whether there is such an object. `report` gets the bytes received so far, and the total.
    pub async fn download(&self, key: &str, sink: &mut impl Write, report: impl Fn(u64, u64)) -> Result<bool> {
        let object = match self.store.get(&self.path(key)?).await {
            Err(object_store::Error::NotFound { .. }) => return Ok(false),
            object => object.map_err(|error| self.fault("download", key, &error))?,
        };
        let total = object.meta.size;
        let mut received = 0;
        let mut parts = object.into_stream();
        while let Some(part) = parts.try_next().await.map_err(|error| self.fault("download", key, &error))? {
            sink.write_all(&part).map_err(|error| {
                Fault::new(format!("cannot store a download of s3://{}/{key}: {error}", self.name))
                    .hint("point TMPDIR at a directory with room for it")
            })?;
            received += part.len() as u64;
            report(received, total);
        }
        // Some servers give a prefix as an empty object.
        Ok(received > 0)
    }

    /// The object appears whole or not at all.
    pub async fn upload(&self, _: &Permit, key: &str, mut source: impl Read, report: impl Fn(u64)) -> Result<()> {
        let path = self.path(key)?;
        let failed = |error| self.fault("upload", key, &error);
        let mut next_part = || {
            let mut part = Vec::new();
            let read = source.by_ref().take(PART_BYTES).read_to_end(&mut part);
            read.map(|_| part).map_err(|error| Fault::new(format!("cannot read the file to upload: {error}")))
        };
        let mut part = next_part()?;
        if (part.len() as u64) < PART_BYTES {
            return self.uploader.put(&path, part.into()).await.map(drop).map_err(failed);
        }
        let mut upload = self.uploader.put_multipart(&path).await.map_err(failed)?;
        let send = async {
            let mut sent = 0;
            while !part.is_empty() {
                sent += part.len() as u64;
                upload.put_part(std::mem::take(&mut part).into()).await.map_err(failed)?;
                report(sent);
                part = next_part()?;
            }
            upload.complete().await.map(drop).map_err(failed)
        };
        let result = send.await;
        if result.is_err() {
            // The first fault says more than one of this would.
            let _ = upload.abort().await;
        }
        result
    }

    pub async fn delete(&self, _: &Permit, key: &str) -> Result<()> {
        match self.store.delete(&self.path(key)?).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.fault("delete", key, &error)),
        }
    }
}

fn require_url(endpoint: &str) -> Result<()> {
    match url::Url::parse(endpoint) {
        Ok(url) if matches!(url.scheme(), "http" | "https") && endpoint.parse::<http::Uri>().is_ok() => Ok(()),
        _ => {
            Err(Fault::new("the S3 endpoint is not a URL")
                .hint("set AWS_ENDPOINT_URL as in https://s3.example.org:9000"))
        }
    }
}
