//! Records: a row is one record, and its feature values are its `field=value` pairs.

mod bins;

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::fields::{Finder, USUAL_TIMES, id_text};
use super::items::{self, HeldItems, Item};
use super::rows::set_patterns;
use super::{Closing, Event, Events, Fields, Kind, Method, Revised, Revision, Roles, Rows, each_record, opener};
use crate::cluster::MethodName;
use crate::error::{Error, Result};
use crate::fits::{Order, Round, Share, Threshold};
use crate::matrix::{BinaryMatrix, ColumnIx, Ix, Patterns, RowIx, Terms};
use crate::model::{Reject, RejectReason, Text, Value};
use crate::record::layout::Pick;
use crate::record::{MAX_RECORD_BYTES, Opener, Record};
use crate::settings::{RecordSettings, Settings};

pub const USUAL_IDS: &[&str] = &["id"];
/// Parts a field from its value in a feature's key, since both may hold `=`.
const SEPARATOR: char = '\u{1}';
const MOST_VALUES: usize = 10_000;
const MOST_BINS: usize = 100;
/// What `score` compares with must not shape the clusters.
const ANSWER_FIELD: &str = "label";

/// A record's fields and values.
#[derive(Default)]
pub struct Pairs {
    all: Vec<(String, String)>,
    /// Each item of a list repeats the list's name, so this can be far more than the record has.
    bytes: usize,
}

impl Pairs {
    fn push(&mut self, field: &str, value: String) {
        self.bytes += field.len() + value.len();
        self.all.push((field.to_owned(), value));
    }

    fn are_too_many(&self) -> bool {
        self.all.len() > MOST_VALUES || self.bytes > MAX_RECORD_BYTES
    }
}

pub struct Records {
    opener: Arc<Opener>,
    fields: Fields,
    id: Finder,
    settings: RecordSettings,
    left_out: Vec<String>,
    collapse: bool,
    method: Method,
}

impl Records {
    pub fn new(common: &Settings) -> Result<Self> {
        let settings = &common.records;
        if !(2..=MOST_BINS).contains(&settings.bins) {
            return Err(Error::setting("records.bins", format!("{} is not between 2 and {MOST_BINS}", settings.bins)));
        }
        for (field, edges) in &settings.edges {
            if edges.is_empty() || !edges.is_sorted_by(|a, b| a < b) || !edges.iter().all(|edge| edge.is_finite()) {
                return Err(Error::setting(format!("records.edges.{field}"), "must list numbers in ascending order"));
            }
        }
        let mut left_out = settings.ignore.clone();
        if settings.fields.is_empty() {
            let id = common.fields.id.as_ref().map_or(USUAL_IDS.to_vec(), Pick::paths);
            let special = common.fields.time.iter().flat_map(Pick::paths).chain(common.group_by.as_deref());
            left_out.extend(special.chain(id).chain([ANSWER_FIELD]).map(str::to_owned));
        }
        let rare = Threshold::Share(Share::fixed(0.005));
        let rounds =
            [Round::fixed(0.99, rare, 64, Order::Rarest), Round::fixed(0.99, Threshold::Count(1), 10, Order::Rarest)];
        Ok(Self {
            opener: opener(common, None)?,
            fields: Fields::new(common),
            id: Finder::new("fields.id", common, |fields| &fields.id, USUAL_IDS),
            settings: settings.clone(),
            left_out,
            collapse: common.fits.collapse.unwrap_or(false),
            method: Method::new(common, &rounds, MethodName::Classes)?,
        })
    }

    fn read(&self, record: &Record, pairs: &mut Pairs, events: &mut Events<Item>) -> Result<(), Reject> {
        pairs.all.clear();
        pairs.bytes = 0;
        if self.settings.fields.is_empty() {
            let usual_time = USUAL_TIMES.iter().find_map(|name| record.fields.get(name));
            let other_times = record.time_fields();
            for (name, value) in record.fields.entries() {
                let is_time = usual_time.is_some_and(|time| std::ptr::eq(time, value));
                if !is_time && other_times.binary_search_by(|time| time.as_str().cmp(name)).is_err() {
                    self.collect(record, &mut name.trim().to_owned(), value, pairs);
                }
            }
        }
        for field in &self.settings.fields {
            if let Some(value) = record.at(field) {
                self.collect(record, &mut field.clone(), value, pairs);
            }
        }
        if pairs.are_too_many() {
            let limits = format!("{MOST_VALUES} values, or {} MiB of them with their names", MAX_RECORD_BYTES >> 20);
            let detail = format!(
                "the record has over {limits}; choose some with records.fields, and pass --change-settings if the output has rows"
            );
            return Err(Reject::new(RejectReason::TooLarge, detail));
        }
        if pairs.all.is_empty() && !self.settings.fields.is_empty() {
            let detail = format!("no value in any of records.fields ({})", self.settings.fields.join(", "));
            return Err(Reject::new(RejectReason::MissingField, detail));
        }
        // The order of a record's fields must not reach the id that is made up from them.
        pairs.all.sort_unstable();
        let mut terms = Terms::default();
        for key in pairs.all.iter().map(|(field, value)| format!("{field}{SEPARATOR}{value}")) {
            terms.push(&key, &key);
        }
        let id = self.id.optional(record)?.as_deref().map(id_text).transpose()?.flatten();
        let body = Item { id, terms, text: None, kept: self.fields.kept(record), vector: None };
        events.push(Ok(Event { time: self.fields.time(record)?, group: self.fields.group(record), body }));
        Ok(())
    }

    /// Adds every value at or below `path`. Each item of a list is a value of the list's field.
    fn collect(&self, record: &Record, path: &mut String, value: &Value, pairs: &mut Pairs) {
        let is_left_out = |path: &str| is_among(path, &self.left_out);
        if is_left_out(path)
            || (record.envelope.is_some() && is_left_out(&record.path_to(path)))
            || pairs.are_too_many()
        {
            return;
        }
        match value.open() {
            Value::Null => {}
            Value::List(items) => items.iter().for_each(|item| self.collect(record, path, item, pairs)),
            Value::Object(entries) => {
                let length = path.len();
                for (name, inner) in entries {
                    path.extend([if length == 0 { "" } else { "." }, name.trim()]);
                    self.collect(record, path, inner, pairs);
                    path.truncate(length);
                }
            }
            scalar => {
                let text = scalar.to_text();
                let text = text.trim();
                // Numbers get one spelling. Codes keep their leading zeros, and long ones their digits.
                let is_code =
                    text.bytes().all(|byte| byte.is_ascii_digit()) || is_among(path, &self.settings.categorical);
                let is_numeric = text.starts_with(|first: char| first.is_ascii_digit() || "+-.,".contains(first));
                let number = (is_numeric && !is_code).then(|| record.number(scalar).ok().flatten()).flatten();
                if !text.is_empty() {
                    pairs.push(path, number.map_or_else(|| text.to_owned(), |number| number.to_string()));
                }
            }
        }
    }
}

/// The rows, shuffled by their values alone. Methods break ties by position, and ids must have no say in that.
fn by_content(binned: &BinaryMatrix, unbinned: &BinaryMatrix) -> Vec<RowIx> {
    let hash = |line: &[ColumnIx]| line.iter().fold(0, |hash, column| xxh3_64_with_seed(&column.0.to_le_bytes(), hash));
    let mut rows: Vec<_> = binned.lines().map(hash).zip((0..).map(RowIx)).collect();
    rows.sort_unstable_by(|a, b| (a.0.cmp(&b.0)).then_with(|| unbinned.line(a.1).cmp(unbinned.line(b.1))));
    rows.into_iter().map(|(_, row)| row).collect()
}

fn is_among(field: &str, names: &[String]) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(field))
}

impl Kind for Records {
    type Body = Item;
    type Held = HeldItems;
    type Carry = ();
    type Scratch = Pairs;

    const HAS_WORDS: bool = true;

    const HAS_STORIES: bool = true;

    fn method(&self) -> &Method {
        &self.method
    }

    fn opener(&self) -> &Arc<Opener> {
        &self.opener
    }

    fn decode(&self, message: &Record, pairs: &mut Self::Scratch, events: &mut Events<Item>) -> Result<(), Reject> {
        each_record(&self.opener, message, events, |record, events| self.read(record, pairs, events))
    }

    fn roles(&self, record: &Record) -> Roles {
        self.id.source(record).map(|names| ("id", names)).into_iter().chain(self.fields.time_role(record)).collect()
    }

    fn revise(
        &self,
        group: &Text,
        _: &HeldItems,
        _: &mut Self::Carry,
        revision: Revision<Item>,
        revised: &mut Revised,
    ) {
        items::revise(group, revision, revised);
    }

    fn rows(&self, held: &mut HeldItems, (): &mut (), closing: Closing) -> Result<Rows> {
        let mut rows = held.rows(closing.window.index, false);
        let (matrix, features) = bins::binned(&rows.patterns, &self.settings);
        let order = by_content(&matrix, &rows.patterns.matrix);
        let patterns;
        (rows.patterns, patterns) = Patterns::of_rows(matrix.select(&order), features, self.collapse);
        let mut pattern_of = vec![RowIx::default(); order.len()];
        order.iter().zip(patterns).for_each(|(row, pattern)| pattern_of[row.index()] = pattern);
        set_patterns(&mut rows.pattern_of, pattern_of);
        Ok(rows)
    }
}
