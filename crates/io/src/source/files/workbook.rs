//! Workbooks. Each sheet is written out as a table with a line for each row, and then read like any other.

use std::fmt::Write as _;
use std::io::{self, BufReader, BufWriter, Read, Write};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use fitstream_core::model::Text;
use fitstream_core::model::wording::assignment;
use fitstream_core::record::MAX_RECORD_BYTES;
use fitstream_core::record::spelling::{is_clock, read_time};
use itertools::Itertools;
use jiff::SignedDuration;
use jiff::civil::DateTime;
use quick_xml::events::Event;

use super::archive::Archive;
use super::{Bytes, contained};
use crate::error::{Error, Result};
use crate::source::SourceSettings;
use crate::source::table::{Heading, MAX_COLUMNS, ROWS_SAMPLED, Start};

const MIB: u64 = 1 << 20;
const MOST_UNPACKED_BYTES: u64 = 256 * MIB;
/// The library holds these parts in memory, at many times their size.
const LARGEST_PARTS: [(&str, u64); 3] = [("sharedstrings", 96 * MIB), ("sheets/", MOST_UNPACKED_BYTES), ("", 4 * MIB)];
/// A cell holds 32,767 characters.
const LARGEST_CELL: u64 = MIB;
const DEEPEST_XML: usize = 64;
/// Each use of a shared text is written out.
const MOST_WRITTEN_BYTES: u64 = 1 << 30;
const LAST_ROW: u32 = 1 << 20;
const MOST_SHEETS: usize = 500;
/// A sheet of daily totals has a 24th of the rows of its hours.
const SMALLER_BY_AT_MOST: u64 = 8;
const HEAD_BYTES: u64 = 1 << 20;

pub fn is_workbook(archive: &Archive) -> bool {
    ["[Content_Types].xml", "mimetype"].iter().any(|name| archive.has(name))
}

struct Sheet {
    name: String,
    content: Bytes,
}

/// The sheets that the settings name, or else the largest and those that are like it.
pub fn sheets(mut archive: Archive, content: Bytes, settings: &SourceSettings) -> Result<Vec<(Text, Bytes)>> {
    let name = archive.name.clone();
    if !archive.entries.iter().any(|entry| entry.name.to_lowercase().ends_with("workbook.xml")) {
        return Err(Error::input(
            &name,
            "of office documents, only .xlsx workbooks are read; save it as that, or as CSV",
        ));
    }
    refuse_the_oversized(&mut archive)?;
    let unreadable = |why: String| Error::input(&name, format_args!("cannot be read as a workbook: {why}"));
    let mut book = contained(|| Xlsx::new(BufReader::new(content))).map_err(unreadable)?;
    let all = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).cloned().collect_vec();
    let listed = || all.iter().map(|sheet| &sheet.name).join(", ");
    let named = |wanted: &String| {
        let found = all.iter().find(|sheet| sheet.name.trim().to_lowercase() == wanted.trim().to_lowercase());
        found.ok_or_else(|| {
            Error::input(&name, format_args!("source.sheet names `{wanted}`, and the sheets are: {:.400}", listed()))
        })
    };
    let wanted: Vec<_> = match &settings.sheet {
        Some(names) => names.iter().map(named).try_collect()?,
        None => all.iter().filter(|sheet| sheet.visible == SheetVisible::Visible).collect(),
    };
    if wanted.len() > MOST_SHEETS {
        return Err(unreadable(format!(
            "it has over the limit of {MOST_SHEETS} sheets; choose some with source.sheet"
        )));
    }
    let (mut sheets, mut room) = (Vec::new(), MOST_WRITTEN_BYTES);
    for sheet in wanted {
        let written = contained(|| write_out(&mut book, &sheet.name, room));
        let content = written.map_err(|why| unreadable(format!("in the sheet {:?}: {why}", sheet.name)))?;
        room -= content.length;
        sheets.extend((content.length > 0).then(|| Sheet { name: sheet.name.clone(), content }));
    }
    if settings.sheet.is_none() {
        keep_those_with_data(&mut sheets, &name, settings);
    }
    let is_alone = sheets.len() == 1;
    let input = |Sheet { name: sheet, content }| {
        (if is_alone { name.clone() } else { format!("{name}#{sheet}").into() }, content)
    };
    Ok(sheets.into_iter().map(input).collect())
}

fn refuse_the_oversized(archive: &mut Archive) -> Result<()> {
    let name = archive.name.clone();
    let over = |what: &str, limit: u64| {
        let problem = format!("{what} unpacks to over the limit of {} MiB; save its sheets as CSV", limit / MIB);
        Err(Error::input(&name, problem))
    };
    if archive.entries.iter().map(|entry| entry.bytes).fold(0, u64::saturating_add) > MOST_UNPACKED_BYTES {
        return over("the workbook", MOST_UNPACKED_BYTES);
    }
    for entry in archive.entries.clone() {
        let part = entry.name.to_lowercase();
        // Pictures, charts and the caches of pivot tables are never read.
        let is_read =
            ["workbook", "styles", "theme", "sharedstrings", "sheets/", ".rels"].iter().any(|it| part.contains(it));
        let limit = LARGEST_PARTS.iter().find(|(mark, _)| part.contains(mark)).map_or(0, |it| it.1);
        if is_read && entry.bytes > limit {
            return over(&format!("its part {:?}", entry.name), limit);
        }
        // The library would not notice that a part is longer than the archive says.
        let is_large = is_read && entry.bytes > LARGEST_CELL;
        let is_sound = archive.read(&entry, |file| {
            if is_large { has_small_cells(file) } else { io::copy(file, &mut io::sink()).map(|_| true) }
        })?;
        if !is_sound {
            return over(&format!("a cell in its part {:?}", entry.name), LARGEST_CELL);
        }
    }
    Ok(())
}

/// Whether each cell and shared text is within the limit. The library would hold several copies of a larger one.
fn has_small_cells(xml: &mut dyn Read) -> io::Result<bool> {
    let (mut xml, mut buffer, mut depth, mut cell) =
        (quick_xml::Reader::from_reader(BufReader::new(xml)), Vec::new(), 0, None);
    loop {
        let start = xml.buffer_position();
        buffer.clear();
        match xml.read_event_into(&mut buffer).map_err(io::Error::other)? {
            Event::Start(_) if depth == DEEPEST_XML => return Err(io::Error::other("its XML is nested too deeply")),
            Event::Start(tag) => {
                depth += 1;
                cell = cell.or(["c", "si"].contains(&tag.local_name().as_ref()).then_some((depth, start)));
            }
            Event::End(_) => {
                cell = cell.filter(|&(own, _)| own < depth);
                depth -= 1;
            }
            Event::Eof => return Ok(true),
            _ => {}
        }
        if xml.buffer_position() - cell.map_or(start, |(_, start)| start) > LARGEST_CELL {
            return Ok(false);
        }
    }
}

/// A sheet of notes or totals would be rejected at best, and at worst counted.
fn keep_those_with_data(sheets: &mut Vec<Sheet>, book: &str, settings: &SourceSettings) {
    let header = |sheet: &Sheet| {
        let head = head(sheet);
        let (all, settings) = (sheet.content.length <= HEAD_BYTES, &settings.of_a_sheet());
        Some(Heading::of(&head, all, Start::of(&head, all, b'\n', settings)?, settings, false).ok()??.header.names)
    };
    let Some(largest) = sheets.iter().rev().max_by_key(|sheet| sheet.content.length).filter(|_| sheets.len() > 1)
    else {
        return;
    };
    let (name, wanted, most) = (largest.name.clone(), header(largest), largest.content.length);
    let is_within_days = has_times_of_day(largest);
    let is_data = |sheet: &Sheet| match sheet.content.length * SMALLER_BY_AT_MOST >= most {
        true => header(sheet) == wanted || has_times(sheet),
        false => header(sheet) == wanted && (!is_within_days || has_times_of_day(sheet)),
    };
    let others = sheets.extract_if(.., |sheet| sheet.name != name && !is_data(sheet)).map(|it| it.name).collect_vec();
    if let Some(other) = others.first() {
        let both = assignment("source.sheet", &serde_json::json!([name, other]).to_string());
        tracing::warn!(
            "{book}: left out the sheets {others:?}, which are unlike {name:?}; if they hold further rows and no totals, list them, as in {both} on another output"
        );
    }
}

fn head(sheet: &Sheet) -> Vec<u8> {
    let mut head = Vec::new();
    // Reading it as an input will meet the same fault, and report it.
    let _ = sheet.content.clone().take(HEAD_BYTES).read_to_end(&mut head);
    head
}

/// For each of its first rows that is not empty, whether a cell of it is wanted.
fn rows_with(sheet: &Sheet, is_wanted: impl Fn(&str) -> bool) -> Vec<bool> {
    let has_one = |row: &str| row.split('\t').any(|cell| is_wanted(cell.trim_matches('"')));
    String::from_utf8_lossy(&head(sheet))
        .lines()
        .take(ROWS_SAMPLED)
        .filter(|row| !row.is_empty())
        .map(has_one)
        .collect()
}

/// Whether most of its first rows have one.
fn has_times(sheet: &Sheet) -> bool {
    let rows = rows_with(sheet, |cell| read_time(cell).is_some()).into_iter().counts();
    rows.get(&true) > rows.get(&false)
}

/// Whether a time in its first rows is no midnight.
fn has_times_of_day(sheet: &Sheet) -> bool {
    let is_within_a_day = |cell: &str| cell.contains(':') && !cell.ends_with("00:00:00") && !cell.ends_with(" 00:00");
    rows_with(sheet, |cell| is_within_a_day(cell) && (is_clock(cell) || read_time(cell).is_some())).contains(&true)
}

fn write_out(
    book: &mut Xlsx<BufReader<Bytes>>,
    sheet: &str,
    mut room: u64,
) -> Result<Bytes, Box<dyn std::error::Error>> {
    let (mut cells, mut file) = (book.worksheet_cells_reader(sheet)?, BufWriter::new(tempfile::tempfile()?));
    let (mut line, mut last) = (String::new(), (0, 0));
    let mut write = |line: &mut String, breaks: u32| {
        line.extend(std::iter::repeat_n('\n', breaks as usize));
        room =
            room.checked_sub(line.len() as u64).ok_or("its cells come to over the limit of 1 GiB; save it as CSV")?;
        file.write_all(line.as_bytes())?;
        line.clear();
        Ok::<_, Box<dyn std::error::Error>>(())
    };
    while let Some(cell) = cells.next_cell()? {
        let place @ (row, column) = cell.get_position();
        if matches!(cell.get_value(), DataRef::Empty) {
            continue;
        }
        if place < last || (place == last && !line.is_empty()) || row >= LAST_ROW || column as usize >= MAX_COLUMNS {
            return Err(format!("a cell of row {} is out of place", u64::from(row) + 1).into());
        }
        if row > last.0 {
            write(&mut line, row - last.0)?;
            last = (row, 0);
        }
        line.extend(std::iter::repeat_n('\t', (column - last.1) as usize));
        spell(cell.get_value(), &mut line)?;
        if line.len() > MAX_RECORD_BYTES {
            return Err(format!("row {} is over the limit of {} MiB", row + 1, MAX_RECORD_BYTES >> 20).into());
        }
        last = place;
    }
    let breaks = u32::from(!line.is_empty());
    write(&mut line, breaks)?;
    Ok(Bytes::of(file.into_inner()?)?)
}

/// So that no cell can be read in two ways.
fn spell(value: &DataRef, line: &mut String) -> std::fmt::Result {
    let text =
        |text: &str, line: &mut String| write!(line, "\"{}\"", text.replace('"', "\"\"").replace(['\r', '\n'], " "));
    match value {
        DataRef::Int(number) => write!(line, "{number}"),
        // A sheet keeps 15 digits, so a longer id is no longer the one that was typed.
        DataRef::Float(number) if number.abs() >= 1e15 => {
            write!(line, "{}", format!("{number:.5E}").replace('E', "E+"))
        }
        DataRef::Float(number) => {
            let start = line.len();
            write!(line, "{number}")?;
            // 1.234 might be a thousand.
            line.extend(line[start..].rsplit_once('.').is_some_and(|(_, decimals)| decimals.len() == 3).then_some('0'));
            Ok(())
        }
        DataRef::String(own) | DataRef::DateTimeIso(own) | DataRef::DurationIso(own) => text(own, line),
        DataRef::SharedString(shared) => text(shared, line),
        DataRef::Bool(truth) => write!(line, "{truth}"),
        DataRef::DateTime(time) => spell_time(time, line),
        DataRef::Error(error) => write!(line, "{error}"),
        DataRef::Empty => Ok(()),
    }
}

/// To the second, since a sheet's 01:00 may be a hair short of it.
fn spell_time(time: &ExcelDateTime, line: &mut String) -> std::fmt::Result {
    let seconds = (time.as_f64() * 86_400.0).round() as i64;
    if (0..=86_400).contains(&seconds) {
        return write!(line, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let whole = DateTime::new(year as i16, month as i8, day as i8, hour as i8, minute as i8, second as i8, 0);
    match whole.and_then(|whole| whole.checked_add(SignedDuration::from_secs((milli >= 500).into()))) {
        Ok(time) => write!(line, "{}", time.strftime("%F %T")),
        Err(_) => write!(line, "{}", time.as_f64()),
    }
}
