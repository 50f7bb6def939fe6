//! What is remembered of a meter's days once they have left the window.

use std::iter::once;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::intervals::Anchor;
use super::levels::Histogram;
use crate::model::{Span, Text, Time};

pub const BASELINE_DAYS: i32 = 365;
/// Days leave the baseline in blocks, so that a meter needs 14 histograms and not 365.
const BLOCK_DAYS: i32 = 28;
const WEEKS_COMPARED: i32 = 4;
const FEWEST_WEEKS_COMPARED: usize = 2;
const UNUSUAL_SHARE_OF_SLOTS: f64 = 0.25;
const UNUSUAL_SHARE_OF_ENERGY: f64 = 0.2;

/// Days since 1970 began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DayNumber(i32);

impl DayNumber {
    pub fn of(date: Date) -> Self {
        Self((date.duration_since(jiff::civil::date(1970, 1, 1)).as_hours() / 24) as i32)
    }
}

/// How a day went, to hold later days against.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conduct {
    pub day: DayNumber,
    /// As `members.slots`.
    pub slots: Text,
    /// Scaled up to a whole day where readings are missing.
    pub kwh: f32,
}

impl Conduct {
    /// The energy of the last few same weekdays among `earlier`, and whether this day is unlike them.
    pub fn against(&self, earlier: &[Self]) -> Option<(f64, bool)> {
        let (mut peers, mut count) = ([self; WEEKS_COMPARED as usize], 0);
        let recent = earlier.iter().rev().take_while(|it| self.day.0 - it.day.0 <= 7 * WEEKS_COMPARED);
        for peer in recent.filter(|it| (self.day.0 - it.day.0) % 7 == 0) {
            (peers[count], count) = (peer, count + 1);
        }
        if count < FEWEST_WEEKS_COMPARED {
            return None;
        }
        let peers = &mut peers[..count];
        peers.sort_unstable_by(|a, b| a.kwh.total_cmp(&b.kwh));
        let expected = f64::from(peers[(count - 1) / 2].kwh).midpoint(peers[count / 2].kwh.into());
        if (f64::from(self.kwh) - expected).abs() <= UNUSUAL_SHARE_OF_ENERGY * expected.abs() {
            return Some((expected, false));
        }
        let (mut compared, mut differing) = (0, 0);
        for (slot, own) in self.slots.bytes().enumerate().filter(|&(_, own)| own != b'?') {
            let known = peers.iter().filter_map(|peer| peer.slots.as_bytes().get(slot)).filter(|&&it| it != b'?');
            compared += known.clone().count();
            differing += known.filter(|&&other| other != own).count();
        }
        Some((expected, differing as f64 >= UNUSUAL_SHARE_OF_SLOTS * compared.max(1) as f64))
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct History {
    /// By their first days.
    blocks: Vec<(DayNumber, Histogram)>,
    pub recent: Vec<Conduct>,
    pub anchor: Option<Anchor>,
}

impl History {
    pub fn histograms(&self) -> impl Iterator<Item = &Histogram> + Clone {
        self.blocks.iter().map(|(_, histogram)| histogram)
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let recent = self.recent.iter().map(|conduct| size_of::<Conduct>() + conduct.slots.len());
        2 * size_of::<Self>() + self.histograms().map(Histogram::bytes).chain(recent).sum::<usize>()
    }

    /// Days must come in order.
    pub fn add(&mut self, day: DayNumber, loads: &[f32], conduct: Option<Conduct>, anchor: Option<Anchor>) {
        let first = DayNumber(day.0 - day.0.rem_euclid(BLOCK_DAYS));
        let (start, before) = self.blocks.pop_if(|(start, _)| *start >= first).unwrap_or((day, Histogram::default()));
        self.blocks.push((start, Histogram::of(once(&before), once(loads))));
        self.recent.extend(conduct);
        self.anchor = anchor.or(self.anchor);
    }

    /// Its baseline alone, to judge days anew whose first reading is at `first`.
    pub fn baseline_from(&self, first: Time) -> Self {
        let anchor = self.anchor.filter(|anchor| anchor.time <= first);
        Self { blocks: self.blocks.clone(), recent: Vec::new(), anchor }
    }

    /// Takes in what days that came late have taught: all of it for a new meter, and else a register's last value.
    pub fn learn(&mut self, late: Self) {
        if self.blocks.is_empty() {
            *self = late;
        } else if late.anchor.map(|it| it.time) >= self.anchor.map(|it| it.time) {
            self.anchor = late.anchor;
        }
    }

    /// Drops a day that is forgotten. Its loads stay among the year's, where nothing tells them apart.
    pub fn forget_days(&mut self, is_forgotten: impl Fn(Date) -> bool) {
        let date = |day: DayNumber| (Time::EPOCH + Span::DAY * day.0.into()).date(&TimeZone::UTC);
        self.recent.retain(|conduct| !is_forgotten(date(conduct.day)));
    }

    /// Forgets what a window from `first` to `last` has no use for, and says whether anything is left.
    pub fn trim(&mut self, first: DayNumber, last: DayNumber) -> bool {
        self.blocks.retain(|(start, _)| last.0 - start.0 < BASELINE_DAYS);
        self.recent.retain(|conduct| first.0 - conduct.day.0 <= 7 * WEEKS_COMPARED);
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
            let conduct = Some(Conduct { day, slots: "0".repeat(24).into(), kwh: 1.0 });
            history.add(day, &loads, conduct, None);
            assert!(history.trim(day, DayNumber(day.0 + 27)));
            sizes.push(history.bytes());
        }
        assert!(postcard::to_stdvec(&history).unwrap().len() < 8000);
        let [second_year, last_year] = [&sizes[365..730], &sizes[1135..]].map(|year| *year.iter().max().unwrap());
        assert!(last_year < second_year * 21 / 20 && last_year < 12_000, "{second_year} {last_year}");
        assert!(history.trim(DayNumber(1700), DayNumber(1727)));
        assert!(!history.trim(DayNumber(1840), DayNumber(1867)));
    }
}
