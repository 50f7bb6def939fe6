//! What a file as a whole says about how to read its records.
//!
//! Each question costs a second look at the file, so it is asked only when a record raises it. Clean
//! input raises none.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use super::Batch;
use super::spelling::{DateOrder, Decimal, Reading, read_number, read_time};
use crate::error::{Error, Result};
use crate::model::Value;
use crate::runtime::lock;

/// A look ends at the first evidence after this many records.
const RECORDS_HEARD: usize = 10_000;
const RECORDS_SAMPLED: usize = 100;

type Reread = dyn Fn(&mut dyn FnMut(Batch) -> Result<()>) -> Result<()> + Send + Sync;

pub struct Survey {
    reread: Box<Reread>,
    dates: OnceLock<Evidence<DateOrder>>,
    decimals: OnceLock<Evidence<Decimal>>,
    time_fields: OnceLock<Vec<String>>,
    has_semicolons: OnceLock<bool>,
    first_doubt: Mutex<Option<(i64, String)>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Shown<C> {
    Nothing,
    One(C),
    Both,
}

impl<C: Copy + PartialEq> Shown<C> {
    fn add(&mut self, convention: C) {
        let alone = Self::One(convention);
        *self = if *self == Self::Nothing || *self == alone { alone } else { Self::Both };
    }
}

pub struct Evidence<C> {
    overall: Shown<C>,
    by_field: BTreeMap<String, Shown<C>>,
}

impl<C: Copy + PartialEq> Evidence<C> {
    /// The file's convention, or the field's own where fields disagree, or `usual` where nothing shows.
    pub fn settle<'a>(&self, field: impl FnOnce() -> Option<&'a str>, usual: Option<C>) -> Option<C> {
        match self.overall {
            Shown::Nothing => usual,
            Shown::One(convention) => Some(convention),
            Shown::Both => match self.by_field.get(field()?)? {
                Shown::One(convention) => Some(*convention),
                _ => None,
            },
        }
    }

    fn hear(&mut self, field: &str, value: &Value, evidence_in: fn(&str) -> Option<C>) {
        match value {
            Value::Text(text) => {
                let Some(convention) = evidence_in(text.trim()) else { return };
                self.overall.add(convention);
                self.by_field.entry(field.to_owned()).or_insert(Shown::Nothing).add(convention);
            }
            Value::List(items) => items.iter().for_each(|item| self.hear(field, item, evidence_in)),
            _ => value.entries().iter().for_each(|(_, inner)| self.hear(field, inner, evidence_in)),
        }
    }
}

impl Survey {
    /// `reread` frames the file from its start, on any thread.
    pub fn new(reread: Box<Reread>) -> Self {
        Self {
            reread,
            dates: OnceLock::new(),
            decimals: OnceLock::new(),
            time_fields: OnceLock::new(),
            has_semicolons: OnceLock::new(),
            first_doubt: Mutex::default(),
        }
    }

    pub fn dates(&self) -> &Evidence<DateOrder> {
        self.dates.get_or_init(|| self.gather(|text| read_time(text).and_then(Reading::evidence)))
    }

    pub fn decimals(&self) -> &Evidence<Decimal> {
        self.decimals.get_or_init(|| self.gather(|text| read_number(text).and_then(Reading::evidence)))
    }

    /// Whether this is a table of the kind that is saved where the comma is the decimal mark.
    pub fn has_semicolons(&self) -> bool {
        *self.has_semicolons.get_or_init(|| {
            let mut found = false;
            self.look(|batch, _| {
                found = batch.header.as_ref().is_some_and(|header| header.has_semicolons());
                false
            });
            found
        })
    }

    /// The top-level fields that hold a time in most of the first records.
    pub fn time_fields(&self) -> &[String] {
        self.time_fields.get_or_init(|| {
            let (mut counts, mut records) = (BTreeMap::<String, usize>::new(), 0);
            self.look(|_, fields| {
                for (name, _) in fields.entries().iter().filter(|(name, value)| holds_time(name, value)) {
                    *counts.entry(name.to_string()).or_default() += 1;
                }
                records += 1;
                records < RECORDS_SAMPLED
            });
            counts.into_iter().filter(|(_, count)| count * 2 > records).map(|(name, _)| name).collect()
        })
    }

    /// Notes a value that the file leaves open.
    pub fn doubt(&self, offset: i64, detail: &str) {
        let mut first = lock(&self.first_doubt);
        if first.as_ref().is_none_or(|(earliest, _)| offset < *earliest) {
            *first = Some((offset, detail.to_owned()));
        }
    }

    pub fn first_doubt(&self) -> Option<(i64, String)> {
        lock(&self.first_doubt).clone()
    }

    fn gather<C: Copy + PartialEq>(&self, evidence_in: fn(&str) -> Option<C>) -> Evidence<C> {
        let (mut evidence, mut records) = (Evidence { overall: Shown::Nothing, by_field: BTreeMap::new() }, 0);
        self.look(|_, fields| {
            fields.entries().iter().for_each(|(name, value)| evidence.hear(name, value, evidence_in));
            records += 1;
            records < RECORDS_HEARD || evidence.overall == Shown::Nothing
        });
        evidence
    }

    /// Shows each record to `wants_more`, until it has seen enough.
    fn look(&self, mut wants_more: impl FnMut(&Batch, &Value) -> bool) {
        // The main reading meets any fault of the file too, and reports it.
        let _ = (self.reread)(&mut |batch| {
            let mut records = batch.frames.iter().filter_map(|frame| batch.record(frame).ok().flatten());
            if records.all(|record| wants_more(&batch, &record.fields)) { Ok(()) } else { Err(Error::Stopped) }
        });
    }
}

/// Any id could pass for an epoch time, so a number counts only under a name that speaks of time.
pub fn holds_time(name: &str, value: &Value) -> bool {
    let is_number = match value {
        Value::Text(text) => text.trim().parse::<f64>().is_ok(),
        Value::Integer(_) | Value::Float(_) => true,
        _ => return false,
    };
    let speaks_of_time = || {
        let name = name.to_lowercase();
        ["time", "date", "epoch", "created", "posted", "published", "unix"].iter().any(|word| name.contains(word))
            || ["_at", "_ts", "_utc"].iter().any(|ending| name.ends_with(ending))
    };
    read_time(value.to_text().trim()).is_some() && (!is_number || speaks_of_time())
}
