//! One erasure from start to end, for a run and for `fitstream forget` alike.

use fitstream_core::model::Time;
use fitstream_io::erasure::{Condition, Erasure, Removed};
use fitstream_io::error::{Result, reading_afresh};
use fitstream_io::forgotten;
use fitstream_io::history::History;
use fitstream_io::runtime::Stop;

use crate::report;

pub struct Erased {
    pub removed: Removed,
    pub reports: usize,
}

impl Erased {
    /// Adds what a further pass has found, and says whether that is anything.
    pub fn add(&mut self, Self { removed: more, reports }: Self) -> bool {
        let (own, is_more) = (&mut self.removed, !more.ids.is_empty() || more.rejects > 0);
        own.ids.extend(more.ids);
        own.entities.extend(more.entities);
        own.history_rows = own.history_rows.max(more.history_rows);
        own.open_rows = own.open_rows.max(more.open_rows);
        (own.windows, own.rejects) = (own.windows + more.windows, own.rejects + more.rejects);
        self.reports += reports;
        is_more
    }
}

#[derive(Clone, Copy)]
pub struct Erasing<'a> {
    pub history: &'a History,
    pub stop: &'a Stop,
    /// Rejected records that meet it go too.
    pub condition: Option<&'a Condition>,
    /// Whether no run can be at work on the output.
    pub is_alone: bool,
    /// No writer can still be ignorant of the ids that were listed by this time, so their erasure is final.
    pub known_by: Time,
}

impl Erasing<'_> {
    pub fn run(self) -> Result<Erased> {
        let (store, mut redacted) = (self.history.store(), 0);
        let (removed, erasure) = reading_afresh(|| {
            let mut erasure = Erasure::find(self.history)?;
            // Once the rows are gone, only this note can tell which reports have them.
            report::note_erasure(store, &erasure.periods)?;
            redacted += report::redact(self.history, &erasure)?;
            Ok((erasure.carry_out(self.condition, self.is_alone, self.stop)?, erasure))
        })?;
        // Another process may have acted on the first note too soon.
        report::note_erasure(store, &erasure.periods)?;
        let remade = reading_afresh(|| report::remake_outdated(self.history, self.stop))?;
        forgotten::retire(store, &erasure.pending, self.known_by)?;
        Ok(Erased { removed, reports: remade + redacted })
    }
}
