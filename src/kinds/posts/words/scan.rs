//! Finding the words of a text, and passing over links, handles and punctuation.

use std::borrow::Cow;
use std::ops::Range;

use icu_normalizer::ComposingNormalizerBorrowed;
use icu_normalizer::properties::CanonicalCombiningClassMapBorrowed;
use wide::u8x16;

use super::unspaced::is_unspaced;
use crate::matrix::{CHUNK, Fingerprint};

/// A bit for each byte of a block fits into a `u64`.
const BLOCK: usize = 4 * CHUNK;
const ELLIPSIS: &str = "…";
/// No platform cuts a post that is shorter.
const SHORTEST_CUT_POST: usize = 100;
/// What ends a link that is written without its scheme.
const COMMON_DOMAINS: &[&str] = &["com", "org", "net"];

/// A word in lower case. A hashtag keeps its `#`.
pub struct Word<'a> {
    within: &'a str,
    place: Range<usize>,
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

/// NFKC, which folds full-width, half-width and decorative letters into plain ones.
pub fn normalised(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { Cow::Borrowed(text) } else { ComposingNormalizerBorrowed::new_nfkc().normalize(text) }
}

/// Platforms end a post that they cut short with `…` and perhaps a link, often in mid-word.
pub fn without_cut_off_word(text: &str) -> &str {
    let may_be_cut = memchr::memchr(ELLIPSIS.as_bytes()[2], text.as_bytes()).is_some();
    let Some((before, after)) = may_be_cut.then(|| text.rsplit_once(ELLIPSIS)).flatten() else { return text };
    let cut = match after.trim() {
        "" => text.starts_with("RT ") || before.chars().count() >= SHORTEST_CUT_POST,
        link => link.starts_with("http") && !link.contains(' '),
    };
    if cut { before.trim_end_matches(|it| is_letter(it) && !is_unspaced(it)) } else { text }
}

fn is_letter(it: char) -> bool {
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

/// Copies of the text at hand, kept for reuse.
#[derive(Default)]
pub struct Buffers {
    /// The whole text with its ASCII in lower case, and room to read chunks from anywhere in it.
    folded: String,
    word: String,
}

/// Gives `reader` the words of `text`. Plain ASCII words take a chunk each, and no branch on their length.
#[inline(always)]
pub fn words(text: &str, buffers: &mut Buffers, reader: &mut impl Reader) {
    const PADDING: &str = match str::from_utf8(&[b' '; BLOCK]) {
        Ok(spaces) => spaces,
        Err(_) => unreachable!(),
    };
    let Buffers { folded, word } = buffers;
    folded.clear();
    folded.push_str(text);
    folded.push_str(PADDING);
    folded[..text.len().next_multiple_of(2 * CHUNK)].make_ascii_lowercase();
    let (bytes, mut next) = (folded.as_bytes(), 0);
    while next < text.len() {
        let block = next;
        let mut starts = starts_in(bytes[block..].first_chunk().expect("the text is padded"));
        next += BLOCK;
        while starts != 0 {
            let at = block + starts.trailing_zeros() as usize;
            starts &= starts - 1;
            let ahead: &[u8; CHUNK + 2] = bytes[at..].first_chunk().expect("the text is padded");
            let chunk = u8x16::from_array(ahead.as_chunks().0[0]);
            let length = (alphanumeric(chunk).to_bitmask() as u16).trailing_ones() as usize;
            if !(1..CHUNK).contains(&length) || may_go_on(ahead[length], ahead[length + 1]) {
                next = read_anything(text, at, word, reader);
                break;
            }
            let (start, end) = (at - usize::from(bytes[at.saturating_sub(1)] == b'#'), at + length);
            // Digits have the bit of lower case too.
            let is_initials = (length == 2) & ((text.as_bytes()[at] | text.as_bytes()[end - 1]) & 0x20 == 0);
            reader.word(Word { within: folded, place: start..end, is_initials });
            next = next.max(end);
        }
    }
}

/// A bit for each byte that starts ASCII letters and digits or a handle, or is beyond ASCII.
#[inline(always)]
fn starts_in(block: &[u8; BLOCK]) -> u64 {
    let (mut plain, mut other) = (0, 0);
    for (at, chunk) in block.as_chunks().0.iter().copied().map(u8x16::from_array).enumerate() {
        plain |= u64::from(alphanumeric(chunk).to_bitmask()) << (at * CHUNK);
        other |= u64::from((chunk | chunk.simd_eq(u8x16::splat(b'@'))).to_bitmask()) << (at * CHUNK);
    }
    plain & !(plain << 1) | other
}

#[inline(always)]
fn alphanumeric(lowercase: u8x16) -> u8x16 {
    let between = |first: u8, last: u8| (lowercase - u8x16::splat(first)).simd_le(u8x16::splat(last - first));
    between(b'a', b'z') | between(b'0', b'9')
}

/// Whether these bytes after ASCII letters may make them part of a longer word, a contraction or a link.
#[inline(always)]
fn may_go_on(next: u8, then: u8) -> bool {
    const fn marks(byte: u8) -> (u8, u8) {
        let (always, host, scheme, contraction) = (1, 2, 4, 8);
        let needs = match byte {
            b'_' | 0x80.. => always,
            b'.' | b'@' => host,
            b':' => scheme,
            b'\'' => contraction,
            _ => 0,
        };
        let serves = match byte {
            b't' => host | contraction,
            b'a'..=b'z' | b'0'..=b'9' => host,
            b'/' => scheme,
            _ => 0,
        };
        (needs, always | serves)
    }
    const MARKS: [(u8, u8); 256] = {
        let (mut all, mut byte) = ([(0, 0); 256], 0);
        while byte < all.len() {
            all[byte] = marks(byte as u8);
            byte += 1;
        }
        all
    };
    MARKS[usize::from(next)].0 & MARKS[usize::from(then)].1 != 0
}

/// Reads whatever starts at `at`, and returns where that ends.
#[inline(never)]
fn read_anything(text: &str, at: usize, lowercase: &mut String, reader: &mut impl Reader) -> usize {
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
    let is_initials = matches!(rest.as_bytes()[..length], [b'A'..=b'Z', b'A'..=b'Z']);
    reader.word(Word { is_initials, ..Word::plain(lowercase) });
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
    use proptest::prelude::*;

    use super::*;

    impl Reader for Vec<(String, bool)> {
        fn word(&mut self, word: Word) {
            assert_eq!(word.fingerprint(), Word::plain(word.spelling()).fingerprint());
            self.push((word.spelling().to_owned(), word.is_initials));
        }

        fn unspaced(&mut self, run: &str) {
            self.push((run.to_owned(), false));
        }
    }

    #[test]
    fn the_shortcut_knows_letters_as_unicode_does() {
        ('\0'..='\u{1ffff}').for_each(|it| assert_eq!(is_alphanumeric(it), it.is_alphanumeric(), "{it:?}"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..crate::testing::seeded() })]

        #[test]
        fn chunks_find_what_single_characters_would(text in "([a-bnA-BtT1]{1,9}|[ #@.'’_:/-]|n't|com|www| {17}|[é猫]|[ -~]){0,30}") {
            let (mut quick, mut slow, mut at) = (Vec::new(), Vec::new(), 0);
            words(&text, &mut Buffers::default(), &mut quick);
            while at < text.len() {
                at = read_anything(&text, at, &mut String::new(), &mut slow);
            }
            prop_assert_eq!(quick, slow);
        }
    }
}
