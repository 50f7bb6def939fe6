//! The readings of one meter or ticker that came in time order, as arrays. Their times take no memory while
//! they are evenly spaced.

use super::{Attributes, Reading};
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
    first_arrival: Arrival,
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
    values: Vec<f64>,
    /// Counted from the first of its stretch.
    arrivals: Vec<u32>,
}

impl Slots {
    pub fn count(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub fn last(&self) -> Option<Point<'_>> {
        let (&value, stretch) = self.values.last().zip(self.stretches.last())?;
        Some(Point { time: stretch.time(self.values.len() - 1), value, attributes: &stretch.attributes })
    }

    /// Whether a reading that is later than all would lengthen the last stretch.
    pub fn is_in_step(&self, time: Time, attributes: &Attributes) -> bool {
        self.stretches.last().is_some_and(|last| {
            (last.step == Span::ZERO || last.time(self.values.len()) == time) && last.attributes == *attributes
        })
    }

    /// It must be later than all.
    pub fn push(&mut self, Arrived { arrival, time, body }: Arrived<Reading>) {
        let in_step = self.is_in_step(time, &body.attributes);
        let since = |last: &Stretch| u32::try_from(arrival.0.checked_sub(last.first_arrival.0)?).ok();
        let later = self.stretches.last_mut().filter(|_| in_step).and_then(|last| {
            let later = since(last)?;
            last.step = if last.step == Span::ZERO { time - last.start } else { last.step };
            Some(later)
        });
        if later.is_none() {
            let (first, mut attributes) = (self.values.len(), body.attributes);
            // A reading that was stored or sorted on disk comes back with a source of its own.
            if let Some(last) = self.stretches.last().filter(|last| last.attributes.source == attributes.source) {
                attributes.source.clone_from(&last.attributes.source);
            }
            push(
                &mut self.stretches,
                Stretch { first, start: time, step: Span::ZERO, first_arrival: arrival, attributes },
            );
        }
        push(&mut self.values, body.value);
        push(&mut self.arrivals, later.unwrap_or(0));
    }

    /// How many readings are before `time`.
    pub fn count_before(&self, time: Time) -> usize {
        let after = self.stretches.partition_point(|stretch| stretch.start < time);
        let Some(stretch) = after.checked_sub(1).map(|at| &self.stretches[at]) else { return 0 };
        let steps = ((time - stretch.start).micros() - 1) / stretch.step.micros().max(1) + 1;
        self.end_of(after - 1).min(stretch.first.saturating_add(steps as usize))
    }

    fn end_of(&self, stretch: usize) -> usize {
        self.stretches.get(stretch + 1).map_or(self.values.len(), |next| next.first)
    }

    fn stretch_of(&self, at: usize) -> usize {
        self.stretches.partition_point(|stretch| stretch.first <= at) - 1
    }

    pub fn point(&self, at: usize) -> Option<Point<'_>> {
        let (&value, stretch) = (self.values.get(at)?, &self.stretches[self.stretch_of(at)]);
        Some(Point { time: stretch.time(at), value, attributes: &stretch.attributes })
    }

    pub fn points_before(&self, time: Time) -> Vec<Point<'_>> {
        let count = self.count_before(time);
        let mut points = Vec::with_capacity(count);
        for (at, stretch) in self.stretches.iter().enumerate().take_while(|(_, stretch)| stretch.first < count) {
            let (start, step, attributes) = (stretch.start.micros(), stretch.step.micros(), &stretch.attributes);
            let values = self.values[stretch.first..self.end_of(at).min(count)].iter().zip(0..);
            points.extend(values.map(|(&value, steps)| Point {
                time: Time::from_micros(start + step * steps),
                value,
                attributes,
            }));
        }
        points
    }

    /// In order of arrival, which is that of time.
    pub fn since(&self, from: Arrival) -> impl Iterator<Item = Arrived<Reading>> {
        let skipped = self.stretches.partition_point(|stretch| stretch.first_arrival <= from).saturating_sub(1);
        self.stretches.iter().enumerate().skip(skipped).flat_map(move |(at, stretch)| {
            let (arrival, end) =
                (move |later: u32| Arrival(stretch.first_arrival.0 + u64::from(later)), self.end_of(at));
            let first = stretch.first + self.arrivals[stretch.first..end].partition_point(|&it| arrival(it) < from);
            (first..end).map(move |at| Arrived {
                arrival: arrival(self.arrivals[at]),
                time: stretch.time(at),
                body: Reading { value: self.values[at], attributes: stretch.attributes.clone() },
            })
        })
    }

    pub fn expire_before(&mut self, time: Time) {
        let gone = self.count_before(time);
        if gone == self.values.len() {
            *self = Self::default();
            return;
        }
        self.stretches.drain(..self.stretch_of(gone));
        (self.stretches[0].start, self.stretches[0].first) = (self.stretches[0].time(gone), gone);
        self.stretches.iter_mut().for_each(|stretch| stretch.first -= gone);
        self.values.drain(..gone);
        self.arrivals.drain(..gone);
        give_back_room(&mut self.stretches);
        give_back_room(&mut self.values);
        give_back_room(&mut self.arrivals);
    }
}

/// To double would waste up to half of all memory, because thousands of meters grow in step.
fn push<T>(list: &mut Vec<T>, item: T) {
    if list.len() == list.capacity() {
        list.reserve_exact(list.len() / 8 + 64_usize.div_ceil(size_of::<T>()));
    }
    list.push(item);
}

/// The room that a flood took must not stay taken.
pub(super) fn give_back_room<T>(list: &mut Vec<T>) {
    if list.capacity() > 2 * list.len() + 64 {
        list.shrink_to(list.len() + list.len() / 8);
    }
}
