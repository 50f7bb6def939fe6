//! One JSON document with a list of records inside, such as a chat's export. It is never held whole.
//!
//! Each record is framed in a copy of its envelope, so that it means the same by itself.

use fitstream_core::model::Value;
use fitstream_core::record::{Opener, RecordList, json};

use super::Outlet;
use super::array::{self, Scan};
use super::text::Reader;
use crate::error::Result;
use crate::source::Content;

const ITEMS_SAMPLED: usize = 8;
const LEVELS_SAMPLED: usize = 12;
/// What is larger is left out of the copies of an envelope.
const LARGEST_MEMBER: usize = 1 << 10;
const LARGEST_ENVELOPE: usize = 4 << 10;
/// A shorter line is parsed whole, like those that may be added below it.
const SHORTEST_LINE: usize = 256 << 10;

/// Where the document at the start of the text has its records. `None` if the text is no such document.
pub fn list(text: &mut Reader, opener: &Opener, is_on_one_line: bool) -> Result<Option<RecordList>> {
    if !text.unread().trim_ascii_start().starts_with(b"{") {
        return Ok(None);
    }
    let length = array::length(text, &mut Scan::default(), |text| text.fill())?;
    let is_alone = length.is_none_or(|length| text.has_ended && text.unread()[length..].trim_ascii().is_empty());
    let is_short = is_on_one_line && length.is_some_and(|length| length < SHORTEST_LINE);
    if is_short && !is_alone {
        return Ok(None);
    }
    let mut sample = Vec::new();
    abridge(text.unread().trim_ascii_start(), LEVELS_SAMPLED, &mut sample);
    let list = json::object(&sample).ok().and_then(|document| opener.list_in(&document, is_alone));
    Ok(list.filter(|list| !is_short || !list.needs_its_envelope))
}

pub fn frame(text: &mut Reader, outlet: &mut Outlet, list: &RecordList) -> Result<()> {
    let mut walk = Walk { text, outlet, number: 0, needs_its_envelope: list.needs_its_envelope };
    while walk.next_byte()?.is_some() {
        walk.value(&list.keys, (&[], &[]))?;
    }
    Ok(())
}

struct Walk<'w, 't, 'o> {
    text: &'w mut Reader<'t>,
    outlet: &'w mut Outlet<'o>,
    number: i64,
    needs_its_envelope: bool,
}

impl Walk<'_, '_, '_> {
    /// The first that is no separator.
    fn next_byte(&mut self) -> Result<Option<u8>> {
        loop {
            match self.text.unread().first() {
                None if self.text.has_ended => return Ok(None),
                None => self.text.fill()?,
                Some(&byte) if is_a_gap(byte) => self.text.consume(1),
                Some(&byte) => return Ok(Some(byte)),
            }
        }
    }

    /// Frames the records at `keys` below the next value, or else that value itself.
    fn value(&mut self, keys: &[String], envelope @ (before, after): (&[u8], &[u8])) -> Result<()> {
        let Some((key, below)) = keys.split_first().filter(|_| self.text.unread().starts_with(b"{")) else {
            return self.record(envelope);
        };
        let length = array::length(self.text, &mut Scan::default(), |text| text.fill())?;
        let object = &self.text.unread()[..length.unwrap_or(self.text.unread().len())];
        let (mut opening, mut inner) = ([before, b"{"].concat(), None);
        for Member { name, start, value } in members(object) {
            if inner.is_none() && serde_json::from_slice::<String>(name).is_ok_and(|name| Value::same_name(&name, key))
            {
                inner = Some((name, start));
            } else if let Some(value) =
                value.filter(|it| name.len() + it.len() <= LARGEST_MEMBER && opening.len() < LARGEST_ENVELOPE)
            {
                opening.extend([name, b":", value, b","].concat());
            }
        }
        let Some((name, start)) = inner else { return self.record(envelope) };
        let is_a_list = object[start..].starts_with(b"[");
        opening.extend([name, if is_a_list { b":[" } else { b":" }].concat());
        let closing = [if is_a_list { &b"]}"[..] } else { b"}" }, after].concat();
        self.text.consume(start + usize::from(is_a_list));
        if is_a_list { self.items(below, (&opening, &closing)) } else { self.value(below, (&opening, &closing)) }?;
        let mut rest = Scan::inside();
        self.text.skip_past(|bytes| rest.last_byte(bytes))
    }

    fn items(&mut self, keys: &[String], envelope: (&[u8], &[u8])) -> Result<()> {
        loop {
            match self.next_byte()? {
                Some(b']') => {
                    self.text.consume(1);
                    return Ok(());
                }
                Some(_) => self.value(keys, envelope)?,
                None => {
                    self.number += 1;
                    return self.outlet.push(
                        self.number,
                        b"",
                        Content::malformed("the input ends before its list does"),
                    );
                }
            }
        }
    }

    fn record(&mut self, envelope: (&[u8], &[u8])) -> Result<()> {
        self.number += 1;
        array::record(self.text, self.outlet, self.number, if self.needs_its_envelope { envelope } else { (&[], &[]) })
    }
}

fn is_a_gap(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b',' | b':' | b';')
}

struct Member<'a> {
    /// With its quotes. That of a list's item is empty.
    name: &'a [u8],
    /// Where its value begins.
    start: usize,
    /// `None` if the bytes end before it does.
    value: Option<&'a [u8]>,
}

/// Those of the object or list that `bytes` begin with, as far as they go.
fn members(bytes: &[u8]) -> impl Iterator<Item = Member<'_>> {
    let (has_names, mut at) = (bytes.starts_with(b"{"), Some(1));
    let mut next = move || {
        let start = at? + bytes[at?..].iter().position(|&byte| !is_a_gap(byte))?;
        (!matches!(bytes[start], b'}' | b']')).then_some(())?;
        at = Scan::default().last_byte(&bytes[start..]).map(|last| start + last + 1);
        Some((start, at.map(|end| bytes[start..end].trim_ascii())))
    };
    std::iter::from_fn(move || {
        let name = if has_names { next()?.1? } else { &[] };
        next().map(|(start, value)| Member { name, start, value })
    })
}

/// Writes the object or list that `bytes` begin with, with only the first items of each list, and closed where they end.
fn abridge(bytes: &[u8], levels: usize, sample: &mut Vec<u8>) {
    let is_an_object = bytes.starts_with(b"{");
    sample.push(bytes[0]);
    for Member { name, start, value } in members(bytes).take(if is_an_object { usize::MAX } else { ITEMS_SAMPLED }) {
        let is_opened = levels > 0 && matches!(bytes[start], b'{' | b'[');
        let Some(value) = value.or(is_opened.then(|| &bytes[start..])) else { break };
        let item = sample.len();
        sample.extend([name, if is_an_object { b":" } else { b"" }].concat());
        if is_opened {
            abridge(value, levels - 1, sample)
        } else {
            sample.extend(value)
        }
        // A damaged record must not hide its list.
        if !is_an_object && sample[item..].starts_with(b"{") && json::object(&sample[item..]).is_err() {
            sample.truncate(item);
        } else {
            sample.push(b',');
        }
    }
    sample.pop_if(|last| *last == b',');
    sample.push(if is_an_object { b'}' } else { b']' });
}
