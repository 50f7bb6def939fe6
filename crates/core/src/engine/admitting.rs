//! Taking an event in, unless it would exceed a limit.

use super::budget::Timing;
use super::group::Group;
use super::{Engine, Limit};
use crate::error::Result;
use crate::kinds::{Admission, Event, Index, Kind};
use crate::model::{Outcome, Text, Time};
use crate::window::{Held, Pane, WindowIx};

/// For an entry of [`Engine::attendance`].
const BYTES_OF_A_WINDOW: usize = 40;

/// Where an event comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Input,
    /// It was counted as accepted, so a limit that has fallen since must not shut it out.
    Checkpoint,
}

impl<K: Kind> Engine<K> {
    /// Events from this time on are far ahead of the stream, and may take only a part of the memory.
    pub fn set_horizon(&mut self, horizon: Time) {
        self.horizon = horizon;
    }

    /// An event that exceeds a limit leaves nothing behind but a count in its windows.
    pub fn admit(&mut self, event: Event<K::Body>) -> Result<Result<Outcome, Limit>> {
        let Event { time, group, body } = event;
        assert!(self.late_before().is_none_or(|start| time >= start), "late events are rejected before they get here");
        let (pane, held) = (self.pane_of(time), Held { arrival: self.progress.next_arrival, time, body });
        let admission = match self.hold(group.as_ref(), pane, held, Origin::Input)? {
            Ok(admission) => admission,
            Err(limit) => {
                self.progress.excess.add(pane);
                return Ok(Err(limit));
            }
        };
        self.progress.next_arrival.0 += 1;
        self.progress.earliest = self.progress.earliest.into_iter().chain(time.known()).min();
        Ok(Ok(match admission {
            Admission::Rival | Admission::Repeat => Outcome::Duplicate,
            Admission::New if Some(pane.first) < self.progress.open => Outcome::Delayed,
            Admission::New => Outcome::Accepted,
        }))
    }

    pub(super) fn pane_of(&mut self, time: Time) -> Pane {
        if let Some(grid) = self.grid.as_ref().filter(|_| !self.latest_pane.1.contains(&time)) {
            self.latest_pane = grid.pane(time);
        }
        self.latest_pane.0
    }

    pub(super) fn hold(
        &mut self,
        key: Option<&Text>,
        pane: Pane,
        mut event: Held<K::Body>,
        origin: Origin,
    ) -> Result<Result<Admission, Limit>> {
        let (kind, settings) = (&*self.kind, &self.settings);
        let (key, mut fresh) = (key.unwrap_or(&settings.ungrouped), None);
        let group = match self.groups.get_mut(key) {
            Some(group) => group,
            None => fresh.insert(Group::new(settings)),
        };
        let (place, added) = (group.panes.next_place(pane), group.index.added_by(event.time, &event.body));
        let opened = (place.at == 0).then(|| group.panes.windows_opened_by(pane));
        let joined =
            opened.map_or(0..0, |new| self.progress.open.map_or(new.first, |it| it.max(new.first)).0..new.last.0 + 1);
        if origin == Origin::Input {
            // A group that is in one of the event's windows already is not pushed out of the others.
            let is_full = |window| self.attendance.get(&WindowIx(window)).unwrap_or(&0) >= &settings.max_groups;
            if opened == Some(pane) && joined.clone().any(is_full) {
                return Ok(Err(Limit::Groups));
            }
            let need = group.need_with(kind, settings, key, Some((added, opened.is_some())));
            let more = need.held - group.need.held + need.closing.saturating_sub(self.need.closing);
            let timing = if event.time < self.horizon { Timing::Due } else { Timing::Ahead };
            if !self.claim.grants(more + joined.clone().count() * BYTES_OF_A_WINDOW, pane, timing) {
                return Ok(Err(Limit::Memory));
            }
        }
        let admission = kind.admit(&mut group.index, &group.panes, place, &mut event)?;
        if admission != Admission::Repeat {
            group.panes.push(pane, event, added.own);
            joined.for_each(|window| *self.attendance.entry(WindowIx(window)).or_default() += 1);
            self.held += 1;
        }
        let need = group.need_with(kind, settings, key, None);
        self.need.held += need.held - std::mem::replace(&mut group.need, need).held;
        self.need.closing = self.need.closing.max(need.closing);
        self.groups.extend(fresh.map(|group| (key.clone(), group)));
        self.claim_the_need();
        Ok(Ok(admission))
    }

    pub(super) fn claim_the_need(&mut self) {
        self.claim.set(self.need.held + self.need.closing + self.attendance.len() * BYTES_OF_A_WINDOW);
    }

    /// Adds up the groups' needs anew, after some have fallen.
    pub(super) fn add_up_needs(&mut self) {
        let needs = self.groups.values().map(|group| group.need);
        self.need.held = needs.clone().map(|need| need.held).sum();
        self.need.closing = needs.map(|need| need.closing).max().unwrap_or(0);
        self.claim_the_need();
    }

    /// Groups and meters that come and go must not pile up in what is remembered.
    pub(super) fn forget_the_silent(&mut self) {
        let silent = self.groups.values().filter(|group| group.is_silent());
        let mut ends: Vec<_> = silent.map(|group| std::cmp::Reverse(group.memory.last_end)).collect();
        if ends.len() > self.settings.max_groups {
            let too_old = ends.select_nth_unstable(self.settings.max_groups).1.0;
            self.groups.retain(|_, group| !group.is_silent() || group.memory.last_end > too_old);
        }
        let (budget, remembered) = (&self.settings.budget, self.groups.values().map(|group| group.remembered));
        if budget.is_half_used() && remembered.sum::<usize>() > budget.share_of(budget.limit().0 / 4) {
            self.groups.retain(|_, group| !group.is_silent());
            for (key, group) in &mut self.groups {
                self.kind.forget_the_absent(&group.index, &mut group.memory.carry);
                group.weigh(&self.kind, &self.settings, key);
            }
        }
    }
}
