//! Numbers with a decimal point or comma, and with thousands set apart.

use super::Reading;
use crate::model::named_enum;

named_enum! {
    /// The mark before a number's fraction.
    pub enum Decimal { Point = "point", Comma = "comma" }
}

/// These set thousands apart under either convention.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];
const LONGEST: usize = 64;

/// `None` unless the text is a finite number.
pub fn read_number(text: &str) -> Option<Reading<Decimal, f64>> {
    if let Ok(number) = text.parse::<f64>() {
        match text.bytes().rposition(|byte| byte == b'.') {
            _ if !number.is_finite() => return None,
            None => return Some(Reading::Plain(number)),
            // The point may set thousands apart.
            Some(point) if point <= "-999".len() && text.len() - point == ".000".len() => {}
            Some(_) => return Some(Reading::Only(Decimal::Point, number)),
        }
    }
    // The sign stands before or after a currency.
    let text = text.trim_matches(CURRENCIES).trim();
    let (sign, digits) = match text.strip_prefix(['-', '−']) {
        Some(digits) => (-1.0, digits),
        None => (1.0, text.strip_prefix('+').unwrap_or(text)),
    };
    let digits = digits.trim_start_matches(CURRENCIES).trim();
    if digits.starts_with(['-', '+']) {
        return None;
    }
    let read = |mark, thousands| read_with(digits, mark, thousands).map(|number| sign * number);
    Reading::of([(Decimal::Point, read('.', ',')), (Decimal::Comma, read(',', '.'))])
}

fn read_with(text: &str, mark: char, thousands: char) -> Option<f64> {
    if text.len() >= LONGEST {
        return None;
    }
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let (mut plain, mut length) = ([0; LONGEST], 0);
    let mut append = |part: &str| {
        plain[length..length + part.len()].copy_from_slice(part.as_bytes());
        length += part.len();
    };
    let mut groups = whole.split(|it| it == thousands || SPACERS.contains(&it)).peekable();
    let first = groups.next()?;
    if groups.peek().is_some() && (!(1..=3).contains(&first.len()) || first.starts_with('0')) {
        return None;
    }
    append(first);
    while let Some(group) = groups.next() {
        // India groups by two, but for the last three digits.
        let is_lakh = group.len() == 2 && thousands == ',' && groups.peek().is_some();
        if group.len() != 3 && !is_lakh {
            return None;
        }
        append(group);
    }
    append(".");
    append(fraction);
    str::from_utf8(&plain[..length]).ok()?.parse().ok().filter(|number: &f64| number.is_finite())
}

#[cfg(test)]
mod tests {
    use super::Decimal::{Comma, Point};
    use super::*;

    #[test]
    fn a_spelling_shows_its_convention_where_it_can() {
        assert_eq!(read_number("-12"), Some(Reading::Plain(-12.0)));
        assert_eq!(read_number("1\u{202f}234"), Some(Reading::Plain(1234.0)));
        for (text, number) in [("0.173", 0.173), ("1,234.5", 1234.5), ("$1,234,567", 1234567.0), ("1'234.50", 1234.5)] {
            assert_eq!(read_number(text), Some(Reading::Only(Point, number)), "{text}");
        }
        for (text, number) in [("0,173", 0.173), ("−1.234,5", -1234.5), ("1234,567", 1234.567), ("1,5E-3", 0.0015)] {
            assert_eq!(read_number(text), Some(Reading::Only(Comma, number)), "{text}");
        }
        assert_eq!(read_number("1,234"), Some(Reading::Either([(Point, 1234.0), (Comma, 1.234)])));
        assert_eq!(read_number("1.234"), Some(Reading::Either([(Point, 1.234), (Comma, 1234.0)])));
    }

    #[test]
    fn a_number_has_one_sign_on_either_side_of_its_currency() {
        for text in ["-$1,234.5", "$-1,234.5", "€ −1,234.5"] {
            assert_eq!(read_number(text), Some(Reading::Only(Point, -1234.5)), "{text}");
        }
        for text in ["--2", "−-2", "-$-2", "+-2"] {
            assert_eq!(read_number(text), None, "{text}");
        }
    }

    #[test]
    fn a_padded_number_is_read_with_any_count_of_decimals() {
        for text in ["5.25", "5.250", "5.2500"] {
            assert_eq!(read_number(&format!("{text:0>80}")), Some(Reading::Only(Point, 5.25)), "{text}");
        }
    }

    #[test]
    fn near_numbers_are_not_numbers() {
        for text in ["", ".", "inf", "1e999", "1,2,3", "1.2.2024", "12 34", "5 kWh", "1,23.4", "10:30"] {
            assert_eq!(read_number(text), None, "{text}");
        }
    }
}
