//! JSON whose records are not one to a line: an array, or indented objects one after another.

use fitstream_core::record::MAX_RECORD_BYTES;
use memchr::memchr2;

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
            Some(b',' | b' ' | b'\t' | b'\r' | b'\n') => text.consume(1),
            Some(&bracket) if bracket == if is_in_array { b']' } else { b'[' } => {
                is_in_array = !is_in_array;
                text.consume(1);
            }
            Some(_) => {
                record(text, outlet, number)?;
                number += 1;
            }
        }
    }
}

fn record(text: &mut Reader, outlet: &mut Outlet, number: i64) -> Result<()> {
    let (mut scan, mut scanned) = (Scan::default(), 0);
    let length = loop {
        if let Some(last) = scan.last_byte(&text.unread()[scanned..]) {
            break scanned + last + 1;
        }
        scanned = text.unread().len();
        if text.is_full() {
            outlet.push(number, &text.unread()[..KEPT_OF_A_LONG_RECORD], Content::too_large())?;
            text.consume(scanned);
            return text.skip_past(|bytes| scan.last_byte(bytes));
        }
        if text.has_ended {
            break scanned;
        }
        outlet.fill(text)?;
    };
    match &text.unread()[..length] {
        raw if length > MAX_RECORD_BYTES => outlet.push(number, &raw[..KEPT_OF_A_LONG_RECORD], Content::too_large())?,
        raw => outlet.push(number, raw, Content::Json)?,
    }
    text.consume(length);
    Ok(())
}

/// Follows brackets and strings through one value, piece by piece.
#[derive(Default)]
struct Scan {
    depth: u64,
    is_in_string: bool,
    is_escaped: bool,
}

impl Scan {
    fn last_byte(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < bytes.len() {
            if self.is_escaped {
                self.is_escaped = false;
            } else if self.is_in_string {
                at += memchr2(b'"', b'\\', &bytes[at..])?;
                self.is_escaped = bytes[at] == b'\\';
                self.is_in_string = self.is_escaped;
            } else {
                match bytes[at] {
                    b'"' => self.is_in_string = true,
                    b'{' | b'[' => self.depth += 1,
                    b'}' | b']' if self.depth > 1 => self.depth -= 1,
                    b'}' | b']' => return Some(at),
                    _ => {}
                }
            }
            // What is no object ends before the next comma or bracket, and is rejected when it is parsed.
            if self.depth == 0 && !self.is_in_string && matches!(bytes.get(at + 1), Some(b',' | b']' | b'{')) {
                return Some(at);
            }
            at += 1;
        }
        None
    }
}
