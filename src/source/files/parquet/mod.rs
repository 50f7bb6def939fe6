//! Parquet files. Each row is framed as JSON, which is also what a reject keeps of it.

mod cells;

use std::cell::Cell;
use std::io::{BufReader, Read};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use arrow_schema::{DataType, Field, Schema};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::{Bytes, KEPT_OF_A_LONG_RECORD, Outlet};
use crate::error::{Error, Result};
use crate::model::Value;
use crate::source::{Content, MAX_RECORD_BYTES};

/// A page is unpacked whole. Most writers aim at 1 MiB, and DuckDB at 100.
const MAX_PAGE_BYTES: u64 = 256 << 20;
const ROWS_AT_ONCE: usize = 256;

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
            let mut fields = cells::fields(rows.schema_ref().fields(), rows.columns(), row);
            fields.extend(from_path.iter().map(|(name, value)| (name.into(), Value::Text(value.into()))));
            json.clear();
            serde_json::to_writer(&mut json, &Value::Object(fields)).expect("keys are strings");
            number += 1;
            match json.len() {
                ..=MAX_RECORD_BYTES => outlet.push(number, &json, Content::Json)?,
                _ => outlet.push(number, &json[..KEPT_OF_A_LONG_RECORD], Content::too_large())?,
            }
        }
    }
    Ok(())
}

fn open(content: &Bytes) -> Result<ParquetRecordBatchReader, ParquetError> {
    // Without the writer's Arrow schema, only Parquet's own few types come out.
    let plain = ArrowReaderMetadata::load(content, ArrowReaderOptions::new().with_skip_arrow_metadata(true))?;
    // As views, strings that repeat are not copied for each row.
    let viewed = plain.schema().fields().iter().map(|field| match field.data_type() {
        DataType::Utf8 => Field::clone(field).with_data_type(DataType::Utf8View),
        _ => Field::clone(field),
    });
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(viewed.collect::<Vec<_>>())));
    let metadata = ArrowReaderMetadata::try_new(plain.metadata().clone(), options)?;
    ParquetRecordBatchReaderBuilder::new_with_metadata(content.clone(), metadata).with_batch_size(ROWS_AT_ONCE).build()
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
