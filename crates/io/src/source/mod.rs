//! Sources frame every format into batches of records, for all kinds alike. `[source]` has their settings.

mod arrow_table;
mod batch;
mod files;
pub mod kafka;
mod parquet_row;
mod table;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use arrow_table::ArrowTable;
pub use batch::{Batch, Codec, Content, Frame};
pub use files::{FileMark, InputFile, KnownFiles, LeftOut, decoded};
use fitstream_core::model::{Span, named_enum};
use fitstream_core::record::spelling::{DateOrder, Decimal};
use fitstream_core::record::{Conventions, Delimiter};
use serde::{Deserialize, Serialize};

use self::kafka::{OnGap, Properties, RegistrySettings, Shard, Start, TopicNames};

named_enum! {
    /// How to read dates that do not speak for themselves.
    pub enum Dates { DayFirst = "day-first", MonthFirst = "month-first", Spreadsheet = "spreadsheet" }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourceSettings {
    /// Files and folders; `-` is standard input. They take the place of Kafka.
    pub input: Vec<PathBuf>,
    pub encoding: Option<Encoding>,
    pub delimiter: Option<Delimiter>,
    /// The line of a table's header, counted from one.
    pub header_line: Option<std::num::NonZeroU32>,
    /// How many rows the header has.
    pub header_rows: Option<std::num::NonZeroU8>,
    /// The names of the columns of a table without a header.
    pub columns: Option<Vec<String>>,
    /// The sheets of a workbook to read.
    pub sheet: Option<Vec<String>>,
    /// The path to the records inside a message or a document.
    pub records: Option<String>,
    /// The layout that all messages have, or `none`.
    pub layout: Option<String>,
    /// Files and folders of further layouts.
    pub layouts: Vec<PathBuf>,
    pub dates: Option<Dates>,
    pub decimal: Option<Decimal>,
    /// A record is kept if each of these fields has one of its values.
    pub filter: BTreeMap<String, Vec<serde_json::Value>>,

    pub brokers: Option<String>,
    pub topic: TopicNames,
    pub start: Start,
    pub on_gap: OnGap,
    pub shard: Shard,
    pub group: Option<String>,
    pub elect: Option<bool>,
    /// How long a bounded run waits for a broker or store that is away.
    pub timeout: Option<Span>,
    pub kafka: Properties,
    pub registry: RegistrySettings,
}

impl SourceSettings {
    /// How long a command that is meant to end waits out an outage.
    pub fn timeout(&self) -> std::time::Duration {
        self.timeout.unwrap_or(Span::SECOND * 30).duration()
    }

    /// A record's place, as messages name it.
    pub fn position(&self, partition: i64, offset: i64) -> String {
        if self.input.is_empty() { format!("partition {partition} offset {offset}") } else { format!("line {offset}") }
    }

    /// For the table that a sheet is written out as.
    fn of_a_sheet(&self) -> Self {
        Self { encoding: None, delimiter: Some(Delimiter::Tab), ..self.clone() }
    }

    /// The conventions that the settings fix. Kafka has only these; a file can settle the rest.
    pub fn conventions(&self) -> Conventions {
        let dates = match self.dates {
            Some(Dates::DayFirst) => Some(DateOrder::DayFirst),
            Some(Dates::MonthFirst) => Some(DateOrder::MonthFirst),
            Some(Dates::Spreadsheet) | None => None,
        };
        Conventions { dates, has_day_numbers: self.dates == Some(Dates::Spreadsheet), decimal: self.decimal }
    }
}

/// A text encoding, by any of its usual labels.
#[derive(Clone, Copy, Debug, derive_more::Display, serde_with::SerializeDisplay)]
#[display("{}", _0.name())]
pub struct Encoding(pub &'static encoding_rs::Encoding);

impl<'de> Deserialize<'de> for Encoding {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let label = String::deserialize(from)?;
        let unknown = || format!("{label:?} is no encoding such as windows-1252, shift_jis or utf-16le");
        let found = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        found.map(Self).ok_or_else(|| serde::de::Error::custom(unknown()))
    }
}
