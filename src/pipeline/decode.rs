//! Decoding a batch on all threads.

use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use crate::kinds::{Event, Kind};
use crate::model::Reject;
use crate::runtime::lock;
use crate::source::{Batch, Frame, SourceSettings};

const FRAMES_FOR_A_TASK: usize = 256;

pub enum Decoded<Body> {
    Event(Event<Body>),
    Skipped,
    Rejected(Reject),
}

pub struct Decoder<K: Kind> {
    kind: Arc<K>,
    source: SourceSettings,
    /// Outlive a batch, so that their caches stay warm.
    scratches: Mutex<Vec<K::Scratch>>,
}

impl<K: Kind> Decoder<K> {
    pub fn new(kind: Arc<K>, source: &SourceSettings) -> Self {
        Self { kind, source: source.clone(), scratches: Mutex::default() }
    }

    /// What each frame holds, in order. Every frame gives at least one item.
    pub fn decode<'a>(&self, batch: &'a Batch) -> impl Iterator<Item = (&'a Frame, Decoded<K::Body>)> + use<'a, K> {
        let parts = batch.frames.par_chunks(FRAMES_FOR_A_TASK).map(|frames| self.decode_frames(batch, frames));
        parts.collect::<Vec<_>>().into_iter().flatten()
    }

    fn decode_frames<'a>(&self, batch: &'a Batch, frames: &'a [Frame]) -> Vec<(&'a Frame, Decoded<K::Body>)> {
        let mut scratch = lock(&self.scratches).pop().unwrap_or_default();
        let (mut decoded, mut events) = (Vec::with_capacity(frames.len()), Vec::new());
        for frame in frames {
            events.clear();
            let result = batch.record(frame).and_then(|record| match record {
                Some(record) if self.source.wants(&record) => self.kind.decode(&record, &mut scratch, &mut events),
                _ => Ok(()),
            });
            match result {
                Err(reject) => decoded.push((frame, Decoded::Rejected(reject))),
                Ok(()) if events.is_empty() => decoded.push((frame, Decoded::Skipped)),
                Ok(()) => decoded.extend(
                    events.drain(..).map(|event| (frame, event.map_or_else(Decoded::Rejected, Decoded::Event))),
                ),
            }
        }
        lock(&self.scratches).push(scratch);
        decoded
    }
}
