//! Boiling a period's windows down to what a page can show, one window in memory at a time.

mod accounts;
mod energy;
mod history;
mod story;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use fitstream_core::model::{KindName, RejectReason, Span, Text, Time};
use fitstream_core::tables::{ClusterRow, MemberRow, WindowRow};
use fitstream_core::window::ClosedBy;
use fitstream_io::error::{Error, Result};
use fitstream_io::tables::{Catalogue, WindowFiles};
use itertools::Itertools;
use jiff::tz::TimeZone;

pub use self::accounts::{Intake, Rejected, Rejects, Totals};
pub use self::energy::{Day, Energy, Use};
pub use self::history::{Change, History, Life};
pub use self::story::{Colour, Portrait, Story};
use super::schedule::floor;

const MOST_STORIES: usize = 6;

/// What a report covers: the windows that end after `from` and by `to`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub group: Option<String>,
}

impl Scope {
    pub fn select(&self, catalogue: &Catalogue) -> Range<usize> {
        self.from.map_or(0, |from| catalogue.ended_by(from))..catalogue.ended_by(self.to.unwrap_or(Time::MAX))
    }
}

pub struct Digest {
    pub kind: KindName,
    pub zone: TimeZone,
    /// The times of the rows that are counted, unless they have none.
    pub period: Option<Range<Time>>,
    pub window_count: usize,
    /// The windows that lack events because of a limit.
    pub incomplete_windows: usize,
    /// Largest first.
    pub groups: Vec<Group>,
    /// Of the first few groups.
    pub stories: Vec<Story>,
    pub rejected: BTreeMap<RejectReason, Rejected>,
}

/// One value of `group_by`, or the whole output.
pub struct Group {
    /// Its last window in the period.
    pub window: WindowRow,
    /// The size and label of its largest cluster: of the period for posts and records, or else of that window.
    pub largest: Option<(i64, Text)>,
    pub totals: Totals,
    /// Its rows in all windows, by which groups are ranked before their rows are counted.
    weight: i64,
}

impl Digest {
    pub fn read(catalogue: &Catalogue, scope: &Scope, rejects: &Rejects) -> Result<Self> {
        let (all, selected) = (catalogue.windows(), scope.select(catalogue));
        let windows = all.get(selected.clone()).unwrap_or_default();
        let (opening, mut groups) = opening_and_groups(catalogue, windows, scope)?;
        let (kind, zone) = (opening.kind, opening.zone());

        let told = groups.len().min(MOST_STORIES);
        let largest = groups.values().sorted_by_key(|group| Reverse(group.weight)).take(told);
        let mut stories: Vec<_> = largest.map(|group| Story::begin(catalogue, &group.window)).try_collect()?;

        // The window before the period shows what the first one changed.
        let before = all[..selected.start].last().filter(|before| before.end >= opening.window_start);
        let (mut earliest, mut incomplete_windows) = (None, 0);
        for files in before.into_iter().chain(windows) {
            let (rows, clusters) = (catalogue.read::<WindowRow>(files)?, catalogue.read::<ClusterRow>(files)?);
            stories.iter_mut().for_each(|story| story.history.add(&story.window.group_key, &rows, &clusters));
            if before.is_some_and(|before| before.end == files.end) {
                continue;
            }
            incomplete_windows += usize::from(rows.iter().any(|window| window.excess_count > Some(0)));
            note_delays_and_largest(&mut groups, &rows, clusters);
            let mut members = counted_rows(catalogue, files, kind, &groups)?;
            if kind == KindName::Meters && rows.iter().any(|window| window.closed_by == ClosedBy::End) {
                let next = windows.get(windows.partition_point(|window| window.end <= files.end));
                next.map_or(Ok(()), |next| complete(&mut members, catalogue, next))?;
            }
            for member in members {
                let Some(group) = groups.get_mut(&member.group_key) else { continue };
                group.totals.count(&member);
                earliest = earliest.into_iter().chain(member.event_time).min();
                if let Some(story) = stories.iter_mut().find(|story| story.window.group_key == member.group_key) {
                    story.energy.count(member);
                }
            }
        }
        stories.iter_mut().try_for_each(|story| story.finish(catalogue, told))?;

        let start = before.map_or_else(|| first_time(&opening, earliest, &zone), |before| before.end);
        Ok(Self {
            kind,
            period: earliest.map(|_| start..windows[windows.len() - 1].end),
            zone,
            window_count: windows.len(),
            incomplete_windows,
            groups: groups.into_values().sorted_by_key(|group| Reverse(group.weight)).collect(),
            stories,
            rejected: rejects.of(selected.start..if scope.to.is_some() { selected.end } else { usize::MAX }),
        })
    }
}

/// The first window of the period, and its groups.
fn opening_and_groups(
    catalogue: &Catalogue,
    windows: &[WindowFiles],
    scope: &Scope,
) -> Result<(WindowRow, BTreeMap<Text, Group>)> {
    let (mut opening, mut groups) = (None, BTreeMap::new());
    for files in windows {
        let rows = catalogue.read::<WindowRow>(files)?.into_iter();
        for window in rows.filter(|it| scope.group.as_deref().is_none_or(|key| *it.group_key == *key)) {
            opening.get_or_insert_with(|| window.clone());
            let weight = window.row_count + groups.get(&window.group_key).map_or(0, |group: &Group| group.weight);
            groups.insert(window.group_key.clone(), Group { window, largest: None, totals: Totals::default(), weight });
        }
    }
    let group = scope.group.as_ref().map(|key| format!(" of the group {key:?}")).unwrap_or_default();
    Ok((opening.ok_or_else(|| Error::Usage(format!("no window{group} ends in that period")))?, groups))
}

fn note_delays_and_largest(groups: &mut BTreeMap<Text, Group>, rows: &[WindowRow], clusters: Vec<ClusterRow>) {
    for row in rows {
        groups.entry(row.group_key.clone()).and_modify(|group| group.totals.delayed += row.delayed_count);
    }
    for cluster in clusters {
        let Some(Group { window, largest, .. }) = groups.get_mut(&cluster.group_key) else { continue };
        if matches!(window.kind, KindName::Posts | KindName::Records) || window.window_end == cluster.window_end {
            *largest = largest.take().max(Some((cluster.size, cluster.label)));
        }
    }
}

/// A row counts in the first window that holds it. A ticker stays for good, so it counts in the last.
fn counted_rows(
    catalogue: &Catalogue,
    files: &WindowFiles,
    kind: KindName,
    groups: &BTreeMap<Text, Group>,
) -> Result<Vec<MemberRow>> {
    if kind != KindName::Prices {
        return catalogue.first_seen(files);
    }
    let ends_here = |group: &Group| group.window.window_end == files.end;
    let mut members: Vec<MemberRow> = if groups.values().any(ends_here) { catalogue.read(files)? } else { Vec::new() };
    members.retain(|member| groups.get(&member.group_key).is_some_and(ends_here));
    Ok(members)
}

/// A run may have ended in the middle of a day. The next window then has the whole of it.
fn complete(days: &mut [MemberRow], catalogue: &Catalogue, next: &WindowFiles) -> Result<()> {
    let key = |row: &MemberRow| (row.group_key.clone(), row.id.clone());
    let mut later: BTreeMap<_, _> =
        catalogue.read::<MemberRow>(next)?.into_iter().map(|row| (key(&row), row)).collect();
    for day in days {
        if let Some(whole) = later.remove(&key(day)).filter(|whole| whole.readings > day.readings) {
            *day = whole;
        }
    }
    Ok(())
}

/// An output's first window may start long before its data does.
fn first_time(opening: &WindowRow, earliest_row: Option<Time>, zone: &TimeZone) -> Time {
    let first_day = || opening.profile_steps.as_ref()?.first()?.parse().ok().map(|date| Time::start_of(date, zone));
    let first = if opening.kind == KindName::Prices { first_day() } else { earliest_row };
    first
        .filter(|_| opening.partial)
        .map_or(opening.window_start, |it| floor(it, Span::MINUTE).max(opening.window_start))
}
