//! Decoded text, read in pieces of any length up to the limit for a record.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use fitstream_core::model::Text;
use fitstream_core::record::MAX_RECORD_BYTES;

use crate::error::{Error, Result};

const CHUNK_BYTES: usize = 1 << 16;

/// The bytes as UTF-8 without a byte-order mark, which overrules `encoding`. UTF-8 itself is passed through, so that
/// a bad byte is reported with its place and not replaced.
pub fn decoded(bytes: impl Read, encoding: Option<&'static Encoding>) -> impl Read {
    let mut builder = DecodeReaderBytesBuilder::new();
    builder.encoding(encoding.filter(|&it| it != UTF_8)).bom_override(true).utf8_passthru(true).strip_bom(true);
    builder.build(bytes)
}

pub struct Reader<'a> {
    source: Box<dyn Read + 'a>,
    name: Text,
    /// More may be long in coming, so nothing waits for it without need.
    pub is_live: bool,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    pub has_ended: bool,
    pub newline: u8,
    /// The line on which the unread text begins.
    pub line: i64,
}

impl<'a> Reader<'a> {
    pub fn new(source: Box<dyn Read + 'a>, name: Text, is_live: bool) -> Self {
        Self { source, name, is_live, buffer: Vec::new(), start: 0, end: 0, has_ended: false, newline: b'\n', line: 1 }
    }

    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Whether the unread text is longer than any record may be.
    pub fn is_full(&self) -> bool {
        self.end - self.start > MAX_RECORD_BYTES
    }

    pub fn consume(&mut self, bytes: usize) {
        let bytes = bytes.min(self.end - self.start);
        self.line += memchr::memchr_iter(self.newline, &self.unread()[..bytes]).count() as i64;
        self.start += bytes;
    }

    /// Like [`Reader::consume`], for one line and its end, which need no counting.
    pub fn consume_line(&mut self, length: usize) {
        self.line += i64::from(self.start + length < self.end);
        self.start = self.end.min(self.start + length + 1);
    }

    /// Reads on. A file's unread text doubles, so that scanning it afresh each time stays linear.
    pub fn fill(&mut self) -> Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let goal = (self.end * 2).min(MAX_RECORD_BYTES).max(self.end + CHUNK_BYTES);
        self.buffer.resize(goal.max(self.buffer.len()), 0);
        while self.end < goal && !self.has_ended {
            match self.source.read(&mut self.buffer[self.end..goal]) {
                Ok(read) => (self.end, self.has_ended) = (self.end + read, read == 0),
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => continue,
                Err(error) if error.kind() == std::io::ErrorKind::OutOfMemory => {
                    return Err(
                        self.error("there is too little memory for its zstd window, of up to 2 GiB; unpack it first")
                    );
                }
                Err(error) => return Err(Error::io(format_args!("read {} past line {}", self.name, self.line), error)),
            }
            if self.is_live {
                break;
            }
        }
        Ok(())
    }

    /// Drops text up to and including the place that `find` gives, however far that is.
    pub fn skip_past(&mut self, mut find: impl FnMut(&[u8]) -> Option<usize>) -> Result<()> {
        loop {
            let found = find(self.unread());
            self.consume(found.map_or(usize::MAX, |at| at + 1));
            if found.is_some() || self.has_ended {
                return Ok(());
            }
            self.fill()?;
        }
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::input(format_args!("{}, line {}", self.name, self.line), problem)
    }
}
