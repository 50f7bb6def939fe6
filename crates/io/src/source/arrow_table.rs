//! A table in memory as an input. Its rows are read as those of a Parquet file are, and are numbered from 0.

use std::sync::Arc;

use arrow_array::{Array, RecordBatch, StructArray};
use arrow_schema::{Field, FieldRef};
use fitstream_core::model::{PartitionId, Value};
use fitstream_core::record::{Conventions, Inference};
use itertools::Itertools;

use super::batch::FULL_AT_RECORDS;
use super::parquet_row::{ParquetRow, readable};
use super::{Batch, Content};
use crate::error::{Error, Result};

pub struct ArrowTable {
    pieces: Arc<[Piece]>,
    conventions: Conventions,
    inference: Arc<Inference>,
}

/// The rows of one batch.
struct Piece {
    first: usize,
    columns: Arc<StructArray>,
}

impl Piece {
    fn batch(&self, conventions: Conventions) -> Batch {
        let (mut batch, mut json) =
            (Batch::new(ArrowTable::NAME.into(), PartitionId::default(), conventions), Vec::new());
        batch.frames.reserve(self.columns.len());
        for at in 0..self.columns.len() {
            let (raw, content) = Content::of_a_row(ParquetRow::new(&self.columns, at), &mut json);
            batch.push((self.first + at) as i64, None, raw, content);
        }
        batch
    }
}

fn in_readable_types(rows: &RecordBatch) -> Result<StructArray> {
    let convert = |(field, column): (&FieldRef, &Arc<dyn Array>)| {
        let unreadable = |why| Error::input(ArrowTable::NAME, format_args!("the column `{}`: {why}", field.name()));
        let column = arrow_cast::cast(column, &readable(column.data_type())).map_err(unreadable)?;
        Ok::<_, Error>((Field::new(field.name(), column.data_type().clone(), true), column))
    };
    let (fields, columns): (Vec<_>, _) =
        rows.schema_ref().fields().iter().zip(rows.columns()).map(convert).try_collect()?;
    let all = StructArray::try_new_with_length(fields.into(), columns, None, rows.num_rows());
    all.map_err(|why| Error::input(ArrowTable::NAME, why))
}

impl ArrowTable {
    /// What messages call it.
    pub const NAME: &str = "the input";

    pub fn new(batches: &[RecordBatch], conventions: Conventions) -> Result<Self> {
        let (mut pieces, mut first) = (Vec::new(), 0);
        for rows in batches {
            let all = in_readable_types(rows)?;
            for start in (0..all.len()).step_by(FULL_AT_RECORDS) {
                let columns = Arc::new(all.slice(start, FULL_AT_RECORDS.min(all.len() - start)));
                pieces.push(Piece { first: first + start, columns });
            }
            first += all.len();
        }
        let pieces = Arc::<[Piece]>::from(pieces);
        let again = pieces.clone();
        let reread = move |wants_more: &mut dyn FnMut(_, &Value) -> bool| {
            let _ = again.iter().all(|piece| piece.batch(conventions).show(wants_more));
        };
        Ok(Self { pieces, conventions, inference: Arc::new(Inference::new(Box::new(reread))) })
    }

    pub fn batch_count(&self) -> usize {
        self.pieces.len()
    }

    /// Any thread may frame any batch.
    pub fn batch(&self, number: usize) -> Batch {
        let mut batch = self.pieces[number].batch(self.conventions);
        batch.inference = Some(self.inference.clone());
        batch
    }

    /// As [`InputFile::refuse_ambiguity`](super::InputFile::refuse_ambiguity).
    pub fn refuse_ambiguity(&self) -> Result<()> {
        let doubt = self.inference.first_doubt();
        doubt.map_or(Ok(()), |(row, problem)| Err(Error::input(format_args!("{}, row {row}", Self::NAME), problem)))
    }
}
