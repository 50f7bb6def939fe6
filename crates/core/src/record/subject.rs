//! Searching a message of no known layout for its records: they are where their text, reading or price is.

use itertools::Itertools;

use super::inference::holds_time;
use super::layout::{FieldSettings, Layouts, Pick};
use super::{Record, json};
use crate::model::wording::assignment;
use crate::model::{Names, Packed, Reject, RejectReason, Value};

const DEEPEST_SEARCH: usize = 6;
const ITEMS_SEARCHED: usize = 8;
/// What envelopes call their content. Only these are opened in a message that has an id and a time of its own.
#[rustfmt::skip]
const WRAPPERS: &[&str] = &[
    "data", "payload", "value", "record", "body", "message", "event", "after", "detail", "fields", "attributes", "post",
    "content", "document", "doc", "item",
];

/// How far some fields have a subject by a usual name.
#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Absent,
    /// A title or a total, which a whole document may have too.
    Slight,
    Plain,
}

/// What the records of a kind are about.
pub struct Subject {
    /// `fields.text` or `fields.value`.
    pub(super) named: Option<Pick>,
    presence: fn(&Value) -> Presence,
    /// Whether it is a number. An id above a list is then that of the meter or ticker.
    pub(super) is_a_number: bool,
    usual_ids: Names,
    /// `fields.id` and `fields.time`.
    named_marks: Vec<Pick>,
}

/// How a search rates the objects at a field. Less is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Find {
    lacks_time: bool,
    depth: usize,
}

impl Subject {
    pub fn of_text(
        fields: &FieldSettings,
        presence: fn(&Value) -> Presence,
        usual_ids: &'static [&'static str],
    ) -> Self {
        let named_marks = [&fields.id, &fields.time].into_iter().flatten().cloned().collect();
        Self { named: fields.text.clone(), presence, is_a_number: false, usual_ids: Names::new(usual_ids), named_marks }
    }

    pub fn of_numbers(
        fields: &FieldSettings,
        presence: fn(&Value) -> Presence,
        usual_ids: &'static [&'static str],
    ) -> Self {
        let named = fields.value.clone().or_else(|| fields.columns.clone().map(Pick::All));
        Self { named, is_a_number: true, ..Self::of_text(fields, presence, usual_ids) }
    }

    pub(super) fn is_in(&self, record: &Record) -> bool {
        self.presence_in(record) != Presence::Absent
    }

    fn presence_in(&self, record: &Record) -> Presence {
        match &self.named {
            Some(pick) if pick.paths().iter().any(|path| record.own_at(path).is_some()) => Presence::Plain,
            Some(_) => Presence::Absent,
            None => (self.presence)(record.fields),
        }
    }

    fn is_identified(&self, fields: &Value) -> bool {
        let mut named = self.named_marks.iter().flat_map(Pick::paths);
        self.usual_ids.find(fields).is_some() || named.any(|name| fields.get(name).is_some())
    }

    /// The field that the path in the settings goes through. `data.0.text` picks one item, and leaves the others out.
    pub(super) fn step_to_it<'a>(&'a self, record: &Record) -> Option<&'a str> {
        let steps = self.named.as_ref()?.paths().into_iter().filter(|path| !path.contains(',')).map(|path| {
            let path = record.rest_of(path).filter(|path| record.fields.get(path).is_none())?;
            let (key, rest) = path.split_once('.')?;
            let is_an_item = rest.starts_with(|it: char| it.is_ascii_digit());
            (!is_an_item && record.fields.get(key).is_some_and(may_wrap)).then_some(key)
        });
        steps.into_iter().all_equal_value().ok()?
    }

    /// The field to open, or `None` if the record is one as it stands.
    #[inline]
    pub(super) fn key_to_records<'a>(
        &'a self,
        record: &Record<'a>,
        layouts: &Layouts,
    ) -> Result<Option<&'a str>, Reject> {
        if !record.fields.entries().iter().any(|(_, value)| may_wrap(value)) {
            return Ok(None);
        }
        match (self.presence_in(record), self.step_to_it(record)) {
            (Presence::Plain, step) => Ok(step.filter(|_| !self.is_identified(record.fields))),
            (_, step @ Some(_)) => Ok(step),
            (presence, None) => self.best_key(record, presence, layouts),
        }
    }

    #[inline(never)]
    fn best_key<'a>(
        &self,
        record: &Record<'a>,
        presence: Presence,
        layouts: &Layouts,
    ) -> Result<Option<&'a str>, Reject> {
        let (fields, is_absent) = (record.fields, presence == Presence::Absent);
        let (is_identified, has_time) = (self.is_identified(fields), has_time(fields));
        if !is_absent && !self.is_a_number && (is_identified || has_time) {
            return Ok(None);
        }
        let rated = fields.entries().iter().filter(|(_, value)| may_wrap(value)).filter_map(|(key, value)| {
            let is_wrapper = WRAPPERS.iter().any(|name| Value::same_name(key, name));
            let find = match value {
                Value::Text(text) if is_wrapper => self.rate(&json::object(text.as_bytes()).ok()?, 1, layouts),
                _ => self.rate(value, 1, layouts),
            }?;
            // A post without a text of its own may still quote one, or have a link with a title.
            let is_a_log = !find.lacks_time && matches!(value.try_open(), Some(Value::List(_)));
            (is_a_log || (is_absent && (is_wrapper || !(is_identified && has_time)))).then_some((find, &**key))
        });
        match &rated.min_set_by_key(|&(find, _)| find)[..] {
            [] if is_absent && !self.is_a_number && fields.entries().iter().any(|(_, it)| it.try_open().is_none()) => {
                Err(Packed::too_many_values())
            }
            [] => Ok(None),
            [(_, key)] => Ok(Some(key)),
            several => {
                let paths = several.iter().map(|(_, key)| record.path_to(key)).collect_vec();
                let (all, first) = (paths.join("`, `"), assignment("source.records", &paths[0]));
                let detail = format!("`{all:.200}` each hold records; choose one, as in {first}");
                Err(Reject::new(RejectReason::MissingField, detail))
            }
        }
    }

    fn rate(&self, value: &Value, depth: usize, layouts: &Layouts) -> Option<Find> {
        let object = match value.try_open()? {
            Value::List(items) => {
                let objects = items.iter().take(ITEMS_SEARCHED).filter(|item| !matches!(item, Value::List(_)));
                return objects.filter_map(|item| self.rate(item, depth, layouts)).min();
            }
            object @ Value::Object(_) => object,
            _ => return None,
        };
        let values = || object.entries().iter().map(|(_, value)| value);
        let (is_known, has_time) = (layouts.matching(object, || false).next().is_some(), has_time(object));
        let is_a_reading = || {
            let is_number = |value: &Value| matches!(value, Value::Float(_) | Value::Integer(_));
            self.is_a_number && self.named.is_none() && has_time && values().any(is_number) && !values().any(may_wrap)
        };
        let own = (is_known || self.is_in(&Record::lone(object)) || is_a_reading())
            .then_some(Find { lacks_time: !has_time && !is_known, depth });
        let below = values().filter(|_| depth < DEEPEST_SEARCH && own.is_none_or(|own| own.lacks_time));
        below.filter_map(|value| self.rate(value, depth + 1, layouts)).chain(own).min()
    }
}

fn has_time(fields: &Value) -> bool {
    let is_clock = |value: &Value| value.as_str().is_some_and(super::is_clock);
    fields.entries().iter().any(|(name, value)| holds_time(name, value) || is_clock(value))
}

#[inline]
fn may_wrap(value: &Value) -> bool {
    match value {
        Value::Text(text) => text.starts_with("{\""),
        other => matches!(other, Value::List(_) | Value::Object(_) | Value::Packed(_)),
    }
}
