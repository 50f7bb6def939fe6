//! Which column of a record is which. That follows from the names alone, so it is worked out once for each header.

use std::sync::{Arc, Once};

use foldhash::HashMap;

use super::Source;
use crate::Settings;
use crate::kinds::Fields;
use crate::kinds::fields::id_text;
use crate::model::{Reject, RejectReason, Text, Value};
use crate::record::{Record, Stamp};

/// A column with one of these in its name differs between a reading and its correction, and names no register.
const NEVER_TAGS: &[&str] =
    &["time", "date", "stamp", "status", "statut", "quality", "version", "revision", "valid", "estimat", "correct"];
/// As `fields.id`, the name of the input file. As a tag, the file of a reading that names no meter.
pub const FILE_NAME: &str = "file:name";
const MOST_TAGS: usize = 8;
const LONGEST_TAG: usize = 64;
const MOST_SHARED_SOURCES: usize = 1 << 16;
const MOST_SHARED_KEY_BYTES: usize = 4 << 20;
/// Sums of squares of larger values could overflow.
const LARGEST_VALUE: f64 = 1e18;

/// The usual names of a kind's columns, best first. Case and separators do not matter.
pub struct Naming {
    pub entities: &'static [&'static str],
    pub values: &'static [&'static str],
    /// Whether a name that is not listed is a value's all the same.
    pub marks_value: fn(&str) -> bool,
    /// The entity of a record that has no column for it, where that is allowed.
    pub lone_entity: Option<&'static str>,
}

/// The runs of letters and digits in a name, in lower case.
pub fn words(name: &str) -> impl Iterator<Item = String> {
    name.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// Positions among a record's fields.
#[derive(Default)]
pub struct Layout {
    pub names: Vec<String>,
    pub value: Option<usize>,
    entity: Option<usize>,
    tags: Vec<usize>,
}

#[derive(Default)]
pub struct Scratch {
    pub layout: Layout,
    key: String,
    sources: HashMap<String, Arc<Source>>,
    key_bytes: usize,
}

pub struct Columns {
    pub fields: Fields,
    naming: &'static Naming,
    entity: Option<String>,
    pub value: Option<String>,
    told_of_lone_entity: Once,
}

impl Columns {
    pub fn new(common: &Settings, naming: &'static Naming) -> Self {
        let (entity, value) = (common.fields.id.clone(), common.fields.value.clone());
        Self { fields: Fields::new(common), naming, entity, value, told_of_lone_entity: Once::new() }
    }

    /// Brings the layout up to date, and says whether it changed.
    pub fn lay_out(&self, record: &Record, layout: &mut Layout) -> bool {
        let present = record.fields.entries().iter().map(|(name, _)| &**name);
        if present.clone().eq(&layout.names) {
            return false;
        }
        let names: Vec<_> = present.map(str::to_owned).collect();
        let plain: Vec<String> = names.iter().map(|name| words(name).collect()).collect();
        let find = |named: &Option<String>, usual: &[&str]| match named {
            Some(path) => names.iter().position(|name| name == path),
            None => usual.iter().find_map(|usual| plain.iter().position(|name| is_spelling_of(name, usual))),
        };
        // Of two such columns, such as import and export, neither is a safe guess.
        let marked = || {
            let mut marked =
                (0..names.len()).filter(|&at| self.value.is_none() && (self.naming.marks_value)(&names[at]));
            marked.next().filter(|_| marked.next().is_none())
        };
        let (entity, value) = (find(&self.entity, self.naming.entities), find(&self.value, self.naming.values));
        let value = value.or_else(marked);
        let may_tag = |&at: &usize| {
            let is_value = self.value.as_ref().is_some_and(|path| path.eq_ignore_ascii_case(&names[at]))
                || self.naming.values.iter().any(|usual| is_spelling_of(&plain[at], usual));
            let varies = names[at].contains(':') || NEVER_TAGS.iter().any(|word| plain[at].contains(word));
            ![entity, value].contains(&Some(at)) && !is_value && !varies
        };
        let tags = (0..names.len()).filter(may_tag).take(MOST_TAGS).collect();
        *layout = Layout { names, value, entity, tags };
        true
    }

    /// The record's value, or `None` for an empty cell.
    pub fn value(&self, record: &Record, layout: &Layout) -> Result<Option<f64>, Reject> {
        let cell = cell(record, layout.value, &self.value);
        number(record, cell.ok_or_else(|| missing("fields.value", &self.value, self.naming.values, layout))?)
    }

    pub fn stamp(&self, record: &Record) -> Result<Stamp, Reject> {
        let missing =
            || Reject::new(RejectReason::MissingField, "the record has no time; name its field in fields.time");
        self.fields.stamp(record)?.ok_or_else(missing)
    }

    pub fn source(&self, record: &Record, scratch: &mut Scratch) -> Result<Arc<Source>, Reject> {
        let Scratch { layout, key, sources, key_bytes } = scratch;
        let missing = || match layout.entity {
            Some(at) => Reject::new(RejectReason::MissingField, format!("the `{}` cell is empty", layout.names[at])),
            None => missing("fields.id", &self.entity, self.naming.entities, layout),
        };
        let spelled: Text;
        let (file, mut file_tag) = (record.origin.map(|origin| origin.file), None);
        let entity = match cell(record, layout.entity, &self.entity) {
            None if self.entity.as_deref() == Some(FILE_NAME) => file.and_then(stem).ok_or_else(missing)?,
            None => {
                file_tag = file.map(|file| (FILE_NAME, file.into()));
                let lone = self.naming.lone_entity.filter(|_| self.entity.is_none()).ok_or_else(missing)?;
                let tell = || tracing::info!("no column names a {lone}; took the readings as one's (fields.id)");
                self.told_of_lone_entity.call_once(tell);
                lone
            }
            Some(Value::Text(text)) if !text.trim().is_empty() => text.trim(),
            Some(Value::Null) => return Err(missing()),
            Some(other) => {
                spelled = id_text(other)?.ok_or_else(missing)?;
                &spelled
            }
        };
        let tags = layout.tags.iter().filter_map(|&at| {
            let (name, value) = &record.fields.entries()[at];
            let text = matches!(value, Value::Text(_) | Value::Integer(_) | Value::Bool(_)).then(|| value.to_text())?;
            (text.len() <= LONGEST_TAG && !is_fraction(&text)).then_some((&**name, text))
        });
        let tags = tags.chain(file_tag);
        let kept = self.fields.kept(&record.fields);

        key.clear();
        let mut note = |part: &str| key.extend([part, "\u{0}\u{1f}"]);
        note(entity);
        tags.clone().for_each(|(name, value)| [name, &value].into_iter().for_each(&mut note));
        kept.pairs().iter().for_each(|(name, value)| ["", name, value].into_iter().for_each(&mut note));
        if let Some(source) = sources.get(key) {
            return Ok(source.clone());
        }
        if sources.len() >= MOST_SHARED_SOURCES || *key_bytes >= MOST_SHARED_KEY_BYTES {
            sources.clear();
            *key_bytes = 0;
        }
        *key_bytes += key.len();
        let entity = id_text(&Value::Text(entity.into()))?.ok_or_else(missing)?;
        let tags = tags.map(|(name, value)| (name.into(), value.into())).collect();
        Ok(sources.entry(key.clone()).or_insert(Arc::new(Source { entity, tags, kept })).clone())
    }
}

/// `library` for `exports/library.csv.gz`.
fn stem(file: &str) -> Option<&str> {
    std::path::Path::new(file.trim_end_matches(".gz").trim_end_matches(".zst")).file_stem()?.to_str()
}

fn is_spelling_of(plain: &str, usual: &str) -> bool {
    plain.chars().eq(usual.chars().filter(|&it| it != '_'))
}

fn cell<'v, 'a>(record: &'v Record<'a>, at: Option<usize>, path: &Option<String>) -> Option<&'v Value<'a>> {
    at.map(|at| &record.fields.entries()[at].1).or_else(|| record.fields.at(path.as_ref()?))
}

pub fn number(record: &Record, cell: &Value) -> Result<Option<f64>, Reject> {
    match record.number(cell)? {
        Some(number) if number.abs() > LARGEST_VALUE => {
            Err(Reject::new(RejectReason::BadValue, format!("{number:e} is beyond the limit of {LARGEST_VALUE:e}")))
        }
        number => Ok(number),
    }
}

/// Another measurement, such as a voltage, and unlike a register's code, such as 1.8.0.
fn is_fraction(text: &str) -> bool {
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    text.split_once(['.', ',']).is_some_and(|(whole, fraction)| digits(whole) && digits(fraction))
}

fn missing(setting: &str, named: &Option<String>, usual: &[&str], layout: &Layout) -> Reject {
    let present = layout.names[..layout.names.len().min(20)].join(", ");
    let detail = match named {
        Some(path) => format!("no value at `{path}`, which {setting} names; the record has: {present}"),
        None => format!("no single value with a usual name such as {}; set {setting} to one of: {present}", usual[0]),
    };
    Reject::new(RejectReason::MissingField, detail)
}
