//! What is remembered of one story.

use serde::{Deserialize, Serialize};

use super::{Frame, Merger, Sighting};
use crate::model::{StoryId, Time};
use crate::track::bursts::Usual;
use crate::track::profile::Profile;

/// In windows' lengths, how soon a row counts half in a story's profile.
const HALF_LIFE_OF_WORDS: f32 = 48.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Known {
    pub id: StoryId,
    pub started_at: Time,
    pub last_window: Time,
    pub announced_at: Option<Time>,
    pub profile: Profile,
    /// The profile as it was at two earlier times, the older first, and the later of those times.
    earlier: [Profile; 2],
    copied_at: Time,
    /// All its rows, those of its last window, and its most in one.
    pub rows: f32,
    pub size: f32,
    pub peak: f32,
    pub usual: Usual,
}

impl Known {
    pub fn new(id: StoryId, sighting: &Sighting, frame: &Frame) -> Self {
        Self {
            id,
            started_at: sighting.first_row,
            last_window: frame.end,
            announced_at: None,
            profile: sighting.profile.clone(),
            earlier: [Profile::default(), sighting.profile.clone()],
            copied_at: frame.end,
            rows: 0.0,
            size: 0.0,
            peak: 0.0,
            usual: Usual::default(),
        }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + 3 * Profile::MOST_BYTES + self.usual.bytes()
    }

    /// What it was about before its recent rows, unless it is too young to say.
    pub fn former_profile(&self) -> Option<&Profile> {
        Some(&self.earlier[0]).filter(|profile| !profile.counts().is_empty())
    }

    /// Notes that a window has it with these topics. `added` of their rows are new to it.
    pub fn see(&mut self, frame: &Frame, sighting: &Sighting, added: f32) {
        if self.copied_at <= frame.recent_from {
            self.earlier = [std::mem::take(&mut self.earlier[1]), self.profile.clone()];
            self.copied_at = frame.end;
        }
        let left = frame.left_since(self.last_window, HALF_LIFE_OF_WORDS).max(0.5);
        self.profile.blend(left, &sighting.profile, sighting.counts.new / sighting.counts.all);
        self.usual.add(frame.end, added);
        (self.rows, self.size) = (self.rows + added, sighting.counts.all);
        (self.peak, self.last_window) = (self.peak.max(self.size), frame.end);
    }

    pub fn absorb(&mut self, gone: &mut Self, frame: &Frame) -> Merger {
        self.profile.blend(1.0, &gone.profile, 1.0);
        self.usual.absorb(std::mem::take(&mut gone.usual));
        (self.rows, self.peak) = (self.rows + gone.rows, self.peak.max(gone.peak));
        self.started_at = self.started_at.min(gone.started_at);
        self.announced_at = self.announced_at.max(gone.announced_at);
        Merger { gone: gone.id, into: self.id, since: gone.started_at - frame.size }
    }

    /// Goes back to what it was about before, and gives its latest rows to a new story.
    pub fn give_way(&mut self, id: StoryId, sighting: &Sighting, frame: &Frame) -> Self {
        let mut heir = Self::new(id, sighting, frame);
        (heir.started_at, heir.usual) = (sighting.first_row.max(frame.recent_from), self.usual.split_off_latest());
        (heir.rows, heir.size, heir.peak) = (self.size, self.size, self.size);
        self.profile = self.earlier[0].clone();
        (self.earlier[1], self.size) = (self.profile.clone(), 0.0);
        heir
    }
}
