//! Figures, times and users' text, as a page writes them.

use std::ops::Range;

use fitstream_core::kinds::posts::masked;
pub use fitstream_core::model::wording::{figure, length};
use fitstream_core::model::wording::{grouped, is_active, percent};
use fitstream_core::model::{Span, Text, Time, Unit};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use maud::{Markup, html};

/// The most characters of a label, word or id, and of a post. They bound the size of a page.
const NAME_LENGTH: usize = 80;
const PASSAGE_LENGTH: usize = 300;
const DATE: &str = "%-d\u{a0}%b\u{a0}%Y, ";

/// At most `most` characters, of which none is a control or turns the text around.
pub fn plain(text: &str, most: usize) -> String {
    let shown = |it: char| match it {
        _ if it.is_whitespace() => ' ',
        _ if is_active(it) => '\u{fffd}',
        _ => it,
    };
    text.chars().take(most).map(shown).chain(text.chars().nth(most).map(|_| '…')).collect()
}

/// For a tooltip.
pub fn plain_name(text: &str) -> String {
    plain(if text.is_empty() { "(none)" } else { text }, NAME_LENGTH)
}

pub fn name(text: &str) -> Markup {
    html! { bdi { (plain_name(text)) } }
}

/// The first `most`, and how many more there are.
pub fn names(texts: &[Text], most: usize) -> Markup {
    html! {
        @for (at, text) in texts.iter().take(most).enumerate() { @if at > 0 { ", " } (name(text)) }
        @if texts.len() > most { " " small { "and " (grouped(texts.len() - most)) " more" } }
    }
}

pub fn passage(text: &str) -> Markup {
    html! { bdi { (plain(&masked(text), PASSAGE_LENGTH)) } }
}

pub fn capitalised(text: &str) -> String {
    text.chars().take(1).flat_map(char::to_uppercase).chain(text.chars().skip(1)).collect()
}

pub fn signed_percent(change: f64) -> String {
    format!("{}{}", if change < 0.0 { "−" } else { "+" }, percent(change.abs()))
}

/// The unit that suits an amount, and its size in the amount's own.
pub fn fitting_unit(amount: f64, unit: Unit) -> (&'static str, f64) {
    let fits = |(_, size): &(&str, f64)| unit == Unit::Kwh && amount.abs() >= 100.0 * size;
    [("GWh", 1e6), ("MWh", 1e3)].into_iter().find(fits).unwrap_or((unit.as_str(), 1.0))
}

pub fn amount(amount: f64, unit: Unit) -> String {
    let (unit, size) = fitting_unit(amount, unit);
    format!("{}\u{a0}{unit}", figure(amount / size))
}

pub fn signed_amount(change: f64, unit: Unit) -> String {
    format!("{}{}", if change >= 0.0 { "+" } else { "" }, listed_amount(change, unit))
}

/// In its own unit however large, so that a column of them can be compared.
pub fn listed_amount(amount: f64, unit: Unit) -> String {
    format!("{}\u{a0}{unit}", figure(amount))
}

pub fn load(load: f64, unit: Unit) -> String {
    format!("{}\u{a0}{}", figure(load), unit.of_load())
}

pub fn weekday_and_day(date: Date) -> String {
    format!("{} {}", date.strftime("%a"), day(date))
}

pub fn day(date: Date) -> String {
    date.strftime("%-d\u{a0}%b\u{a0}%Y").to_string()
}

/// Writes times in the output's zone.
pub struct Clock {
    pub zone: TimeZone,
    /// Windows end at midnight, so a time is written as a day, and an end as the day before it.
    pub in_days: bool,
    /// The period lies within one day, which the heading names.
    pub in_one_day: bool,
}

impl Clock {
    fn write(&self, time: Time, date: &str) -> String {
        let time = time.zoned(&self.zone);
        let clock = if time.second() == 0 { "%H:%M" } else { "%H:%M:%S" };
        time.strftime(&format!("{date}{clock}")).to_string()
    }

    fn last_day(&self, end: Time) -> Date {
        (end - Span::MICROSECOND).date(&self.zone)
    }

    /// The end of a window, briefly.
    pub fn end(&self, end: Time) -> String {
        match self {
            Self { in_days: true, .. } => day(self.last_day(end)),
            Self { in_one_day: true, .. } => self.write(end, ""),
            _ => self.write(end, "%-d\u{a0}%b\u{a0}"),
        }
    }

    pub fn instant(&self, time: Time) -> String {
        self.write(time, DATE)
    }

    /// With its year.
    pub fn period(&self, Range { start, end }: Range<Time>) -> String {
        let (first, last) = (start.date(&self.zone), self.last_day(end));
        match (self.in_days, first == last) {
            (true, true) => day(first),
            (true, false) => format!("{} to {}", day(first), day(last)),
            (false, same) => {
                format!("{} to {}", self.write(start, DATE), self.write(end, if same { "" } else { DATE }))
            }
        }
    }
}
