//! Listening to a librdkafka client, and telling an outage from an error that cannot pass.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use fitstream_core::pool::lock;
use fitstream_io::runtime::Fault;
use rdkafka::client::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use serde::Deserialize;

use super::Cluster;
use super::login::{Certificates, ConnectionFailure};

/// Collects what librdkafka reports on the side. A failed call says only "timed out"; the cause comes here.
pub struct Watch {
    pub(super) cluster: Cluster,
    /// As the client read them. It never reads them again.
    certificates: Certificates,
    latest: Mutex<Option<String>>,
    /// Kept until a new connection clears the doubt, since librdkafka reports a repeat only every 30 seconds.
    pub(super) failure: Mutex<Option<ConnectionFailure>>,
    pub(super) news: News,
}

impl Watch {
    pub(super) fn new(cluster: &Cluster) -> Self {
        Self {
            cluster: cluster.clone(),
            certificates: cluster.certificates(),
            latest: Mutex::default(),
            failure: Mutex::default(),
            news: News::default(),
        }
    }

    /// What librdkafka has reported since this was last asked.
    pub fn latest(&self) -> Option<String> {
        lock(&self.latest).take()
    }

    /// The longest that a broker has held the client back for its quota, since this was last asked.
    pub fn take_throttling(&self) -> Option<Duration> {
        lock(&self.news.throttled).take()
    }

    pub fn has_old_certificates(&self) -> bool {
        self.certificates != self.cluster.certificates()
    }
}

#[derive(Default)]
pub(super) struct News {
    /// A group that is shutting down may never answer a question, so none is asked once this is set.
    pub is_closing: AtomicBool,
    /// The partition numbers that the group has given this member, until they are taken from here.
    pub assigned: Mutex<Option<Vec<i32>>>,
    /// The longest that a broker has held the client back for its quota, until it is taken from here.
    pub throttled: Mutex<Option<Duration>>,
    /// By partition, the offset that is being fetched. It moves through aborted records, and positions do not.
    pub fetching: Mutex<BTreeMap<i32, i64>>,
    /// The first offset of the last batch that could not be unpacked.
    pub undecodable: Mutex<Option<i64>>,
}

impl News {
    /// The rdkafka crate drops an error's offset, which leaves librdkafka's words for it.
    fn hear_error(&self, reason: &str) {
        if let Some((_, rest)) = reason.strip_prefix("Decompression").and_then(|it| it.split_once("of message at ")) {
            *lock(&self.undecodable) = rest.split(' ').next().and_then(|offset| offset.parse().ok());
        }
    }

    /// The rdkafka crate passes these on in no other way.
    fn hear_statistics(&self, json: &[u8]) {
        #[derive(Deserialize)]
        struct Statistics {
            brokers: BTreeMap<String, Broker>,
            topics: BTreeMap<String, Topic>,
        }
        #[derive(Deserialize)]
        struct Topic {
            partitions: BTreeMap<i32, Partition>,
        }
        #[derive(Deserialize)]
        struct Partition {
            next_offset: i64,
        }
        #[derive(Deserialize)]
        struct Broker {
            throttle: Millis,
        }
        #[derive(Deserialize)]
        struct Millis {
            max: u64,
        }
        let Ok(Statistics { brokers, topics }) = serde_json::from_slice(json) else { return };
        let partitions = topics.into_values().flat_map(|topic| topic.partitions);
        *lock(&self.fetching) = partitions.map(|(number, partition)| (number, partition.next_offset)).collect();
        let longest = brokers.values().map(|broker| broker.throttle.max).max().filter(|&millis| millis > 0);
        let mut throttled = lock(&self.throttled);
        *throttled = longest.map(Duration::from_millis).max(*throttled);
    }
}

/// Whether an error can pass, and its cause in words.
pub fn judge(code: Code) -> Fault {
    let lasting = |cause: &str| Fault::Lasting(cause.to_owned());
    match code {
        Code::UnknownTopicOrPartition | Code::UnknownTopic => lasting("the topic does not exist"),
        Code::InvalidTopic => lasting("that is not a valid topic name"),
        Code::TopicAuthorizationFailed => lasting("there is no permission for the topic"),
        Code::GroupAuthorizationFailed => lasting("there is no permission for the consumer group; see source.group"),
        Code::Authentication
        | Code::SaslAuthenticationFailed
        | Code::UnsupportedSASLMechanism
        | Code::ClusterAuthorizationFailed
        | Code::SSL
        | Code::InvalidSessionTimeout
        | Code::InconsistentGroupProtocol
        | Code::InvalidGroupId
        | Code::InvalidRecord
        | Code::BadCompression
        | Code::NotImplemented
        | Code::Fatal => Fault::Lasting(code.to_string()),
        Code::BrokerTransportFailure | Code::AllBrokersDown | Code::OperationTimedOut => {
            Fault::Passing("the brokers do not answer".to_owned())
        }
        _ => Fault::Passing(code.to_string()),
    }
}

impl ClientContext for Watch {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        let message = without_thread(message);
        let redacted = self.cluster.redact(message);
        tracing::debug!("librdkafka: {facility} {redacted}");
        if facility == "FAIL" {
            *lock(&self.latest) = Some(redacted);
            let mut failure = lock(&self.failure);
            *failure = ConnectionFailure::from_log(message).or(failure.take());
        }
    }

    fn stats_raw(&self, json: &[u8]) {
        self.news.hear_statistics(json);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let Some(code) = error.rdkafka_error_code() else { return };
        self.news.hear_error(reason);
        let reason = self.cluster.redact(reason);
        // A failed connection has been logged already.
        if !matches!(code, Code::PartitionEOF | Code::AllBrokersDown) && !reason.contains("ms in state ") {
            tracing::debug!("librdkafka: {reason}");
            *lock(&self.latest) = Some(reason);
        }
    }
}

/// A log line begins with "[thrd:NAME]: ".
fn without_thread(line: &str) -> &str {
    line.strip_prefix("[thrd:").and_then(|rest| rest.split_once("]: ")).map_or(line, |(_, message)| message)
}
