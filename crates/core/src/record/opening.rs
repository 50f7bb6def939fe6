//! Finding the records in a message: by the settings, by its layout, or where their content is.

use std::sync::Once;

use itertools::Itertools;

use super::layout::{Filter, Layouts, Match, Pick};
use super::subject::Subject;
use super::{Envelope, MAX_NESTING, Record, json};
use crate::model::{Packed, Reject, RejectReason, Value};

/// JSON in a string escapes the limit on nesting.
const DEEPEST: usize = MAX_NESTING;
/// Each record may look through its envelopes' fields, so those count once for each.
const MOST_FIELDS_AROUND: usize = 32 << 20;

/// What a message holds.
#[derive(Clone, Copy)]
pub enum Opened<'r, 'a> {
    Record(&'r Record<'a>),
    /// With the place of the id that it says is deleted.
    Notice(&'r Record<'a>, Option<&'r Pick>),
    /// `source.filter` leaves it out.
    Unwanted(&'r Record<'a>),
}

/// Takes each part of a message, or the reason why that part cannot be used. Its own `Err` refuses the whole message.
pub type Taker<'t> = dyn FnMut(Result<Opened, Reject>) -> Result<(), Reject> + 't;

pub struct Opener {
    pub layouts: Layouts,
    /// `source.records`.
    path: Option<String>,
    filter: Filter,
    /// Without one, any record is whole as it is.
    subject: Option<Subject>,
    told: Once,
}

/// The list in which a document has its records.
pub struct RecordList {
    /// From the document down. A list on the way is gone through.
    pub keys: Vec<String>,
    pub needs_its_envelope: bool,
}

struct Walk<'w, 't> {
    take: &'w mut Taker<'t>,
    fields_around: usize,
}

impl Default for Opener {
    /// Takes each message for one record.
    fn default() -> Self {
        Self::new(Layouts::none(), None, Filter::default(), None)
    }
}

impl Opener {
    pub fn new(layouts: Layouts, path: Option<String>, filter: Filter, subject: Option<Subject>) -> Self {
        Self { layouts, path, filter, subject, told: Once::new() }
    }

    #[inline]
    pub fn open(&self, message: &Record, take: &mut Taker) -> Result<(), Reject> {
        let mut walk = Walk { take, fields_around: 0 };
        match self.path.as_deref() {
            None => self.look_into(message, &mut walk),
            Some(path) => {
                let found = self.layout_of(message);
                match found {
                    Some(Match { notice: Some(_), .. }) => self.look_into(message, &mut walk),
                    _ if path == "." => self.give(message, &mut walk),
                    _ => self.follow(&message.with_layout(found.map(|it| it.layout)), path, &mut walk),
                }
            }
        }
    }

    /// The row that a database's notice deletes, unless `source.filter` leaves out its table. Its own fields may have
    /// changed since it was taken, so the filter has no say in those.
    pub fn deleted_row<'a>(&self, notice: &'a Record<'a>, fields: &'a Value<'a>) -> Option<Record<'a>> {
        let key = notice.hint(|layout| layout.records.as_deref()).unwrap_or_default();
        let envelope = Some(Envelope { record: notice, key, is_in_a_list: false });
        let row = Record { fields, envelope, layout: None, ..*notice };
        self.filter.may_hold(|path| notice.at(path).filter(|_| row.own_at(path).is_none())).then_some(row)
    }

    /// Whether its records hold readings or prices.
    pub fn reads_numbers(&self) -> bool {
        self.subject.as_ref().is_some_and(|subject| subject.is_a_number)
    }

    /// Where a document has a list of records that can each be read without the others. It `is_alone` if its file
    /// has nothing else.
    pub fn list_in(&self, document: &Value, is_alone: bool) -> Option<RecordList> {
        let mut keys = Vec::new();
        let _ = self.open(&Record::lone(document), &mut |part| {
            let Ok(Opened::Record(record) | Opened::Notice(record, _) | Opened::Unwanted(record)) = part else {
                return Ok(());
            };
            if record.hint(|layout| layout.posts.included.as_ref()).is_none() {
                keys.extend(record.envelopes().skip_while(|it| !it.is_in_a_list).map(|it| it.key.to_owned()));
            }
            Err(Reject::new(RejectReason::Malformed, "the first record tells enough"))
        });
        keys.reverse();
        if !keys.is_empty() || self.subject.is_some() || self.path.is_some() {
            return (!keys.is_empty()).then_some(RecordList { keys, needs_its_envelope: true });
        }
        // Any fields make a record of this kind, but nobody clusters a file of one.
        let is_a_table = |value: &Value| matches!(value.try_open(), Some(Value::List(items)) if items.len() > 1 && !items[0].entries().is_empty());
        let is_a_record = document.get("id").is_some() || !Record::lone(document).time_fields().is_empty();
        let tables = document.entries().iter().filter(|(_, value)| is_a_table(value));
        let (key, _) = tables.exactly_one().ok().filter(|_| is_alone && !is_a_record)?;
        Some(RecordList { keys: vec![key.to_string()], needs_its_envelope: false })
    }

    /// Other programs have fields called `data`, `event` and `kind` too. So a record with a content of its own is no
    /// notice, and no envelope if it also has an id or the settings name that content.
    #[inline]
    fn layout_of<'s>(&'s self, record: &Record) -> Option<Match<'s>> {
        let forced = record.envelope.is_none().then(|| self.layouts.forced(record.fields)).flatten();
        let fits = |found: &Match| match (&self.subject, found.notice, &found.layout.records) {
            (None, ..) | (_, None, None) => true,
            (Some(subject), ..) if !subject.is_in(record) => true,
            (_, Some(_), _) => false,
            (Some(subject), None, Some(_)) => {
                ["id", "text"].iter().all(|name| record.fields.get(name).is_none())
                    && (subject.named.is_none() || subject.step_to_it(record).is_some())
            }
        };
        forced.or_else(|| self.layouts.matching(record.fields, || record.is_a_row()).find(fits))
    }

    #[inline]
    fn look_into(&self, record: &Record, walk: &mut Walk) -> Result<(), Reject> {
        let Some(found) = self.layout_of(record) else { return self.search(record, walk) };
        let record = &record.with_layout(Some(found.layout));
        found.tell();
        match (found.notice, &found.layout.records) {
            (Some(notice), _) => (walk.take)(Ok(Opened::Notice(record, notice.deletes.as_ref()))),
            _ if found.layout.skip.picks(|path| record.at(path)) => (walk.take)(Ok(Opened::Notice(record, None))),
            (None, Some(path)) => self.follow(record, path, walk),
            (None, None) => {
                self.give(record, walk)?;
                let has_some = |path: &&str| {
                    path.split('.')
                        .next()
                        .and_then(|key| record.fields.get(key))
                        .is_some_and(|it| it.as_str().is_none())
                };
                found
                    .layout
                    .more_records
                    .as_deref()
                    .filter(has_some)
                    .map_or(Ok(()), |path| self.follow(record, path, walk))
            }
        }
    }

    #[inline]
    fn give(&self, record: &Record, walk: &mut Walk) -> Result<(), Reject> {
        let is_wanted = self.filter.holds(|path| record.at(path));
        (walk.take)(Ok(if is_wanted { Opened::Record(record) } else { Opened::Unwanted(record) }))
    }

    /// Opens what lies at `path`. Each item of a list on the way is a branch of its own.
    fn follow(&self, record: &Record, path: &str, walk: &mut Walk) -> Result<(), Reject> {
        let (key, rest) = match path.split_once('.') {
            Some((key, rest)) if record.fields.get(path).is_none() => (key, Some(rest)),
            _ => (path, None),
        };
        let Some(value) = record.fields.get(key) else {
            let detail = format!("no records at `{path}`; the message has: {}", record.outline());
            return (walk.take)(Err(Reject::new(RejectReason::MissingField, detail)));
        };
        let key = record.name_of(value).unwrap_or(key);
        if record.levels().count() > DEEPEST {
            return Err(Reject::new(RejectReason::TooLarge, format!("envelopes nested over the limit of {DEEPEST}")));
        }
        let mut enter = |fields: &Value, is_in_a_list| {
            walk.fields_around += record.levels().map(|level| level.fields.entries().len()).sum::<usize>();
            if walk.fields_around > MOST_FIELDS_AROUND {
                return Err(Packed::too_many_values());
            }
            let envelope = Some(Envelope { record, key, is_in_a_list });
            let inner = Record { fields, envelope, layout: None, ..*record };
            match (fields.try_open(), rest) {
                (None, _) => Err(Packed::too_many_values()),
                (Some(Value::Object(_)), Some(rest)) => self.follow(&inner, rest, walk),
                (Some(Value::Object(_)), None) => self.look_into(&inner, walk),
                _ => (walk.take)(Err(Reject::new(
                    RejectReason::Malformed,
                    format!("`{key}` holds no object with fields"),
                ))),
            }
        };
        match value.try_open().ok_or_else(Packed::too_many_values)? {
            Value::List(items) => items.iter().try_for_each(|item| enter(item, true)),
            Value::Text(text) => {
                let placed = |it: Reject| Reject::new(it.reason, format_args!("the text of `{key}`: {}", it.detail));
                let fields = json::object(text.as_bytes()).map_err(placed)?;
                enter(&fields, false).and(fields.check_size())
            }
            _ => enter(value, false),
        }
    }

    /// For a record of no known layout.
    #[inline]
    fn search(&self, record: &Record, walk: &mut Walk) -> Result<(), Reject> {
        match self.subject.as_ref().map_or(Ok(None), |subject| subject.key_to_records(record, &self.layouts)) {
            Ok(None) => self.give(record, walk),
            Ok(Some(key)) => {
                let tell = || tracing::info!("took the records inside {:?} (source.records)", record.path_to(key));
                self.told.call_once(tell);
                self.follow(record, key, walk)
            }
            Err(reject) => (walk.take)(Err(reject)),
        }
    }
}
