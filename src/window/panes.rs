//! The events of the windows that are still open.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Pane, WindowIx};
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
pub struct Panes<Body>(BTreeMap<Pane, Vec<Held<Body>>>);

impl<Body> Default for Panes<Body> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<Body> Panes<Body> {
    pub fn get(&self, place: Place) -> &Held<Body> {
        &self.0[&place.pane][place.at]
    }

    /// Where a held event is. Recent ones are found soonest.
    pub fn place_of(&self, arrival: Arrival) -> Option<Place> {
        let place_in = |(&pane, events): (&Pane, &Vec<Held<Body>>)| {
            let may_hold = (events.first()?.arrival..=events.last()?.arrival).contains(&arrival);
            let at = may_hold.then(|| events.binary_search_by_key(&arrival, |event| event.arrival).ok())??;
            Some(Place { pane, at })
        };
        self.0.iter().rev().find_map(place_in)
    }

    /// Where the next event of `pane` will go.
    pub fn next_place(&self, pane: Pane) -> Place {
        Place { pane, at: self.0.get(&pane).map_or(0, Vec::len) }
    }

    pub fn push(&mut self, pane: Pane, event: Held<Body>) {
        self.0.entry(pane).or_default().push(event);
    }

    pub fn oldest(&self) -> Option<Pane> {
        self.0.keys().next().copied()
    }

    pub fn newest_time(&self) -> Option<Time> {
        self.0.values().next_back()?.iter().map(|event| event.time).max()
    }

    /// The panes of the window that is closing, oldest first. Earlier panes have left already.
    pub fn within(&self, window: WindowIx) -> impl Iterator<Item = (Pane, &[Held<Body>])> {
        self.0.iter().take_while(move |(pane, _)| pane.first <= window).map(|(&pane, events)| (pane, &events[..]))
    }

    /// The events of each pane that arrived at or after `from`.
    pub fn since(&self, from: Arrival) -> impl Iterator<Item = (Pane, &[Held<Body>])> {
        self.0
            .iter()
            .map(move |(&pane, events)| (pane, &events[events.partition_point(|event| event.arrival < from)..]))
    }

    /// Takes out the oldest pane, if no window after `closed` holds it.
    pub fn take_expired(&mut self, closed: WindowIx) -> Option<(Pane, Vec<Held<Body>>)> {
        self.0.first_entry().filter(|oldest| oldest.key().last <= closed).map(|oldest| oldest.remove_entry())
    }
}
