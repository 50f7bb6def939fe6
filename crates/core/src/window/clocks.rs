//! How far event time has come on a live input, judged for each partition.
//!
//! A wild time must not move a clock, while a real gap of days must. So a clock is the median of
//! its partition's latest records, and never ahead of the wall clock, which is always passed in.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::{ClosedBy, Grid};
use crate::model::{PartitionId, Span, Time};

const MOST_SAMPLES: usize = 100;
/// Below this a median cannot outvote a wild time.
const FEWEST_SAMPLES: usize = 3;
/// A slow partition goes by its last few records, or its clock would lag by fifty of them.
const FRESH_FOR: Span = Span::MINUTE;
const SAMPLES_WHEN_SLOW: usize = 5;
/// A newest record further ahead than this needs others, or the passing of time, to confirm it.
const BELIEVABLE_STEP: Span = Span::HOUR;
/// A backfill or a wrong time zone puts a partition less far behind the open windows than this.
const FURTHEST_WAITED_FOR: Span = Span::DAY;
/// Times that are this far behind the rest are no disorder, but wrong.
const LOST_IN_THE_PAST: Span = Span::from_micros(30 * Span::DAY.micros());

/// Where a partition's newest records stand to the open windows.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Standing {
    #[default]
    InTime,
    /// They are late, but it may be catching up, so windows wait for it.
    Behind,
    /// They are so far back that they count as silence.
    Astray,
}

/// Windows that end at or before `time` may close.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Watermark {
    pub time: Time,
    pub cause: ClosedBy,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Sample {
    time: Time,
    arrived: Time,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Clock {
    samples: VecDeque<Sample>,
    /// The latest time that a few records in a row have ever reached.
    #[serde(default)]
    furthest: Option<Time>,
    #[serde(skip)]
    standing: Standing,
    /// Whether a record has come since it was last judged. Silence changes no standing.
    #[serde(skip)]
    has_news: bool,
    /// Times before this are wrong, and count only while the partition has no others.
    #[serde(skip)]
    floor: Option<Time>,
    #[serde(skip)]
    silent_since: Option<Time>,
    #[serde(skip)]
    at_last_tick: Option<Time>,
}

impl Clock {
    fn reading(&self, now: Time) -> Option<Time> {
        let latest = self.samples.back().filter(|_| self.samples.len() >= FEWEST_SAMPLES)?;
        let fresh = self.samples.iter().filter(|sample| sample.arrived >= latest.arrived - FRESH_FOR).count();
        let times = self.samples.iter().rev().take(fresh.max(SAMPLES_WHEN_SLOW)).map(|sample| sample.time);
        let sound = times.clone().filter(|&time| Some(time) >= self.floor);
        let median = if sound.clone().count() >= FEWEST_SAMPLES { lower_median(sound) } else { lower_median(times) };
        median.map(|median| median.min(now))
    }

    fn is_idle(&self, idle: Span, now: Time) -> bool {
        self.silent_since.is_some_and(|since| now - since >= idle)
    }

    /// The latest time of the last few records. Unlike the reading, it does not trail a partition that is sparse.
    fn newest(&self) -> Option<Time> {
        let last = self.samples.range(self.samples.len().checked_sub(SAMPLES_WHEN_SLOW)?..);
        last.map(|sample| sample.time).max()
    }

    /// A time that the last few records have all reached.
    fn reached(&self) -> Option<Time> {
        let last = self.samples.range(self.samples.len().checked_sub(FEWEST_SAMPLES)?..);
        last.map(|sample| sample.time).min()
    }
}

fn lower_median(times: impl Iterator<Item = Time>) -> Option<Time> {
    let mut times: Vec<_> = times.collect();
    let middle = times.len().checked_sub(1)? / 2;
    Some(*times.select_nth_unstable(middle).1)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Clocks(BTreeMap<PartitionId, Clock>);

impl Clocks {
    /// Forgets the partitions of other inputs, and expects these: no window closes before each has passed it or is idle.
    pub fn keep_only(&mut self, partitions: &[PartitionId]) {
        self.0.retain(|partition, _| partitions.contains(partition));
        for &partition in partitions {
            self.0.entry(partition).or_default();
        }
    }

    pub fn are_all_idle(&self, idle: Span, now: Time) -> bool {
        self.0.values().all(|clock| clock.is_idle(idle, now))
    }

    pub fn observe(&mut self, partition: PartitionId, time: Time, now: Time) {
        let clock = self.0.entry(partition).or_default();
        if clock.samples.len() == MOST_SAMPLES {
            clock.samples.pop_front();
        }
        clock.samples.push_back(Sample { time, arrived: now });
        clock.has_news = true;
        if Some(time) > clock.furthest {
            clock.furthest = clock.furthest.max(clock.reached());
        }
        clock.silent_since = clock.silent_since.filter(|_| clock.standing == Standing::Astray);
    }

    /// Gives each partition a new id, or forgets it.
    pub fn renumber(&mut self, new_id: impl Fn(PartitionId) -> Option<PartitionId>) {
        self.0 = std::mem::take(&mut self.0).into_iter().filter_map(|(id, clock)| Some((new_id(id)?, clock))).collect();
    }

    /// Judges each partition's standing, and returns those that have got worse, with their newest times.
    ///
    /// One that is only behind must hold windows back, so that its records count. One that has gone back in time
    /// would hold them for ever.
    pub fn judge(&mut self, late_before: Option<Time>, now: Time) -> Vec<(PartitionId, Standing, Time)> {
        let (leading, mut worse) = (self.readings(now).filter_map(|(_, reading)| reading).max(), Vec::new());
        for (&partition, clock) in &mut self.0 {
            clock.floor = late_before.map(|start| start - LOST_IN_THE_PAST);
            let Some(newest) = clock.newest().filter(|_| clock.has_news) else { continue };
            clock.has_news = false;
            let trails = |other: Option<Time>, by: Span| other.is_some_and(|other| newest + by < other);
            let is_late = trails(late_before, Span::ZERO);
            let is_astray = (is_late && trails(clock.furthest, BELIEVABLE_STEP))
                || trails(late_before, FURTHEST_WAITED_FOR)
                || trails(clock.furthest.min(leading), LOST_IN_THE_PAST);
            let standing = match (is_astray, is_late) {
                (true, _) => Standing::Astray,
                (false, true) => Standing::Behind,
                (false, false) => Standing::InTime,
            };
            let before = std::mem::replace(&mut clock.standing, standing);
            if before == Standing::Astray && !is_astray {
                clock.silent_since = None;
            }
            worse.extend((standing > before).then_some((partition, standing, newest)));
        }
        worse
    }

    pub fn readings(&self, now: Time) -> impl Iterator<Item = (PartitionId, Option<Time>)> {
        self.0.iter().map(move |(&partition, clock)| (partition, clock.reading(now)))
    }

    /// What the partitions have all passed.
    pub fn watermark(&self, lateness: Span, now: Time) -> Option<Watermark> {
        let lowest = self.0.values().map(|clock| clock.reading(now)).min()??;
        Some(Watermark { time: lowest - lateness, cause: ClosedBy::Watermark })
    }

    /// Takes the broker's word that the partitions `at_end`, and no others, are read to their end.
    /// The broker must have been asked after the previous tick.
    pub fn tick(
        &mut self,
        at_end: &[PartitionId],
        grid: &Grid,
        idle: Span,
        lateness: Span,
        now: Time,
    ) -> Option<Watermark> {
        let mut active = Vec::new();
        for (partition, clock) in &mut self.0 {
            clock.silent_since = at_end.contains(partition).then(|| clock.silent_since.unwrap_or(now));
            // Records read since the question went out may have siblings in a partition that was
            // silent then, as when a producer comes back. So only the older readings count.
            let reading = clock.reading(now);
            let earlier = std::mem::replace(&mut clock.at_last_tick, reading);
            if !clock.is_idle(idle, now) {
                active.push(earlier.min(reading));
            }
        }
        if let Some(lowest) = active.into_iter().min() {
            return Some(Watermark { time: lowest? - lateness, cause: ClosedBy::Watermark });
        }
        let newest = newest_sound(self.0.values(), lateness, now)?;
        let silence = now - self.0.values().filter_map(|clock| clock.silent_since).max()?;
        // Going no further than one window lets a producer that was down catch up.
        let time = ((newest + silence).min(now) - lateness).min(grid.end(grid.first_holding(newest)));
        Some(Watermark { time, cause: ClosedBy::Idle })
    }

    /// When each partition's last record arrived.
    pub fn last_heard(&self) -> BTreeMap<PartitionId, Time> {
        self.0.iter().filter_map(|(&partition, clock)| Some((partition, clock.samples.back()?.arrived))).collect()
    }

    /// Once all partitions are read to their end: what the `active` ones have passed, or else the newest time of any.
    /// Those `in_transaction` are certain to bring more, so one without a clock holds back every window.
    pub fn watermark_at_end(
        &self,
        active: &[PartitionId],
        in_transaction: &[PartitionId],
        lateness: Span,
        now: Time,
    ) -> Option<Watermark> {
        let mut passed = Vec::new();
        for (partition, clock) in self.0.iter().filter(|(_, clock)| clock.standing != Standing::Astray) {
            let newest = newest_sound(std::iter::once(clock), lateness, now);
            if in_transaction.contains(partition) {
                passed.push(newest?);
            } else if active.contains(partition) {
                passed.extend(newest);
            }
        }
        let lowest = passed.into_iter().min();
        let passed = lowest.or_else(|| newest_sound(self.0.values(), lateness, now))?;
        Some(Watermark { time: passed - lateness, cause: ClosedBy::Watermark })
    }

    /// The partitions that are more than `lead` ahead of one that is not idle.
    pub fn ahead(&self, lead: Span, idle: Span, now: Time) -> Vec<PartitionId> {
        let active = self.0.values().filter(|clock| !clock.is_idle(idle, now));
        let Some(lowest) = active.map(|clock| clock.reading(now)).min() else { return Vec::new() };
        let limit = lowest.map(|lowest| lowest + lead);
        self.readings(now).filter(|&(_, reading)| reading > limit).map(|(partition, _)| partition).collect()
    }
}

/// The newest time that can be reached from what is certain in believable steps.
fn newest_sound<'a>(clocks: impl Iterator<Item = &'a Clock> + Clone, lateness: Span, now: Time) -> Option<Time> {
    let mut samples = Vec::new();
    for clock in clocks.clone() {
        let last = clock.samples.back().map(|sample| sample.time);
        for sample in clock.samples.iter().filter(|sample| sample.time <= now) {
            let contradicted = last < Some(sample.time - lateness);
            samples.push((sample.time, sample.arrived, if contradicted { lateness } else { BELIEVABLE_STEP }));
        }
    }
    samples.sort_unstable();
    let median = lower_median(samples.iter().map(|sample| sample.0));
    let certain = clocks.map(Clock::reached).filter(|&reached| reached <= Some(now)).fold(median, Ord::max)?;
    let mut newest = Sample { time: certain, arrived: now };
    for (time, arrived, step) in samples {
        if time >= newest.time && time <= newest.time + step + (now - newest.arrived) {
            newest = Sample { time, arrived };
        }
    }
    Some(newest.time)
}
