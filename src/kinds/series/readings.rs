//! The held readings of each meter or ticker, in time order and with corrections applied.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::kinds::{Admission, EventBody};
use crate::model::{Kept, Span, Text, Time};
use crate::window::Window;

/// What many readings have in common.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub entity: Text,
    /// The other columns that could tell two registers apart, as names and values.
    pub tags: Vec<(Text, Text)>,
    pub kept: Kept,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub source: Arc<Source>,
    /// A price, kWh or kW.
    pub value: f64,
    pub is_power: bool,
    /// The length of its interval, or 0 where the record does not say.
    pub seconds: u32,
    /// How much later its local time comes again as the clocks go back, or 0.
    pub again_after_minutes: u16,
}

impl EventBody for Reading {
    fn outline(&self) -> String {
        format!("{}: {}{}", self.source.entity, self.value, if self.is_power { " kW" } else { "" })
    }

    fn heap_bytes(&self) -> usize {
        let own = size_of::<Source>() + 96 * (1 + self.source.tags.len());
        if Arc::strong_count(&self.source) > 2 { 0 } else { own }
    }
}

impl Reading {
    pub fn plain(source: Arc<Source>, value: f64) -> Self {
        Self { source, value, is_power: false, seconds: 0, again_after_minutes: 0 }
    }

    pub fn length(&self) -> Option<Span> {
        (self.seconds > 0).then(|| Span::SECOND * self.seconds.into())
    }
}

pub struct Point {
    pub time: Time,
    pub reading: Reading,
}

/// A reading that replaced one of another value, while some other column differed too.
pub(super) struct Clash {
    pub time: Time,
    pub sources: [Arc<Source>; 2],
}

#[derive(Default)]
pub struct Series {
    points: Vec<Point>,
    /// The earliest point that came or changed and that no closed window has seen.
    unseen_from: Option<Time>,
    pub(super) clashes: Vec<Clash>,
}

impl Series {
    /// Earlier points have left already.
    pub fn within(&self, window: Window) -> &[Point] {
        &self.points[..self.points.partition_point(|point| point.time < window.end)]
    }

    /// Whether the previous window saw all points before `time` as they are now.
    pub fn is_settled_before(&self, time: Time) -> bool {
        self.unseen_from.is_none_or(|unseen| time <= unseen)
    }

    fn find(&self, time: Time) -> Result<usize, usize> {
        match self.points.last() {
            Some(last) if last.time < time => Err(self.points.len()),
            _ => self.points.binary_search_by_key(&time, |point| point.time),
        }
    }

    fn put(&mut self, time: Time, reading: &Reading) -> Admission {
        self.unseen_from = Some(self.unseen_from.map_or(time, |unseen| unseen.min(time)));
        let standing = match self.find(time) {
            Ok(at) => &mut self.points[at].reading,
            Err(at) => {
                self.points.insert(at, Point { time, reading: reading.clone() });
                return Admission::New;
            }
        };
        if standing == reading {
            return Admission::Repeat;
        }
        if standing.value != reading.value && standing.source.tags != reading.source.tags {
            self.clashes.push(Clash { time, sources: [standing.source.clone(), reading.source.clone()] });
        }
        *standing = reading.clone();
        Admission::Rival
    }

    /// A local time that comes twice takes two readings, the lesser first, which is right for a register
    /// and the same in any order. A third corrects the one that it is nearer to.
    fn put_twice(&mut self, time: Time, reading: &Reading) -> Admission {
        let again = time + Span::MINUTE * reading.again_after_minutes.into();
        let standing = |time| self.find(time).ok().map(|at| self.points[at].reading.clone());
        let gap = |other: &Reading| (other.value - reading.value).abs();
        match (standing(time), standing(again)) {
            (None, _) => self.put(time, reading),
            (Some(first), None) if reading.value < first.value => {
                self.put(time, reading);
                self.put(again, &first)
            }
            (Some(first), Some(second)) if gap(&first) <= gap(&second) => self.put(time, reading),
            _ => self.put(again, reading),
        }
    }
}

#[derive(Default)]
pub struct Readings(HashMap<Text, Series>);

impl Readings {
    /// Of two readings for one time, the later to arrive stands.
    pub fn admit(&mut self, time: Time, reading: &mut Reading) -> Admission {
        let series = match self.0.get_mut(&reading.source.entity) {
            Some(series) => series,
            None => self.0.entry(reading.source.entity.clone()).or_default(),
        };
        // A reading that was stored comes back with a source of its own.
        if let Some(last) = series.points.last().filter(|last| last.reading.source == reading.source) {
            reading.source.clone_from(&last.reading.source);
        }
        if reading.again_after_minutes == 0 { series.put(time, reading) } else { series.put_twice(time, reading) }
    }

    /// The entities that have readings in the window, by name.
    pub fn within(&self, window: Window) -> Vec<(&Text, &Series)> {
        let mut present: Vec<_> = self.0.iter().filter(|(_, series)| !series.within(window).is_empty()).collect();
        present.sort_unstable_by_key(|&(entity, _)| entity);
        present
    }

    pub fn mark_seen(&mut self, window: Window) {
        self.0.values_mut().for_each(|series| series.unseen_from = Some(window.end));
    }

    pub fn expire_before(&mut self, time: Time) {
        self.0.retain(|_, series| {
            series.points.drain(..series.points.partition_point(|point| point.time < time));
            series.clashes.retain(|clash| clash.time >= time);
            !series.points.is_empty()
        });
    }
}
