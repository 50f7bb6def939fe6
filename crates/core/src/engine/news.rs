//! What a window tells of its stories, and which of them it announces.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;

use super::findings::{Findings, placement};
use crate::cluster::Placement;
use crate::kinds::Row;
use crate::kinds::posts::{masked, story_label};
use crate::model::wording::{Nouns, abridged, counted, length};
use crate::model::{ClusterId, KindName, Span, Text, zone_name};
use crate::tables::{AlertKind, AlertRow, ClusterRow, Snapshot, StoryRow};
use crate::track::bursts::Burst;
use crate::track::stories::Present;

/// In bytes.
const LONGEST_HEADLINE: usize = 500;
const WORDS_OF_AN_ALERT: usize = 30;

/// One story in the window.
struct Told<'a> {
    story: &'a Present,
    /// Largest first.
    topics: &'a [&'a ClusterRow],
    label: Text,
}

/// `clusters` are the window's, largest first.
pub(super) fn tell(found: &Findings, clusters: &[ClusterRow], snapshot: &mut Snapshot) {
    let (tracked, heading) = (&found.tracked, found.heading);
    let topics = clusters.iter().into_group_map_by(|cluster| cluster.story_id);
    let typical = if tracked.stories.is_empty() { HashMap::default() } else { typical_rows(found) };
    for story in &tracked.followed.present {
        let topics = &topics[&Some(story.id)];
        let label = story_name(heading.settings.kind, topics.iter().map(|topic| (&*topic.label, topic.size)));
        let told = Told { story, topics, label };
        if let Some(burst) = story.burst.filter(|_| story.is_announced) {
            snapshot.alerts.push(told.alert(burst, found, &typical));
        }
        let (headline, headline_id) = headline(typical[&topics[0].cluster_id]).unzip();
        snapshot.stories.push(StoryRow {
            group_key: heading.group.clone(),
            story_id: story.id,
            label: told.label,
            headline,
            headline_id,
            started_at: story.started_at.known(),
            first_window: story.is_new.then_some(heading.closing.window.end),
            last_window: heading.closing.window.end,
            row_count: 0,
            peak_size: topics.iter().map(|topic| topic.size).sum(),
            peak_window: heading.closing.window.end,
            former_ids: [].into(),
        });
    }
    snapshot.mergers.extend(&tracked.followed.mergers);
}

/// From the labels and sizes of its topics, largest first.
pub fn story_name<'a>(kind: KindName, mut topics: impl Iterator<Item = (&'a str, i64)>) -> Text {
    if kind == KindName::Posts { story_label(topics) } else { topics.next().unwrap_or_default().0.into() }
}

/// Of each cluster, the row that fits best among the recent ones, or else among all.
fn typical_rows<'a>(found: &'a Findings) -> HashMap<ClusterId, Row<'a>> {
    let mut best = vec![None; found.tracked.identities.len()];
    for row in found.rows.iter() {
        if let Placement::In { label, score } = placement(found.clustering, row.pattern) {
            let merit = (*row.time() >= found.tracked.recent_from, score);
            if best[label.index()].is_none_or(|(other, _)| merit > other) {
                best[label.index()] = Some((merit, row));
            }
        }
    }
    found.tracked.identities.iter().zip(best).filter_map(|(identity, best)| Some((identity.id, best?.1))).collect()
}

/// The row's text on one line, and its id.
fn headline(row: Row) -> Option<(Text, Text)> {
    let text = row.text()?;
    Some((abridged(&text, LONGEST_HEADLINE).split_whitespace().join(" ").into(), row.id().into()))
}

/// A young stream begins at any second, which nobody wants to read of half an hour.
fn rounded(seconds: f32) -> Span {
    if seconds > 600.0 { Span::MINUTE * (seconds / 60.0).round() as i64 } else { Span::SECOND * seconds.round() as i64 }
}

impl Told<'_> {
    fn alert(&self, burst: Burst, found: &Findings, typical: &HashMap<ClusterId, Row>) -> AlertRow {
        let (Self { story, topics, label }, tracked, heading) = (self, &found.tracked, found.heading);
        let (window, zone) = (heading.closing.window, &heading.settings.zone);
        let own = tracked.stories.iter().positions(|&id| id == story.id);
        let liveliest = own.max_by_key(|&at| (tracked.census.clusters[at].recent as u64, Reverse(at)));
        let cluster_id = liveliest.map_or(topics[0].cluster_id, |at| tracked.identities[at].id);
        let (headline, headline_id) = headline(typical[&cluster_id]).unzip();
        let rows = burst.rows as i64;

        let is_young = story.started_at >= window.start - (window.end - window.start);
        let since = story.started_at.zoned(zone).strftime("%Y-%m-%d %H:%M").to_string();
        let usually = match burst.expected.round() as i64 {
            0 => "hardly any".to_owned(),
            expected => format!("about {expected}"),
        };
        let summary = format!(
            "{label}: {} in the last {}, where {usually} would be usual. The story began at {since} {}.{}",
            counted(rows, Nouns::of(heading.settings.kind).row),
            length(rounded(burst.seconds)),
            zone_name(zone),
            headline.iter().map(|text| format!("{}{}”", AlertRow::QUOTE, masked(text))).join(""),
        );
        let features = topics.iter().flat_map(|topic| topic.features.iter());
        let features = features.sorted_by_key(|it| Reverse(it.support)).map(|it| it.name.clone()).unique();
        AlertRow {
            alert_id: format!("{}-{}", window.end.timestamp().strftime("%Y%m%dT%H%M%SZ"), story.id).into(),
            window_end: window.end,
            group_key: heading.group.clone(),
            kind: AlertKind::Burst,
            story_id: Some(story.id),
            cluster_id: Some(cluster_id),
            entity: None,
            started_at: if is_young { story.started_at } else { tracked.recent_from }.known(),
            summary: summary.into(),
            label: label.clone(),
            row_count: rows,
            burst: Some(burst.ratio()),
            features: features.take(WORDS_OF_AN_ALERT).collect(),
            headline_id,
        }
    }
}
