//! Protobuf messages as fields. A schema is a file, and a path of indexes says which of its messages was sent.

mod builtin;
mod compile;
mod spelling;
#[cfg(test)]
mod tests;

use bytes::Buf;
use prost_reflect::prost::decode_length_delimiter;
use prost_reflect::{DynamicMessage, FileDescriptor, MessageDescriptor};

use self::compile::Declared;
use super::client::Sources;
use super::framing::Body;
use super::values::{Budget, Built, Unreadable};

/// A field takes two or three reads. Decoded, it takes up to some hundred times its bytes.
const MOST_READS: usize = 300_000;
const LONGEST_VARINT: usize = 10;

pub struct ProtobufSchema {
    file: FileDescriptor,
    messages: Vec<Declared>,
}

impl ProtobufSchema {
    pub fn parse(sources: &Sources) -> Result<Self, String> {
        compile::compile(sources).map(|(file, messages)| Self { file, messages })
    }

    pub fn read(&self, Body { mut value, rest_of_header }: Body) -> Built {
        let descriptor = match rest_of_header {
            Some([]) => self.message(&mut &[0][..]),
            Some(mut indexes) => self.message(&mut indexes),
            None => self.message(&mut value),
        };
        let mut metered = Metered { rest: value, reads: 0 };
        match DynamicMessage::decode(descriptor.ok_or(Unreadable::Malformed)?, &mut metered) {
            _ if metered.reads > MOST_READS => Err(Unreadable::TooLarge),
            Ok(message) => spelling::message(&message, &Budget::of(value)),
            Err(_) => Err(Unreadable::Malformed),
        }
    }

    /// Reads a count and as many indexes, all as zigzag varints. A count of zero stands for the first message.
    fn message(&self, bytes: &mut &[u8]) -> Option<MessageDescriptor> {
        let mut next = || decode_length_delimiter(&mut *bytes).ok().filter(|it| it % 2 == 0).map(|it| it / 2);
        let count = next()?;
        let mut declared = self.messages.get(if count == 0 { 0 } else { next()? })?;
        let mut message = self.file.messages().nth(declared.place)?;
        for _ in 1..count {
            declared = declared.nested.get(next()?)?;
            let nested = message.child_messages().nth(declared.place)?;
            message = nested;
        }
        Some(message)
    }
}

/// Bytes that end early once too much has been read from them. The decoder has no limit of its own.
struct Metered<'a> {
    rest: &'a [u8],
    reads: usize,
}

impl Buf for Metered<'_> {
    fn remaining(&self) -> usize {
        self.rest.len()
    }

    fn chunk(&self) -> &[u8] {
        self.rest
    }

    fn advance(&mut self, count: usize) {
        self.reads += 1;
        // The last few bytes may be read one by one, by a loop that has counted them first.
        let ends = self.reads > MOST_READS && self.rest.len() > LONGEST_VARINT;
        self.rest = if ends { &[] } else { &self.rest[count..] };
    }
}
