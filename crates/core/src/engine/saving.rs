//! The engine's state as bytes: segments of events, and the groups' memories.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::admitting::Origin;
use super::{Engine, Group, Memory};
use crate::kinds::{EventBody, Index, Kind};
use crate::model::{Span, Text, Time};
use crate::window::{Arrival, Held};

/// A segment is whole in memory, more than once, while it is written or read.
pub const MOST_EVENTS_OF_A_SEGMENT: usize = 100_000;
const BYTES_OF_A_SEGMENT: usize = 16 << 20;

/// Postcard in a zstd frame with a checksum.
pub fn pack(value: &impl Serialize) -> Vec<u8> {
    let packed = (|| {
        let mut compressor = zstd::bulk::Compressor::new(1)?;
        compressor.include_checksum(true)?;
        compressor.compress(&postcard::to_stdvec(value).map_err(std::io::Error::other)?)
    })();
    packed.expect("state is plain data, and is written to memory")
}

pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let plain = zstd::decode_all(bytes).map_err(|error| error.to_string())?;
    postcard::from_bytes(&plain).map_err(|error| error.to_string())
}

pub struct Segment {
    pub bytes: Vec<u8>,
    pub events: usize,
    pub newest: Time,
}

impl<K: Kind> Engine<K> {
    /// The held events that arrived at or after `from`.
    pub fn save_events(&self, from: Arrival) -> impl Iterator<Item = Segment> {
        let by_pane = self
            .groups
            .iter()
            .flat_map(move |(key, group)| group.panes.since(from).map(move |(_, events)| (key, events)));
        let mut unsaved = by_pane.filter(|(_, events)| !events.is_empty()).peekable();
        std::iter::from_fn(move || {
            let (mut parts, mut events, mut bytes) = (Vec::new(), 0, 0);
            while let Some((key, rest)) = unsaved.peek_mut() {
                let fits = |event: &&Held<K::Body>| {
                    let has_room = events < MOST_EVENTS_OF_A_SEGMENT && bytes < BYTES_OF_A_SEGMENT;
                    if has_room {
                        (events, bytes) = (events + 1, bytes + event.body.heap_bytes());
                    }
                    has_room
                };
                let part;
                (part, *rest) = rest.split_at(rest.iter().take_while(fits).count());
                parts.push((*key, part));
                if unsaved.next_if(|(_, rest)| rest.is_empty()).is_none() {
                    break;
                }
            }
            let newest = parts.iter().flat_map(|(_, events)| events.iter().map(|event| event.time)).max()?;
            Some(Segment { bytes: pack(&parts), events, newest })
        })
    }

    pub fn save_memories(&self) -> Vec<u8> {
        pack(&self.groups.iter().map(|(key, group)| (key, &group.memory)).collect::<Vec<_>>())
    }

    /// Takes back what [`Engine::save_events`] gave. Segments must come oldest first.
    pub fn restore_events(&mut self, segment: &[u8], backdating: Span) -> Result<(), String> {
        let late_before = self.late_before();
        for (key, events) in unpack::<Vec<(Text, Vec<Held<K::Body>>)>>(segment)? {
            let events = events.into_iter().map(|event| Held { time: event.time - backdating, ..event });
            for event in events.filter(|event| late_before.is_none_or(|start| event.time >= start)) {
                let pane = self.pane_of(event.time);
                let held = self.hold(Some(&key), pane, event, Origin::Checkpoint).map_err(|error| error.to_string())?;
                held.expect("no limit applies to what is stored");
            }
        }
        Ok(())
    }

    /// Call it after the last segment.
    pub fn mark_stored(&mut self) {
        self.groups.values_mut().for_each(|group| group.index.mark_stored());
    }

    pub fn restore_memories(&mut self, saved: &[u8]) -> Result<(), String> {
        for (key, memory) in unpack::<Vec<(Text, Memory<K::Carry>)>>(saved)? {
            let group = self.groups.entry(key.clone()).or_insert_with(|| Group::new(&self.settings));
            group.memory = memory;
            group.weigh(&self.kind, &self.settings, &key);
        }
        self.add_up_needs();
        Ok(())
    }
}
