//! Wires a source, the engine and the store into a run, and owns checkpoints and spilling.

mod ahead;
mod bounded;
mod decode;
mod fates;
#[cfg(test)]
mod faults;
mod files;
mod fit;
mod follow;
mod kafka;
mod keeper;
mod ledger;
mod live;
mod memory;
mod reporter;
mod sorter;
mod stager;
mod strays;
mod stream;

use std::path::Path;
use std::sync::Arc;

pub use decode::{Decoded, Decoder};
pub use fit::check_fit;
use fitstream_core::engine::Budget;
use fitstream_core::kinds::Kind;
use fitstream_core::model::StreamId;
use fitstream_core::tables::RejectRow;
use fitstream_core::window::Shape;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::{RetryPolicy, Stop};
use fitstream_io::source::kafka::Shard;
use fitstream_io::store::Store;
use fitstream_kafka::Topics;
use fitstream_kafka::sink::ClusterSink;
pub use kafka::{CHECKING_GROUP, check_marks, default_group};
pub use sorter::Sorter;
pub use stream::no_time;

use self::stream::Stream;
use crate::config::{Config, KindJob};
use crate::metrics::Stats;

/// Fewer may be a stray record or two on a quiet topic.
const FEWEST_REJECTS_THAT_FAIL: u64 = 10;

/// How a run treats its input, apart from the settings.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Standard input is live.
    pub follow: bool,
    /// Kafka is read to its present end.
    pub until_end: bool,
    /// That end closes windows as the end of a file does.
    pub flush: bool,
    pub change_settings: bool,
}

/// What all streams of a run share.
#[derive(Clone)]
pub struct Context {
    pub config: Config,
    pub options: Options,
    pub store: Store,
    pub stats: Arc<Stats>,
    pub stop: Stop,
    pub retries: RetryPolicy,
    /// The partition count of a sharded topic, once it is known.
    shards: Option<usize>,
    /// The Kafka output, once it is connected.
    sink: Option<Arc<ClusterSink>>,
    /// The memory that the windows of all streams share.
    budget: Arc<Budget>,
}

impl Context {
    pub fn new(config: Config, options: Options, stop: Stop) -> Result<Self> {
        let reads_files = !config.source.input.is_empty();
        if options.follow && config.source.input != [Path::new("-")] {
            return Err(Error::Usage("--follow is for standard input alone: --input -".to_owned()));
        }
        if reads_files && config.source.shard == Shard::Partition {
            return Err(Error::setting("source.shard", "is for Kafka, not for files"));
        }
        // A live run outlasts any outage. A bounded one has someone waiting for it.
        let is_live = options.follow || !(reads_files || options.until_end);
        let limit = (!is_live).then(|| config.source.timeout());
        let retries = RetryPolicy { limit, stop: stop.clone(), ..RetryPolicy::default() };
        let store = Store::open(&config.output.path, config.output.ambient_credentials, retries.clone())?;
        let budget = Arc::new(Budget::new(config.window.max_memory.unwrap_or_else(|| memory::usual_limit(is_live))));
        Ok(Self { config, options, store, stats: Arc::default(), stop, retries, shards: None, sink: None, budget })
    }

    pub fn is_live(&self) -> bool {
        self.retries.limit.is_none()
    }

    pub fn run(&self) -> Result<()> {
        match self.config.with_kind(self) {
            Err(Error::Stopped) if self.is_live() => Ok(()),
            ended => ended,
        }
    }

    /// For work that can be stopped while the run goes on.
    fn with_own_stop(&self) -> Self {
        let retries = RetryPolicy { stop: Stop::default(), ..self.retries.clone() };
        Self {
            store: self.store.with_retry_policy(retries.clone()),
            stop: retries.stop.clone(),
            retries,
            ..self.clone()
        }
    }

    fn streams(&self) -> impl Iterator<Item = StreamId> + use<> {
        (0..).map(StreamId).take(self.shards.unwrap_or(1))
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

    /// Files and standard input are one stream.
    fn run_stream<K: Kind>(&self, kind: &Arc<K>, work: impl FnOnce(&mut Stream<K>) -> Result<()>) -> Result<()> {
        self.reporting(|| {
            let mut stream = Stream::open(self, kind, StreamId::default())?;
            let _owned = self.stats.own(stream.keeper.id);
            self.stats.figures().ready = true;
            work(&mut stream).inspect_err(|_| stream.keeper.abandon())
        })
    }

    /// A live run makes reports as it goes, and a bounded one at its end.
    fn reporting(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.is_live() {
            reporter::alongside(self, work)?
        } else {
            work()?
        }
        if !self.stop.is_requested() {
            reporter::catch_up(self);
        }
        Ok(())
    }
}

impl KindJob for &Context {
    type Output = Result<()>;

    fn run<K: Kind>(self, kind: K) -> Result<()> {
        if self.config.window.shape(K::WINDOW)? == Shape::All && self.is_live() {
            return Err(Error::setting(
                "window.size",
                "\"all\" needs an input that ends: files, or --until-end --flush",
            ));
        }
        let (kind, source) = (Arc::new(kind), &self.config.source);
        let topics = source.input.is_empty().then(|| Topics::new(source)).transpose()?;
        let (output, destination) = (&self.config.output, self.config.output.destination(source)?);
        self.store.probe()?;
        check_fit(self, StreamId::default(), self.config.window.shape(K::WINDOW)?)?;
        let connect = |(cluster, topic)| ClusterSink::connect(&cluster, topic, output.format, self.retries.clone());
        let context = Context { sink: destination.map(connect).transpose()?.map(Arc::new), ..self.clone() };
        match topics {
            Some(topics) => kafka::run(&context, &kind, topics),
            None if self.options.follow => context.run_stream(&kind, follow::run),
            None => context.run_stream(&kind, files::run),
        }
    }
}
