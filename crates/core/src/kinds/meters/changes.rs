//! Following lasting changes from the day that they are found until they end.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::slots::DayNumber;
use super::steps::{FEWEST_DAYS_AFTER, Step};
use crate::model::Time;
use crate::tables::ChangeKind;

/// A change is measured on so many days before it, and on up to so many from its start.
const DAYS_BEFORE: i32 = 21;
const DAYS_AFTER: i32 = 28;
/// The days that a meter must remember for all this.
pub const DAYS_WATCHED: i32 = 56;
/// A change has ended when no more than this share of it is left: after a step back, or after a slow return, which
/// may be only the season's.
const SHARE_LEFT_BY_A_STEP: f32 = 1.0 / 3.0;
const SHARE_LEFT_BY_FADING: f32 = 0.1;
/// A level is nothing new if the days before such a holiday were this near it.
const SHARE_OF_A_RETURN: f32 = 0.8;
const DAYS_OF_A_HOLIDAY: i32 = 18;
/// Steps that are no further apart have one cause.
const DAYS_OF_ONE_CAUSE: i32 = 7;
/// Older ones stay in the table, but their end is no longer looked for.
const MOST_FOLLOWED: usize = 16;

/// A meter or a fleet.
pub trait Watched {
    fn kinds(&self) -> &'static [ChangeKind];

    /// A step in the weeks up to `today`. It is a rise if it adds to the use.
    fn step(&self, kind: ChangeKind, today: DayNumber) -> Option<Step>;

    /// Whether a step that ends no change is one itself.
    fn is_news(&self, kind: ChangeKind, step: Step, today: DayNumber) -> bool;

    /// The median of the figure that the kind is about.
    fn level(&self, kind: ChangeKind, days: Range<DayNumber>) -> Option<f32>;

    fn figures(&self, kind: ChangeKind, before: Range<DayNumber>, after: Range<DayNumber>) -> Option<Figures>;
}

/// As in the table `changes`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Figures {
    pub before: f32,
    pub after: f32,
    pub amount_per_week: f32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub kind: ChangeKind,
    pub since: DayNumber,
    /// Of those that it is held against.
    first_day: DayNumber,
    pub figures: Figures,
    /// Before and after.
    levels: [f32; 2],
    pub ended: Option<DayNumber>,
    /// Whether the step that ended it went on well past the old level, and so is a change itself.
    was_overshot: bool,
    /// The end of the window that announced it.
    pub announced: Option<Time>,
}

/// How much later one time of day is than another, by the shorter way.
pub fn hours_later(hour: f32, than: f32) -> f32 {
    (hour - than + 12.0).rem_euclid(24.0) - 12.0
}

impl Change {
    fn measure(watched: &impl Watched, kind: ChangeKind, before: Range<DayNumber>, end: DayNumber) -> Option<Self> {
        let (since, after) = (before.end, before.end..end);
        let levels = [watched.level(kind, before.clone())?, watched.level(kind, after.clone())?];
        let (first_day, figures) = (before.start, watched.figures(kind, before, after)?);
        Some(Self { kind, since, first_day, figures, levels, ended: None, was_overshot: false, announced: None })
    }

    fn is_a_rise(&self) -> bool {
        self.figures.amount_per_week > 0.0
    }

    /// From 0 at `before` to 1 at the level after it.
    fn share_at(&self, level: f32, before: f32) -> f32 {
        let moved = |level: f32| match self.kind {
            ChangeKind::Start | ChangeKind::Stop => hours_later(level, before),
            _ => level - before,
        };
        moved(level) / moved(self.levels[1])
    }

    fn share_left(&self, watched: &impl Watched, days: Range<DayNumber>) -> f32 {
        let level = (days.start > self.since).then(|| watched.level(self.kind, days)).flatten();
        level.map_or(1.0, |level| self.share_at(level, self.levels[0]))
    }

    /// Whether it only goes back to the level of the weeks before, as after a holiday.
    fn is_a_return(&self, watched: &impl Watched, today: DayNumber) -> bool {
        let earlier = watched.level(self.kind, today + 1 - DAYS_WATCHED..self.since - DAYS_OF_A_HOLIDAY);
        let dip = watched.level(self.kind, self.since - DAYS_OF_A_HOLIDAY / 2..self.since);
        earlier.zip(dip).is_some_and(|(earlier, dip)| self.share_at(earlier, dip) > SHARE_OF_A_RETURN)
    }

    fn look_for_its_end(&mut self, watched: &impl Watched, step: Option<Step>, today: DayNumber) {
        let left_from = |first: DayNumber| self.share_left(watched, first..today + 1);
        let reversal =
            step.filter(|step| (step.size > 0.0) != self.is_a_rise() && left_from(step.since) <= SHARE_LEFT_BY_A_STEP);
        let has_faded =
            || [DAYS_AFTER / 2, DAYS_WATCHED].iter().all(|&days| left_from(today + 1 - days) <= SHARE_LEFT_BY_FADING);
        let was_overshot = reversal.is_some_and(|step| left_from(step.since) < -1.0);
        // The median of eight weeks comes back about four weeks after the days do.
        let ended = reversal.map(|step| step.since).or_else(|| has_faded().then(|| today - DAYS_WATCHED / 2));
        (self.ended, self.was_overshot) = (ended, was_overshot);
        ended.into_iter().for_each(|ended| self.settle(watched, ended));
    }

    /// Whether corrected readings show that it never was.
    fn is_withdrawn(&self, watched: &impl Watched, today: DayNumber) -> bool {
        let level = (today - self.since < DAYS_WATCHED)
            .then(|| watched.level(self.kind, self.since..self.since + FEWEST_DAYS_AFTER));
        level.flatten().is_some_and(|level| self.share_at(level, self.levels[0]) <= SHARE_LEFT_BY_FADING)
    }

    /// Its figures take in the days up to `end`, until it has four weeks of them.
    fn settle(&mut self, watched: &impl Watched, end: DayNumber) {
        let is_young = (1..=DAYS_AFTER).contains(&(end - self.since));
        let measured = is_young.then(|| Self::measure(watched, self.kind, self.first_day..self.since, end)).flatten();
        // Days that are already back at the old level are its end, and not a smaller change.
        let holds = |it: &Self| {
            it.is_a_rise() == self.is_a_rise() && self.share_at(it.levels[1], self.levels[0]) > SHARE_LEFT_BY_A_STEP
        };
        if let Some(Self { figures, levels, .. }) = measured.filter(holds) {
            (self.figures, self.levels) = (figures, levels);
        }
    }

    /// Whether a step is this change, or its end, seen again.
    fn explains(&self, kind: ChangeKind, step: Step) -> bool {
        // To lose a saving that had lasted for months is a rise like any other.
        let was_a_saving = |&ended: &DayNumber| {
            self.kind != ChangeKind::Fleet && !self.is_a_rise() && ended - self.since > DAYS_WATCHED
        };
        let edge = if (step.size > 0.0) == self.is_a_rise() {
            Some(self.since)
        } else {
            self.ended.filter(|it| !self.was_overshot && !was_a_saving(it))
        };
        edge.is_some_and(|edge| (step.since - edge).abs() <= DAYS_OF_ONE_CAUSE)
            || (kind == self.kind && step.since <= self.since + DAYS_OF_ONE_CAUSE)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Watch {
    /// The last day that has been looked at.
    until: Option<DayNumber>,
    /// Oldest first.
    pub changes: Vec<Change>,
}

impl Watch {
    /// Looks at each of the days that is new, as it would have on that day. So the windows' length does not matter.
    pub fn look(&mut self, watched: &impl Watched, days: impl Iterator<Item = DayNumber>) {
        if let Some(until) = self.until {
            self.changes.retain(|it| it.ended.is_none_or(|ended| until - ended <= DAYS_WATCHED));
        }
        self.changes.drain(..self.changes.len().saturating_sub(MOST_FOLLOWED));
        let until = self.until;
        for today in days.filter(|&day| Some(day) > until) {
            watched.kinds().iter().for_each(|&kind| self.look_for(kind, watched, today));
            self.until = Some(today);
        }
    }

    fn look_for(&mut self, kind: ChangeKind, watched: &impl Watched, today: DayNumber) {
        let step = watched.step(kind, today);
        for change in self.changes.iter_mut().filter(|it| it.kind == kind && it.ended.is_none()) {
            match change.is_withdrawn(watched, today) {
                true => change.ended = Some(change.since),
                false => change.look_for_its_end(watched, step, today),
            }
        }
        let is_new = |&step: &Step| !self.changes.iter().any(|it| it.explains(kind, step));
        if let Some(step) = step.filter(|step| is_new(step) && watched.is_news(kind, *step, today)) {
            // One change on top of another counts only what it adds.
            let earlier = self.changes.iter_mut().rfind(|it| it.kind == kind);
            let first_day = earlier.as_ref().map(|it| it.ended.unwrap_or(it.since)).max(Some(step.since - DAYS_BEFORE));
            let before = first_day.unwrap_or(step.since).min(step.since - DAYS_OF_ONE_CAUSE)..step.since;
            if let Some(new) = Change::measure(watched, kind, before, today + 1)
                .filter(|it| it.is_a_rise() == (step.size > 0.0) && !it.is_a_return(watched, today))
            {
                earlier.into_iter().filter(|it| it.ended.is_none()).for_each(|it| it.settle(watched, step.since));
                self.changes.push(new);
            }
        }
        if let Some(latest) = self.changes.iter_mut().rfind(|it| it.kind == kind).filter(|it| it.ended.is_none()) {
            latest.settle(watched, today + 1);
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.changes)
    }
}
