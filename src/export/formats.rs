//! The files that an export writes. All three have the same columns.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use fitstream_core::model::{ClusterId, KindName, Text};
use fitstream_core::tables::{BLOCK_ROWS, Block, HistoryRow};
use foldhash::HashMap;
use jiff::tz::TimeZone;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use serde::Serializer;
use serde::ser::SerializeMap;
use serde_json::{Value, json};

use super::{Saved, Unsaved};
use crate::archive::Archive;

/// Without it, Excel reads UTF-8 as another encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

#[derive(Clone, Copy)]
pub enum Format {
    Csv,
    Parquet,
    JsonLines,
}

impl Format {
    /// By the ending of a file's name.
    pub fn named(ending: &str) -> Option<Self> {
        match &*ending.to_lowercase() {
            "csv" => Some(Self::Csv),
            "parquet" => Some(Self::Parquet),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            _ => None,
        }
    }

    pub fn ending_and_media_type(self) -> (&'static str, &'static str) {
        match self {
            Self::Csv => ("csv", "text/csv; charset=utf-8"),
            Self::Parquet => ("parquet", "application/vnd.apache.parquet"),
            Self::JsonLines => ("jsonl", "application/jsonl"),
        }
    }
}

#[rustfmt::skip]
fn columns(kind: KindName) -> &'static [&'static str] {
    match kind {
        KindName::Posts => &["group_key", "id", "event_time", "cluster_id", "label", "score", "reason", "text", "kept", "story_id"],
        KindName::Records => &["group_key", "id", "event_time", "cluster_id", "label", "score", "reason", "features", "kept", "story_id"],
        KindName::Prices => &["group_key", "id", "event_time", "cluster_id", "label", "score", "reason", "readings", "kept"],
        KindName::Meters => &[
            "group_key", "id", "entity", "local_date", "unit", "total", "imported", "exported", "base", "out_of_hours",
            "avoidable", "expected", "unusual", "complete", "readings", "event_time", "cluster_id", "label", "score", "reason", "kept",
        ],
    }
}

type Out<'a> = &'a mut (dyn Write + Send);

enum Writer<'a> {
    Csv(Box<csv::Writer<Out<'a>>>),
    Parquet(Box<ArrowWriter<Out<'a>>>),
    JsonLines(Out<'a>),
}

/// What turns rows into cells.
struct Cells<'a> {
    columns: &'static [&'static str],
    labels: &'a HashMap<ClusterId, Text>,
    zone: &'a TimeZone,
}

pub struct Sheet<'a> {
    cells: Cells<'a>,
    writer: Writer<'a>,
}

fn unwritten(error: impl std::error::Error + Send + Sync + 'static) -> Unsaved {
    io::Error::other(error).into()
}

impl<'a> Sheet<'a> {
    pub fn new(
        format: Format,
        archive: &'a Archive,
        labels: &'a HashMap<ClusterId, Text>,
        out: Out<'a>,
    ) -> Result<Self, Unsaved> {
        let cells = Cells { columns: columns(archive.kind()), labels, zone: &archive.zone };
        let writer = match format {
            Format::Csv => Writer::Csv(csv_under(cells.columns, out)?.into()),
            Format::Parquet => {
                let properties =
                    WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default())).build();
                Writer::Parquet(
                    ArrowWriter::try_new(out, cells.batch(&[]).schema(), Some(properties)).map_err(unwritten)?.into(),
                )
            }
            Format::JsonLines => Writer::JsonLines(out),
        };
        Ok(Self { cells, writer })
    }

    pub fn write(&mut self, rows: &[HistoryRow]) -> Saved {
        let cells = &self.cells;
        match &mut self.writer {
            Writer::Csv(file) => rows
                .iter()
                .try_for_each(|row| file.write_record(cells.of(row).map(for_a_spreadsheet)))
                .map_err(unwritten),
            Writer::Parquet(file) => {
                rows.chunks(BLOCK_ROWS / 16).try_for_each(|rows| file.write(&cells.batch(rows))).map_err(unwritten)
            }
            Writer::JsonLines(file) => rows.iter().try_for_each(|row| {
                let mut line = serde_json::Serializer::new(&mut *file);
                let mut object = line.serialize_map(None).map_err(unwritten)?;
                cells
                    .columns
                    .iter()
                    .zip(cells.of(row))
                    .try_for_each(|(name, cell)| object.serialize_entry(name, &cell))
                    .map_err(unwritten)?;
                object.end().map_err(unwritten)?;
                Ok(file.write_all(b"\n")?)
            }),
        }
    }

    pub fn finish(self) -> Saved {
        match self.writer {
            Writer::Csv(mut file) => Ok(file.flush()?),
            Writer::Parquet(file) => file.close().map(drop).map_err(unwritten),
            Writer::JsonLines(_) => Ok(()),
        }
    }
}

impl Cells<'_> {
    fn label(&self, row: &HistoryRow) -> Option<&str> {
        self.labels.get(&row.cluster_id?).map(Text::as_str)
    }

    fn of(&self, row: &HistoryRow) -> impl Iterator<Item = Value> {
        self.columns.iter().map(move |&column| match column {
            "group_key" => json!(row.group_key),
            "id" => json!(row.id),
            "event_time" => json!(
                row.event_time
                    .map(|it| it.timestamp().display_with_offset(self.zone.to_offset(it.timestamp())).to_string())
            ),
            "cluster_id" => json!(row.cluster_id),
            "story_id" => json!(row.story_id),
            "label" => json!(self.label(row)),
            "score" => json!(row.score),
            "reason" => json!(row.reason),
            "text" => json!(row.text),
            "features" => json!(row.features),
            "kept" => row
                .kept
                .0
                .as_ref()
                .map_or(Value::Null, |pairs| pairs.iter().map(|(name, it)| (&**name, &**it)).collect()),
            "entity" => json!(row.entity),
            "local_date" => json!(row.local_date),
            "unit" => json!(row.unit),
            "total" => json!(row.total),
            "imported" => json!(row.imported),
            "exported" => json!(row.exported),
            "base" => json!(row.base),
            "out_of_hours" => json!(row.out_of_hours),
            "avoidable" => json!(row.avoidable),
            "expected" => json!(row.expected),
            "unusual" => json!(row.unusual),
            "complete" => json!(row.complete),
            "readings" => json!(row.readings),
            other => unreachable!("no kind has a column {other}"),
        })
    }

    fn batch(&self, rows: &[HistoryRow]) -> RecordBatch {
        let all = Block::of_rows(rows).to_arrow();
        let labels: ArrayRef = Arc::new(rows.iter().map(|row| self.label(row)).collect::<StringArray>());
        let columns =
            self.columns.iter().map(|&name| (name, all.column_by_name(name).unwrap_or(&labels).clone(), true));
        RecordBatch::try_from_iter_with_nullable(columns).expect("the columns have one length")
    }
}

fn csv_under<W: Write>(headings: &[&str], mut out: W) -> io::Result<csv::Writer<W>> {
    out.write_all(format!("{BYTE_ORDER_MARK}{}\n", headings.join(",")).as_bytes())?;
    Ok(csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(out))
}

/// Some fields of JSON objects.
pub fn table_as_csv(headings: &[&str], rows: &[Value]) -> io::Result<Vec<u8>> {
    let mut file = csv_under(headings, Vec::new())?;
    rows.iter().try_for_each(|row| file.write_record(headings.iter().map(|&it| for_a_spreadsheet(row[it].clone()))))?;
    file.into_inner().map_err(|error| error.into_error())
}

/// A spreadsheet would run a text that starts like a formula. An apostrophe before it keeps it text.
fn for_a_spreadsheet(cell: Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::String(text) if text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(FORMULA_SIGNS) => {
            format!("'{text}")
        }
        Value::String(text) => text,
        other => other.to_string(),
    }
}
