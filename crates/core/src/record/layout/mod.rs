//! Layouts: what is known of a source's records, as data. `docs/reference/layouts.md` describes their files.

mod catalogue;
mod condition;
mod pick;

use std::collections::BTreeMap;

pub use catalogue::{Layouts, Match};
pub use condition::{Condition, Filter};
pub use pick::Pick;
use serde::{Deserialize, Serialize};

use super::spelling::{DateOrder, Decimal};
use crate::model::{KindName, StatedUnit, named_enum};

named_enum! {
    /// The edge of its interval that a reading is stamped with.
    pub enum Edge { Start = "start", End = "end" }
}

/// How to recognise the records of one source, and where their fields are. A setting overrules any part of it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Layout {
    /// That of its file.
    #[serde(skip)]
    pub name: String,
    pub(crate) description: String,
    /// It serves all kinds when absent.
    kind: Option<KindName>,
    when: Condition,
    /// The path to the records inside such a message.
    pub(crate) records: Option<String>,
    /// The path to further records inside such a record, as replies are.
    pub(crate) more_records: Option<String>,
    /// Such records hold nothing to cluster.
    pub(crate) skip: Filter,
    notice: Vec<NoticeRule>,
    #[doc(hidden)]
    pub rows: Option<MarkedRows>,
    pub(crate) fields: FieldSettings,
    pub(crate) source: SourceFacts,
    pub(crate) posts: PostFacts,
    pub(crate) meters: MeterFacts,
}

/// The `[fields]` section of the settings, and of a layout.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FieldSettings {
    pub id: Option<Pick>,
    pub time: Option<Pick>,
    /// The date, where `time` is only a time of day.
    pub date: Option<Pick>,
    pub text: Option<Pick>,
    /// What a post means, as a list of numbers. It changes how all posts are clustered, so no layout may name it.
    pub vector: Option<Pick>,
    pub value: Option<Pick>,
    /// What a meter has sent out. It is taken from the value.
    pub export: Option<Pick>,
    /// The field whose text states a reading's unit.
    pub unit: Option<Pick>,
    /// The columns that are each a meter or a ticker.
    pub columns: Option<Vec<String>>,
}

/// A message of the source that holds no record.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoticeRule {
    when: Condition,
    /// The id of the post that it says is deleted, or that post itself.
    pub deletes: Option<Pick>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourceFacts {
    pub dates: Option<DateOrder>,
    pub decimal: Option<Decimal>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PostFacts {
    pub html: bool,
    /// What the source writes in a text, and what that stands for.
    pub replace: BTreeMap<String, String>,
    /// The field with the post that this one passes on.
    pub original: Option<String>,
    /// The list in which a message has the posts that its own refer to.
    pub included: Option<String>,
    /// The field within whose values the ids are unique, if they are not so throughout.
    pub ids_within: Option<String>,
    /// What stands in the place of a removed text. It counts in posts of any source, which are often copied from it.
    pub placeholders: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MeterFacts {
    pub unit: Option<StatedUnit>,
    pub stamp: Option<Edge>,
    pub cumulative: Option<bool>,
    pub on_change: Option<bool>,
    /// The rows that tell of export.
    pub export: Filter,
}

/// A table without a header, in which the first cell of each row marks what the row is.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MarkedRows {
    /// The cells that such a file begins with.
    pub first: Vec<String>,
    #[serde(default)]
    pub skip: Vec<String>,
    /// Its cells are fields of all the rows of data below it.
    pub heading: MarkedRow,
    pub data: MarkedRow,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MarkedRow {
    pub mark: String,
    /// A cell with an empty name is left out, and so are those after the last name.
    pub columns: Vec<String>,
    /// After the columns comes a cell for each interval of the day. This column of the heading has their length.
    pub slot_minutes: Option<String>,
}

impl Layout {
    /// Reads the text of a layout's file.
    pub fn parse(name: &str, text: &str) -> Result<Self, String> {
        let layout: Self = toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("line {}: {}", before.matches('\n').count() + 1, error.message())
        })?;
        if layout.conditions().any(|when| when.telling_names().is_empty()) {
            return Err("each `when` needs `has` or `any`, or it would take all records".to_owned());
        }
        if layout.fields.vector.is_some() {
            return Err("`fields.vector` belongs in the settings, and not in a layout".to_owned());
        }
        Ok(Self { name: name.to_owned(), ..layout })
    }

    pub(crate) fn is_only_for_tables(&self) -> bool {
        self.when.table
    }

    fn conditions(&self) -> impl Iterator<Item = &Condition> {
        std::iter::once(&self.when).chain(self.notice.iter().map(|notice| &notice.when))
    }
}
