//! Wires a source, the engine and the store into a run, and owns checkpoints and spilling.

mod bounded;
mod decode;
mod files;
mod keeper;
mod ledger;
mod sorter;
mod stager;
mod stats;
mod stream;

use std::sync::Arc;
use std::time::Duration;

pub use stats::{Figures, Stats};

use self::keeper::Claim;
use self::stream::Stream;
use crate::config::{Config, KindJob};
use crate::error::Result;
use crate::kinds::Kind;
use crate::model::StreamId;
use crate::runtime::{Patience, Stop};
use crate::store::Store;
use crate::tables::RejectRow;

/// How a run treats its input, apart from the settings.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub change_settings: bool,
}

/// What all streams of a run share.
pub struct Context {
    pub config: Config,
    pub options: Options,
    pub store: Store,
    pub stats: Arc<Stats>,
    pub stop: Stop,
}

impl Context {
    pub fn new(config: Config, options: Options, stop: Stop) -> Result<Self> {
        let patience = Patience { limit: Some(Duration::from_secs(30)), stop: stop.clone() };
        let store = Store::open(&config.output.path, config.output.ambient_credentials, patience)?;
        Ok(Self { config, options, store, stats: Arc::default(), stop })
    }

    pub fn run(&self) -> Result<()> {
        self.config.with_kind(self)
    }

    fn describe_inputs(&self) -> String {
        self.config.source.input.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ")
    }

    fn describe_position(&self, reject: &RejectRow) -> String {
        if self.config.source.input.is_empty() {
            format!("partition {} offset {}", reject.source_partition, reject.source_offset)
        } else {
            format!("line {}", reject.source_offset)
        }
    }
}

impl KindJob for &Context {
    type Output = ();

    fn run<K: Kind>(self, kind: K) -> Result<()> {
        self.config.window.shape(K::WINDOW)?;
        self.store.probe()?;
        let mut stream = Stream::open(self, &Arc::new(kind), StreamId::default(), Claim::AtCommit)?;
        files::run(&mut stream).inspect_err(|_| stream.keeper.abandon())
    }
}
