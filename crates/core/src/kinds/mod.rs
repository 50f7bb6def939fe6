//! The kinds of stream, each behind the one trait that the engine knows.

mod fields;
mod index;
mod items;
pub mod meters;
pub mod posts;
pub mod prices;
pub mod records;
mod rows;
pub mod series;

pub use fields::{FieldSettings, Fields, id_text};
pub use index::{Added, Costs, Index, Run};
pub use rows::{Description, Gathered, LONGEST_EXAMPLE, Row, Rows, SeriesFacts};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::cluster::Clusterer;
use crate::error::Result;
use crate::fits::Selector;
use crate::model::{Reject, Span, Text, Time};
use crate::record::Record;
use crate::window::{Held, Pane, Panes, Place, Window, WindowDefaults};

/// What is particular to posts, meters, prices or records.
///
/// The engine keeps an `Index` and a `Carry` for each group. A restart rebuilds the index by
/// admitting the held events again, each pane's in their first order, and loads the carry.
/// So [`Kind::rows`] must follow from the held events and the carry alone.
pub trait Kind: Send + Sync + 'static {
    type Body: EventBody;
    /// What is kept up as events enter and leave, such as the sliding matrix.
    type Index: Index<Self::Body>;
    /// What outlives its events. Checkpoints store it, so a change needs a migration.
    type Carry: Serialize + DeserializeOwned + Default + Send;
    /// Buffers and caches of one decoding thread. They never change a result.
    type Scratch: Default + Send;

    const WINDOW: WindowDefaults;

    fn method(&self) -> &Method;

    /// Turns a record into events, on any thread and in any order. A record without events is
    /// skipped. An `Err` rejects it whole; an `Err` in `events` rejects one event of several.
    fn decode(
        &self,
        record: &Record,
        scratch: &mut Self::Scratch,
        events: &mut Events<Self::Body>,
    ) -> Result<(), Reject>;

    /// Notes an event that is about to be held at `place`. An error ends the run, so no live input may cause one.
    fn admit(
        &self,
        index: &mut Self::Index,
        panes: &Panes<Self::Body>,
        place: Place,
        event: &mut Held<Self::Body>,
    ) -> Result<Admission>;

    /// Makes the rows of the window that is closing, from `panes.within(window.index)`.
    /// An error ends the run, so no live input may cause one.
    fn rows(
        &self,
        index: &mut Self::Index,
        carry: &mut Self::Carry,
        panes: &Panes<Self::Body>,
        window: Window,
    ) -> Result<Rows>;

    /// Lets a pane leave, after the last window that holds it.
    fn expire(&self, index: &mut Self::Index, carry: &mut Self::Carry, pane: Pane, events: &[Held<Self::Body>]);

    fn describe(&self, rows: &Rows, cluster: &Gathered) -> Description;

    /// How far from a window's edges the input may start and end, and still span it.
    fn resolution(&self) -> Span {
        Span::ZERO
    }

    /// How long a silent group keeps its carry and its clusters' ids, if that is longer than a window.
    fn memory(&self) -> Span {
        Span::HOUR
    }

    /// What the contents of its index cost. These suit a kind that makes a row of each event.
    fn costs(&self) -> Costs {
        items::COSTS
    }

    /// About how much memory a carry points to.
    fn bytes_of(&self, _carry: &Self::Carry) -> usize {
        0
    }

    /// When memory is short, drops from the carry what no held event has a use for.
    fn forget_the_absent(&self, _index: &Self::Index, _carry: &mut Self::Carry) {}
}

/// An event, less its time and group. Checkpoints store it, so a change needs a migration.
pub trait EventBody: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Whether the events of one record take their date from one field, as the cells of a wide row do.
    const SHARES_A_DATE: bool = false;

    /// About how much memory it points to, so that the pipeline knows when to spill.
    fn heap_bytes(&self) -> usize;

    /// Sends for what admitting it will read, which another core has written.
    fn prefetch(&self) {}

    /// The body in a line, for `check` to show.
    fn outline(&self) -> String;
}

pub type Events<Body> = Vec<Result<Event<Body>, Reject>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event<Body> {
    pub time: Time,
    pub group: Option<Text>,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    New,
    /// A duplicate that is held, because it may stand in place of its twin.
    Rival,
    /// A duplicate that can change nothing, and is dropped.
    Repeat,
}

/// How a kind's windows are analysed.
pub struct Method {
    pub selector: Box<dyn Selector>,
    pub clusterer: Box<dyn Clusterer>,
}
