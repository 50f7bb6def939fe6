//! Which row of the input each member of one window is, and what its topics can tell of new posts.

use std::sync::OnceLock;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use fitstream_core::cluster::{Classifier, Post};
use fitstream_core::kinds::{Event, EventBody};
use fitstream_core::model::{ClusterId, Text};
use fitstream_core::window::Arrival;
use fitstream_io::error::{Error, Result};
use fitstream_io::packing::{pack, unpack};
use foldhash::HashMap;

use super::Table;
use crate::intake::ValidEvents;

pub fn post_of<Body: EventBody>(event: &Event<Body>) -> Option<Post> {
    event.body.as_item().map(|item| Post { terms: item.terms.clone(), vector: item.vector.clone() })
}

/// The events that were admitted.
#[derive(Default)]
pub struct Places {
    /// The row of each post or record, by its arrival.
    rows: Vec<i64>,
    /// The first row of each meter or ticker.
    entities: HashMap<Text, i64>,
    /// By their arrivals, if they are wanted.
    pub posts: Option<Vec<Post>>,
}

impl Places {
    pub fn note<Body: EventBody>(&mut self, ValidEvents { events, frames, batch }: &ValidEvents<Body>) {
        for (event, &at) in events.iter().zip(frames) {
            let row = batch.frames[at].offset;
            match event.body.entity() {
                Some(entity) if self.entities.contains_key(entity) => {}
                Some(entity) => _ = self.entities.insert(entity.clone(), row),
                None => self.rows.push(row),
            }
        }
        self.posts.iter_mut().for_each(|posts| posts.extend(events.iter().filter_map(post_of)));
    }

    /// `arrivals` are those of the members, where each is an event.
    pub fn of_members(&self, members: &Table, arrivals: &[Arrival]) -> Vec<Option<i64>> {
        if self.entities.is_empty() {
            return arrivals.iter().map(|arrival| Some(self.rows[arrival.0 as usize])).collect();
        }
        let entities = members.iter().flat_map(|batch| batch["entity"].as_string::<i32>());
        entities.map(|entity| self.entities.get(entity?).copied()).collect()
    }

    pub fn into_model(self, members: &Table, arrivals: &[Arrival]) -> Option<TopicModel> {
        let clusters = members.iter().flat_map(|batch| batch["cluster_id"].as_primitive::<Int64Type>());
        let placed = clusters.map(|id| id.map(ClusterId)).zip(arrivals.iter().copied());
        Some(TopicModel { posts: self.posts?, placed: placed.collect(), classifier: OnceLock::new() })
    }
}

/// The topics of one window. Most are never asked about a new post, so it learns only when it has to.
pub struct TopicModel {
    posts: Vec<Post>,
    placed: Vec<(Option<ClusterId>, Arrival)>,
    classifier: OnceLock<Classifier>,
}

impl TopicModel {
    pub(super) fn classifier(&self) -> &Classifier {
        let placed = self.placed.iter().map(|&(cluster, arrival)| (cluster, &self.posts[arrival.0 as usize]));
        self.classifier.get_or_init(|| Classifier::learn(placed))
    }

    /// It has counts of words, and no post.
    pub fn to_bytes(&self) -> Vec<u8> {
        pack(self.classifier())
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let unreadable = |why| Error::Usage(format!("these topics cannot be read, so fit them again: {why}"));
        let classifier: Classifier = unpack(bytes).map_err(unreadable)?;
        Ok(Self { posts: Vec::new(), placed: Vec::new(), classifier: classifier.into() })
    }
}
