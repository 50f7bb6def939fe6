//! Writing to a Kafka topic, and knowing that it arrived.

use std::sync::Mutex;
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer, ProducerContext};

use crate::error::{Error, Result};
use crate::model::PartitionId;
use crate::runtime::{Fault, RUNTIME, lock};
use crate::source::kafka::{Cluster, Topic, Watch};

const POLL: Duration = Duration::from_millis(2);

pub struct Outgoing<'a> {
    pub key: Option<&'a str>,
    pub payload: &'a [u8],
    pub content_type: &'static str,
    /// By the key when absent.
    pub partition: Option<PartitionId>,
}

struct Receipts {
    watch: Watch,
    failure: Mutex<Option<KafkaError>>,
}

impl ClientContext for Receipts {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.watch.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.watch.error(error, reason);
    }
}

impl ProducerContext for Receipts {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            lock(&self.failure).get_or_insert_with(|| error.clone());
        }
    }
}

pub struct TopicWriter {
    cluster: Cluster,
    topic: String,
    producer: BaseProducer<Receipts>,
}

impl TopicWriter {
    pub fn new(cluster: &Cluster, topic: &str) -> Result<Self> {
        // One request in flight keeps a partition in order without idempotence, which not every broker has.
        let defaults = [("message.timeout.ms", "15000"), ("max.in.flight", "1"), ("partitioner", "murmur2_random")];
        let receipts = Receipts { watch: cluster.watch(), failure: Mutex::default() };
        let producer = cluster.config(&defaults, &[("acks", "all")]).create_with_context(receipts);
        Ok(Self {
            cluster: cluster.clone(),
            topic: topic.to_owned(),
            producer: producer.map_err(|error| cluster.refusal(&error))?,
        })
    }

    /// Completes "cannot ...".
    pub fn writing(&self) -> String {
        format!("write to topic `{}` on {}", self.topic, self.cluster.brokers)
    }

    /// The topic's partitions. A topic that is missing is created with `if_missing` of them, or the broker's number.
    pub fn prepare(&self, if_missing: Option<u16>) -> Result<Vec<PartitionId>, Fault> {
        let lasting = |error: Error| Fault::Lasting(error.to_string());
        let topic = Topic::new(&self.cluster, &self.topic).map_err(lasting)?;
        match topic.partitions() {
            Err(Fault::Lasting(cause)) if cause == Topic::MISSING => {}
            found => return found,
        }
        let admin: AdminClient<_> = (self.cluster.config(&[], &[]).create_with_context(self.cluster.watch()))
            .map_err(|error| lasting(self.cluster.refusal(&error)))?;
        let wanted = NewTopic::new(&self.topic, if_missing.map_or(-1, i32::from), TopicReplication::Fixed(-1));
        let options = AdminOptions::new().request_timeout(Some(Duration::from_secs(5)));
        let refusal = match RUNTIME.block_on(admin.create_topics([&wanted], &options)).as_deref() {
            Ok([Ok(_) | Err((_, Code::TopicAlreadyExists))]) => {
                tracing::info!("created the topic `{}`", self.topic);
                return topic.partitions().map_err(|fault| Fault::Passing(fault.into_cause()));
            }
            Ok([Err((_, code))]) => code.to_string(),
            other => format!("{:?}", other.err()),
        };
        // A producer's question makes the topic on a broker that creates them on demand.
        drop(self.producer.client().fetch_metadata(Some(&self.topic), Duration::from_secs(3)));
        topic.partitions().map_err(|fault| match fault {
            Fault::Lasting(cause) => Fault::Lasting(format!("{cause}, and cannot be created: {refusal}")),
            passing => passing,
        })
    }

    /// Queues a message, and waits while the queue is full.
    pub fn queue(&self, message: &Outgoing) -> Result<(), KafkaError> {
        let headers = OwnedHeaders::new().insert(Header { key: "content-type", value: Some(message.content_type) });
        let mut record = BaseRecord::<str, _>::to(&self.topic).payload(message.payload).headers(headers);
        (record.key, record.partition) = (message.key, message.partition.map(PartitionId::number));
        loop {
            match self.producer.send(record) {
                Ok(()) => return lock(&self.producer.context().failure).take().map_or(Ok(()), Err),
                Err((KafkaError::MessageProduction(Code::QueueFull), back)) => record = back,
                Err((error, _)) => return Err(error),
            }
            self.producer.poll(POLL);
        }
    }

    /// Waits until the brokers have all that was queued, or some of it has timed out.
    pub fn flush(&self) -> Result<(), KafkaError> {
        while self.producer.in_flight_count() > 0 {
            self.producer.poll(POLL);
        }
        lock(&self.producer.context().failure).take().map_or(Ok(()), Err)
    }

    pub fn diagnose(&self, error: &KafkaError) -> Fault {
        self.producer.context().watch.diagnose(error)
    }
}
