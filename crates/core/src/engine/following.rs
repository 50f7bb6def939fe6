//! Setting a window's clusters against the past: their ids, their lives, and their stories.

use crate::cluster::{Clustering, Label};
use crate::kinds::{Closing, Kind, Rows};
use crate::model::{Span, StoryId, Time, Trend};
use crate::track::census::{self, Census, Counted};
use crate::track::lives::{self, Life};
use crate::track::stories::{Followed, Frame};
use crate::track::{self, Identity, Move, Past, Unused, sightings};

/// Its lists are indexed by the clusters' labels.
pub(super) struct Tracked {
    pub identities: Vec<Identity>,
    pub lives: Vec<Life>,
    pub trends: Vec<Option<Trend>>,
    /// Empty for a kind that has no stories.
    pub stories: Vec<StoryId>,
    pub followed: Followed,
    pub census: Census,
    pub recent_from: Time,
}

/// A window's rows, with their clusters now and, unless there was none, in the previous window.
pub(super) struct Placed<'a> {
    pub rows: &'a Rows,
    pub clustering: &'a Clustering,
    pub labels: &'a [Option<Label>],
    pub before: &'a [Option<Option<Label>>],
}

/// The later half of the window, in whole slides.
fn recent_from(Closing { window, next_start, .. }: Closing) -> Time {
    let size = (window.end - window.start).micros();
    let slide = next_start.map_or(size, |next| (next - window.start).micros()).max(1);
    window.start + Span::from_micros(size / 2 / slide * slide)
}

/// `earliest` is the time of the stream's first row.
pub(super) fn follow<K: Kind>(
    Placed { rows, clustering, labels, before }: Placed,
    (closing, earliest): (Closing, Option<Time>),
    past: &mut Past,
    mut unused: Unused,
) -> Tracked {
    let start =
        earliest.map_or(closing.window.start, |earliest| earliest.clamp(closing.window.start, closing.window.end));
    let recent_from = recent_from(closing).max(start);
    let counted = rows.iter().zip(labels).enumerate().map(|(at, (row, &label))| Counted {
        label,
        pattern: row.pattern.ok(),
        time: *row.time(),
        is_new: before.get(at).is_none_or(Option::is_none),
    });
    let census = Census::of(counted, clustering, recent_from);
    let sizes: Vec<u32> = census.clusters.iter().map(|counts| counts.all as u32).collect();
    let moves = before.iter().zip(labels).filter_map(|(&before, &to)| Some(Move { from: before?, to }));
    let mut identities = track::identify(past, &clustering.signatures, &sizes, moves, &mut unused);

    let has_a_sequel = K::HAS_STORIES && closing.next_start.is_some();
    let profiles = if has_a_sequel { census::profiles(&rows.patterns, clustering) } else { Vec::new() };
    let of_topics = if K::IS_PROSE { &profiles[..] } else { &[] };
    let (lives, trends) = lives::go_on(past, &mut identities, (&census, of_topics), &mut unused);
    let (mut stories, mut followed) = (Vec::new(), Followed::default());
    if K::HAS_STORIES {
        let (window, labels) = (closing.window, clustering.story_of_each());
        let size = window.end - window.start;
        let frame = Frame { start, recent_from, end: window.end, size, counts: census.window, is_prose: K::IS_PROSE };
        let sightings = sightings::of(past, &labels, &identities, (&census, &profiles));
        followed = past.remembered.follow(&frame, &sightings, &mut unused);
        stories = labels.iter().map(|label| followed.ids[label.0 as usize]).collect();
    }
    Tracked { identities, lives, trends, stories, followed, census, recent_from }
}
