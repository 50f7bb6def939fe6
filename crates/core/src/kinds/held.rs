//! What the engine asks of the columns in which a kind holds one group's events.

use jiff::tz::TimeZone;

use crate::model::{Forgotten, Time};
use crate::window::{Arrival, Arrived, ClosedBy, Contents, Pane, Window, WindowIx};

/// Whether someone waits for the run to end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Run {
    /// It may refuse its input, and then commits nothing.
    Bounded,
    /// No input may end it.
    Live,
    /// Bounded, on a topic whose earlier events are stored. No setting can take those back.
    Resumed,
}

/// A window that is closing: what is the same for all its groups.
#[derive(Clone, Copy)]
pub struct Closing {
    pub window: Window,
    /// Events before this time leave with it. Absent when no window follows.
    pub next_start: Option<Time>,
    pub run: Run,
    pub cause: ClosedBy,
    pub partial: bool,
    pub excess: u64,
}

pub trait Held<Body>: Default + Send {
    fn admit(&mut self, pane: Pane, event: Arrived<Body>) -> Admission;

    /// The events that arrived at or after `from`. To admit them again, in this order, gives the same rows.
    fn since(&self, from: Arrival) -> impl Iterator<Item = Arrived<Body>>;

    /// Where each event is a row: the arrival of each row of a window that has not closed yet, in the order of the rows.
    fn arrivals(&self, _window: WindowIx) -> Vec<Arrival> {
        Vec::new()
    }

    /// Lets the panes leave whose last window has closed. They have the events before `next_start`.
    fn expire(&mut self, closed: WindowIx, next_start: Time);

    /// Whether another event with this id takes its place once this window has closed.
    fn has_a_later_twin(&self, _id: &str, _closing: WindowIx) -> bool {
        false
    }

    /// Afterwards, neither the rows nor [`Held::since`] have the forgotten events. The set never shrinks.
    fn forget(&mut self, forgotten: &Forgotten, zone: &TimeZone);

    /// Notes that all events so far came from a checkpoint.
    fn mark_stored(&mut self) {}

    /// What admitting an event would add.
    fn added_by(&self, time: Time, body: &Body) -> Added;

    /// What the held events have in common, such as their vocabulary. Admitting one never lowers it.
    fn shared(&self) -> Contents;
}

#[derive(Clone, Copy, Default)]
pub struct Added {
    /// What leaves with the event's pane.
    pub own: Contents,
    /// The most by which [`Held::shared`] can grow.
    pub shared: Contents,
}

/// The bytes that one of each part takes. They are measured peaks; `docs/reference/limits.md` has the inputs.
#[derive(Clone, Copy)]
pub struct Costs {
    /// While it is held, and until its window is written.
    pub held: Contents,
    /// More, while its group is clustered.
    pub closing: Contents,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    New,
    /// A duplicate that is held, because it may stand in place of its twin.
    Rival,
    /// A duplicate that can change nothing, and is dropped.
    Repeat,
}
