//! The held readings of one meter or ticker, with corrections applied.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::room::give_back_room;
use super::slots::{Slots, Stretch};
use super::{FILE_NAME, Point, Reading, Source};
use crate::kinds::Admission;
use crate::kinds::rows::{COPIES_WHEN_WRITTEN, bytes_of_pairs, bytes_of_text};
use crate::model::{Span, Time};
use crate::window::{Arrival, Arrived, Contents, Window};

/// In the list, in the map, and perhaps as a clash.
const BYTES_OF_AN_EXCEPTION: usize = 220;

/// A reading that replaced one of another value, while some other column differed too.
pub(super) struct Clash {
    pub time: Time,
    pub sources: [Arc<Source>; 2],
    /// Whether an earlier run stored both.
    pub is_stored: bool,
}

#[derive(Default)]
pub struct Series {
    slots: Slots,
    /// The events that did not fit at the end of the slots: late ones, corrections, and those of a repeated hour.
    exceptions: Vec<Arrived<Reading>>,
    /// What they come to. It overrules the slots.
    amended: BTreeMap<Time, Reading>,
    pub(super) clashes: Vec<Clash>,
}

fn point<'a>((&time, reading): (&Time, &'a Reading)) -> Point<'a> {
    Point { time, value: reading.value, attributes: &reading.attributes }
}

impl Series {
    /// In time order. Earlier points have left already.
    pub fn within(&self, window: Window) -> Vec<Point<'_>> {
        let regular = self.slots.points_before(window.end);
        if self.amended.is_empty() {
            return regular;
        }
        let mut points: Vec<_> = self.amended.range(..window.end).map(point).chain(regular).collect();
        points.sort_by_key(|point| point.time);
        points.dedup_by_key(|point| point.time);
        points
    }

    /// Whether a reading of these times came late, or corrects another.
    pub fn is_amended(&self, times: Range<Time>) -> bool {
        !self.amended.is_empty() && self.amended.range(times).next().is_some()
    }

    /// Of the readings that came in order.
    pub fn last_time(&self) -> Option<Time> {
        self.slots.last().map(|last| last.time)
    }

    pub(super) fn starts_before(&self, time: Time) -> bool {
        self.slots.count_before(time) > 0 || self.amended.range(..time).next().is_some()
    }

    pub(super) fn count(&self) -> usize {
        self.slots.count() + self.amended.len()
    }

    /// What a reading adds, with a row for each day.
    pub(super) fn added_by(&self, time: Time, reading: &Reading) -> Contents {
        let (source, opens_a_day) = (&reading.attributes.source, !self.has_the_day_of(time));
        let own = match self.is_regular(time, reading) {
            true if self.slots.is_in_step(time, &reading.attributes) => 0,
            true => size_of::<Stretch>() * 9 / 8,
            false => BYTES_OF_AN_EXCEPTION,
        };
        // A row has the name twice: in its id, and as its entity.
        let written =
            || COPIES_WHEN_WRITTEN * (2 * bytes_of_text(&source.entity) + bytes_of_pairs(source.kept.pairs()));
        let bytes = match (self.slots.last().is_some_and(|last| last.attributes.source == *source), opens_a_day) {
            (true, false) => own,
            (true, true) => own + written(),
            (false, _) => own + source.bytes() + written(),
        };
        Contents { events: 1, rows: opens_a_day.into(), bytes, ..Contents::NONE }
    }

    pub fn expire_before(&mut self, time: Time) {
        self.slots.expire_before(time);
        self.amended = self.amended.split_off(&time);
        self.exceptions.retain(|event| event.time >= time);
        self.clashes.retain(|clash| clash.time >= time);
        give_back_room(&mut self.exceptions);
        give_back_room(&mut self.clashes);
    }

    fn standing(&self, time: Time) -> Option<Reading> {
        let regular = || self.slots.point(self.slots.count_before(time)).filter(|point| point.time == time);
        let found = self.amended.get_key_value(&time).map(point).or_else(regular)?;
        Some(Reading { value: found.value, attributes: found.attributes.clone() })
    }

    fn is_regular(&self, time: Time, reading: &Reading) -> bool {
        reading.attributes.again_after_minutes == 0
            && self.slots.last().is_none_or(|last| last.time < time)
            && !self.amended.contains_key(&time)
    }

    /// Whether a point next to `time` is on the same day. Days in UTC serve for a count.
    fn has_the_day_of(&self, time: Time) -> bool {
        let day = |time: Time| time.micros().div_euclid(Span::DAY.micros());
        let is_on_it = |other: Point| day(other.time) == day(time);
        if let Some(last) =
            self.slots.last().filter(|&last| is_on_it(last) || (last.time < time && self.amended.is_empty()))
        {
            return is_on_it(last);
        }
        let at = self.slots.count_before(time);
        let regular = [at.wrapping_sub(1), at].map(|at| self.slots.point(at));
        let amended = [self.amended.range(..time).next_back(), self.amended.range(time..).next()];
        regular.into_iter().flatten().chain(amended.into_iter().flatten().map(point)).any(is_on_it)
    }

    /// Of two readings for one time, the later to arrive stands.
    pub fn admit(&mut self, mut event: Arrived<Reading>) -> Admission {
        if self.is_regular(event.time, &event.body) {
            self.slots.push(event);
            return Admission::New;
        }
        let source = &mut event.body.attributes.source;
        if let Some(last) = self.slots.last().filter(|last| last.attributes.source == *source) {
            source.clone_from(&last.attributes.source);
        }
        let admission = match event.body.attributes.again_after_minutes {
            0 => self.put(event.time, &event.body),
            minutes => self.put_twice(event.time, event.time + Span::MINUTE * minutes.into(), &event.body),
        };
        self.exceptions.extend((admission != Admission::Repeat).then_some(event));
        admission
    }

    fn put(&mut self, time: Time, reading: &Reading) -> Admission {
        let standing = self.standing(time);
        if standing.as_ref() == Some(reading) {
            return Admission::Repeat;
        }
        self.amended.insert(time, reading.clone());
        let Some(standing) = standing else { return Admission::New };
        let sources = [standing.attributes.source, reading.attributes.source.clone()];
        // Without an id, two meters may well read the same. Two files may only overlap.
        let file = |at: usize| sources[at].tags.iter().find(|(name, _)| name == FILE_NAME);
        let may_be_two = standing.value != reading.value || (file(0).is_some() && file(0) == file(1));
        if may_be_two && sources[0].tags != sources[1].tags {
            self.clashes.push(Clash { time, sources, is_stored: false });
        }
        Admission::Rival
    }

    /// A local time that comes twice takes two readings, the lesser first, which is right for a register
    /// and the same in any order. A third corrects the one that it is nearer to.
    fn put_twice(&mut self, time: Time, again: Time, reading: &Reading) -> Admission {
        let gap = |other: &Reading| (other.value - reading.value).abs();
        match (self.standing(time), self.standing(again)) {
            (None, _) => self.put(time, reading),
            (Some(first), None) if reading.value < first.value => {
                self.put(time, reading);
                self.put(again, &first)
            }
            (Some(first), Some(second)) if gap(&first) <= gap(&second) => self.put(time, reading),
            _ => self.put(again, reading),
        }
    }

    /// In order of arrival, on which corrections depend.
    pub fn since(&self, from: Arrival) -> impl Iterator<Item = Arrived<Reading>> {
        let new = &self.exceptions[self.exceptions.partition_point(|event| event.arrival < from)..];
        let (mut regular, mut exceptions) = (self.slots.since(from).peekable(), new.iter().cloned().peekable());
        std::iter::from_fn(move || {
            let next = regular.peek().map(|event| event.arrival);
            exceptions.next_if(|event| next.is_none_or(|next| event.arrival < next)).or_else(|| regular.next())
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kinds::series::Attributes;
    use crate::model::Kept;
    use crate::testing::seeded;
    use crate::window::WindowIx;

    #[derive(Clone, Debug)]
    enum Step {
        /// Minutes after the newest, which may be negative, a value and a length.
        Add(i64, u8, u32),
        Expire(i64),
        Checkpoint,
    }

    fn step() -> impl Strategy<Value = Step> {
        let later = prop_oneof![6 => Just(2), 1 => 1..9i64, 2 => -12..1i64];
        prop_oneof![
            12 => (later, 0..3u8, prop_oneof![9 => Just(0), 1 => Just(60)]).prop_map(|it| Step::Add(it.0, it.1, it.2)),
            1 => (0..12i64).prop_map(Step::Expire),
            1 => Just(Step::Checkpoint),
        ]
    }

    fn points(series: &Series, end: Time) -> Vec<(Time, (f64, u32))> {
        let window = Window { index: WindowIx(0), start: Time::EPOCH, end };
        let points = series.within(window).into_iter();
        points.map(|point| (point.time, (point.value, point.attributes.seconds))).collect()
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_series_is_a_map_of_times_also_after_a_restart(steps in prop::collection::vec(step(), 0..120)) {
            let source = Arc::new(Source { entity: "a".into(), tags: Vec::new(), kept: Kept(None) });
            let (mut readings, mut model) = (Series::default(), BTreeMap::new());
            let (mut start, mut newest, mut saved, mut saved_until) = (Time::EPOCH, Time::EPOCH, Vec::new(), Arrival(0));
            // Arrivals lie far enough apart to outgrow 32 bits within a stretch.
            for (arrival, step) in (0..).step_by(1 << 29).map(Arrival).zip(steps) {
                match step {
                    Step::Add(later, value, seconds) => {
                        let time = (newest + Span::MINUTE * later).max(start);
                        let body = Reading { value: value.into(), attributes: Attributes { seconds, ..Attributes::of(source.clone()) } };
                        let expected = match model.insert(time, (body.value, seconds)) {
                            None => Admission::New,
                            Some(same) if same == (body.value, seconds) => Admission::Repeat,
                            Some(_) => Admission::Rival,
                        };
                        prop_assert_eq!(readings.admit(Arrived { arrival, time, body }), expected);
                        newest = newest.max(time);
                    }
                    Step::Expire(minutes) => {
                        start = start + Span::MINUTE * minutes;
                        readings.expire_before(start);
                        model = model.split_off(&start);
                    }
                    Step::Checkpoint => {
                        saved.extend(readings.since(std::mem::replace(&mut saved_until, arrival)));
                        readings = Series::default();
                        saved.iter().filter(|it| it.time >= start).for_each(|it: &Arrived<_>| _ = readings.admit(it.clone()));
                    }
                }
                for end in [newest - Span::MINUTE * 3, Time::MAX] {
                    prop_assert!(points(&readings, end).into_iter().eq(model.range(..end).map(|(&time, &it)| (time, it))));
                }
            }
        }
    }
}
