//! Where a record has a field that fitstream needs.

use std::borrow::Cow;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::model::Value;
use crate::record::Record;

/// One field, or several that make one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "must be a field's name, a list of names, { first = [names] } or { template = \"{a}/{b}\" }"
)]
pub enum Pick {
    /// A name or a dotted path.
    Path(String),
    /// Texts are joined, and numbers added.
    All(Vec<String>),
    /// The first that the record has.
    First { first: Vec<String> },
    /// A text in which each `{path}` stands for that field.
    Template { template: String },
}

impl From<&str> for Pick {
    fn from(path: &str) -> Self {
        Self::Path(path.to_owned())
    }
}

impl fmt::Display for Pick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.paths().join(if matches!(self, Self::First { .. }) { "` or `" } else { "`, `" }))
    }
}

impl Pick {
    /// Every path that it may read.
    pub fn paths(&self) -> Vec<&str> {
        match self {
            Self::Path(path) => std::iter::once(&**path).chain(listed(path)).collect(),
            Self::All(paths) | Self::First { first: paths } => paths.iter().map(String::as_str).collect(),
            Self::Template { template } => pieces(template).filter_map(|(_, path)| path).collect(),
        }
    }

    pub(crate) fn path(&self) -> Option<&str> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }

    /// The paths that it reads in a record which `has` some.
    pub(crate) fn chosen(&self, has: impl Fn(&str) -> bool) -> Vec<&str> {
        match self {
            Self::Path(path) if has(path) || !path.contains(',') => vec![path],
            Self::Path(path) => listed(path).collect(),
            Self::First { first } => first.iter().map(String::as_str).find(|path| has(path)).into_iter().collect(),
            Self::All(_) | Self::Template { .. } => self.paths(),
        }
    }

    /// The field, if it picks just one.
    #[inline]
    pub(crate) fn one<'a>(&self, record: &Record<'a>) -> Option<&'a Value<'a>> {
        match self {
            Self::Path(path) => record.at(path),
            Self::First { first } => first.iter().find_map(|path| record.at(path)),
            Self::All(paths) if paths.len() == 1 => record.at(&paths[0]),
            Self::All(_) | Self::Template { .. } => None,
        }
    }

    /// The fields that the record has.
    pub(crate) fn parts<'a>(&self, record: &Record<'a>) -> impl Iterator<Item = &'a Value<'a>> {
        self.chosen(|path| record.at(path).is_some()).into_iter().filter_map(|path| record.at(path))
    }

    /// The field, or the text that its fields make. It needs them all.
    #[inline]
    pub(crate) fn find<'a>(&self, record: &Record<'a>) -> Option<Cow<'a, Value<'a>>> {
        self.one(record).map(Cow::Borrowed).or_else(|| Some(Cow::Owned(Value::Text(self.joined(record)?.into()))))
    }

    fn joined(&self, record: &Record) -> Option<String> {
        let text = |path| record.at(path).map(Value::to_text);
        if let Self::Template { template } = self {
            let filled =
                |(literal, path): (&str, Option<_>)| Some(format!("{literal}{}", path.map_or(Some("".into()), text)?));
            return pieces(template).map(filled).collect();
        }
        let parts: Vec<_> = self.chosen(|_| false).into_iter().map(text).collect::<Option<_>>()?;
        (!parts.is_empty()).then(|| parts.iter().map(|part| part.trim()).join(" "))
    }
}

/// `--set fields.text=title,body` names two fields, unless one has that very name.
fn listed(path: &str) -> impl Iterator<Item = &str> {
    path.split(',').map(str::trim).filter(move |part| part.len() < path.len())
}

/// Each literal text of a template, with the path that follows it.
fn pieces(template: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    template.split_inclusive('}').map(|piece| match piece.strip_suffix('}').and_then(|open| open.rsplit_once('{')) {
        Some((literal, path)) => (literal, Some(path)),
        None => (piece, None),
    })
}
