//! The engine's state as bytes: segments of events, and the groups' memories.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Engine, Memory};
use crate::kinds::Kind;
use crate::model::{Text, Time};
use crate::window::{Arrival, Held};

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
    /// The held events that arrived at or after `from`, if there are any.
    pub fn save_events(&self, from: Arrival) -> Option<Segment> {
        let by_pane =
            self.groups.iter().flat_map(|(key, group)| group.panes.since(from).map(move |(_, events)| (key, events)));
        let by_pane: Vec<_> = by_pane.filter(|(_, events)| !events.is_empty()).collect();
        let newest = by_pane.iter().flat_map(|(_, events)| events.iter().map(|event| event.time)).max()?;
        Some(Segment { bytes: pack(&by_pane), events: by_pane.iter().map(|(_, events)| events.len()).sum(), newest })
    }

    pub fn save_memories(&self) -> Vec<u8> {
        pack(&self.groups.iter().map(|(key, group)| (key, &group.memory)).collect::<Vec<_>>())
    }

    /// Takes back what [`Engine::save_events`] gave. Segments must come oldest first.
    pub fn restore_events(&mut self, segment: &[u8]) -> Result<(), String> {
        let late_before = self.late_before();
        for (key, events) in unpack::<Vec<(Text, Vec<Held<K::Body>>)>>(segment)? {
            // A limit that was lowered since must not shut out what is stored.
            self.groups.entry(key.clone()).or_default();
            for event in events.into_iter().filter(|event| late_before.is_none_or(|start| event.time >= start)) {
                self.hold(Some(&key), event).map_err(|error| error.to_string())?;
            }
        }
        Ok(())
    }

    pub fn restore_memories(&mut self, saved: &[u8]) -> Result<(), String> {
        for (key, memory) in unpack::<Vec<(Text, Memory<K::Carry>)>>(saved)? {
            self.groups.entry(key).or_default().memory = memory;
        }
        Ok(())
    }
}
