//! Knowing a file again by its content, under any name and after it has grown.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use super::{Bytes, InputFile};
use crate::error::{Error, Result};

/// How much of a file has been read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileMark {
    bytes: u64,
    pub hash: String,
    /// The line at which a longer version of the file is taken up.
    pub next: i64,
    /// The hash of its longest start whose length is a power of two.
    #[serde(default)]
    head: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<LeftOut>,
}

/// Says that some records of a file gave no event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    /// A hash of the settings that it was read with.
    pub settings: String,
    /// The file in the output that lists those records.
    pub list: String,
}

impl FileMark {
    pub fn is_same_file(&self, other: &Self) -> bool {
        self.bytes == other.bytes && self.hash == other.hash
    }
}

/// The files that an output has read, such that knowing one costs the same however many there are.
#[derive(Default)]
pub struct KnownFiles {
    pub marks: Vec<FileMark>,
    by_hash: HashMap<String, usize>,
    /// The lengths of the files with each head. A file is compared only with those whose head it begins with.
    lengths: HashMap<Option<String>, BTreeSet<u64>>,
}

impl KnownFiles {
    pub fn of(marks: impl IntoIterator<Item = FileMark>) -> Self {
        let mut known = Self::default();
        marks.into_iter().for_each(|mark| _ = known.add(mark));
        known
    }

    /// Returns its place among the marks.
    pub fn add(&mut self, mark: FileMark) -> usize {
        self.by_hash.insert(mark.hash.clone(), self.marks.len());
        self.lengths.entry(mark.head.clone()).or_default().insert(mark.bytes);
        self.marks.push(mark);
        self.marks.len() - 1
    }

    fn lengths_with(&self, head: &Option<String>, after: u64) -> impl Iterator<Item = u64> + use<'_> {
        self.lengths.get(head).into_iter().flat_map(move |lengths| lengths.range(after + 1..).copied())
    }
}

/// Hashes ever longer starts of a file, in one pass.
struct Starts {
    bytes: BufReader<Bytes>,
    hasher: Xxh3Default,
    hashed: u64,
    line_feeds: i64,
}

impl Starts {
    fn hash_up_to(&mut self, length: u64) -> io::Result<String> {
        while self.hashed < length {
            let chunk = self.bytes.fill_buf()?;
            let taken = (chunk.len() as u64).min(length - self.hashed) as usize;
            if taken == 0 {
                return Err(io::Error::other("it shrank while it was being read"));
            }
            self.hasher.update(&chunk[..taken]);
            self.line_feeds += memchr::memchr_iter(b'\n', &chunk[..taken]).count() as i64;
            self.bytes.consume(taken);
            self.hashed += taken as u64;
        }
        Ok(format!("{:032x}", self.hasher.digest128()))
    }

    /// The line that the hashed bytes end in the middle of.
    fn line_that_goes_on(&mut self) -> io::Result<Option<i64>> {
        let goes_on = !matches!(self.bytes.fill_buf()?.first(), None | Some(b'\n' | b'\r'));
        Ok(goes_on.then_some(self.line_feeds + 1))
    }
}

impl InputFile {
    /// This file's mark, and the place of the longest of `known` that it begins with.
    pub fn recognise(&self, known: &KnownFiles) -> Result<(FileMark, Option<usize>)> {
        self.compare(known).map_err(|error| Error::io(format_args!("read {}", self.name), error))
    }

    fn compare(&self, known: &KnownFiles) -> io::Result<(FileMark, Option<usize>)> {
        let (length, bytes) = (self.content.length, BufReader::with_capacity(1 << 16, self.content.clone()));
        let mut starts = Starts { bytes, hasher: Xxh3Default::new(), hashed: 0, line_feeds: 0 };
        let mut mark = FileMark { bytes: length, hash: String::new(), next: 0, head: None, left_out: None };
        let is_within = |&stop: &u64| stop <= length;
        let heads = (0..u64::BITS).map(|power| 1 << power).take_while(is_within);
        let mut stops: BTreeSet<_> = heads.chain(known.lengths_with(&None, 0).take_while(is_within)).collect();
        stops.insert(length);
        let mut earlier = None;
        while let Some(stop) = stops.pop_first() {
            mark.hash = starts.hash_up_to(stop)?;
            if stop.is_power_of_two() {
                mark.head = Some(mark.hash.clone());
                stops.extend(known.lengths_with(&mark.head, stop).take_while(is_within));
            }
            if let Some(&at) = known.by_hash.get(&mark.hash) {
                // A row that was half written can look whole, as 12 does for 12.5. It is read again.
                let next = known.marks[at].next;
                (earlier, mark.next) = (Some(at), next - i64::from(starts.line_that_goes_on()? == Some(next - 1)));
            }
        }
        Ok((mark, earlier))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::super::listing::Listed;
    use super::*;

    fn recognise(content: &[u8], known: &KnownFiles) -> (FileMark, Option<usize>) {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(content).unwrap();
        InputFile::open(Listed { path: file.path().into(), from_path: Vec::new() }).unwrap().recognise(known).unwrap()
    }

    #[test]
    fn the_longest_known_start_is_found_whether_or_not_its_mark_has_a_head() {
        let (mut random, mut known, mut contents) = (fastrand::Rng::with_seed(1), KnownFiles::default(), Vec::new());
        for _ in 0..300 {
            let mut content: Vec<u8> = random.choice(&contents).cloned().unwrap_or_default();
            content.truncate(random.usize(..=2 * content.len()));
            content.extend((0..random.usize(usize::from(content.is_empty())..20)).map(|_| random.u8(..2)));
            let starts = (0..contents.len()).filter(|&at| content.starts_with(&contents[at]));
            let (mark, found) = recognise(&content, &known);
            assert_eq!(found, starts.max_by_key(|&at| contents[at].len()));
            known.add(FileMark { head: mark.head.clone().filter(|_| random.bool()), ..mark });
            contents.push(content);
        }
    }

    #[test]
    fn a_file_is_compared_only_with_those_that_begin_like_it() {
        let content = |day: usize| format!("meter,time,kwh\n{}", format!("a,{day},1\n").repeat(10 + day));
        let known = KnownFiles::of((0..200).map(|day| recognise(content(day).as_bytes(), &KnownFiles::default()).0));
        assert!(known.lengths.values().all(|lengths| lengths.len() == 1));
    }
}
