//! Words in scripts without spaces, from ICU's built-in dictionaries and with no download.

use std::borrow::Cow;
use std::sync::LazyLock;

use icu_segmenter::{WordSegmenter, WordSegmenterBorrowed};

use super::languages::StopWord;

static SEGMENTER: LazyLock<WordSegmenterBorrowed> = LazyLock::new(|| WordSegmenter::new_dictionary(Default::default()));

/// The first letters of Japanese particles. After any other hiragana, a lone kanji is a verb's stem.
const PARTICLES: &str = "がをはのにとでもへやかだ";
/// ICU takes time quadratic in a run's length, and no sentence is this long.
const LONGEST_RUN: usize = 1024;

fn is_han(it: char) -> bool {
    matches!(it, '々' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

pub fn is_hiragana(it: char) -> bool {
    matches!(it, '\u{3041}'..='\u{309f}')
}

fn is_katakana(it: char) -> bool {
    matches!(it, '\u{30a1}'..='\u{30fa}' | '\u{30fc}'..='\u{30ff}')
}

pub fn is_kana(it: char) -> bool {
    is_hiragana(it) || is_katakana(it)
}

/// Chinese, Japanese, Thai, Lao, Burmese and Khmer.
pub fn is_unspaced(it: char) -> bool {
    it >= '\u{e00}'
        && (is_han(it)
            || is_kana(it)
            || matches!(it, '\u{e01}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17d3}'))
}

pub fn words(run: &str, mut each: impl FnMut(&str)) {
    let run = with_whole_vowels(run);
    let mut run = &*run;
    // Loan words and foreign names are in katakana. ICU would cut up those that it does not know.
    while let Some(first) = run.chars().next() {
        let length = run.find(|it| is_katakana(it) != is_katakana(first)).unwrap_or(run.len());
        let (part, rest) = run.split_at(length);
        if is_katakana(first) {
            each(part.trim_start_matches('ー'));
        } else {
            pieces(part).for_each(|piece| segment(piece, &mut each));
        }
        run = rest;
    }
}

/// NFKC takes the vowel AM of Thai and Lao apart, and the dictionaries know it only whole.
fn with_whole_vowels(run: &str) -> Cow<'_, str> {
    if run.contains(['\u{e4d}', '\u{ecd}']) {
        run.replace("\u{e4d}\u{e32}", "\u{e33}").replace("\u{ecd}\u{eb2}", "\u{eb3}").into()
    } else {
        run.into()
    }
}

/// `run` in pieces of bounded length.
pub fn pieces(mut run: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece;
        (piece, run) = run.split_at(run.floor_char_boundary(LONGEST_RUN));
        (!piece.is_empty()).then_some(piece)
    })
}

fn segment(run: &str, each: &mut impl FnMut(&str)) {
    let is_lone_han = |word: &str| word.chars().count() == 1 && word.starts_with(is_han) && !StopWord::is_any(word);
    let mut ends = SEGMENTER.segment_str(run).skip(1).peekable();
    let mut start = 0;
    while let Some(mut end) = ends.next() {
        let mut lone = is_lone_han(&run[start..end]);
        // Characters that the dictionary leaves one by one are mostly a name that it lacks.
        if lone {
            while let Some(next) = ends.next_if(|&next| is_lone_han(&run[end..next])) {
                (end, lone) = (next, false);
            }
        }
        let (before, word, after) = (&run[..start], &run[start..end], &run[end..]);
        let is_inflected = after.starts_with(|it| is_hiragana(it) && !PARTICLES.contains(it));
        let is_affix = before.ends_with(is_han) || after.starts_with(is_han);
        let is_grammar = word.chars().all(is_hiragana) || word.ends_with('っ') || word.starts_with('っ');
        if !(is_grammar || (lone && (is_inflected || is_affix))) {
            each(word);
        }
        start = end;
    }
}

/// Whether one character can be a word.
pub fn stands_alone(it: char) -> bool {
    is_han(it) || matches!(it, '\u{ac00}'..='\u{d7a3}')
}
