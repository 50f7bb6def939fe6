//! Finding the words of a text. Plain ASCII ones are found a block at a time, and [`read_anything`] reads the rest.

use wide::u8x16;

use super::tokens::{Reader, Word, read_anything};
use crate::matrix::CHUNK;

/// A bit for each byte of a block fits into a `u64`.
const BLOCK: usize = 4 * CHUNK;

/// Copies of the text at hand, kept for reuse.
#[derive(Default)]
pub struct Buffers {
    /// The whole text with its ASCII in lower case, and room to read chunks from anywhere in it.
    folded: String,
    word: String,
}

/// Gives `reader` the words of `text`.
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
