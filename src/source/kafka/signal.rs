//! What a reader tells its stream.

use super::cursor::{Gap, KafkaMark};
use super::topic::Offsets;
use crate::model::{PartitionId, Time};
use crate::source::Batch;

/// What a reader reports, in the order in which it happened.
pub enum Signal<Records = Batch> {
    /// Reading starts here. No record of the partition comes before this.
    Placed(PartitionId, KafkaMark),
    /// Reading went past a gap, because the settings allow it.
    Skipped(PartitionId, Gap),
    /// A recreated topic no longer has this partition.
    Gone(PartitionId),
    /// Records, and the mark after them.
    Batch(PartitionId, Records, KafkaMark),
    Tick(Tick),
}

impl Signal {
    pub fn map_records<Records>(self, map: impl FnOnce(Batch) -> Records) -> Signal<Records> {
        match self {
            Self::Placed(partition, mark) => Signal::Placed(partition, mark),
            Self::Skipped(partition, gap) => Signal::Skipped(partition, gap),
            Self::Gone(partition) => Signal::Gone(partition),
            Self::Batch(partition, batch, mark) => Signal::Batch(partition, map(batch), mark),
            Self::Tick(tick) => Signal::Tick(tick),
        }
    }
}

/// The broker's answer to "where do the partitions end?", asked after the previous tick.
#[derive(Clone, Debug)]
pub struct Tick {
    /// When the broker was asked. The answer may have waited, in a process that was paused.
    pub at: Time,
    pub at_end: Vec<PartitionId>,
    /// The offsets still to read. Empty when the broker did not answer.
    pub lags: Offsets,
    /// Where each partition stands, past any transaction markers.
    pub positions: Offsets,
}
