//! The events that a limit kept out, counted until their windows have closed.

use serde::{Deserialize, Serialize};

use crate::window::{Pane, WindowIx};

/// A checkpoint lists them. Events of further panes count with a neighbour's.
const MOST_PANES: usize = 2_000;

/// What an event would have exceeded. It prints as its setting.
#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
pub enum Limit {
    #[display("window.max_memory")]
    Memory,
    #[display("window.max_groups")]
    Groups,
}

/// Oldest pane first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Excess(Vec<(Pane, u64)>);

impl Excess {
    pub fn add(&mut self, pane: Pane) {
        match self.0.binary_search_by_key(&pane, |&(pane, _)| pane) {
            Ok(at) => self.0[at].1 += 1,
            Err(at) if self.0.len() < MOST_PANES => self.0.insert(at, (pane, 1)),
            Err(at) => {
                let (wider, events) = &mut self.0[at.saturating_sub(1)];
                *wider = Pane { first: wider.first.min(pane.first), last: wider.last.max(pane.last) };
                *events += 1;
            }
        }
    }

    pub fn within(&self, window: WindowIx) -> u64 {
        self.0.iter().filter(|(pane, _)| (pane.first..=pane.last).contains(&window)).map(|(_, events)| events).sum()
    }

    pub fn forget_before(&mut self, open: WindowIx) {
        self.0.retain(|(pane, _)| pane.last >= open);
    }
}
