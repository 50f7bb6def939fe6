//! Searching a partition by single fetches, to find a way past something that is wrong with it.

use std::ops::Range;
use std::time::{Duration, Instant};

use fitstream_core::model::PartitionId;
use fitstream_core::pool::lock;
use fitstream_io::error::Result;
use fitstream_io::runtime::Fault;
use fitstream_io::source::kafka::LeaderEpoch;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Message, Offset};

use super::Reader;
use crate::Watch;
use crate::admin::leader_epoch;
use crate::brokers::partition_list;
use crate::consumer::close;

const ANSWER_WITHIN: Duration = Duration::from_secs(15);

/// What comes first from an offset on.
#[derive(PartialEq)]
enum Found {
    Record(Option<LeaderEpoch>),
    /// A batch that cannot be unpacked, by its first offset.
    Undecodable(i64),
    Nothing,
}

impl Reader {
    /// The first of `offsets` from which all records are of `epoch` or later, or else their end.
    pub(super) fn first_written_since(
        &self,
        partition: PartitionId,
        epoch: LeaderEpoch,
        offsets: Range<i64>,
    ) -> Result<i64> {
        bisect(offsets, |offset| Ok(matches!(self.look(partition, offset)?, Found::Record(Some(it)) if it < epoch)))
    }

    /// The offsets of the batch that comes next from `from`, if it cannot be unpacked.
    pub(super) fn undecodable_batch(&self, partition: PartitionId, from: i64) -> Result<Range<i64>> {
        let batch @ Found::Undecodable(first) = self.look(partition, from)? else { return Ok(from..from) };
        let (first, is_inside) = (first.max(from), |offset| Ok(self.look(partition, offset)? == batch));
        let mut length = 1;
        while is_inside(first + length)? {
            length *= 2;
        }
        Ok(first..bisect(first + length / 2 + 1..first + length, is_inside)?)
    }

    fn look(&self, partition: PartitionId, offset: i64) -> Result<Found> {
        // A broker sends one whole batch however little is asked for.
        let forced = [("group.id", &*self.group), ("max.partition.fetch.bytes", "1"), ("queued.min.messages", "1")];
        let consumer = self.topics.brokers.cluster.consumer(&[], &forced)?;
        let assignment = partition_list(&self.topics.names, [(partition, Offset::Offset(offset))]);
        consumer.assign(&assignment).map_err(|error| self.failure(error))?;
        let found = self.insist(|| first_from(&consumer, offset));
        close(&consumer);
        found
    }
}

fn first_from(consumer: &BaseConsumer<Watch>, offset: i64) -> Result<Found, Fault> {
    let started = Instant::now();
    while started.elapsed() < ANSWER_WITHIN {
        match consumer.poll(Duration::from_millis(20)) {
            Some(Ok(message)) if message.offset() >= offset => return Ok(Found::Record(leader_epoch(&message))),
            Some(Err(KafkaError::PartitionEOF(_))) => return Ok(Found::Nothing),
            Some(Err(error)) => match error.rdkafka_error_code() {
                Some(Code::AutoOffsetReset | Code::OffsetOutOfRange) => return Ok(Found::Nothing),
                Some(Code::BadCompression | Code::NotImplemented) => {
                    let first = *lock(&consumer.context().news.undecodable);
                    return first.map(Found::Undecodable).ok_or_else(|| Fault::Lasting(error.to_string()));
                }
                _ => {}
            },
            _ => {}
        }
    }
    Err(consumer.context().diagnose(&KafkaError::MessageConsumption(Code::OperationTimedOut)))
}

/// The first of `offsets` that is not `before` the place sought, or else their end.
fn bisect(mut offsets: Range<i64>, is_before: impl Fn(i64) -> Result<bool>) -> Result<i64> {
    while !offsets.is_empty() {
        let middle = offsets.start + (offsets.end - offsets.start) / 2;
        if is_before(middle)? { offsets.start = middle + 1 } else { offsets.end = middle }
    }
    Ok(offsets.end)
}
