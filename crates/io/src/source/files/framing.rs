//! Cutting text into records.

use std::sync::Arc;

use fitstream_core::model::Value;
use fitstream_core::record::MAX_RECORD_BYTES;
use fitstream_core::record::json::utf8;
use memchr::memchr;

use super::text::Reader;
use super::{KEPT_OF_A_LONG_RECORD, Outlet};
use crate::error::Result;
use crate::source::table::{Header, Layout, ROWS_SAMPLED};
use crate::source::{Content, SourceSettings};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn json_lines(text: &mut Reader, outlet: &mut Outlet) -> Result<()> {
    let newline = text.newline;
    let line_end = |bytes: &[u8], _| memchr(newline, bytes);
    while let Some(end) = next_end(text, outlet, line_end)? {
        let line = text.unread()[..end].trim_ascii();
        if !line.is_empty() {
            outlet.push(text.line, line, Content::Json)?;
        }
        text.consume_line(end);
    }
    Ok(())
}

pub fn table(text: &mut Reader, outlet: &mut Outlet, settings: &SourceSettings) -> Result<()> {
    let Some(Layout { dialect, header_at }) = layout(text, settings)? else { return Ok(()) };
    text.consume(header_at);
    if text.line > 1 && settings.header_line.is_none() && (text.is_live || outlet.batch.inference.is_some()) {
        tracing::info!("{}: took line {} as the header (source.header_line)", outlet.batch.source, text.line);
    }
    let row_end = |bytes: &[u8], all| dialect.row_end(bytes, all);
    let Some(end) = next_end(text, outlet, row_end)? else { return Ok(()) };
    let names = without_returns(&text.unread()[..end]).to_vec();
    let header = Header::new(&names, dialect).map_err(|problem| text.error(problem))?;
    let lacks = |field: &&String| !header.names.iter().any(|name| Value::same_name(name, field));
    if let Some(field) = settings.filter.keys().find(lacks) {
        let names = header.names.join(", ");
        return Err(text.error(format_args!("source.filter names `{field}`, and the columns are: {names:.400}")));
    }
    outlet.batch.header = Some(Arc::new(header));
    text.consume(end + 1);
    // In a table, bytes that are not UTF-8 seldom mean one damaged row, and mostly another encoding.
    let is_encoding_assumed = settings.encoding.is_none() && !text.is_live;
    while let Some(end) = next_end(text, outlet, row_end)? {
        let row = without_returns(&text.unread()[..end]);
        if is_encoding_assumed && !row.is_ascii() {
            utf8(row).map_err(|reject| text.error(reject.detail))?;
        }
        if !dialect.is_blank(row) && row != names {
            outlet.push(text.line, row, Content::Row)?;
        }
        text.consume(end + 1);
    }
    Ok(())
}

fn layout(text: &mut Reader, settings: &SourceSettings) -> Result<Option<Layout>> {
    let lines_above = settings.header_line.map_or(0, |line| line.get() as usize - 1);
    let wanted = lines_above + if text.is_live { 2 } else { ROWS_SAMPLED };
    loop {
        let is_last_chance = text.has_ended || text.is_full();
        if is_last_chance || memchr::memchr_iter(text.newline, text.unread()).count() >= wanted {
            match Layout::of(text.unread(), text.has_ended, text.newline, settings) {
                None if text.is_full() => {
                    let limit = MAX_RECORD_BYTES >> 20;
                    return Err(text.error(format_args!("the header is over the limit of {limit} MiB")));
                }
                None if !is_last_chance => {}
                found => return Ok(found),
            }
        }
        text.fill()?;
    }
}

/// The length of the next record, which is then at the start of the unread text. One over the limit is
/// refused and passed over.
fn next_end(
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

fn without_returns(mut row: &[u8]) -> &[u8] {
    // DOS ends a file with Ctrl-Z.
    while let [rest @ .., b'\r' | 0x1a] = row {
        row = rest;
    }
    row
}
