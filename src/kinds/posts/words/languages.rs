//! Stop words and stemmers, and telling a post's language from its stop words.

use std::sync::LazyLock;

use foldhash::HashMap;
use rust_stemmers::{Algorithm, Stemmer};

/// What NLTK's lists lack, a line for each language: contractions, chat spellings and fillers.
const MORE_STOP_WORDS: &str = include_str!("stop_words.txt");
/// Stop words elsewhere that are words or names in English, so they say nothing of the language.
const FALSE_FRIENDS: &str = "\
    ai al ali alt am ante ate ben bin come dan dare den die dig din dir door dove ed ei era ere eu fare fat fed \
    fin fine fit fora ford fun gut ha hade hale hat hay hem hun im lei lot ma man mar mate med men mesa met mid \
    min mine mit mod mon mot na net nog nu oft om op os per pour pro sans sea seas sein sin sine sit sob son sue \
    sui ta tab tag ten tend till ton tot um van var vi via vil vos want war wat wil wo ya yo zig";

/// In the order that breaks ties. The first few are common enough for one stop word to tell them.
const LANGUAGES: &[(&str, Option<Algorithm>)] = &[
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
const COMMON: LanguageSet = (1 << 6) - 1;

/// A bit for each of [`LANGUAGES`].
type LanguageSet = u32;

static STOP_WORDS: LazyLock<HashMap<&str, StopWord>> = LazyLock::new(|| {
    let mut words: HashMap<&str, StopWord> = HashMap::default();
    for (at, (code, _)) in LANGUAGES.iter().enumerate() {
        let more = MORE_STOP_WORDS.lines().filter_map(|line| line.strip_prefix(code)?.strip_prefix(':'));
        let listed = stop_words::lookup(code).unwrap_or_default().iter().copied();
        // NLTK lists "won" for the sake of "won't", which is one word here.
        for word in listed.chain(more.flat_map(str::split_whitespace)).filter(|&word| word != "won") {
            words.entry(word.trim()).or_default().stops_in |= 1 << at;
        }
    }
    for (word, stop) in &mut words {
        stop.tells = if word.len() > 1 { stop.stops_in } else { 0 };
        stop.is_plain_ascii = word.is_ascii();
    }
    for word in FALSE_FRIENDS.split_whitespace() {
        words.entry(word).or_default().tells &= Language::ENGLISH.bit();
    }
    words
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Language(u8);

impl Language {
    pub const ENGLISH: Self = Self(0);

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

    fn bit(self) -> LanguageSet {
        1 << self.0
    }

    pub fn stem(self, word: &str) -> std::borrow::Cow<'_, str> {
        LANGUAGES[usize::from(self.0)].1.map_or(word.into(), |algorithm| Stemmer::create(algorithm).stem(word))
    }
}

/// Where a word is a stop word. The default is nowhere.
#[derive(Clone, Copy, Default)]
pub struct StopWord {
    stops_in: LanguageSet,
    /// The languages that it is evidence for.
    tells: LanguageSet,
    is_plain_ascii: bool,
}

impl StopWord {
    pub fn of(word: &str) -> Self {
        STOP_WORDS.get(word).copied().unwrap_or_default()
    }

    pub fn is_any(word: &str) -> bool {
        Self::of(word).stops_in != 0
    }
}

/// The evidence for each language in one post.
pub struct Ballot {
    declared: Option<Language>,
    votes: [u32; LANGUAGES.len()],
    voted: LanguageSet,
}

/// What a post is taken to be written in.
#[derive(Clone, Copy)]
pub struct Verdict {
    pub language: Language,
    /// English, which is mixed into everything, and any language that is as likely as the chosen one.
    stop_lists: LanguageSet,
}

impl Verdict {
    pub fn stops(self, word: StopWord) -> bool {
        word.stops_in & self.stop_lists != 0
    }
}

impl Ballot {
    /// What it takes to tell a language.
    const ENOUGH: u32 = 2;

    pub fn new(declared: Option<Language>) -> Self {
        let mut ballot = Self { declared, votes: [0; _], voted: 0 };
        // Many apps declare the language of their menus, so the words may overrule it.
        if let Some(language) = declared {
            ballot.votes[usize::from(language.0)] = 2 * Self::ENOUGH + 1;
            ballot.voted = language.bit();
        }
        ballot
    }

    #[inline]
    pub fn add(&mut self, word: StopWord) {
        self.voted |= word.tells;
        for at in members(word.tells) {
            let is_telling = !word.is_plain_ascii || COMMON >> at & 1 == 1;
            self.votes[at] += if is_telling { Self::ENOUGH } else { 1 };
        }
    }

    pub fn verdict(&self) -> Verdict {
        let most = members(self.voted).map(|at| self.votes[at]).max().unwrap_or(0).max(Self::ENOUGH);
        let mut leaders = members(self.voted).filter(|&at| self.votes[at] == most).map(|at| Language(at as u8));
        let language = leaders.next().unwrap_or(Language::ENGLISH);
        let others = leaders.chain(self.declared).chain([Language::ENGLISH]);
        Verdict { language, stop_lists: others.fold(language.bit(), |set, other| set | other.bit()) }
    }
}

fn members(mut set: LanguageSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(at)
    })
}
