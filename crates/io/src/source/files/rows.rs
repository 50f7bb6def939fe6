//! Cutting a table into its rows.

use std::sync::Arc;

use fitstream_core::kinds::series::MINUTES_A_DAY;
use fitstream_core::model::Value;
use fitstream_core::record::json::utf8;
use fitstream_core::record::layout::MarkedRows;
use fitstream_core::record::{Delimiter, HeaderId, MAX_RECORD_BYTES, Opener};

use super::Outlet;
use super::lines::next_end;
use super::text::Reader;
use crate::error::Result;
use crate::source::table::{Dialect, Header, Heading, ROWS_SAMPLED, Start};
use crate::source::{Content, SourceSettings};

pub fn frame(text: &mut Reader, outlet: &mut Outlet, settings: &SourceSettings, opener: &Opener) -> Result<()> {
    if let Some((marks, dialect)) = marked_rows(text, opener).filter(|_| settings.columns.is_none()) {
        return frame_marked(text, outlet, marks, dialect);
    }
    let start = match outlet.start.get() {
        // To find it takes longer than to read a small file.
        Some(&start) => fill_head(text, settings).map(|()| Some(start))?,
        None => start(text, settings)?,
    };
    let Some(start @ Start { dialect, header_at }) = start else { return Ok(()) };
    let is_first_reading = outlet.start.set(start).is_ok();
    let heading = Heading::of(text.unread(), text.has_ended, start, settings, opener.reads_numbers());
    text.consume(header_at);
    let Some(Heading { header, body_at, rows }) = heading.map_err(|problem| text.error(problem))? else {
        return Ok(());
    };
    if is_first_reading && settings.header_line.is_none() && settings.header_rows.is_none() {
        match rows {
            2.. => tracing::info!("{}: took {rows} rows as the header (source.header_rows)", outlet.batch.source),
            1 if text.line > 1 => {
                tracing::info!("{}: took line {} as the header (source.header_line)", outlet.batch.source, text.line)
            }
            _ => {}
        }
    }
    let lacks = |field: &&String| !header.names.iter().any(|name| Value::same_name(name, field));
    if let Some(field) = settings.filter.keys().find(lacks) {
        let names = header.names.join(", ");
        return Err(text.error(format_args!("source.filter names `{field}`, and the columns are: {names:.400}")));
    }
    let above = &text.unread()[..(body_at - header_at).min(text.unread().len())];
    let repeats: Vec<_> = above.split(|&byte| byte == text.newline).map(|row| without_returns(row).to_vec()).collect();
    outlet.batch.header = Some(Arc::new(header));
    text.consume(body_at - header_at);
    // In a table, bytes that are not UTF-8 seldom mean one damaged row, and mostly another encoding.
    let is_encoding_assumed = settings.encoding.is_none() && !text.is_live;
    while let Some(end) = next_end(text, outlet, |bytes, all| dialect.row_end(bytes, all))? {
        let row = without_returns(&text.unread()[..end]);
        if is_encoding_assumed && !row.is_ascii() {
            utf8(row).map_err(|reject| text.error(reject.detail))?;
        }
        if !dialect.is_blank(row) && !repeats.iter().any(|names| row == names) {
            outlet.push(text.line, row, Content::Row)?;
        }
        text.consume(end + 1);
    }
    Ok(())
}

fn fill_head(text: &mut Reader, settings: &SourceSettings) -> Result<()> {
    let lines_above = settings.header_line.map_or(0, |line| line.get() as usize - 1);
    let live_rows =
        settings.header_rows.map_or(2, |rows| usize::from(rows.get()) + 1) - usize::from(settings.columns.is_some());
    let wanted = lines_above + if text.is_live { live_rows } else { ROWS_SAMPLED };
    while !text.has_ended && !text.is_full() && memchr::memchr_iter(text.newline, text.unread()).count() < wanted {
        text.fill()?;
    }
    Ok(())
}

fn start(text: &mut Reader, settings: &SourceSettings) -> Result<Option<Start>> {
    fill_head(text, settings)?;
    loop {
        match Start::of(text.unread(), text.has_ended, text.newline, settings) {
            None if text.is_full() => {
                let limit = MAX_RECORD_BYTES >> 20;
                return Err(text.error(format_args!("the header is over the limit of {limit} MiB")));
            }
            None if !text.has_ended => text.fill()?,
            found => return Ok(found),
        }
    }
}

/// The layout whose first cells the table has.
fn marked_rows<'o>(text: &Reader, opener: &'o Opener) -> Option<(&'o MarkedRows, Dialect)> {
    let head = text.unread().trim_ascii_start();
    let first = String::from_utf8_lossy(head[..head.len().min(256)].split(|&byte| byte == text.newline).next()?);
    opener.layouts.all().filter_map(|layout| layout.rows.as_ref()).find_map(|marks| {
        let mut dialects = Delimiter::ALL.iter().map(|&delimiter| Dialect { delimiter, newline: text.newline });
        let begins = |dialect: &Dialect| {
            let mut cells = dialect.cells(first.trim_end());
            marks.first.iter().all(|wanted| cells.next().is_some_and(|cell| cell.eq_ignore_ascii_case(wanted)))
        };
        Some((marks, dialects.find(begins).filter(|_| !marks.first.is_empty())?))
    })
}

/// Each heading makes a header for the rows of data below it.
fn frame_marked(text: &mut Reader, outlet: &mut Outlet, marks: &MarkedRows, dialect: Dialect) -> Result<()> {
    let mut heading = Err(format!("no row that begins with {} comes before it", marks.heading.mark));
    while let Some(end) = next_end(text, outlet, |bytes, all| dialect.row_end(bytes, all))? {
        let row = without_returns(&text.unread()[..end]);
        let line = String::from_utf8_lossy(row);
        let mark = dialect.cells(&line).next().unwrap_or_default();
        if mark == marks.heading.mark {
            outlet.flush()?;
            heading = header_below(&line, marks, dialect).map(|header| outlet.batch.header = Some(Arc::new(header)));
        } else if mark == marks.data.mark {
            outlet.push(
                text.line,
                row,
                heading.as_ref().map_or_else(|why| Content::malformed(why), |()| Content::Row),
            )?;
        } else if !dialect.is_blank(row) && !marks.skip.iter().any(|skipped| mark == *skipped) {
            outlet.push(
                text.line,
                row,
                Content::malformed(&format!("the layout knows no row that begins with {mark:.20}")),
            )?;
        }
        text.consume(end + 1);
    }
    Ok(())
}

fn header_below(heading: &str, marks: &MarkedRows, dialect: Dialect) -> Result<Header, String> {
    let cells = marks.heading.columns.iter().cloned().zip(dialect.cells(heading).map(String::from));
    let (constants, mut names): (Vec<_>, _) =
        (cells.filter(|(name, _)| !name.is_empty()).collect(), marks.data.columns.clone());
    if let Some(column) = &marks.data.slot_minutes {
        let minutes = constants.iter().find(|(name, _)| name == column).and_then(|(_, cell)| cell.parse::<u16>().ok());
        let minutes = minutes.map(i64::from).filter(|&minutes| minutes > 0 && MINUTES_A_DAY % minutes == 0);
        let minutes = minutes.ok_or_else(|| format!("the heading above it has no `{column}` that divides a day"))?;
        let clock = |minute: i64| format!("{:02}:{:02}", minute / 60, minute % 60);
        names.extend(
            (0..MINUTES_A_DAY / minutes)
                .map(|slot| format!("{}-{}", clock(slot * minutes), clock((slot + 1) * minutes))),
        );
    }
    Ok(Header { id: HeaderId::unused(), dialect, names, constants, is_open_ended: true })
}

fn without_returns(mut row: &[u8]) -> &[u8] {
    // DOS ends a file with Ctrl-Z.
    while let [rest @ .., b'\r' | 0x1a] = row {
        row = rest;
    }
    row
}
