//! From a post's text to its words.

mod cleaning;
mod korean;
mod languages;
mod lexicon;
mod mecab;
mod scan;
mod tokens;
mod unspaced;
mod verdict;

use foldhash::HashMap;

pub use self::cleaning::folded;
use self::languages::Language;
use self::lexicon::{Lexicon, Listed, Post};
use self::scan::Buffers;
use self::tokens::{Reader, Word};
pub use self::unspaced::is_unspaced;
use crate::error::{Error, Result};
use crate::matrix::Terms;
use crate::settings::{Dictionary, WordSettings};

pub struct Tokeniser {
    listed: HashMap<String, Listed>,
    mecab: Option<Dictionary>,
}

/// One thread's buffers, and the words that it has met.
#[derive(Default)]
pub struct Scratch {
    lexicon: Lexicon,
    buffers: Buffers,
    post: Post,
}

impl Tokeniser {
    pub fn new(settings: &WordSettings, mecab: Option<Dictionary>) -> Result<Self> {
        rayon::spawn(languages::prepare);
        let mut tokeniser = Self { listed: HashMap::default(), mecab };
        for (key, entries, listed) in
            [("words.stop", &settings.stop, Listed::Stop), ("words.keep", &settings.keep, Listed::Keep)]
        {
            for entry in entries {
                for word in tokeniser.words_of_entry(key, entry)? {
                    if tokeniser.listed.insert(word, listed).is_some_and(|earlier| earlier != listed) {
                        return Err(Error::setting(key, format!("{entry:?} is in words.stop too")));
                    }
                }
            }
        }
        Ok(tokeniser)
    }

    /// An entry of a list is cut up as a post would be, so that it matches however it is typed.
    fn words_of_entry(&self, key: &str, entry: &str) -> Result<Vec<String>> {
        let mut words = Vec::new();
        self.split(entry, false, &mut Buffers::default(), |word| {
            words.push(word.spelling().trim_start_matches('#').to_owned())
        });
        if words.is_empty() && entry.trim().chars().all(char::is_alphabetic) {
            words.extend(Some(entry.trim().to_owned()).filter(|word| !word.is_empty()));
        }
        if words.is_empty() {
            return Err(Error::setting(key, format!("{entry:?} is no word; links, handles and emoji never count")));
        }
        Ok(words)
    }

    #[inline(always)]
    fn split(&self, text: &str, japanese: bool, buffers: &mut Buffers, each: impl FnMut(Word)) {
        let text = cleaning::normalised(text);
        let mecab = self.mecab.as_ref().filter(|_| japanese || text.chars().any(unspaced::is_kana));
        scan::words(&text, buffers, &mut Splitter { mecab, each });
    }

    /// The words of `text`. `language` is the code that the post declares, if any.
    pub fn terms(&self, text: &str, language: Option<&str>, scratch: &mut Scratch) -> Terms {
        match self.terms_as_written(text, language, scratch) {
            (_, Language::TURKISH) if text.contains('I') => {
                self.terms_as_written(&cleaning::with_dotless_i(cleaning::beginning(text)), language, scratch).0
            }
            (terms, _) => terms,
        }
    }

    fn terms_as_written(&self, text: &str, language: Option<&str>, scratch: &mut Scratch) -> (Terms, Language) {
        let Scratch { lexicon, buffers, post } = scratch;
        post.clear();
        // Han characters alone may be either language. Who names a Japanese dictionary expects Japanese.
        let japanese = language.is_none_or(|code| !code.starts_with("zh"));
        self.split(
            cleaning::without_cut_off_word(cleaning::beginning(text)),
            japanese,
            buffers,
            #[inline(always)]
            |word| post.push(word),
        );
        lexicon.terms(post, language.and_then(Language::of_code), &self.listed)
    }
}

/// Passes words on, and cuts runs without spaces into words.
struct Splitter<'a, Each> {
    mecab: Option<&'a Dictionary>,
    each: Each,
}

impl<Each: FnMut(Word)> Reader for Splitter<'_, Each> {
    #[inline(always)]
    fn word(&mut self, word: Word) {
        (self.each)(word);
    }

    fn unspaced(&mut self, run: &str) {
        let each = |word: &str| (self.each)(Word::plain(word));
        match self.mecab {
            Some(mecab) => mecab.keywords(run, each),
            None => unspaced::words(run, each),
        }
    }
}

#[cfg(test)]
mod tests;
