//! Files and standard input.

mod archive;
mod array;
mod bytes;
mod document;
mod format;
mod identity;
mod lines;
mod listing;
mod parquet;
mod rows;
#[cfg(test)]
mod tests;
mod text;
mod workbook;

use std::fs::File;
use std::io::{self};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use fitstream_core::model::{PartitionId, Text, Value};
use fitstream_core::record::{Inference, Opener, STANDARD_INPUT};
pub use identity::{FileMark, KnownFiles, LeftOut};
use itertools::Itertools;

use self::archive::Archive;
use self::bytes::{Bytes, spool};
use self::listing::{FolderColumn, Listed};
pub use self::text::decoded;
use super::batch::KEPT_OF_A_LONG_RECORD;
use super::table::Start;
use super::{Batch, Content, SourceSettings};
use crate::error::{Error, Result};

/// A bounded input, as long as it was when it was opened.
pub struct InputFile {
    pub name: Text,
    content: Bytes,
    from_path: Vec<FolderColumn>,
    is_a_sheet: bool,
    inference: OnceLock<Arc<Inference>>,
}

impl InputFile {
    /// Opens the inputs one at a time, in the order in which they are to be read.
    pub fn all(settings: &SourceSettings) -> Result<impl Iterator<Item = Result<Self>>> {
        let unpacked = |listed| Self::open(listed).and_then(|file| file.unpacked(settings, true));
        Ok(listing::list(&settings.input)?.into_iter().map(unpacked).flatten_ok().map(Result::flatten))
    }

    fn open(Listed { path, from_path }: Listed) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name: Text = if is_stdin { STANDARD_INPUT.into() } else { path.to_string_lossy().into() };
        let opened = (|| match is_stdin {
            true => Bytes::of(spool(io::stdin().lock())?),
            false if path.metadata()?.is_file() => Bytes::of(File::open(&path)?),
            false => Bytes::of(spool(File::open(&path)?)?),
        })();
        let content = opened.map_err(|error| Error::io(format_args!("read {name}"), error))?;
        Ok(Self { from_path, ..Self::of((name, content)) })
    }

    fn of((name, content): (Text, Bytes)) -> Self {
        Self { name, content, from_path: Vec::new(), is_a_sheet: false, inference: OnceLock::new() }
    }

    /// The files of an archive, the sheets of a workbook, or else itself.
    fn unpacked<'s>(
        self,
        settings: &'s SourceSettings,
        may_be_an_archive: bool,
    ) -> Result<Box<dyn Iterator<Item = Result<Self>> + 's>> {
        if !archive::is_archive(&self.content) {
            return Ok(Box::new(std::iter::once(Ok(self))));
        }
        let archive = Archive::open(&self.name, self.content.clone())?;
        if workbook::is_workbook(&archive) {
            let sheets = workbook::sheets(archive, self.content, settings)?;
            return Ok(Box::new(sheets.into_iter().map(|sheet| Ok(Self { is_a_sheet: true, ..Self::of(sheet) }))));
        }
        if !may_be_an_archive {
            return Err(Error::input(
                self.name,
                "it is an archive inside an archive; unpack the outer one, and give the folder",
            ));
        }
        let files = archive.files()?.map(move |file| Self::of(file?).unpacked(settings, false));
        Ok(Box::new(files.flatten_ok().map(Result::flatten)))
    }

    /// Frames the whole file. An error from `send` ends the reading.
    pub fn read(
        &self,
        partition: PartitionId,
        (settings, opener): (&SourceSettings, &Arc<Opener>),
        send: &mut dyn FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let (name, content, opener) = (self.name.clone(), self.content.clone(), opener.clone());
        let (from_path, start) = (self.from_path.clone(), Arc::default());
        let settings = Arc::new(if self.is_a_sheet { settings.of_a_sheet() } else { settings.clone() });
        let frame = move |inference: Option<_>, send: &mut dyn FnMut(Batch) -> Result<()>| {
            let batch = Batch::new(name.clone(), partition, settings.conventions());
            // A second look is often over after a few records.
            let most_frames = if inference.is_some() { usize::MAX } else { 1 };
            let mut outlet = Outlet { batch, send, most_frames, start: Arc::clone(&start) };
            outlet.batch.inference = inference;
            match content.starts_with(b"PAR1") {
                true => parquet::frame(&content, &from_path, &mut outlet)?,
                false => format::frame_text(content.clone(), false, (&settings, &opener), &mut outlet)?,
            }
            outlet.flush()
        };
        let again = frame.clone();
        let reread = move |wants_more: &mut dyn FnMut(_, &Value) -> bool| {
            // The main reading meets any fault of the file too, and reports it.
            let _ = again(None, &mut |batch: Batch| if batch.show(wants_more) { Ok(()) } else { Err(Error::Stopped) });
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
        (settings, opener): (&SourceSettings, &Opener),
        send: &mut dyn FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let batch = Batch::new(STANDARD_INPUT.into(), partition, settings.conventions());
        let mut outlet = Outlet { batch, send, most_frames: usize::MAX, start: Arc::default() };
        format::frame_text(io::stdin(), true, (settings, opener), &mut outlet)?;
        outlet.flush()
    }
}

/// Gathers records, and sends them on a batch at a time.
struct Outlet<'a> {
    batch: Batch,
    send: &'a mut dyn FnMut(Batch) -> Result<()>,
    /// It doubles with each batch.
    most_frames: usize,
    /// Where the file's table begins, once a reading has found that.
    start: Arc<OnceLock<Start>>,
}

impl Outlet<'_> {
    fn push(&mut self, offset: i64, raw: &[u8], content: Content) -> Result<()> {
        self.batch.push(offset, None, raw, content);
        if !self.batch.is_full() && self.batch.frames.len() < self.most_frames {
            return Ok(());
        }
        self.most_frames = self.most_frames.saturating_mul(2);
        self.flush()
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

/// The Parquet reader answers nearly all damage with an error. It still panics where a page is shorter than its levels
/// or its delta blocks, or lacks its dictionary. That becomes an error too.
fn contained<T, E: ToString>(read: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    let result = panic::catch_unwind(AssertUnwindSafe(read));
    result.map_err(|_| "it is damaged".to_owned())?.map_err(|error| error.to_string())
}
