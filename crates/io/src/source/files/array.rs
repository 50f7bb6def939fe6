//! JSON whose records are not one to a line: an array, or indented objects one after another.

use fitstream_core::record::MAX_RECORD_BYTES;
use memchr::memchr3;

use super::text::Reader;
use super::{KEPT_OF_A_LONG_RECORD, Outlet};
use crate::error::Result;
use crate::source::Content;

/// Holds one record at a time, so the array may be of any length.
pub fn frame(text: &mut Reader, outlet: &mut Outlet) -> Result<()> {
    let (mut number, mut is_in_array) = (1, false);
    loop {
        match text.unread().first() {
            None if text.has_ended && is_in_array => {
                return outlet.push(number, b"", Content::malformed("the input ends before its array does"));
            }
            None if text.has_ended => return Ok(()),
            None => outlet.fill(text)?,
            Some(b',' | b';' | b' ' | b'\t' | b'\r' | b'\n') => text.consume(1),
            Some(&bracket) if bracket == if is_in_array { b']' } else { b'[' } => {
                is_in_array = !is_in_array;
                text.consume(1);
            }
            Some(_) => {
                record(text, outlet, number, (&[], &[]))?;
                number += 1;
            }
        }
    }
}

/// Reads on until the value at the start of the unread text is all there, and gives its length. `None` if it is over
/// the limit, and `scan` has then seen all of the unread text.
pub fn length(
    text: &mut Reader,
    scan: &mut Scan,
    mut fill: impl FnMut(&mut Reader) -> Result<()>,
) -> Result<Option<usize>> {
    let mut scanned = 0;
    loop {
        if let Some(last) = scan.last_byte(&text.unread()[scanned..]) {
            return Ok(Some(scanned + last + 1));
        }
        scanned = text.unread().len();
        if text.is_full() || text.has_ended {
            return Ok((!text.is_full()).then_some(scanned));
        }
        fill(text)?;
    }
}

/// Frames the value at the start of the unread text, between the two halves of its `envelope`.
pub fn record(text: &mut Reader, outlet: &mut Outlet, number: i64, (before, after): (&[u8], &[u8])) -> Result<()> {
    let mut scan = Scan::default();
    let Some(length) = length(text, &mut scan, |text| outlet.fill(text))? else {
        outlet.push(number, &text.unread()[..KEPT_OF_A_LONG_RECORD], Content::too_large())?;
        text.consume(usize::MAX);
        return text.skip_past(|bytes| scan.last_byte(bytes));
    };
    match &text.unread()[..length] {
        raw if length > MAX_RECORD_BYTES => outlet.push(number, &raw[..KEPT_OF_A_LONG_RECORD], Content::too_large())?,
        raw if before.is_empty() => outlet.push(number, raw, Content::Json)?,
        raw => outlet.push(number, &[before, raw, after].concat(), Content::Json)?,
    }
    text.consume(length);
    Ok(())
}

/// Follows brackets and strings through one value, piece by piece.
#[derive(Default)]
pub struct Scan {
    depth: u64,
    is_in_string: bool,
    is_escaped: bool,
}

impl Scan {
    /// For the rest of an object or a list.
    pub fn inside() -> Self {
        Self { depth: 1, ..Self::default() }
    }

    pub fn last_byte(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < bytes.len() {
            if self.is_escaped {
                self.is_escaped = false;
            } else if self.is_in_string {
                // No string has a line break. If a quote is missing, only its own record is lost.
                let start = at;
                at += memchr3(b'"', b'\\', b'\n', &bytes[at..])?;
                self.is_escaped = bytes[at] == b'\\';
                self.is_in_string = self.is_escaped;
                if bytes[at] == b'\n' {
                    let swallowed = bytes[start..at].iter().rev().take_while(|byte| b"}], \r".contains(byte));
                    let closed = swallowed.filter(|byte| b"}]".contains(byte)).count() as u64;
                    self.depth = self.depth.saturating_sub(closed);
                    if self.depth == 0 {
                        return Some(at);
                    }
                }
            } else {
                match bytes[at] {
                    b'"' => self.is_in_string = true,
                    b'{' | b'[' => self.depth += 1,
                    b'}' | b']' if self.depth > 1 => self.depth -= 1,
                    b'}' | b']' => return Some(at),
                    _ => {}
                }
            }
            // What is no object ends before the next comma, colon or bracket, and is rejected when it is parsed.
            if self.depth == 0
                && !self.is_in_string
                && matches!(bytes.get(at + 1), Some(b',' | b']' | b'{' | b'}' | b':'))
            {
                return Some(at);
            }
            at += 1;
        }
        None
    }
}
