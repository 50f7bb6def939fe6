//! Parquet files. Each row is framed as JSON, which is also what a reject keeps of it.

mod cells;
mod types;

use std::cell::Cell;
use std::io::{self, BufReader, Read, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use fitstream_core::record::MAX_RECORD_BYTES;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use self::cells::Row;
use super::{Bytes, KEPT_OF_A_LONG_RECORD, Outlet};
use crate::error::{Error, Result};
use crate::source::Content;

/// A page is unpacked whole. Most writers aim at 1 MiB, and DuckDB at 100.
const MAX_PAGE_BYTES: u64 = 256 << 20;
const ROWS_AT_ONCE: i64 = 256;
/// Rows with long lists are unpacked fewer at a time.
const VALUES_AT_ONCE: i64 = 1 << 20;

pub fn is_parquet(content: &Bytes) -> bool {
    let mut magic = [0; 4];
    content.clone().read_exact(&mut magic).is_ok() && &magic == b"PAR1"
}

/// `from_path` are the columns that a partitioned dataset keeps in its folders' names.
pub fn frame(content: &Bytes, from_path: &[(String, String)], outlet: &mut Outlet) -> Result<()> {
    let name = outlet.batch.source.clone();
    let unreadable = |why: String| Error::input(&name, format_args!("cannot be read as Parquet: {why}"));
    let mut reader = contained(|| open(content)).map_err(unreadable)?;
    let (mut number, mut json) = (0, Vec::new());
    while let Some(rows) = contained(|| Ok(reader.next().transpose()?)).map_err(unreadable)? {
        for row in 0..rows.num_rows() {
            json.clear();
            let row = Row { names: rows.schema_ref().fields(), columns: rows.columns(), row, from_path };
            // Writing fails only at the limit.
            let fits = serde_json::to_writer(Limited(&mut json), &row).is_ok();
            number += 1;
            match fits {
                true => outlet.push(number, &json, Content::Json)?,
                false => outlet.push(number, &json[..KEPT_OF_A_LONG_RECORD], Content::too_large())?,
            }
        }
    }
    Ok(())
}

/// Takes as many bytes as a record may have.
struct Limited<'a>(&'a mut Vec<u8>);

impl Write for Limited<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(&bytes[..bytes.len().min(MAX_RECORD_BYTES - self.0.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn open(content: &Bytes) -> Result<ParquetRecordBatchReader, ParquetError> {
    let metadata = types::metadata(content)?;
    let values_in_a_row = metadata.metadata().row_groups().iter().map(|group| {
        group.columns().iter().map(|column| column.num_values()).fold(0, i64::saturating_add) / group.num_rows().max(1)
    });
    let rows = (VALUES_AT_ONCE / values_in_a_row.fold(1, i64::max)).clamp(1, ROWS_AT_ONCE);
    ParquetRecordBatchReaderBuilder::new_with_metadata(content.clone(), metadata).with_batch_size(rows as usize).build()
}

/// The Parquet reader panics on some damaged files. That becomes an error, and prints nothing.
fn contained<T>(read: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, String> {
    thread_local!(static IS_READING: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_READING.get() {
                report(panic);
            }
        }));
    });
    IS_READING.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(read));
    IS_READING.set(false);
    result.map_err(|_| "it is damaged".to_owned())?.map_err(|error| error.to_string())
}

impl Length for Bytes {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for Bytes {
    type T = BufReader<Self>;

    /// Called at each page's header, which is the one chance to refuse a page before it is unpacked.
    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let (from, mut header) = (Self { position: start.min(self.length), ..self.clone() }, [0; 12]);
        if from.clone().read_exact(&mut header).is_ok() && unpacked_size(header) > Some(MAX_PAGE_BYTES) {
            return Err(ParquetError::General(format!("a page is over the limit of {} MiB", MAX_PAGE_BYTES >> 20)));
        }
        Ok(BufReader::new(from))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<bytes::Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.length {
            return Err(ParquetError::EOF("it is cut short".to_owned()));
        }
        let mut bytes = vec![0; length];
        Self { position: start, ..self.clone() }.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// A page's header begins with two Thrift integers: its type, and this size as a zigzag varint.
fn unpacked_size(header: [u8; 12]) -> Option<u64> {
    let [0x15, _, 0x15, varint @ ..] = header else { return None };
    let last = varint.iter().position(|byte| byte & 0x80 == 0)?;
    Some(varint[..=last].iter().rev().fold(0, |size, byte| size << 7 | u64::from(byte & 0x7f)) >> 1)
}
