//! The memory that all streams of a process share, and who gets it when it runs short.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::model::ByteSize;
use crate::window::{Pane, WindowIx};

/// A live run keeps one part in so many for the panes that come after a flood.
const RESERVE_IS_ONE_IN: usize = 8;
/// A stream with more than an equal share grows only to this many times what is left for the others.
const MOST_TIMES_THE_FREE: usize = 4;

/// To tell all streams of every reading would take longer than to hold it.
const UNTOLD_BYTES: usize = 1024;

pub struct Budget {
    pub limit: ByteSize,
    used: AtomicUsize,
    streams: AtomicUsize,
}

impl Budget {
    pub fn new(limit: ByteSize) -> Self {
        Self { limit, used: AtomicUsize::new(0), streams: AtomicUsize::new(0) }
    }

    pub fn is_half_used(&self) -> bool {
        self.used.load(Relaxed) > self.limit.0 / 2
    }

    /// One stream's part of so many bytes.
    pub fn share_of(&self, bytes: usize) -> usize {
        bytes / self.streams.load(Relaxed).max(1)
    }
}

/// How an event stands towards the windows that close next.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Timing {
    Due,
    /// It would be held for much longer than a window, at the cost of all that comes before its time.
    Ahead,
}

/// One stream's part of the budget. It is given back when the stream ends.
pub(super) struct Claim {
    budget: Arc<Budget>,
    bytes: usize,
    /// What the budget knows of them.
    told: usize,
    /// How many panes are open at a time, if the run is live and so has a reserve.
    open_panes: Option<usize>,
    /// What each pane has drawn from the reserve.
    drawn: BTreeMap<Pane, usize>,
    drawn_in_all: usize,
    /// Panes that are ahead count as one, until the last of them has left.
    drawn_ahead: Option<(WindowIx, usize)>,
}

impl Claim {
    pub fn new(budget: Arc<Budget>, open_panes: Option<usize>) -> Self {
        budget.streams.fetch_add(1, Relaxed);
        Self { budget, bytes: 0, told: 0, open_panes, drawn: BTreeMap::new(), drawn_in_all: 0, drawn_ahead: None }
    }

    pub fn set(&mut self, bytes: usize) {
        self.bytes = bytes;
        if !(self.told..self.told + UNTOLD_BYTES).contains(&bytes) {
            // The sum wraps, which takes away where the claim has shrunk.
            self.budget.used.fetch_add(bytes.wrapping_sub(std::mem::replace(&mut self.told, bytes)), Relaxed);
        }
    }

    /// Whether the stream may grow by `more` for an event of `pane`.
    pub fn grants(&mut self, more: usize, pane: Pane, timing: Timing) -> bool {
        let (limit, used) = (self.budget.limit.0, self.budget.used.load(Relaxed) + (self.bytes - self.told) + more);
        let Some(open_panes) = self.open_panes else { return used <= limit };
        let reserve = limit / RESERVE_IS_ONE_IN;
        let within = if timing == Timing::Ahead { limit / 2 } else { limit - reserve };
        let is_modest =
            || self.bytes <= MOST_TIMES_THE_FREE * (within - used) || self.bytes <= self.budget.share_of(within);
        if used <= within && is_modest() {
            return true;
        }
        let own = self.budget.share_of(reserve);
        if more > own / open_panes || self.drawn_in_all + more > own {
            return false;
        }
        let drawn = match timing {
            Timing::Due => self.drawn.entry(pane).or_default(),
            Timing::Ahead => &mut self.drawn_ahead.get_or_insert((pane.last, 0)).1,
        };
        if *drawn + more > own / open_panes {
            return false;
        }
        (*drawn, self.drawn_in_all) = (*drawn + more, self.drawn_in_all + more);
        if let Some((last, _)) = self.drawn_ahead.as_mut().filter(|_| timing == Timing::Ahead) {
            *last = pane.last.max(*last);
        }
        true
    }

    /// Fills the reserve with what the panes before `open` had drawn.
    pub fn refill(&mut self, open: WindowIx) {
        self.drawn.retain(|pane, _| pane.last >= open);
        self.drawn_ahead.take_if(|(last, _)| *last < open);
        self.drawn_in_all = self.drawn.values().sum::<usize>() + self.drawn_ahead.map_or(0, |(_, drawn)| drawn);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.set(0);
        self.budget.streams.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 80_000;

    /// Offers far more than fits, ten bytes at a time, and returns what was taken.
    fn flood(claim: &mut Claim, panes: std::ops::Range<i64>, timing: Timing) -> usize {
        let before = claim.bytes;
        for first in panes.cycle().take(LIMIT) {
            if claim.grants(10, Pane { first: WindowIx(first), last: WindowIx(first + 2) }, timing) {
                claim.set(claim.bytes + 10);
            }
        }
        claim.bytes - before
    }

    fn claims<const N: usize>(open_panes: Option<usize>) -> [Claim; N] {
        let budget = Arc::new(Budget::new(ByteSize(LIMIT)));
        [(); N].map(|()| Claim::new(budget.clone(), open_panes))
    }

    #[test]
    fn a_bounded_run_may_take_all() {
        let [mut claim] = claims(None);
        assert_eq!(flood(&mut claim, 0..1, Timing::Due), LIMIT);
    }

    #[test]
    fn every_pane_after_a_flood_gets_a_part_and_the_limit_holds() {
        let [mut claim] = claims(Some(5));
        let taken = [0, 1, 2, 3, 4, 5].map(|pane| flood(&mut claim, pane..pane + 1, Timing::Due));
        assert_eq!(taken, [72_000, 2_000, 2_000, 2_000, 2_000, 0]);
        claim.refill(WindowIx(3));
        assert_eq!(flood(&mut claim, 5..6, Timing::Due), 2_000);
    }

    #[test]
    fn a_flood_that_is_dated_ahead_leaves_room_for_the_present() {
        let [mut claim] = claims(Some(5));
        assert_eq!(flood(&mut claim, 100..400, Timing::Ahead), 42_000);
        assert_eq!(flood(&mut claim, 0..1, Timing::Due), 30_000);
    }

    #[test]
    fn a_flood_leaves_room_for_other_streams_and_gives_its_own_back() {
        let [mut first, mut second, _, _] = claims(Some(5));
        flood(&mut first, 0..1, Timing::Due);
        assert!(flood(&mut second, 0..1, Timing::Due) > LIMIT / 8);
        assert!(first.bytes + second.bytes <= LIMIT);
        drop(first);
        flood(&mut second, 0..1, Timing::Due);
        assert!(second.bytes > LIMIT * 3 / 4);
    }
}
