//! What the name of a column says: its unit, the way that its energy flows, and the meter or ticker that is left.

use std::ops::Range;

use itertools::Itertools;

use super::vocabulary::{COUNTS, CURRENCIES, EXPORTS, IMPORTS, MEASURES, QUANTITIES, TARIFFS, TOTALS, VIEWS};
use crate::model::{StatedUnit, Unit, Word, words};
use crate::record::layout::Pick;

/// As `fields.id`, the name of the input file. As a tag, the file of a reading that names no meter.
pub const FILE_NAME: &str = "file:name";
/// As `fields.id`, for files of one name in several folders.
pub const FOLDER_AND_NAME: &str = "file:folder/name";

/// The usual names of a kind's columns, best first. Case and separators do not matter.
pub struct Naming {
    pub entities: &'static [&'static str],
    pub values: &'static [&'static str],
    pub series: SeriesOf,
}

#[derive(Clone, Copy, PartialEq, derive_more::Display)]
pub enum SeriesOf {
    #[display("meter")]
    Meter,
    #[display("ticker")]
    Ticker,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Flow {
    Import,
    Export,
}

/// The name of a column of numbers, taken apart.
#[derive(Clone)]
pub struct Heading {
    /// Less its unit, or less the word that says which price it is.
    pub label: String,
    /// Less its flow, tariff and measure too. Columns of one meter share it.
    pub key: String,
    pub flow: Option<Flow>,
    pub tariff: String,
    pub is_a_view: bool,
    pub is_a_total: bool,
}

impl Heading {
    /// `Library import T1 (kWh)`. The words at `chosen` are those that the column was chosen by.
    pub fn of_a_meter(name: &str, chosen: Range<usize>) -> Self {
        let place = unit_at(name).map(|(_, place)| place);
        let label = without(name, place.into_iter().chain([chosen]));
        let all = words(&label);
        let is = |word: &Word, list: &[&str]| list.contains(&&*word.lower);
        let has_tariff = all.iter().any(|word| is(word, TARIFFS));
        let is_tariff =
            |word: &Word| is(word, TARIFFS) || (has_tariff && (word.lower == "on" || word.lower.parse::<u8>().is_ok()));
        let is_general =
            |word: &&Word| is_tariff(word) || [IMPORTS, EXPORTS, MEASURES, TOTALS].iter().any(|it| is(word, it));
        let key = without(&label, all.iter().filter(is_general).map(|word| word.place.clone()));
        // The Export Warehouse exports no energy.
        let says = |list| all.iter().enumerate().any(|(at, word)| is(word, list) && (at > 0 || key.is_empty()));
        Self {
            flow: says(EXPORTS).then_some(Flow::Export).or(says(IMPORTS).then_some(Flow::Import)),
            tariff: all.iter().filter(|word| is_tariff(word)).map(|word| &word.lower).join(" "),
            is_a_view: words(&key).iter().any(|word| is(word, VIEWS)) && words(&key).len() <= 2 && !key.contains(' '),
            is_a_total: all.iter().any(|word| is(word, TOTALS)),
            label,
            key,
        }
    }

    /// `Close (AAA)`, where `chosen` is the place of `Close`.
    pub fn of_a_ticker(name: &str, chosen: Range<usize>) -> Self {
        let is_plain = |word: &Word| !is_a_code(name, word);
        let general = words(name).into_iter().filter(|word| is_plain(word) && word.lower == "price");
        let label = without(name, general.map(|word| word.place).chain([chosen.clone()]));
        let is_view = |word: &Word| {
            (VIEWS.contains(&&*word.lower) || word.lower == "volume") && !chosen.contains(&word.place.start)
        };
        // In `Date,AAA,LOW`, the last is a ticker.
        let is_a_view = words(name).iter().any(|word| is_plain(word) && is_view(word))
            && name.contains(char::is_lowercase)
            || (name.len() == 1 && name.starts_with(char::is_lowercase));
        Self { key: label.clone(), label, flow: None, tariff: String::new(), is_a_view, is_a_total: false }
    }

    /// A name that is all the meter's own.
    pub fn whole(name: &str) -> Self {
        let (label, key) = (name.to_owned(), name.to_owned());
        Self { label, key, flow: None, tariff: String::new(), is_a_view: false, is_a_total: false }
    }

    pub fn is_a_currency(&self) -> bool {
        CURRENCIES.iter().any(|code| code.eq_ignore_ascii_case(&self.label))
    }
}

/// As `LOW` is in `Close (LOW)`.
fn is_a_code(name: &str, word: &Word) -> bool {
    !name[word.place.clone()].contains(char::is_lowercase) && name.contains(char::is_lowercase)
}

pub fn is_of_the_file(id: &Pick) -> bool {
    id.path().is_some_and(|path| [FILE_NAME, FOLDER_AND_NAME].contains(&path))
}

/// Where a name has the words of `wanted`, one after another.
pub fn place_of(wanted: &str, name: &str) -> Option<Range<usize>> {
    let (wanted, all) = (words(wanted), words(name));
    let is_it = |run: &&[Word]| {
        run.iter().zip(&wanted).all(|(word, wanted)| word.lower == wanted.lower && !is_a_code(name, word))
    };
    let run = all.windows(wanted.len().max(1)).find(is_it).filter(|_| !wanted.is_empty())?;
    Some(run[0].place.start..run[run.len() - 1].place.end)
}

/// Whether a name says that its numbers are something else, such as an id or a temperature.
pub fn is_another_number(name: &str, series: SeriesOf) -> bool {
    let is_a_ticker = series == SeriesOf::Ticker && !name.contains(char::is_lowercase);
    let bare = name.split(['(', '[']).next().unwrap_or(name).trim();
    let all = words(bare);
    let is_a_count =
        |(at, word): (usize, &Word)| COUNTS.contains(&&*word.lower) && (at + 1 == all.len() || !bare.contains(' '));
    let says_so = all.iter().enumerate().any(is_a_count) || all.iter().any(|word| QUANTITIES.contains(&&*word.lower));
    name == "column_1" || (!is_a_ticker && (says_so || name.contains(['%', '°', '$', '€', '£'])))
}

/// Whether a name with a unit is that of a price for each, or of what was paid.
pub fn is_money(name: &str) -> bool {
    let Heading { key, .. } = Heading::of_a_meter(name, 0..0);
    let is_for_each = name.to_lowercase().contains("/k")
        || words(name).iter().any(|word| {
            word.lower == "per" && word.place.end < name.len() && unit_in(&name[word.place.end..]).is_some()
        });
    is_for_each
        || name.contains(['$', '€', '£'])
        || words(&key).last().is_some_and(|word| ["price", "cost"].contains(&&*word.lower))
}

/// Whether the text in a column of types says export and nothing else, as `Active export (kWh)` does.
pub fn says_export(text: &str) -> bool {
    let heading = Heading::of_a_meter(text, 0..0);
    heading.flow == Some(Flow::Export)
        && heading.key.is_empty()
        && !words(text).iter().any(|word| IMPORTS.contains(&&*word.lower))
}

/// The unit in a name such as `power_w`, `consumptionKWh` or `Consumption (kWh)`.
pub fn unit_in(name: &str) -> Option<StatedUnit> {
    unit_at(name).map(|(unit, _)| unit)
}

fn unit_at(name: &str) -> Option<(StatedUnit, Range<usize>)> {
    let all = words(name);
    let flows = all.iter().tuple_windows().map(|(amount, time)| amount.place.start..time.place.end);
    // A lone L is more often a phase than a litre.
    let plain = all.iter().enumerate().filter(|(at, word)| word.lower != "l" || at + 1 == all.len());
    let places = flows
        .filter(|place| name[place.clone()].contains('/') || name[place.clone()].eq_ignore_ascii_case("k wh"))
        .chain(plain.map(|(_, word)| word.place.clone()));
    let units = places.filter_map(|place| Some((StatedUnit::named(&name[place.clone()])?, place)));
    units.min_by_key(|(stated, place)| (stated.unit != Unit::Kwh, place.len() == 1))
}

/// A name less some of its parts, and less the brackets and separators that those leave behind.
fn without(name: &str, parts: impl Iterator<Item = Range<usize>>) -> String {
    let parts = parts.collect_vec();
    let is_gone = |at| parts.iter().any(|part| part.contains(&at));
    let mut rest: String = name.char_indices().filter(|&(at, _)| !is_gone(at)).map(|(_, letter)| letter).collect();
    if rest.len() == name.len() {
        return name.trim().to_owned();
    }
    rest = rest.split_whitespace().join(" ");
    for (debris, mended) in [("( ", "("), (" )", ")"), ("()", ""), ("[]", ""), ("（）", ""), ("''", "")] {
        rest = rest.replace(debris, mended);
    }
    let is_separator = |it: char| it.is_whitespace() || "_.-/:,|*'".contains(it);
    let rest = rest.trim_matches(is_separator);
    let inside = rest.strip_prefix('(').and_then(|it| it.strip_suffix(')')).filter(|it| !it.contains('('));
    inside.unwrap_or(rest).trim_matches(is_separator).split_whitespace().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_is_found_in_any_spelling_of_a_name() {
        let names = [
            "consumptionKWh",
            "valueInkWh",
            "kWhImport",
            "KWH/hh",
            "energyWh",
            "powerkW",
            "power_w",
            "Flow (m³/h)",
            "gasM3",
        ];
        let units = names.map(|name| unit_in(name).unwrap().to_string());
        assert_eq!(units, ["kWh", "kWh", "kWh", "kWh", "Wh", "kW", "W", "m³/h", "m³"]);
        assert_eq!(["parkWest", "Whitehall", "L current", "Walkway"].map(unit_in), [None; 4]);
    }

    #[test]
    fn the_meter_or_ticker_is_what_is_left_of_a_name() {
        for (name, label, key) in [
            ("Library (north) (kWh)", "Library (north)", "Library (north)"),
            ("Gym (Export T1 kWh)", "Gym (Export T1)", "Gym"),
            ("lab_2_kwh", "lab_2", "lab_2"),
            ("Import tariff 2 [Wh]", "Import tariff 2", ""),
        ] {
            let heading = Heading::of_a_meter(name, 0..0);
            assert_eq!([heading.label, heading.key], [label, key]);
        }
        for (name, ticker) in
            [("Close (BRK-B)", "BRK-B"), ("^GSPC.Close", "^GSPC"), ("('Close', 'OPEN')", "OPEN"), ("Close Price", "")]
        {
            let heading = Heading::of_a_ticker(name, place_of("close", name).unwrap());
            assert_eq!((&*heading.label, heading.is_a_view), (ticker, false));
        }
    }
}
