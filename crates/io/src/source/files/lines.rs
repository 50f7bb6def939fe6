//! Finding the end of a record that is a line, or a row of a table.

use fitstream_core::record::MAX_RECORD_BYTES;
use memchr::memchr;

use super::text::Reader;
use super::{KEPT_OF_A_LONG_RECORD, Outlet};
use crate::error::Result;
use crate::source::Content;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The length of the next record, which is then at the start of the unread text. One over the limit is
/// refused and passed over.
pub fn next_end(
    text: &mut Reader,
    outlet: &mut Outlet,
    find_end: impl Fn(&[u8], bool) -> Option<usize>,
) -> Result<Option<usize>> {
    loop {
        // Files that were joined keep their marks, and a decoder takes only the first.
        if text.unread().starts_with(BYTE_ORDER_MARK) {
            text.consume(BYTE_ORDER_MARK.len());
        }
        match find_end(text.unread(), text.has_ended || text.is_full()) {
            Some(end) if end <= MAX_RECORD_BYTES => return Ok(Some(end)),
            _ if text.is_full() => {
                outlet.push(text.line, &text.unread()[..KEPT_OF_A_LONG_RECORD], Content::too_large())?;
                text.consume(MAX_RECORD_BYTES);
                let newline = text.newline;
                text.skip_past(|bytes| memchr(newline, bytes))?;
            }
            _ if text.has_ended => return Ok(Some(text.unread().len()).filter(|&length| length > 0)),
            _ => outlet.fill(text)?,
        }
    }
}
