//! The words that one thread has met, so that each is classified and stemmed only once.

use std::ops::Range;

use foldhash::HashMap;

use super::languages::{Language, StopWord, Verdict};
use super::unspaced::stands_alone;
use crate::matrix::{Fingerprint, Terms};

/// Keeps a thread's lexicon under 20 MB.
const MOST_WORDS: usize = 100_000;
const MOST_TERM_BYTES: usize = 3 << 20;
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

struct Word {
    spelling: Range<u32>,
    stop: StopWord,
    listed: Option<Listed>,
    /// Its stem and spelling, in the language of the last post that had it.
    term: Option<(Language, Range<u32>)>,
}

#[derive(Default)]
pub struct Lexicon {
    places: HashMap<Fingerprint, WordIx>,
    words: Vec<Word>,
    /// Side by side, so that a new word costs no allocation and common ones stay in the cache.
    spellings: String,
    terms: Terms,
}

impl Lexicon {
    pub fn forget_if_full(&mut self) {
        if self.words.len() > MOST_WORDS || self.terms.as_bytes().len() > MOST_TERM_BYTES {
            self.places.clear();
            self.words.clear();
            self.spellings.clear();
            self.terms.clear();
        }
    }

    #[inline]
    pub fn look_up(&mut self, spelling: &str, listed: &HashMap<String, Listed>) -> WordIx {
        *self.places.entry(Fingerprint::of(spelling)).or_insert_with(|| {
            let bare = spelling.trim_start_matches('#');
            let listed = listed.get(bare).copied().or((!can_be_a_word(bare)).then_some(Listed::Stop));
            let start = self.spellings.len() as u32;
            self.spellings.push_str(if listed == Some(Listed::Stop) { "" } else { spelling });
            let spelling = start..self.spellings.len() as u32;
            self.words.push(Word { spelling, stop: StopWord::of(bare), listed, term: None });
            WordIx(self.words.len() as u32 - 1)
        })
    }

    pub fn stop_word(&self, word: WordIx) -> StopWord {
        self.words[word.0 as usize].stop
    }

    /// Adds the word to `terms` under its stem, unless it is to be left out.
    #[inline]
    pub fn push_term(&mut self, word: WordIx, verdict: Verdict, terms: &mut Terms) {
        let word = &mut self.words[word.0 as usize];
        match (word.listed, &word.term) {
            (Some(Listed::Stop), _) => {}
            (None, _) if verdict.stops(word.stop) => {}
            (_, Some((language, term))) if *language == verdict.language => terms.append(&self.terms, term),
            (listed, _) => {
                let spelling = &self.spellings[word.spelling.start as usize..word.spelling.end as usize];
                let bare = spelling.trim_start_matches('#');
                let stem = listed.is_none().then(|| verdict.language.stem(bare)).filter(|stem| !stem.is_empty());
                let start = self.terms.as_bytes().len() as u32;
                self.terms.push(stem.as_deref().unwrap_or(bare), spelling);
                let term = start..self.terms.as_bytes().len() as u32;
                terms.append(&self.terms, &term);
                word.term = Some((verdict.language, term));
            }
        }
    }
}

fn can_be_a_word(word: &str) -> bool {
    let is_long_enough = word.chars().nth(1).is_some() || word.starts_with(stands_alone);
    is_long_enough && word.len() <= LONGEST_WORD && word.contains(char::is_alphabetic)
}
