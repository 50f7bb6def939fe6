//! Taking an event in, unless it would exceed a limit.

use super::budget::Timing;
use super::group::Group;
use super::{Engine, Limit};
use crate::kinds::{Admission, Event, Held, Kind};
use crate::model::{Outcome, Period, Reject, RejectReason, Text, Time};
use crate::window::{Arrived, Pane, WindowIx};

/// For an entry of [`Engine::attendance`].
const BYTES_OF_A_WINDOW: usize = 40;
const BYTES_OF_A_SMALL_EVENT: usize = 256;
/// Every row of the tables has a copy of its group's key.
const LONGEST_GROUP_KEY: usize = 1_000;

pub fn no_time() -> Reject {
    Reject::new(
        RejectReason::MissingField,
        "the record has no time; name its field in fields.time, or set window.size=all for a bounded run on another output",
    )
}

impl<K: Kind> Engine<K> {
    /// Events from this time on are far ahead of the stream, and may take only a part of the memory.
    pub fn set_horizon(&mut self, horizon: Time) {
        self.horizon = horizon;
    }

    /// Whether an event of this time can be in a window at all.
    pub fn check_time(&self, time: Time) -> Result<(), Reject> {
        match time.known() {
            None if self.grid.is_some() => Err(no_time()),
            Some(time) if !time.is_plausible() => {
                Err(Reject::new(RejectReason::BadTime, "the time is not in the years 1000 to 9000"))
            }
            _ => Ok(()),
        }
    }

    /// Whether a window and a group can take the event.
    pub fn check_place(&mut self, Event { time, group, body }: &Event<K::Body>) -> Result<(), Reject> {
        if group.as_ref().is_some_and(|key| key.len() > LONGEST_GROUP_KEY) {
            let detail = format!("the value of group_by is over {LONGEST_GROUP_KEY} bytes long");
            return Err(Reject::new(RejectReason::TooLarge, detail));
        }
        if let Some(start) = self.late_before().filter(|start| time < start) {
            let detail = format!("{time} is before {start}, where the oldest open window starts");
            return Err(Reject::new(RejectReason::Late, detail));
        }
        if let Some(length) = self.kind.vector_length(body)
            && let first = *self.progress.vector_length.get_or_insert(length)
            && length != first
        {
            let detail = format!(
                "the vector has the length {length}, and those before it had {first}; if {length} is right, set \
                 meaning.dimensions={length}"
            );
            return Err(Reject::new(RejectReason::BadValue, detail));
        }
        Ok(())
    }

    /// An event that exceeds a limit leaves nothing behind but a count in its windows.
    pub fn admit(&mut self, event: Event<K::Body>) -> Result<Outcome, Limit> {
        let Event { time, group, body } = event;
        assert!(self.late_before().is_none_or(|start| time >= start), "late events are rejected before they get here");
        let (pane, held) = (self.pane_of(time), Arrived { arrival: self.progress.next_arrival, time, body });
        let timing = if time < self.horizon { Timing::Due } else { Timing::Ahead };
        let admission =
            self.hold(group.as_ref(), pane, held, Some(timing)).inspect_err(|_| self.progress.excess.add(pane))?;
        self.progress.next_arrival.0 += 1;
        self.progress.earliest = self.progress.earliest.into_iter().chain(time.known()).min();
        if admission != Admission::Repeat && Some(pane.first) < self.progress.open {
            self.revised = Period::around(self.revised.into_iter().chain([Period::at(time)]));
        }
        Ok(match admission {
            Admission::Rival | Admission::Repeat => Outcome::Duplicate,
            Admission::New if Some(pane.first) < self.progress.open => Outcome::Delayed,
            Admission::New => Outcome::Accepted,
        })
    }

    pub(super) fn pane_of(&mut self, time: Time) -> Pane {
        if let Some(grid) = self.grid.as_ref().filter(|_| !self.latest_pane.1.contains(&time)) {
            self.latest_pane = grid.pane(time);
        }
        self.latest_pane.0
    }

    /// A stored event has no `timing`. It was counted as accepted, so a limit that has fallen must not shut it out.
    pub(super) fn hold(
        &mut self,
        key: Option<&Text>,
        pane: Pane,
        event: Arrived<K::Body>,
        timing: Option<Timing>,
    ) -> Result<Admission, Limit> {
        let (kind, settings) = (&*self.kind, &self.settings);
        let (key, mut fresh) = (key.unwrap_or(&settings.ungrouped), None);
        let group = match self.groups.get_mut(key) {
            Some(group) => group,
            None => fresh.insert(Box::<Group<K>>::default()),
        };
        let added = group.held.added_by(event.time, &event.body);
        let opened = (!group.panes.has(pane)).then(|| group.panes.windows_opened_by(pane));
        let joined =
            opened.map_or(0..0, |new| self.progress.open.map_or(new.first, |it| it.max(new.first)).0..new.last.0 + 1);
        let need = group.need_with(kind, settings, key, Some((added, opened.is_some())));
        if let Some(timing) = timing {
            // A group that is in one of the event's windows already is not pushed out of the others.
            let is_full = |window| self.attendance.get(&WindowIx(window)).unwrap_or(&0) >= &settings.window.max_groups;
            if opened == Some(pane) && joined.clone().any(is_full) {
                return Err(Limit::Groups);
            }
            let more = need.held.saturating_sub(group.need.held) + need.closing.saturating_sub(self.need.closing);
            if !self.claim.grants(more + joined.clone().count() * BYTES_OF_A_WINDOW, pane, timing) {
                return Err(Limit::Memory);
            }
        }
        let (time, is_unseen) = (event.time, event.arrival >= group.memory.unseen_from);
        let admission = kind.admit(&mut group.held, pane, event);
        if admission != Admission::Repeat {
            group.panes.add(pane, time, added.own, is_unseen);
            joined.for_each(|window| *self.attendance.entry(WindowIx(window)).or_default() += 1);
            self.held += 1;
        }
        // Only a large event can have taken much less than it might.
        let is_near = admission != Admission::Repeat && need.held < group.need.held + BYTES_OF_A_SMALL_EVENT;
        let need = if is_near { need } else { group.need_with(kind, settings, key, None) };
        self.need.held = self.need.held + need.held - std::mem::replace(&mut group.need, need).held;
        self.need.closing = self.need.closing.max(need.closing);
        self.groups.extend(fresh.map(|group| (key.clone(), group)));
        self.claim_the_need();
        Ok(admission)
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
        if ends.len() > self.settings.window.max_groups {
            let too_old = ends.select_nth_unstable(self.settings.window.max_groups).1.0;
            self.groups.retain(|_, group| !group.is_silent() || group.memory.last_end > too_old);
        }
        let (budget, remembered) = (&self.settings.budget, self.groups.values().map(|group| group.remembered));
        if budget.is_half_used() && remembered.sum::<usize>() > budget.share_of(budget.limit.0 / 4) {
            self.groups.retain(|_, group| !group.is_silent());
            for (key, group) in &mut self.groups {
                self.kind.forget_the_absent(&group.held, &mut group.memory.carry);
                group.weigh(&self.kind, &self.settings, key);
            }
        }
    }
}
