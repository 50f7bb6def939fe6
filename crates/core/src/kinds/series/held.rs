//! The held readings of one group.

use foldhash::HashMap;
use itertools::Itertools;
use jiff::tz::TimeZone;

use super::{Faults, Reading, Series};
use crate::kinds::{Added, Admission, Held};
use crate::model::{Forgotten, Text, Time};
use crate::window::{Arrival, Arrived, Contents, Pane, Window, WindowIx};

/// Series are laid out a few at a time, so only the longest counts. The cost of an event covers the others.
const BYTES_TO_LAY_OUT_A_READING: usize = 128;

#[derive(Default)]
pub struct HeldSeries<const A_ROW_IS_A_DAY: bool> {
    pub series: HashMap<Text, Series>,
    pub faults: Faults,
    /// The most readings of any series.
    longest: usize,
    /// How many ids were forgotten when the series were last gone through. Later readings are checked as they come.
    forgotten: usize,
}

/// The entities that have readings in the window, by name.
pub fn present(all: &HashMap<Text, Series>, window: Window) -> Vec<(&Text, &Series)> {
    let mut present: Vec<_> = all.iter().filter(|(_, series)| series.starts_before(window.end)).collect();
    present.sort_unstable_by_key(|&(entity, _)| entity);
    present
}

impl<const A_ROW_IS_A_DAY: bool> HeldSeries<A_ROW_IS_A_DAY> {
    /// A meter counts as a column, and a ticker as a row.
    fn contents(entities: usize, readings_laid_out: usize) -> Contents {
        let (rows, columns) = if A_ROW_IS_A_DAY { (0, entities) } else { (entities, 0) };
        Contents { rows, columns, bytes: BYTES_TO_LAY_OUT_A_READING * readings_laid_out, ..Contents::NONE }
    }
}

impl<const A_ROW_IS_A_DAY: bool> Held<Reading> for HeldSeries<A_ROW_IS_A_DAY> {
    fn admit(&mut self, _: Pane, event: Arrived<Reading>) -> Admission {
        let entity = &event.body.attributes.source.entity;
        let series = match self.series.get_mut(entity) {
            Some(series) => series,
            None => self.series.entry(entity.clone()).or_default(),
        };
        let admission = series.admit(event);
        self.longest = self.longest.max(series.count());
        admission
    }

    fn since(&self, from: Arrival) -> impl Iterator<Item = Arrived<Reading>> {
        self.series.values().flat_map(move |series| series.since(from))
    }

    fn expire(&mut self, _: WindowIx, next_start: Time) {
        self.series.values_mut().for_each(|series| series.expire_before(next_start));
        self.series.retain(|_, series| series.count() > 0);
        self.series.shrink_to(2 * self.series.len());
        self.longest = self.series.values().map(Series::count).max().unwrap_or(0);
    }

    fn forget(&mut self, forgotten: &Forgotten, zone: &TimeZone) {
        if std::mem::replace(&mut self.forgotten, forgotten.0.len()) == forgotten.0.len() {
            return;
        }
        self.series.retain(|entity, series| {
            let dates = series.since(Arrival::default()).map(|event| event.time.date(zone)).dedup();
            let erased: Vec<_> = dates.filter(|&date| forgotten.has_day(entity, date)).collect();
            if !erased.is_empty() {
                let before = std::mem::take(series);
                let others = before.since(Arrival::default()).filter(|it| !erased.contains(&it.time.date(zone)));
                others.for_each(|event| _ = series.admit(event));
            }
            series.count() > 0
        });
    }

    fn mark_stored(&mut self) {
        self.series.values_mut().flat_map(|series| &mut series.clashes).for_each(|clash| clash.is_stored = true);
    }

    fn added_by(&self, time: Time, reading: &Reading) -> Added {
        let (own, shared) = match self.series.get(&reading.attributes.source.entity) {
            Some(series) => (series.added_by(time, reading), Self::contents(0, 1)),
            None => (Series::default().added_by(time, reading), Self::contents(1, 1)),
        };
        Added { own: Contents { rows: own.rows * usize::from(A_ROW_IS_A_DAY), ..own }, shared }
    }

    fn shared(&self) -> Contents {
        Self::contents(self.series.len(), self.longest)
    }
}
