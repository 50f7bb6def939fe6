//! Knowing a file again by its content, under any name and after it has grown.

use std::io::{self, BufRead, BufReader};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use super::InputFile;
use crate::error::{Error, Result};

/// How much of a file has been read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileMark {
    bytes: u64,
    hash: String,
    /// The line at which a longer version of the file is taken up.
    pub next: i64,
}

impl FileMark {
    pub fn is_same_file(&self, other: &Self) -> bool {
        self.bytes == other.bytes && self.hash == other.hash
    }
}

impl InputFile {
    /// This file's mark, and the longest of `known` that it begins with. One pass serves all of them.
    pub fn recognise(&self, known: &[FileMark]) -> Result<(FileMark, Option<usize>)> {
        let mut shorter: Vec<_> = (0..known.len()).filter(|&at| known[at].bytes <= self.content.length).collect();
        shorter.sort_by_key(|&at| known[at].bytes);
        let recognised = (|| {
            let (mut bytes, mut hasher, mut hashed) =
                (BufReader::with_capacity(1 << 16, self.content.clone()), Xxh3Default::new(), 0);
            let mut line_feeds = 0;
            let mut hash_up_to = |length: u64| {
                while hashed < length {
                    let chunk = bytes.fill_buf()?;
                    let taken = (chunk.len() as u64).min(length - hashed) as usize;
                    if taken == 0 {
                        return Err(io::Error::other("it shrank while it was being read"));
                    }
                    hasher.update(&chunk[..taken]);
                    line_feeds += memchr::memchr_iter(b'\n', &chunk[..taken]).count() as i64;
                    bytes.consume(taken);
                    hashed += taken as u64;
                }
                let goes_on = !matches!(bytes.fill_buf()?.first(), None | Some(b'\n' | b'\r'));
                Ok((format!("{:032x}", hasher.digest128()), goes_on.then_some(line_feeds + 1)))
            };
            let (mut prefix, mut next) = (None, 0);
            for at in shorter {
                let (hash, line_that_goes_on) = hash_up_to(known[at].bytes)?;
                if hash == known[at].hash {
                    // A row that was half written can look whole, as 12 does for 12.5. It is read again.
                    let was_cut = line_that_goes_on == Some(known[at].next - 1);
                    (prefix, next) = (Some(at), known[at].next - i64::from(was_cut));
                }
            }
            Ok((FileMark { bytes: self.content.length, hash: hash_up_to(self.content.length)?.0, next }, prefix))
        })();
        recognised.map_err(|error| Error::io(format_args!("read {}", self.name), error))
    }
}
