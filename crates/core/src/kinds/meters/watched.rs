//! What counts as a lasting change of a meter and of a fleet, and what it amounts to.

use std::ops::Range;

use super::changes::{Figures, Watched, hours_later};
use super::conduct::{Conduct, Shape, middle_hour, within};
use super::fleet::Fleet;
use super::opening::OpeningHours;
use super::robust::{implausible_above, magnitude, mean, median};
use super::slots::DayNumber;
use super::steps::{Bar, Sample, Step};
use crate::tables::ChangeKind;

/// On the logarithm of each day's floor, less the fleet's.
const BASE: Bar = Bar {
    days_before: 20,
    days_after: 18,
    size: 0.15,
    jump: 0.14,
    samples_of_a_jump: 7,
    deviations: 1.0,
    share_before: 0.65,
    share_after: 0.75,
};
/// On the hour at which each weekday starts or stops.
const HOURS: Bar = Bar {
    days_before: 23,
    days_after: 18,
    size: 1.5,
    jump: 2.0,
    samples_of_a_jump: 4,
    deviations: 2.0,
    share_before: 0.75,
    share_after: 0.8,
};
/// On a weekend day's use above the floor, as a share of that of the weekdays before it.
const WEEKEND: Bar = Bar {
    days_before: 33,
    days_after: 16,
    size: 0.3,
    jump: 0.15,
    samples_of_a_jump: 3,
    deviations: 1.4,
    share_before: 0.75,
    share_after: 0.77,
};
/// On the fleet's level.
const FLEET: Bar = Bar { size: 0.15, jump: 0.12, share_after: 0.8, ..BASE };

/// A fall costs nothing, and most are the seasons'. So it must clear the bar this many times.
const CLEARANCE_OF_A_FALL: f32 = 2.5;
/// While the fleet's level moves by more, a meter's own change is a base load that rises against it, or far beyond it.
const FLEET_MOVES: f32 = 0.12;
const FLEET_DEVIATIONS: f32 = 4.0;
/// A floor that moves by more takes the other measures with it.
const FLOOR_MOVES: f32 = 0.3;
/// Of the meter's use. A smaller change is not worth anyone's time.
const LEAST_SHARE_OF_USE: f32 = 0.015;
/// Weekdays count as using at least this share more than their floor.
const LEAST_SHARE_ABOVE_THE_FLOOR: f32 = 0.1;
const DAYS_IN_A_WEEK: [(bool, f32); 2] = [(false, 5.0), (true, 2.0)];

/// A meter's recent days.
#[derive(Clone, Copy)]
pub struct Days<'a> {
    pub all: &'a [Conduct],
    pub opening: &'a OpeningHours,
}

impl<'a> Days<'a> {
    /// The days whose slots are known.
    pub fn whole(self, days: Range<DayNumber>) -> impl Iterator<Item = (&'a Conduct, Shape)> + Clone {
        within(self.all, days).iter().filter_map(|it| Some((it, it.shape?)))
    }

    fn of_class(self, days: Range<DayNumber>, is_weekend: bool) -> impl Iterator<Item = (&'a Conduct, Shape)> + Clone {
        self.whole(days).filter(move |(it, _)| self.opening.class(it.day).is_weekend() == is_weekend)
    }

    /// Five mean weekdays and two mean days of the weekend.
    pub fn per_week(self, days: Range<DayNumber>, amount: fn(&Conduct) -> f32) -> Option<f32> {
        let part = |&(is_weekend, count): &(bool, f32)| {
            Some(count * mean(self.of_class(days.clone(), is_weekend).map(|(it, _)| amount(it)))?)
        };
        DAYS_IN_A_WEEK.iter().map(part).sum()
    }

    /// The median floor, high and mean load.
    fn loads(self, days: Range<DayNumber>, is_weekend: bool) -> Option<[f32; 3]> {
        let days = self.of_class(days, is_weekend);
        let of = |load: fn((&Conduct, Shape)) -> f32| median(days.clone().map(load));
        Some([of(|it| it.1.floor)?, of(|it| it.1.high)?, of(|it| it.0.amount / 24.0)?])
    }

    /// When each weekday started or stopped, within twelve hours of their middle.
    fn hours(self, kind: ChangeKind, days: Range<DayNumber>) -> impl Iterator<Item = (DayNumber, f32)> {
        let timed = self.of_class(days, false).filter(|(_, shape)| shape.start != shape.stop);
        let hours =
            timed.map(move |(it, shape)| (it.day, if kind == ChangeKind::Start { shape.start } else { shape.stop }));
        let middle = middle_hour(hours.clone().map(|(_, hour)| (hour, 1.0)));
        hours.map(move |(day, hour)| (day, middle + hours_later(hour, middle)))
    }

    fn weekend_share(self, day: &Conduct) -> Option<f32> {
        let [floor, _, load] = self.loads(day.day - 7..day.day, false).filter(|loads| loads[2] > 0.0)?;
        Some((day.amount / 24.0 - floor) / (load - floor).max(LEAST_SHARE_ABOVE_THE_FLOOR * load))
    }

    fn typical_load(self, days: Range<DayNumber>) -> f32 {
        mean(self.whole(days).map(|(it, _)| it.amount.abs() / 24.0)).unwrap_or(0.0)
    }

    /// While a meter is on, a higher floor adds only as much as its high has risen.
    fn worth_of_base(self, before: Range<DayNumber>, after: Range<DayNumber>) -> Option<f32> {
        let part = |&(is_weekend, count): &(bool, f32)| {
            let ([floor, high, load], new) =
                (self.loads(before.clone(), is_weekend)?, self.loads(after.clone(), is_weekend)?);
            let (rise, [floor, high, load], rise_when_on) =
                (new[0] - floor, if new[0] > floor { [floor, high, load] } else { new }, new[1] - high);
            let share_on = if high > floor { ((load - floor) / (high - floor)).clamp(0.0, 1.0) } else { 0.0 };
            let rise_when_on = rise_when_on.max(rise.min(0.0)).min(rise.max(0.0));
            Some(24.0 * count * (rise * (1.0 - share_on) + rise_when_on * share_on))
        };
        DAYS_IN_A_WEEK.iter().map(part).sum()
    }
}

pub struct WatchedMeter<'a> {
    pub days: Days<'a>,
    pub fleet: &'a Fleet,
    /// The sun then shapes its days.
    pub exports: bool,
}

fn bar(kind: ChangeKind) -> Bar {
    match kind {
        ChangeKind::Base => BASE,
        ChangeKind::Start | ChangeKind::Stop => HOURS,
        ChangeKind::Weekend => WEEKEND,
        ChangeKind::Fleet => FLEET,
    }
}

/// How far a level has moved from the weeks before a step to the days since.
fn moved(step: Step, today: DayNumber, level: impl Fn(Range<DayNumber>) -> Option<f32>) -> f32 {
    let (before, after) = (level(step.since - BASE.days_before..step.since), level(step.since..today + 1));
    before.zip(after).map_or(0.0, |(before, after)| after - before)
}

fn level_of(fleet: &Fleet, days: Range<DayNumber>) -> Option<f32> {
    median(fleet.within(days).iter().map(|it| it.1.level))
}

impl Watched for WatchedMeter<'_> {
    fn kinds(&self) -> &'static [ChangeKind] {
        use ChangeKind::{Base, Start, Stop, Weekend};
        if self.exports { &[Base] } else { &[Base, Start, Stop, Weekend] }
    }

    fn step(&self, kind: ChangeKind, today: DayNumber) -> Option<Step> {
        let (own, bar) = (self.days, bar(kind));
        let sample = |day: DayNumber, value: f32| Sample { day, class: own.opening.class(day), value };
        let samples = match kind {
            ChangeKind::Start => own.hours(kind, bar.days(today)).map(|(day, hour)| sample(day, -hour)).collect(),
            ChangeKind::Stop => own.hours(kind, bar.days(today)).map(|(day, hour)| sample(day, hour)).collect(),
            ChangeKind::Weekend if !own.opening.class(bar.first_after(today)).is_weekend() => return None,
            ChangeKind::Weekend => own
                .of_class(bar.days(today), true)
                .filter_map(|(it, _)| Some(sample(it.day, own.weekend_share(it)?)))
                .collect(),
            ChangeKind::Base | ChangeKind::Fleet => {
                let typical = own.typical_load(bar.days(today));
                let level = |day, floor| magnitude(floor, typical) - self.fleet.on(day).base_level;
                own.whole(bar.days(today)).map(|(it, shape)| sample(it.day, level(it.day, shape.floor))).collect()
            }
        };
        bar.step(samples, today)
    }

    fn is_news(&self, kind: ChangeKind, step: Step, today: DayNumber) -> bool {
        let typical = self.days.typical_load(BASE.days(today));
        let floor = moved(step, today, |days| Some(magnitude(self.days.loads(days, false)?[0], typical)));
        let fleet = moved(step, today, |days| level_of(self.fleet, days));
        let is_own = match kind {
            ChangeKind::Base if fleet < -FLEET_MOVES => step.size > 0.0 && floor > BASE.size,
            ChangeKind::Base if fleet > FLEET_MOVES => {
                let own = moved(step, today, |days| Some(magnitude(self.days.typical_load(days), typical)));
                let others =
                    mean(self.fleet.within(step.since..today + 1).iter().map(|it| it.1.scatter)).unwrap_or(0.0);
                step.size > 0.0 && own > fleet + FLEET_DEVIATIONS * others
            }
            ChangeKind::Base => floor * step.size.signum() > 0.8 * BASE.size,
            _ => fleet.abs() <= FLEET_MOVES && floor.abs() <= FLOOR_MOVES,
        };
        is_own && (step.size > 0.0 || step.clearance >= CLEARANCE_OF_A_FALL)
    }

    fn level(&self, kind: ChangeKind, days: Range<DayNumber>) -> Option<f32> {
        match kind {
            ChangeKind::Start | ChangeKind::Stop => {
                Some(median(self.days.hours(kind, days).map(|(_, hour)| hour))?.rem_euclid(24.0))
            }
            ChangeKind::Weekend => mean(self.days.of_class(days, true).map(|(it, _)| it.amount)),
            ChangeKind::Base | ChangeKind::Fleet => median(self.days.whole(days).map(|(_, shape)| shape.floor)),
        }
    }

    fn figures(&self, kind: ChangeKind, earlier: Range<DayNumber>, later: Range<DayNumber>) -> Option<Figures> {
        let (before, after) = (self.level(kind, earlier.clone())?, self.level(kind, later.clone())?);
        let an_hour_more = || self.days.loads(later.clone(), false).map(|[floor, high, _]| 5.0 * (high - floor));
        let amount_per_week = match kind {
            ChangeKind::Start => hours_later(before, after) * an_hour_more()?,
            ChangeKind::Stop => hours_later(after, before) * an_hour_more()?,
            ChangeKind::Weekend => 2.0 * (after - before),
            ChangeKind::Base | ChangeKind::Fleet => self.days.worth_of_base(earlier.clone(), later)?,
        };
        let is_useful = amount_per_week.abs() > LEAST_SHARE_OF_USE * 7.0 * 24.0 * self.days.typical_load(earlier);
        (is_useful && before != after).then_some(Figures { before, after, amount_per_week })
    }
}

pub struct WatchedFleet<'a> {
    pub fleet: &'a Fleet,
    pub meters: &'a [Days<'a>],
    pub opening: &'a OpeningHours,
}

impl Watched for WatchedFleet<'_> {
    fn kinds(&self) -> &'static [ChangeKind] {
        &[ChangeKind::Fleet]
    }

    fn step(&self, _: ChangeKind, today: DayNumber) -> Option<Step> {
        let days = self.fleet.within(FLEET.days(today)).iter();
        FLEET.step(
            days.map(|&(day, it)| Sample { day, class: self.opening.class(day), value: it.level }).collect(),
            today,
        )
    }

    fn is_news(&self, _: ChangeKind, _: Step, _: DayNumber) -> bool {
        true
    }

    fn level(&self, _: ChangeKind, days: Range<DayNumber>) -> Option<f32> {
        level_of(self.fleet, days)
    }

    /// A week's use of the plausible meters that have both spans.
    fn figures(&self, _: ChangeKind, earlier: Range<DayNumber>, later: Range<DayNumber>) -> Option<Figures> {
        let largest = |meter: &Days| {
            meter.whole(earlier.start..later.end).map(|(it, _)| f64::from(it.amount)).fold(0.0, f64::max)
        };
        let limit = implausible_above(self.meters.iter().map(largest));
        let weeks = |meter: &Days| {
            meter.per_week(earlier.clone(), |it| it.amount).zip(meter.per_week(later.clone(), |it| it.amount))
        };
        let plausible = self.meters.iter().filter(|meter| largest(meter) <= limit);
        let (before, after) = plausible.filter_map(weeks).reduce(|a, b| (a.0 + b.0, a.1 + b.1))?;
        (before > 0.0).then_some(Figures { before, after, amount_per_week: after - before })
    }
}
