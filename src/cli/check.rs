//! `fitstream check`: what a run would refuse, without running.

mod kafka;

use std::sync::Arc;
use std::time::Duration;

use fitstream_core::kinds::{EventBody, Kind};
use fitstream_core::model::{PartitionId, Reject, StreamId};
use fitstream_core::window::Shape;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::{RetryPolicy, Stop};
use fitstream_io::source::{Batch, InputFile};
use fitstream_io::store::Store;
use fitstream_kafka::{Brokers, Cluster, Topics};

use super::settings::ConfigArgs;
use super::terminal::{clipped, inert, print};
use crate::commit::check_compatibility;
use crate::config::{Config, KindJob};
use crate::context::{Context, Options};
use crate::intake::{Decoded, Decoder};
use crate::run::check_marks;
use crate::stream::no_time;

const RECORDS_SHOWN: usize = 5;
const ANSWER_WITHIN: Duration = Duration::from_secs(5);

/// Validate settings; with --connect, also try the input and the output
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  fitstream check posts.toml\n  fitstream check posts.toml --connect")]
pub struct Args {
    #[command(flatten)]
    config: ConfigArgs,
    /// Reach the broker and the output, and show how a few real records decode
    #[arg(long)]
    connect: bool,
}

struct Check<'a> {
    config: &'a Config,
    connect: bool,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let config = self.config.load()?;
        config.with_kind(Check { config: &config, connect: self.connect })
    }
}

impl KindJob for Check<'_> {
    type Output = Result<()>;

    fn run<K: Kind>(self, kind: K) -> Result<()> {
        let (config, source) = (self.config, &self.config.source);
        let shape = config.window.shape(K::WINDOW)?;
        let names_kafka = source.brokers.is_some() || !source.topic.is_empty();
        if source.input.is_empty() && (names_kafka || self.connect) {
            let cluster = Cluster::of_source(source)?;
            // What the client lacks, such as a login, may yet come from the run's environment.
            if let Err(error) = Brokers::new(&cluster) {
                tracing::warn!("a run will need more: {error}");
            }
        }
        config.output.destination(source)?;
        print(&format!("Settings  are valid: {}, {shape}\n", config.kind))?;
        if !self.connect {
            return Ok(());
        }
        let retries = RetryPolicy::up_to(ANSWER_WITHIN);
        let topics = source.input.is_empty().then(|| Topics::new(source).map(Arc::new)).transpose()?;
        let batches = match &topics {
            Some(topics) => kafka::latest_messages(topics, source, &retries)?,
            None => first_records(config)?,
        };
        show_records(kind, config, batches)?;
        let store = try_output(config, shape, topics.as_ref(), &retries)?;
        topics.map_or(Ok(()), |topics| kafka::try_group(&topics, source, &store, &retries))?;
        let destination = config.output.destination(source)?;
        destination.map_or(Ok(()), |(cluster, topic)| kafka::try_output_topic(&cluster, topic, &retries))
    }
}

fn first_records(config: &Config) -> Result<Vec<Batch>> {
    let mut batches = Vec::new();
    if let Some(file) = InputFile::all(&config.source)?.next() {
        let file = file?;
        let read = file.read(PartitionId(0), &config.source, &mut |batch| {
            batches.push(batch);
            Err(Error::Stopped)
        });
        read.or_else(|error| if matches!(error, Error::Stopped) { Ok(()) } else { Err(error) })?;
    }
    Ok(batches)
}

fn show_records<K: Kind>(kind: K, config: &Config, batches: Vec<Batch>) -> Result<()> {
    let decoder = Decoder::new(Arc::new(kind), &config.source);
    let may_choose = K::WINDOW.from_rate && config.window.is_unset() && !config.source.input.is_empty();
    let needs_time = config.window.shape(K::WINDOW)? != Shape::All && !may_choose;
    let line = |offset: i64, reject: &Reject| format!("{:>8}  {}: {}", offset, reject.reason, reject.detail);
    let (mut events, mut rejects, mut skipped) = (Vec::new(), Vec::new(), 0);
    let source = batches.first().map(|batch| batch.source.clone()).unwrap_or_default();
    let items = batches.into_iter().map(|batch| decoder.decode(batch));
    for (offset, decoded) in
        items.flat_map(|mut it| it.take_items().map(move |(at, item)| (it.batch.frames[at].offset, item)))
    {
        match decoded {
            Decoded::Event(event) if needs_time && event.time.known().is_none() => {
                rejects.push(line(offset, &no_time()))
            }
            Decoded::Event(event) => {
                let time = event.time.known().map_or_else(|| "no time".to_owned(), |time| time.to_string());
                let group = event.group.map(|group| format!(" [{group}]")).unwrap_or_default();
                events.push(format!("{:>8}  {time}{group}  {}", offset, clipped(&event.body.outline(), 100)));
            }
            Decoded::Rejected(reject) => rejects.push(line(offset, &reject)),
            Decoded::Skipped => skipped += 1,
        }
    }
    print(&format!("Sample    {} decode, {skipped} are skipped, {} are rejected\n", events.len(), rejects.len()))?;
    let shown = events.iter().take(RECORDS_SHOWN).chain(rejects.iter().take(RECORDS_SHOWN));
    shown.map(|line| inert(line) + "\n").try_for_each(|line| print(&line))?;
    match rejects.first().filter(|_| events.is_empty()) {
        Some(first) => Err(Error::input(source, format_args!("nothing decodes; at {}", first.trim_start()))),
        None => Ok(()),
    }
}

fn try_output(config: &Config, shape: Shape, topics: Option<&Arc<Topics>>, retries: &RetryPolicy) -> Result<Store> {
    let mut context = Context::new(config.clone(), Options { until_end: true, ..Options::default() }, Stop::default())?;
    context.store = context.store.with_retry_policy(retries.clone());
    context.retries = retries.clone();
    context.store.probe()?;
    match topics {
        Some(topics) => check_marks(&context, topics, shape)?,
        None => drop(check_compatibility(&context, StreamId::default(), shape)?),
    }
    print(&format!("Output    {} can be written, and fits these settings\n", inert(&context.store.to_string())))?;
    Ok(context.store)
}
