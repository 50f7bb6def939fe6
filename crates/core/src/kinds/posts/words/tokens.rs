//! Reading one word, link, handle or sign of any script.

use std::ops::Range;

use icu_normalizer::properties::CanonicalCombiningClassMapBorrowed;

use super::unspaced::is_unspaced;
use crate::matrix::Fingerprint;

/// What ends a link that is written without its scheme.
const COMMON_DOMAINS: &[&str] = &["com", "org", "net"];

/// A word in lower case. A hashtag keeps its `#`.
pub struct Word<'a> {
    pub within: &'a str,
    pub place: Range<usize>,
    /// Two capitals, as in UN and LA.
    pub is_initials: bool,
}

impl<'a> Word<'a> {
    pub fn plain(lowercase: &'a str) -> Self {
        Self { within: lowercase, place: 0..lowercase.len(), is_initials: false }
    }

    pub fn spelling(&self) -> &'a str {
        &self.within[self.place.clone()]
    }

    #[inline(always)]
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::within(self.within.as_bytes(), self.place.clone())
    }
}

/// What takes the parts of a text, in their order.
pub trait Reader {
    fn word(&mut self, word: Word);

    /// A run of a script that puts no spaces between words.
    fn unspaced(&mut self, run: &str);
}

pub fn is_letter(it: char) -> bool {
    is_alphanumeric(it) || (!it.is_ascii() && CanonicalCombiningClassMapBorrowed::new().get_u8(it) != 0)
}

/// The commonest letters and signs beyond ASCII are spared a search of Unicode's tables.
fn is_alphanumeric(it: char) -> bool {
    match it {
        'À'..='ɏ' => !matches!(it, '×' | '÷'),
        'Ѐ'..='ҁ' => true,
        '\u{2000}'..='\u{206f}' | '\u{1f300}'..='\u{1faff}' => false,
        _ => it.is_alphanumeric(),
    }
}

/// Reads whatever starts at `at`, and returns where that ends.
#[inline(never)]
pub fn read_anything(text: &str, at: usize, lowercase: &mut String, reader: &mut impl Reader) -> usize {
    let rest = &text[at..];
    let first = rest.chars().next().unwrap_or_default();
    if first == '@' {
        return at + handle_length(rest.as_bytes());
    }
    if !is_alphanumeric(first) {
        return at + first.len_utf8();
    }
    if is_unspaced(first) {
        let length = rest.find(|it| !is_unspaced(it)).unwrap_or(rest.len());
        reader.unspaced(&rest[..length]);
        return at + length;
    }
    let hashtag = text[..at].ends_with('#');
    lowercase.clear();
    lowercase.extend(hashtag.then_some('#'));
    let length = read_word(rest, hashtag, lowercase);
    if let Some(link) = link_length(rest, length) {
        return at + link;
    }
    let mut word = Word::plain(lowercase);
    word.is_initials = matches!(rest.as_bytes()[..length], [b'A'..=b'Z', b'A'..=b'Z']);
    reader.word(word);
    at + length
}

/// Appends the word that `text` starts with in lower case, and returns its length in `text`.
fn read_word(text: &str, hashtag: bool, lowercase: &mut String) -> usize {
    let mut length = text.bytes().take_while(u8::is_ascii_alphanumeric).count();
    if text.as_bytes().get(length).is_none_or(|&next| next.is_ascii() && next != b'_') {
        lowercase.push_str(&text[..length]);
        lowercase.make_ascii_lowercase();
    } else {
        let goes_on = |it| (is_letter(it) && !is_unspaced(it)) || (hashtag && it == '_');
        length = text.find(|it| !goes_on(it)).unwrap_or(text.len());
        let word = &text[..length];
        if word.chars().all(|it| it.is_ascii() || ('ß'..='ÿ').contains(&it)) {
            lowercase.push_str(word);
            lowercase.make_ascii_lowercase();
        } else {
            // Turkish İ lowers to an i with a second dot, which nobody types.
            lowercase.extend(word.to_lowercase().chars().filter(|&it| it != '\u{307}'));
        }
    }
    // "won't" and "don't" are not "won" and "don".
    match ["'t", "’t", "'T", "’T"].iter().find_map(|ending| text[length..].strip_prefix(ending)) {
        Some(after) if lowercase.ends_with('n') && !after.starts_with(char::is_alphabetic) => {
            lowercase.push_str("'t");
            text.len() - after.len()
        }
        _ => length,
    }
}

/// `@name`, `@name.example.org` and `@name@example.org`.
fn handle_length(text: &[u8]) -> usize {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let joins = |at: usize| matches!(text[at], b'.' | b'-') && text.get(at + 1).is_some_and(u8::is_ascii_lowercase);
    (1..text.len()).find(|&at| !in_name(&text[at]) && !joins(at)).unwrap_or(text.len())
}

/// The length of the link or mail address that `text` starts with, given that of its first word.
fn link_length(text: &str, word: usize) -> Option<usize> {
    /// Looking no further keeps a long run of dotted words linear.
    const LONGEST_HOST: usize = 64;
    let is_link = match &text.as_bytes()[word..] {
        [b':', b'/', ..] => true,
        [b'.' | b'@', next, ..] if next.is_ascii_alphanumeric() => {
            let in_host = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'@');
            let (host, after) = text.split_at(text.bytes().take(LONGEST_HOST).take_while(in_host).count());
            let domain = host.trim_end_matches('.').rsplit_once('.').map_or("", |(_, domain)| domain);
            let is_domain = domain.len() > 1 && domain.bytes().all(|byte| byte.is_ascii_lowercase());
            host.starts_with("www.")
                || COMMON_DOMAINS.contains(&domain)
                || (is_domain && (after.starts_with('/') || host.contains('@')))
        }
        _ => false,
    };
    is_link.then(|| word + text.bytes().skip(word).take_while(u8::is_ascii_graphic).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_knows_letters_as_unicode_does() {
        ('\0'..='\u{1ffff}').for_each(|it| assert_eq!(is_alphanumeric(it), it.is_alphanumeric(), "{it:?}"));
    }
}
