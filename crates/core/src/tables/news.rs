//! The tables of stories and of alerts. `docs/reference/history.md` says what each column means.

use super::cell::{List, text_cells};
use super::column::columns;
use crate::model::{ClusterId, StoryId, Text, Time, named_enum};

named_enum! {
    pub enum AlertKind { Burst = "burst", Change = "change" }
}

text_cells!(AlertKind);

columns! {
    /// A row of `stories`: one story over its life, with the label and headline that it had at its peak.
    pub struct StoryRow {
        group_key: Text,
        story_id: StoryId,
        label: Text,
        headline: Option<Text>,
        headline_id: Option<Text>,
        started_at: Option<Time>,
        first_window: Option<Time>,
        last_window: Time,
        row_count: i64,
        peak_size: i64,
        peak_window: Time,
        /// The stories that have proved to be part of it.
        former_ids: List<StoryId>,
    }
}

columns! {
    /// A row of `alerts`: something that was announced.
    pub struct AlertRow {
        alert_id: Text,
        window_end: Time,
        group_key: Text,
        kind: AlertKind,
        story_id: Option<StoryId>,
        cluster_id: Option<ClusterId>,
        entity: Option<Text>,
        started_at: Option<Time>,
        /// It opens with the label, and ends with the quote if it has one.
        summary: Text,
        label: Text,
        row_count: i64,
        burst: Option<f64>,
        features: List<Text>,
        /// The post that it quotes.
        headline_id: Option<Text>,
    }
}

impl StoryRow {
    /// Takes in all of a story that has proved to be part of it.
    pub fn absorb(&mut self, gone: Self) {
        self.former_ids = self.former_ids.iter().chain([&gone.story_id]).chain(&*gone.former_ids).copied().collect();
        self.started_at = self.started_at.into_iter().chain(gone.started_at).min();
        self.first_window = self.first_window.map(|own| gone.first_window.map_or(own, |theirs| own.min(theirs)));
        self.add(gone);
    }

    pub(super) fn add(&mut self, other: Self) {
        (self.last_window, self.row_count) =
            (self.last_window.max(other.last_window), self.row_count + other.row_count);
        if (other.peak_size, other.peak_window) > (self.peak_size, self.peak_window) {
            (self.peak_size, self.peak_window) = (other.peak_size, other.peak_window);
            (self.label, self.headline, self.headline_id) = (other.label, other.headline, other.headline_id);
        }
    }
}

/// A row that has a post's text, which must go when the post does.
pub trait Quoting {
    /// The column that has the end of the window in which the post was chosen.
    const QUOTED_IN: &str;

    fn drop_quote(&mut self);
}

impl Quoting for StoryRow {
    const QUOTED_IN: &str = "peak_window";

    fn drop_quote(&mut self) {
        (self.headline, self.headline_id) = (None, None);
    }
}

impl AlertRow {
    /// What opens the quote in a summary. No label of a post has it.
    pub const QUOTE: &str = " “";

    /// The summary up to the quote.
    pub fn gist(&self) -> &str {
        self.parts().map_or(&self.summary, |(gist, _)| gist)
    }

    pub fn quote(&self) -> Option<&str> {
        self.parts()?.1.strip_suffix('”')
    }

    fn parts(&self) -> Option<(&str, &str)> {
        self.summary.split_once(Self::QUOTE).filter(|_| self.headline_id.is_some())
    }

    pub fn rename(&mut self, label: Text) {
        let label = if label.is_empty() { "(erased)".into() } else { label };
        self.summary = self.summary.replacen(&*self.label, &label, 1).into();
        self.label = label;
    }
}

impl Quoting for AlertRow {
    const QUOTED_IN: &str = "window_end";

    fn drop_quote(&mut self) {
        (self.summary, self.headline_id) = (self.gist().into(), None);
    }
}
