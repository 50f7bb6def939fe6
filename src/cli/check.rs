//! `fitstream check`: what a run would refuse, without running.
//!
//! On Kafka, it joins no group, writes no record and creates no topic.

mod sample;

use std::sync::Arc;
use std::time::Duration;

use fitstream_core::kinds::Kind;
use fitstream_core::model::wording::grouped;
use fitstream_core::window::Shape;
use fitstream_io::error::{Error, Result, ignoring_a_stop};
use fitstream_io::runtime::{RetryPolicy, Stop};
use fitstream_io::source::kafka::{KafkaMark, Marks};
use fitstream_io::source::{Batch, SourceSettings};
use fitstream_kafka::sink::TopicWriter;
use fitstream_kafka::{Brokers, Cluster, Election, Layout, Reader, Share, Signal, Topics};

use super::settings::ConfigArgs;
use super::terminal::{inert, print};
use crate::alerts::Target;
use crate::commit::check_compatibility;
use crate::config::{Config, KindJob};
use crate::context::{Context, Options};
use crate::intake::Decoder;

const DATA_ENDINGS: &[&str] =
    &["csv", "tsv", "txt", "json", "jsonl", "ndjson", "js", "parquet", "xlsx", "zip", "gz", "zst"];
const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const OFFSETS_SAMPLED: i64 = 100;
/// A reader needs the name of a group, though it joins none.
const UNJOINED_GROUP: &str = "fitstream-check";

/// Validate settings, and show how the first records of --input are understood
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  fitstream check --kind meters --input export.csv\n  fitstream check posts.toml\n  fitstream check posts.toml --connect"
)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArgs,
    /// Reach the broker and the output, and show how a few real records decode
    #[arg(long)]
    connect: bool,
}

struct Check<'a>(&'a Config, &'a Args);

impl Args {
    pub fn execute(mut self) -> Result<()> {
        // `check readings.csv --kind meters` means the input.
        let is_data = |path: &mut std::path::PathBuf| {
            path.is_dir()
                || path.extension().is_some_and(|end| DATA_ENDINGS.iter().any(|it| end.eq_ignore_ascii_case(it)))
        };
        self.config.input.extend(self.config.config.take_if(is_data).map(|path| path.to_string_lossy().into_owned()));
        let mut config = self.config.load()?;
        config.open_model(None)?;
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
        config.pin().map_or(Ok(()), |pin| print(&format!("Model     works: {pin}\n")))?;
        if !connect {
            // Files that only the settings name may be those of another machine.
            let has_files = !self.1.config.input.is_empty();
            return if has_files { sample::show_files(kind, config) } else { Ok(()) };
        }
        let retries = RetryPolicy::up_to(ANSWER_WITHIN);
        let mut kafka = source.input.is_empty().then(|| KafkaSource::connect(source, &retries)).transpose()?;
        match &mut kafka {
            Some(kafka) => sample::show(&Decoder::new(Arc::new(kind)), config, kafka.latest_messages(&retries)?)?,
            None => sample::show_files(kind, config)?,
        }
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

fn try_output(context: &mut Context, shape: Shape, kafka: Option<&mut KafkaSource>) -> Result<()> {
    context.store.probe()?;
    context.open_model()?;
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
