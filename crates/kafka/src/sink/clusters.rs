//! Each window's clusters as Kafka messages.

use std::ops::Range;
use std::sync::Mutex;

use fitstream_core::model::{StreamId, Time};
use fitstream_core::pool::lock;
use fitstream_core::tables::ClusterRow;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::RetryPolicy;
use fitstream_io::tables::to_arrow_stream;

use super::MessageFormat;
use super::writer::{Outgoing, TopicWriter};
use crate::Cluster;

/// One for all streams of a process.
pub struct ClusterSink {
    /// Its receipts do not say whose message failed, so streams take turns.
    writer: Mutex<TopicWriter>,
    format: MessageFormat,
    retries: RetryPolicy,
}

impl ClusterSink {
    pub fn connect(cluster: &Cluster, topic: &str, format: MessageFormat, retries: RetryPolicy) -> Result<Self> {
        let writer = TopicWriter::connect(cluster, topic, &retries)?;
        Ok(Self { writer: Mutex::new(writer), format, retries })
    }

    /// Returns once the brokers have the window. Sending it again gives the same keys and bytes.
    pub fn send(&self, stream: StreamId, end: Time, rows: &[ClusterRow]) -> Result<()> {
        self.send_part(&mut lock(&self.writer), &format!("{end}/{}", stream.0), rows, 0..rows.len())
    }

    /// What is too large for librdkafka or for the broker is halved, so neither limit needs to be known.
    fn send_part(&self, writer: &mut TopicWriter, window: &str, rows: &[ClusterRow], part: Range<usize>) -> Result<()> {
        let key = format!("{window}/{}-{}/{}", part.start, part.end, rows.len());
        if self.send_if_it_fits(writer, &key, &rows[part.clone()])? {
            return Ok(());
        }
        match &rows[part.clone()] {
            [_, _, ..] => {
                let middle = part.start.midpoint(part.end);
                self.send_part(writer, window, rows, part.start..middle)?;
                self.send_part(writer, window, rows, middle..part.end)
            }
            [row] if self.send_if_it_fits(writer, &key, &[ClusterRow { examples: [].into(), ..row.clone() }])? => {
                Ok(())
            }
            _ => Err(Error::service(writer.writing(), "a single cluster is over its message size; raise that")),
        }
    }

    /// Says whether the message was sent, or was too large.
    fn send_if_it_fits(&self, writer: &mut TopicWriter, key: &str, rows: &[ClusterRow]) -> Result<bool> {
        let (payload, content_type) = match self.format {
            MessageFormat::Arrow => (to_arrow_stream(rows), "application/vnd.apache.arrow.stream"),
            MessageFormat::Json => (serde_json::to_vec(rows).expect("rows are plain data"), "application/json"),
        };
        let message = Outgoing { key: Some(key), payload: &payload, content_type, partition: None };
        writer.deliver_if_it_fits(&message, &self.retries)
    }
}
