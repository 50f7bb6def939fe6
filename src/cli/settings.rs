//! The arguments that make up a configuration, and those that name an output to read.

use std::path::PathBuf;
use std::time::Duration;

use fitstream_core::model::KindName;
use fitstream_io::error::{Error, Result, reading_afresh};
use fitstream_io::runtime::RetryPolicy;
use fitstream_io::store::Store;

use crate::archive::Archive;
use crate::config::{Config, Layers};

#[derive(clap::Args, Default)]
pub struct ConfigArgs {
    /// A TOML file of settings; `fitstream init` prints one
    pub config: Option<PathBuf>,
    /// What the input holds: posts, meters, prices or records
    #[arg(long)]
    pub kind: Option<KindName>,
    /// Files or folders to read instead of Kafka; - is standard input
    #[arg(long, short, value_name = "FILE", num_args = 1..)]
    pub input: Vec<String>,
    /// A folder or s3://bucket/prefix [default: out]
    #[arg(long, short, value_name = "DIR")]
    pub output: Option<String>,
    /// Cluster posts by meaning too, with this model on the Hugging Face hub or in a folder, such as Xenova/all-MiniLM-L6-v2
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// Overrides one setting, such as window.size=1h
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Threads for decoding and clustering [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

impl ConfigArgs {
    pub fn layers(&self) -> Result<Layers> {
        let mut layers = self.config.as_deref().map_or_else(|| Ok(Layers::default()), Layers::from_file)?;
        layers.apply_environment()?;
        self.set.iter().try_for_each(|assignment| layers.assign(assignment))?;
        if let Some(kind) = self.kind {
            layers.insert("kind", kind.as_str().into())?;
        }
        if let Some(output) = &self.output {
            layers.insert("output.path", output.as_str().into())?;
        }
        if let Some(model) = &self.model {
            layers.insert("meaning.model", model.as_str().into())?;
        }
        if !self.input.is_empty() {
            layers.insert("source.input", self.input.clone().into())?;
        }
        Ok(layers)
    }

    /// Reads the settings and sizes the thread pool.
    pub fn load(&self) -> Result<Config> {
        if let Some(threads) = self.threads {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global();
            pool.map_err(|error| Error::Usage(format!("--threads: {error}")))?;
        }
        self.layers()?.build()
    }
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// The output of a run: a folder or s3://bucket/prefix
    #[arg(value_name = "DIR")]
    pub output: String,
    /// Use the role of the machine or container for S3 when the environment has no keys
    #[arg(long)]
    pub ambient_credentials: bool,
}

impl OutputArgs {
    /// An outage is waited out for `limit`.
    pub fn store(&self, limit: Duration) -> Result<Store> {
        Store::open(&self.output, self.ambient_credentials, RetryPolicy::up_to(limit))
    }

    /// `read` starts again if a run or an erasure removes a file under it.
    pub fn read<T>(&self, mut read: impl FnMut(&Archive) -> Result<T>) -> Result<T> {
        let store = self.store(Duration::from_secs(10))?;
        reading_afresh(|| read(&Archive::open(store.clone())?))
    }
}
