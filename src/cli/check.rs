//! `fitstream check`: what a run would refuse, without running.
//!
//! On Kafka, it joins no group, writes no record and creates no topic.

use std::sync::Arc;
use std::time::Duration;

use fitstream_core::engine::no_time;
use fitstream_core::kinds::{EventBody, Kind};
use fitstream_core::model::wording::grouped;
use fitstream_core::model::{PartitionId, Reject};
use fitstream_core::window::Shape;
use fitstream_io::error::{Error, Result, ignoring_a_stop};
use fitstream_io::runtime::{RetryPolicy, Stop};
use fitstream_io::source::kafka::{KafkaMark, Marks};
use fitstream_io::source::{Batch, InputFile, SourceSettings};
use fitstream_kafka::sink::TopicWriter;
use fitstream_kafka::{Brokers, Cluster, Election, Layout, Reader, Share, Signal, Topics};

use super::settings::ConfigArgs;
use super::terminal::{clipped, inert, print};
use crate::alerts::Target;
use crate::commit::check_compatibility;
use crate::config::{Config, KindJob};
use crate::context::{Context, Options};
use crate::intake::{Decoded, Decoder};

const RECORDS_SHOWN: usize = 5;
const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const OFFSETS_SAMPLED: i64 = 100;
/// A reader needs the name of a group, though it joins none.
const UNJOINED_GROUP: &str = "fitstream-check";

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

struct Check<'a>(&'a Config, &'a Args);

impl Args {
    pub fn execute(self) -> Result<()> {
        let config = self.config.load()?;
        config.with_kind(Check(&config, &self))
    }
}

impl KindJob for Check<'_> {
    type Output = Result<()>;

    fn run<K: Kind>(self, kind: K) -> Result<()> {
        let Self(config @ Config { source, .. }, &Args { connect, .. }) = self;
        let shape = config.window.shape(K::WINDOW)?;
        let names_kafka = source.brokers.is_some() || !source.topic.is_empty();
        if source.input.is_empty() && (names_kafka || connect) {
            let cluster = Cluster::of_source(source)?;
            // What the client lacks, such as a login, may yet come from the run's environment.
            if let Err(error) = Brokers::new(&cluster) {
                tracing::warn!("a run will need more: {error}");
            }
        }
        let destination = config.output.destination(source)?;
        let alerts = config.alert_destinations()?;
        print(&format!("Settings  are valid: {}, {shape}\n", config.kind))?;
        if !connect {
            return Ok(());
        }
        let retries = RetryPolicy::up_to(ANSWER_WITHIN);
        let mut kafka = source.input.is_empty().then(|| KafkaSource::connect(source, &retries)).transpose()?;
        let batches = kafka.as_mut().map_or_else(|| first_records(config), |kafka| kafka.latest_messages(&retries))?;
        show_records(kind, config, batches)?;
        let options = Options { until_end: true, ..Options::default() };
        let mut context = Context::new(config.clone(), options, Stop::default())?.with_retries(retries.clone());
        try_output(&mut context, shape, kafka.as_mut())?;
        // A live run must join its group, unless it elects nobody.
        kafka.filter(|_| source.elect != Some(false)).map_or(Ok(()), |kafka| kafka.try_group(&context))?;
        destination.map_or(Ok(()), |(cluster, topic)| try_output_topic(&cluster, topic, &retries))?;
        // A webhook cannot be tried without posting to it.
        alerts.iter().try_for_each(|alert| match &alert.target {
            Target::Topic(cluster, topic) => try_output_topic(cluster, topic, &retries),
            Target::Webhook(_) => Ok(()),
        })
    }
}

fn first_records(config: &Config) -> Result<Vec<Batch>> {
    let mut batches = Vec::new();
    if let Some(file) = InputFile::all(&config.source)?.next() {
        ignoring_a_stop(file?.read(PartitionId(0), &config.source, &mut |batch| {
            batches.push(batch);
            Err(Error::Stopped)
        }))?;
    }
    Ok(batches)
}

fn show_records<K: Kind>(kind: K, config: &Config, batches: Vec<Batch>) -> Result<()> {
    let decoder = Decoder::new(Arc::new(kind), &config.source);
    let may_choose = K::WINDOW.from_rate && config.window.is_unset() && !config.source.input.is_empty();
    let needs_time = config.window.shape(K::WINDOW)? != Shape::All && !may_choose;
    let (mut events, mut rejects, mut skipped, mut refusal) = (Vec::new(), Vec::new(), 0, None);
    for mut decoded in batches.into_iter().map(|batch| decoder.decode(batch)) {
        for (at, item) in decoded.take_items() {
            let (batch, offset) = (&decoded.batch, decoded.batch.frames[at].offset);
            let mut reject = |Reject { reason, detail, .. }| {
                rejects.push(format!("{offset:>8}  {reason}: {detail}"));
                let at = config.source.position(batch.partition.number().into(), offset);
                refusal.get_or_insert(Error::input(
                    &batch.source,
                    format!("nothing decodes; at {at}: {reason}: {detail}"),
                ));
            };
            match item {
                Decoded::Event(event) if needs_time && event.time.known().is_none() => reject(no_time()),
                Decoded::Event(event) => {
                    let time = event.time.known().map_or_else(|| "no time".to_owned(), |time| time.to_string());
                    let group = event.group.map(|group| format!(" [{group}]")).unwrap_or_default();
                    events.push(format!("{offset:>8}  {time}{group}  {}", clipped(&event.body.outline(), 100)));
                }
                Decoded::Rejected(why) => reject(why),
                Decoded::Skipped(_) => skipped += 1,
            }
        }
    }
    print(&format!("Sample    {} decode, {skipped} are skipped, {} are rejected\n", events.len(), rejects.len()))?;
    let shown = events.iter().take(RECORDS_SHOWN).chain(rejects.iter().take(RECORDS_SHOWN));
    shown.map(|line| inert(line) + "\n").try_for_each(|line| print(&line))?;
    refusal.filter(|_| events.is_empty()).map_or(Ok(()), Err)
}

fn try_output(context: &mut Context, shape: Shape, kafka: Option<&mut KafkaSource>) -> Result<()> {
    context.store.probe()?;
    context.shards = kafka.as_ref().map_or(Ok(None), |kafka| kafka.layout.shards(&context.config.source))?;
    let mut marks = Marks::new();
    for id in context.streams() {
        marks.extend(check_compatibility(context, id, shape)?.positions.partitions);
    }
    kafka.map_or(Ok(()), |kafka| kafka.try_marks(&marks))?;
    print(&format!("Output    {} can be written, and fits these settings\n", inert(&context.store.to_string())))
}

struct KafkaSource {
    topics: Arc<Topics>,
    layout: Layout,
    reader: Reader,
}

impl KafkaSource {
    fn connect(source: &SourceSettings, retries: &RetryPolicy) -> Result<Self> {
        let (topics, group) = (Arc::new(Topics::new(source)?), source.group.as_deref().unwrap_or(UNJOINED_GROUP));
        let layout = topics.await_layout(retries)?;
        Ok(Self { reader: Reader::new(&topics, source, group, Share::All, retries.clone())?, topics, layout })
    }

    fn latest_messages(&mut self, retries: &RetryPolicy) -> Result<Vec<Batch>> {
        let (Topics { brokers, names }, partitions) = (&*self.topics, &self.layout.partitions);
        let offsets = || Ok((brokers.starts(names, partitions)?, brokers.ends(names, partitions)?));
        let (starts, ends) = retries.retry(|| self.topics.reading(), offsets)?;
        for partitions in partitions.chunk_by(|a, b| a.topic() == b.topic()) {
            let records = grouped(partitions.iter().map(|partition| ends[partition] - starts[partition]).sum::<i64>());
            let name = names.name_of(partitions[0].topic());
            print(&format!("Topic     {name}: {} partitions, about {records} records\n", partitions.len()))?;
        }

        let marks = starts.iter().map(|(id, &start)| (*id, KafkaMark::at(start.max(ends[id] - OFFSETS_SAMPLED))));
        let mut batches = Vec::new();
        self.reader.read_to_end(&marks.collect(), &mut |signal| {
            if let Signal::Batch(_, batch, _) = signal {
                batches.push(batch);
            }
            Ok(())
        })?;
        Ok(batches)
    }

    /// Fails where a run would, if the topics no longer fit the checkpoints. It stops at the first new records.
    fn try_marks(&mut self, marks: &Marks) -> Result<()> {
        let mut until_records = |signal| if matches!(signal, Signal::Batch(..)) { Err(Error::Stopped) } else { Ok(()) };
        ignoring_a_stop(self.reader.read_to_end(marks, &mut until_records))
    }

    fn try_group(&self, context: &Context) -> Result<()> {
        let (group, output) = (context.consumer_group()?, context.id_in_group()?);
        let rehearse = || Election::rehearse(&self.topics, &group, output.as_deref());
        context.retries.retry(|| format!("join the consumer group `{group}`"), rehearse)?;
        print(&format!("Group     {} can be joined\n", inert(&group)))
    }
}

fn try_output_topic(cluster: &Cluster, topic: &str, retries: &RetryPolicy) -> Result<()> {
    let writer = TopicWriter::new(cluster, topic)?;
    let exists = retries.retry(|| writer.writing(), || writer.rehearse())?;
    let state = if exists { "is there, and can be written" } else { "does not exist; a run will create it" };
    print(&format!("Output    topic {topic} {state}\n"))
}
