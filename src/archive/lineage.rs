//! The sizes and kinship of one group's clusters, window by window.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fitstream_core::model::wording::share;
use fitstream_core::model::{ClusterId, Period, Text, Time, Trend};
use fitstream_core::tables::{MemberRow, TimelineRow, WindowRow};
use fitstream_core::track::Status;
use fitstream_io::error::Result;
use itertools::Itertools;
use serde::Serialize;

use super::Archive;

/// A window of the group.
#[derive(Clone)]
pub struct Frame {
    pub start: Time,
    pub end: Time,
    pub rows: i64,
    pub assigned: i64,
    pub partial: bool,
}

impl Frame {
    pub fn of(window: &WindowRow) -> Self {
        let WindowRow {
            window_start: start, window_end: end, row_count: rows, assigned_count: assigned, partial, ..
        } = *window;
        Self { start, end, rows, assigned, partial }
    }
}

#[derive(Default)]
pub struct Life {
    pub label: Text,
    labelled_in: usize,
    /// The period's rows whose last window put them in it.
    pub rows: i64,
    /// Places in [`Lineage::frames`], ascending, with the cluster's size there. Never empty.
    pub sizes: Vec<(usize, i64)>,
    pub split_from: Option<ClusterId>,
    pub merged_into: Option<ClusterId>,
    /// The clusters that were merged into it.
    pub absorbed: Vec<ClusterId>,
}

impl Life {
    pub fn first(&self) -> usize {
        self.sizes[0].0
    }

    pub fn last(&self) -> usize {
        self.sizes[self.sizes.len() - 1].0
    }

    pub fn size_in(&self, frame: usize) -> i64 {
        self.sizes.binary_search_by_key(&frame, |&(frame, _)| frame).map_or(0, |at| self.sizes[at].1)
    }

    /// The frame in which it was largest, and its size there.
    pub fn peak(&self) -> (usize, i64) {
        self.sizes.iter().copied().max_by_key(|&(_, size)| size).unwrap_or_default()
    }
}

/// How a cluster stands in the last window, against the reference window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    New,
    SplitFrom(ClusterId),
    /// From this share of the rows.
    Growing(f64),
    Fading(f64),
    Steady,
    MergedInto(ClusterId),
    Ended,
    /// There is no earlier window.
    Unknown,
}

/// Tickers that went from one cluster to another.
#[derive(Serialize)]
pub struct Flow {
    pub from: ClusterId,
    pub to: ClusterId,
    pub tickers: Vec<Text>,
}

#[derive(Default)]
pub struct Lineage {
    pub frames: Vec<Frame>,
    pub lives: BTreeMap<ClusterId, Life>,
    /// The frame that the last is compared with. See [`Lineage::choose_reference`].
    pub reference: Option<usize>,
}

impl Lineage {
    /// Of the group of `last`, from the window that ends at `first` up to that one.
    pub fn read(archive: &Archive, first: Time, last: &WindowRow) -> Result<Self> {
        let (ends, mut frames) = (Period { first, last: last.window_end }, Vec::new());
        archive.each(ends, |it: WindowRow| frames.extend((it.group_key == last.group_key).then(|| Frame::of(&it))))?;
        let mut lineage = Self::over(frames, last);
        archive.each(ends, |cluster: TimelineRow| {
            if cluster.group_key == last.group_key {
                lineage.add(&cluster);
            }
        })?;
        lineage.finish(|_| 0);
        Ok(lineage)
    }

    /// `frames` are in any order. A group whose rows all came late has none, and gets that of `last`.
    pub fn over(mut frames: Vec<Frame>, last: &WindowRow) -> Self {
        frames.extend(frames.is_empty().then(|| Frame::of(last)));
        frames.sort_by_key(|frame| frame.end);
        // Several streams have a row for one group when the topic is not keyed by it.
        frames.dedup_by(|next, kept| {
            let is_same = next.end == kept.end;
            if is_same {
                (kept.rows, kept.assigned) = (kept.rows + next.rows, kept.assigned + next.assigned);
            }
            is_same
        });
        Self { frames, ..Self::default() }
    }

    /// Takes a cluster of any of the frames, in any order.
    pub fn add(&mut self, cluster: &TimelineRow) {
        let Ok(frame) = self.frames.binary_search_by_key(&cluster.window_end, |frame| frame.end) else { return };
        let (id, life) = (cluster.cluster_id, self.lives.entry(cluster.cluster_id).or_default());
        if frame >= life.labelled_in {
            (life.label, life.labelled_in) = (cluster.label.clone(), frame);
        }
        life.sizes.push((frame, cluster.size));
        match cluster.status {
            Status::Split => life.split_from = cluster.parents.first().copied(),
            Status::Merged => life.absorbed.extend(cluster.parents.iter().filter(|&&parent| parent != id)),
            Status::New | Status::Continued => {}
        }
    }

    /// Call it after the last cluster.
    pub fn finish(&mut self, rows_of: impl Fn(ClusterId) -> i64) {
        let known: BTreeSet<_> = self.lives.keys().copied().collect();
        let mut merges = Vec::new();
        for (&id, life) in &mut self.lives {
            life.sizes.sort_unstable();
            life.rows = rows_of(id);
            life.absorbed.retain(|parent| known.contains(parent));
            merges.extend(life.absorbed.iter().map(|&parent| (parent, id)));
        }
        merges
            .into_iter()
            .for_each(|(parent, id)| _ = self.lives.entry(parent).and_modify(|life| life.merged_into = Some(id)));
        self.choose_reference();
    }

    pub fn last(&self) -> usize {
        self.frames.len() - 1
    }

    /// Neighbouring windows share most of their rows, and so hide change. The reference is the
    /// latest window that shares none with the last, or else the earliest that the input spans.
    fn choose_reference(&mut self) {
        let Some((last, earlier)) = self.frames.split_last() else { return };
        let apart = earlier.iter().rposition(|frame| frame.end <= last.start && !frame.partial);
        self.reference = apart.or(earlier.iter().position(|frame| !frame.partial)).or(earlier.len().checked_sub(1));
    }

    pub fn share(&self, size: i64, frame: usize) -> f64 {
        share(size, self.frames[frame].rows)
    }

    /// The cluster that `id` has become through merges, which may be itself.
    pub fn heir(&self, id: ClusterId) -> ClusterId {
        let heirs = std::iter::successors(Some(id), |id| self.lives.get(id)?.merged_into);
        heirs.take(self.frames.len()).last().unwrap_or(id)
    }

    /// Largest first. A ticker whose cluster was merged into its present one has not moved.
    pub fn flows(&self, earlier: &[MemberRow], later: &[MemberRow]) -> Vec<Flow> {
        let before: BTreeMap<_, _> = earlier.iter().filter_map(|it| Some((&it.id, it.cluster_id?))).collect();
        let mut moved = BTreeMap::<_, Vec<_>>::new();
        for member in later {
            let clusters = before.get(&member.id).copied().zip(member.cluster_id);
            if let Some(clusters) = clusters.filter(|&(from, to)| self.heir(from) != to) {
                moved.entry(clusters).or_default().push(member.id.clone());
            }
        }
        let flows = moved.into_iter().map(|((from, to), tickers)| Flow { from, to, tickers });
        flows.sorted_by_key(|flow| Reverse(flow.tickers.len())).collect()
    }

    pub fn change(&self, life: &Life) -> Change {
        if life.last() < self.last() {
            return life.merged_into.map_or(Change::Ended, Change::MergedInto);
        }
        let Some(reference) = self.reference else { return Change::Unknown };
        let before = self.share(self.size_with_forebears(life, reference), reference);
        if before == 0.0 {
            return life.split_from.map_or(Change::New, Change::SplitFrom);
        }
        match Trend::of(life.size_in(self.last()), self.frames[self.last()].rows, before) {
            Trend::Growing => Change::Growing(before),
            Trend::Fading => Change::Fading(before),
            Trend::Steady => Change::Steady,
        }
    }

    /// Its size in `frame` with that of the clusters that it took in later, so that a merge is not taken for growth.
    fn size_with_forebears(&self, life: &Life, frame: usize) -> i64 {
        let (mut pending, mut size) = (vec![life], 0);
        while let Some(life) = pending.pop() {
            size += life.size_in(frame);
            let absorbed = life.absorbed.iter().map(|id| &self.lives[id]);
            pending.extend(absorbed.filter(|other| (frame..life.last()).contains(&other.last())));
        }
        size
    }
}

#[cfg(test)]
mod tests {
    use fitstream_core::model::Span;

    use super::*;

    /// Windows of 1,000 rows that end a minute apart. Only the first `partial` are partial.
    fn lineage(windows: i64, minutes: i64, partial: i64) -> Lineage {
        let frame = |at: i64| {
            let end = Time::EPOCH + Span::MINUTE * at;
            Frame { start: end - Span::MINUTE * minutes, end, rows: 1000, assigned: 1000, partial: at < partial }
        };
        let mut lineage = Lineage { frames: (0..windows).map(frame).collect(), ..Lineage::default() };
        lineage.choose_reference();
        lineage
    }

    fn life(sizes: &[(usize, i64)], absorbed: &[i64]) -> Life {
        let absorbed = absorbed.iter().copied().map(ClusterId).collect();
        Life { sizes: sizes.to_vec(), absorbed, ..Life::default() }
    }

    #[test]
    fn the_reference_shares_as_few_rows_with_the_last_window_as_a_whole_window_can() {
        let references = [(10, 3, 2), (6, 4, 3), (3, 5, 3), (1, 1, 0)].map(|(a, b, c)| lineage(a, b, c).reference);
        assert_eq!(references, [Some(6), Some(3), Some(1), None]);
    }

    #[test]
    fn a_merge_is_not_growth() {
        let mut lineage = lineage(2, 1, 0);
        lineage.lives.insert(ClusterId(2), life(&[(0, 100)], &[]));
        assert_eq!(lineage.change(&life(&[(0, 100), (1, 200)], &[2])), Change::Steady);
        assert_eq!(lineage.change(&life(&[(0, 100), (1, 200)], &[])), Change::Growing(0.1));
        assert_eq!(lineage.change(&life(&[(1, 200)], &[])), Change::New);
    }
}
