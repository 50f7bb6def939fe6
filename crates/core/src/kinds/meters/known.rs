//! The days that the last window has judged, so that a slide lays out and adds up only those that are new.

use std::sync::Arc;

use super::slots::DayNumber;
use crate::kinds::RowBlock;

/// One meter's days that owe nothing to their neighbours. They are never stored, and never show in a result.
#[derive(Default, derive_more::Debug)]
pub struct KnownDays {
    /// In order, each with its row in the block.
    days: Vec<(DayNumber, u32)>,
    #[debug(skip)]
    block: Option<Arc<RowBlock>>,
    /// As it was when they were judged.
    zero_was_missing: bool,
}

#[derive(Clone, Copy)]
pub struct KnownDay<'a> {
    pub block: &'a RowBlock,
    pub row: usize,
    pub zero_was_missing: bool,
}

impl KnownDays {
    pub fn with_room(days: usize, zero_was_missing: bool) -> Self {
        Self { days: Vec::with_capacity(days), block: None, zero_was_missing }
    }

    pub fn push(&mut self, day: DayNumber, row: usize) {
        self.days.push((day, row as u32));
    }

    /// Call it once the block that has their rows is whole.
    pub fn keep(&mut self, block: &Arc<RowBlock>) {
        self.block = (!self.days.is_empty()).then(|| block.clone());
    }

    /// Unless the day has had another reading since.
    pub fn get(&self, day: DayNumber, readings: usize) -> Option<KnownDay<'_>> {
        let at = self.days.binary_search_by_key(&day, |it| it.0).ok()?;
        let (block, row) = (self.block.as_deref()?, self.days[at].1 as usize);
        let known = KnownDay { block, row, zero_was_missing: self.zero_was_missing };
        (block.series[row].readings as usize == readings).then_some(known)
    }
}
