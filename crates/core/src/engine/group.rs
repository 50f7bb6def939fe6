//! One value of `group_by`: its events, what it remembers, and the memory that both take.

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::EngineSettings;
use crate::kinds::{Added, Held, Kind};
use crate::model::{Span, Text, Time};
use crate::track::{Past, stories};
use crate::window::{Arrival, Contents, Panes, Window};

/// The smallest maps and lists of a group with events, and its rows in a snapshot.
const BYTES_OF_A_GROUP: usize = 3_400;
const BYTES_OF_A_PANE: usize = 800;
/// A report reads a window's members as rows, and holds up to three copies of them.
const FOR_REPORTS: Contents = Contents { rows: 1_500, values: 50, ..Contents::NONE };
/// What is remembered is packed as it is written, and the packed bytes may take as much again while they grow.
const COPIES_OF_A_MEMORY: usize = 2;

/// What a group remembers of its closed windows. It changes when one closes, or history is revised.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory<Carry, Clusters = Past> {
    pub last_end: Option<Time>,
    /// The first event that the last window did not see.
    pub unseen_from: Arrival,
    pub past: Clusters,
    pub carry: Carry,
}

/// An estimate in bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Need {
    /// For as long as the events are held, or their window is written.
    pub held: usize,
    /// While the group is clustered. Groups take turns, so only the largest of these counts.
    pub closing: usize,
}

#[derive(SmartDefault)]
pub(super) struct Group<K: Kind> {
    pub panes: Panes,
    pub held: K::Held,
    pub memory: Memory<K::Carry>,
    pub need: Need,
    /// The part of the need that outlives the events.
    pub remembered: usize,
}

impl<K: Kind> Group<K> {
    pub fn is_silent(&self) -> bool {
        self.panes.oldest().is_none()
    }

    /// What the group needs, at most, once it holds one more event, which may open a pane.
    pub fn need_with(&self, kind: &K, settings: &EngineSettings, key: &Text, event: Option<(Added, bool)>) -> Need {
        let (added, opens_a_pane) = event.unwrap_or_default();
        let (panes, costs) = (self.panes.count() + usize::from(opens_a_pane), kind.costs());
        let contents = self.panes.contents() + self.held.shared() + added.own + added.shared;
        let frame = size_of::<Self>() + panes.min(1) * BYTES_OF_A_GROUP + panes * BYTES_OF_A_PANE;
        // Each row of the tables but `members` has a copy of the key.
        let keys = key.len() * (8 + 2 * contents.columns);
        let reports = if settings.makes_reports { contents.cost(FOR_REPORTS) } else { 0 };
        Need {
            held: frame + keys + reports + contents.cost(costs.held) + self.remembered,
            closing: contents.cost(costs.closing) + kind.method().clusterer.workspace(contents.rows, contents.columns),
        }
    }

    /// After a long silence, no cluster goes on. Stories are remembered for longer.
    pub fn forget_the_distant(&mut self, kind: &K, settings: &EngineSettings, key: &Text, window: Window) {
        let (size, Memory { last_end, past, .. }) = (window.end - window.start, &mut self.memory);
        let is_older_than = |span: Span| last_end.is_some_and(|end| end < window.start - span);
        if is_older_than(if K::HAS_STORIES { stories::memory(size) } else { kind.memory().max(size) }) {
            self.memory = Memory::default();
        } else if K::HAS_STORIES && is_older_than(size) && !past.rows.is_empty() {
            *past = Past { remembered: std::mem::take(&mut past.remembered), ..Past::default() };
        } else {
            return;
        }
        self.weigh(kind, settings, key);
    }

    /// Call it when the memory has changed, or events have left.
    pub fn weigh(&mut self, kind: &K, settings: &EngineSettings, key: &Text) {
        let Memory { past, carry, .. } = &self.memory;
        self.remembered = COPIES_OF_A_MEMORY * (past.bytes() + kind.bytes_of(carry));
        self.need = self.need_with(kind, settings, key, None);
    }
}
