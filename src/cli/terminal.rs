//! Writing to a terminal, where users' text must stay text.

use std::io::Write;

use fitstream_core::model::wording::is_active;
use fitstream_io::error::{Error, Result};
use unicode_width::UnicodeWidthChar;

/// Text on one line, with nothing left that a terminal would act on.
pub fn inert(text: &str) -> String {
    let safe = |it: char| match it {
        '\n' | '\r' | '\t' | '\u{2028}' | '\u{2029}' => ' ',
        _ if is_active(it) => '\u{fffd}',
        _ => it,
    };
    text.chars().map(safe).collect()
}

/// Inert text of at most `width` cells.
pub fn clipped(text: &str, width: usize) -> String {
    let text = inert(text).split_whitespace().collect::<Vec<_>>().join(" ");
    let mut used = 0;
    let overflow = text.char_indices().find(|(_, it)| {
        used += it.width().unwrap_or(0);
        used >= width
    });
    overflow.map_or_else(|| text.clone(), |(at, _)| format!("{}…", &text[..at]))
}

/// Writes a command's result. A closed pipe comes back as an error that ends the program quietly.
pub fn print(text: &str) -> Result<()> {
    let mut out = std::io::stdout().lock();
    out.write_all(text.as_bytes())
        .and_then(|()| out.flush())
        .map_err(|error| Error::io("write to standard output", error))
}
