//! Telling records apart by the fields that they have, and by those fields' values.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value as Json;

use crate::model::Value;

/// The `when` of a layout. All its parts must hold.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Condition {
    has: Vec<String>,
    any: Vec<String>,
    lacks: Vec<String>,
    is: Filter,
    /// Whether the record has no fields but those of `has` and `any`. In a table, the others are there as nulls.
    nothing_else: bool,
    /// Whether the record is a row of a table.
    pub(super) table: bool,
}

impl Condition {
    /// A record that meets it has one of these paths.
    pub(super) fn telling_names(&self) -> &[String] {
        if self.any.is_empty() { self.has.get(..1).unwrap_or_default() } else { &self.any }
    }

    pub(super) fn holds(&self, fields: &Value) -> bool {
        let has = |path: &String| is_present(fields, path);
        let is_listed = |name: &str| self.has.iter().chain(&self.any).any(|listed| Value::same_name(name, listed));
        self.has.iter().all(has)
            && (self.any.is_empty() || self.any.iter().any(has))
            && !self.lacks.iter().any(has)
            && self.is.holds(|path| fields.at(path))
            && (!self.nothing_else
                || fields.entries().iter().all(|(name, it)| matches!(it, Value::Null) || is_listed(name)))
    }
}

/// The first item of a list speaks for all.
fn is_present(value: &Value, path: &str) -> bool {
    match value.try_open() {
        Some(Value::List(items)) => items.first().is_some_and(|item| is_present(item, path)),
        Some(object @ Value::Object(_)) => {
            let inside = |(first, rest)| object.get(first).is_some_and(|inner| is_present(inner, rest));
            object.get(path).is_some() || path.split_once('.').is_some_and(inside)
        }
        _ => false,
    }
}

/// Fields, each with the values that it may have. ASCII case does not matter.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "BTreeMap<String, Json>")]
pub struct Filter(Vec<(String, Vec<Wanted>)>);

#[derive(Clone, Debug)]
enum Wanted {
    Whole(String),
    Start(String),
}

impl Wanted {
    fn whole(value: &Json) -> String {
        value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned())
    }

    fn any_is(all: &[Self], found: Option<&Value>) -> bool {
        let found = found.map(Value::to_text).unwrap_or_default();
        all.iter().any(|wanted| wanted.is(found.trim()))
    }

    fn is(&self, found: &str) -> bool {
        match self {
            Self::Whole(text) => found.eq_ignore_ascii_case(text),
            Self::Start(start) => found.get(..start.len()).is_some_and(|found| found.eq_ignore_ascii_case(start)),
        }
    }
}

/// As layouts write it: a value that ends in `*` stands for all that begin so.
impl From<BTreeMap<String, Json>> for Filter {
    fn from(fields: BTreeMap<String, Json>) -> Self {
        let wanted = |value: &Json| match Wanted::whole(value) {
            text if text.ends_with('*') => Wanted::Start(text[..text.len() - 1].to_owned()),
            text => Wanted::Whole(text),
        };
        let all = |values: Json| {
            values.as_array().map_or(std::slice::from_ref(&values), Vec::as_slice).iter().map(wanted).collect()
        };
        Self(fields.into_iter().map(|(path, values)| (path, all(values))).collect())
    }
}

impl Filter {
    /// As `source.filter` has it: each value stands for itself.
    pub fn exactly(fields: &BTreeMap<String, Vec<Json>>) -> Self {
        let all = |values: &Vec<Json>| values.iter().map(Wanted::whole).map(Wanted::Whole).collect();
        Self(fields.iter().map(|(path, values)| (path.clone(), all(values))).collect())
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(path, _)| path.as_str())
    }

    /// Whether each field has one of its values, which is so if there are no fields.
    pub(crate) fn holds<'v>(&self, find: impl Fn(&str) -> Option<&'v Value<'v>>) -> bool {
        self.0.iter().all(|(path, wanted)| Wanted::any_is(wanted, find(path)))
    }

    /// Like [`Filter::holds`], but a field that is not found has no say.
    pub(crate) fn may_hold<'v>(&self, find: impl Fn(&str) -> Option<&'v Value<'v>>) -> bool {
        self.0.iter().all(|(path, wanted)| find(path).is_none_or(|found| Wanted::any_is(wanted, Some(found))))
    }

    /// Like [`Filter::holds`], but one without fields picks nothing.
    pub(crate) fn picks<'v>(&self, find: impl Fn(&str) -> Option<&'v Value<'v>>) -> bool {
        !self.0.is_empty() && self.holds(find)
    }
}
