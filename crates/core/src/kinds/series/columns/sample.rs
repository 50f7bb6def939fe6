//! What the first records of a file show of its columns, where their names do not say enough.

use foldhash::{HashMap, HashSet};

use crate::record::spelling::{Decimal, read_number};
use crate::record::{Record, Sort};

const RECORDS_SAMPLED: usize = 200;
const DIGITS_OF_A_CODE: usize = 10;
const FEWEST_STEPS: usize = 12;

#[derive(Default)]
pub struct Sample {
    columns: HashMap<String, Seen>,
    records: usize,
    times: HashSet<String>,
    /// Whether any time is later than its midnight.
    pub has_clocks: bool,
}

#[derive(Default)]
struct Seen {
    numbers: usize,
    times: usize,
    others: usize,
    first_text: Option<String>,
    has_several_texts: bool,
    first: Option<String>,
    varies: bool,
    has_fractions: bool,
    last: Option<f64>,
    rises: usize,
    falls: usize,
    zeros: usize,
}

impl Sample {
    pub fn of(record: &Record) -> Self {
        let mut sample = Self::default();
        sample.add(record);
        sample
    }

    /// Says whether it wants more.
    pub fn add(&mut self, record: &Record) -> bool {
        let mut time = String::new();
        for (name, value) in record.fields.entries() {
            let seen = self.columns.entry(name.to_string()).or_default();
            match Sort::of(name, value) {
                Sort::Empty => {}
                Sort::Number => {
                    let text = value.to_text();
                    seen.numbers += 1;
                    seen.has_fractions |= text.contains(['.', ',']);
                    // Only their order matters, which is the same under either decimal mark.
                    let number =
                        read_number(text.trim()).and_then(|it| it.under(Decimal::Point).or(it.under(Decimal::Comma)));
                    let before = std::mem::replace(&mut seen.last, number).or(number);
                    seen.rises += usize::from(number > before);
                    seen.falls += usize::from(number < before);
                    seen.zeros += usize::from(number == Some(0.0));
                    seen.varies |= *seen.first.get_or_insert_with(|| text.to_string()) != text;
                }
                Sort::Time => {
                    seen.times += 1;
                    let text = value.to_text();
                    let clock = text.find(':').and_then(|colon| text.get(colon.saturating_sub(2)..colon + 3));
                    self.has_clocks |= clock.is_some_and(|clock| !clock.trim().trim_matches(['0', ':']).is_empty());
                    time += &text;
                }
                Sort::Text | Sort::List | Sort::Object => {
                    let text = value.as_str().unwrap_or_default();
                    seen.others += 1;
                    seen.has_several_texts |= seen.first_text.get_or_insert_with(|| text.to_owned()) != text;
                }
            }
        }
        self.times.insert(time);
        self.records += 1;
        self.records < RECORDS_SAMPLED
    }

    /// What most of a column's values are.
    pub fn sort(&self, name: &str) -> Sort {
        // One text among numbers stands for a missing one, however often it does.
        let others = |seen: &Seen| if seen.numbers > 0 && !seen.has_several_texts { 0 } else { seen.others };
        match self.columns.get(name).map_or((0, 0, 0), |seen| (seen.numbers, seen.times, others(seen))) {
            (0, 0, 0) => Sort::Empty,
            (numbers, times, others) if times > numbers + others => Sort::Time,
            (numbers, _, others) if numbers >= others => Sort::Number,
            _ => Sort::Text,
        }
    }

    /// Whether a column has one whole number above zero throughout, as an id does.
    pub fn is_like_an_id(&self, name: &str) -> bool {
        let is_whole = |first: &String| first.parse::<u128>().is_ok_and(|number| number > 0);
        self.columns.get(name).is_some_and(|seen| seen.numbers > 2 && !seen.varies && seen.first.iter().all(is_whole))
    }

    /// Whether its numbers are all whole, and have more digits than any reading.
    pub fn is_like_a_code(&self, name: &str) -> bool {
        self.columns.get(name).is_some_and(|seen| {
            !seen.has_fractions && seen.first.as_ref().is_some_and(|it| it.len() >= DIGITS_OF_A_CODE)
        })
    }

    pub fn has_fractions(&self, name: &str) -> bool {
        self.columns.get(name).is_some_and(|seen| seen.has_fractions)
    }

    /// Whether a column is never zero, and all but only climbs in one order of the rows or the other.
    pub fn is_like_a_register(&self, name: &str) -> bool {
        let climbs = |seen: &Seen| seen.rises.max(seen.falls) >= FEWEST_STEPS.max(20 * seen.rises.min(seen.falls));
        self.columns.get(name).is_some_and(|seen| seen.zeros == 0 && climbs(seen))
    }

    /// Whether a column is never zero, which an export in each interval is at night.
    pub fn is_never_zero(&self, name: &str) -> bool {
        self.columns.get(name).is_some_and(|seen| seen.zeros == 0 && seen.numbers == RECORDS_SAMPLED)
    }

    /// Whether most records have a time of their own.
    pub fn has_a_row_for_each_time(&self) -> bool {
        2 * self.times.len() > self.records
    }
}
