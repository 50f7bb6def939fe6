//! A window's topics, as the stories that it has put them in.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::census::Census;
use super::profile::Profile;
use super::stories::Sighting;
use super::{Identity, Past};
use crate::cluster::StoryLabel;

/// One for each story label.
pub fn of(
    past: &Past,
    stories: &[StoryLabel],
    identities: &[Identity],
    (census, profiles): (&Census, &[Profile]),
) -> Vec<Sighting> {
    let story_before: foldhash::HashMap<_, _> = past.ids.iter().zip(&past.stories).collect();
    let mut sightings = BTreeMap::<StoryLabel, Sighting>::new();
    for (at, (&story, identity)) in stories.iter().zip(identities).enumerate() {
        let (counts, before) =
            (census.clusters[at], identity.parents.first().and_then(|parent| story_before.get(parent)));
        let continues = before.map(|&&story| (story, counts.all)).into_iter().collect();
        let topic = Sighting {
            profile: profiles.get(at).cloned().unwrap_or_default(),
            counts,
            first_row: census.first_rows[at],
            continues,
        };
        sightings.entry(story).and_modify(|sighting| sighting.add(&topic)).or_insert(topic);
    }
    sightings.into_values().collect()
}

impl Past {
    /// The story of each cluster, as a clusterer takes it.
    pub fn story_labels(&self) -> Vec<StoryLabel> {
        let ids = self.stories.iter().sorted().dedup().collect_vec();
        self.stories.iter().map(|id| StoryLabel(ids.partition_point(|&other| other < id) as u32)).collect()
    }
}
