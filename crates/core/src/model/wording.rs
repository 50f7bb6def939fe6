//! How counts, shares and rows are written, in the terminal and in reports alike.

use std::borrow::Cow;

use super::{KindName, Span};

/// `1234567` as `1,234,567`.
pub fn grouped(count: impl TryInto<u64>) -> String {
    let digits = count.try_into().unwrap_or(0).to_string();
    digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}

/// `1 post`, `1,200 posts`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = grouped(count);
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// A part of nothing is 0.
pub fn share(part: i64, whole: i64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// With a tenth near either end, so that `0%` means none and `100%` means all.
pub fn percent(share: f64) -> String {
    match 100.0 * share {
        it if it > 0.0 && it < 0.05 => "<0.1%".to_owned(),
        it if (99.95..100.0).contains(&it) => ">99.9%".to_owned(),
        it if it > 0.0 && it < 9.95 || (99.5..99.95).contains(&it) => format!("{it:.1}%"),
        it => format!("{it:.0}%"),
    }
}

/// With a tenth while that matters, and with two digits of a small number.
pub fn figure(value: f64) -> String {
    let sign = if value <= -0.0005 { "−" } else { "" };
    match value.abs() {
        it if (0.0005..0.0995).contains(&it) => format!("{sign}{it:.3}"),
        it if (0.0995..0.995).contains(&it) => format!("{sign}{it:.2}"),
        it if it < 99.95 => format!("{sign}{it:.1}"),
        it => format!("{sign}{}", grouped(it.round() as u64)),
    }
}

/// A sum of money, without its sign: `£1,200`, or `12.50 CHF`.
pub fn money(sum: f64, currency: Option<&str>) -> String {
    let digits = if sum.abs() < 99.995 { format!("{:.2}", sum.abs()) } else { grouped(sum.abs().round() as u64) };
    match currency {
        None => digits,
        Some(code) if code.ends_with(char::is_alphabetic) => format!("{digits} {code}"),
        Some(symbol) => format!("{symbol}{digits}"),
    }
}

/// Hours since midnight as a time of day, to the quarter of an hour.
pub fn clock(hours: f64) -> String {
    let quarters = ((4.0 * hours).round() as i64).rem_euclid(4 * 24);
    format!("{:02}:{:02}", quarters / 4, quarters % 4 * 15)
}

/// In the largest unit that it is a whole number of. A day of a clock change is a day all the same.
pub fn length(span: Span) -> String {
    let seconds = span.micros() / Span::SECOND.micros();
    let units = [(86_400, 3600, "day"), (3600, 0, "hour"), (60, 0, "minute")];
    let fits = |&(unit, slack, _): &(i64, i64, &str)| seconds + slack >= unit && (seconds + slack) % unit <= 2 * slack;
    let (unit, slack, noun) = units.into_iter().find(fits).unwrap_or((1, 0, "second"));
    counted((seconds + slack) / unit, noun)
}

/// The text, or its first `bytes` and an ellipsis.
pub fn abridged(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]).into() }
}

/// Whether a character acts on the display, or turns the text after it around, instead of being shown.
pub fn is_active(it: char) -> bool {
    it.is_control() || matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// What a kind calls a row, a cluster and a feature value.
#[derive(Clone, Copy)]
pub struct Nouns {
    pub row: &'static str,
    pub cluster: &'static str,
    pub value: &'static str,
}

impl Nouns {
    pub fn of(kind: KindName) -> Self {
        let (row, cluster, value) = match kind {
            KindName::Posts => ("post", "topic", "word"),
            KindName::Meters => ("meter-day", "schedule", "slot state"),
            KindName::Prices => ("ticker", "cluster", "large move"),
            KindName::Records => ("record", "cluster", "value"),
        };
        Self { row, cluster, value }
    }
}

/// A setting as it is typed after `--set`, in a shell's quotes if it needs them.
pub fn assignment(key: &str, value: &str) -> String {
    let plain = format!("{key}={value}");
    let is_safe = plain.chars().all(|it| it.is_alphanumeric() || "._-:,=/".contains(it));
    if is_safe { plain } else { format!("'{}'", plain.replace('\'', "'\\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_none_is_0_percent_and_only_all_is_100() {
        let percents = [0, 1, 420, 997, 4_200, 9_960, 9_999, 10_000].map(|part| percent(share(part, 10_000)));
        assert_eq!(percents, ["0%", "<0.1%", "4.2%", "10%", "42%", "99.6%", ">99.9%", "100%"]);
    }
}
