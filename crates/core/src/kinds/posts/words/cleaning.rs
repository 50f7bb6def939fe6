//! What is done to a text before its words are looked for.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizerBorrowed;

use super::tokens::is_letter;
use super::unspaced::is_unspaced;

const ELLIPSIS: &str = "…";
/// No platform cuts a post that is shorter.
const SHORTEST_CUT_POST: usize = 100;
/// Some 40,000 words. Each costs tens of bytes while it is looked up.
const MOST_BYTES_READ: usize = 256 << 10;

/// NFKC, which folds full-width, half-width and decorative letters into plain ones.
pub fn normalised(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { Cow::Borrowed(text) } else { ComposingNormalizerBorrowed::new_nfkc().normalize(text) }
}

/// A text in the letters that its words are named in.
pub fn folded(text: &str) -> String {
    normalised(text).to_lowercase()
}

/// The small letter of Turkish `I` is `ı`. Links and handles are in no language.
pub fn with_dotless_i(text: &str) -> String {
    let lowered = |word: &'_ str| if word.contains(['/', '@']) { word.to_owned() } else { word.replace('I', "ı") };
    text.split_inclusive(char::is_whitespace).map(lowered).collect()
}

/// As much of a text as its words are taken from.
pub fn beginning(text: &str) -> &str {
    if text.len() > MOST_BYTES_READ {
        without_last_word(&text[..text.floor_char_boundary(MOST_BYTES_READ)])
    } else {
        text
    }
}

fn without_last_word(text: &str) -> &str {
    text.trim_end_matches(|it| is_letter(it) && !is_unspaced(it))
}

/// Platforms end a post that they cut short with `…` and perhaps a link, often in mid-word.
pub fn without_cut_off_word(text: &str) -> &str {
    let may_be_cut = memchr::memchr(ELLIPSIS.as_bytes()[2], text.as_bytes()).is_some();
    let Some((before, after)) = may_be_cut.then(|| text.rsplit_once(ELLIPSIS)).flatten() else { return text };
    let cut = match after.trim() {
        "" => text.starts_with("RT ") || before.chars().count() >= SHORTEST_CUT_POST,
        link => link.starts_with("http") && !link.contains(' '),
    };
    if cut { without_last_word(before) } else { text }
}
