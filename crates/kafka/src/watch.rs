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
use serde_json::{Map, Value};

use super::Cluster;
use super::login::{Certificates, ConnectionFailure};

/// Collects what librdkafka reports on the side. A failed call says only "timed out"; the cause comes here.
pub struct Watch {
    pub(super) cluster: Cluster,
    /// As the client read them. It never reads them again.
    certificates: Certificates,
    pub(super) news: News,
}

impl Watch {
    pub(super) fn new(cluster: &Cluster) -> Self {
        Self { cluster: cluster.clone(), certificates: cluster.certificates(), news: News::default() }
    }

    /// What librdkafka has reported since this was last asked.
    pub fn latest(&self) -> Option<String> {
        lock(&self.news.latest).take()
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
    latest: Mutex<Option<String>>,
    /// Kept until a new connection clears the doubt, since librdkafka reports a repeat only every 30 seconds.
    pub failure: Mutex<Option<ConnectionFailure>>,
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
            *lock(&self.news.latest) = Some(redacted);
            let mut failure = lock(&self.news.failure);
            *failure = ConnectionFailure::from_log(message).or(failure.take());
        }
    }

    /// The rdkafka crate passes on fetch offsets and quotas in no other way.
    fn stats_raw(&self, json: &[u8]) {
        let Ok(statistics) = serde_json::from_slice::<Value>(json) else { return };
        let partitions = members(&statistics["topics"]).flat_map(|topic| members(&topic["partitions"]));
        let fetching = |it: &Value| Some((it["partition"].as_i64()? as i32, it["next_offset"].as_i64()?));
        *lock(&self.news.fetching) = partitions.filter_map(fetching).collect();
        let pauses = members(&statistics["brokers"]).filter_map(|broker| broker["throttle"]["max"].as_u64());
        let mut throttled = lock(&self.news.throttled);
        *throttled = pauses.max().filter(|&millis| millis > 0).map(Duration::from_millis).max(*throttled);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let Some(code) = error.rdkafka_error_code() else { return };
        // The rdkafka crate drops an error's offset, which leaves librdkafka's words for it.
        if let Some((_, rest)) = reason.strip_prefix("Decompression").and_then(|it| it.split_once("of message at ")) {
            *lock(&self.news.undecodable) = rest.split(' ').next().and_then(|offset| offset.parse().ok());
        }
        let reason = self.cluster.redact(reason);
        // A failed connection has been logged already.
        if !matches!(code, Code::PartitionEOF | Code::AllBrokersDown) && !reason.contains("ms in state ") {
            tracing::debug!("librdkafka: {reason}");
            *lock(&self.news.latest) = Some(reason);
        }
    }
}

fn members(object: &Value) -> impl Iterator<Item = &Value> {
    object.as_object().into_iter().flat_map(Map::values)
}

/// A log line begins with "[thrd:NAME]: ".
fn without_thread(line: &str) -> &str {
    line.strip_prefix("[thrd:").and_then(|rest| rest.split_once("]: ")).map_or(line, |(_, message)| message)
}

#[cfg(test)]
mod tests {
    use rdkafka::consumer::Consumer;
    use rdkafka::mocking::MockCluster;
    use rdkafka::{Offset, TopicPartitionList};

    use super::*;

    #[test]
    fn statistics_tell_the_offset_being_fetched_and_the_longest_pause() {
        let mock = MockCluster::new(1).unwrap();
        mock.create_topic("posts", 2, 1).unwrap();
        let cluster = Cluster::new(&mock.bootstrap_servers(), "source", &Default::default()).unwrap();
        let consumer = cluster.consumer(&[], &[("group.id", "test"), ("statistics.interval.ms", "20")]).unwrap();
        let mut assigned = TopicPartitionList::new();
        assigned.add_partition_offset("posts", 1, Offset::Offset(0)).unwrap();
        consumer.assign(&assigned).unwrap();
        let watch = consumer.context();
        let is_heard = (0..1000).any(|_| {
            drop(consumer.poll(Duration::from_millis(20)));
            lock(&watch.news.fetching).get(&1) == Some(&0)
        });
        assert!(is_heard);
        assert_eq!(watch.take_throttling(), None);

        watch.stats_raw(br#"{"brokers": {"a": {"throttle": {"max": 70}}, "b": {"throttle": {"max": 900}}}}"#);
        assert_eq!(watch.take_throttling(), Some(Duration::from_millis(900)));
    }
}
