//! One window's rows, from its snapshot or else from history.

use fitstream_core::model::{KindName, Period, Text, Time};
use fitstream_core::tables::{ClusterRow, FeatureRow, HistoryTable, MemberRow, TimelineRow, WindowRow};
use fitstream_io::error::Result;
use fitstream_io::history::FileReader;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::memo::Digest;
use super::{Archive, Scope, once};

impl Digest for Vec<Text> {
    fn bytes(&self) -> usize {
        self.iter().map(|text| size_of::<Text>() + text.len()).sum()
    }
}

impl Archive {
    /// The ends of the windows that history has, oldest first.
    pub fn recorded_ends(&self) -> Result<&[Time]> {
        let read = |reader: &FileReader| {
            let mut ends = Vec::new();
            reader.read(Some(&[WindowRow::TIME]), None, |batch| {
                ends.extend(batch.times(WindowRow::TIME).values().iter().dedup().map(|&end| Time::from_micros(end)));
                Ok(())
            })?;
            Ok(ends)
        };
        let all = || {
            let mut ends = Vec::new();
            self.scan::<WindowRow, _>(Period::ALWAYS, read, |some| ends.extend(some))?;
            Ok(ends.into_iter().sorted_unstable().dedup().collect())
        };
        once(&self.ends, all).map(Vec::as_slice)
    }

    /// The values of `group_by` that have had a window, in order.
    pub fn groups(&self) -> Result<Vec<Text>> {
        let read = |reader: &FileReader| {
            let mut keys = HashSet::<Text>::default();
            reader.read(Some(&["group_key"]), None, |batch| {
                keys.extend(batch.texts("group_key").iter().flatten().map(Text::from));
                Ok(())
            })?;
            Ok(Vec::from_iter(keys))
        };
        let files = self.digests::<WindowRow, _>((&Scope::default(), "groups"), read)?;
        Ok(files.iter().flat_map(|keys| keys.iter()).unique().sorted().cloned().collect())
    }

    /// The ends of all windows of which anything is left, oldest first. There is at least one.
    pub fn ends(&self) -> Result<Vec<Time>> {
        let recorded = if self.has_history { self.recorded_ends()? } else { &[] };
        let kept = self.snapshots()?.windows().iter().map(|window| window.end);
        Ok(kept.merge(recorded.iter().copied()).dedup().collect())
    }

    pub(super) fn recorded<T: HistoryTable>(&self, end: Time) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each(Period::at(end), |row| rows.push(row)).map(|()| rows)
    }

    /// One for each group.
    pub fn windows(&self, end: Time) -> Result<Vec<WindowRow>> {
        self.snapshots()?.read_if_kept(end)?.map_or_else(|| self.recorded(end), Ok)
    }

    /// Without a snapshot, a cluster has the features of its peak, and no examples.
    pub fn clusters(&self, end: Time) -> Result<Vec<ClusterRow>> {
        if let Some(clusters) = self.snapshots()?.read_if_kept(end)? {
            return Ok(clusters);
        }
        let (rows, start) =
            (self.recorded::<TimelineRow>(end)?, self.windows(end)?.first().map_or(end, |it| it.window_start));
        let mut topics = self.topics(&rows.iter().map(|row| row.cluster_id).collect(), Some(end))?;
        let cluster = |row: TimelineRow| {
            let topic = topics.remove(&row.cluster_id);
            row.into_cluster(start, topic)
        };
        Ok(rows.into_iter().map(cluster).collect())
    }

    pub fn features(&self, end: Time) -> Result<Vec<FeatureRow>> {
        Ok(self.snapshots()?.read_if_kept(end)?.unwrap_or_default())
    }

    /// The rows of a window, and whether they are those of its snapshot. If not, each is where its last window put it.
    /// A meter's day has its present figures either way.
    pub fn members(&self, end: Time) -> Result<(Vec<MemberRow>, bool)> {
        let kept: Option<Vec<MemberRow>> = self.snapshots()?.read_if_kept(end)?;
        let (kind, windows) = (self.kind(), self.windows(end)?);
        let Some(window) = windows.first().filter(|_| kept.is_none() || (kind == KindName::Meters && self.has_history))
        else {
            return Ok((kept.unwrap_or_default(), true));
        };
        let is_timed = window.window_start != Time::EPOCH && kind != KindName::Prices;
        // One window of all the input starts with its first reading, which may be after that day's midnight.
        let start = Scope::between(window.window_start, end).for_kind(kind, &self.zone).from;
        let scope = if is_timed { Scope { from: start, to: Some(end), group: None } } else { Scope::default() };
        let Some(mut members) = kept else {
            let was_held = |last| if kind == KindName::Prices { last == Some(end) } else { last >= Some(end) };
            let mut held = Vec::new();
            self.each_row(&scope, |row| held.extend(was_held(row.last_window).then(|| row.into_member(window))))?;
            return Ok((held, false));
        };
        let places: HashMap<_, _> = members.iter().map(|it| (it.group_key.clone(), it.id.clone())).zip(0..).collect();
        self.each_row(&scope, |row| {
            if let Some(&at) = places.get(&(row.group_key.clone(), row.id.clone())) {
                row.bring_up_to_date(&mut members[at]);
            }
        })?;
        Ok((members, true))
    }
}
