//! Times that are written as one number.

use jiff::civil::DateTime;

use crate::model::Time;
use crate::record::Stamp;

/// 1973 in seconds. Smaller numbers are counters, years or a spreadsheet's days.
const SMALLEST: i128 = 100_000_000;

/// Seconds to nanoseconds since 1970, told apart by size, or a date's digits run together.
pub fn from_epoch(number: i128) -> Option<Stamp> {
    let micros = match number {
        19_000_101..21_000_000 => return run_together(number * 1_000_000),
        190_001_010_000..210_000_000_000 => return run_together(number * 100),
        19_000_101_000_000..21_000_000_000_000 => return run_together(number),
        ..SMALLEST => return None,
        SMALLEST..100_000_000_000 => number * 1_000_000,
        100_000_000_000..100_000_000_000_000 => number * 1000,
        100_000_000_000_000..100_000_000_000_000_000 => number,
        _ => number / 1000,
    };
    Some(Time::from_micros(micros.try_into().ok()?)).filter(|time| time.is_plausible()).map(Stamp::Instant)
}

pub fn from_fractional_epoch(number: f64) -> Option<Stamp> {
    if number.fract() == 0.0 {
        return from_epoch(number as i128);
    }
    let micros_in_unit = if number < 1e11 { 1e6 } else { 1e3 };
    match from_epoch(number as i128)? {
        Stamp::Instant(whole) if number < 1e14 => {
            Some(Stamp::Instant(Time::from_micros(whole.micros() + (number.fract() * micros_in_unit).round() as i64)))
        }
        whole => Some(whole),
    }
}

/// A spreadsheet's days since 1899-12-30, to the nearest second.
pub fn from_day_number(days: f64) -> Option<Stamp> {
    let since = jiff::SignedDuration::from_secs((days * 86_400.0).round() as i64);
    let local = DateTime::new(1899, 12, 30, 0, 0, 0, 0).ok()?.checked_add(since).ok()?;
    (days > 0.0).then_some(Stamp::Local(local))
}

/// A number as text. `1.70929E+12` is refused: it has been rounded to hours.
pub(super) fn from_epoch_text(text: &str) -> Option<Stamp> {
    if let Ok(whole) = text.parse() {
        return from_epoch(whole);
    }
    let is_rounded = text.find(['e', 'E']).is_some_and(|mantissa| mantissa < "1.70929000".len());
    text.parse().ok().filter(|_| !is_rounded).and_then(from_fractional_epoch)
}

/// `YYYYMMDDhhmmss`
fn run_together(digits: i128) -> Option<Stamp> {
    let pair = |from_right: u32| (digits / 100i128.pow(from_right) % 100) as i8;
    let year = (digits / 100i128.pow(5)) as i16;
    DateTime::new(year, pair(4), pair(3), pair(2), pair(1), pair(0), 0).ok().map(Stamp::Local)
}
