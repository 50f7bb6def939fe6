//! Files and standard input.

mod array;
mod format;
mod identity;
mod listing;
mod parquet;
#[cfg(test)]
mod tests;
mod text;

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use fitstream_core::model::{PartitionId, Text, Value};
use fitstream_core::record::Inference;
pub use identity::{FileMark, KnownFiles, LeftOut};

use self::listing::Listed;
pub use self::text::decoded;
use super::{Batch, Content, SourceSettings};
use crate::error::{Error, Result};

const STANDARD_INPUT: &str = "standard input";
const KEPT_OF_A_LONG_RECORD: usize = 4096;

/// A bounded input, as long as it was when it was opened.
pub struct InputFile {
    pub name: Text,
    content: Bytes,
    from_path: Vec<(String, String)>,
    inference: OnceLock<Arc<Inference>>,
}

impl InputFile {
    /// Opens the inputs one at a time, in the order in which they are to be read.
    pub fn all(settings: &SourceSettings) -> Result<impl Iterator<Item = Result<Self>>> {
        Ok(listing::list(&settings.input)?.into_iter().map(Self::open))
    }

    fn open(Listed { path, from_path }: Listed) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name: Text = if is_stdin { STANDARD_INPUT.into() } else { path.to_string_lossy().into() };
        let opened = (|| {
            let file = match is_stdin {
                true => spool(io::stdin().lock())?,
                false if path.metadata()?.is_file() => File::open(&path)?,
                false => spool(File::open(&path)?)?,
            };
            Ok(Bytes { length: file.metadata()?.len(), file: Arc::new(file), position: 0 })
        })();
        let content = opened.map_err(|error| Error::io(format_args!("read {name}"), error))?;
        Ok(Self { name, content, from_path, inference: OnceLock::new() })
    }

    /// Frames the whole file. An error from `send` ends the reading.
    pub fn read(
        &self,
        partition: PartitionId,
        settings: &SourceSettings,
        send: &mut dyn FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let (name, content, settings) = (self.name.clone(), self.content.clone(), settings.clone());
        let from_path = self.from_path.clone();
        let frame = move |inference, send: &mut dyn FnMut(Batch) -> Result<()>| {
            let mut outlet = Outlet { batch: Batch::new(name.clone(), partition, settings.conventions()), send };
            outlet.batch.inference = inference;
            match parquet::is_parquet(&content) {
                true => parquet::frame(&content, &from_path, &mut outlet)?,
                false => format::frame_text(content.clone(), false, &settings, &mut outlet)?,
            }
            outlet.flush()
        };
        let again = frame.clone();
        let reread = move |wants_more: &mut dyn FnMut(_, &Value) -> bool| {
            // The main reading meets any fault of the file too, and reports it.
            let _ = again(None, &mut |batch: Batch| {
                let delimiter = batch.header.as_ref().map(|header| header.dialect.delimiter);
                let mut records = batch.frames.iter().filter_map(|frame| batch.record(frame).ok().flatten());
                if records.all(|record| wants_more(delimiter, &record.fields)) { Ok(()) } else { Err(Error::Stopped) }
            });
        };
        let inference = self.inference.get_or_init(|| Arc::new(Inference::new(Box::new(reread))));
        frame(Some(inference.clone()), send)
    }

    /// Fails if a record that has been decoded held a date or number that the file leaves open.
    /// To go on without all such records would give a wrong result.
    pub fn refuse_ambiguity(&self) -> Result<()> {
        match self.inference.get().and_then(|inference| inference.first_doubt()) {
            Some((line, problem)) => Err(Error::input(format_args!("{}, line {line}", self.name), problem)),
            None => Ok(()),
        }
    }

    /// Frames standard input as it comes, and sends each record without waiting for the next.
    pub fn follow(
        partition: PartitionId,
        settings: &SourceSettings,
        send: &mut dyn FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let mut outlet = Outlet { batch: Batch::new(STANDARD_INPUT.into(), partition, settings.conventions()), send };
        format::frame_text(io::stdin(), true, settings, &mut outlet)?;
        outlet.flush()
    }
}

/// A file's bytes. Each clone reads on by itself.
#[derive(Clone)]
struct Bytes {
    file: Arc<File>,
    position: u64,
    length: u64,
}

impl Read for Bytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.length - self.position).min(buffer.len() as u64) as usize;
        let read = self.file.read_at(&mut buffer[..wanted], self.position)?;
        self.position += read as u64;
        Ok(read)
    }
}

/// Gathers records, and sends them on a batch at a time.
struct Outlet<'a> {
    batch: Batch,
    send: &'a mut dyn FnMut(Batch) -> Result<()>,
}

impl Outlet<'_> {
    fn push(&mut self, offset: i64, raw: &[u8], content: Content) -> Result<()> {
        self.batch.push(offset, None, raw, content);
        if self.batch.is_full() { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if self.batch.frames.is_empty() { Ok(()) } else { (self.send)(self.batch.take()) }
    }

    /// Reads more text. Where that may mean waiting, what has been gathered goes first.
    fn fill(&mut self, text: &mut text::Reader) -> Result<()> {
        if text.is_live {
            self.flush()?;
        }
        text.fill()
    }
}

/// A pipe can be read only once, so it goes to a nameless temporary file.
fn spool(mut pipe: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut pipe, &mut file)?;
    Ok(file)
}
