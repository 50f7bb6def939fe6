//! Writing to a Kafka topic, and knowing that it arrived.

use std::time::{Duration, Instant};

use fitstream_core::model::PartitionId;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::{Fault, RUNTIME, RetryPolicy, Stop};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer, PurgeConfig, ThreadedProducer};

use super::receipts::Receipts;
use crate::{Brokers, Cluster, Connected, Watch, judge};

const NO_PERMISSION: &str = "there is no permission for the topic; grant Write on it";
const LOOK_EVERY: Duration = Duration::from_millis(2);
/// With no receipt for this long, and no quota to explain it, something is wrong.
const SILENCE: Duration = Duration::from_secs(4);

pub struct Outgoing<'a> {
    pub key: Option<&'a str>,
    pub payload: &'a [u8],
    pub content_type: &'static str,
    /// By the key when absent.
    pub partition: Option<PartitionId>,
}

/// Why the brokers do not have a message.
enum Unsent {
    TooLarge,
    /// No receipts come. What was queued is still being sent, so the same call can be made again.
    Stalled(Fault),
    /// A message has been given up.
    Failed(Fault),
}

impl Unsent {
    fn into_fault(self) -> Fault {
        match self {
            Self::TooLarge => Fault::Lasting("a message is over message.max.bytes, the client's or the topic's".into()),
            Self::Stalled(fault) | Self::Failed(fault) => fault,
        }
    }
}

pub struct TopicWriter {
    cluster: Cluster,
    topic: String,
    /// It has a thread of its own, so that reports do not pile up between windows.
    producer: Connected<ThreadedProducer<Receipts>>,
}

impl TopicWriter {
    pub fn new(cluster: &Cluster, topic: &str) -> Result<Self> {
        let defaults = [
            // The broker drops a batch that it gets twice.
            ("enable.idempotence", "true"),
            // Keeps a partition in order if the user turns that off.
            ("max.in.flight", "1"),
            // A message may wait in the queue for as long as others get through.
            ("message.timeout.ms", "0"),
            ("partitioner", "murmur2_random"),
        ];
        let config = cluster.config(&defaults, &[("acks", "all"), ("statistics.interval.ms", "1000")]);
        let producer = cluster.connect(&config, Receipts::new(Watch::new(cluster)), ThreadedProducer::client)?;
        Ok(Self { cluster: cluster.clone(), topic: topic.to_owned(), producer })
    }

    /// Waits for the brokers, and creates the topic if it is missing.
    pub fn connect(cluster: &Cluster, topic: &str, retries: &RetryPolicy) -> Result<Self> {
        let writer = Self::new(cluster, topic)?;
        retries.retry(|| writer.writing(), || writer.prepare(None)).map(|_| writer)
    }

    /// A new writer, if that would get past `fault`: this one has lost its place, or its certificates are renewed.
    fn successor(&self, fault: &Fault) -> Option<Self> {
        let is_spent = match fault {
            Fault::Passing(_) => self.fatal_error().is_some(),
            Fault::Lasting(_) => self.receipts().watch.has_old_certificates(),
        };
        is_spent.then(|| Self::new(&self.cluster, &self.topic).ok())?
    }

    fn receipts(&self) -> &Receipts {
        self.producer.client().context()
    }

    fn awaited(&self) -> u64 {
        self.receipts().tally().awaited()
    }

    /// Completes "cannot ...".
    pub fn writing(&self) -> String {
        format!("write to topic `{}` on {}", self.topic, self.cluster.brokers)
    }

    /// Fails where [`TopicWriter::prepare`] would, but creates nothing. Says whether the topic exists.
    pub fn rehearse(&self) -> Result<bool, Fault> {
        let brokers = Brokers::new(&self.cluster).map_err(lasting)?;
        if self.partitions(&brokers)?.is_some() {
            return Ok(true);
        }
        match self.create(None, AdminOptions::new().validate_only(true))? {
            Ok(()) => Ok(false),
            Err(code @ (Code::OperationTimedOut | Code::BrokerTransportFailure)) => Err(judge(code)),
            Err(refusal) => Err(cannot_create(refusal)),
        }
    }

    /// The brokers' answer. A topic that another client has just created is no refusal.
    fn create(&self, partitions: Option<u16>, options: AdminOptions) -> Result<Result<(), Code>, Fault> {
        let (config, watch) = (self.cluster.config(&[], &[]), Watch::new(&self.cluster));
        let admin = self.cluster.connect(&config, watch, AdminClient::inner).map_err(lasting)?;
        let wanted = NewTopic::new(&self.topic, partitions.map_or(-1, i32::from), TopicReplication::Fixed(-1));
        let options = options.request_timeout(Some(Duration::from_secs(5)));
        Ok(match RUNTIME.block_on(admin.create_topics([&wanted], &options)).as_deref() {
            Ok([Err((_, code))]) if *code != Code::TopicAlreadyExists => Err(*code),
            Ok(_) => Ok(()),
            Err(error) => Err(error.rdkafka_error_code().unwrap_or(Code::Unknown)),
        })
    }

    /// Absent if the topic does not exist.
    fn partitions(&self, brokers: &Brokers) -> Result<Option<Vec<PartitionId>>, Fault> {
        match brokers.describe_topic(&self.topic)? {
            Some(topic) if !topic.rights.write => Err(Fault::Lasting(NO_PERMISSION.to_owned())),
            Some(topic) if topic.partitions.is_empty() => Err(Fault::Passing("it has no partitions yet".to_owned())),
            topic => Ok(topic.map(|topic| (0..topic.partitions.len() as i64).map(PartitionId).collect())),
        }
    }

    /// The topic's partitions. A topic that is missing is created with `if_missing` of them, or the broker's number.
    pub fn prepare(&self, if_missing: Option<u16>) -> Result<Vec<PartitionId>, Fault> {
        let brokers = Brokers::new(&self.cluster).map_err(lasting)?;
        if let Some(partitions) = self.partitions(&brokers)? {
            return Ok(partitions);
        }
        let Err(refusal) = self.create(if_missing, AdminOptions::new())? else {
            tracing::info!("created the topic `{}`", self.topic);
            return self.partitions(&brokers)?.ok_or_else(|| Fault::Passing("not every broker knows it yet".into()));
        };
        // A producer's question makes the topic on a broker that creates them on demand.
        drop(self.producer.client().fetch_metadata(Some(&self.topic), Duration::from_secs(3)));
        self.partitions(&brokers)?.ok_or_else(|| cannot_create(refusal))
    }

    /// Queues a message, and waits while the queue is full.
    fn queue(&self, message: &Outgoing, stop: &Stop) -> Result<(), Unsent> {
        let headers = OwnedHeaders::new().insert(Header { key: "content-type", value: Some(message.content_type) });
        let mut record = BaseRecord::<str, _>::to(&self.topic).payload(message.payload).headers(headers);
        (record.key, record.partition) = (message.key, message.partition.map(PartitionId::number));
        loop {
            self.refused()?;
            let awaited = self.awaited();
            // A slow replay would otherwise take hours to fill the queue and notice an outage.
            if awaited > 0 && self.receipts().tally().silence() >= SILENCE {
                self.wait_for_fewer_than(awaited, stop)?;
                continue;
            }
            match self.producer.send(record) {
                Ok(()) => {
                    self.receipts().tally().expect_one();
                    return Ok(());
                }
                // With nothing else in it, the queue will never have room.
                Err((KafkaError::MessageProduction(Code::QueueFull), _)) if awaited == 0 => {
                    return Err(Unsent::TooLarge);
                }
                Err((KafkaError::MessageProduction(Code::QueueFull), back)) => record = back,
                Err((error, _)) => return Err(self.failure(&error)),
            }
            self.wait_for_fewer_than(awaited, stop)?;
        }
    }

    /// Waits until the brokers have all that was queued.
    fn flush(&self, stop: &Stop) -> Result<(), Unsent> {
        while let awaited @ 1.. = self.awaited() {
            self.wait_for_fewer_than(awaited, stop)?;
        }
        self.refused()
    }

    /// Returns once the brokers have the message, or have found it too large, and says which.
    pub fn deliver_if_it_fits(&mut self, message: &Outgoing, retries: &RetryPolicy) -> Result<bool> {
        let (writing, mut is_queued) = (self.writing(), false);
        let attempt = || {
            let queued = if is_queued { Ok(()) } else { self.queue(message, &retries.stop) };
            is_queued = queued.is_ok();
            match queued.and_then(|()| self.flush(&retries.stop)) {
                Ok(()) => Ok(true),
                Err(Unsent::TooLarge) => Ok(false),
                Err(unsent) => {
                    // What is stalled is still being sent, and a second copy would arrive too.
                    is_queued &= matches!(unsent, Unsent::Stalled(_));
                    let fault = unsent.into_fault();
                    let Some(successor) = self.successor(&fault) else { return Err(fault) };
                    (*self, is_queued) = (successor, false);
                    Err(Fault::Passing(fault.into_cause()))
                }
            }
        };
        retries.retry(|| writing.clone(), attempt)
    }

    /// Queues a message, through any outage that `retries` waits out.
    pub fn send(&self, message: &Outgoing, retries: &RetryPolicy) -> Result<()> {
        self.persist(retries, || self.queue(message, &retries.stop))
    }

    /// Waits until the brokers have all that was sent.
    pub fn finish(&self, retries: &RetryPolicy) -> Result<()> {
        self.persist(retries, || self.flush(&retries.stop))
    }

    /// The retries run out only while no receipts come.
    fn persist(&self, retries: &RetryPolicy, step: impl Fn() -> Result<(), Unsent>) -> Result<()> {
        let attempt = || {
            let before = self.acknowledged();
            match step() {
                Ok(()) => Ok(true),
                Err(Unsent::Stalled(Fault::Passing(_))) if self.acknowledged() > before => Ok(false),
                Err(Unsent::Stalled(fault)) => Err(fault),
                Err(unsent) => Err(Fault::Lasting(unsent.into_fault().into_cause())),
            }
        };
        while !retries.retry(|| self.writing(), attempt)? {}
        Ok(())
    }

    /// How many messages the brokers have said that they have.
    pub fn acknowledged(&self) -> u64 {
        self.receipts().tally().acknowledged
    }

    /// Drops what has not been sent yet, and says how many messages were sent and got no answer.
    pub fn abandon(&self) -> u64 {
        self.producer.purge(PurgeConfig::default().queue());
        let started = Instant::now();
        while self.awaited() > 0 && started.elapsed() < SILENCE {
            std::thread::sleep(LOOK_EVERY);
        }
        let tally = self.receipts().tally();
        tally.awaited() + tally.in_doubt
    }

    fn wait_for_fewer_than(&self, awaited: u64, stop: &Stop) -> Result<(), Unsent> {
        let (receipts, started) = (self.receipts(), Instant::now());
        while self.awaited() >= awaited {
            if started.elapsed() >= SILENCE && (stop.is_requested() || receipts.tally().since_last_pause() >= SILENCE) {
                let silent = || Fault::Passing(receipts.watch.latest().unwrap_or("the brokers do not answer".into()));
                let fault = self.fatal_error().or_else(|| receipts.watch.login_fault()).unwrap_or_else(silent);
                return Err(Unsent::Stalled(fault));
            }
            std::thread::sleep(LOOK_EVERY);
        }
        self.refused()
    }

    fn refused(&self) -> Result<(), Unsent> {
        let failure = self.receipts().tally().failure.take();
        failure.map_or(Ok(()), |error| Err(self.failure(&error)))
    }

    fn failure(&self, error: &KafkaError) -> Unsent {
        match error.rdkafka_error_code() {
            Some(Code::MessageSizeTooLarge | Code::MessageBatchTooLarge) => Unsent::TooLarge,
            Some(Code::TopicAuthorizationFailed) => Unsent::Failed(Fault::Lasting(NO_PERMISSION.to_owned())),
            _ => Unsent::Failed(self.fatal_error().unwrap_or_else(|| self.receipts().watch.diagnose(error))),
        }
    }

    /// What has ended the producer for good. It is passing if a new producer would work.
    fn fatal_error(&self) -> Option<Fault> {
        Some(match self.producer.client().fatal_error()? {
            // A user who may write to no topic at all is refused before the first message.
            (Code::ClusterAuthorizationFailed, _) => Fault::Lasting(format!(
                "{NO_PERMISSION} (and before Kafka 2.8, IdempotentWrite on the cluster or output.kafka.enable.idempotence=false)"
            )),
            (Code::UnsupportedFeature, why) => {
                Fault::Lasting(format!("{why}; set output.kafka.enable.idempotence=false"))
            }
            (_, why) => Fault::Passing(why),
        })
    }
}

fn lasting(error: Error) -> Fault {
    Fault::Lasting(error.to_string())
}

fn cannot_create(refusal: Code) -> Fault {
    let cause = match refusal {
        Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed => {
            "there is no permission; create it, or grant Create on it".to_owned()
        }
        other => other.to_string(),
    };
    Fault::Lasting(format!("the topic does not exist, and cannot be created: {cause}"))
}
