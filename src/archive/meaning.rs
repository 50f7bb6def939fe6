//! Finding the posts that mean what a question does. History has no vectors, so a model reads the topics' labels
//! first, and then the posts of the nearest topics.

use std::cmp::Reverse;

use fitstream_core::kinds::posts::gist;
use fitstream_core::model::{ClusterId, KindName, Period, Time};
use fitstream_core::tables::{HistoryRow, TopicRow};
use fitstream_core::{Encoder, Pin};
use fitstream_io::checkpoint;
use fitstream_io::error::{Error, Result};
use fitstream_io::history::Batch;
use itertools::Itertools;

use super::{Archive, RowPlace, Scope};

/// A model reads so many in a second or two.
const MOST_POSTS_READ: usize = 2_000;
const MOST_LABELS_READ: usize = 10_000;
const TOPICS_OPENED: usize = 20;
const UNASSIGNED_READ: usize = 500;
const WORDS_OF_A_LABEL: usize = 8;
/// Of so many of the latest posts of those topics, each topic has an even share read.
const POSTS_SHARED_OUT: usize = 200_000;
/// Unrelated texts have less with the usual models.
const LEAST_SIMILARITY: f32 = 0.3;

pub struct Near {
    /// With their cosines to the question, the nearest first.
    pub posts: Vec<(HistoryRow, f32)>,
    /// How many posts of the scope the model has not read.
    pub unread: usize,
}

impl Archive {
    /// The model that the output's run uses.
    pub fn model(&self) -> Result<Option<Pin>> {
        Ok(checkpoint::any_state(&self.store)?.and_then(|state| state.model))
    }

    /// An output that has lost its checkpoints is still read, as one of words.
    pub fn goes_by_meaning(&self) -> bool {
        let state = || checkpoint::any_state(&self.store).ok().flatten();
        self.kind() == KindName::Posts
            && state().is_some_and(|state| state.model.is_some() || state.settings.contains_key("fields.vector"))
    }

    pub fn posts_meaning(&self, question: &str, model: &dyn Encoder, scope: &Scope) -> Result<Near> {
        let all = self.matches(scope, (&[], &|_, _| {}), MOST_POSTS_READ)?;
        let places = match all.rows <= MOST_POSTS_READ {
            true => all.latest.into_iter().map(|found| found.place).collect(),
            false => self.some_posts_of(&self.topics_meaning(question, model, scope)?, scope)?,
        };
        let mut posts = self.rows_at(&places)?;
        let said = |post: &HistoryRow| {
            post.text.as_deref().map_or_else(|| post.features.as_deref().unwrap_or_default().join(" "), gist)
        };
        // A model gives even no text a meaning.
        posts.retain(|post| !said(post).is_empty());
        let cosines = cosines(question, posts.iter().map(said), model)?;
        let near = posts.into_iter().zip(cosines).filter(|&(_, cosine)| cosine >= LEAST_SIMILARITY);
        Ok(Near { posts: near.sorted_by(|a, b| b.1.total_cmp(&a.1)).collect(), unread: all.rows - places.len() })
    }

    fn topics_meaning(&self, question: &str, model: &dyn Encoder, scope: &Scope) -> Result<Vec<ClusterId>> {
        let mut topics = Vec::new();
        self.each(Period { last: Time::MAX, ..scope.period() }, |topic: TopicRow| {
            let words =
                || topic.features.iter().take(WORDS_OF_A_LABEL).map(|it| it.name.trim_start_matches('#')).join(" ");
            topics.extend(scope.has_topic(&topic).then(|| (Reverse(topic.row_count), topic.cluster_id, words())));
        })?;
        let largest = topics.into_iter().k_smallest(MOST_LABELS_READ).collect_vec();
        let cosines = cosines(question, largest.iter().map(|(.., words)| words.clone()), model)?;
        let nearest = largest.iter().zip(cosines).k_smallest_by(TOPICS_OPENED, |a, b| b.1.total_cmp(&a.1));
        Ok(nearest.map(|(&(_, id, _), _)| id).collect())
    }

    fn some_posts_of(&self, topics: &[ClusterId], scope: &Scope) -> Result<Vec<RowPlace>> {
        let narrow = |batch: &Batch, marks: &mut [bool]| {
            let is_wanted = |id: Option<i64>| id.is_none_or(|id| topics.contains(&ClusterId(id)));
            marks.iter_mut().zip(batch.numbers("cluster_id")).for_each(|(mark, id)| *mark &= is_wanted(id));
        };
        let latest = self.matches(scope, (&["cluster_id"], &narrow), POSTS_SHARED_OUT)?.latest;
        let mut by_topic = latest.into_iter().into_group_map_by(|found| found.cluster);
        let share = |(topic, most): (Option<ClusterId>, usize)| {
            let all = by_topic.remove(&topic).unwrap_or_default();
            let step = all.len().div_ceil(most).max(1);
            all.into_iter().step_by(step).map(|found| found.place)
        };
        let shares = topics.iter().map(|&topic| (Some(topic), MOST_POSTS_READ / TOPICS_OPENED));
        Ok(shares.chain([(None, UNASSIGNED_READ)]).flat_map(share).collect())
    }
}

fn cosines(question: &str, texts: impl Iterator<Item = String>, model: &dyn Encoder) -> Result<Vec<f32>> {
    let read = |texts: &[&str]| model.encode(texts).map_err(|why| Error::setting("meaning.model", why));
    let (asked, texts) = (read(&[&gist(question)])?.concat(), texts.collect_vec());
    let vectors = read(&texts.iter().map(String::as_str).collect_vec())?;
    Ok(vectors.iter().map(|vector| vector.iter().zip(&asked).map(|(a, b)| a * b).sum()).collect())
}
