//! The held readings of each meter or ticker, in time order and with corrections applied.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::kinds::rows::{COPIES_WHEN_WRITTEN, bytes_of_kept, bytes_of_pairs, bytes_of_text};
use crate::kinds::{Admission, EventBody};
use crate::model::{Kept, Span, Text, Time};
use crate::window::{Contents, Window};

/// A reading that would shift more points than this waits beside them, or newest first would take quadratic time.
const MOST_SHIFTED: usize = 256;
/// A larger source counts with each of its readings, because each is stored with a copy of it.
const BYTES_OF_A_SMALL_SOURCE: usize = 800;

/// What many readings have in common.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub entity: Text,
    /// The other columns that could tell two registers apart, as names and values.
    pub tags: Vec<(Text, Text)>,
    pub kept: Kept,
}

impl Source {
    fn bytes(&self) -> usize {
        let spare = size_of::<(Text, Text)>() * (self.tags.capacity() - self.tags.len());
        size_of::<Self>()
            + 16
            + bytes_of_text(&self.entity)
            + bytes_of_pairs(&self.tags)
            + spare
            + bytes_of_kept(&self.kept)
    }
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
    const SHARES_A_DATE: bool = true;

    fn outline(&self) -> String {
        format!("{}: {}{}", self.source.entity, self.value, if self.is_power { " kW" } else { "" })
    }

    fn heap_bytes(&self) -> usize {
        let own = self.source.bytes();
        if own <= BYTES_OF_A_SMALL_SOURCE && Arc::strong_count(&self.source) > 2 { 0 } else { own }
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
    /// Whether an earlier run stored both.
    pub is_stored: bool,
}

#[derive(Default)]
pub struct Series {
    points: Vec<Point>,
    /// Points far out of order. They join the others when a window closes.
    stragglers: BTreeMap<Time, Reading>,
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

    /// Whether a point next to `time` is on the same day. Days in UTC serve for a count.
    fn has_the_day_of(&self, time: Time) -> bool {
        let day = |time: Time| time.micros().div_euclid(Span::DAY.micros());
        let (Ok(at) | Err(at)) = self.find(time);
        let around = self.points[at.saturating_sub(1)..].iter().take(2).map(|point| point.time);
        let (before, after) = (self.stragglers.range(..time).next_back(), self.stragglers.range(time..).next());
        around.chain(before.into_iter().chain(after).map(|(&time, _)| time)).any(|other| day(other) == day(time))
    }

    fn take_in_stragglers(&mut self) {
        if !self.stragglers.is_empty() {
            self.points.extend(
                std::mem::take(&mut self.stragglers).into_iter().map(|(time, reading)| Point { time, reading }),
            );
            self.points.sort_by_key(|point| point.time);
        }
    }

    fn put(&mut self, time: Time, reading: &Reading) -> Admission {
        self.unseen_from = Some(self.unseen_from.map_or(time, |unseen| unseen.min(time)));
        let standing = match (self.find(time), self.stragglers.get_mut(&time)) {
            (Ok(at), _) => &mut self.points[at].reading,
            (_, Some(straggler)) => straggler,
            (Err(at), None) => {
                match self.points.len() - at {
                    ..=MOST_SHIFTED => self.points.insert(at, Point { time, reading: reading.clone() }),
                    _ => drop(self.stragglers.insert(time, reading.clone())),
                }
                return Admission::New;
            }
        };
        if standing == reading {
            return Admission::Repeat;
        }
        if standing.value != reading.value && standing.source.tags != reading.source.tags {
            let sources = [standing.source.clone(), reading.source.clone()];
            self.clashes.push(Clash { time, sources, is_stored: false });
        }
        *standing = reading.clone();
        Admission::Rival
    }

    /// A local time that comes twice takes two readings, the lesser first, which is right for a register
    /// and the same in any order. A third corrects the one that it is nearer to.
    fn put_twice(&mut self, time: Time, reading: &Reading) -> Admission {
        let again = time + Span::MINUTE * reading.again_after_minutes.into();
        let standing =
            |time| self.find(time).ok().map(|at| &self.points[at].reading).or(self.stragglers.get(&time)).cloned();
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

    pub fn entities(&self) -> usize {
        self.0.len()
    }

    pub fn has(&self, entity: &Text) -> bool {
        self.0.contains_key(entity)
    }

    /// What a reading adds, with a row for each day of an entity, and whether its entity is new.
    pub fn added_by(&self, time: Time, reading: &Reading) -> (Contents, bool) {
        let (series, source) = (self.0.get(&reading.source.entity), &reading.source);
        let opens_a_day = series.is_none_or(|series| !series.has_the_day_of(time));
        let is_shared =
            series.and_then(|series| series.points.last()).is_some_and(|last| last.reading.source == *source);
        // A row has the name twice: in its id, and as its entity.
        let written = || COPIES_WHEN_WRITTEN * (2 * bytes_of_text(&source.entity) + bytes_of_kept(&source.kept));
        let bytes = match (is_shared, opens_a_day) {
            (true, false) => 0,
            (true, true) => written(),
            (false, _) => source.bytes() + written(),
        };
        (Contents { events: 1, rows: opens_a_day.into(), bytes, ..Contents::NONE }, series.is_none())
    }

    /// The entities that have readings in the window, by name.
    pub fn within(&mut self, window: Window) -> Vec<(&Text, &Series)> {
        self.0.values_mut().for_each(Series::take_in_stragglers);
        let mut present: Vec<_> = self.0.iter().filter(|(_, series)| !series.within(window).is_empty()).collect();
        present.sort_unstable_by_key(|&(entity, _)| entity);
        present
    }

    pub fn mark_stored(&mut self) {
        self.0.values_mut().flat_map(|series| &mut series.clashes).for_each(|clash| clash.is_stored = true);
    }

    pub fn mark_seen(&mut self, window: Window) {
        self.0.values_mut().for_each(|series| series.unseen_from = Some(window.end));
    }

    pub fn expire_before(&mut self, time: Time) {
        self.0.retain(|_, series| {
            series.points.drain(..series.points.partition_point(|point| point.time < time));
            series.clashes.retain(|clash| clash.time >= time);
            give_back_room(&mut series.points);
            give_back_room(&mut series.clashes);
            !series.points.is_empty()
        });
        self.0.shrink_to(2 * self.0.len());
    }
}

/// The room that a flood took must not stay taken.
fn give_back_room<T>(list: &mut Vec<T>) {
    if list.capacity() > 3 * list.len() {
        list.shrink_to(2 * list.len());
    }
}
