//! Making consumers, and hearing what only a consumer is told.

use std::sync::Mutex;

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};

use super::{Cluster, Watch};
use crate::error::Result;
use crate::model::PartitionId;
use crate::runtime::lock;

#[derive(Default)]
pub(super) struct News {
    pub assignment: Mutex<Assignment>,
}

impl News {
    pub fn hear_statistics(&self, _json: &[u8]) {}
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assignment {
    /// Counts the group's decisions.
    pub round: u64,
    /// Absent while the group is deciding.
    pub partitions: Option<Vec<PartitionId>>,
}

impl Cluster {
    /// A consumer that commits nothing and skips nothing by itself.
    pub(super) fn consumer(&self, group: Option<&str>, when_out_of_range: &str) -> Result<BaseConsumer<Watch>> {
        let defaults = [
            ("session.timeout.ms", "6000"),
            ("heartbeat.interval.ms", "1000"),
            ("fetch.wait.max.ms", "100"),
            ("fetch.queue.backoff.ms", "20"),
            ("queued.max.messages.kbytes", "16384"),
        ];
        let mut forced = vec![
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", when_out_of_range),
        ];
        forced.extend(group.map(|group| ("group.id", group)));
        self.config(&defaults, &forced).create_with_context(self.watch()).map_err(|error| self.refusal(&error))
    }
}

impl ConsumerContext for Watch {
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let assigned = consumer.assignment().unwrap_or_default();
        // The member that joins the group reads nothing. If pausing fails, what it gets is dropped.
        drop(consumer.pause(&assigned));
        let mut assignment = lock(&self.news.assignment);
        assignment.round += 1;
        let partitions = assigned.elements().iter().map(|it| PartitionId(it.partition().into())).collect();
        assignment.partitions = matches!(rebalance, Rebalance::Assign(_)).then_some(partitions);
    }
}
