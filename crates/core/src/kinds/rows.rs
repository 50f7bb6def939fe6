//! A window's rows, as a kind hands them to the engine, and a cluster, as it is handed back.

use std::sync::Arc;

use jiff::civil::Date;

use crate::cluster::Defining;
use crate::matrix::{Patterns, Place, RowIx};
use crate::model::{Kept, Reason, Text, Time};

/// Of text that goes into `members`: in its column, in a page of Parquet, and in the growing file.
pub const COPIES_WHEN_WRITTEN: usize = 5;
/// In bytes. A window of small clusters would otherwise copy all its text into `clusters`.
pub const LONGEST_EXAMPLE: usize = 2_000;

/// What a text takes on the heap, where only a long one is.
pub fn bytes_of_text(text: &Text) -> usize {
    if text.is_heap_allocated() { text.len() + text.len() / 8 + 16 } else { 0 }
}

pub fn bytes_of_pairs(pairs: &[(Text, Text)]) -> usize {
    size_of_val(pairs) + pairs.iter().map(|(name, value)| bytes_of_text(name) + bytes_of_text(value)).sum::<usize>()
}

pub fn bytes_of_kept(kept: &Kept) -> usize {
    kept.0.as_deref().map_or(0, bytes_of_pairs)
}

/// Many texts in one allocation, of 4 GB at most.
#[derive(Clone, Default)]
pub struct Strings {
    text: String,
    ends: Vec<u32>,
}

impl Strings {
    pub fn push<'a>(&mut self, parts: impl IntoIterator<Item = &'a str>) {
        self.text.extend(parts);
        self.ends.push(self.text.len().try_into().expect("a block is full long before"));
    }

    /// Empty past the last.
    #[inline]
    pub fn get(&self, at: usize) -> &str {
        let Some(&end) = self.ends.get(at) else { return "" };
        &self.text[at.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..end as usize]
    }
}

/// Some rows, as columns. A column that none of them has stays empty.
#[derive(Clone, Default)]
pub struct RowBlock {
    pub times: Vec<Time>,
    pub ids: Strings,
    pub texts: Strings,
    kept: Vec<Kept>,
    pub series: Vec<SeriesFacts>,
    /// A character for each slot of a meter-day: `1` on, `0` off, `?` unknown.
    pub slots: Strings,
}

impl RowBlock {
    /// The id is given in parts, to be joined.
    pub fn push<'a>(&mut self, id: impl IntoIterator<Item = &'a str>, time: Time, kept: Kept) {
        if kept.0.is_some() {
            self.kept.resize(self.times.len(), Kept(None));
            self.kept.push(kept);
        }
        self.ids.push(id);
        self.times.push(time);
    }

    pub fn kept(&self, at: usize) -> &Kept {
        self.kept.get(at).unwrap_or(&Kept(None))
    }

    pub fn shrink_to_fit(&mut self) {
        for Strings { text, ends } in [&mut self.ids, &mut self.texts, &mut self.slots] {
            text.shrink_to_fit();
            ends.shrink_to_fit();
        }
        self.times.shrink_to_fit();
        self.kept.shrink_to_fit();
        self.series.shrink_to_fit();
    }
}

/// A window's rows. They share their blocks with the panes, so no text is copied.
pub struct Rows {
    pub blocks: Vec<Arc<RowBlock>>,
    /// In an order that does not depend on arrival.
    pub order: Vec<Place>,
    /// For each row its pattern, or why it is not clustered.
    pub pattern_of: Vec<Result<RowIx, Reason>>,
    pub patterns: Patterns,
    /// The names of the steps of a cluster's profile, such as slots or dates.
    pub steps: Vec<Text>,
}

impl Rows {
    /// All the rows of `blocks`, as they come.
    pub fn in_order(
        blocks: Vec<RowBlock>,
        pattern_of: Vec<Result<RowIx, Reason>>,
        patterns: Patterns,
        steps: Vec<Text>,
    ) -> Self {
        let mut order = Vec::with_capacity(pattern_of.len());
        (0..)
            .zip(&blocks)
            .for_each(|(block, rows)| order.extend((0..rows.times.len() as u32).map(|at| Place { block, at })));
        Self { blocks: blocks.into_iter().map(Arc::new).collect(), order, pattern_of, patterns, steps }
    }

    pub fn count(&self) -> usize {
        self.order.len()
    }

    #[inline]
    pub fn get(&self, row: usize) -> Row<'_> {
        let Place { block, at } = self.order[row];
        Row { block: &self.blocks[block as usize], at: at as usize, pattern: self.pattern_of[row] }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        (0..self.count()).map(|row| self.get(row))
    }
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    block: &'a RowBlock,
    at: usize,
    pub pattern: Result<RowIx, Reason>,
}

impl<'a> Row<'a> {
    /// Unique within the window.
    pub fn id(self) -> &'a str {
        self.block.ids.get(self.at)
    }

    pub fn time(self) -> &'a Time {
        &self.block.times[self.at]
    }

    pub fn text(self) -> Option<&'a str> {
        Some(self.block.texts.get(self.at)).filter(|text| !text.is_empty())
    }

    pub fn kept(self) -> &'a Kept {
        self.block.kept(self.at)
    }

    pub fn series(self) -> Option<&'a SeriesFacts> {
        self.block.series.get(self.at)
    }

    pub fn slots(self) -> Option<&'a str> {
        Some(self.block.slots.get(self.at)).filter(|slots| !slots.is_empty())
    }

    /// The text that it brings to `members`, apart from its feature values.
    pub fn written_bytes(self) -> usize {
        self.id().len() + bytes_of_kept(self.kept())
    }
}

/// Gives the rows that are to be clustered their patterns, in order. Until then any pattern marks such a row.
pub fn set_patterns(rows: &mut [Result<RowIx, Reason>], patterns: Vec<RowIx>) {
    rows.iter_mut().flatten().zip(patterns).for_each(|(slot, pattern)| *slot = pattern);
}

/// The columns of `members` that only meter-days and tickers have.
#[derive(Clone, Debug, Default)]
pub struct SeriesFacts {
    pub entity: Option<Text>,
    pub local_date: Option<Date>,
    pub readings: Option<i64>,
    pub total_kwh: Option<f64>,
    pub base_kwh: Option<f64>,
    pub expected_kwh: Option<f64>,
    pub unusual: Option<bool>,
    pub unknown_kwh: Option<f64>,
    pub ignored_readings: Option<i64>,
    /// The row's price or load at each step, for its cluster's profile. NaN is missing.
    pub levels: Option<Arc<[f64]>>,
}

/// A cluster that is yet to be described.
#[derive(Default)]
pub struct Gathered {
    /// Positions in [`Rows::order`], best fit first.
    pub members: Vec<usize>,
    /// Ascending.
    pub patterns: Vec<RowIx>,
    pub defining: Vec<Defining>,
}

#[derive(Default)]
pub struct Description {
    pub label: Text,
    pub examples: Vec<Text>,
    pub profile: Option<Vec<f64>>,
    pub on_share: Option<f64>,
}
