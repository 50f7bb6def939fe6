//! From a meter's readings to the amount that it used between two times.

use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::kinds::series::{Fault, Form, Point};
use crate::model::{Reason, Span, Time};
use crate::settings::MeterSettings;

/// How many readings a register may stay too low and still have had a glitch, not a reset.
const LONGEST_GLITCH: usize = 8;
/// A step of this many kWh, and this many times all the other steps together, is a new register.
const WILD_STEP: f64 = 1000.0;
/// So is one of a net register at this many kW, and this many times the load that nine in ten of its steps stay under.
const WILD_LOAD: f64 = 100.0;
const FEWEST_STEPS_TO_JUDGE: usize = 8;

/// What one reading says.
#[derive(Clone, Debug, PartialEq)]
pub enum Use {
    Amount {
        times: Range<Time>,
        amount: f64,
    },
    /// A register's first value.
    Start,
    /// A register starts again, so what was used since the reading before is unknown.
    Reset,
    /// A register's value that is left out.
    Glitch,
}

/// A meter's last value, which for a register is one that was believed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Anchor {
    pub time: Time,
    #[serde(rename = "kwh")]
    pub value: f64,
}

impl Anchor {
    pub fn at(point: &Point) -> Self {
        Self { time: point.time + Span::MICROSECOND, value: point.value }
    }

    /// The reading that it was, with the attributes of `like`.
    pub fn as_point(self, like: Point) -> Point {
        Point { time: self.time - Span::MICROSECOND, value: self.value, ..like }
    }
}

/// What a reading of energy or mean power says. `even` is its length, where its whole day shows that.
pub fn of_interval(points: &[Point], at: usize, even: Option<Span>, settings: &MeterSettings) -> Use {
    let Point { time, attributes, .. } = points[at];
    let length = attributes.length().or(settings.interval).or(even).unwrap_or_else(|| length(points, at, settings));
    let end = time + Span::MICROSECOND;
    let times = if attributes.looks_back(settings) { end - length..end } else { time..time + length };
    Use::Amount { times, amount: amount_of(&points[at], hours(length)) }
}

#[inline]
pub fn amount_of(point: &Point, hours: f64) -> f64 {
    point.value * if point.attributes.is_power { hours } else { 1.0 }
}

pub fn hours(span: Span) -> f64 {
    span.micros() as f64 / Span::HOUR.micros() as f64
}

/// A reading lasts until its neighbour, unless that is much further off than is usual around there.
fn length(points: &[Point], at: usize, settings: &MeterSettings) -> Span {
    let gap = |after: usize| Some(points.get(after.checked_add(1)?)?.time - points[after].time);
    let own = at.wrapping_sub(points[at].attributes.looks_back(settings).into());
    if let Some(even) = gap(own).filter(|&length| [own.wrapping_sub(1), own + 1].map(gap) == [Some(length); 2]) {
        return even;
    }
    let mut around: Vec<_> = (-3..=3).filter_map(|offset| gap(own.wrapping_add_signed(offset))).collect();
    around.sort_unstable();
    let Some(&usual) = around.get(around.len().saturating_sub(1) / 2) else { return settings.slot };
    gap(own).filter(|&length| length * 2 <= usual * 3).unwrap_or(usual)
}

/// What each of a register's values says. `anchor` is its last one before them.
pub fn of_registers(points: &[Point], mut anchor: Option<Anchor>) -> Vec<Use> {
    let uses =
        points.chunk_by(|a, b| a.attributes.form == b.attributes.form).flat_map(|run| match run[0].attributes.form {
            Form::NetRegister => of_net_register(run, anchor.take()),
            _ => of_register(run, anchor.take()),
        });
    uses.collect()
}

/// It may fall as well as rise, so only the size of a step tells of a reset or a glitch.
fn of_net_register(points: &[Point], anchor: Option<Anchor>) -> Vec<Use> {
    let steps = || std::iter::once(anchor).chain(points.iter().map(|it| Some(Anchor::at(it)))).tuple_windows();
    let load = |last: Anchor, now: Anchor| (now.value - last.value).abs() / hours(now.time - last.time).max(0.25);
    let loads = steps().filter_map(|(last, now)| Some(load(last?, now?))).sorted_by(f64::total_cmp).collect_vec();
    let wild = WILD_LOAD * loads.get(loads.len() * 9 / 10).copied().unwrap_or(0.0).max(1.0);
    let used = |step| match step {
        (Some(last), Some(now)) if load(last, now) > wild => Use::Reset,
        (Some(last), Some(now)) => Use::Amount { times: last.time..now.time, amount: now.value - last.value },
        _ => Use::Start,
    };
    steps().map(used).collect()
}

fn of_register(points: &[Point], mut anchor: Option<Anchor>) -> Vec<Use> {
    let mut uses = Vec::with_capacity(points.len());
    let mut ahead = 0;
    for (at, point) in points.iter().enumerate() {
        // A register that is out of order reads zero, for any length of time.
        ahead = (ahead.max(at + 1)..points.len()).find(|&it| points[it].value != 0.0).unwrap_or(points.len());
        let next = points[ahead..].iter().take(LONGEST_GLITCH).map(|it| it.value).filter(|&it| it != 0.0);
        let now = Anchor::at(point);
        uses.push(match anchor {
            None => Use::Start,
            Some(last) if is_glitch(last.value, now.value, next) => Use::Glitch,
            Some(last) if now.value < last.value => Use::Reset,
            Some(last) => Use::Amount { times: last.time..now.time, amount: now.value - last.value },
        });
        if uses[at] != Use::Glitch {
            anchor = Some(now);
        }
    }
    let amount = |(at, it): (usize, &Use)| if let Use::Amount { amount, .. } = it { Some((at, *amount)) } else { None };
    let steps = || uses.iter().enumerate().filter_map(amount);
    let (count, total) = (steps().count(), steps().map(|(_, amount)| amount).sum::<f64>());
    let wild =
        steps().find(|&(_, amount)| count > FEWEST_STEPS_TO_JUDGE && amount > WILD_STEP * (total - amount).max(1.0));
    if let Some((at, _)) = wild {
        uses[at] = Use::Reset;
    }
    uses
}

/// Whether the values that follow go on from `last` rather than from `value`.
fn is_glitch(last: f64, value: f64, next: impl Iterator<Item = f64> + Clone) -> bool {
    if value >= last {
        let mut next = next.take(2).peekable();
        return next.peek().is_some() && next.all(|next| (last..value).contains(&next));
    }
    // With nothing after it, a drop is left out until a later window shows what it was.
    let mut before = value;
    for next in next.clone() {
        if next >= last {
            // A counter that was reset climbs back, and one that had a glitch jumps back.
            return before - value < last - before;
        }
        before = next;
    }
    next.count() == 0
}

/// Finds interval readings that only climb. A load may climb for a day, but then it more than doubles.
pub fn looks_cumulative(points: &[Point]) -> Option<Fault> {
    let (mut rises, mut falls) = (0, 0);
    for pair in points.windows(2) {
        rises += usize::from(pair[1].value > pair[0].value);
        falls += usize::from(pair[1].value < pair[0].value);
        if falls > points.len() / 20 {
            return None;
        }
    }
    let (first, last) = (points.first()?, points.last()?);
    let (from, to, took) = (first.value, last.value, last.time - first.time);
    let is_known = matches!(first.attributes.form, Form::Register | Form::NetRegister);
    let too_long = took >= Span::DAY + Span::HOUR * 12
        || (took >= Span::HOUR * 18 && from > 0.0 && to < 4.0 * from)
        || to < 1.2 * from;
    (rises >= FEWEST_STEPS_TO_JUDGE.max(20 * falls) && too_long && !first.attributes.is_power && !is_known).then(|| {
        Fault {
            reason: Reason::LooksCumulative,
            is_beyond_mending: false,
            problem: format!(
                "the readings only climb, from {from} to {to}, like those of a cumulative register; set \
             meters.cumulative=true if it is one, or meters.cumulative=false if they are the use in each interval"
            ),
        }
    })
}

/// How many gaps lie between the readings, if each is well over a day.
pub fn long_gaps(times: impl Iterator<Item = Time>) -> Option<usize> {
    let is_long = |(time, next): (Time, Time)| next - time > Span::DAY + Span::HOUR * 12;
    times.tuple_windows().try_fold(0, |gaps, pair| is_long(pair).then_some(gaps + 1))
}

pub fn longer_than_a_day() -> Fault {
    Fault {
        reason: Reason::LongerThanADay,
        is_beyond_mending: false,
        problem: "the readings are days apart, as bills are, and readings longer than a day have no schedule, base \
                  load or hours; ask the supplier for hourly or half-hourly data"
            .to_owned(),
    }
}
