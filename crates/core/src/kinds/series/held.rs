//! The held readings of one group, as the engine sees them.

use super::{Faults, Reading, Readings};
use crate::kinds::{Added, Held, Run};
use crate::model::Time;
use crate::window::{Arrival, Arrived, Contents, WindowIx};

pub struct HeldSeries<const A_ROW_IS_A_DAY: bool> {
    pub readings: Readings,
    pub faults: Faults,
}

impl<const A_ROW_IS_A_DAY: bool> HeldSeries<A_ROW_IS_A_DAY> {
    /// A meter counts as a column, and a ticker as a row.
    fn of_entities(count: usize) -> Contents {
        if A_ROW_IS_A_DAY {
            Contents { columns: count, ..Contents::NONE }
        } else {
            Contents { rows: count, ..Contents::NONE }
        }
    }
}

impl<const A_ROW_IS_A_DAY: bool> Held<Reading> for HeldSeries<A_ROW_IS_A_DAY> {
    fn new(run: Run) -> Self {
        Self { readings: Readings::default(), faults: Faults::new(run) }
    }

    fn since(&self, from: Arrival) -> impl Iterator<Item = Arrived<Reading>> {
        self.readings.since(from)
    }

    fn expire(&mut self, _: WindowIx, next_start: Time) {
        self.readings.expire_before(next_start);
    }

    fn mark_stored(&mut self) {
        self.readings.mark_stored();
    }

    fn added_by(&self, time: Time, reading: &Reading) -> Added {
        let (own, is_new) = self.readings.added_by(time, reading);
        Added {
            own: Contents { rows: own.rows * usize::from(A_ROW_IS_A_DAY), ..own },
            shared: Self::of_entities(is_new.into()),
        }
    }

    fn shared(&self) -> Contents {
        Self::of_entities(self.readings.entities())
    }
}
