//! Event time: where windows lie, which events they hold, and when they close.

mod choice;
mod clocks;
mod contents;
mod grid;
mod panes;
mod params;

pub use choice::Rate;
pub use clocks::{Clocks, Standing, Watermark};
pub use contents::Contents;
pub use grid::{Grid, Pane, Shape, Window, WindowIx};
pub use panes::{Arrival, Arrived, Panes};
pub use params::{Size, WindowDefaults, WindowSettings};

use crate::model::named_enum;

named_enum! {
    /// What made a window close.
    pub enum ClosedBy {
        /// Later events arrived.
        Watermark = "watermark",
        /// Every partition fell silent.
        Idle = "idle",
        /// The input ended.
        End = "end",
    }
}
