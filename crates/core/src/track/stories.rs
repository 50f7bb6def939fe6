//! Following stories from one window to the next, by their topics.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use itertools::Itertools;

use super::{Identity, Past, Unused};
use crate::cluster::StoryLabel;
use crate::model::StoryId;

/// The story id of each cluster. An id passes to the story that has most rows in the topics that it had.
pub fn identify(
    past: &Past,
    stories: &[StoryLabel],
    (identities, sizes): (&[Identity], &[u32]),
    unused: &mut Unused,
) -> Vec<StoryId> {
    let story_before: HashMap<_, _> = past.ids.iter().zip(&past.stories).collect();
    let (mut claims, mut rows) = (BTreeMap::<_, u32>::new(), BTreeMap::<_, u32>::new());
    for ((&story, identity), size) in stories.iter().zip(identities).zip(sizes) {
        *rows.entry(story).or_default() += size;
        if let Some(&&before) = identity.parents.first().and_then(|parent| story_before.get(parent)) {
            *claims.entry((before, story)).or_default() += size;
        }
    }
    let (mut ids, mut passed_on) = (BTreeMap::new(), BTreeSet::new());
    for ((before, story), _) in claims.into_iter().sorted_by_key(|&(_, rows)| Reverse(rows)) {
        if !ids.contains_key(&story) && passed_on.insert(before) {
            ids.insert(story, before);
        }
    }
    for (story, _) in rows.into_iter().sorted_by_key(|&(_, rows)| Reverse(rows)) {
        ids.entry(story).or_insert_with(|| unused.story());
    }
    stories.iter().map(|story| ids[story]).collect()
}

impl Past {
    /// The story of each cluster, as a clusterer takes it.
    pub fn story_labels(&self) -> Vec<StoryLabel> {
        let ids = self.stories.iter().sorted().dedup().collect_vec();
        self.stories.iter().map(|id| StoryLabel(ids.partition_point(|&other| other < id) as u32)).collect()
    }
}
