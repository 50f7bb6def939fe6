//! Telling a post's language from its stop words.

use super::languages::{LANGUAGES, Language, LanguageSet, StopWord};

/// What a post is taken to be written in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    pub language: Language,
    /// English, which is mixed into everything, and any language that is as likely as the chosen one.
    pub stop_lists: LanguageSet,
}

impl Verdict {
    pub fn of(declared: Option<Language>, words: impl Iterator<Item = StopWord> + Clone) -> Self {
        let leaders = unanimous(declared, words.clone()).unwrap_or_else(|| by_votes(declared, words));
        Self {
            language: leaders.members().next().map_or(Language::ENGLISH, |at| Language(at as u8)),
            stop_lists: LanguageSet(leaders.0 | declared.map_or(0, Language::bit) | Language::ENGLISH.bit()),
        }
    }
}

/// The languages that all evidence settles on. Most posts have one, and then nothing need be counted.
fn unanimous(declared: Option<Language>, words: impl Iterator<Item = StopWord>) -> Option<LanguageSet> {
    match words.fold(declared.map_or(u32::MAX, Language::bit), |all, word| all & !word.doubts.0) {
        0 => None,
        u32::MAX => Some(LanguageSet::NONE),
        all => Some(LanguageSet(all)),
    }
}

/// The languages with the most votes, if those are enough.
fn by_votes(declared: Option<Language>, words: impl Iterator<Item = StopWord>) -> LanguageSet {
    const ENOUGH: u32 = 2;
    let (mut votes, mut voted) = ([0; LANGUAGES.len()], LanguageSet::NONE);
    // Many apps declare the language of their menus, so the words may overrule it.
    if let Some(language) = declared {
        (votes[usize::from(language.0)], voted.0) = (2 * ENOUGH + 1, language.bit());
    }
    for word in words {
        voted.0 |= word.tells.0;
        word.tells.members().for_each(|at| votes[at] += if word.doubts.0 >> at & 1 == 0 { ENOUGH } else { 1 });
    }
    let most = voted.members().map(|at| votes[at]).max().unwrap_or(0).max(ENOUGH);
    LanguageSet(voted.members().filter(|&at| votes[at] == most).fold(0, |leaders, at| leaders | 1 << at))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::Fingerprint;

    #[test]
    fn a_unanimous_post_gets_what_a_count_would_give() {
        let words = ["the", "de", "la", "und", "yang", "ang", "не", "ferry", "in", "a", "war"]
            .map(Fingerprint::of)
            .map(StopWord::of);
        let mut unanimous_posts = 0;
        for declared in [None, Language::of_code("es"), Language::of_code("id")] {
            for subset in 0..1u32 << words.len() {
                let post = || LanguageSet(subset).members().map(|at| words[at]);
                if let Some(leaders) = unanimous(declared, post()) {
                    assert_eq!(leaders, by_votes(declared, post()));
                    unanimous_posts += 1;
                }
            }
        }
        assert!(unanimous_posts > 100);
    }
}
