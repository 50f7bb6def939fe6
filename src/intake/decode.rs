//! Decoding a batch on all threads.

use std::sync::{Arc, Mutex};

use fitstream_core::kinds::{Event, EventBody, Kind, Notice};
use fitstream_core::model::{Reject, Text};
use fitstream_core::pool::lock;
use fitstream_io::source::{Batch, Frame};
use rayon::prelude::*;

const FRAMES_FOR_A_TASK: usize = 128;

pub enum Decoded<Body> {
    Event(Event<Body>),
    /// With the ids that it says are deleted, if it is such a notice.
    Skipped(Vec<Text>),
    Rejected(Reject),
}

pub struct DecodedBatch<Body> {
    pub batch: Batch,
    parts: Vec<Vec<(usize, Decoded<Body>)>>,
    /// What its events point to. The core that decoded them adds it up, since another would have to fetch it all.
    pub heap_bytes: usize,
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

/// The events of a batch that are neither skipped nor rejected so far.
pub struct ValidEvents<Body> {
    pub events: Vec<Event<Body>>,
    /// For each event, the place of its record in the batch.
    pub frames: Vec<usize>,
    pub batch: Batch,
}

pub struct Decoder<K: Kind> {
    pub kind: Arc<K>,
    /// Outlive a batch, so that their caches stay warm.
    scratches: Mutex<Vec<K::Scratch>>,
}

impl<K: Kind> Decoder<K> {
    pub fn new(kind: Arc<K>) -> Self {
        Self { kind, scratches: Mutex::default() }
    }

    pub fn free_caches(&self) {
        lock(&self.scratches).clear();
    }

    pub fn decode(&self, batch: Batch) -> DecodedBatch<K::Body> {
        // A caller in the pool has other batches under way, and to share out this one would only hold up both.
        let step = if rayon::current_thread_index().is_some() { batch.frames.len().max(1) } else { FRAMES_FOR_A_TASK };
        let parts = batch
            .frames
            .par_chunks(step)
            .enumerate()
            .map(|(part, frames)| self.decode_frames(&batch, frames, part * step));
        let parts: Vec<_> = parts.collect();
        let bytes = |(_, item): &(usize, Decoded<K::Body>)| {
            if let Decoded::Event(it) = item { it.body.heap_bytes() } else { 0 }
        };
        DecodedBatch { heap_bytes: parts.iter().flatten().map(bytes).sum(), parts, batch }
    }

    fn decode_frames(&self, batch: &Batch, frames: &[Frame], first: usize) -> Vec<(usize, Decoded<K::Body>)> {
        let mut scratch = lock(&self.scratches).pop().unwrap_or_default();
        let (mut decoded, mut events) = (Vec::with_capacity(frames.len()), Vec::new());
        for (at, frame) in (first..).zip(frames) {
            events.clear();
            let result = batch.fields(frame).and_then(|fields| {
                let Some(fields) = fields else {
                    return Ok(batch.tombstone_key(frame).map(|key| self.kind.deleted_ids(Notice::Tombstone { key })));
                };
                let message = batch.message(frame, &fields);
                let decoded = self.kind.decode(&message, &mut scratch, &mut events);
                let deleted = || events.is_empty().then(|| self.kind.deleted_ids(Notice::Record(&message)));
                fields.check_size().and(decoded).map(|()| deleted())
            });
            match result {
                Err(reject) => decoded.push((at, Decoded::Rejected(reject))),
                Ok(deleted) if events.is_empty() => decoded.push((at, Decoded::Skipped(deleted.unwrap_or_default()))),
                Ok(_) => decoded
                    .extend(events.drain(..).map(|event| (at, event.map_or_else(Decoded::Rejected, Decoded::Event)))),
            }
        }
        lock(&self.scratches).push(scratch);
        decoded
    }
}
