//! The names of the topics that a run reads.

use fitstream_core::model::{PartitionId, TopicSlot, Value};
use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize};

use crate::error::{Error, Result};

/// Each topic costs a connection to every broker.
const MOST_TOPICS: usize = 100;

/// One name or several, as in `source.topic`. They are sorted, and a topic's place among them is its [`TopicSlot`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, derive_more::Deref, derive_more::Display)]
#[display("{}", _0.join(", "))]
pub struct TopicNames(Vec<String>);

/// No name has a comma, so one text may hold several, as a variable of the environment must.
impl<'de> Deserialize<'de> for TopicNames {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let items = match Value::deserialize(from)? {
            Value::Null => Vec::new(),
            Value::List(items) => items,
            one => vec![one],
        };
        let names =
            items.iter().flat_map(|item| item.to_text().split(',').map(|it| it.trim().to_owned()).collect_vec());
        Ok(Self(names.sorted_unstable().dedup().collect()))
    }
}

impl TopicNames {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.0.iter().map(String::as_str)
    }

    pub fn slots(&self) -> impl Iterator<Item = (TopicSlot, &str)> {
        (0..).map(TopicSlot).zip(self.iter())
    }

    pub fn contains(&self, name: &str) -> bool {
        self.iter().any(|known| known == name)
    }

    pub fn name_of(&self, slot: TopicSlot) -> &str {
        self.0.get(slot.0 as usize).map_or("", String::as_str)
    }

    /// The id that a partition of these topics has among `others`, if its topic is one of them.
    pub fn renumbered(&self, partition: PartitionId, others: &Self) -> Option<PartitionId> {
        let (slot, _) = others.slots().find(|&(_, name)| name == self.name_of(partition.topic()))?;
        Some(PartitionId::new(slot, partition.number()))
    }

    /// As messages name the topics.
    pub fn quoted(&self) -> String {
        match &self.0[..] {
            [one] => format!("topic `{one}`"),
            [first, _, _, _, ..] => format!("topic `{first}` and {} others", self.0.len() - 1),
            few => format!("topics `{}`", few.join("`, `")),
        }
    }

    /// As messages name a partition.
    pub fn place(&self, partition: PartitionId) -> String {
        format!("topic `{}` partition {}", self.name_of(partition.topic()), partition.number())
    }

    pub fn check(&self, key: &str) -> Result<()> {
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
