//! Putting a bounded input in time order, on disk when it outgrows memory.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use fitstream_core::model::Time;
use fitstream_core::pool::compacted;
use fitstream_io::error::{Error, Result};
use fitstream_io::packing::{compress, decompress};
use itertools::{Either, Itertools};
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use smart_default::SmartDefault;

pub const USUAL_BYTES: usize = 144 << 20;
/// The merge holds a block of every spill.
const BLOCKS_OF_A_SPILL: usize = 512;
const MANY_ENTRIES: usize = 1 << 16;
const FEWEST_BYTES_OF_A_BLOCK: usize = 16 << 10;

type Entry<T> = (Time, T);

/// Events of one time keep their order, which decides between a reading and its correction.
#[derive(SmartDefault)]
pub struct Sorter<T> {
    #[default(USUAL_BYTES)]
    pub budget: usize,
    entries: Vec<Entry<T>>,
    bytes: usize,
    /// Nameless and temporary.
    file: Option<File>,
    /// For each spill, where its sorted blocks lie in the file.
    spilled: Vec<Vec<Range<u64>>>,
}

fn failed(error: io::Error) -> Error {
    Error::io(format_args!("sort the input in {} (TMPDIR moves it)", std::env::temp_dir().display()), error)
}

/// The file does not outlive the process, so it needs no names.
fn pack<T: Serialize>(block: &[T]) -> Vec<u8> {
    compacted(&compress(&postcard::to_stdvec(block).expect("events are plain data")))
}

fn read<T: DeserializeOwned>(file: &File, place: Range<u64>) -> io::Result<Vec<T>> {
    let mut block = vec![0; (place.end - place.start) as usize];
    file.read_exact_at(&mut block, place.start)?;
    postcard::from_bytes(&decompress(&block).map_err(io::Error::other)?).map_err(io::Error::other)
}

impl<T: Serialize + DeserializeOwned + Send + Sync> Sorter<T> {
    pub fn push(&mut self, time: Time, heap_bytes: usize, item: T) -> Result<()> {
        self.bytes += size_of::<Entry<T>>() + heap_bytes;
        if self.entries.len() == MANY_ENTRIES {
            // Room takes no memory until it is used, while each doubling would copy all into fresh pages.
            self.entries.reserve_exact(self.budget / size_of::<Entry<T>>());
        }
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

    /// The entries in order. An error comes as soon as it is met.
    pub fn finish(mut self) -> Result<impl Iterator<Item = Result<Entry<T>>>> {
        // An input that has spilled is large, and needs the memory for its windows.
        if self.file.is_some() && !self.entries.is_empty() {
            self.spill().map_err(failed)?;
        }
        self.sort();
        let Some(file) = self.file.map(Rc::new) else { return Ok(Either::Left(self.entries.into_iter().map(Ok))) };
        let runs = self.spilled.into_iter().enumerate().map(move |(run, blocks)| {
            let file = file.clone();
            blocks
                .into_iter()
                .map(move |place| read(&file, place).map_err(failed))
                .flatten_ok()
                .map(move |it| (run, it))
        });
        let rank = |(run, entry): &(usize, Result<Entry<T>>)| (entry.as_ref().ok().map(|entry| entry.0), *run);
        Ok(Either::Right(runs.kmerge_by(move |a, b| rank(a) < rank(b)).map(|(_, entry)| entry)))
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

        let sorted = sorter.finish().unwrap();
        entries.sort_by_key(|entry| entry.0);
        assert_eq!(sorted.map(Result::unwrap).collect::<Vec<_>>(), entries);
    }
}
