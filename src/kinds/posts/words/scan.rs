//! Finding the words of a text, and passing over links, handles and punctuation.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizerBorrowed;
use icu_normalizer::properties::CanonicalCombiningClassMapBorrowed;

use super::unspaced::is_unspaced;

/// No platform cuts a post that is shorter.
const SHORTEST_CUT_POST: usize = 100;
/// What ends a link that is written without its scheme.
const COMMON_DOMAINS: &[&str] = &["com", "org", "net"];

pub enum Token<'a> {
    /// A hashtag keeps its `#`.
    Word { lowercase: &'a str, capitals: bool },
    /// A run of a script that puts no spaces between words.
    Unspaced(&'a str),
}

/// NFKC, which folds full-width, half-width and decorative letters into plain ones.
pub fn normalised(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { Cow::Borrowed(text) } else { ComposingNormalizerBorrowed::new_nfkc().normalize(text) }
}

/// Platforms end a post that they cut short with `…` and perhaps a link, often in mid-word.
pub fn without_cut_off_word(text: &str) -> &str {
    let Some((before, after)) = (!text.is_ascii()).then(|| text.rsplit_once('…')).flatten() else { return text };
    let cut = match after.trim() {
        "" => text.starts_with("RT ") || before.chars().count() >= SHORTEST_CUT_POST,
        link => link.starts_with("http") && !link.contains(' '),
    };
    if cut { before.trim_end_matches(|it| is_letter(it) && !is_unspaced(it)) } else { text }
}

fn is_letter(it: char) -> bool {
    it.is_alphanumeric() || (!it.is_ascii() && CanonicalCombiningClassMapBorrowed::new().get_u8(it) != 0)
}

pub fn tokens(text: &str, lowercase: &mut String, mut each: impl FnMut(Token)) {
    let bytes = text.as_bytes();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        if byte.is_ascii() && !byte.is_ascii_alphanumeric() {
            at += if byte == b'@' { handle_length(&bytes[at..]) } else { 1 };
            continue;
        }
        let rest = &text[at..];
        let first = rest.chars().next().unwrap_or_default();
        if !first.is_alphanumeric() {
            at += first.len_utf8();
        } else if is_unspaced(first) {
            let length = rest.find(|it| !is_unspaced(it)).unwrap_or(rest.len());
            each(Token::Unspaced(&rest[..length]));
            at += length;
        } else {
            let hashtag = at > 0 && bytes[at - 1] == b'#';
            lowercase.clear();
            lowercase.extend(hashtag.then_some('#'));
            let length = read_word(rest, hashtag, lowercase);
            if let Some(link) = link_length(rest, length) {
                at += link;
                continue;
            }
            let capitals = byte.is_ascii_uppercase() && !rest[..length].bytes().any(|it| it.is_ascii_lowercase());
            each(Token::Word { lowercase, capitals });
            at += length;
        }
    }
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
        // Turkish İ lowers to an i with a second dot, which nobody types.
        lowercase.extend(text[..length].to_lowercase().chars().filter(|&it| it != '\u{307}'));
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
