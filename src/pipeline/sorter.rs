//! Putting a bounded input in time order, on disk when it outgrows memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};

use rayon::prelude::*;

use crate::engine::{pack, unpack};
use crate::error::{Error, Result};
use crate::kinds::{Event, Kind};
use crate::model::{PartitionId, Time};

pub const MEMORY_BUDGET: usize = 192 << 20;
const ENTRIES_IN_A_BLOCK: usize = 2048;

pub type Entry<K> = (PartitionId, Event<<K as Kind>::Body>);

/// Events of one time keep their order, which decides between a reading and its correction.
pub struct Sorter<K: Kind> {
    budget: usize,
    entries: Vec<Entry<K>>,
    bytes: usize,
    spilled: Vec<Spill>,
}

/// Sorted blocks in a nameless temporary file.
struct Spill {
    file: File,
    block_lengths: std::vec::IntoIter<usize>,
}

fn failed(error: io::Error) -> Error {
    Error::io(format_args!("sort the input in {} (TMPDIR moves it)", std::env::temp_dir().display()), error)
}

impl<K: Kind> Sorter<K> {
    pub fn new(budget: usize) -> Self {
        Self { budget, entries: Vec::new(), bytes: 0, spilled: Vec::new() }
    }

    pub fn push(&mut self, partition: PartitionId, event: Event<K::Body>) -> Result<()> {
        self.bytes += size_of::<Entry<K>>() + K::heap_bytes(&event.body);
        self.entries.push((partition, event));
        if self.bytes >= self.budget { self.spill().map_err(failed) } else { Ok(()) }
    }

    fn sort(&mut self) {
        if !self.entries.is_sorted_by_key(|(_, event)| event.time) {
            self.entries.par_sort_by_key(|(_, event)| event.time);
        }
    }

    fn spill(&mut self) -> io::Result<()> {
        self.sort();
        let blocks: Vec<_> = self.entries.par_chunks(ENTRIES_IN_A_BLOCK).map(|block| pack(&block)).collect();
        let mut file = tempfile::tempfile()?;
        blocks.iter().try_for_each(|block| file.write_all(block))?;
        file.rewind()?;
        self.spilled.push(Spill { file, block_lengths: blocks.iter().map(Vec::len).collect::<Vec<_>>().into_iter() });
        self.entries.clear();
        self.bytes = 0;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Sorted<K>> {
        self.sort();
        let on_disk = self.spilled.into_iter().map(|spill| Run { block: Vec::new().into_iter(), spill: Some(spill) });
        let mut runs: Vec<Run<K>> = on_disk.chain([Run { block: self.entries.into_iter(), spill: None }]).collect();
        let mut heads = BinaryHeap::new();
        for (at, run) in runs.iter_mut().enumerate() {
            heads.extend(run.head()?.map(|time| Reverse((time, at))));
        }
        Ok(Sorted { runs, heads })
    }
}

struct Run<K: Kind> {
    block: std::vec::IntoIter<Entry<K>>,
    spill: Option<Spill>,
}

impl<K: Kind> Run<K> {
    /// The time of the next entry, which is then at the front of `block`.
    fn head(&mut self) -> Result<Option<Time>> {
        if self.block.len() == 0
            && let Some(spill) = &mut self.spill
            && let Some(length) = spill.block_lengths.next()
        {
            let mut bytes = vec![0; length];
            spill.file.read_exact(&mut bytes).map_err(failed)?;
            self.block = unpack::<Vec<_>>(&bytes).map_err(|why| failed(io::Error::other(why)))?.into_iter();
        }
        Ok(self.block.as_slice().first().map(|(_, event)| event.time))
    }
}

pub struct Sorted<K: Kind> {
    runs: Vec<Run<K>>,
    heads: BinaryHeap<Reverse<(Time, usize)>>,
}

impl<K: Kind> Sorted<K> {
    pub fn peek(&self) -> Option<Time> {
        self.heads.peek().map(|head| head.0.0)
    }

    /// The next entry, if it is before `limit`.
    pub fn next_before(&mut self, limit: Time) -> Result<Option<Entry<K>>> {
        let Some(mut head) = self.heads.peek_mut().filter(|head| head.0.0 < limit) else { return Ok(None) };
        let run = &mut self.runs[head.0.1];
        let entry = run.block.next();
        match run.head()? {
            Some(time) => head.0.0 = time,
            None => drop(std::collections::binary_heap::PeekMut::pop(head)),
        }
        Ok(entry)
    }
}
