//! What a repair of a checkpoint may change in the engine's counters. They only ever move on.

use super::Progress;
use crate::model::{ClusterId, Span, StoryId, Time};
use crate::tables::ClusterRow;
use crate::window::WindowIx;

impl Progress {
    /// This window and all before it will not be closed again.
    pub fn pass_window(&mut self, published: WindowIx) {
        self.open = self.open.max(Some(published.next()));
    }

    pub fn pass_cluster(&mut self, published: &ClusterRow) {
        self.next_cluster = self.next_cluster.max(ClusterId(published.cluster_id.0 + 1));
        self.next_story = self.next_story.max(published.story_id.map(|id| StoryId(id.0 + 1)));
    }

    /// Windows that start by `time` will be marked as partial, like those that start before the stream.
    pub fn miss_events_until(&mut self, time: Time) {
        self.earliest = self.earliest.max(Some(time + Span::MICROSECOND));
    }
}
