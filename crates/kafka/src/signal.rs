//! What a reader tells its streams.

use std::sync::Arc;

use fitstream_core::model::{PartitionId, Time};
use fitstream_io::source::Batch;
use fitstream_io::source::kafka::{Gap, KafkaMark};

use super::brokers::Offsets;

/// What a reader reports, in the order in which it happened.
pub enum Signal<Records = Batch> {
    /// Reading starts here, in all partitions. They come together, so that no checkpoint has a part of them.
    Placed(Arc<[Placement]>),
    /// Records, and the mark after them.
    Batch(PartitionId, Records, KafkaMark),
    /// Reading has passed offsets that hold no record, such as a transaction's marker.
    Moved(PartitionId, KafkaMark),
    Tick(Arc<Tick>),
}

impl Signal {
    pub fn map_records<Records>(self, map: impl FnOnce(Batch) -> Records) -> Signal<Records> {
        match self {
            Self::Placed(placements) => Signal::Placed(placements),
            Self::Batch(partition, batch, mark) => Signal::Batch(partition, map(batch), mark),
            Self::Moved(partition, mark) => Signal::Moved(partition, mark),
            Self::Tick(tick) => Signal::Tick(tick),
        }
    }
}

impl<Records> Signal<Records> {
    /// The partition that the signal is about. If it is about all, a copy of it instead.
    pub fn partition(&self) -> Result<PartitionId, Self> {
        match self {
            Self::Batch(partition, ..) | Self::Moved(partition, _) => Ok(*partition),
            Self::Placed(placements) => Err(Self::Placed(placements.clone())),
            Self::Tick(tick) => Err(Self::Tick(tick.clone())),
        }
    }
}

pub struct Placement {
    pub partition: PartitionId,
    /// Absent if a recreated topic no longer has the partition.
    pub mark: Option<KafkaMark>,
    /// What reading has gone past, because the settings allow it.
    pub gap: Option<Gap>,
}

/// The broker's answer to "where do the partitions end?", asked after the previous tick.
#[derive(Clone, Debug)]
pub struct Tick {
    /// When the broker was asked. The answer may have waited, in a process that was paused.
    pub at: Time,
    /// In order. A partition with an open transaction is not at its end.
    pub at_end: Vec<PartitionId>,
    /// The offsets still to read, where the broker has said so.
    pub lags: Offsets,
    /// Whether the brokers answer for every partition, and send what they have.
    pub is_served: bool,
}
