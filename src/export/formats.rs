//! The files that an export writes. All three have the same columns.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use fitstream_core::model::{ClusterId, KindName, Text};
use fitstream_core::tables::{Block, HistoryRow};
use fitstream_io::runtime::in_order;
use foldhash::HashMap;
use itertools::Itertools;
use jiff::tz::TimeZone;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{Rows, Saved, Unsaved};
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

const ROWS_FOR_A_THREAD: usize = 1024;
const THREADS: usize = 4;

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
    Lines(Out<'a>, fn(&Cells, &Rows) -> io::Result<Vec<u8>>),
    Parquet(Box<ArrowWriter<Out<'a>>>),
}

#[derive(Serialize, derive_more::From)]
#[serde(untagged)]
enum Cell<'a> {
    Text(Option<&'a str>),
    Other(Value),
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
            Format::Csv => {
                out.write_all(&heading(cells.columns))?;
                Writer::Lines(out, |cells, rows| as_csv(rows.iter().map(|row| cells.of(row))))
            }
            Format::Parquet => {
                let properties =
                    WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default())).build();
                Writer::Parquet(
                    ArrowWriter::try_new(out, cells.batch(&[]).schema(), Some(properties)).map_err(unwritten)?.into(),
                )
            }
            Format::JsonLines => Writer::Lines(out, |cells, rows| cells.as_json_lines(rows)),
        };
        Ok(Self { cells, writer })
    }

    pub(super) fn write(&mut self, rows: Rows) -> Saved {
        let (cells, parts) = (&self.cells, rows.into_iter().chunks(ROWS_FOR_A_THREAD));
        let parts = parts.into_iter().map(Rows::from_iter);
        // Threads of its own keep the explorer's low priority, which the pool of a run does not have.
        match &mut self.writer {
            Writer::Lines(out, lines) => {
                in_order(parts, THREADS, |rows| lines(cells, &rows), |part| Ok(out.write_all(&part?)?))
            }
            Writer::Parquet(file) => {
                let batch = |rows: Rows| cells.batch(&rows.into_iter().map(|row| *row).collect_vec());
                in_order(parts, THREADS, batch, |batch| file.write(&batch).map_err(unwritten))
            }
        }
    }

    pub fn finish(self) -> Saved {
        match self.writer {
            Writer::Parquet(file) => file.close().map(drop).map_err(unwritten),
            Writer::Lines(out, _) => Ok(out.flush()?),
        }
    }
}

impl Cells<'_> {
    fn label(&self, row: &HistoryRow) -> Option<&str> {
        self.labels.get(&row.cluster_id?).map(Text::as_str)
    }

    fn as_json_lines(&self, rows: &Rows) -> io::Result<Vec<u8>> {
        let mut lines = Vec::new();
        for row in rows {
            serde_json::Serializer::new(&mut lines).collect_map(self.columns.iter().zip(self.of(row)))?;
            lines.push(b'\n');
        }
        Ok(lines)
    }

    fn of<'r>(&'r self, row: &'r HistoryRow) -> impl Iterator<Item = Cell<'r>> {
        self.columns.iter().map(move |&column| match column {
            "group_key" => Some(&*row.group_key).into(),
            "id" => Some(&*row.id).into(),
            "label" => self.label(row).into(),
            "text" => row.text.as_deref().into(),
            "entity" => row.entity.as_deref().into(),
            other => self.value(row, other).into(),
        })
    }

    fn value(&self, row: &HistoryRow, column: &str) -> Value {
        match column {
            "event_time" => json!(
                row.event_time
                    .map(|it| it.timestamp().display_with_offset(self.zone.to_offset(it.timestamp())).to_string())
            ),
            "cluster_id" => json!(row.cluster_id),
            "story_id" => json!(row.story_id),
            "score" => json!(row.score),
            "reason" => json!(row.reason),
            "features" => json!(row.features),
            "kept" => row
                .kept
                .0
                .as_ref()
                .map_or(Value::Null, |pairs| pairs.iter().map(|(name, it)| (&**name, &**it)).collect()),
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
        }
    }

    fn batch(&self, rows: &[HistoryRow]) -> RecordBatch {
        let all = Block::of_rows(rows).to_arrow();
        let labels: ArrayRef = Arc::new(rows.iter().map(|row| self.label(row)).collect::<StringArray>());
        let columns =
            self.columns.iter().map(|&name| (name, all.column_by_name(name).unwrap_or(&labels).clone(), true));
        RecordBatch::try_from_iter_with_nullable(columns).expect("the columns have one length")
    }
}

fn heading(names: &[&str]) -> Vec<u8> {
    format!("{BYTE_ORDER_MARK}{}\n", names.join(",")).into()
}

fn as_csv<'a>(rows: impl Iterator<Item: Iterator<Item = Cell<'a>>>) -> io::Result<Vec<u8>> {
    let mut file = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    let mut json = Vec::new();
    for row in rows {
        for cell in row {
            match &cell {
                Cell::Text(None) | Cell::Other(Value::Null) => file.write_field("")?,
                Cell::Text(Some(text)) => file.write_field(for_a_spreadsheet(text).as_bytes())?,
                Cell::Other(Value::String(text)) => file.write_field(for_a_spreadsheet(text).as_bytes())?,
                Cell::Other(other) => {
                    json.clear();
                    serde_json::to_writer(&mut json, other)?;
                    file.write_field(&json)?;
                }
            }
        }
        file.write_record(None::<&[u8]>)?;
    }
    file.into_inner().map_err(|error| error.into_error())
}

/// Some fields of JSON objects.
pub fn table_as_csv(headings: &[&str], rows: &[Value]) -> io::Result<Vec<u8>> {
    let lines = as_csv(rows.iter().map(|row| headings.iter().map(|&name| row[name].clone().into())))?;
    Ok([heading(headings), lines].concat())
}

/// A spreadsheet would run a text that starts like a formula. An apostrophe before it keeps it text.
fn for_a_spreadsheet(text: &str) -> Cow<'_, str> {
    let is_a_formula = text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(FORMULA_SIGNS);
    if is_a_formula { format!("'{text}").into() } else { text.into() }
}
