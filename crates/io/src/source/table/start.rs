//! Finding a table's delimiter and its header, below any title rows.

use std::cmp::Reverse;

use fitstream_core::record::spelling::{read_number, read_time};
use itertools::Itertools;

use super::{Delimiter, Dialect, MAX_COLUMNS};
use crate::source::SourceSettings;

pub const ROWS_SAMPLED: usize = 200;
/// This many rows of data in a row are the table's body, and no header comes after them.
const BODY_ROWS: usize = 3;

#[derive(Clone, Copy)]
pub struct Start {
    pub dialect: Dialect,
    /// Where the header begins, in bytes. Without one, that is the first row.
    pub header_at: usize,
}

/// What one row looks like under one delimiter.
struct Shape {
    start: usize,
    cells: usize,
    /// Up to the last cell that is not empty.
    width: usize,
    filled: usize,
    /// Cells that are numbers or times, which names seldom are.
    typed: usize,
    has_other_delimiters: bool,
}

impl Start {
    /// `head` is the start of the file, or `all` of it. `None` if it has no row.
    pub fn of(head: &[u8], all: bool, newline: u8, settings: &SourceSettings) -> Option<Self> {
        let lines_above = settings.header_line.map_or(0, |line| line.get() as usize - 1);
        let top = head.split_inclusive(|&byte| byte == newline).take(lines_above).map(<[u8]>::len).sum();
        // Under this lone name, commas belong to the posts.
        let first_line = head[top..].split(|&byte| byte == newline).next().unwrap_or_default();
        let has_one_column = settings
            .columns
            .as_ref()
            .map_or(first_line.trim_ascii().eq_ignore_ascii_case(b"text"), |names| names.len() == 1);
        if settings.delimiter.is_none() && has_one_column {
            return Some(Self { dialect: Dialect { delimiter: Delimiter::Tab, newline }, header_at: top });
        }
        let delimiters = settings.delimiter.as_ref().map_or(Delimiter::ALL, std::slice::from_ref);
        let readings = delimiters.iter().filter_map(|&delimiter| {
            let dialect = Dialect { delimiter, newline };
            let rows = shapes(head, top, all, dialect);
            let header =
                if settings.header_line.is_some() || settings.columns.is_some() { 0 } else { header_among(&rows) };
            let layout = Self { dialect, header_at: rows.get(header)?.start };
            let named =
                settings.columns.as_ref().map(|names| rows.iter().filter(|row| row.width == names.len()).count());
            Some(((named, fit(&rows, header)), layout))
        });
        readings.min_by_key(|&(fit, _)| Reverse(fit)).map(|(_, layout)| layout)
    }
}

fn shapes(head: &[u8], mut start: usize, all: bool, dialect: Dialect) -> Vec<Shape> {
    let mut shapes = Vec::new();
    while shapes.len() < ROWS_SAMPLED && start < head.len() {
        let rest = &head[start..];
        let Some(end) = dialect.row_end(rest, true).or(all.then_some(rest.len())) else { break };
        if !dialect.is_blank(&rest[..end]) {
            let mut shape = Shape { start, cells: 0, width: 0, filled: 0, typed: 0, has_other_delimiters: false };
            for cell in dialect.cells(&String::from_utf8_lossy(&rest[..end])).take(MAX_COLUMNS + 1) {
                shape.cells += 1;
                if !cell.is_empty() {
                    (shape.width, shape.filled) = (shape.cells, shape.filled + 1);
                    shape.typed += usize::from(read_number(&cell).is_some() || read_time(&cell).is_some());
                    shape.has_other_delimiters |= cell.contains([',', ';', '\t', '|']);
                }
            }
            shapes.push(shape);
        }
        start += end + 1;
    }
    shapes
}

/// The first row that is as wide as the data. Where the data has numbers or times, a row without any
/// is better, and better still if it has just the data's width and no gaps.
fn header_among(rows: &[Shape]) -> usize {
    let widths = rows[rows.len() / 2..].iter().map(|row| row.width).sorted_unstable().collect_vec();
    let Some(&width) = widths.get(widths.len() / 2) else { return 0 };
    let is_wide = |row: &Shape| row.width >= width && row.filled * 2 >= row.width && row.filled >= width.min(2);
    let first = rows.iter().position(is_wide).unwrap_or(0);
    if rows.iter().filter(|row| row.typed > 0).count() * 2 < rows.len() - first {
        return first;
    }
    let cells = rows[rows.len() / 2].cells;
    let ends_in_a_sparse_column = rows[first].width > width && rows[first].cells == cells;
    if ends_in_a_sparse_column && rows[first].typed == 0 && rows.get(first + 1).is_some_and(|it| it.width == width) {
        return first;
    }
    let is_data = |row: &Shape| row.typed > 0 && row.width >= width && row.cells == cells;
    let body = rows.windows(BODY_ROWS).position(|run| run.iter().all(is_data)).unwrap_or(rows.len() - 1);
    let names = (first..body).filter(|&at| rows[at].typed == 0 && is_wide(&rows[at]));
    names.min_by_key(|&at| (rows[at].width != width, rows[at].filled < rows[at].width)).unwrap_or_else(|| {
        // Either the names are numbers or dates themselves, or the rows have outgrown their header.
        let is_like_next = rows.get(first + 1).is_some_and(|next| next.typed == rows[first].typed);
        let above = first.checked_sub(1).filter(|&above| rows[above].typed == 0 && rows[above].filled > 1);
        above.filter(|_| is_like_next).unwrap_or(first)
    })
}

/// How well a delimiter explains the rows. More is better.
fn fit(rows: &[Shape], header: usize) -> (bool, bool, Reverse<usize>, Reverse<usize>) {
    let (names, below) = (&rows[header], &rows[header + 1..]);
    let splits = names.cells > 1 && below.iter().filter(|row| row.cells > 1).count() * 2 >= below.len();
    let is_split_by_another = |row: &Shape| row.cells == 1 && row.has_other_delimiters;
    let is_clean = !names.has_other_delimiters && !below.iter().take(2 * BODY_ROWS).any(is_split_by_another);
    let matching = below.iter().filter(|row| (names.width..=names.cells + 1).contains(&row.cells)).count();
    (splits, is_clean, Reverse(rows.len() - matching), Reverse(header))
}
