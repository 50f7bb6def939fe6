//! The readings of one meter or ticker that came in time order, as arrays. Their times take no memory while
//! they are evenly spaced.

use super::room::{drop_first, push};
use super::values::Values;
use super::{Attributes, Reading};
use crate::kinds::varint;
use crate::model::{Span, Time};
use crate::window::{Arrival, Arrived};

/// A reading as it stands.
#[derive(Clone, Copy)]
pub struct Point<'a> {
    pub time: Time,
    pub value: f64,
    pub attributes: &'a Attributes,
}

/// Readings at even steps that differ only in their values.
pub(super) struct Stretch {
    /// The place of its first reading in the arrays.
    first: usize,
    start: Time,
    /// Zero until it has two readings.
    step: Span,
    attributes: Attributes,
}

impl Stretch {
    fn time(&self, at: usize) -> Time {
        self.start + self.step * (at - self.first) as i64
    }
}

#[derive(Default)]
pub(super) struct Slots {
    stretches: Vec<Stretch>,
    values: Values,
    arrivals: Arrivals,
}

/// A meter's readings come at about even distances among the others', so each takes a byte or two.
#[derive(Default)]
struct Arrivals {
    /// Each one's distance from the one before, less that one's own.
    changes: Vec<u8>,
    last: Arrival,
    last_distance: i64,
}

impl Arrivals {
    fn push(&mut self, arrival: Arrival) {
        let distance = arrival.0.wrapping_sub(self.last.0).cast_signed();
        varint::write(distance.wrapping_sub(self.last_distance), |byte| push(&mut self.changes, byte));
        (self.last, self.last_distance) = (arrival, distance);
    }

    fn latest_first(&self) -> impl Iterator<Item = Arrival> {
        varint::read(&self.changes).rev().scan((self.last, self.last_distance), |(arrival, distance), change| {
            let own = std::mem::replace(arrival, Arrival(arrival.0.wrapping_sub(distance.cast_unsigned())));
            *distance = distance.wrapping_sub(change);
            Some(own)
        })
    }

    fn drop_first(&mut self, count: usize) {
        let bytes = self.changes.split_inclusive(varint::is_last).take(count).map(<[u8]>::len).sum::<usize>();
        drop_first(&mut self.changes, bytes);
    }
}

impl Slots {
    pub fn count(&self) -> usize {
        self.values.count()
    }

    #[inline]
    pub fn last(&self) -> Option<Point<'_>> {
        let (stretch, at) = (self.stretches.last()?, self.count() - 1);
        Some(Point { time: stretch.time(at), value: self.values.get(at)?, attributes: &stretch.attributes })
    }

    /// Whether a reading that is later than all would lengthen the last stretch.
    pub fn is_in_step(&self, time: Time, attributes: &Attributes) -> bool {
        self.stretches.last().is_some_and(|last| {
            (last.step == Span::ZERO || last.time(self.count()) == time) && last.attributes == *attributes
        })
    }

    /// It must be later than all.
    pub fn push(&mut self, Arrived { arrival, time, body }: Arrived<Reading>) {
        let in_step = self.is_in_step(time, &body.attributes);
        if let Some(last) = self.stretches.last_mut().filter(|_| in_step) {
            last.step = if last.step == Span::ZERO { time - last.start } else { last.step };
        } else {
            let (first, mut attributes) = (self.count(), body.attributes);
            // A reading that was stored or sorted on disk comes back with a source of its own.
            if let Some(last) = self.stretches.last().filter(|last| last.attributes.source == attributes.source) {
                attributes.source.clone_from(&last.attributes.source);
            }
            push(&mut self.stretches, Stretch { first, start: time, step: Span::ZERO, attributes });
        }
        self.values.push(body.value);
        self.arrivals.push(arrival);
    }

    /// How many readings are before `time`.
    pub fn count_before(&self, time: Time) -> usize {
        let after = self.stretches.partition_point(|stretch| stretch.start < time);
        let Some(stretch) = after.checked_sub(1).map(|at| &self.stretches[at]) else { return 0 };
        let steps = ((time - stretch.start).micros() - 1) / stretch.step.micros().max(1) + 1;
        self.end_of(after - 1).min(stretch.first.saturating_add(steps as usize))
    }

    fn end_of(&self, stretch: usize) -> usize {
        self.stretches.get(stretch + 1).map_or(self.count(), |next| next.first)
    }

    fn stretch_of(&self, at: usize) -> usize {
        self.stretches.partition_point(|stretch| stretch.first <= at) - 1
    }

    pub fn point(&self, at: usize) -> Option<Point<'_>> {
        let (value, stretch) = (self.values.get(at)?, &self.stretches[self.stretch_of(at)]);
        Some(Point { time: stretch.time(at), value, attributes: &stretch.attributes })
    }

    pub fn points_before(&self, time: Time) -> Vec<Point<'_>> {
        let count = self.count_before(time);
        let mut points = Vec::with_capacity(count);
        for (at, stretch) in self.stretches.iter().enumerate().take_while(|(_, stretch)| stretch.first < count) {
            let (start, step, attributes) = (stretch.start.micros(), stretch.step.micros(), &stretch.attributes);
            let point = |(steps, value)| Point { time: Time::from_micros(start + step * steps), value, attributes };
            self.values.map_into(stretch.first..self.end_of(at).min(count), &mut points, point);
        }
        points
    }

    /// In order of arrival, which is that of time.
    pub fn since(&self, from: Arrival) -> impl Iterator<Item = Arrived<Reading>> {
        let mut arrivals: Vec<_> = self.arrivals.latest_first().take_while(|&arrival| arrival >= from).collect();
        let first = self.count() - arrivals.len();
        let skipped = self.stretches.partition_point(|stretch| stretch.first <= first).saturating_sub(1);
        let stretches = self.stretches.iter().enumerate().skip(skipped);
        let places = stretches
            .flat_map(move |(at, stretch)| (stretch.first.max(first)..self.end_of(at)).map(move |at| (stretch, at)));
        places.map_while(move |(stretch, at)| {
            let body = Reading { value: self.values.get(at)?, attributes: stretch.attributes.clone() };
            Some(Arrived { arrival: arrivals.pop()?, time: stretch.time(at), body })
        })
    }

    pub fn expire_before(&mut self, time: Time) {
        let gone = self.count_before(time);
        if gone == self.count() {
            *self = Self::default();
            return;
        }
        let stretches_gone = self.stretch_of(gone);
        drop_first(&mut self.stretches, stretches_gone);
        (self.stretches[0].start, self.stretches[0].first) = (self.stretches[0].time(gone), gone);
        self.stretches.iter_mut().for_each(|stretch| stretch.first -= gone);
        self.values.drop_first(gone);
        self.arrivals.drop_first(gone);
    }
}
