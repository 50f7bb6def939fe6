//! Files and standard input.

mod identity;
mod lines;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

pub use identity::FileMark;

use super::{Batch, Conventions, SourceSettings};
use crate::error::{Error, Result};
use crate::model::{PartitionId, Text};

const STANDARD_INPUT: &str = "standard input";

/// A bounded input, as long as it was when it was opened.
pub struct InputFile {
    pub name: Text,
    file: File,
    length: u64,
}

impl InputFile {
    /// Opens the inputs one at a time, in the order in which they are to be read.
    pub fn all(settings: &SourceSettings) -> Result<impl Iterator<Item = Result<Self>>> {
        Ok(settings.input.iter().map(|path| Self::open(path)))
    }

    fn open(path: &Path) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name: Text = if is_stdin { STANDARD_INPUT.into() } else { path.to_string_lossy().into() };
        let opened = (|| {
            let file = match is_stdin {
                true => spool(io::stdin().lock())?,
                false if path.metadata()?.is_file() => File::open(path)?,
                false => spool(File::open(path)?)?,
            };
            Ok((file.metadata()?.len(), file))
        })();
        let (length, file) = opened.map_err(|error| Error::io(format_args!("read {name}"), error))?;
        Ok(Self { name, file, length })
    }

    /// The file's bytes from its start.
    fn bytes(&self) -> io::Result<BufReader<io::Take<&File>>> {
        (&self.file).rewind()?;
        Ok(BufReader::with_capacity(1 << 16, (&self.file).take(self.length)))
    }

    /// Frames the whole file. An error from `send` ends the reading.
    pub fn read(
        &self,
        partition: PartitionId,
        _: &SourceSettings,
        send: &mut dyn FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let failed = |error| Error::io(format_args!("read {}", self.name), error);
        let mut bytes = self.bytes().map_err(failed)?;
        let plain: Box<dyn Read> = match bytes.fill_buf().map_err(failed)? {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(bytes)),
            _ => Box::new(bytes),
        };
        lines::frame(plain, Batch::new(self.name.clone(), partition, Conventions::default()), false, send)
    }

    /// Frames standard input as it comes, and sends each record without waiting for the next.
    pub fn follow(partition: PartitionId, _: &SourceSettings, send: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
        lines::frame(io::stdin(), Batch::new(STANDARD_INPUT.into(), partition, Conventions::default()), true, send)
    }
}

/// A pipe can be read only once, so it goes to a nameless temporary file.
fn spool(mut pipe: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut pipe, &mut file)?;
    Ok(file)
}
