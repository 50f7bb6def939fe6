//! The words that one thread has met, so that each is classified and stemmed only once.
//!
//! The time goes into waiting for memory. So all that a post needs of a word is in one small entry, and a
//! post's words are looked up in one tight loop, where the waits overlap.

use std::ops::Range;

use foldhash::HashMap;

use super::korean;
use super::languages::{Language, LanguageSet, StopWord};
use super::tokens::Word;
use super::unspaced::stands_alone;
use super::verdict::Verdict;
use crate::matrix::{Fingerprint, Terms};

/// Keeps a thread's lexicon under 20 MB.
const MOST_WORDS: usize = 200_000;
const MOST_TERM_BYTES: usize = 4 << 20;
/// Any stream soon has this many, and growing to it step by step would move them all twice.
const FIRST_WORDS: usize = 25_000;
/// In bytes. Anything longer is a hash, or a key held down.
const LONGEST_WORD: usize = 90;

/// On which of the user's lists a word is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Listed {
    Stop,
    Keep,
}

/// The words of one post, in their order.
#[derive(Default)]
pub struct Post {
    words: Vec<Fingerprint>,
    /// Where it has words such as UN and LA, which are no articles.
    initials: Vec<usize>,
    /// The words that are too long for their fingerprints to spell them.
    long: HashMap<Fingerprint, String>,
}

impl Post {
    pub fn clear(&mut self) {
        self.words.clear();
        self.initials.clear();
        if !self.long.is_empty() {
            self.long = HashMap::default();
        }
    }

    #[inline(always)]
    pub fn push(&mut self, word: Word) {
        let fingerprint = word.fingerprint();
        if word.is_initials | fingerprint.is_hashed() {
            self.note(fingerprint, word);
        }
        self.words.push(fingerprint);
    }

    #[cold]
    fn note(&mut self, fingerprint: Fingerprint, word: Word) {
        if word.is_initials {
            self.initials.push(self.words.len());
        } else {
            self.long.entry(fingerprint).or_insert_with(|| word.spelling().to_owned());
        }
    }

    fn with_spelling<T>(&self, word: Fingerprint, work: impl FnOnce(&str) -> T) -> T {
        if word.is_hashed() { work(&self.long[&word]) } else { word.with_text(work) }
    }
}

/// How a word is treated. Most words share one class.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Class {
    evidence: StopWord,
    left_out_of: LanguageSet,
    is_kept_as_it_is: bool,
}

/// The numbers of the first two classes: that of a word that is not yet met, and that of most words.
const UNKNOWN: u16 = 0;
const ORDINARY: u16 = 1;

#[derive(Clone, Copy, Default)]
struct Entry {
    /// Where its stem and spelling lie, for the `language` of the first post that kept it.
    term_start: u32,
    term_length: u8,
    language: Language,
    class: u16,
}

#[derive(Default)]
pub struct Lexicon {
    entries: HashMap<Fingerprint, Entry>,
    /// A few hundred at most, since they differ only in the stop lists that have the word.
    classes: Vec<Class>,
    class_numbers: HashMap<Class, u16>,
    /// Side by side, so that a new word costs no allocation and common ones stay in the cache.
    terms: Terms,
    /// The terms of names and hashtags, which come up in several languages.
    further_terms: HashMap<(Fingerprint, Language), Range<u32>>,
    buffers: Buffers,
    stem: String,
}

#[derive(Default)]
struct Buffers {
    found: Vec<Entry>,
    voters: Vec<u16>,
    missing: Vec<usize>,
    picks: Vec<Range<u32>>,
    picked: Vec<u8>,
}

impl Lexicon {
    /// The post's words under their stems, less those that are to be left out, and its language.
    pub fn terms(
        &mut self,
        post: &Post,
        declared: Option<Language>,
        listed: &HashMap<String, Listed>,
    ) -> (Terms, Language) {
        self.make_room();
        let mut buffers = std::mem::take(&mut self.buffers);
        let Buffers { found, voters, missing, picks, picked } = &mut buffers;
        let entries = &self.entries;
        found.clear();
        found.extend(post.words.iter().map(|word| entries.get(word).copied().unwrap_or_default()));
        for (entry, &word) in found.iter_mut().zip(&post.words).filter(|(entry, _)| entry.class == UNKNOWN) {
            *entry = self.add(post, word, listed);
        }

        voters.clear();
        voters.extend(found.iter().map(|entry| entry.class));
        post.initials.iter().for_each(|&at| voters[at] = ORDINARY);
        let verdict = Verdict::of(declared, voters.iter().map(|&class| self.classes[usize::from(class)].evidence));

        // Whether a word is kept is what a processor cannot guess, so only a missing term takes a branch.
        let classes = &self.classes[..];
        let is_kept = |entry: &Entry| !verdict.stop_lists.meets(classes[usize::from(entry.class)].left_out_of);
        picks.resize(picks.len().max(found.len()), 0..0);
        missing.resize(missing.len().max(found.len()), 0);
        let (mut lacking, places) = (0, &mut picks[..found.len()]);
        for (at, (entry, place)) in found.iter().zip(places).enumerate() {
            let length = u32::from(entry.term_length) * u32::from(is_kept(entry));
            *place = entry.term_start..entry.term_start + length;
            missing[lacking] = at;
            lacking += usize::from(is_kept(entry) & ((length == 0) | (entry.language != verdict.language)));
        }
        for &at in &missing[..lacking] {
            picks[at] = self.term(post, post.words[at], verdict.language);
        }
        let terms = self.terms.picked(&picks[..found.len()], picked);
        self.buffers = buffers;
        (terms, verdict.language)
    }

    fn make_room(&mut self) {
        if self.classes.is_empty() {
            self.classes.resize(usize::from(ORDINARY) + 1, Class::default());
            self.entries.reserve(FIRST_WORDS);
        } else if self.entries.len() > MOST_WORDS || self.terms.len() > MOST_TERM_BYTES {
            self.entries.clear();
            self.terms.clear();
            self.further_terms.clear();
        }
    }

    #[inline(never)]
    fn add(&mut self, post: &Post, word: Fingerprint, listed: &HashMap<String, Listed>) -> Entry {
        *self.entries.entry(word).or_insert_with(|| {
            let class = post.with_spelling(word, |spelling| classify(spelling, word, listed));
            let class = if class == Class::default() {
                ORDINARY
            } else {
                *self.class_numbers.entry(class).or_insert_with(|| {
                    self.classes.push(class);
                    self.classes.len() as u16 - 1
                })
            };
            Entry { class, ..Entry::default() }
        })
    }

    #[inline(never)]
    fn term(&mut self, post: &Post, word: Fingerprint, language: Language) -> Range<u32> {
        let Self { entries, classes, terms, further_terms, stem, .. } = self;
        let entry = entries.get_mut(&word).expect("a post's words are added first");
        let is_stemmed = !classes[usize::from(entry.class)].is_kept_as_it_is;
        let new_term = |spelling: &str| {
            let (bare, start) = (spelling.trim_start_matches('#'), terms.len() as u32);
            stem.clear();
            let mut name = spelling;
            match korean::noun(bare).filter(|_| is_stemmed) {
                Some((key, noun)) => {
                    stem.push_str(key);
                    name = &spelling[..spelling.len() - bare.len() + noun.len()];
                }
                None if is_stemmed => language.stem(bare, stem),
                None => {}
            }
            // In capitals, or on a foreign keyboard, Turkish loses the difference between its two i's.
            if is_stemmed && bare.contains('ı') {
                let dotted = if stem.is_empty() { bare } else { stem.as_str() }.replace('ı', "i");
                *stem = dotted;
            }
            // Only a word of the user's own list can be too long.
            let push = if is_stemmed { Terms::push_as_it_is } else { Terms::push };
            push(terms, if stem.is_empty() { bare } else { stem }, name);
            start..terms.len() as u32
        };
        if entry.term_length == 0 && !word.is_hashed() {
            let term = post.with_spelling(word, new_term);
            (entry.term_start, entry.term_length, entry.language) = (term.start, term.len() as u8, language);
            return term;
        }
        further_terms.entry((word, language)).or_insert_with(|| post.with_spelling(word, new_term)).clone()
    }
}

/// The user's lists go before those of the languages.
fn classify(spelling: &str, word: Fingerprint, listed: &HashMap<String, Listed>) -> Class {
    let bare = spelling.trim_start_matches('#');
    let is_hashtag = bare.len() < spelling.len();
    let stop = StopWord::of(if is_hashtag { Fingerprint::of(bare) } else { word });
    let listed = listed.get(bare).copied();
    Class {
        // Hashtags travel between languages.
        evidence: if is_hashtag { StopWord::default() } else { stop },
        left_out_of: match listed {
            Some(Listed::Keep) => LanguageSet::NONE,
            None if can_be_a_word(bare) => stop.stops_in,
            _ => LanguageSet::ALL,
        },
        is_kept_as_it_is: listed.is_some(),
    }
}

fn can_be_a_word(word: &str) -> bool {
    let is_long_enough = word.chars().nth(1).is_some() || word.starts_with(stands_alone);
    is_long_enough && word.len() <= LONGEST_WORD && word.contains(char::is_alphabetic)
}
