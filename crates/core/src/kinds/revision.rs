//! How a kind's rows stand in history, and how they are revised there when no window will do it.

use crate::model::{Outcome, Time, named_enum};
use crate::tables::HistoryRow;
use crate::window::Arrived;

named_enum! {
    /// Whether a window is the last word on a row.
    pub enum Standing {
        /// No later window holds it.
        Settled = "settled",
        /// The next window may place it otherwise.
        Open = "open",
    }
}

/// One group's events that came after a window of theirs had closed.
pub struct Revision<Body> {
    /// They missed all their windows, and are not held. Their arrivals are places in [`Revised::outcomes`].
    pub late: Vec<Arrived<Body>>,
    /// They are held, and wait for the next window.
    pub delayed: Vec<Arrived<Body>>,
    /// What [`super::Kind::rows_to_revise`] asked for.
    pub stored: Vec<HistoryRow>,
    /// Where the oldest open window starts, and where the last closed one ends.
    pub open_from: Time,
    pub closed_until: Time,
}

pub struct Revised {
    /// Only those that are new or have changed. One that is stored keeps its cluster.
    pub rows: Vec<HistoryRow>,
    pub outcomes: Vec<Outcome>,
}
