//! Writing text, tables and small charts to a terminal, where users' text must stay text.

use std::io::Write;

use fitstream_core::model::wording::is_active;
use fitstream_io::error::{Error, Result};
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The widest that a post or a label is printed.
pub const TEXT_WIDTH: usize = 110;
const CHART_WIDTH: usize = 48;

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

/// Columns under a heading each. A heading that starts with `>` aligns its column to the right.
/// A column without any value is left out. Every cell is made inert.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut lines = vec![headings.iter().map(|heading| heading.trim_start_matches('>').to_owned()).collect()];
    lines.extend(rows.into_iter().map(|row| row.iter().map(|cell| inert(cell)).collect::<Vec<_>>()));
    let mut text = vec![String::new(); lines.len()];
    for (column, heading) in headings.iter().enumerate() {
        if lines[1..].iter().all(|cells| cells[column].is_empty()) {
            continue;
        }
        let width = lines.iter().map(|cells| cells[column].width()).max().unwrap_or(0);
        for (line, cells) in text.iter_mut().zip(&lines) {
            let (cell, padding) = (&cells[column], " ".repeat(width - cells[column].width()));
            *line +=
                &if heading.starts_with('>') { format!("  {padding}{cell}") } else { format!("  {cell}{padding}") };
        }
    }
    text.iter().map(|line| line.trim_end()).filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}

/// Names and their values, one pair on a line. An empty value is left out, and the others are made inert.
pub fn facts<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let pairs = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    pairs.map(|(name, value)| format!("{name:<10} {}\n", inert(&value))).collect()
}

/// `text`, and after a blank line each, the tables that have rows.
pub fn with_tables(text: String, tables: &[String]) -> String {
    tables.iter().filter(|table| !table.is_empty()).fold(text, |text, table| text + "\n" + table)
}

/// A profile as a line of bars. Shares are drawn from 0 to 1, so that clusters can be compared.
pub fn sparkline(profile: &[f64], are_shares: bool) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let steps = profile.chunks(profile.len().div_ceil(CHART_WIDTH).max(1));
    let means: Vec<f64> = steps.map(|steps| steps.iter().sum::<f64>() / steps.len() as f64).collect();
    let start = if are_shares { (0.0, 1.0) } else { (f64::INFINITY, f64::NEG_INFINITY) };
    let (low, high) = means.iter().fold(start, |(low, high), &mean| (mean.min(low), mean.max(high)));
    let bar = |mean: f64| BARS[(((mean - low) / (high - low) * 7.0).round() as usize).min(7)];
    means.into_iter().map(|mean| if mean.is_finite() { bar(mean) } else { ' ' }).collect()
}

/// JSON in which nothing is left that a terminal would act on: serde escapes only the C0 controls.
pub fn json(value: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("results are plain data");
    let mut safe = String::with_capacity(json.len() + 1);
    for it in json.chars().chain(['\n']) {
        if it < '\x7f' || inert(it.encode_utf8(&mut [0; 4])).starts_with(it) {
            safe.push(it);
        } else {
            safe += &format!("\\u{:04x}", u32::from(it));
        }
    }
    safe
}
