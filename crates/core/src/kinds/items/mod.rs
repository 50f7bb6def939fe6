//! What posts and records share: one event is one row, with an id and a set of feature values.

mod held;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

pub use self::held::HeldItems;
use super::rows::{bytes_of_pairs, bytes_of_text};
use super::{Costs, Description, EventBody, Gathered, Revised, Revision, Row, Rows};
use crate::matrix::{Embedding, Ix, Terms};
use crate::model::{Kept, Span, Text};
use crate::tables::HistoryRow;
use crate::window::{Arrived, Contents, WindowDefaults};

pub const WINDOW: WindowDefaults = WindowDefaults {
    size: Span::from_micros(30 * Span::MINUTE.micros()),
    slide: Span::from_micros(5 * Span::MINUTE.micros()),
    lateness: Span::MINUTE,
    from_rate: true,
    max_late: 0.5,
};
pub const COSTS: Costs = Costs {
    held: Contents { events: 170, rows: 0, values: 10, columns: 120, bytes: 1 },
    closing: Contents { events: 0, rows: 250, values: 22, columns: 130, bytes: 0 },
};
const LABEL_FEATURES: usize = 4;
const EXAMPLES: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    /// Made up on admission when the record has none.
    pub id: Option<Text>,
    pub terms: Terms,
    pub text: Option<String>,
    pub kept: Kept,
    /// From `fields.vector`.
    pub vector: Option<Embedding>,
}

impl EventBody for Item {
    type Columns = ItemColumns;

    fn push_to(self, columns: &mut ItemColumns) {
        if self.vector.is_some() {
            columns.vectors.resize(columns.ids.len(), None);
            columns.vectors.push(self.vector);
        }
        columns.ids.push(self.id);
        columns.terms.push(self.terms);
        columns.texts.push(self.text);
        columns.kept.push(self.kept);
    }

    fn all_of(ItemColumns { ids, terms, texts, kept, vectors }: ItemColumns) -> impl Iterator<Item = Self> {
        let columns = itertools::izip!(ids, terms, texts, kept, vectors.into_iter().chain(std::iter::repeat(None)));
        columns.map(|(id, terms, text, kept, vector)| Self { id, terms, text, kept, vector })
    }

    fn heap_bytes(&self) -> usize {
        let texts = self.id.iter().map(bytes_of_text).chain(self.text.iter().map(String::capacity));
        let vector = self.vector.as_ref().map_or(0, Embedding::bytes);
        self.terms.len() + texts.sum::<usize>() + bytes_of_pairs(self.kept.pairs()) + vector
    }

    fn prefetch(&self) {
        self.terms.prefetch();
    }

    fn id(&self) -> Option<&Text> {
        self.id.as_ref()
    }

    fn kept(&self) -> &Kept {
        &self.kept
    }

    fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    fn as_item(&self) -> Option<&Item> {
        Some(self)
    }

    fn outline(&self) -> String {
        format!("{}: {}", self.id.as_deref().unwrap_or("no id"), self.terms.names().collect::<Vec<_>>().join(", "))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct ItemColumns {
    ids: Vec<Option<Text>>,
    terms: Vec<Terms>,
    texts: Vec<Option<String>>,
    kept: Vec<Kept>,
    /// It ends with the last item that has one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    vectors: Vec<Option<Embedding>>,
}

/// Gives history the items that wait for the next window, without a cluster.
pub fn revise(group: &Text, revision: Revision<Item>, revised: &mut Revised) {
    let mut known = HashSet::default();
    for Arrived { time, body: Item { id, text, kept, .. }, .. } in revision.delayed {
        let new = id.filter(|id| known.insert(id.clone()));
        let row =
            new.map(|id| HistoryRow { text: text.map(Text::from), ..HistoryRow::late(group.clone(), id, time, kept) });
        revised.rows.extend(row);
    }
}

/// Names a cluster after its best features, and shows its best rows that differ: their text, or else their ids.
pub fn describe(rows: &Rows, cluster: &Gathered) -> Description {
    let names = cluster.defining.iter().map(|defining| rows.patterns.features.name(defining.column.index()));
    let mut shown: Vec<Row> = Vec::new();
    for row in cluster.members.iter().map(|&member| rows.get(member)) {
        if shown.len() < EXAMPLES && shown.iter().all(|other| other.pattern != row.pattern) {
            shown.push(row);
        }
    }
    Description {
        label: names.take(LABEL_FEATURES).collect::<Vec<_>>().join(", ").into(),
        examples: shown.iter().map(|row| row.text().unwrap_or(row.id().into()).into()).collect(),
        ..Description::default()
    }
}
