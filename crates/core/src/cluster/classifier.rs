//! Placing new posts in the topics of a finished window, which stay as they are.
//!
//! It is the graph method's multinomial model of words, helped by the cosine to each topic. The window's unassigned
//! posts are a class too, so that chatter stays unassigned. `docs/methods/topics.md` has the measurements.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::graph::{SMOOTHING, evidence_of};
use crate::matrix::{Embedding, Terms};
use crate::model::{ClusterId, Text};

const CLASSES_FOR_A_WORD: usize = 64;
/// A post with a smaller cosine to its likeliest topic shares only an incidental word with it.
const LEAST_FIT: f32 = 0.03;
/// What a cosine of one is worth, as the logarithm of a likelihood. By likelihood alone, large topics take small ones' posts.
const WEIGHT_OF_FIT: f32 = 25.0;
const WEIGHT_OF_MEANING: f32 = 40.0;

pub struct Post {
    pub terms: Terms,
    pub vector: Option<Embedding>,
}

#[derive(Serialize, Deserialize)]
pub struct Classifier {
    posts: usize,
    classes: Vec<Class>,
    words: HashMap<Text, Word>,
}

#[derive(Serialize, Deserialize)]
struct Class {
    /// None for the unassigned posts.
    cluster: Option<ClusterId>,
    /// The logarithms of its posts, and of its smoothed count of words.
    prior: f32,
    all_words: f32,
    /// The length of its counts of words, each weighted by its rarity.
    norm: f32,
    centre: Option<Embedding>,
}

#[derive(Default, Serialize, Deserialize)]
struct Word {
    posts: usize,
    /// The classes that use it most, each with its posts that do.
    uses: Vec<(u32, u32)>,
}

fn rarity(posts_with_it: usize, posts: usize) -> f32 {
    ((posts + 1) as f32 / (posts_with_it + 1) as f32).ln()
}

fn centre<'a>(mut vectors: impl Iterator<Item = &'a Embedding>) -> Option<Embedding> {
    let mut sum = vectors.next()?.unit().collect_vec();
    vectors.for_each(|vector| sum.iter_mut().zip(vector.unit()).for_each(|(sum, number)| *sum += number));
    Embedding::of(&sum)
}

impl Classifier {
    pub fn learn<'a>(placed: impl Iterator<Item = (Option<ClusterId>, &'a Post)>) -> Self {
        let (mut members, mut words) = (BTreeMap::<_, Vec<_>>::new(), HashMap::<Text, Word>::default());
        placed.for_each(|(cluster, post)| members.entry(cluster).or_default().push(post));
        let mut counts = Vec::new();
        for (class, posts) in (0..).zip(members.values()) {
            let keys = posts.iter().flat_map(|post| post.terms.keys().unique()).sorted_unstable();
            counts.push(keys.dedup_with_count().collect_vec());
            for &(count, key) in &counts[class as usize] {
                let word = words.entry(key.into()).or_default();
                word.posts += count;
                word.uses.push((class, count as u32));
            }
        }
        let posts = members.values().map(Vec::len).sum();
        let class = |((&cluster, own), counts): ((_, &Vec<&Post>), Vec<(usize, &str)>)| {
            let weights = counts.iter().map(|&(count, key)| count as f32 * rarity(words[key].posts, posts));
            Class {
                cluster,
                prior: (own.len() as f32).ln(),
                all_words: (counts.iter().map(|it| it.0).sum::<usize>() as f32 + SMOOTHING * (words.len() + 1) as f32)
                    .ln(),
                norm: weights.map(|weight| weight * weight).sum::<f32>().sqrt(),
                centre: centre(own.iter().filter_map(|post| post.vector.as_ref())),
            }
        };
        let classes = members.iter().zip(counts).map(class).collect();
        for Word { uses, .. } in words.values_mut() {
            uses.sort_by_key(|&(_, count)| Reverse(count));
            uses.truncate(CLASSES_FOR_A_WORD);
        }
        Self { posts, classes, words }
    }

    pub fn place_all(&self, posts: &[Post]) -> Vec<Option<ClusterId>> {
        let sums = || vec![(0.0, 0.0); self.classes.len()];
        posts.par_iter().with_min_len(256).map_init(sums, |sums, post| self.place(post, sums)).collect()
    }

    /// `sums` has room for each class's evidence, and for its product with the post.
    fn place(&self, post: &Post, sums: &mut [(f32, f32)]) -> Option<ClusterId> {
        let (mut known, mut square) = (0.0, 0.0);
        sums.fill((0.0, 0.0));
        for word in post.terms.keys().unique().map(|key| self.words.get(key)) {
            let weight = rarity(word.map_or(0, |word| word.posts), self.posts).powi(2);
            (known, square) = (known + f32::from(word.is_some()), square + weight);
            for &(class, count) in word.iter().flat_map(|word| &word.uses) {
                let (evidence, product) = &mut sums[class as usize];
                *evidence += evidence_of(count as f32);
                *product += count as f32 * weight;
            }
        }
        let scored = self.classes.iter().zip(&*sums).filter_map(|(class, &(evidence, product))| {
            let meaning = post.vector.as_ref().zip(class.centre.as_ref()).and_then(|(own, centre)| own.cosine(centre));
            let fit = product / (class.norm * square.sqrt()).max(f32::MIN_POSITIVE);
            let likelihood = evidence + class.prior - known * class.all_words;
            let score = likelihood + WEIGHT_OF_FIT * fit + WEIGHT_OF_MEANING * meaning.unwrap_or(0.0);
            let fits = meaning.is_some() || fit >= LEAST_FIT;
            (evidence > 0.0 || meaning.is_some()).then_some((score, class.cluster.filter(|_| fits)))
        });
        scored.max_by(|a, b| a.0.total_cmp(&b.0))?.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn post(text: &str, vector: &[f32]) -> Post {
        let mut terms = Terms::default();
        text.split_whitespace().for_each(|word| terms.push(word, word));
        Post { terms, vector: Embedding::of(vector) }
    }

    #[test]
    fn a_post_goes_by_its_words_or_its_vector_and_chatter_stays_unassigned() {
        let [storm, comet] = [1, 2].map(|id| Some(ClusterId(id)));
        let known = [
            (storm, post("storm ferry harbour", &[1.0, 0.0, 0.0])),
            (storm, post("storm ferry pier today", &[1.0, 0.1, 0.0])),
            (comet, post("comet orbit night", &[0.0, 1.0, 0.0])),
            (None, post("lunch today", &[0.0, 0.0, 1.0])),
            (None, post("tired today", &[0.0, 0.0, 1.0])),
        ];
        let classifier = Classifier::learn(known.iter().map(|(cluster, post)| (*cluster, post)));
        let by_words = ["ferry today", "orbit", "lunch today", "zanzibar", ""].map(|text| post(text, &[]));
        assert_eq!(classifier.place_all(&by_words), [storm, comet, None, None, None]);
        let by_meaning = [post("komet", &[0.1, 1.0, 0.0]), post("night", &[1.0, 0.0, 0.0]), post("orbit", &[1.0, 0.0])];
        assert_eq!(classifier.place_all(&by_meaning), [comet, storm, comet]);
    }
}
