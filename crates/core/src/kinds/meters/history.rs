//! What is remembered of a meter from window to window.

use std::iter::once;
use std::ops::Range;

use itertools::Itertools;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::changes::{DAYS_WATCHED, Watch};
use super::conduct::{Conduct, DAYS_COMPARED};
use super::intervals::Anchor;
use super::known::KnownDays;
use super::levels::{BASELINE_DAYS, Histogram};
use super::profile::Profile;
use super::slots::DayNumber;
use crate::model::{Time, Unit};

/// Days leave the baseline in blocks, so that a meter needs 14 histograms and not 365.
const BLOCK_DAYS: i32 = 28;

/// A day that has come or changed after it left the window.
pub struct Correction {
    pub day: DayNumber,
    /// Before and after, if a window has had it.
    pub loads: Option<[Vec<f32>; 2]>,
}

#[derive(Debug, SmartDefault, Serialize, Deserialize)]
pub struct History {
    /// Of the days that have left the window, by their first days.
    blocks: Vec<(DayNumber, Histogram)>,
    /// In order, with the days of the last window.
    pub recent: Vec<Conduct>,
    pub anchor: Option<Anchor>,
    /// Between the readings that have left, as long as all are days apart.
    #[serde(default)]
    #[default(Some(0))]
    pub long_gaps: Option<usize>,
    #[serde(default)]
    pub unit: Unit,
    #[serde(default)]
    pub exports: bool,
    /// Whether its readings are short enough to tell the time of day.
    #[serde(default)]
    pub tells_the_time: bool,
    /// That a window has had.
    #[serde(default)]
    pub last_day: Option<DayNumber>,
    #[serde(default)]
    pub profile: Profile,
    #[serde(default)]
    pub watch: Watch,
    #[serde(skip)]
    pub known: KnownDays,
}

impl History {
    pub fn histograms(&self) -> impl Iterator<Item = &Histogram> + Clone {
        self.blocks.iter().map(|(_, histogram)| histogram)
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let histograms: usize = self.histograms().map(Histogram::bytes).sum();
        size_of::<Self>() + histograms + size_of_val(&*self.recent) + self.watch.bytes()
    }

    /// What it knows of one unit says nothing of another.
    pub fn take_unit(&mut self, unit: Unit) {
        if unit != self.unit {
            *self = Self { unit, anchor: self.anchor, long_gaps: self.long_gaps, ..Self::default() };
        }
    }

    /// Takes a day that leaves the window. Days must come in order.
    pub fn add(&mut self, day: DayNumber, loads: &[f32], anchor: Option<Anchor>) {
        let first = day - day.0.rem_euclid(BLOCK_DAYS);
        let (start, before) = self.blocks.pop_if(|(start, _)| *start >= first).unwrap_or((day, Histogram::default()));
        self.blocks.push((start, Histogram::of(once(&before), once(loads))));
        self.anchor = anchor.or(self.anchor);
    }

    /// Its baseline alone, to judge days anew whose first reading is at `first`.
    pub fn baseline_from(&self, first: Time) -> Self {
        let anchor = self.anchor.filter(|anchor| anchor.time <= first);
        Self { blocks: self.blocks.clone(), anchor, long_gaps: self.long_gaps, unit: self.unit, ..Self::default() }
    }

    /// Takes in the days that were judged anew, and have left the window. A new meter learns all from them.
    pub fn learn(&mut self, late: Self, corrections: &[Correction], open_from: DayNumber) {
        let (is_alike, first) =
            (self.last_day.is_none() || late.unit == self.unit, corrections.iter().map(|it| it.day).min());
        if let Some(first) = first.filter(|_| is_alike) {
            let judged = late.recent.into_iter().filter(|it| (first..open_from).contains(&it.day));
            // The window's days were held against the old ones, so the next window measures them again.
            let kept = self.recent.iter().copied().filter(|it| it.day < open_from);
            self.recent =
                judged.merge_by(kept, |new, old| new.day <= old.day).dedup_by(|a, b| a.day == b.day).collect();
        }
        if self.blocks.is_empty() && is_alike {
            (self.blocks, self.anchor, self.long_gaps, self.unit) =
                (late.blocks, late.anchor, late.long_gaps, late.unit);
            return;
        }
        for Correction { day, loads } in corrections.iter().filter(|_| is_alike) {
            let block =
                self.blocks.iter_mut().rfind(|(start, _)| start <= day).filter(|(start, _)| *day - *start < BLOCK_DAYS);
            if let Some(((_, histogram), [old, new])) = block.zip(loads.as_ref()) {
                histogram.remove(old);
                *histogram = Histogram::of(once(&*histogram), once(&new[..]));
            }
        }
        if late.anchor.map(|it| it.time) >= self.anchor.map(|it| it.time) {
            self.anchor = late.anchor;
        }
    }

    /// Drops a day that is forgotten. Its loads stay among the year's, where nothing tells them apart.
    pub fn forget_days(&mut self, is_forgotten: impl Fn(Date) -> bool) {
        self.recent.retain(|conduct| !is_forgotten(conduct.day.date()));
    }

    /// Forgets what a window of these days has no use for, and says whether anything is left.
    pub fn trim(&mut self, days: &Range<DayNumber>) -> bool {
        let unwatched = self.recent.last().map_or(days.end, |last| last.day + 1);
        let first = (days.start - DAYS_COMPARED).min(unwatched.max(days.start) + 1 - DAYS_WATCHED);
        self.blocks.retain(|(start, _)| days.end - *start <= BASELINE_DAYS);
        self.recent.drain(..self.recent.partition_point(|conduct| conduct.day < first));
        !self.blocks.is_empty() || !self.recent.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_history_stays_small_for_years_and_ends_a_year_after_its_meter() {
        let (mut history, mut random) = (History::default(), fastrand::Rng::with_seed(1));
        let mut sizes = Vec::new();
        for day in (0..1500).map(DayNumber) {
            let loads: Vec<_> = (0..24).map(|_| 10.0 + 70.0 * random.f32()).collect();
            history.recent.push(Conduct::new(day, (1.0, 24), None, 0.0, &history.recent));
            history.add(day, &loads, None);
            assert!(history.trim(&(day - 26..day + 2)));
            sizes.push(history.bytes());
        }
        assert!(postcard::to_stdvec(&history).unwrap().len() < 8000);
        let [second_year, last_year] = [&sizes[365..730], &sizes[1135..]].map(|year| *year.iter().max().unwrap());
        assert!(last_year < second_year * 21 / 20 && last_year < 16_000, "{second_year} {last_year}");
        assert!(history.trim(&(DayNumber(1700)..DayNumber(1728))));
        assert!(!history.trim(&(DayNumber(1840)..DayNumber(1868))));
    }
}
