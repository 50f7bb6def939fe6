//! Where cells and rows end.
//!
//! Quoting follows RFC 4180, but a quote that is never properly closed is plain text. So a post that
//! begins with a quotation mark does not swallow the rows below it.
//!
//! That is why the `csv` crate is not used. It reads such a cell on to the next quote or the end of the file, turns
//! `"a" b` into `a b`, and reports neither. It also splits a quoted cell that follows a space. And its one pass would
//! fall to the reading thread: 77 ns for a row with a post, where finding the row's end takes 20.

use std::borrow::Cow;

use fitstream_core::record::Delimiter;
use memchr::{memchr, memchr2};

#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    pub delimiter: Delimiter,
    /// A line feed, or a carriage return where that stands alone.
    pub newline: u8,
}

enum Quoting {
    /// The places of the two quotes, and of the delimiter or line break that follows.
    Closed {
        open: usize,
        close: usize,
        end: usize,
    },
    /// The bytes end before that can be told.
    Undecided,
    None,
}

struct Cells<'a> {
    dialect: Dialect,
    rest: Option<&'a str>,
}

impl<'a> Iterator for Cells<'a> {
    type Item = Cow<'a, str>;

    // To hand a cell back through memory takes as long as to find it.
    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let text = self.rest?;
        let (cell, end) = match self.dialect.quoting(text.as_bytes(), true) {
            Quoting::Closed { open, close, end } => (unescaped(&text[open + 1..close]), end),
            _ => {
                let end = memchr(self.dialect.delimiter.byte(), text.as_bytes()).unwrap_or(text.len());
                (text[..end].trim_ascii().into(), end)
            }
        };
        self.rest = text.get(end + 1..);
        Some(cell)
    }
}

impl Dialect {
    /// The place of the line break that ends the first row. `None` if the bytes end before it.
    /// Unless they are `all` there will be, an open quote may yet be closed.
    pub fn row_end(self, bytes: &[u8], all: bool) -> Option<usize> {
        let mut at = memchr2(self.newline, b'"', bytes)?;
        if bytes[at] == self.newline {
            return Some(at);
        }
        at = 0;
        loop {
            at += match self.quoting(&bytes[at..], all) {
                Quoting::Closed { end, .. } => end,
                Quoting::Undecided => return None,
                Quoting::None => memchr2(self.newline, self.delimiter.byte(), &bytes[at..])?,
            };
            if *bytes.get(at)? == self.newline {
                return Some(at);
            }
            at += 1;
        }
    }

    /// The cells of one row, without their quotes and the spaces around them.
    pub fn cells(self, row: &str) -> impl Iterator<Item = Cow<'_, str>> {
        Cells { dialect: self, rest: Some(row) }
    }

    /// Whether a row holds nothing but delimiters, as a spreadsheet's empty rows do.
    pub fn is_blank(self, row: &[u8]) -> bool {
        row.iter().all(|&byte| byte == self.delimiter.byte() || byte == b'"' || byte.is_ascii_whitespace())
    }

    /// How the cell at the start of `bytes` is quoted. `="007"` is how exports guard leading zeros.
    #[inline]
    fn quoting(self, bytes: &[u8], all: bool) -> Quoting {
        let spaces = bytes.iter().take_while(|&&byte| byte == b' ').count();
        match bytes[spaces..] {
            [b'"', ..] => self.closing(bytes, spaces, all),
            [b'=', b'"', ..] => self.closing(bytes, spaces + 1, all),
            _ => Quoting::None,
        }
    }

    fn closing(self, bytes: &[u8], open: usize, all: bool) -> Quoting {
        let mut close = open + 1;
        loop {
            let Some(ahead) = memchr(b'"', &bytes[close..]) else {
                return if all { Quoting::None } else { Quoting::Undecided };
            };
            close += ahead;
            if bytes.get(close + 1) != Some(&b'"') {
                break;
            }
            close += 2;
        }
        let is_padding = |&&byte: &&u8| byte == b' ' || (byte == b'\r' && byte != self.newline);
        let end = close + 1 + bytes[close + 1..].iter().take_while(is_padding).count();
        match bytes.get(end) {
            None if !all => Quoting::Undecided,
            Some(&next) if next != self.delimiter.byte() && next != self.newline => Quoting::None,
            _ if self.spans_rows(&bytes[open..close]) => Quoting::None,
            _ => Quoting::Closed { open, close, end },
        }
    }

    /// Most TSV has no quoting, so two stray quotes can face each other across whole rows.
    fn spans_rows(self, inside: &[u8]) -> bool {
        self.delimiter == Delimiter::Tab && memchr(self.newline, inside).is_some_and(|at| inside[at..].contains(&b'\t'))
    }
}

fn unescaped(inside: &str) -> Cow<'_, str> {
    match memchr2(b'"', b'\r', inside.as_bytes()) {
        Some(_) => inside.replace("\"\"", "\"").replace("\r\n", "\n").into(),
        None => inside.into(),
    }
}
