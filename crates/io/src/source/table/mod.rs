//! CSV and its kin. The reading thread only finds where rows end. Cells are split while decoding, on
//! all threads, and borrow from the row.

mod cells;
mod layout;

use std::borrow::Cow;

pub use cells::Dialect;
use fitstream_core::model::{Reject, RejectReason, Value};
use fitstream_core::record::Delimiter;
use fitstream_core::record::json::utf8;
pub use layout::{Layout, ROWS_SAMPLED};

/// Above what a spreadsheet holds.
pub const MAX_COLUMNS: usize = 20_000;

pub struct Header {
    pub dialect: Dialect,
    pub names: Vec<String>,
}

impl Header {
    pub fn new(row: &[u8], dialect: Dialect) -> Result<Self, String> {
        let mut names: Vec<_> = dialect.cells(utf8(row).map_err(|it| it.detail)?).take(MAX_COLUMNS + 1).collect();
        if names.len() > MAX_COLUMNS {
            return Err(format!("the header is over the limit of {MAX_COLUMNS} columns"));
        }
        while names.pop_if(|name| name.is_empty()).is_some() {}
        let name = |(at, name): (usize, &Cow<str>)| match name.split_whitespace().collect::<Vec<_>>() {
            words if words.is_empty() => format!("column_{}", at + 1),
            words => words.join(" "),
        };
        Ok(Self { dialect, names: names.iter().enumerate().map(name).collect() })
    }

    /// A row's cells under their names. Spreadsheets leave out empty cells at the end.
    pub fn fields<'a>(&'a self, row: &'a [u8]) -> Result<Value<'a>, Reject> {
        let (mut cells, width) = (self.dialect.cells(utf8(row)?), self.names.len());
        let mut fields = Vec::with_capacity(width);
        let named = |(name, cell): (&'a String, _)| (Cow::Borrowed(name.as_str()), Value::Text(cell));
        fields.extend(self.names.iter().zip(&mut cells).map(named));
        let surplus = cells.enumerate().filter(|(_, cell)| !cell.is_empty()).last().map_or(0, |(at, _)| at + 1);
        if surplus > 0 || (fields.len() == 1 && width > 2) {
            let (count, delimiter) = (fields.len() + surplus, self.dialect.delimiter);
            let detail = format!(
                "the header has {width} cells and this row {count}; a cell with a {delimiter} or a line break needs quotes"
            );
            return Err(Reject::new(RejectReason::Malformed, detail));
        }
        fields.extend(self.names[fields.len()..].iter().map(|name| named((name, Cow::Borrowed("")))));
        Ok(Value::Object(fields))
    }
}
