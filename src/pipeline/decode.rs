//! Decoding a batch on all threads.

use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use crate::kinds::{Event, Kind};
use crate::model::Reject;
use crate::runtime::lock;
use crate::source::{Batch, SourceSettings};

const FRAMES_FOR_A_TASK: usize = 128;

pub enum Decoded<Body> {
    Event(Event<Body>),
    Skipped,
    Rejected(Reject),
}

pub struct DecodedBatch<Body> {
    pub batch: Batch,
    parts: Vec<Vec<(usize, Decoded<Body>)>>,
}

impl<Body> DecodedBatch<Body> {
    /// Whether any of its events has a time, if it has events at all.
    pub fn has_times(&self) -> Option<bool> {
        let items = self.parts.iter().flatten();
        items
            .filter_map(
                |(_, item)| if let Decoded::Event(event) = item { Some(event.time.known().is_some()) } else { None },
            )
            .max()
    }

    /// What each frame holds, in order, with the frame's place in the batch. Every frame gives at least one item.
    pub fn take_items(&mut self) -> impl Iterator<Item = (usize, Decoded<Body>)> + use<Body> {
        std::mem::take(&mut self.parts).into_iter().flatten()
    }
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

    pub fn decode(&self, batch: Batch) -> DecodedBatch<K::Body> {
        let firsts = (0..batch.frames.len()).into_par_iter().step_by(FRAMES_FOR_A_TASK);
        DecodedBatch { parts: firsts.map(|first| self.decode_frames(&batch, first)).collect(), batch }
    }

    fn decode_frames(&self, batch: &Batch, first: usize) -> Vec<(usize, Decoded<K::Body>)> {
        let mut scratch = lock(&self.scratches).pop().unwrap_or_default();
        let (mut decoded, mut events) = (Vec::with_capacity(FRAMES_FOR_A_TASK), Vec::new());
        for (at, frame) in batch.frames.iter().enumerate().skip(first).take(FRAMES_FOR_A_TASK) {
            events.clear();
            let result = batch.record(frame).and_then(|record| match record {
                Some(record) if self.source.wants(&record) => self.kind.decode(&record, &mut scratch, &mut events),
                _ => Ok(()),
            });
            match result {
                Err(reject) => decoded.push((at, Decoded::Rejected(reject))),
                Ok(()) if events.is_empty() => decoded.push((at, Decoded::Skipped)),
                Ok(()) => decoded
                    .extend(events.drain(..).map(|event| (at, event.map_or_else(Decoded::Rejected, Decoded::Event)))),
            }
        }
        lock(&self.scratches).push(scratch);
        decoded
    }
}
