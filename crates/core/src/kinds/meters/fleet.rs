//! How the meters of one group and unit move together, as with the weather or a holiday.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::changes::Watch;
use super::conduct::{Conduct, DAYS_COMPARED, within};
use super::levels::BASELINE_DAYS;
use super::robust::{median, scatter};
use super::slots::DayNumber;

/// Among fewer, two or three faults would pass for a move of all.
pub const FEWEST_METERS: usize = 8;

/// What the median meter did on one day. All are logarithms.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct FleetDay {
    /// Its amount over the expected one, and how far the meters differ in that.
    pub excess: f32,
    pub scatter: f32,
    /// Its amount and its floor, against those at which the fleet began.
    pub level: f32,
    pub base_level: f32,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Fleet {
    /// In order.
    days: Vec<(DayNumber, FleetDay)>,
    pub watch: Watch,
}

impl Fleet {
    pub fn within(&self, days: Range<DayNumber>) -> &[(DayNumber, FleetDay)] {
        let [from, to] = [days.start, days.end].map(|day| self.days.partition_point(|it| it.0 < day));
        &self.days[from..to.max(from)]
    }

    /// On a day with too few meters, it has not moved.
    pub fn on(&self, day: DayNumber) -> FleetDay {
        match self.days[..self.days.partition_point(|it| it.0 <= day)].last() {
            Some(&(last, moved)) if last == day => moved,
            Some(&(_, earlier)) => FleetDay { excess: 0.0, scatter: 0.0, ..earlier },
            None => FleetDay::default(),
        }
    }

    /// Works out these days anew, from each meter's recent ones.
    pub fn measure(&mut self, days: Range<DayNumber>, meters: &[&[Conduct]]) {
        self.days.retain(|it| (days.start - BASELINE_DAYS..days.start).contains(&it.0));
        for day in (days.start.0..days.end.0).filter(|_| meters.len() >= FEWEST_METERS).map(DayNumber) {
            let whole = meters.iter().filter_map(|meter| within(meter, day..day + 1).first());
            let whole: Vec<_> = whole.filter(|it| it.shape.is_some()).collect();
            if whole.len() < FEWEST_METERS {
                continue;
            }
            let excesses = whole.iter().filter_map(|it| it.excess());
            let excesses = Some(excesses).filter(|all| all.clone().count() >= FEWEST_METERS).into_iter().flatten();
            let excess = median(excesses.clone()).unwrap_or(0.0);
            let over_base =
                whole.iter().filter_map(|it| Some((it.shape?.floor / it.base).ln())).filter(|it| it.is_finite());
            // A level goes on from those of the days that the meters were held against.
            let weeks = self.within(day - DAYS_COMPARED..day).iter().filter(|it| (day - it.0) % 7 == 0);
            let (fortnight, last) = (self.within(day - DAYS_COMPARED / 2..day).iter(), self.on(day));
            let moved = FleetDay {
                excess,
                scatter: scatter(excesses.map(|own| own - excess)).unwrap_or(0.0),
                level: excess + median(weeks.map(|it| it.1.level)).unwrap_or(last.level),
                base_level: median(over_base).unwrap_or(0.0)
                    + median(fortnight.map(|it| it.1.base_level)).unwrap_or(last.base_level),
            };
            self.days.push((day, moved));
        }
    }

    pub fn bytes(&self) -> usize {
        2 * size_of::<Self>() + size_of_val(&*self.days) + self.watch.bytes()
    }
}
