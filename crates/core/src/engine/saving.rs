//! The engine's state as values for a checkpoint: segments of events, and the groups' memories.
//!
//! They are stored by their fields' names. A new field needs a default, and no new format.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Engine, Memory};
use crate::kinds::{EventBody, Held, Kind};
use crate::model::{Forgotten, Span, Text, Time};
use crate::window::{Arrival, Arrived};

/// A segment is whole in memory, more than once, while it is written or read.
pub const MOST_EVENTS_OF_A_SEGMENT: usize = 100_000;
const BYTES_OF_A_SEGMENT: usize = 16 << 20;

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Segment<Body: EventBody> {
    groups: Vec<GroupEvents<Body::Columns>>,
}

#[derive(Default, Serialize, Deserialize)]
struct GroupEvents<Columns> {
    group: Text,
    arrivals: Vec<Arrival>,
    times: Vec<Time>,
    bodies: Columns,
}

impl<Body: EventBody> Segment<Body> {
    pub fn of<'a>(events: impl Iterator<Item = (&'a Text, Arrived<Body>)>) -> Self {
        let mut groups: Vec<GroupEvents<Body::Columns>> = Vec::new();
        for (group, Arrived { arrival, time, body }) in events {
            if groups.last().is_none_or(|last| last.group != *group) {
                groups.push(GroupEvents { group: group.clone(), ..Default::default() });
            }
            let last = groups.last_mut().expect("there is one by now");
            last.arrivals.push(arrival);
            last.times.push(time);
            body.push_to(&mut last.bodies);
        }
        Self { groups }
    }

    pub fn events(self) -> impl Iterator<Item = (Text, Arrived<Body>)> {
        self.groups.into_iter().flat_map(|GroupEvents { group, arrivals, times, bodies }| {
            let events = arrivals.into_iter().zip(times).zip(Body::all_of(bodies));
            events.map(move |((arrival, time), body)| (group.clone(), Arrived { arrival, time, body }))
        })
    }

    pub fn times(&self) -> impl Iterator<Item = Time> {
        self.groups.iter().flat_map(|events| &events.times).copied()
    }
}

impl<K: Kind> Engine<K> {
    /// The held events that arrived at or after `from`.
    pub fn save_events(&self, from: Arrival) -> impl Iterator<Item = Segment<K::Body>> {
        let of_groups =
            self.groups.iter().flat_map(move |(key, group)| group.held.since(from).map(move |it| (key, it)));
        let mut unsaved = of_groups.peekable();
        std::iter::from_fn(move || {
            unsaved.peek()?;
            let mut bytes = 0;
            let some = std::iter::from_fn(|| {
                let (key, event) = (bytes < BYTES_OF_A_SEGMENT).then(|| unsaved.next())??;
                bytes += event.body.heap_bytes();
                Some((key, event))
            });
            Some(Segment::of(some.take(MOST_EVENTS_OF_A_SEGMENT)))
        })
    }

    /// What is stored has no word of a forgotten row. The engine keeps all, so that its clusters keep their ids.
    pub fn save_memories(&self, forgotten: &Forgotten) -> impl Serialize {
        let saved = self.groups.iter().map(|(key, group)| {
            let Memory { last_end, unseen_from, past, carry } = &group.memory;
            let clean = K::HAS_WORDS.then(|| past.without(forgotten)).flatten();
            let past = clean.map_or(Cow::Borrowed(past), Cow::Owned);
            (key, Memory { last_end: *last_end, unseen_from: *unseen_from, past, carry })
        });
        saved.collect::<BTreeMap<_, _>>()
    }

    /// Call it before the first segment.
    pub fn restore_memories(&mut self, memories: BTreeMap<Text, Memory<K::Carry>>) {
        for (key, memory) in memories {
            let group = self.groups.entry(key.clone()).or_default();
            group.memory = memory;
            group.weigh(&self.kind, &self.settings, &key);
        }
        self.add_up_needs();
    }

    /// Segments must come oldest first.
    pub fn restore_events(&mut self, segment: Segment<K::Body>, backdating: Span) {
        let late_before = self.late_before();
        for (group, event) in segment.events() {
            let event = Arrived { time: event.time - backdating, ..event };
            if late_before.is_none_or(|start| event.time >= start) {
                let pane = self.pane_of(event.time);
                self.hold(Some(&group), pane, event, None).expect("no limit applies to what is stored");
            }
        }
    }

    /// Call it after the last segment.
    pub fn mark_stored(&mut self) {
        self.groups.values_mut().for_each(|group| group.held.mark_stored());
    }
}
