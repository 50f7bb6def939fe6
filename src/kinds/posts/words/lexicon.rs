//! The words that one thread has met, so that each is classified and stemmed only once.

use foldhash::HashMap;

use super::languages::{Language, StopWord, Verdict};
use super::unspaced::stands_alone;
use crate::matrix::{Fingerprint, Terms};

/// Keeps a thread's lexicon under 10 MB.
const MOST_WORDS: usize = 50_000;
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
    spelling: Box<str>,
    stop: StopWord,
    listed: Option<Listed>,
    /// Its stem and spelling, in the language of the last post that had it.
    term: Option<(Language, Terms)>,
}

#[derive(Default)]
pub struct Lexicon {
    places: HashMap<Fingerprint, WordIx>,
    words: Vec<Word>,
}

impl Lexicon {
    pub fn forget_if_full(&mut self) {
        if self.words.len() > MOST_WORDS {
            self.places.clear();
            self.words.clear();
        }
    }

    #[inline]
    pub fn look_up(&mut self, spelling: &str, listed: &HashMap<String, Listed>) -> WordIx {
        *self.places.entry(Fingerprint::of(spelling)).or_insert_with(|| {
            let bare = spelling.trim_start_matches('#');
            let listed = listed.get(bare).copied().or((!can_be_a_word(bare)).then_some(Listed::Stop));
            let spelling = if listed == Some(Listed::Stop) { Box::default() } else { spelling.into() };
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
            (_, Some((language, term))) if *language == verdict.language => terms.append(term),
            (listed, _) => {
                let bare = word.spelling.trim_start_matches('#');
                let stem = listed.is_none().then(|| verdict.language.stem(bare)).filter(|stem| !stem.is_empty());
                let mut term = Terms::default();
                term.push(stem.as_deref().unwrap_or(bare), &word.spelling);
                terms.append(&term);
                word.term = Some((verdict.language, term));
            }
        }
    }
}

fn can_be_a_word(word: &str) -> bool {
    let is_long_enough = word.chars().nth(1).is_some() || word.starts_with(stands_alone);
    is_long_enough && word.len() <= LONGEST_WORD && word.contains(char::is_alphabetic)
}
