//! CSV and its kin. The reading thread only finds where rows end. Cells are split while decoding, on
//! all threads, and borrow from the row.

mod cells;
mod heading;
mod start;

use std::borrow::Cow;

pub use cells::Dialect;
use fitstream_core::model::{Reject, RejectReason, Value};
use fitstream_core::record::json::utf8;
use fitstream_core::record::spelling::read_number;
use fitstream_core::record::{Delimiter, HeaderId};
pub use heading::Heading;
pub use start::{ROWS_SAMPLED, Start};

/// Above what a spreadsheet holds.
pub const MAX_COLUMNS: usize = 20_000;

pub struct Header {
    pub id: HeaderId,
    pub dialect: Dialect,
    /// A column with an empty name is left out.
    pub names: Vec<String>,
    /// What the lines above say of every row, as names and values.
    pub constants: Vec<(String, String)>,
    /// Whether cells that are no numbers may follow the last column.
    pub is_open_ended: bool,
}

impl Header {
    pub fn new(mut names: Vec<String>, dialect: Dialect) -> Result<Self, String> {
        if names.len() > MAX_COLUMNS {
            return Err(format!("the header is over the limit of {MAX_COLUMNS} columns"));
        }
        while names.pop_if(|name| name.is_empty()).is_some() {}
        let name = |(at, name): (usize, &String)| match name.split_whitespace().collect::<Vec<_>>() {
            words if words.is_empty() => format!("column_{}", at + 1),
            words => words.join(" "),
        };
        let names = names.iter().enumerate().map(name).collect();
        Ok(Self { id: HeaderId::unused(), dialect, names, constants: Vec::new(), is_open_ended: false })
    }

    /// A row's cells under their names. Spreadsheets leave out empty cells at the end.
    pub fn fields<'a>(&'a self, row: &'a [u8]) -> Result<Value<'a>, Reject> {
        let (mut cells, width) = (self.dialect.cells(utf8(row)?), self.names.len());
        let mut fields = Vec::with_capacity(width + self.constants.len());
        let named = |(name, cell): (&'a String, _)| (Cow::Borrowed(name.as_str()), Value::Text(cell));
        fields.extend(self.names.iter().zip(&mut cells).map(named));
        if self.is_open_ended {
            let is_number = |cell: &str| read_number(cell).is_some();
            let ends_early = fields.len() < width
                || fields.last().is_some_and(|(_, it)| it.as_str().is_some_and(|it| !it.is_empty() && !is_number(it)));
            if ends_early || cells.next().is_some_and(|cell| is_number(&cell)) {
                return Err(Reject::new(
                    RejectReason::Malformed,
                    "the row has not as many values as its heading's interval makes a day",
                ));
            }
            fields.retain(|(name, _)| !name.is_empty());
        } else {
            let surplus = cells.enumerate().filter(|(_, cell)| !cell.is_empty()).last().map_or(0, |(at, _)| at + 1);
            if surplus > 0 || (fields.len() == 1 && width > 2) {
                let (count, delimiter) = (fields.len() + surplus, self.dialect.delimiter);
                let detail = format!(
                    "the header has {width} cells and this row {count}; a cell with a {delimiter} or a line break needs quotes"
                );
                return Err(Reject::new(RejectReason::Malformed, detail));
            }
            fields.extend(self.names[fields.len()..].iter().map(|name| named((name, Cow::Borrowed("")))));
        }
        fields.extend(self.constants.iter().map(|(name, value)| named((name, Cow::Borrowed(value.as_str())))));
        Ok(Value::Object(fields))
    }
}
