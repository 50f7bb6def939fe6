//! Putting a bounded input in time order, on disk when it outgrows memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use fitstream_core::model::Time;
use fitstream_io::checkpoint::{compress, decompress};
use fitstream_io::error::{Error, Result};
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const USUAL_BYTES: usize = 144 << 20;
/// The merge holds a block of every spill.
const BLOCKS_OF_A_SPILL: usize = 512;
const FEWEST_BYTES_OF_A_BLOCK: usize = 16 << 10;

type Entry<T> = (Time, T);

/// Events of one time keep their order, which decides between a reading and its correction.
pub struct Sorter<T> {
    budget: usize,
    entries: Vec<Entry<T>>,
    bytes: usize,
    /// Nameless and temporary.
    file: Option<File>,
    /// For each spill, where its sorted blocks lie in the file.
    spilled: Vec<Vec<Range<u64>>>,
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        Self { budget: USUAL_BYTES, entries: Vec::new(), bytes: 0, file: None, spilled: Vec::new() }
    }
}

fn failed(error: io::Error) -> Error {
    Error::io(format_args!("sort the input in {} (TMPDIR moves it)", std::env::temp_dir().display()), error)
}

/// The file does not outlive the process, so it needs no names.
fn pack<T: Serialize>(block: &[T]) -> Vec<u8> {
    compress(&postcard::to_stdvec(block).expect("events are plain data"))
}

fn unpack<T: DeserializeOwned>(block: &[u8]) -> Result<Vec<T>, String> {
    postcard::from_bytes(&decompress(block)?).map_err(|error| error.to_string())
}

impl<T: Serialize + DeserializeOwned + Send + Sync> Sorter<T> {
    pub fn hold_at_most(&mut self, bytes: usize) {
        self.budget = bytes;
    }

    pub fn push(&mut self, time: Time, heap_bytes: usize, item: T) -> Result<()> {
        self.bytes += size_of::<Entry<T>>() + heap_bytes;
        self.entries.push((time, item));
        if self.bytes >= self.budget { self.spill().map_err(failed) } else { Ok(()) }
    }

    fn sort(&mut self) {
        if !self.entries.is_sorted_by_key(|(time, _)| *time) {
            self.entries.sort_by_key(|(time, _)| *time);
        }
    }

    fn spill(&mut self) -> io::Result<()> {
        self.sort();
        let count = (self.bytes / FEWEST_BYTES_OF_A_BLOCK).clamp(1, BLOCKS_OF_A_SPILL);
        let blocks: Vec<_> = self.entries.par_chunks(self.entries.len().div_ceil(count)).map(pack).collect();
        let file = match &mut self.file {
            Some(file) => file,
            absent => absent.insert(tempfile::tempfile()?),
        };
        let write = |block: Vec<u8>| {
            let start = file.stream_position()?;
            file.write_all(&block).map(|()| start..start + block.len() as u64)
        };
        self.spilled.push(blocks.into_iter().map(write).collect::<io::Result<_>>()?);
        self.entries.clear();
        self.bytes = 0;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Sorted<T>> {
        // An input this large needs the memory for its windows.
        if !self.spilled.is_empty() && !self.entries.is_empty() {
            self.spill().map_err(failed)?;
        }
        self.entries.shrink_to(if self.spilled.is_empty() { usize::MAX } else { 0 });
        self.sort();
        let on_disk =
            self.spilled.into_iter().map(|blocks| Run { block: Default::default(), later: blocks.into_iter() });
        let in_memory = Run { block: self.entries.into_iter(), later: Default::default() };
        let mut runs: Vec<Run<T>> = on_disk.chain([in_memory]).collect();
        let mut heads = BinaryHeap::new();
        for (at, run) in runs.iter_mut().enumerate() {
            heads.extend(run.head(self.file.as_ref())?.map(|time| Reverse((time, at))));
        }
        Ok(Sorted { file: self.file, runs, heads })
    }
}

struct Run<T> {
    block: std::vec::IntoIter<Entry<T>>,
    later: std::vec::IntoIter<Range<u64>>,
}

impl<T: Serialize + DeserializeOwned + Send + Sync> Run<T> {
    /// The time of the next entry, which is then at the front of `block`.
    fn head(&mut self, file: Option<&File>) -> Result<Option<Time>> {
        if self.block.len() == 0
            && let Some((file, place)) = file.zip(self.later.next())
        {
            let mut bytes = vec![0; (place.end - place.start) as usize];
            file.read_exact_at(&mut bytes, place.start).map_err(failed)?;
            self.block = unpack(&bytes).map_err(|why| failed(io::Error::other(why)))?.into_iter();
        }
        Ok(self.block.as_slice().first().map(|(time, _)| *time))
    }
}

pub struct Sorted<T> {
    file: Option<File>,
    runs: Vec<Run<T>>,
    heads: BinaryHeap<Reverse<(Time, usize)>>,
}

impl<T: Serialize + DeserializeOwned + Send + Sync> Sorted<T> {
    pub fn peek(&self) -> Option<Time> {
        self.heads.peek().map(|head| head.0.0)
    }

    /// The next entry, if it is before `limit`.
    pub fn next_before(&mut self, limit: Time) -> Result<Option<Entry<T>>> {
        let Some(mut head) = self.heads.peek_mut().filter(|head| head.0.0 < limit) else { return Ok(None) };
        let run = &mut self.runs[head.0.1];
        let entry = run.block.next();
        match run.head(self.file.as_ref())? {
            Some(time) => head.0.0 = time,
            None => drop(std::collections::binary_heap::PeekMut::pop(head)),
        }
        Ok(entry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spilling_keeps_the_order_of_a_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut entries: Vec<_> = (0..20_000u32).map(|at| (Time::from_micros(random.i64(0..50)), at)).collect();
        let mut sorter = Sorter { budget: 80_000, ..Sorter::default() };
        entries.iter().for_each(|&(time, at)| sorter.push(time, 0, at).unwrap());
        assert!(sorter.spilled.len() >= 3 && sorter.entries.len() < 5_000);

        let mut sorted = sorter.finish().unwrap();
        entries.sort_by_key(|entry| entry.0);
        assert_eq!(std::iter::from_fn(|| sorted.next_before(Time::MAX).unwrap()).collect::<Vec<_>>(), entries);
    }
}
