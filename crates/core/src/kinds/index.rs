//! What the engine asks of a kind's index, to know ahead how much memory a window will take.

use crate::model::Time;
use crate::window::Contents;

/// Whether someone waits for the run to end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Run {
    /// It may refuse its input, and then commits nothing.
    #[default]
    Bounded,
    /// No input may end it.
    Live,
    /// Bounded, on a topic whose earlier events are stored. No setting can take those back.
    Resumed,
}

pub trait Index<Body>: Send {
    fn new(run: Run) -> Self;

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
    /// The most by which [`Index::shared`] can grow.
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
