//! Making consumers, and hearing what only a consumer is told.

use std::sync::atomic::Ordering;
use std::time::Duration;

use fitstream_core::pool::lock;
use fitstream_io::error::Result;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance, RebalanceProtocol};

use super::{Cluster, Connected, Watch};

/// A standby takes over this long after a crash. It is the least that a broker allows by default.
pub(super) const SHORTEST_SESSION: Duration = Duration::from_secs(6);

impl Cluster {
    /// Under the consumer protocol, the broker sets the session's times, and a client must not.
    pub(super) fn has_classic_groups(&self) -> bool {
        self.get("group.protocol").is_none_or(|protocol| !protocol.eq_ignore_ascii_case("consumer"))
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
        self.connect(&config, Watch::new(self), BaseConsumer::client)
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
