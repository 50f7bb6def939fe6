//! What is kept up for a group of meters as readings enter and leave.

use std::collections::BTreeMap;

use super::days::MeterDay;
use crate::kinds::series::{Faults, Reading, Readings};
use crate::kinds::{Added, Index, Run};
use crate::model::{Text, Time};
use crate::window::Contents;

pub struct MeterIndex {
    pub(super) readings: Readings,
    /// The days of the window that has just closed. Those that leave go into the carry, and the rest spare work.
    pub(super) latest: BTreeMap<Text, Vec<MeterDay>>,
    pub(super) faults: Faults,
}

impl Index<Reading> for MeterIndex {
    fn new(run: Run) -> Self {
        Self { readings: Readings::default(), latest: BTreeMap::new(), faults: Faults::new(run) }
    }

    fn mark_stored(&mut self) {
        self.readings.mark_stored();
    }

    fn added_by(&self, time: Time, reading: &Reading) -> Added {
        let (own, is_new) = self.readings.added_by(time, reading);
        Added { own, shared: Contents { columns: is_new.into(), ..Contents::NONE } }
    }

    fn shared(&self) -> Contents {
        Contents { columns: self.readings.entities(), ..Contents::NONE }
    }
}
