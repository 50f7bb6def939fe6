//! Boiling a period of history down to what a page can show.

mod chapter;
mod energy;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fitstream_core::model::{ClusterId, KindName, Period, RejectReason, Span, Text, Time};
use fitstream_core::tables::{TimelineRow, WindowRow};
use fitstream_io::error::Result;
use itertools::Itertools;
use jiff::tz::TimeZone;

pub use self::chapter::{Chapter, Colour, Portrait, STORIES_SHOWN};
pub use self::energy::{Day, Energy};
use super::schedule::floor;
use crate::archive::{Archive, Frame, Scope, Tally};
pub use crate::archive::{Change, Intake, Life, Lineage, Rejected, Rejects, Totals};

const MOST_CHAPTERS: usize = 6;

pub struct Digest {
    pub scope: Scope,
    pub kind: KindName,
    pub zone: TimeZone,
    /// The times of the rows that are counted, unless they have none.
    pub period: Option<Range<Time>>,
    pub window_count: usize,
    /// The windows that lack events because of a limit.
    pub incomplete_windows: usize,
    /// Where history's rows begin, if some of the period's have expired.
    pub rows_from: Option<Time>,
    /// Largest first.
    pub groups: Vec<Group>,
    /// Of the first few groups.
    pub chapters: Vec<Chapter>,
    pub rejected: BTreeMap<RejectReason, Rejected>,
}

/// One value of `group_by`, or the whole output.
pub struct Group {
    /// Its last window in the period.
    pub window: WindowRow,
    /// The size and label of its largest cluster: of the period for posts and records, or else of that window.
    pub largest: Option<(i64, Text)>,
    pub totals: Totals,
    /// The events that came after some of their windows had closed.
    pub delayed: i64,
}

impl Group {
    fn of(window: WindowRow) -> Self {
        Self { window, largest: None, totals: Totals::default(), delayed: 0 }
    }
}

/// What the windows of a period say of themselves.
#[derive(Default)]
struct Windows {
    opening: Option<WindowRow>,
    groups: BTreeMap<Text, Group>,
    ends: BTreeSet<Time>,
    incomplete: BTreeSet<Time>,
}

impl Windows {
    fn read(archive: &Archive, scope: &Scope, ends: Period) -> Result<Self> {
        let mut all = Self::default();
        archive.each(ends, |window: WindowRow| {
            all.ends.insert(window.window_end);
            all.incomplete.extend((window.excess_count > Some(0)).then_some(window.window_end));
            if !scope.has_group(&window.group_key) {
                return;
            }
            if all.opening.as_ref().is_none_or(|opening| window.window_end < opening.window_end) {
                all.opening = Some(window.clone());
            }
            let group = all.groups.entry(window.group_key.clone()).or_insert_with(|| Group::of(window.clone()));
            group.delayed += window.delayed_count;
            if window.window_end > group.window.window_end {
                group.window = window;
            }
        })?;
        Ok(all)
    }
}

impl Digest {
    /// `None` if the scope has neither a window nor a row.
    pub fn read(archive: &Archive, scope: &Scope, rejects: &Rejects) -> Result<Option<Self>> {
        let (kind, zone, ends) = (archive.kind(), archive.zone.clone(), archive.recorded_ends()?);
        let rows = scope.clone().for_kind(kind, &zone);
        // A ticker has one row for all its windows, so it is counted in the last.
        let tally = if kind == KindName::Prices { Tally::default() } else { archive.tally(&rows)? };
        let selected = match scope.windows_among(ends) {
            selected if !selected.is_empty() => selected,
            _ if tally.groups.is_empty() => return Ok(None),
            // Rows that came late may lie where no window ends. They are shown against the next.
            none => none.start.min(ends.len() - 1)..none.start.min(ends.len() - 1) + 1,
        };
        let own_ends = Period { first: ends[selected.start], last: ends[selected.end - 1] };
        let Windows { opening, mut groups, ends: counted, incomplete } = Windows::read(archive, scope, own_ends)?;
        let Some(opening) = opening.or_else(|| tally.groups.keys().next().map(|_| archive.newest.clone())) else {
            return Ok(None);
        };
        for (key, totals) in &tally.groups {
            let blank = || WindowRow {
                group_key: key.clone(),
                row_count: 0,
                assigned_count: 0,
                cluster_count: 0,
                ..opening.clone()
            };
            groups.entry(key.clone()).or_insert_with(|| Group::of(blank())).totals = totals.clone();
        }
        if kind == KindName::Prices {
            count_tickers(archive, &mut groups)?;
        }

        let told = groups.len().min(MOST_CHAPTERS);
        let largest = groups.values().sorted_by_key(|group| Reverse(group.totals.rows)).take(told);
        let mut chapters: Vec<_> = largest.map(|group| Chapter::begin(archive, &group.window, &rows)).try_collect()?;
        // The window before the period shows what the first one changed.
        let before = ends[..selected.start].last().copied().filter(|&before| before >= opening.window_start);
        follow_clusters(
            archive,
            Period { first: before.unwrap_or(own_ends.first), ..own_ends },
            &tally,
            &mut chapters,
            &mut groups,
        )?;
        if kind == KindName::Meters {
            count_energy(archive, &rows, &mut chapters)?;
        }
        for story in tally.stories() {
            let own = chapters.iter_mut().find(|chapter| chapter.window.group_key == story.group_key);
            own.into_iter().for_each(|chapter| chapter.stories.push(story.clone()));
        }
        for alert in archive.alerts(scope.ends())? {
            let own = chapters.iter_mut().find(|chapter| chapter.window.group_key == alert.group_key);
            own.into_iter().for_each(|chapter| chapter.alerts.push(alert.clone()));
        }
        chapters.iter_mut().try_for_each(|chapter| chapter.finish(archive, told))?;

        let earliest = tally.period.map(|period| period.first);
        let start = before.map_or_else(|| first_time(&opening, earliest, &zone), |before| rows.from.unwrap_or(before));
        let period = match kind {
            KindName::Prices => before.unwrap_or(start)..own_ends.last,
            _ => start.max(rows.period().first)..rows.to.map_or(own_ends.last, |to| to.min(archive.newest.window_end)),
        };
        let is_timed = opening.window_start != Time::EPOCH;
        Ok(Some(Self {
            scope: scope.clone(),
            kind,
            period: is_timed.then_some(period),
            zone,
            window_count: counted.len(),
            incomplete_windows: incomplete.len(),
            rows_from: archive.rows_expired_before(scope)?,
            groups: groups.into_values().sorted_by_key(|group| Reverse(group.totals.rows)).collect(),
            chapters,
            rejected: rejects.of(selected.start..if scope.to.is_some() { selected.end } else { usize::MAX }),
        }))
    }
}

fn count_tickers(archive: &Archive, groups: &mut BTreeMap<Text, Group>) -> Result<()> {
    for end in groups.values().map(|group| group.window.window_end).collect::<BTreeSet<_>>() {
        for member in archive.members(end)?.0.into_iter().filter(|member| member.reason.is_some()) {
            let own = groups.get_mut(&member.group_key).filter(|group| group.window.window_end == end);
            own.into_iter().for_each(|group| group.totals.count(member.reason, 1));
        }
    }
    // The window's own count holds even where its snapshot is gone.
    groups.values_mut().for_each(|group| group.totals.rows = group.window.row_count);
    Ok(())
}

/// Gives each chapter its windows and clusters, and each group its largest cluster.
fn follow_clusters(
    archive: &Archive,
    ends: Period,
    tally: &Tally,
    chapters: &mut [Chapter],
    groups: &mut BTreeMap<Text, Group>,
) -> Result<()> {
    let mut windows = vec![Vec::new(); chapters.len()];
    let place = |key: &Text, chapters: &[Chapter]| chapters.iter().position(|chapter| chapter.window.group_key == *key);
    archive.each(ends, |window: WindowRow| {
        place(&window.group_key, chapters).into_iter().for_each(|at| windows[at].push(Frame::of(&window)));
    })?;
    chapters
        .iter_mut()
        .zip(windows)
        .for_each(|(chapter, frames)| chapter.lineage = Lineage::over(frames, &chapter.window));
    let leaders: BTreeSet<ClusterId> =
        tally.largest(usize::MAX).into_iter().unique_by(|(_, it)| &it.group).map(|(id, _)| id).collect();
    let lasts = matches!(archive.kind(), KindName::Meters | KindName::Prices);
    archive.each(ends, |cluster: TimelineRow| {
        let Some(group) = groups.get_mut(&cluster.group_key) else { return };
        if if lasts { cluster.window_end == group.window.window_end } else { leaders.contains(&cluster.cluster_id) } {
            group.largest = group.largest.take().max(Some((cluster.size, cluster.label.clone())));
        }
        place(&cluster.group_key, chapters).into_iter().for_each(|at| chapters[at].lineage.add(&cluster));
    })?;
    for chapter in chapters {
        chapter.lineage.finish(|id| tally.clusters.get(&id).map_or(0, |cluster| cluster.rows));
    }
    Ok(())
}

/// The days of a chapter's last window that lie before the period are read too, to be seen against.
fn count_energy(archive: &Archive, rows: &Scope, chapters: &mut [Chapter]) -> Result<()> {
    let from = chapters.iter().map(|chapter| chapter.window.window_start).min().min(rows.from);
    archive.each_row(&Scope { from, ..rows.clone() }, |row| {
        let Some(Chapter { energy, window, .. }) = chapters.iter_mut().find(|it| it.window.group_key == row.group_key)
        else {
            return;
        };
        match row.event_time {
            time if time >= rows.from => energy.count(row),
            time if time >= Some(window.window_start) => energy.earlier.count(&row),
            _ => {}
        }
    })?;
    chapters.iter_mut().try_for_each(|it| it.energy.finish(archive, rows, (&it.window, &it.members)))
}

/// An output's first window may start long before its data does, and rows that came late may lie before it.
fn first_time(opening: &WindowRow, earliest_row: Option<Time>, zone: &TimeZone) -> Time {
    let first_day = || opening.profile_steps.as_ref()?.first()?.parse().ok().map(|date| Time::start_of(date, zone));
    match if opening.kind == KindName::Prices { first_day() } else { earliest_row } {
        Some(first) if opening.partial => floor(first, Span::MINUTE).max(opening.window_start.min(first)),
        first => first.map_or(opening.window_start, |first| first.min(opening.window_start)),
    }
}
