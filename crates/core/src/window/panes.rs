//! The events of the windows that are still open.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Contents, Pane, WindowIx};
use crate::model::Time;

/// Counts the events that a stream has taken in. It tells a checkpoint which are new.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Arrival(pub u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Held<Body> {
    pub arrival: Arrival,
    pub time: Time,
    pub body: Body,
}

/// Where an event is held. It stays there until its pane leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub pane: Pane,
    pub at: usize,
}

/// Events by pane, and within a pane in order of arrival.
pub struct Panes<Body> {
    panes: BTreeMap<Pane, Filling<Body>>,
    contents: Contents,
}

struct Filling<Body> {
    events: Vec<Held<Body>>,
    contents: Contents,
}

impl<Body> Default for Panes<Body> {
    fn default() -> Self {
        Self { panes: BTreeMap::new(), contents: Contents::NONE }
    }
}

impl<Body> Panes<Body> {
    pub fn get(&self, place: Place) -> &Held<Body> {
        &self.panes[&place.pane].events[place.at]
    }

    /// Where a held event is. Recent ones are found soonest.
    pub fn place_of(&self, arrival: Arrival) -> Option<Place> {
        let place_in = |(&pane, Filling { events, .. }): (&Pane, &Filling<Body>)| {
            let may_hold = (events.first()?.arrival..=events.last()?.arrival).contains(&arrival);
            let at = may_hold.then(|| events.binary_search_by_key(&arrival, |event| event.arrival).ok())??;
            Some(Place { pane, at })
        };
        self.panes.iter().rev().find_map(place_in)
    }

    /// Where the next event of `pane` will go.
    pub fn next_place(&self, pane: Pane) -> Place {
        Place { pane, at: self.panes.get(&pane).map_or(0, |filling| filling.events.len()) }
    }

    /// The windows of a new pane that hold none of the events so far. The last is before the first if there are none.
    pub fn windows_opened_by(&self, pane: Pane) -> Pane {
        let (before, after) = (self.panes.range(..pane).next_back(), self.panes.range(pane..).next());
        Pane {
            first: before.map_or(pane.first, |(before, _)| pane.first.max(before.last.next())),
            last: after.map_or(pane.last, |(after, _)| pane.last.min(after.first.previous())),
        }
    }

    pub fn push(&mut self, pane: Pane, event: Held<Body>, contents: Contents) {
        let filling = self.panes.entry(pane).or_insert(Filling { events: Vec::new(), contents: Contents::NONE });
        filling.events.push(event);
        (filling.contents, self.contents) = (filling.contents + contents, self.contents + contents);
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
        self.panes.values().next_back()?.events.iter().map(|event| event.time).max()
    }

    /// The panes of the window that is closing, oldest first. Earlier panes have left already.
    pub fn within(&self, window: WindowIx) -> impl Iterator<Item = (Pane, &[Held<Body>])> {
        self.since(Arrival::default()).take_while(move |(pane, _)| pane.first <= window)
    }

    /// The events of each pane that arrived at or after `from`.
    pub fn since(&self, from: Arrival) -> impl Iterator<Item = (Pane, &[Held<Body>])> {
        self.panes.iter().map(move |(&pane, Filling { events, .. })| {
            (pane, &events[events.partition_point(|event| event.arrival < from)..])
        })
    }

    /// Takes out the oldest pane, if no window after `closed` holds it.
    pub fn take_expired(&mut self, closed: WindowIx) -> Option<(Pane, Vec<Held<Body>>)> {
        let (pane, filling) = self.panes.first_entry().filter(|oldest| oldest.key().last <= closed)?.remove_entry();
        self.contents = self.contents - filling.contents;
        Some((pane, filling.events))
    }
}
