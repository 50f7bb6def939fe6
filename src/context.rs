//! What all streams of a run share: its settings, its store, its stop signal and its memory budget.

use std::path::Path;
use std::sync::Arc;

use fitstream_core::engine::{Budget, Capture};
use fitstream_core::model::{ByteSize, PartitionId, StreamId};
use fitstream_core::tables::RejectRow;
use fitstream_io::checkpoint;
use fitstream_io::error::{Error, Result};
use fitstream_io::history::History;
use fitstream_io::runtime::{RetryPolicy, Stop};
use fitstream_io::source::kafka::Shard;
use fitstream_io::store::Store;
use fitstream_kafka::sink::ClusterSink;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::alerts::{Destination, Post};
use crate::config::Config;
use crate::forgetting::Forgetting;
use crate::metrics::Stats;

/// How a run treats its input, apart from the settings.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Options {
    /// Treat standard input (--input -) as live: windows close as time passes
    #[arg(long)]
    pub follow: bool,
    /// Stop at the topic's present end; open windows wait for the next run
    #[arg(long, conflicts_with_all = ["follow", "input"])]
    pub until_end: bool,
    /// With --until-end, also publish the windows up to the newest record
    #[arg(long, requires = "until_end")]
    pub flush: bool,
    /// Send alerts although the input ends; a live run always sends them
    #[arg(long)]
    pub send_alerts: bool,
    /// Carry on in an output that was made with other method settings
    #[arg(long)]
    pub change_settings: bool,
}

/// What all streams of a run share.
#[derive(Clone)]
pub struct Context {
    pub config: Config,
    pub options: Options,
    pub store: Store,
    pub history: History,
    pub forgetting: Arc<Forgetting>,
    pub stats: Arc<Stats>,
    /// It has the stop signal too.
    pub retries: RetryPolicy,
    /// The partition count of a sharded topic, once it is known.
    pub shards: Option<usize>,
    /// The Kafka output, once it is connected.
    pub sink: Option<Arc<ClusterSink>>,
    /// Where this run sends alerts. A backfill has none.
    pub destinations: Arc<[Destination]>,
    /// The memory that the windows of all streams share.
    pub budget: Arc<Budget>,
    /// For `sweep`, which clusters the rows of a window itself.
    pub capture: Option<Capture>,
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
        let retries = RetryPolicy { limit, stop, ..RetryPolicy::default() };
        let store = Store::open(&config.output.path, config.output.ambient_credentials, retries.clone())?;
        let budget = Arc::new(Budget::new(config.window.max_memory.unwrap_or_else(|| usual_limit(is_live))));
        let mut destinations = config.alert_destinations()?;
        if options.send_alerts && destinations.is_empty() {
            return Err(Error::Usage("--send-alerts needs an [[alert]] entry with a webhook or a topic".to_owned()));
        }
        destinations.retain(|_| is_live || options.send_alerts);
        let (history, forgetting, stats) = (History::new(store.clone()), Arc::default(), Arc::default());
        Ok(Self {
            config,
            options,
            store,
            history,
            forgetting,
            stats,
            retries,
            shards: None,
            sink: None,
            destinations: destinations.into(),
            budget,
            capture: None,
        })
    }

    /// Opens the model that the settings name, with the weights that the output was made with.
    pub fn open_model(&mut self) -> Result<()> {
        if self.config.meaning.model.is_none() {
            return Ok(());
        }
        self.store.probe()?;
        let pinned = checkpoint::any_state(&self.store)?.and_then(|state| state.model);
        self.config.open_model(pinned.as_ref())
    }

    pub fn is_live(&self) -> bool {
        self.retries.limit.is_none()
    }

    /// For work that waits otherwise than the run, or is stopped by itself.
    pub fn with_retries(&self, retries: RetryPolicy) -> Self {
        Self { retries: retries.clone(), ..self.with_store(self.store.with_retry_policy(retries)) }
    }

    pub fn with_store(&self, store: Store) -> Self {
        Self { history: History::new(store.clone()), store, ..self.clone() }
    }

    pub fn post(&self) -> Post {
        let Self { destinations, store, forgetting, stats, .. } = self;
        Post {
            destinations: destinations.clone(),
            store: store.clone(),
            forgetting: forgetting.clone(),
            stats: stats.clone(),
        }
    }

    pub fn streams(&self) -> impl Iterator<Item = StreamId> + use<> {
        (0..).map(StreamId).take(self.shards.unwrap_or(1))
    }

    pub fn stream_of(&self, partition: PartitionId) -> StreamId {
        StreamId(if self.shards.is_some() { partition.number() } else { 0 })
    }

    /// Unless the user names one, processes that share an output share a group, under whatever path they know it.
    pub fn consumer_group(&self) -> Result<String> {
        let of_output = || checkpoint::output_id(&self.store).map(|id| format!("fitstream-{id}"));
        self.config.source.group.clone().map_or_else(of_output, Ok)
    }

    /// The output's id, if the user has named the group, so that a run on another output could be in it.
    pub fn id_in_group(&self) -> Result<Option<String>> {
        self.config.source.group.as_ref().map(|_| checkpoint::output_id(&self.store)).transpose()
    }

    pub fn describe_position(&self, reject: &RejectRow) -> String {
        self.config.source.position(reject.source_partition, reject.source_offset)
    }
}

/// How much memory the windows get where no setting says.
fn usual_limit(is_live: bool) -> ByteSize {
    let memory = memory_of_the_process();
    // For the program, its threads, its caches, and the records on their way in and out.
    // A bounded run that is wrong about this loses nothing, so it keeps back less.
    let beside = if is_live { (memory / 2).min(400_000_000) } else { (memory / 4).min(300_000_000) };
    let limit = memory - memory / 20 - beside;
    ByteSize(usize::try_from(limit).unwrap_or(usize::MAX))
}

/// The least of what the machine has, and what the process's control group and its own limits allow.
fn memory_of_the_process() -> u64 {
    let of_the_system = System::new().into_iter().flat_map(|mut system| {
        let own = sysinfo::Pid::from_u32(std::process::id());
        system.refresh_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
        let container = system.process(own).and_then(|process| process.cgroup_limits());
        [Some(system.total_memory()), container.map(|limits| limits.total_memory)]
    });
    of_the_system.chain(resource_limits()).flatten().filter(|&bytes| bytes > 0).min().unwrap_or(1 << 60)
}

#[cfg(target_os = "linux")]
fn resource_limits() -> [Option<u64>; 2] {
    use rustix::process::{Resource, getrlimit};
    // Allocators set aside much more address space than they use.
    [getrlimit(Resource::Data).current, getrlimit(Resource::As).current.map(|limit| limit / 2)]
}

#[cfg(not(target_os = "linux"))]
fn resource_limits() -> [Option<u64>; 0] {
    []
}
