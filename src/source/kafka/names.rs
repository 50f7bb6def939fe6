//! The names of the topics that a run reads.

use serde::{Deserialize, Deserializer, Serialize};

use crate::error::{Error, Result};
use crate::model::{PartitionId, TopicSlot, Value};

/// Each topic costs a connection to every broker.
const MOST_TOPICS: usize = 100;

/// One name or several, as in `source.topic`. In a checkpoint, a topic's place in the list is its [`TopicSlot`].
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct TopicNames(Vec<String>);

/// No name has a comma, so one text may hold several, as a variable of the environment must.
impl<'de> Deserialize<'de> for TopicNames {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let items = match Value::deserialize(from)? {
            Value::Null => Vec::new(),
            Value::List(items) => items,
            one => vec![one],
        };
        let mut names = Self::default();
        items.iter().for_each(|item| item.to_text().split(',').for_each(|name| names.add(name.trim())));
        Ok(names)
    }
}

impl std::fmt::Display for TopicNames {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.join(", "))
    }
}

impl TopicNames {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.0.iter().map(String::as_str)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.slot(name).is_some()
    }

    pub fn slot(&self, name: &str) -> Option<TopicSlot> {
        self.iter().position(|known| known == name).map(|at| TopicSlot(at as u32))
    }

    pub fn name_of(&self, partition: PartitionId) -> &str {
        self.0.get(partition.topic().0 as usize).map_or("", String::as_str)
    }

    /// A name that is known keeps its slot.
    pub fn add(&mut self, name: &str) {
        if !self.contains(name) {
            self.0.push(name.to_owned());
        }
    }

    pub(super) fn check(&self, key: &str) -> Result<()> {
        if self.0.len() > MOST_TOPICS {
            return Err(Error::setting(key, format!("has {} topics; the limit is {MOST_TOPICS}", self.0.len())));
        }
        self.iter().try_for_each(|name| checked_topic(key, name).map(drop))
    }
}

/// Kafka's own rule. It also keeps librdkafka from reading a name as a pattern.
pub fn checked_topic<'a>(key: &str, topic: &'a str) -> Result<&'a str> {
    if (1..250).contains(&topic.len()) && topic.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it)) {
        return Ok(topic);
    }
    Err(Error::setting(key, "a topic's name is made of letters, digits, `.`, `_` and `-`"))
}
