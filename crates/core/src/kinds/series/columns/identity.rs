//! Whose a number is: the meter or ticker of its row, of its column or of its file.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::naming::{FILE_NAME, FOLDER_AND_NAME, SeriesOf, is_of_the_file};
use super::plan::{MOST_TAGS, Plan, varies};
use super::{Columns, Manner};
use crate::kinds::fields::id_text;
use crate::kinds::series::Source;
use crate::model::{Reject, RejectReason, Text, Value};
use crate::record::layout::Pick;
use crate::record::{Record, STANDARD_INPUT};

/// In a list that is called so, a whole number under `id` counts the items.
const LOGS: &[&str] = &["readings", "values", "measurements", "samples", "intervals", "history", "prices", "bars"];
const LONGEST_TAG: usize = 64;
const MOST_SHARED_SOURCES: usize = 1 << 16;
const MOST_SHARED_KEY_BYTES: usize = 4 << 20;

/// Those that one thread has made, for its readings to share.
#[derive(Default)]
pub struct Sources {
    key: String,
    shared: HashMap<String, Arc<Source>>,
    by_id: HashMap<Text, Arc<Source>>,
    key_bytes: usize,
}

impl Columns {
    /// The field that names the meter or ticker. An envelope's `id` is that of its list, or else of the message.
    #[inline]
    pub(super) fn id<'a>(
        &'a self,
        record: &Record<'a>,
        plan: &Plan,
        is_of_a_column: bool,
    ) -> Result<Option<Cow<'a, Value<'a>>>, Reject> {
        let own = plan.entity.map(|at| &record.fields.entries()[at].1);
        match self.id.pick(record) {
            Some(pick) if own.is_none() => match pick.find(record) {
                None if self.id.named.is_some() && !is_of_the_file(pick) => Err(self.id.missing(record, None)),
                found => Ok(found),
            },
            None if record.envelope.is_some() && !is_of_a_column => {
                let is_listed = record.envelopes().any(|it| it.is_in_a_list);
                let around = self.naming.entities.iter().find_map(|&name| {
                    if !["id", "name"].contains(&name) {
                        return record.levels().find_map(|level| level.described(name));
                    }
                    let mut ids = record.levels().take(if is_listed { usize::MAX } else { 1 });
                    let nearest = ids.find_map(|level| level.fields.get(name))?;
                    let is_a_serial = matches!(nearest, Value::Integer(_)) && is_one_of_a_log(record);
                    ids.find_map(|level| level.fields.get(name)).filter(|_| is_a_serial).or(Some(nearest))
                });
                Ok(around.or(own).map(Cow::Borrowed))
            }
            _ => Ok(own.map(Cow::Borrowed)),
        }
    }

    /// Whether a record without an id of its own is that of its file's meter or ticker.
    pub(super) fn goes_by_its_file(&self, is_of_a_column: bool) -> bool {
        match &self.id.named {
            Some(pick) => is_of_the_file(pick),
            None => self.naming.series == SeriesOf::Ticker && !is_of_a_column,
        }
    }

    /// That of its meter or ticker.
    pub(super) fn name_of_file(&self, file: &str) -> Option<Text> {
        let folder = std::path::Path::new(file).parent().and_then(|folder| folder.file_name()?.to_str());
        match folder.filter(|_| self.id.named.as_ref().and_then(Pick::path) == Some(FOLDER_AND_NAME)) {
            Some(folder) => Some(format!("{folder}/{}", stem(file)?).into()),
            None => stem(file).map(Text::from),
        }
    }

    #[inline]
    pub(super) fn source(
        &self,
        record: &Record,
        plan: &Plan,
        (column, manner): (Option<&str>, Manner),
        sources: &mut Sources,
    ) -> Result<Arc<Source>, Reject> {
        // Most readings have nothing but an id.
        let own = plan.entity.and_then(|at| record.fields.entries()[at].1.as_str());
        let is_bare = plan.tags.is_empty()
            && self.fields.keep.is_empty()
            && record.envelope.is_none()
            && column.is_none()
            && !manner.is_export;
        let Some(id) = own.filter(|_| is_bare) else { return self.any_source(record, plan, (column, manner), sources) };
        if let Some(source) = sources.by_id.get(id) {
            return Ok(source.clone());
        }
        let source = self.any_source(record, plan, (column, manner), sources)?;
        sources.key_bytes += id.len();
        if sources.by_id.len() < MOST_SHARED_SOURCES {
            sources.by_id.insert(id.into(), source.clone());
        }
        Ok(source)
    }

    fn any_source(
        &self,
        record: &Record,
        plan: &Plan,
        (column, manner): (Option<&str>, Manner),
        sources: &mut Sources,
    ) -> Result<Arc<Source>, Reject> {
        let empty = || {
            let name = plan.entity.map_or("id", |at| &plan.names[at]);
            Reject::new(RejectReason::MissingField, format!("the `{name}` cell is empty"))
        };
        let (id, file) = (self.id(record, plan, column.is_some())?, record.origin.map(|origin| origin.file));
        let spelled: Text;
        let entity = match id.as_deref() {
            Some(Value::Text(text)) if !text.trim().is_empty() => Some(text.trim()),
            Some(Value::Null) => return Err(empty()),
            Some(other) => {
                spelled = id_text(other)?.ok_or_else(empty)?;
                Some(&*spelled)
            }
            None if self.goes_by_its_file(column.is_some()) => {
                let likeliest = || plan.tags.first().map(|&at| &*plan.names[at]);
                spelled = file
                    .and_then(|file| self.name_of_file(file))
                    .or_else(|| record.settled().name)
                    .ok_or_else(|| self.id.missing(record, likeliest()))?;
                Some(&*spelled)
            }
            None => None,
        };
        let tags = plan.tags.iter().filter_map(|&at| {
            let (name, value) = &record.fields.entries()[at];
            let text = matches!(value, Value::Text(_) | Value::Integer(_) | Value::Bool(_)).then(|| value.to_text())?;
            (text.len() <= LONGEST_TAG && (!is_fraction(&text) || plan.type_columns.contains(&at)))
                .then_some((&**name, text))
        });
        let is_nameless = id.is_none() && self.id.named.is_none();
        let passed_over = plan.entity.map(|at| &record.fields.entries()[at]);
        let passed_over = passed_over.filter(|(_, own)| id.as_deref().is_some_and(|id| !std::ptr::eq(id, own)));
        let tags = tags
            .chain(passed_over.map(|(name, own)| (&**name, own.to_text())))
            .chain(tags_around(record))
            .chain(file.filter(|_| id.is_none()).map(|file| (FILE_NAME, file.into())));
        let kept = self.fields.kept(record);
        let lone = (entity.is_none() && column.is_none()).then_some("meter");
        let words = [entity, column, lone, manner.is_export.then_some("export")];

        let Sources { key, shared, by_id, key_bytes } = sources;
        key.clear();
        let mut note = |part: &str| key.extend([part, "\u{0}\u{1f}"]);
        words.into_iter().flatten().for_each(&mut note);
        tags.clone().for_each(|(name, value)| [name, &value].into_iter().for_each(&mut note));
        kept.pairs().iter().for_each(|(name, value)| ["", name, value].into_iter().for_each(&mut note));
        if let Some(source) = shared.get(key) {
            return Ok(source.clone());
        }
        if shared.len() >= MOST_SHARED_SOURCES || *key_bytes >= MOST_SHARED_KEY_BYTES {
            shared.clear();
            by_id.clear();
            *key_bytes = 0;
        }
        *key_bytes += key.len();
        match (is_nameless && column.is_none(), self.naming.series) {
            (false, _) => {}
            (true, SeriesOf::Meter) => {
                self.tell("no column names a meter; took the readings as one's (fields.id)".to_owned())
            }
            (true, SeriesOf::Ticker) => {
                self.tell("no column names a ticker; took each file's name (fields.id)".to_owned())
            }
        }
        let entity = id_text(&Value::Text(words.into_iter().flatten().join(" ").into()))?.ok_or_else(empty)?;
        let tags = tags.map(|(name, value)| (name.into(), value.into())).collect();
        Ok(shared.entry(key.clone()).or_insert(Arc::new(Source { entity, tags, kept })).clone())
    }

    /// Empty if the record has no field for it.
    pub fn entity_of(&self, record: &Record) -> String {
        self.id.optional(record).ok().flatten().map(|id| id.to_text().into_owned()).unwrap_or_default()
    }
}

fn is_one_of_a_log(record: &Record) -> bool {
    record.envelope.is_some_and(|it| it.is_in_a_list && LOGS.iter().any(|name| Value::same_name(it.key, name)))
}

/// The texts beside the list that a record is in. One of them may name a second meter.
fn tags_around<'a>(record: &Record<'a>) -> Vec<(&'a str, Cow<'a, str>)> {
    let holder = record.envelope.filter(|it| it.is_in_a_list).map(|it| it.record.fields.entries());
    let texts = holder.into_iter().flatten().filter_map(|(name, value)| Some((&**name, value.as_str()?)));
    let tags = texts.filter(|(name, text)| text.len() <= LONGEST_TAG && !varies(name));
    tags.take(MOST_TAGS).map(|(name, text)| (name, text.into())).collect()
}

/// `library` for `exports/library.csv.gz`, and for the sheet `meters.xlsx#library`.
pub fn stem(file: &str) -> Option<&str> {
    let path = || std::path::Path::new(file.trim_end_matches(".gz").trim_end_matches(".zst")).file_stem()?.to_str();
    let sheet = file.rsplit_once('#').filter(|(book, _)| book.to_lowercase().contains(".xls")).map(|(_, sheet)| sheet);
    sheet.or_else(path).filter(|_| file != STANDARD_INPUT)
}

/// Another measurement, such as a voltage, and unlike a register's code, such as 1.8.0.
fn is_fraction(text: &str) -> bool {
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    text.split_once(['.', ',']).is_some_and(|(whole, fraction)| digits(whole) && digits(fraction))
}
