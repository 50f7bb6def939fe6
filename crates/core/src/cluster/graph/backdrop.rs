//! The hashtags that a whole window is about.
//!
//! A stream that follows an event has some spelling of its hashtag in nearly every post. The spellings are frequent and
//! exclude each other, as the names of topics do, but their posts all talk about the same things.

use super::BANNER_SHARE;
use super::space::Space;
use super::sums::Sums;
use crate::matrix::{ColumnIx, Features, Ix};

/// The share of a window's rows that they are in, together.
const COVER: f32 = 0.6;
/// A hashtag in this share of the rows leaves too few others to compare with.
const NEARLY_ALL: f32 = 0.9;
/// The cosine between the other words of the rows with a hashtag, and those of the rows without it.
const SAME_TALK: f64 = 0.65;
const FEWEST_ROWS: u32 = 30;
const MOST_HASHTAGS: usize = 16;

/// Ascending.
pub fn hashtags(space: &Space, features: &Features) -> Vec<ColumnIx> {
    let (rows, uses) = (space.words.count() as u32, |word: &ColumnIx| space.uses[word.index()]);
    let least = FEWEST_ROWS.max((BANNER_SHARE * rows as f32) as u32);
    let frequent = (0..space.width()).map(ColumnIx::new).filter(|word| uses(word) >= least);
    let mut hashtags: Vec<_> = frequent.filter(|word| features.name(word.index()).starts_with('#')).collect();
    hashtags.sort_by_key(|word| std::cmp::Reverse(uses(word)));
    hashtags.truncate(MOST_HASHTAGS);
    let cover = |hashtags: &[ColumnIx]| {
        let is_tagged = |words: &&[ColumnIx]| hashtags.iter().any(|hashtag| words.binary_search(hashtag).is_ok());
        !hashtags.is_empty() && space.words.iter().filter(is_tagged).count() as f32 >= COVER * rows as f32
    };
    if !cover(&hashtags) {
        return Vec::new();
    }
    let talk = |is_taken: &dyn Fn(u32) -> bool| Talk::of(space, (0..rows).filter(|&row| is_taken(row)), least);
    let all = talk(&|_| true);
    hashtags.retain(|hashtag| {
        let own = || talk(&|row| space.words(row).binary_search(hashtag).is_ok());
        uses(hashtag) as f32 >= NEARLY_ALL * rows as f32 || own().cosine_to_the_rest(&all) >= SAME_TALK
    });
    hashtags.sort_unstable();
    if cover(&hashtags) { hashtags } else { Vec::new() }
}

/// The sum of some rows, on the words that are not frequent.
struct Talk {
    sums: Sums,
    /// What each row gives to the square of the sum by meeting itself.
    own_squares: f64,
}

impl Talk {
    fn of(space: &Space, rows: impl Iterator<Item = u32>, frequent: u32) -> Self {
        let mut talk = Self { sums: Sums::new(space.width()), own_squares: 0.0 };
        for row in rows {
            let words = space.row(row).filter(|&(word, _)| space.uses[word as usize] < frequent);
            talk.own_squares += words.clone().map(|(_, weight)| f64::from(weight * weight)).sum::<f64>();
            talk.sums.extend(words);
        }
        talk
    }

    /// Only pairs of different rows count, or a small sample would seem unlike everything.
    fn cosine_to_the_rest(mut self, all: &Self) -> f64 {
        let (mut own, mut with_all) = (0.0, 0.0);
        for (word, sum) in self.sums.drain() {
            own += f64::from(sum) * f64::from(sum);
            with_all += f64::from(sum) * f64::from(all.sums.get(word));
        }
        let rest = all.sums.square() - 2.0 * with_all + own - (all.own_squares - self.own_squares);
        (with_all - own) / ((own - self.own_squares) * rest).max(f64::EPSILON).sqrt()
    }
}
