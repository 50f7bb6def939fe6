//! How many events each pane of the open windows has. The kinds hold the events themselves.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Contents, Pane, WindowIx};
use crate::model::Time;

/// Counts the events that a stream has taken in. It tells a checkpoint which are new.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Arrival(pub u64);

#[derive(Clone, Debug, PartialEq)]
pub struct Arrived<Body> {
    pub arrival: Arrival,
    pub time: Time,
    pub body: Body,
}

#[derive(Default)]
pub struct Panes {
    panes: BTreeMap<Pane, Filling>,
    contents: Contents,
}

struct Filling {
    contents: Contents,
    newest: Time,
    /// The events that have come since a window last closed.
    unseen: usize,
}

impl Panes {
    pub fn has(&self, pane: Pane) -> bool {
        self.is_latest(pane) || self.panes.contains_key(&pane)
    }

    /// As that of most events is.
    fn is_latest(&self, pane: Pane) -> bool {
        self.panes.last_key_value().is_some_and(|(&latest, _)| latest == pane)
    }

    /// The windows of a new pane that hold none of the events so far. The last is before the first if there are none.
    pub fn windows_opened_by(&self, pane: Pane) -> Pane {
        let (before, after) = (self.panes.range(..pane).next_back(), self.panes.range(pane..).next());
        Pane {
            first: before.map_or(pane.first, |(before, _)| pane.first.max(before.last.next())),
            last: after.map_or(pane.last, |(after, _)| pane.last.min(after.first.previous())),
        }
    }

    pub fn add(&mut self, pane: Pane, time: Time, contents: Contents, is_unseen: bool) {
        let filling = match self.panes.last_entry().filter(|latest| *latest.key() == pane) {
            Some(latest) => latest.into_mut(),
            None => self.panes.entry(pane).or_insert(Filling { contents: Contents::NONE, newest: time, unseen: 0 }),
        };
        (filling.contents, self.contents) = (filling.contents + contents, self.contents + contents);
        (filling.newest, filling.unseen) = (filling.newest.max(time), filling.unseen + usize::from(is_unseen));
    }

    /// Whether events have come for a window before this one since a window last closed.
    pub fn has_unseen_before(&self, window: WindowIx) -> bool {
        self.panes.iter().any(|(pane, filling)| pane.first < window && filling.unseen > 0)
    }

    pub fn count(&self) -> usize {
        self.panes.len()
    }

    pub fn contents(&self) -> Contents {
        self.contents
    }

    pub fn oldest(&self) -> Option<Pane> {
        self.panes.keys().next().copied()
    }

    pub fn newest_time(&self) -> Option<Time> {
        Some(self.panes.values().next_back()?.newest)
    }

    /// Drops the panes that no later window holds. It returns how many events have missed an earlier window.
    pub fn close(&mut self, window: WindowIx) -> usize {
        let mut delayed = 0;
        self.panes.retain(|pane, filling| {
            delayed += std::mem::take(&mut filling.unseen) * usize::from(pane.first < window);
            if pane.last <= window {
                self.contents = self.contents - filling.contents;
            }
            pane.last > window
        });
        delayed
    }
}
