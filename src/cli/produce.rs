//! `fitstream produce`: replaying a file into Kafka.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fitstream_core::kinds::Kind;
use fitstream_core::model::wording::grouped;
use fitstream_core::model::{KindName, PartitionId, Text, Time};
use fitstream_core::record::{Opened, Record, Settled};
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::{RetryPolicy, Stop};
use fitstream_io::source::InputFile;
use fitstream_kafka::Cluster;
use fitstream_kafka::sink::{Outgoing, TopicWriter};

use super::settings::ConfigArgs;
use super::signals::stop_on_signal;
use super::terminal::print;
use crate::config::{Config, KindJob};
use crate::intake::{Decoded, Decoder};
use crate::sorter::Sorter;

/// Replay a file into a Kafka topic, in time order, as JSON
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  fitstream produce posts.jsonl --kind posts --brokers localhost:9092 --topic posts --speed 60"
)]
pub struct Args {
    /// Files or folders, in any format that `run` reads; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<String>,
    /// What the files hold: posts, meters, prices or records
    #[arg(long)]
    kind: Option<KindName>,
    /// host:port, or several with commas between
    #[arg(long)]
    brokers: Option<String>,
    /// It is created if it is missing
    #[arg(long)]
    topic: Option<String>,
    /// The partitions of a topic that has to be created
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    partitions: u16,
    /// Send at N times the file's own pace, instead of at once
    #[arg(long, value_name = "N", value_parser = positive)]
    speed: Option<f64>,
    /// Take the kind, the fields, the topic and Kafka's settings from this file
    #[arg(long, value_name = "FILE")]
    config: Option<std::path::PathBuf>,
    /// Overrides one setting; with group_by, messages are keyed by that field
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&speed: &f64| speed > 0.0).ok_or("must be a number above 0")
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let args = ConfigArgs {
            config: self.config,
            kind: self.kind,
            input: self.files,
            set: self.set,
            ..ConfigArgs::default()
        };
        let mut layers = args.layers()?;
        for (name, value) in [("brokers", self.brokers), ("topic", self.topic)] {
            value.map_or(Ok(()), |value| layers.insert(&format!("source.{name}"), value.into()))?;
        }
        let mut config = layers.build()?;
        // Only the run that reads the topic needs the model.
        config.meaning.model = None;
        if config.source.brokers.is_none() || config.source.topic.is_empty() {
            return Err(Error::Usage("give --brokers and --topic, or a --config that has them".to_owned()));
        }
        let (cluster, topic) = Cluster::of_origin(&config.source)?;
        let (writer, stop) = (TopicWriter::new(&cluster, topic)?, stop_on_signal()?);
        let messages = config.with_kind(Load(&config, &stop))?;
        let retries = RetryPolicy { stop: stop.clone(), ..RetryPolicy::up_to(config.source.timeout()) };
        let partitions = retries.retry(|| writer.writing(), || writer.prepare(Some(self.partitions)))?;
        let sent = send(messages, &writer, &partitions, self.speed, &retries).map_err(|error| tally(error, &writer))?;
        print(&format!("Sent {} records to `{topic}` ({} partitions)\n", grouped(sent), partitions.len()))
    }
}

/// A key and a value.
type Message = (Option<Text>, Vec<u8>);

struct Load<'a>(&'a Config, &'a Stop);

impl KindJob for Load<'_> {
    type Output = Result<Sorter<Message>>;

    /// A record that has no time, a bad one too, stays behind the record that it followed.
    fn run<K: Kind>(self, kind: K) -> Result<Sorter<Message>> {
        let Self(Config { source, .. }, stop) = self;
        let (decoder, mut sorter, mut time) = (Decoder::new(Arc::new(kind)), Sorter::default(), Time::UNKNOWN);
        let mut scratch = K::Scratch::default();
        for file in InputFile::all(source)? {
            let file = file?;
            file.read(PartitionId(0), (source, decoder.kind.opener()), &mut |batch| {
                let (mut previous, mut decoded) = (None, decoder.decode(batch));
                for (at, item) in decoded.take_items().filter(|&(at, _)| previous.replace(at) != Some(at)) {
                    let (batch, frame) = (&decoded.batch, &decoded.batch.frames[at]);
                    let event = if let Decoded::Event(event) = item { Some(event) } else { None };
                    time = event.as_ref().map(|event| event.time).filter(|time| time.is_plausible()).unwrap_or(time);
                    let value = match batch.fields(frame) {
                        Ok(fields) => fields
                            .and_then(|fields| portable(&*decoder.kind, &batch.message(frame, &fields), &mut scratch)),
                        Err(_) => Some(batch.raw(frame).to_vec()),
                    };
                    let Some(value) = value else { continue };
                    sorter.push(time, value.len(), (event.and_then(|event| event.group), value))?;
                }
                stop.check()
            })?;
            file.refuse_ambiguity()?;
        }
        Ok(sorter)
    }
}

/// `None` if `source.filter` leaves out all its records.
fn portable<K: Kind>(kind: &K, message: &Record, scratch: &mut K::Scratch) -> Option<Vec<u8>> {
    let (mut settled, mut parts, mut unwanted) = (Settled::default(), 0, 0);
    // What cannot be opened is sent all the same, for the run to reject.
    let _ = kind.opener().open(message, &mut |part| {
        parts += 1;
        match part {
            Ok(Opened::Record(record)) => kind.settle(record, scratch, &mut settled),
            Ok(Opened::Unwanted(_)) => unwanted += 1,
            Ok(Opened::Notice(..)) | Err(_) => {}
        }
        Ok(())
    });
    // Each record of a list has a time of its own.
    settled.time = settled.time.filter(|_| parts == 1);
    (unwanted == 0 || unwanted < parts).then(|| message.to_portable_json(&settled))
}

fn send(
    messages: Sorter<Message>,
    writer: &TopicWriter,
    partitions: &[PartitionId],
    speed: Option<f64>,
    retries: &RetryPolicy,
) -> Result<u64> {
    let (messages, stop) = (messages.finish()?, &retries.stop);
    let (mut turn, mut previous, mut origin) = (0, None, None);
    for message in messages.take_while(|_| !stop.is_requested()) {
        let (time, (key, payload)) = message?;
        if let Some((speed, time)) = speed.zip(time.known()) {
            let (first, started) = *origin.get_or_insert((time, Instant::now()));
            let due =
                Duration::try_from_secs_f64((time - first).duration().as_secs_f64() / speed).unwrap_or(Duration::MAX);
            if stop.sleep(due.saturating_sub(started.elapsed())).is_err() {
                break;
            }
        }
        // Records of one time share a partition, so that a correction stays behind its reading.
        turn += usize::from(previous.replace(time) != Some(time) || time.known().is_none());
        let partition = key.is_none().then(|| partitions[turn % partitions.len()]);
        let message = Outgoing { key: key.as_deref(), payload: &payload, content_type: "application/json", partition };
        writer.send(&message, retries)?;
    }
    writer.finish(retries)?;
    Ok(writer.acknowledged())
}

/// Adds to a failure how many records the topic has got.
fn tally(error: Error, writer: &TopicWriter) -> Error {
    let cause = match error {
        Error::Service { cause, .. } => cause,
        Error::Stopped => "stopped by a signal".to_owned(),
        other => other.to_string(),
    };
    let unanswered = match writer.abandon() {
        0 => String::new(),
        count => format!(", and did not answer for {} more", grouped(count)),
    };
    let acknowledged = grouped(writer.acknowledged());
    Error::service(
        writer.writing(),
        format_args!("{cause}; the brokers acknowledged {acknowledged} records{unanswered}"),
    )
}
