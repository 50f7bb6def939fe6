//! Whether a day stands out from its meter's other days, and from the move of its fleet.

use std::ops::Range;

use super::conduct::{Conduct, DAYS_COMPARED, within};
use super::fleet::Fleet;
use super::robust::scatter;
use super::slots::DayNumber;

/// As logarithms: an unusual day is 20% off at least. 57% is enough, unless its meter is very erratic.
const LEAST_EXCESS: f32 = 0.18;
const PLAIN_EXCESS: f32 = 0.45;
/// In deviations of the meter's own days, and of the fleet's meters on that day.
const OWN_DEVIATIONS: Range<f32> = 1.5..3.0;
const FLEET_DEVIATIONS: f32 = 4.0;
const FEWEST_DAYS_FOR_A_SCATTER: usize = 5;

fn stands_out(day: &Conduct, earlier: &[Conduct], fleet: &Fleet) -> bool {
    let Some(excess) = day.excess().filter(|excess| excess.abs() > LEAST_EXCESS) else { return false };
    let weeks = within(earlier, day.day - DAYS_COMPARED..day.day);
    let own = weeks.iter().filter_map(|it| Some(it.excess()? - fleet.on(it.day).excess));
    let own = scatter(own.clone()).filter(|_| own.count() >= FEWEST_DAYS_FOR_A_SCATTER);
    let bar =
        own.map_or(PLAIN_EXCESS, |own| PLAIN_EXCESS.max(OWN_DEVIATIONS.start * own).min(OWN_DEVIATIONS.end * own));
    let others = fleet.on(day.day);
    (excess - others.excess).abs() > bar.max(FLEET_DEVIATIONS * others.scatter).max(LEAST_EXCESS)
}

/// Says of each day from `first` on whether it is unusual.
pub fn mark_the_unusual(all: &mut [Conduct], first: DayNumber, fleet: &Fleet) {
    for at in all.partition_point(|it| it.day < first)..all.len() {
        all[at].is_unusual = stands_out(&all[at], &all[..at], fleet);
    }
}
