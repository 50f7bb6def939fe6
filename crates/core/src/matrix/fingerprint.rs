//! Keys of one size for strings of any.

use std::ops::Range;

/// How many bytes are looked at at once.
pub const CHUNK: usize = 16;

/// Stands for a string in a hash table, so that a look-up never follows a pointer.
///
/// A string shorter than a chunk is held as it is, with its length. A longer one is hashed to 120 bits, too
/// many for a collision by chance. The last byte tells which.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64, u64);

/// For each length, the bits of that many bytes.
const MASKS: [[u64; 2]; CHUNK] = {
    let (mut masks, mut length) = ([[0; 2]; CHUNK], 1);
    while length < CHUNK {
        let bits = (1u128 << (8 * length)) - 1;
        masks[length] = [bits as u64, (bits >> 64) as u64];
        length += 1;
    }
    masks
};

impl Fingerprint {
    pub fn of(text: &str) -> Self {
        Self::of_bytes(text.as_bytes())
    }

    /// Of `bytes[range]`. It is quickest where a whole chunk can be read from its start.
    #[inline(always)]
    pub fn within(bytes: &[u8], range: Range<usize>) -> Self {
        match (MASKS.get(range.len()), bytes[range.start..].first_chunk::<CHUNK>()) {
            (Some(mask), Some(chunk)) => {
                let half = |at: usize| u64::from_le_bytes(chunk.as_chunks().0[at]) & mask[at];
                Self(half(0), half(1) | (range.len() as u64) << 56)
            }
            _ => Self::of_bytes(&bytes[range]),
        }
    }

    fn of_bytes(bytes: &[u8]) -> Self {
        let (bits, tag) = match bytes.len() {
            ..CHUNK => (bytes.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte)), bytes.len() as u8),
            _ => (xxhash_rust::xxh3::xxh3_128(bytes), u8::MAX),
        };
        Self(bits as u64, (bits >> 64) as u64 & (u64::MAX >> 8) | u64::from(tag) << 56)
    }

    pub fn is_hashed(self) -> bool {
        self.1 >> 56 >= CHUNK as u64
    }

    /// Gives `work` the text of a fingerprint that is not hashed.
    pub fn with_text<T>(self, work: impl FnOnce(&str) -> T) -> T {
        let bytes = (u128::from(self.1) << 64 | u128::from(self.0)).to_le_bytes();
        work(str::from_utf8(&bytes[..usize::from(bytes[CHUNK - 1])]).expect("it was made from text"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn only_equal_strings_share_a_fingerprint_wherever_they_stand(start in "a{0,18}", ends in ["[a\0]{0,2}", "[a\0]{0,2}"], after in "b{0,20}") {
            let [one, other] = ends.map(|end| format!("{start}{end}"));
            let placed = Fingerprint::within(format!("x{other}{after}").as_bytes(), 1..1 + other.len());
            prop_assert_eq!(Fingerprint::of(&one) == placed, one == other);
        }
    }
}
