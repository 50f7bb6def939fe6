//! What following stories takes from a window, and gives back.

use serde::{Deserialize, Serialize};

use crate::model::{Span, StoryId, Time};
use crate::track::bursts::Burst;
use crate::track::profile::Profile;

/// Rows of a window, or of some of its topics.
#[derive(Clone, Copy, Debug, Default, derive_more::AddAssign)]
pub struct Counts {
    pub all: f32,
    pub distinct: f32,
    /// Those that the previous window did not have.
    pub new: f32,
    /// Those from [`Frame::recent_from`] on, and how many of them differ.
    pub recent: f32,
    pub distinct_recent: f32,
}

/// The window at hand.
pub struct Frame {
    /// Neither is earlier than the stream's first row.
    pub start: Time,
    pub recent_from: Time,
    pub end: Time,
    pub size: Span,
    pub counts: Counts,
    pub is_prose: bool,
}

impl Frame {
    /// What is left by now of a row at `time`, with a half-life of so many windows' lengths.
    pub fn left_since(&self, time: Time, half_life: f32) -> f32 {
        0.5f32.powf(seconds(self.end - time) / (half_life * seconds(self.size)))
    }
}

pub fn seconds(span: Span) -> f32 {
    span.micros() as f32 / 1e6
}

/// Topics that a window has put together.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub profile: Profile,
    pub counts: Counts,
    pub first_row: Time,
    /// How many of its rows are in topics that each story had in the previous window.
    pub continues: Vec<(StoryId, f32)>,
}

impl Sighting {
    pub fn add(&mut self, other: &Self) {
        self.profile.blend(1.0, &other.profile, 1.0);
        self.counts += other.counts;
        self.first_row = self.first_row.min(other.first_row);
        for &(story, rows) in &other.continues {
            match self.continues.iter_mut().find(|it| it.0 == story) {
                Some((_, own)) => *own += rows,
                None => self.continues.push((story, rows)),
            }
        }
    }
}

/// A story in the window.
#[derive(Clone, Debug)]
pub struct Present {
    pub id: StoryId,
    pub started_at: Time,
    pub is_new: bool,
    pub burst: Option<Burst>,
    pub is_announced: bool,
}

/// One story has proved to be part of another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merger {
    pub gone: StoryId,
    pub into: StoryId,
    /// No row of the one that is gone is earlier.
    pub since: Time,
}

#[derive(Default)]
pub struct Followed {
    /// For each sighting.
    pub ids: Vec<StoryId>,
    pub present: Vec<Present>,
    pub mergers: Vec<Merger>,
}
