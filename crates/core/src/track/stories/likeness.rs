//! Which of the remembered stories a window's topics may be.

use foldhash::HashMap;

use super::Sighting;
use super::known::Known;
use crate::track::profile::ValueKey;

/// The likeness from which a story takes in topics, and what that needs if they are twice as large as it has ever been.
const KINDRED: f32 = 0.2;
const KINDRED_IF_LARGER: f32 = 0.6;
/// What it adds to the cosine if all their rows were in the story in the previous window.
const CONTINUITY: f32 = 0.15;
/// Records have the same few fields, so all their profiles are much alike.
const KINDRED_RECORDS: f32 = 0.9;

/// A story by its place among the known ones.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub place: usize,
    pub likeness: f32,
}

impl Candidate {
    pub fn is_kindred(self, story: &Known, sighting: &Sighting, is_prose: bool) -> bool {
        // A large new event is not the sequel of a small story that has its town's name.
        let growth = (sighting.counts.all / story.peak).log2().clamp(0.0, 1.0);
        self.likeness >= if is_prose { KINDRED + growth * (KINDRED_IF_LARGER - KINDRED) } else { KINDRED_RECORDS }
    }
}

/// For each sighting, best first.
pub fn candidates(known: &[Known], sightings: &[Sighting]) -> Vec<Vec<Candidate>> {
    let mut holders = HashMap::<ValueKey, Vec<(usize, f32)>>::default();
    for (at, Sighting { profile, .. }) in sightings.iter().enumerate().filter(|_| !known.is_empty()) {
        let length = profile.length();
        profile.counts().iter().for_each(|&(key, count)| holders.entry(key).or_default().push((at, count / length)));
    }
    let (mut candidates, mut cosines) = (vec![Vec::new(); sightings.len()], HashMap::<usize, f32>::default());
    for (place, story) in known.iter().enumerate() {
        let length = story.profile.length();
        for (key, count) in story.profile.counts() {
            let others = holders.get(key).into_iter().flatten();
            others.for_each(|&(at, weight)| *cosines.entry(at).or_default() += weight * count / length);
        }
        for (at, cosine) in cosines.drain() {
            let Sighting { continues, counts, .. } = &sightings[at];
            let carried = continues.iter().find(|it| it.0 == story.id).map_or(0.0, |it| it.1 / counts.all);
            let likeness = cosine + CONTINUITY * carried;
            candidates[at].extend((likeness >= KINDRED).then_some(Candidate { place, likeness }));
        }
    }
    candidates.iter_mut().for_each(|places| places.sort_by(|a, b| b.likeness.total_cmp(&a.likeness)));
    candidates
}
