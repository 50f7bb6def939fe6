//! What posts and records share: one event is one row, with an id and a set of feature values.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use super::rows::{COPIES_WHEN_WRITTEN, LONGEST_EXAMPLE, bytes_of_kept, bytes_of_text, set_patterns};
use super::{Added, Admission, Costs, Description, EventBody, Gathered, Index, Row, Rows, Run};
use crate::matrix::{Fingerprint, Ix, Patterns, RowIx, SlidingMatrix, Terms};
use crate::model::{Kept, Reason, Span, Text, Time};
use crate::window::{Arrival, Contents, Held, Pane, Panes, Place, Window, WindowDefaults};

pub const WINDOW: WindowDefaults = WindowDefaults {
    size: Span::from_micros(30 * Span::MINUTE.micros()),
    slide: Span::from_micros(5 * Span::MINUTE.micros()),
    lateness: Span::MINUTE,
    from_rate: true,
    max_late: 0.5,
};
pub const COSTS: Costs = Costs {
    held: Contents { events: 250, rows: 0, values: 10, columns: 200, bytes: 1 },
    closing: Contents { events: 0, rows: 250, values: 24, columns: 180, bytes: 0 },
};
const BYTES_OF_A_CONTEST: usize = 450;
const SHORT_TEXT: usize = 150;
const COPIES_OF_AN_EXAMPLE: usize = 3;
const LABEL_FEATURES: usize = 4;
const EXAMPLES: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    /// Made up on admission when the record has none.
    pub id: Option<Text>,
    pub terms: Terms,
    pub text: Option<Text>,
    pub kept: Kept,
}

impl EventBody for Item {
    fn heap_bytes(&self) -> usize {
        let texts = self.id.iter().chain(&self.text).map(bytes_of_text);
        self.terms.as_bytes().len() + texts.sum::<usize>() + bytes_of_kept(&self.kept)
    }

    fn prefetch(&self) {
        self.terms.prefetch();
    }

    fn outline(&self) -> String {
        format!("{}: {}", self.id.as_deref().unwrap_or("no id"), self.terms.names().collect::<Vec<_>>().join(", "))
    }
}

impl Item {
    fn admitted_id(&self) -> &Text {
        self.id.as_ref().expect("admission gives every item an id")
    }
}

/// Of two items with one id, the one with the lesser rank stands.
fn rank(event: &Held<Item>) -> impl Ord {
    (event.time, &event.body.terms, &event.body.text, &event.body.kept)
}

#[derive(Default)]
pub struct ItemIndex {
    matrix: SlidingMatrix<Pane>,
    /// The ids that one pane holds, which is nearly all of them.
    unique: HashMap<Fingerprint, Arrival>,
    /// The ids that several panes hold. The oldest stands until its pane leaves.
    contested: HashMap<Text, BTreeMap<Pane, usize>>,
    /// Items that a lesser one of their own pane has replaced.
    beaten: BTreeSet<Place>,
}

impl Index<Item> for ItemIndex {
    fn new(_: Run) -> Self {
        Self::default()
    }

    fn added_by(&self, _: Time, item: &Item) -> Added {
        let (values, written) =
            (item.terms.weight(), item.id.as_ref().map_or(0, bytes_of_text) + bytes_of_kept(&item.kept));
        // Where clusters are small, every row is an example. The cost of a row covers a short one.
        let example = item.text.as_ref().map_or(0, |text| text.len().min(LONGEST_EXAMPLE).saturating_sub(SHORT_TEXT));
        let bytes = item.heap_bytes() + COPIES_WHEN_WRITTEN * written + COPIES_OF_AN_EXAMPLE * example;
        Added {
            own: Contents { events: 1, rows: 1, values, columns: 0, bytes },
            shared: Contents { columns: values, ..Contents::NONE },
        }
    }

    fn shared(&self) -> Contents {
        Contents { columns: self.matrix.columns(), bytes: BYTES_OF_A_CONTEST * self.contested.len(), ..Contents::NONE }
    }
}

impl ItemIndex {
    pub fn admit(&mut self, panes: &Panes<Item>, place: Place, event: &mut Held<Item>) -> Admission {
        if event.body.id.is_none() {
            event.body.id = Some(self.made_up_id(event));
        }
        let id = event.body.admitted_id();
        let fingerprint = Fingerprint::of(id);
        let admission = match self.unique.insert(fingerprint, event.arrival) {
            None if !self.contested.contains_key(id) => Admission::New,
            earlier => {
                self.unique.remove(&fingerprint);
                self.contest(earlier.and_then(|earlier| panes.place_of(earlier)), panes, place, event)
            }
        };
        if admission != Admission::Repeat {
            self.matrix.push(place.pane, &event.body.terms);
        }
        admission
    }

    fn contest(&mut self, earlier: Option<Place>, panes: &Panes<Item>, place: Place, event: &Held<Item>) -> Admission {
        let holders = self.contested.entry(event.body.admitted_id().clone()).or_default();
        holders.extend(earlier.map(|earlier| (earlier.pane, earlier.at)));
        if let Some(&at) = holders.get(&place.pane) {
            let twin = Place { at, ..place };
            if rank(panes.get(twin)) <= rank(event) {
                return Admission::Repeat;
            }
            self.beaten.insert(twin);
        }
        let mut neighbours =
            holders.range(..place.pane).next_back().into_iter().chain(holders.range(place.pane..).next());
        let meets_a_twin = neighbours.any(|(pane, _)| pane.shares_a_window_with(place.pane));
        holders.insert(place.pane, place.at);
        if meets_a_twin { Admission::Rival } else { Admission::New }
    }

    /// A hash of the content, and which occurrence of that content this is.
    fn made_up_id(&self, event: &Held<Item>) -> Text {
        let mut hasher = Xxh3Default::new();
        hasher.update(&event.time.micros().to_le_bytes());
        hasher.update(event.body.text.as_ref().map_or(event.body.terms.as_bytes(), |text| text.as_bytes()));
        event.body.kept.0.iter().flat_map(|pairs| pairs.iter()).for_each(|(_, value)| hasher.update(value.as_bytes()));
        let hash = hasher.digest();
        let id = |occurrence: u64| format!("{hash:016x}-{occurrence}");
        let taken = |occurrence| {
            let id = id(occurrence);
            self.unique.contains_key(&Fingerprint::of(&id)) || self.contested.contains_key(&*id)
        };
        // Occurrences share a pane and leave no gaps, so the first free one can be bisected for.
        let (mut last_taken, mut free) = (0, 1);
        while taken(free) {
            (last_taken, free) = (free, 2 * free);
        }
        while free - last_taken > 1 {
            let middle = last_taken.midpoint(free);
            if taken(middle) { last_taken = middle } else { free = middle }
        }
        id(free).into()
    }

    pub fn expire(&mut self, pane: Pane, events: &[Held<Item>]) {
        if self.matrix.holds_only(pane) {
            *self = Self::default();
            return;
        }
        self.matrix.expire(pane);
        self.beaten.retain(|place| place.pane != pane);
        for id in events.iter().map(|event| event.body.admitted_id()) {
            if let Some(holders) = self.contested.get_mut(id) {
                holders.remove(&pane);
                if holders.is_empty() {
                    self.contested.remove(id);
                }
            } else {
                self.unique.remove(&Fingerprint::of(id));
            }
        }
        // The room that a flood took must not stay taken.
        self.unique.shrink_to(2 * self.unique.len());
        self.contested.shrink_to(2 * self.contested.len());
    }

    fn stands(&self, place: Place, id: &Text) -> bool {
        let oldest = self.contested.get(id).and_then(|holders| holders.keys().next());
        oldest.is_none_or(|&pane| pane == place.pane) && !self.beaten.contains(&place)
    }

    /// The window's rows by time and id. With `collapse`, identical rows share a pattern.
    pub fn rows(&self, panes: &Panes<Item>, window: Window, collapse: bool) -> Rows {
        let mut standing = Vec::with_capacity(panes.within(window.index).map(|(_, events)| events.len()).sum());
        for (pane, events) in panes.within(window.index) {
            let placed = events.iter().enumerate().map(|(at, event)| (Place { pane, at }, event));
            standing.extend(placed.filter(|(place, event)| self.stands(*place, event.body.admitted_id())));
        }
        standing.sort_by_key(|(_, event)| (event.time, event.body.admitted_id()));

        let has_features = |event: &Held<Item>| !event.body.terms.as_bytes().is_empty();
        let patterns = || {
            let featured = standing.iter().filter(|(_, event)| has_features(event));
            let (matrix, features) =
                self.matrix.freeze(&featured.map(|(place, _)| (place.pane, place.at)).collect::<Vec<_>>());
            Patterns::of_rows(matrix, features, collapse)
        };
        let row = |(_, event): &(Place, &Held<Item>)| Row {
            id: event.body.admitted_id().clone(),
            time: event.time,
            // Which pattern is filled in below.
            pattern: has_features(event).then(RowIx::default).ok_or(Reason::NoFeatures),
            text: event.body.text.clone(),
            kept: event.body.kept.clone(),
            series: None,
        };
        let ((patterns, pattern_of), mut rows) = rayon::join(patterns, || standing.iter().map(row).collect::<Vec<_>>());
        set_patterns(&mut rows, pattern_of);
        Rows { rows, patterns, steps: Vec::new() }
    }
}

/// Names a cluster after its best features, and shows its best rows that differ: their text, or else their ids.
pub fn describe(rows: &Rows, cluster: &Gathered) -> Description {
    let names = cluster.defining.iter().map(|defining| &*rows.patterns.features[defining.column.index()].name);
    let mut shown: Vec<&Row> = Vec::new();
    for row in cluster.members.iter().map(|&member| &rows.rows[member]) {
        if shown.len() < EXAMPLES && shown.iter().all(|other| other.pattern != row.pattern) {
            shown.push(row);
        }
    }
    Description {
        label: names.take(LABEL_FEATURES).collect::<Vec<_>>().join(", ").into(),
        examples: shown.iter().map(|row| row.text.as_ref().unwrap_or(&row.id).clone()).collect(),
        ..Description::default()
    }
}
