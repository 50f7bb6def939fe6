//! A run of framed records from one partition or file, not yet parsed.

use std::borrow::Cow;
use std::fmt::Write;
use std::io::Cursor;
use std::ops::Range;
use std::sync::Arc;

use fitstream_core::model::{PartitionId, Reject, RejectReason, Text, Time, Value};
use fitstream_core::record::{Conventions, Delimiter, Inference, MAX_RECORD_BYTES, Origin, Record, json};

use super::parquet_row::ParquetRow;
use super::table::Header;

/// Enough to share out among threads, and few enough to keep them all busy from the start.
pub(super) const FULL_AT_RECORDS: usize = 1024;
const FULL_AT_BYTES: usize = 1 << 18;
pub(super) const KEPT_OF_A_LONG_RECORD: usize = 4096;

#[derive(Default)]
pub struct Batch {
    /// The topic or the file.
    pub source: Text,
    pub partition: PartitionId,
    pub conventions: Conventions,
    pub frames: Vec<Frame>,
    bytes: Vec<u8>,
    /// What its frames hold on to beside those bytes.
    held_bytes: usize,
    pub(super) header: Option<Arc<Header>>,
    pub(super) inference: Option<Arc<Inference>>,
}

pub struct Frame {
    /// The Kafka offset, or the line. In a JSON array and in Parquet, the record's number.
    pub offset: i64,
    pub broker_time: Option<Time>,
    raw: Range<usize>,
    content: Content,
}

/// How a frame's bytes are to be read.
pub enum Content {
    Json,
    /// A row of the table whose header the batch has.
    Row,
    /// A row of a Parquet file. The frame has no bytes.
    Parquet(ParquetRow),
    /// A message that only its schema can read.
    Encoded(Box<dyn Codec>),
    /// A Kafka message without a value. The frame's bytes are its key.
    Tombstone,
    /// Refused while it was being framed.
    Refused(Box<Reject>),
}

/// Reads one message, on any thread.
pub trait Codec: Send + Sync {
    /// Always an object.
    fn fields<'a>(&self, message: &'a [u8]) -> Result<Value<'a>, Reject>;

    /// The bytes that it keeps in memory, which count towards its batch.
    fn size(&self) -> usize;
}

impl Content {
    /// A frame's bytes and content. `buffer` is only for reuse.
    pub(super) fn of_a_row(row: ParquetRow, buffer: &mut Vec<u8>) -> (&[u8], Self) {
        if row.is_small() {
            return (&[], Self::Parquet(row));
        }
        // As JSON, a large row is held to the limits, and only the parts that are used of it are ever parsed.
        if buffer.is_empty() {
            // `resize` would write every page, while fresh zeros take no memory until they are used.
            *buffer = vec![0; MAX_RECORD_BYTES];
        }
        let mut json = Cursor::new(&mut buffer[..]);
        match serde_json::to_writer(&mut json, &row).map(|()| json.position() as usize) {
            Ok(length) => (&buffer[..length], Self::Json),
            Err(_) => (&buffer[..KEPT_OF_A_LONG_RECORD], Self::too_large()),
        }
    }

    pub fn malformed(detail: &str) -> Self {
        Self::Refused(Box::new(Reject::new(RejectReason::Malformed, detail)))
    }

    pub fn too_large() -> Self {
        let detail = format!("the record is over the limit of {} MiB; only its start is kept", MAX_RECORD_BYTES >> 20);
        Self::Refused(Box::new(Reject::new(RejectReason::TooLarge, detail)))
    }
}

impl Batch {
    pub fn new(source: Text, partition: PartitionId, conventions: Conventions) -> Self {
        Self { source, partition, conventions, ..Self::default() }
    }

    #[inline]
    pub fn push(&mut self, offset: i64, broker_time: Option<Time>, raw: &[u8], content: Content) {
        self.held_bytes += match &content {
            Content::Parquet(row) => row.size(),
            Content::Encoded(codec) => codec.size(),
            _ => 0,
        };
        let start = self.bytes.len();
        self.bytes.extend_from_slice(raw);
        self.frames.push(Frame { offset, broker_time, raw: start..self.bytes.len(), content });
    }

    pub fn is_full(&self) -> bool {
        self.frames.len() >= FULL_AT_RECORDS || self.size() >= FULL_AT_BYTES
    }

    /// In bytes. One long record makes it many times that of a full batch.
    pub fn size(&self) -> usize {
        self.bytes.len() + self.held_bytes
    }

    /// Takes the records, and leaves an empty batch for the same source.
    pub fn take(&mut self) -> Self {
        let empty = Self {
            header: self.header.clone(),
            inference: self.inference.clone(),
            // The next batch will be much like this one.
            frames: Vec::with_capacity(self.frames.len()),
            bytes: Vec::with_capacity(self.bytes.len().min(FULL_AT_BYTES) * 9 / 8),
            ..Self::new(self.source.clone(), self.partition, self.conventions)
        };
        std::mem::replace(self, empty)
    }

    /// The record as it came, or as JSON if it came as a row of columns.
    pub fn raw(&self, frame: &Frame) -> Cow<'_, [u8]> {
        match &frame.content {
            Content::Parquet(row) => serde_json::to_vec(row).expect("keys are strings").into(),
            _ => self.bytes[frame.raw.clone()].into(),
        }
    }

    /// The raw record as text. Bytes that are not UTF-8 become `\xNN`, so nothing is lost.
    pub fn raw_text(&self, frame: &Frame) -> Text {
        let mut text = String::new();
        for chunk in self.raw(frame).utf8_chunks() {
            text.push_str(chunk.valid());
            chunk.invalid().iter().for_each(|byte| write!(text, "\\x{byte:02x}").expect("strings grow"));
        }
        text.into()
    }

    pub fn tombstone_key(&self, frame: &Frame) -> Option<&[u8]> {
        matches!(frame.content, Content::Tombstone).then(|| &self.bytes[frame.raw.clone()])
    }

    /// Parses a frame. A tombstone has no fields.
    pub fn fields<'a>(&'a self, frame: &'a Frame) -> Result<Option<Value<'a>>, Reject> {
        let raw = &self.bytes[frame.raw.clone()];
        Ok(Some(match &frame.content {
            Content::Json => json::object(raw)?,
            Content::Row => self.header.as_ref().expect("rows follow a header").fields(raw)?,
            Content::Parquet(row) => row.fields(),
            Content::Encoded(codec) => codec.fields(raw)?,
            Content::Tombstone => return Ok(None),
            Content::Refused(reject) => return Err((**reject).clone()),
        }))
    }

    /// Shows its records to a second look at the input, and says whether that wants more.
    pub(super) fn show(&self, wants_more: &mut dyn FnMut(Option<Delimiter>, &Value) -> bool) -> bool {
        let delimiter = self.header.as_ref().map(|header| header.dialect.delimiter);
        let mut records = self.frames.iter().filter_map(|frame| self.fields(frame).ok().flatten());
        records.all(|fields| wants_more(delimiter, &fields))
    }

    /// A frame's [`Batch::fields`], with all that is known of where they came from.
    pub fn message<'a>(&'a self, frame: &Frame, fields: &'a Value<'a>) -> Record<'a> {
        let origin =
            self.inference.as_deref().map(|inference| Origin { file: &self.source, inference, offset: frame.offset });
        let header = self.header.as_ref().filter(|_| matches!(frame.content, Content::Row)).map(|header| header.id);
        Record { broker_time: frame.broker_time, header, conventions: self.conventions, origin, ..Record::lone(fields) }
    }
}
