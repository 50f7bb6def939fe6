//! The names of a table's columns: from one row, from several, or from the settings.

use fitstream_core::kinds::series::unit_in;
use fitstream_core::model::wording::assignment;
use fitstream_core::model::{StatedUnit, Value, words};
use fitstream_core::record::json::utf8;
use fitstream_core::record::spelling::{is_clock, is_no_value, read_number, read_time};
use itertools::Itertools;

use super::{Dialect, Header, MAX_COLUMNS, Start};
use crate::source::SourceSettings;

const MOST_HEADER_ROWS: usize = 5;
const TITLE_ROWS_READ: usize = 40;
/// The field in which each row gets the unit that a title states.
const TITLE_UNIT: &str = "Title unit";
const UNIT_LABELS: &[&str] = &["unit", "units", "uom", "unite", "unité", "einheit", "eenheid", "unidad"];

pub struct Heading {
    pub header: Header,
    /// Where the rows of data begin, in bytes.
    pub body_at: usize,
    pub rows: usize,
}

struct Row {
    cells: Vec<String>,
    end: usize,
}

#[derive(Clone, Copy, PartialEq, derive_more::Display)]
enum Cell {
    #[display("empty")]
    Empty,
    #[display("a time")]
    Time,
    #[display("a number")]
    Number,
    #[display("text")]
    Text,
}

impl Cell {
    fn of(text: &str) -> Self {
        match text {
            _ if is_no_value(text) => Self::Empty,
            _ if read_time(text).is_some() || is_clock(text) => Self::Time,
            _ if read_number(text).is_some() => Self::Number,
            _ => Self::Text,
        }
    }
}

impl Row {
    fn sorts(&self) -> impl Iterator<Item = Cell> {
        self.cells.iter().map(|cell| Cell::of(cell))
    }

    fn filled(&self) -> impl Iterator<Item = &String> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }

    /// Whether it cannot name the columns by itself.
    fn is_a_level(&self) -> bool {
        !self.filled().all_unique()
            || self.cells.iter().skip(1).tuple_windows().any(|(a, b)| a.is_empty() && !b.is_empty())
    }
}

/// The rows that are not blank, from `start` on. Unless `head` is `all` of the file, its last row may be cut short.
fn rows(head: &[u8], mut start: usize, all: bool, dialect: Dialect) -> impl Iterator<Item = Result<Row, String>> {
    let lines = std::iter::from_fn(move || {
        let rest = head.get(start..).filter(|rest| !rest.is_empty())?;
        let end = dialect.row_end(rest, true).or(all.then_some(rest.len()))?;
        start += end + 1;
        Some((&rest[..end], start))
    });
    lines.filter(move |(row, _)| !dialect.is_blank(row)).map(move |(row, end)| {
        let text = utf8(row).map_err(|it| it.detail)?.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\u{1a}']);
        Ok(Row { cells: dialect.cells(text).take(MAX_COLUMNS + 1).map(Into::into).collect(), end })
    })
}

impl Heading {
    /// Only a table `of_numbers` may have several header rows. `None` if it has no row at all.
    pub fn of(
        head: &[u8],
        all: bool,
        start: Start,
        settings: &SourceSettings,
        of_numbers: bool,
    ) -> Result<Option<Self>, String> {
        let Start { dialect, header_at } = start;
        let mut below = rows(head, header_at, all, dialect);
        let Some(first) = below.next().transpose()? else { return Ok(None) };
        if let Some(names) = &settings.columns {
            let is_a_header =
                settings.header_line.is_some() || first.cells.iter().zip(names).all(|(a, b)| Value::same_name(a, b));
            let body_at = if is_a_header { first.end } else { header_at };
            return Ok(Some(Self { header: Header::new(names.clone(), dialect)?, body_at, rows: 0 }));
        }
        let wanted = settings.header_rows.map(|rows| usize::from(rows.get()));
        let below = below.take(wanted.unwrap_or(0) + MOST_HEADER_ROWS).map_while(Result::ok).collect_vec();
        let is_data = first.sorts().any(|it| it == Cell::Time)
            && below.first().is_some_and(|next| next.sorts().eq(first.sorts()));
        if is_data && settings.header_line.is_none() && wanted.is_none() {
            return Err(no_header(&first, of_numbers));
        }
        let mut titles =
            rows(&head[..header_at], 0, true, dialect).filter_map(Result::ok).tail(TITLE_ROWS_READ).collect_vec();
        let more = wanted.map_or_else(
            || if of_numbers { further_rows(&first, &below) } else { 0 },
            |rows| below.len().min(rows - 1),
        );
        let (mut levels, mut below) = (vec![first], below.into_iter());
        levels.extend(below.by_ref().take(more));
        let (body_at, data) = (levels[more].end, below.next());
        let mut names = joined(&levels, data.as_ref());
        while of_numbers
            && wanted.is_none()
            && levels.len() < MOST_HEADER_ROWS
            && !names.iter().filter(|it| !it.is_empty()).all_unique()
        {
            let Some(above) = titles.pop_if(|row| row.filled().count() > 1) else { break };
            levels.insert(0, above);
            names = joined(&levels, data.as_ref());
        }
        let mut header = Header::new(names, dialect)?;
        header.constants.extend(
            unit_among(&titles).filter(|_| of_numbers).map(|unit| (TITLE_UNIT.to_owned(), format!("({unit})"))),
        );
        Ok(Some(Self { header, body_at, rows: levels.len() }))
    }
}

/// How many rows below the first belong to the header: those above the first time, if they look like a header's.
fn further_rows(first: &Row, below: &[Row]) -> usize {
    let is_time = |cell: &String| Cell::of(cell) == Cell::Time && (cell.len() == 8 || read_number(cell).is_none());
    let has_a_time =
        |row: &Row| row.cells.iter().any(is_time) || row.cells.first().is_some_and(|it| Cell::of(it) == Cell::Time);
    let more = &below[..below.iter().position(has_a_time).unwrap_or(0)];
    let is_of_units = |row: &Row| row.filled().any(|cell| StatedUnit::named(bare(cell)).is_some());
    // pandas names its index in a row of its own.
    let names_the_index = more.len() > 1 && more[more.len() - 1].filled().count() == 1;
    let has_values = |row: &Row| row.cells.iter().any(|cell| read_number(cell).is_some() && cell.contains(['.', ',']));
    let is_a_header = names_the_index
        || first.is_a_level()
        || more.iter().any(|row| is_of_units(row) || (row.is_a_level() && row.cells.len() > 2));
    let is_a_repeat = |row: &Row| row.cells == first.cells;
    let starts_with_a_value =
        more.first().is_some_and(|row| row.sorts().any(|it| it == Cell::Number)) && more.len() == 1;
    if is_a_header && !starts_with_a_value && !more.iter().any(|row| has_values(row) || is_a_repeat(row)) {
        more.len()
    } else {
        0
    }
}

/// `Close (AAA)` for `Close` above `AAA`. A merged cell has its text in the first of its columns.
fn joined(levels: &[Row], data: Option<&Row>) -> Vec<String> {
    let [.., last] = levels else { return Vec::new() };
    if levels.len() == 1 {
        return last.cells.clone();
    }
    let is_time = |at: usize, may_be_a_number: bool| {
        let cell = data.and_then(|row| row.cells.get(at));
        cell.is_some_and(|cell| Cell::of(cell) == Cell::Time && (may_be_a_number || read_number(cell).is_none()))
    };
    // A meter's number may pass for an epoch time.
    let has_a_written_time = (0..last.cells.len().max(2)).any(|at| is_time(at, false));
    let mut merged = vec![""; levels.len()];
    let name = |at: usize| {
        let cells = levels.iter().map(|row| row.cells.get(at).map_or("", |cell| bare(cell))).collect_vec();
        let is_a_time = is_time(at, at == 0 && !has_a_written_time);
        let lowest = cells.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0);
        for (level, (kept, &cell)) in merged.iter_mut().zip(&cells).enumerate() {
            *kept = if cell.is_empty() && level < lowest { *kept } else { cell };
        }
        let parts = merged
            .iter()
            .copied()
            .filter(|part| !part.is_empty() && !part.starts_with("Unnamed:"))
            .unique()
            .collect_vec();
        if is_a_time {
            merged.fill("");
            return name_of_a_time(&parts);
        }
        match parts[..] {
            [] => String::new(),
            [name, unit] if StatedUnit::named(unit).is_some_and(|unit| unit_in(name) == Some(unit)) => name.to_owned(),
            [one] => one.to_owned(),
            [top, ref rest @ ..] => format!("{top} ({})", rest.join(" ")),
        }
    };
    (0..levels.iter().map(|row| row.cells.len()).max().unwrap_or(0)).map(name).collect()
}

/// `kWh` for `[kWh]`, and nothing for the dash of a column without a unit.
fn bare(cell: &str) -> &str {
    let inside =
        [('(', ')'), ('[', ']')].iter().find_map(|&(open, close)| cell.strip_prefix(open)?.strip_suffix(close));
    Some(inside.unwrap_or(cell)).filter(|&cell| cell != "-").unwrap_or_default()
}

/// Above a time, a cell may name its own row of the header instead, as `Ticker` does.
fn name_of_a_time(parts: &[&str]) -> String {
    let says = |part: &str, said: &[&str]| said.iter().any(|word| part.to_lowercase().contains(word));
    let name = parts
        .iter()
        .find(|part| says(part, &["time", "date", "start", "end", "zeit", "datum", "hour"]))
        .unwrap_or(&"Time");
    let zone =
        parts.iter().find(|part| part != &name && ["utc", "gmt"].iter().any(|zone| part.eq_ignore_ascii_case(zone)));
    zone.map_or_else(|| (*name).to_owned(), |zone| format!("{name} ({zone})"))
}

/// The one unit that titles state: as in `Values in Wh` or `UOM: kWh`, or beside or below such a label.
fn unit_among(titles: &[Row]) -> Option<StatedUnit> {
    let cells = titles
        .iter()
        .enumerate()
        .flat_map(|(line, row)| row.cells.iter().enumerate().map(move |(at, cell)| (line, at, cell)));
    let stated = cells.filter_map(|(line, at, cell)| {
        let (label, value) = cell.split_once([':', '=']).unwrap_or((cell, ""));
        let label = words(label);
        if let [.., before, unit] = &label[..]
            && before.lower == "in"
            && value.is_empty()
            && titles[line].filled().count() == 1
        {
            return StatedUnit::named(&unit.lower);
        }
        label.iter().any(|word| UNIT_LABELS.contains(&&*word.lower)).then_some(())?;
        let beside = [titles[line].cells.get(at + 1), titles.get(line + 1).and_then(|row| row.cells.get(at))];
        let is_a_price = label.iter().any(|word| ["price", "cost", "rate"].contains(&&*word.lower));
        std::iter::once(value)
            .chain(beside.into_iter().flatten().map(String::as_str))
            .find_map(StatedUnit::named)
            .filter(|_| !is_a_price)
    });
    stated.into_iter().all_equal_value().ok()
}

/// The message for a first row of data, with names that suit its cells.
fn no_header(row: &Row, of_numbers: bool) -> String {
    let (sorts, mut names) =
        (row.sorts().collect_vec(), (1..=row.cells.len()).map(|at| format!("column_{at}")).collect_vec());
    let of_sort = |sort| sorts.iter().positions(move |&it| it == sort);
    let time = of_sort(Cell::Time)
        .min_by_key(|&at| (is_clock(&row.cells[at]), read_number(&row.cells[at]).is_some(), row.cells[at].len() > 16));
    let clock = of_sort(Cell::Time).find(|&at| is_clock(&row.cells[at]));
    let subject = match of_numbers {
        true => of_sort(Cell::Number).rev().max_by_key(|&at| row.cells[at].contains(['.', ','])),
        false => of_sort(Cell::Text).max_by_key(|&at| row.cells[at].len()),
    };
    let is_free = |at: &usize| ![time, clock, subject].contains(&Some(*at));
    let id = (0..row.cells.len()).filter(is_free).find(|&at| !of_numbers || sorts[at] == Cell::Text || Some(at) < time);
    let roles = [
        (id, "id"),
        (time, if clock.is_some() { "date" } else { "time" }),
        (clock, "time"),
        (subject, if of_numbers { "value" } else { "text" }),
    ];
    roles.into_iter().filter_map(|(at, role)| Some((at?, role))).for_each(|(at, role)| role.clone_into(&mut names[at]));
    // A day's readings side by side are numbered, as a header would have them.
    let numbers = sorts.iter().positions(|&it| it == Cell::Number).filter(|&at| Some(at) > time).collect_vec();
    if of_numbers && [24, 48, 96].contains(&numbers.len()) {
        numbers.iter().zip(1..).for_each(|(&at, number)| names[at] = format!("{number}"));
    }
    let (found, columns) = (sorts.iter().take(20).join(", "), assignment("source.columns", &names.join(",")));
    format!("the first row is data ({found}), so the table has no header; name its columns, as in {columns}")
}
