//! Making consumers, and hearing what only a consumer is told.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fitstream_core::pool::lock;
use fitstream_io::error::Result;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance, RebalanceProtocol};
use serde::Deserialize;

use super::{Cluster, Connected, Watch};

/// A standby takes over this long after a crash. It is the least that a broker allows by default.
pub(super) const SHORTEST_SESSION: Duration = Duration::from_secs(6);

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
    pub fn hear_error(&self, reason: &str) {
        if let Some((_, rest)) = reason.strip_prefix("Decompression").and_then(|it| it.split_once("of message at ")) {
            *lock(&self.undecodable) = rest.split(' ').next().and_then(|offset| offset.parse().ok());
        }
    }

    /// The rdkafka crate passes these on in no other way.
    pub fn hear_statistics(&self, json: &[u8]) {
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

impl Cluster {
    /// A setting of librdkafka as the user gave it, or as all clients have it.
    pub(super) fn property(&self, name: &str) -> Option<String> {
        self.config(&[], &[]).get(name).map(str::to_owned)
    }

    /// Under the consumer protocol, the broker sets the session's times, and a client must not.
    pub(super) fn has_classic_groups(&self) -> bool {
        self.property("group.protocol").is_none_or(|protocol| !protocol.eq_ignore_ascii_case("consumer"))
    }

    /// A consumer that commits nothing and skips nothing by itself. Later settings of a list overrule earlier ones.
    pub(super) fn consumer(
        &self,
        defaults: &[(&str, &str)],
        forced: &[(&str, &str)],
    ) -> Result<Connected<BaseConsumer<Watch>>> {
        let session = SHORTEST_SESSION.as_millis().to_string();
        let classic = [("session.timeout.ms", &*session), ("heartbeat.interval.ms", "1000")];
        let prompt = [("fetch.wait.max.ms", "100"), ("fetch.queue.backoff.ms", "20")];
        let defaults = [if self.has_classic_groups() { &classic[..] } else { &[] }, &prompt, defaults].concat();
        let careful = [
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
            ("allow.auto.create.topics", "false"),
        ];
        let config = self.config(&defaults, &[&careful, forced].concat());
        self.connect(&config, self.watch())
    }
}

/// Closes a consumer that has a group. To drop it would wait a tenth of a second each time.
pub(super) fn close(consumer: &BaseConsumer<Watch>) {
    if consumer.close_queue().is_ok() {
        while !consumer.closed() {
            drop(consumer.poll(Duration::from_millis(1)));
        }
    }
}

impl ConsumerContext for Watch {
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        if self.news.is_closing.load(Ordering::Relaxed) {
            return;
        }
        let assigned = consumer.assignment().unwrap_or_default();
        // The member that joins the group reads nothing. If pausing fails, what it gets is dropped.
        drop(consumer.pause(&assigned));
        // An eager group takes everything away before each decision, and mostly gives the same back.
        let is_eager = matches!(consumer.rebalance_protocol(), RebalanceProtocol::Eager);
        if matches!(rebalance, Rebalance::Assign(_)) || !is_eager {
            *lock(&self.news.assigned) = Some(assigned.elements().iter().map(|it| it.partition()).collect());
        }
    }
}
