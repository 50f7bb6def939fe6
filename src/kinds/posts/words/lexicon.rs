//! The words that one thread has met, so that each is classified and stemmed only once.

use std::hash::BuildHasher;

use foldhash::HashMap;
use hashbrown::HashTable;

use super::languages::{Language, StopWord, Verdict};
use super::unspaced::stands_alone;
use crate::matrix::Terms;

/// Keeps a thread's lexicon to a few megabytes.
const MOST_WORDS: usize = 100_000;
/// In bytes. Anything longer is a hash, or a key held down.
const LONGEST_WORD: usize = 90;

/// On which of the user's lists a word is.
#[derive(Clone, Copy, PartialEq)]
pub enum Listed {
    Stop,
    Keep,
}

#[derive(Clone, Copy)]
pub struct WordIx(u32);

/// A part of [`Lexicon::letters`].
#[derive(Clone, Copy)]
struct Slice(u32, u32);

impl Slice {
    fn append(letters: &mut String, text: &str) -> Self {
        letters.push_str(text);
        Self((letters.len() - text.len()) as u32, letters.len() as u32)
    }

    fn of(self, letters: &str) -> &str {
        &letters[self.0 as usize..self.1 as usize]
    }
}

struct Word {
    spelling: Slice,
    stop: StopWord,
    listed: Option<Listed>,
    /// In the language of the last post that had it.
    stem: Option<(Language, Slice)>,
}

#[derive(Default)]
pub struct Lexicon {
    table: HashTable<WordIx>,
    hasher: foldhash::fast::RandomState,
    words: Vec<Word>,
    letters: String,
}

impl Lexicon {
    pub fn forget_if_full(&mut self) {
        if self.words.len() > MOST_WORDS || self.letters.len() > 32 * MOST_WORDS {
            *self = Self::default();
        }
    }

    #[inline]
    pub fn look_up(&mut self, spelling: &str, listed: &HashMap<String, Listed>) -> WordIx {
        let Self { table, hasher, words, letters } = self;
        let hash = hasher.hash_one(spelling);
        if let Some(&known) = table.find(hash, |known| words[known.0 as usize].spelling.of(letters) == spelling) {
            return known;
        }
        let bare = spelling.trim_start_matches('#');
        let listed = listed.get(bare).copied().or((!can_be_a_word(bare)).then_some(Listed::Stop));
        let stop = StopWord::of(bare);
        let new = WordIx(words.len() as u32);
        words.push(Word { spelling: Slice::append(letters, spelling), stop, listed, stem: None });
        table.insert_unique(hash, new, |known| hasher.hash_one(words[known.0 as usize].spelling.of(letters)));
        new
    }

    pub fn stop_word(&self, word: WordIx) -> StopWord {
        self.words[word.0 as usize].stop
    }

    /// Adds the word to `terms` under its stem, unless it is to be left out.
    #[inline]
    pub fn push_term(&mut self, word: WordIx, verdict: Verdict, terms: &mut Terms) {
        let (word, letters) = (&mut self.words[word.0 as usize], &mut self.letters);
        let stem = match (word.listed, word.stem) {
            (Some(Listed::Stop), _) => return,
            (None, _) if verdict.stops(word.stop) => return,
            (_, Some((language, stem))) if language == verdict.language => stem,
            (listed, _) => {
                let bare = word.spelling.of(letters).trim_start_matches('#');
                let stem = if listed.is_some() { bare.into() } else { verdict.language.stem(bare) };
                let start = word.spelling.1 - bare.len() as u32;
                let stem = match bare.starts_with(&*stem) {
                    _ if stem.is_empty() => Slice(start, word.spelling.1),
                    true => Slice(start, start + stem.len() as u32),
                    false => {
                        let stem = stem.into_owned();
                        Slice::append(letters, &stem)
                    }
                };
                word.stem = Some((verdict.language, stem));
                stem
            }
        };
        terms.push(stem.of(letters), word.spelling.of(letters));
    }
}

fn can_be_a_word(word: &str) -> bool {
    let is_long_enough = word.chars().nth(1).is_some() || word.starts_with(stands_alone);
    is_long_enough && word.len() <= LONGEST_WORD && word.contains(char::is_alphabetic)
}
