//! A window's rows, as a kind hands them to the engine, and a cluster, as it is handed back.

use std::borrow::Cow;
use std::sync::Arc;

use fsst::{Compressor, CompressorParts, Decompressor, Symbol};
use jiff::civil::Date;

use super::amounts::SlotAmounts;
use crate::cluster::Defining;
use crate::matrix::{Embedding, Ix, Lists, Patterns, Place, RowIx};
use crate::model::{Kept, Reason, Text, Time, Unit};
use crate::pool::compacted;
use crate::tables::Blob;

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

/// Many texts in one allocation, of 4 GB at most.
#[derive(Clone, Default)]
pub struct Strings {
    text: String,
    ends: Vec<u32>,
}

impl Strings {
    pub fn push<'a>(&mut self, parts: impl IntoIterator<Item = &'a str>) {
        for part in parts {
            // Long texts are most of what a budget counts, so the room must not double.
            if self.text.capacity() - self.text.len() < part.len() {
                self.text.reserve_exact(part.len() + self.text.len() / 4);
            }
            self.text.push_str(part);
        }
        self.ends.push(self.text.len().try_into().expect("a block is full long before"));
    }

    /// Empty past the last.
    #[inline]
    pub fn get(&self, at: usize) -> &str {
        let Some(&end) = self.ends.get(at) else { return "" };
        &self.text[at.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..end as usize]
    }
}

struct PackedTexts {
    symbols: [Symbol; 255],
    lengths: [u8; 255],
    texts: Lists<u8>,
}

/// Some rows, as columns. A column that none of them has stays empty.
#[derive(Clone, Default)]
pub struct RowBlock {
    pub times: Vec<Time>,
    pub ids: Strings,
    pub texts: Strings,
    /// In place of `texts`, in about half the room.
    packed_texts: Option<Arc<PackedTexts>>,
    kept: Vec<Kept>,
    vectors: Vec<Option<Embedding>>,
    pub series: Vec<SeriesFacts>,
    /// A character for each slot of a meter-day: `1` on, `0` off, `-` exporting, `?` unknown.
    pub slots: Strings,
    pub amounts: SlotAmounts,
    /// The readings of the days that leave the windows, by their places.
    pub logs: Vec<(usize, Blob)>,
    /// Each row's price or load at each step, for its cluster's profile. NaN is missing.
    pub levels: Vec<Option<Arc<[f64]>>>,
    /// A ticker's bad ticks and splits, in words.
    pub flaws: Strings,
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

    /// For the row that is pushed next.
    pub fn give_the_next(&mut self, vector: Option<Embedding>) {
        if vector.is_some() {
            self.vectors.resize(self.times.len(), None);
            self.vectors.push(vector);
        }
    }

    pub fn vector(&self, at: usize) -> Option<&Embedding> {
        self.vectors.get(at)?.as_ref()
    }

    pub fn kept(&self, at: usize) -> &Kept {
        self.kept.get(at).unwrap_or(&Kept(None))
    }

    /// A ticker is its own id, and a meter-day's is `METER/DATE`.
    pub fn entity(&self, at: usize) -> Option<&str> {
        let (facts, id) = (self.series.get(at)?, self.ids.get(at));
        if facts.local_date.is_some() { id.rsplit_once('/').map(|(meter, _)| meter) } else { Some(id) }
    }

    pub fn log(&self, at: usize) -> Option<&Blob> {
        self.logs.binary_search_by_key(&at, |it| it.0).ok().map(|found| &self.logs[found].1)
    }

    pub fn levels(&self, at: usize) -> Option<&[f64]> {
        self.levels.get(at)?.as_deref()
    }

    pub fn text(&self, at: usize) -> Option<Cow<'_, str>> {
        let text = match &self.packed_texts {
            None => Cow::from(self.texts.get(at)),
            Some(it) => {
                String::from_utf8(Decompressor::new(&it.symbols, &it.lengths).decompress(it.texts.get(at))).ok()?.into()
            }
        };
        Some(text).filter(|text| !text.is_empty())
    }

    pub fn is_packed(&self) -> bool {
        self.packed_texts.is_some()
    }

    /// The same rows in less room. No more can be added.
    pub fn packed(&self) -> Self {
        let texts: Vec<_> = (0..self.times.len()).map(|at| self.texts.get(at).as_bytes()).collect();
        let (table, mut packed) = (Compressor::train(&texts), Lists::with_capacity(texts.len(), self.texts.text.len()));
        for text in texts {
            packed.items.extend(table.compress(text));
            packed.end_list();
        }
        // The table is far smaller without what only packing needs.
        let CompressorParts { symbols, lengths, .. } = table.into_parts();
        let packed_texts = Some(Arc::new(PackedTexts { symbols, lengths, texts: compacted(&packed) }));
        let (ids, times, kept) = (compacted(&self.ids), self.times.clone(), self.kept.clone());
        Self { times, ids, packed_texts, kept, vectors: self.vectors.clone(), ..Self::default() }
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

    /// Puts the patterns that first came at the same time in an order that only their content decides, so that neither
    /// ids nor the order of a file show in the clusters. Patterns must be numbered by their first rows.
    pub fn break_ties_by_content(&mut self) {
        let mut times = Vec::with_capacity(self.patterns.count());
        for row in self.iter() {
            if row.pattern == Ok(RowIx::new(times.len())) {
                times.push(*row.time());
            }
        }
        if let Some(place_of) = self.patterns.sort_ties(&times) {
            self.pattern_of.iter_mut().flatten().for_each(|pattern| *pattern = place_of[pattern.index()]);
        }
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

    pub fn text(self) -> Option<Cow<'a, str>> {
        self.block.text(self.at)
    }

    pub fn kept(self) -> &'a Kept {
        self.block.kept(self.at)
    }

    pub fn vector(self) -> Option<&'a Embedding> {
        self.block.vector(self.at)
    }

    pub fn series(self) -> Option<&'a SeriesFacts> {
        self.block.series.get(self.at)
    }

    pub fn entity(self) -> Option<&'a str> {
        self.block.entity(self.at)
    }

    pub fn levels(self) -> Option<&'a [f64]> {
        self.block.levels(self.at)
    }

    pub fn slots(self) -> Option<&'a str> {
        Some(self.block.slots.get(self.at)).filter(|slots| !slots.is_empty())
    }

    pub fn flaws(self) -> Option<&'a str> {
        Some(self.block.flaws.get(self.at)).filter(|flaws| !flaws.is_empty())
    }

    /// The text that it brings to `members`, apart from its feature values.
    pub fn written_bytes(self) -> usize {
        self.id().len() + bytes_of_pairs(self.kept().pairs())
    }
}

/// Gives the rows that are to be clustered their patterns, in order. Until then any pattern marks such a row.
pub fn set_patterns(rows: &mut [Result<RowIx, Reason>], patterns: Vec<RowIx>) {
    rows.iter_mut().flatten().zip(patterns).for_each(|(slot, pattern)| *slot = pattern);
}

/// The columns of `members` that only meter-days and tickers have.
#[derive(Clone, Debug, Default)]
pub struct SeriesFacts {
    pub local_date: Option<Date>,
    pub readings: u32,
    pub unit: Option<Unit>,
    pub energy: Option<Energy>,
    /// The usual amount of such a day, and whether this one is unlike it.
    pub expected: Option<(f32, bool)>,
}

impl SeriesFacts {
    pub fn expected_amount(&self) -> Option<f64> {
        self.expected.map(|(amount, _)| Energy::roughly(amount.into()))
    }
}

/// A meter-day's amounts, in its unit.
#[derive(Clone, Copy, Debug)]
pub struct Energy {
    /// What came in, less what went out.
    pub total: f64,
    pub exported: f64,
    pub base: f64,
    pub out_of_hours: f64,
    /// What switching off outside the opening hours could save.
    pub avoidable: f64,
    pub unknown: f64,
    pub ignored_readings: u32,
    /// Whether readings cover the day.
    pub is_complete: bool,
    /// Whether they are short enough for `base` and `out_of_hours` to mean anything.
    pub tells_the_time: bool,
}

impl Energy {
    /// To the nearest of so many steps in a unit, and never to minus zero.
    pub fn in_steps(amount: f64, steps: f64) -> f64 {
        (amount * steps).round() / steps + 0.0
    }

    /// Rounding hides the noise of binary fractions.
    pub fn rounded(amount: f64) -> f64 {
        Self::in_steps(amount, 1e6)
    }

    /// For what comes from a meter's memory, which has only single precision.
    pub fn roughly(amount: f64) -> f64 {
        Self::in_steps(amount, 1e3)
    }

    pub fn imported(self) -> f64 {
        Self::rounded(self.total + self.exported)
    }

    pub fn base(self) -> Option<f64> {
        self.tells_the_time.then_some(self.base)
    }

    pub fn out_of_hours(self) -> Option<f64> {
        self.tells_the_time.then_some(self.out_of_hours)
    }

    pub fn avoidable(self) -> Option<f64> {
        self.tells_the_time.then_some(self.avoidable)
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn block(texts: &[String]) -> RowBlock {
        let mut block = RowBlock::default();
        for text in texts {
            block.push(["id"], Time::EPOCH, Kept(None));
            block.texts.push([text.as_str()]);
        }
        block
    }

    #[test]
    fn packed_texts_read_back_and_take_less_room() {
        let english = (0..300).map(|at| "the ferry to café Ærø is late ".repeat(at % 4));
        let texts: Vec<_> = english.chain((0..300).map(|at| format!("港のフェリーが{at}分遅れています"))).collect();
        let block = block(&texts).packed();
        assert!(texts.iter().enumerate().all(|(at, text)| block.text(at).unwrap_or_default() == **text));
        assert!(block.packed_texts.unwrap().texts.items.len() < texts.concat().len() / 2);
    }
}
