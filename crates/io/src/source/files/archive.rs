//! Zip archives. Each file in one is unpacked to a temporary file, and is an input of its own.

use std::io::{self, BufReader, Read};

use fitstream_core::model::Text;
use itertools::Itertools;
use zip::ZipArchive;

use super::listing::is_no_data;
use super::{Bytes, spool};
use crate::error::{Error, Result};

const MOST_UNPACKED_BYTES: u64 = 1 << 30;
const MOST_FILES: usize = 100_000;

pub struct Archive {
    pub name: Text,
    zip: ZipArchive<BufReader<Bytes>>,
    /// By name.
    pub entries: Vec<Entry>,
}

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    place: usize,
    /// Unpacked, as the archive states it.
    pub bytes: u64,
}

pub fn is_archive(content: &Bytes) -> bool {
    content.starts_with(b"PK\x03\x04") || content.starts_with(b"PK\x05\x06")
}

impl Archive {
    pub fn open(name: &Text, content: Bytes) -> Result<Self> {
        let damaged = |why| Error::input(name, format_args!("cannot be read as a zip archive or a workbook: {why}"));
        let mut zip = ZipArchive::new(BufReader::new(content)).map_err(damaged)?;
        if zip.len() > MOST_FILES {
            return Err(Error::input(
                name,
                format_args!("it has over the limit of {MOST_FILES} files; unpack it, and give the folder"),
            ));
        }
        let count = zip.len();
        let entry = |place| {
            let file = zip.by_index_raw(place)?;
            Ok(Entry { name: String::from_utf8_lossy(file.name_raw()).replace('\\', "/"), place, bytes: file.size() })
        };
        let mut entries: Vec<_> = (0..count).map(entry).try_collect().map_err(damaged)?;
        entries.sort_by(|a: &Entry, b| a.name.cmp(&b.name));
        Ok(Self { name: name.clone(), zip, entries })
    }

    pub fn has(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| entry.name.eq_ignore_ascii_case(name))
    }

    /// Has `take` read a file, which must not be longer than the archive states.
    pub fn read<T>(&mut self, entry: &Entry, take: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> Result<T> {
        let unreadable = |why: &dyn std::fmt::Display| {
            Error::input(&self.name, format_args!("cannot unpack {:?}: {why}", entry.name))
        };
        let mut file =
            self.zip.by_index(entry.place).map_err(|why| unreadable(&why))?.take(entry.bytes.saturating_add(1));
        let taken = take(&mut file).map_err(|why| unreadable(&why))?;
        if file.limit() == 0 { Err(unreadable(&"it is longer than the archive says")) } else { Ok(taken) }
    }

    /// Its files, each with its name below the archive's.
    pub fn files(mut self) -> Result<impl Iterator<Item = Result<(Text, Bytes)>>> {
        let is_data = |entry: &Entry| {
            !entry.name.ends_with('/') && !entry.name.to_lowercase().split('/').filter(|&it| it != ".").any(is_no_data)
        };
        let entries = std::mem::take(&mut self.entries).into_iter().filter(is_data).collect_vec();
        if entries.iter().map(|entry| entry.bytes).fold(0, u64::saturating_add) > MOST_UNPACKED_BYTES {
            let limit = MOST_UNPACKED_BYTES >> 30;
            return Err(Error::input(
                &self.name,
                format_args!("it unpacks to over the limit of {limit} GiB; unpack it, and give the folder"),
            ));
        }
        if entries.is_empty() {
            return Err(Error::input(&self.name, "the archive holds no input files"));
        }
        Ok(entries.into_iter().map(move |entry| {
            let content = self.read(&entry, |file| Bytes::of(spool(file)?))?;
            Ok((format!("{}/{}", self.name, entry.name).into(), content))
        }))
    }
}
