//! Tells topics from chatter: groups that mean nothing, and rows that fit nothing.
//!
//! Any rows can be grouped around one word that they happen to share. In a topic they go on to
//! share others, more often than the rest of the window has them.

use super::BANNER_SHARE;
use super::space::{Members, Postings, Space};
use super::sparse::keep_heaviest;
use super::sums::{Sums, in_parts};
use super::surprise::{LEADING_WORDS, is_beyond_chance};
use crate::matrix::{ColumnIx, Features};

/// The depth from which a group is a topic. Topics are mostly above 0.2, and chatter is about 0.1.
const DEEP: f32 = 0.15;
/// Below this depth a group must also pass a test of significance, for few words and many rows give noise some depth.
const BEYOND_DOUBT: f32 = 0.35;
/// A stream with a smaller share of its rows in shallow groups has little chatter, and is judged more mildly.
const CHATTY_SHARE: f32 = 0.15;
const MILDEST: f32 = 0.5;
/// What a cluster of the previous window needs of the depth, so that it does not flicker.
const ESTABLISHED: f32 = 0.8;
const FEWEST_ROWS_OF_A_BANNER: f32 = 10.0;

/// How well a group holds together.
pub struct Cohesion {
    /// For each member, its cosine to the sum of the others.
    pub fits: Vec<f32>,
    /// What a member shares with the others beyond its best word, on average. Zero if chance could explain it.
    depth: f32,
    /// Whether one word makes it a topic: a hashtag, or one that is too common here to be an everyday word.
    has_banner: bool,
}

/// `postings` is the transpose of `space`.
pub fn cohesions(space: &Space, postings: &Postings, features: &Features, groups: &Members) -> Vec<Cohesion> {
    // How many words are common enough for a group to form around.
    let choices = postings.lines().filter(|rows| rows.len() >= super::FEWEST_ROWS).count();
    let cohesion = |members: &[u32], sums: &mut Sums| {
        let rows = || space.rows(members);
        let (fits, leading) = fits(space, members, sums);

        rows().for_each(|words| sums.extend(words.map(|(word, _)| (word, 1.0))));
        let (size, window) = (members.len() as f32, space.words.count() as f32);
        let (per_other, per_outsider) = ((size - 1.0).max(1.0).recip(), (window - size + 1.0).recip());
        let beyond_chance = |word: u32| {
            let (inside, all) = (sums.get(word), postings.line(ColumnIx(word)).len() as f32);
            ((inside - 1.0) * per_other - (all - inside) * per_outsider).max(0.0).sqrt()
        };
        let (mut shared, mut length) = (0.0, 0.0);
        for words in rows() {
            length += words.len() as f32;
            let (sum, best) =
                words.map(|it| beyond_chance(it.0)).fold((0.0, 0.0), |(sum, best), it| (sum + it, it.max(best)));
            shared = shared + sum - best;
        }
        let has_banner = leading.first().is_some_and(|&word| {
            let is_hashtag = features.name(word as usize).starts_with('#');
            let rows = sums.get(word);
            rows >= FEWEST_ROWS_OF_A_BANNER && (rows >= BANNER_SHARE * window || (is_hashtag && rows >= size / 2.0))
        });
        sums.drain().count();
        let depth = shared / (size * length).sqrt().max(1.0);
        let is_real = depth >= BEYOND_DOUBT || is_beyond_chance(&leading, postings, space.words.count(), choices);
        Cohesion { fits, depth: if is_real { depth } else { 0.0 }, has_banner }
    };
    let parts = in_parts(groups.count(), space.width(), |some, sums| {
        some.map(|group| cohesion(groups.get(group), sums)).collect::<Vec<_>>()
    });
    parts.into_iter().flatten().collect()
}

/// Each member's cosine to the sum of the others, and the leading words of that sum.
pub fn fits(space: &Space, members: &[u32], sums: &mut Sums) -> (Vec<f32>, Vec<u32>) {
    space.rows(members).for_each(|row| sums.extend(row));
    let mut fits: Vec<f32> =
        space.rows(members).map(|row| row.map(|(word, weight)| weight * sums.get(word)).sum()).collect();
    let mut words: Vec<_> = sums.drain().collect();
    let square: f32 = words.iter().map(|(_, sum)| sum * sum).sum();
    keep_heaviest(&mut words, 0, LEADING_WORDS);
    words.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    for fit in &mut fits {
        *fit = ((*fit - 1.0) / (square - 2.0 * *fit + 1.0).max(1.0).sqrt()).clamp(0.0, 1.0);
    }
    (fits, words.into_iter().map(|(word, _)| word).collect())
}

/// Which groups are topics.
pub fn topics(groups: &[Cohesion], established: &[bool]) -> Vec<bool> {
    let passes = |group: &Cohesion, depth| group.has_banner || group.depth >= depth;
    let all: usize = groups.iter().map(|group| group.fits.len()).sum();
    let shallow: usize = groups.iter().filter(|group| !passes(group, DEEP)).map(|group| group.fits.len()).sum();
    let least = DEEP * (shallow as f32 / all.max(1) as f32 / CHATTY_SHARE).clamp(MILDEST, 1.0);
    let needed = established.iter().map(|&old| if old { ESTABLISHED * least } else { least });
    groups.iter().zip(needed).map(|(group, depth)| passes(group, depth)).collect()
}
