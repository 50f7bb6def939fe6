//! Each window's clusters as Kafka messages.

use std::ops::Range;
use std::sync::Mutex;

use rdkafka::error::RDKafkaErrorCode as Code;

use super::{MessageFormat, Outgoing, TopicWriter};
use crate::error::{Error, Result};
use crate::model::{StreamId, Time};
use crate::runtime::{Patience, lock};
use crate::source::kafka::Cluster;
use crate::tables::{ClusterRow, to_arrow_stream};

/// One for all streams of a process.
pub struct ClusterSink {
    writer: TopicWriter,
    /// The writer's receipts do not say whose message failed, so streams take turns.
    turn: Mutex<()>,
    format: MessageFormat,
    patience: Patience,
}

impl ClusterSink {
    pub fn connect(cluster: &Cluster, topic: &str, format: MessageFormat, patience: Patience) -> Result<Self> {
        let writer = TopicWriter::new(cluster, topic)?;
        patience.retry(|| writer.writing(), || writer.prepare(None))?;
        Ok(Self { writer, turn: Mutex::default(), format, patience })
    }

    /// Returns once the brokers have the window. Sending it again gives the same keys and bytes.
    pub fn send(&self, stream: StreamId, end: Time, rows: &[ClusterRow]) -> Result<()> {
        let _turn = lock(&self.turn);
        self.send_part(&format!("{end}/{}", stream.0), rows, 0..rows.len())
    }

    /// What is too large for librdkafka or for the broker is halved, so neither limit needs to be known.
    fn send_part(&self, window: &str, rows: &[ClusterRow], part: Range<usize>) -> Result<()> {
        let key = format!("{window}/{}-{}/{}", part.start, part.end, rows.len());
        if self.send_if_it_fits(&key, &rows[part.clone()])? {
            return Ok(());
        }
        match &rows[part.clone()] {
            [_, _, ..] => {
                let middle = part.start.midpoint(part.end);
                self.send_part(window, rows, part.start..middle)?;
                self.send_part(window, rows, middle..part.end)
            }
            [row] if self.send_if_it_fits(&key, &[ClusterRow { examples: [].into(), ..row.clone() }])? => Ok(()),
            _ => Err(Error::service(self.writer.writing(), "a single cluster is over its message size; raise that")),
        }
    }

    /// Says whether the message was sent, or was too large.
    fn send_if_it_fits(&self, key: &str, rows: &[ClusterRow]) -> Result<bool> {
        let (payload, content_type) = match self.format {
            MessageFormat::Arrow => (to_arrow_stream(rows), "application/vnd.apache.arrow.stream"),
            MessageFormat::Json => (serde_json::to_vec(rows).expect("rows are plain data"), "application/json"),
        };
        let message = Outgoing { key: Some(key), payload: &payload, content_type, partition: None };
        self.patience.retry(
            || self.writer.writing(),
            || match self.writer.queue(&message).and_then(|()| self.writer.flush()) {
                Ok(()) => Ok(true),
                Err(error)
                    if matches!(
                        error.rdkafka_error_code(),
                        Some(Code::MessageSizeTooLarge | Code::MessageBatchTooLarge)
                    ) =>
                {
                    Ok(false)
                }
                Err(error) => Err(self.writer.diagnose(&error)),
            },
        )
    }
}
