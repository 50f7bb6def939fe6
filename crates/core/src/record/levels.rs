//! A record inside envelopes. A path may start at the record, or at any envelope around it.

use itertools::Itertools;

use super::Record;
use super::column::Column;
use super::layout::Layout;
use super::spelling::{read_number, read_time};
use crate::model::Value;

const FIELDS_SHOWN: usize = 20;

/// The way from a record out to the one that holds it.
#[derive(Clone, Copy)]
pub struct Envelope<'a> {
    pub record: &'a Record<'a>,
    pub key: &'a str,
    pub is_in_a_list: bool,
}

/// What a value looks like, as far as a message may say without quoting it.
#[derive(Clone, Copy, PartialEq, derive_more::Display)]
pub enum Sort {
    #[display("empty")]
    Empty,
    #[display("a time")]
    Time,
    #[display("a number")]
    Number,
    #[display("text")]
    Text,
    #[display("a list")]
    List,
    #[display("an object")]
    Object,
}

impl Sort {
    pub fn of(name: &str, value: &Value) -> Self {
        match value.try_open() {
            Some(Value::Null) => Self::Empty,
            Some(Value::Object(_)) => Self::Object,
            Some(Value::List(_)) | None => Self::List,
            _ if super::inference::holds_time(name, value) => Self::Time,
            Some(Value::Integer(_) | Value::Float(_)) => Self::Number,
            _ => Self::of_text(&value.to_text()),
        }
    }

    pub fn of_text(text: &str) -> Self {
        match &*super::spelling::narrow(text.trim()) {
            text if super::spelling::is_no_value(text) => Self::Empty,
            text if read_number(text).is_some() => Self::Number,
            text if read_time(text).is_some() || super::is_clock(text) => Self::Time,
            _ => Self::Text,
        }
    }
}

impl<'a> Record<'a> {
    /// Itself, and then each envelope around it.
    #[inline]
    pub fn levels(&self) -> impl Iterator<Item = &Record<'a>> {
        std::iter::successors(Some(self), |level| Some(level.envelope?.record))
    }

    /// Itself, and the envelopes that hold no other record.
    #[inline]
    pub fn own_levels(&self) -> impl Iterator<Item = &Record<'a>> {
        std::iter::successors(Some(self), |level| Some(level.envelope.filter(|it| !it.is_in_a_list)?.record))
    }

    /// One of its own fields, or one of an object in which a document describes itself.
    pub fn described(&self, name: &str) -> Option<&'a Value<'a>> {
        let within = |about: &&str| self.fields.get(about)?.try_open()?.get(name);
        self.fields.get(name).or_else(|| ["meta", "metadata", "header"].iter().find_map(within))
    }

    /// The innermost first.
    pub fn envelopes(&self) -> impl Iterator<Item = Envelope<'a>> {
        self.levels().filter_map(|level| level.envelope)
    }

    pub(super) fn with_layout(&self, layout: Option<&'a Layout>) -> Self {
        Self { layout, ..*self }
    }

    /// What the nearest layout says that says anything.
    #[inline]
    pub fn hint<T>(&self, of: impl Fn(&'a Layout) -> Option<T>) -> Option<T> {
        self.levels().find_map(|level| of(level.layout?))
    }

    /// The value at a path, in the record or else around it. Each `../` leaves out one level.
    #[inline]
    pub fn at(&self, path: &str) -> Option<&'a Value<'a>> {
        match (self.envelope, path.strip_prefix("../")) {
            (None, _) => self.fields.at(path),
            (Some(envelope), Some(rest)) => envelope.record.at(rest),
            (Some(envelope), None) => self.own_at(path).or_else(|| envelope.record.at(path)),
        }
    }

    pub(super) fn own_at(&self, path: &str) -> Option<&'a Value<'a>> {
        self.fields.at(path).or_else(|| self.fields.at(self.rest_of(path).filter(|rest| rest.len() < path.len())?))
    }

    /// What is left of a path from the message down, if it leads through this record.
    pub(super) fn rest_of<'p>(&self, path: &'p str) -> Option<&'p str> {
        let Some(Envelope { record, key, .. }) = self.envelope else { return Some(path) };
        record.rest_of(path)?.split_once('.').filter(|(first, _)| Value::same_name(first, key)).map(|(_, rest)| rest)
    }

    /// From the message down to one of the record's fields.
    pub fn path_to(&self, name: &str) -> String {
        self.envelope.map_or_else(|| name.to_owned(), |it| it.record.path_to(&format!("{}.{name}", it.key)))
    }

    /// The name of a value that is a field of the record or of an envelope.
    pub fn name_of(&self, field: &Value) -> Option<&'a str> {
        let mut entries = self.levels().flat_map(|level| level.fields.entries());
        entries.find(|(_, value)| std::ptr::eq(value, field)).map(|(name, _)| &**name)
    }

    pub(super) fn column_of(&self, value: &Value) -> Option<Column> {
        self.levels().find_map(|level| level.column().of(value, level.fields))
    }

    fn column(&self) -> Column {
        self.envelope.map_or(Column::RECORD, |it| it.record.column().field(it.key))
    }

    /// Its first fields by their paths, those of small objects too.
    pub fn leaves(&self) -> Vec<(String, &'a Value<'a>)> {
        let of_field = |(name, value): &'a (std::borrow::Cow<'a, str>, Value<'a>)| match value.try_open() {
            Some(Value::Object(inner)) if (1..=FIELDS_SHOWN / 2).contains(&inner.len()) => {
                inner.iter().map(|(key, value)| (format!("{name}.{key}"), value)).collect()
            }
            _ => vec![(name.to_string(), value)],
        };
        self.fields.entries().iter().flat_map(of_field).take(FIELDS_SHOWN).collect()
    }

    /// Its fields and what they look like, for a message.
    pub fn outline(&self) -> String {
        let more = if self.fields.entries().len() > FIELDS_SHOWN { ", and more" } else { "" };
        self.leaves().iter().map(|(path, value)| format!("{path:.40} ({})", Sort::of(path, value))).join(", ") + more
    }
}
