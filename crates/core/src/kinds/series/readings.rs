//! The held readings of each meter or ticker, with corrections applied.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::slots::{Slots, Stretch, give_back_room};
use super::{Point, Reading, Source};
use crate::kinds::Admission;
use crate::kinds::rows::{COPIES_WHEN_WRITTEN, bytes_of_kept, bytes_of_text};
use crate::model::{Span, Text, Time};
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

    fn starts_before(&self, time: Time) -> bool {
        self.slots.count_before(time) > 0 || self.amended.range(..time).next().is_some()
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
        self.slots.last().is_some_and(is_on_it) || {
            let at = self.slots.count_before(time);
            let regular = [at.wrapping_sub(1), at].map(|at| self.slots.point(at));
            let amended = [self.amended.range(..time).next_back(), self.amended.range(time..).next()];
            regular.into_iter().flatten().chain(amended.into_iter().flatten().map(point)).any(is_on_it)
        }
    }

    /// Of two readings for one time, the later to arrive stands.
    fn admit(&mut self, mut event: Arrived<Reading>) -> Admission {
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
        if standing.value != reading.value && sources[0].tags != sources[1].tags {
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
    fn since(&self, from: Arrival) -> impl Iterator<Item = Arrived<Reading>> {
        let new = &self.exceptions[self.exceptions.partition_point(|event| event.arrival < from)..];
        let (mut regular, mut exceptions) = (self.slots.since(from).peekable(), new.iter().cloned().peekable());
        std::iter::from_fn(move || {
            let next = regular.peek().map(|event| event.arrival);
            exceptions.next_if(|event| next.is_none_or(|next| event.arrival < next)).or_else(|| regular.next())
        })
    }
}

#[derive(Default)]
pub struct Readings(HashMap<Text, Series>);

impl Readings {
    pub fn admit(&mut self, event: Arrived<Reading>) -> Admission {
        let entity = &event.body.attributes.source.entity;
        match self.0.get_mut(entity) {
            Some(series) => series.admit(event),
            None => self.0.entry(entity.clone()).or_default().admit(event),
        }
    }

    pub fn entities(&self) -> usize {
        self.0.len()
    }

    pub fn has(&self, entity: &Text) -> bool {
        self.0.contains_key(entity)
    }

    /// What a reading adds, with a row for each day of an entity, and whether its entity is new.
    pub fn added_by(&self, time: Time, reading: &Reading) -> (Contents, bool) {
        let source = &reading.attributes.source;
        let series = self.0.get(&source.entity);
        let opens_a_day = series.is_none_or(|series| !series.has_the_day_of(time));
        let is_shared = series.and_then(|series| series.slots.last()).is_some_and(|it| it.attributes.source == *source);
        let own = match series {
            Some(series) if !series.is_regular(time, reading) => BYTES_OF_AN_EXCEPTION,
            Some(series) if series.slots.is_in_step(time, &reading.attributes) => 0,
            _ => size_of::<Stretch>() * 9 / 8,
        };
        // A row has the name twice: in its id, and as its entity.
        let written = || COPIES_WHEN_WRITTEN * (2 * bytes_of_text(&source.entity) + bytes_of_kept(&source.kept));
        let bytes = match (is_shared, opens_a_day) {
            (true, false) => own,
            (true, true) => own + written(),
            (false, _) => own + source.bytes() + written(),
        };
        (Contents { events: 1, rows: opens_a_day.into(), bytes, ..Contents::NONE }, series.is_none())
    }

    /// The entities that have readings in the window, by name.
    pub fn within(&self, window: Window) -> Vec<(&Text, &Series)> {
        let mut present: Vec<_> = self.0.iter().filter(|(_, series)| series.starts_before(window.end)).collect();
        present.sort_unstable_by_key(|&(entity, _)| entity);
        present
    }

    pub fn since(&self, from: Arrival) -> impl Iterator<Item = Arrived<Reading>> {
        self.0.values().flat_map(move |series| series.since(from))
    }

    pub fn mark_stored(&mut self) {
        self.0.values_mut().flat_map(|series| &mut series.clashes).for_each(|clash| clash.is_stored = true);
    }

    pub fn expire_before(&mut self, time: Time) {
        self.0.retain(|_, series| {
            series.slots.expire_before(time);
            series.amended = series.amended.split_off(&time);
            series.exceptions.retain(|event| event.time >= time);
            series.clashes.retain(|clash| clash.time >= time);
            give_back_room(&mut series.exceptions);
            give_back_room(&mut series.clashes);
            !series.slots.is_empty() || !series.amended.is_empty()
        });
        self.0.shrink_to(2 * self.0.len());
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

    fn points(readings: &Readings, end: Time) -> Vec<(Time, (f64, u32))> {
        let window = Window { index: WindowIx(0), start: Time::EPOCH, end };
        let points = readings.within(window).into_iter().flat_map(|(_, series)| series.within(window));
        points.map(|point| (point.time, (point.value, point.attributes.seconds))).collect()
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_series_is_a_map_of_times_also_after_a_restart(steps in prop::collection::vec(step(), 0..120)) {
            let source = Arc::new(Source { entity: "a".into(), tags: Vec::new(), kept: Kept(None) });
            let (mut readings, mut model) = (Readings::default(), BTreeMap::new());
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
                        readings = Readings::default();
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
