//! Bringing history up to date with events that came after their windows had closed.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::Engine;
use crate::kinds::{Event, EventBody, Held, Kind, Revised, Revision};
use crate::model::{Outcome, Period, RowKey, Text, Time};
use crate::tables::HistoryRow;
use crate::window::{Arrival, Arrived};

/// Events that no window is about to bring into history, by group.
pub struct Stragglers<Body> {
    groups: BTreeMap<Text, Revision<Body>>,
    late: usize,
    /// The meters whose stored rows are needed, and the times of those rows.
    pub entities: HashSet<Text>,
    pub stored_period: Option<Period>,
}

impl<K: Kind> Engine<K> {
    /// `late` have missed all their windows. With `held_from`, the held events from that arrival on that missed the
    /// last window are added.
    pub fn stragglers(&self, late: Vec<Event<K::Body>>, held_from: Option<Arrival>) -> Option<Stragglers<K::Body>> {
        let (open_from, closed_until) = self.late_before().zip(self.closed_until())?;
        let (mut groups, count) = (BTreeMap::new(), late.len());
        let blank = || Revision { late: Vec::new(), delayed: Vec::new(), stored: Vec::new(), open_from, closed_until };
        for (at, Event { time, group, body }) in (0..).zip(late) {
            let key = group.unwrap_or_else(|| self.settings.ungrouped.clone());
            groups.entry(key).or_insert_with(blank).late.push(Arrived { arrival: Arrival(at), time, body });
        }
        for ((key, group), from) in held_from.into_iter().flat_map(|from| self.groups.iter().map(move |it| (it, from)))
        {
            if group.panes.has_unseen_before(self.progress.open?) {
                let missed = group.held.since(from.max(group.memory.unseen_from)).filter(|it| it.time < closed_until);
                // History has the twin that the last window held.
                let is_known = |id: &Text| group.memory.past.rows.contains_key(&RowKey::of(id));
                let new = missed.filter(|event| !event.body.id().is_some_and(is_known));
                groups.entry(key.clone()).or_insert_with(blank).delayed.extend(new);
            }
        }
        let events = || groups.values().flat_map(|it: &Revision<_>| it.late.iter().chain(&it.delayed));
        let period = Period::around(events().map(|event| Period::at(event.time)))?;
        let entities = events().filter_map(|event| event.body.entity()).cloned().collect();
        Some(Stragglers { entities, stored_period: K::rows_to_revise(period), late: count, groups })
    }

    /// `stored` has the rows of history that the stragglers ask for, each once.
    pub fn revise(&mut self, mut stragglers: Stragglers<K::Body>, stored: Vec<HistoryRow>) -> Revised {
        for row in stored {
            if let Some(revision) = stragglers.groups.get_mut(&row.group_key) {
                revision.stored.push(row);
            }
        }
        let late = stragglers.groups.values().flat_map(|it| &it.late).map(|event| event.time);
        self.progress.cut_at = self.progress.cut_at.map(|cut| late.fold(cut, Time::max));
        let mut revised = Revised { rows: Vec::new(), outcomes: vec![Outcome::Delayed; stragglers.late] };
        for (key, revision) in stragglers.groups {
            let group = self.groups.entry(key.clone()).or_default();
            self.kind.revise(&key, &group.held, &mut group.memory.carry, revision, &mut revised);
            group.weigh(&self.kind, &self.settings, &key);
        }
        self.add_up_needs();
        let changed = revised.rows.iter().filter_map(|row| row.event_time).map(Period::at);
        self.revised = Period::around(changed.chain(self.revised));
        revised
    }

    /// The times of the rows that have come or changed behind closed windows since this was last asked.
    pub fn take_revised_period(&mut self) -> Option<Period> {
        self.revised.take()
    }
}
