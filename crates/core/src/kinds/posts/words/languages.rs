//! The languages, with their stop words and stemmers.

use std::sync::LazyLock;

use foldhash::{HashMap, HashMapExt};
use rust_stemmers::{Algorithm, Stemmer};

use crate::matrix::Fingerprint;

const MOST_STOP_WORDS: usize = 7_000;
/// What NLTK's lists lack, a line for each language: contractions, chat spellings and fillers.
const MORE_STOP_WORDS: &str = include_str!("stop_words.txt");
/// Stop words elsewhere that are words or names in English, so they say nothing of the language.
const FALSE_FRIENDS: &str = "\
    ai al ali alt am ante ate ben bin come dan dare den die dig din dir door dove ed ei era ere eu fare fat fed \
    fin fine fit fora ford fun gut ha hade hale hat hay hem hun im lei lot ma man mar mate med men mesa met mid \
    min mine mit mod mon mot na net nog nu oft om op os per pour pro sans sea seas sein sin sine sit sob son sue \
    sui ta tab tag ten tend till ton tot um van var vi via vil vos want war wat wil wo ya yo zig";

/// In the order that breaks ties. The first few are common enough for one stop word to tell them.
pub const LANGUAGES: &[(&str, Option<Algorithm>)] = &[
    ("en", Some(Algorithm::English)),
    ("es", Some(Algorithm::Spanish)),
    ("pt", Some(Algorithm::Portuguese)),
    ("fr", Some(Algorithm::French)),
    ("it", Some(Algorithm::Italian)),
    ("de", Some(Algorithm::German)),
    ("nl", Some(Algorithm::Dutch)),
    ("id", None),
    ("tl", None),
    ("tr", Some(Algorithm::Turkish)),
    ("sv", Some(Algorithm::Swedish)),
    ("da", Some(Algorithm::Danish)),
    ("no", Some(Algorithm::Norwegian)),
    ("fi", Some(Algorithm::Finnish)),
    ("hu", Some(Algorithm::Hungarian)),
    ("ro", Some(Algorithm::Romanian)),
    ("ca", None),
    ("pl", None),
    ("ru", Some(Algorithm::Russian)),
    ("uk", None),
    ("el", Some(Algorithm::Greek)),
    ("ar", Some(Algorithm::Arabic)),
    ("fa", None),
    ("he", None),
    ("hi", None),
    ("bn", None),
    ("ta", Some(Algorithm::Tamil)),
    ("th", None),
    ("ko", None),
    ("zh", None),
    ("ja", None),
];
const COMMON: LanguageSet = LanguageSet((1 << 6) - 1);

/// A bit for each of [`LANGUAGES`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LanguageSet(pub u32);

impl LanguageSet {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u32::MAX);

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn members(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let at = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
            self.0 &= self.0 - 1;
            Some(at)
        })
    }
}

static STOP_WORDS: LazyLock<HashMap<Fingerprint, StopWord>> = LazyLock::new(|| {
    let mut words: HashMap<Fingerprint, StopWord> = HashMap::with_capacity(MOST_STOP_WORDS);
    for (at, (code, _)) in LANGUAGES.iter().enumerate() {
        let more = MORE_STOP_WORDS.lines().filter_map(|line| line.strip_prefix(code)?.strip_prefix(':'));
        let listed = stop_words::lookup(code).unwrap_or_default().iter().copied();
        // NLTK lists "won" for the sake of "won't", which is one word here.
        for word in
            listed.chain(more.flat_map(str::split_ascii_whitespace)).filter(|&word| word != "won").map(str::trim)
        {
            let stop = words.entry(Fingerprint::of(word)).or_default();
            stop.stops_in.0 |= 1 << at;
            if word.len() > 1 {
                stop.tell(stop.stops_in, word);
            }
        }
    }
    for word in FALSE_FRIENDS.split_whitespace() {
        let stop = words.entry(Fingerprint::of(word)).or_default();
        stop.tell(LanguageSet(stop.tells.0 & Language::ENGLISH.bit()), word);
    }
    words
});

/// Makes the table of stop words, for which the first post would otherwise have every thread wait.
pub fn prepare() {
    LazyLock::force(&STOP_WORDS);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Language(pub u8);

impl Language {
    pub const ENGLISH: Self = Self(0);
    pub const TURKISH: Self = Self(9);

    /// From a code such as `pt` or `pt-BR`.
    pub fn of_code(code: &str) -> Option<Self> {
        let code = match code.split(['-', '_']).next()? {
            "in" | "ms" => "id",
            "iw" => "he",
            "nb" | "nn" => "no",
            code => code,
        };
        LANGUAGES.iter().position(|(known, _)| known.eq_ignore_ascii_case(code)).map(|at| Self(at as u8))
    }

    pub fn bit(self) -> u32 {
        1 << self.0
    }

    /// Appends the word's stem to `stem`, if the language has a stemmer.
    pub fn stem(self, word: &str, stem: &mut String) {
        match LANGUAGES[usize::from(self.0)].1 {
            Some(Algorithm::English) if !may_have_english_suffix(word) => stem.push_str(word),
            Some(algorithm) => stem.push_str(&Stemmer::create(algorithm).stem(word)),
            None => {}
        }
    }
}

/// Up to half of a stream's new words end in no suffix. Skipping the stemmer for them saves about 2% of a short run.
fn may_have_english_suffix(word: &str) -> bool {
    let short = ["s", "e", "y", "ed", "er", "al", "ll", "ic", "ci", "gi", "li", "ti"];
    let long = ["ing", "ful", "tor", "ion", "ism", "ant", "ent"];
    short.iter().any(|it| word.ends_with(it)) || long.iter().any(|it| word.ends_with(it)) || word.contains('\'')
}

/// Where a word is a stop word. The default is nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StopWord {
    pub stops_in: LanguageSet,
    /// The languages that it is evidence for.
    pub tells: LanguageSet,
    /// If there are any, all but those for which it is enough by itself.
    pub doubts: LanguageSet,
}

impl StopWord {
    pub fn of(word: Fingerprint) -> Self {
        STOP_WORDS.get(&word).copied().unwrap_or_default()
    }

    fn tell(&mut self, languages: LanguageSet, word: &str) {
        let settled = if word.is_ascii() { languages.0 & COMMON.0 } else { languages.0 };
        self.tells = languages;
        self.doubts = if languages == LanguageSet::NONE { languages } else { LanguageSet(!settled) };
    }

    pub fn is_any(word: &str) -> bool {
        Self::of(Fingerprint::of(word)).stops_in != LanguageSet::NONE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_english_word_that_is_not_put_to_the_stemmer_is_its_own_stem() {
        let (stemmer, mut stem) = (Stemmer::create(Algorithm::English), String::new());
        let letters = || ('a'..='z').chain(['\'', '2', 'é']);
        let endings = letters().flat_map(|a| letters().flat_map(move |b| letters().map(move |c| [a, b, c])));
        for ending in endings.map(String::from_iter) {
            // Long enough for every rule, and with the letters that longer suffixes begin with.
            for word in
                ["", "'y", "operation", "operatora", "operatoriz", "operatorat"].map(|it| format!("{it}{ending}"))
            {
                stem.clear();
                Language::ENGLISH.stem(&word, &mut stem);
                assert_eq!(stem, stemmer.stem(&word), "{word}");
            }
        }
    }
}
