//! The sizes and kinship of one group's clusters, window by window.

use std::collections::BTreeMap;

use fitstream_core::model::wording::share;
use fitstream_core::model::{ClusterId, Text, Time, Trend};
use fitstream_core::tables::{ClusterRow, WindowRow};
use fitstream_core::track::Status;

/// A window of the group.
pub struct Frame {
    pub start: Time,
    pub end: Time,
    pub rows: i64,
    pub assigned: i64,
    pub partial: bool,
}

#[derive(Default)]
pub struct Life {
    pub label: Text,
    /// Places in [`History::frames`], ascending, with the cluster's size there. Never empty.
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

#[derive(Default)]
pub struct History {
    pub frames: Vec<Frame>,
    pub lives: BTreeMap<ClusterId, Life>,
    /// The frame that the last is compared with. See [`History::choose_reference`].
    pub reference: Option<usize>,
}

impl History {
    /// Takes the group's part of the next window.
    pub(super) fn add(&mut self, group: &Text, windows: &[WindowRow], clusters: &[ClusterRow]) {
        // Several streams have a row for one group when the topic is not keyed by it.
        let own = windows.iter().filter(|window| window.group_key == *group);
        let Some(window) = own.clone().next() else { return };
        let (rows, assigned) = (own.clone().map(|it| it.row_count).sum(), own.map(|it| it.assigned_count).sum());
        let frame = self.frames.len();
        let (start, end) = (window.window_start, window.window_end);
        self.frames.push(Frame { start, end, rows, assigned, partial: window.partial });

        for cluster in clusters.iter().filter(|cluster| cluster.group_key == *group) {
            let id = cluster.cluster_id;
            let mut absorbed = Vec::new();
            for &parent in cluster.parents.iter().filter(|&&it| cluster.status == Status::Merged && it != id) {
                if let Some(life) = self.lives.get_mut(&parent) {
                    life.merged_into = Some(id);
                    absorbed.push(parent);
                }
            }
            let split_from = cluster.parents.first().copied().filter(|_| cluster.status == Status::Split);
            let life = self.lives.entry(id).or_insert_with(|| Life { split_from, ..Life::default() });
            life.label = cluster.label.clone();
            life.sizes.push((frame, cluster.size));
            life.absorbed.append(&mut absorbed);
        }
    }

    pub fn last(&self) -> usize {
        self.frames.len() - 1
    }

    /// Neighbouring windows share most of their rows, and so hide change. The reference is the
    /// latest window that shares none with the last, or else the earliest that the input spans.
    pub(super) fn choose_reference(&mut self) {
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
    fn history(windows: i64, minutes: i64, partial: i64) -> History {
        let frame = |at: i64| {
            let end = Time::EPOCH + Span::MINUTE * at;
            Frame { start: end - Span::MINUTE * minutes, end, rows: 1000, assigned: 1000, partial: at < partial }
        };
        let mut history = History { frames: (0..windows).map(frame).collect(), ..History::default() };
        history.choose_reference();
        history
    }

    fn life(sizes: &[(usize, i64)], absorbed: &[i64]) -> Life {
        let absorbed = absorbed.iter().copied().map(ClusterId).collect();
        Life { label: Text::default(), sizes: sizes.to_vec(), split_from: None, merged_into: None, absorbed }
    }

    #[test]
    fn the_reference_shares_as_few_rows_with_the_last_window_as_a_whole_window_can() {
        let references = [(10, 3, 2), (6, 4, 3), (3, 5, 3), (1, 1, 0)].map(|(a, b, c)| history(a, b, c).reference);
        assert_eq!(references, [Some(6), Some(3), Some(1), None]);
    }

    #[test]
    fn a_merge_is_not_growth() {
        let mut history = history(2, 1, 0);
        history.lives.insert(ClusterId(2), life(&[(0, 100)], &[]));
        assert_eq!(history.change(&life(&[(0, 100), (1, 200)], &[2])), Change::Steady);
        assert_eq!(history.change(&life(&[(0, 100), (1, 200)], &[])), Change::Growing(0.1));
        assert_eq!(history.change(&life(&[(1, 200)], &[])), Change::New);
    }
}
