//! Which of a topic's words stand side by side in its posts, as those of a name do.

use super::words::folded;

/// The share of a word's uses in which the other must stand beside it.
const TOGETHER: f32 = 0.6;
const LONGEST_PHRASE: usize = 3;
/// Of a long text, only the beginning is read.
const BYTES_READ: usize = 1_000;

/// Words are known by their places in the list that they were counted for.
pub struct Phrases {
    uses: Vec<u32>,
    /// How often each word follows each other word.
    follows: Vec<u32>,
}

impl Phrases {
    pub fn count(words: &[&str], texts: impl Iterator<Item: AsRef<str>>) -> Self {
        let mut counts = Self { uses: vec![0; words.len()], follows: vec![0; words.len() * words.len()] };
        for text in texts {
            let text = folded(&text.as_ref()[..text.as_ref().floor_char_boundary(BYTES_READ)]);
            let mut before = None;
            // Two signs in a row leave an empty word between them, so a comma ends a phrase.
            for word in text.split(|it: char| !it.is_alphanumeric() && it != '#') {
                let known = words.iter().position(|&it| it == word && !word.starts_with('#'));
                if let Some(word) = known {
                    counts.uses[word] += 1;
                    before.inspect(|before| counts.follows[before * words.len() + word] += 1);
                }
                before = known;
            }
        }
        counts
    }

    /// How often `second` follows `first`, if that is their usual way.
    fn bond(&self, first: usize, second: usize) -> Option<u32> {
        let (together, uses) =
            (self.follows[first * self.uses.len() + second], self.uses[first].max(self.uses[second]));
        (together > 0 && together as f32 >= TOGETHER * uses as f32).then_some(together)
    }

    /// The word with the neighbours that go with it, of those that are `free`.
    pub fn around(&self, word: usize, free: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut phrase = vec![word];
        while phrase.len() < LONGEST_PHRASE {
            let (first, last) = (phrase[0], phrase[phrase.len() - 1]);
            let others = (0..self.uses.len()).filter(|&other| free(other) && !phrase.contains(&other));
            let offers = others.flat_map(|it| [(self.bond(it, first), it, 0), (self.bond(last, it), it, phrase.len())]);
            // Of equal bonds, that to the more telling word wins.
            let best = offers.filter_map(|(bond, other, at)| Some((bond?, std::cmp::Reverse(other), at))).max();
            let Some((_, other, at)) = best else { break };
            phrase.insert(at, other.0);
        }
        phrase
    }
}
