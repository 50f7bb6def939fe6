//! Finding the copies among many things.

use std::hash::{BuildHasher, Hash};

use prefetch_index::prefetch_index;

/// A table of a million slots is far from the cache, so each slot is sent for this long before it is needed.
const AHEAD: usize = 16;

/// For each of `0..count`, the first with an equal `key`, which may be itself.
pub fn firsts<Key: Hash + Eq>(count: usize, key: impl Fn(usize) -> Key) -> Vec<u32> {
    const FREE: u32 = u32::MAX;
    let hasher = foldhash::quality::RandomState::default();
    let hashes: Vec<u32> = (0..count).map(|at| hasher.hash_one(key(at)) as u32).collect();
    let mut slots = vec![FREE; 3 * count + 1];
    let size = slots.len();
    let home = |hash: u32| ((u64::from(hash) * size as u64) >> 32) as usize;
    let first = |(at, &hash): (usize, &u32)| {
        hashes.get(at + AHEAD).inspect(|&&later| prefetch_index(&slots, home(later)));
        let mut slot = home(hash);
        while slots[slot] != FREE {
            if hashes[slots[slot] as usize] == hash && key(slots[slot] as usize) == key(at) {
                return slots[slot];
            }
            slot = if slot + 1 < size { slot + 1 } else { 0 };
        }
        slots[slot] = at as u32;
        at as u32
    };
    hashes.iter().enumerate().map(first).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn it_equals_a_search_from_the_start(keys in prop::collection::vec(0..40u8, 0..60)) {
            let searched: Vec<_> = keys.iter().map(|key| keys.iter().position(|it| it == key).unwrap() as u32).collect();
            prop_assert_eq!(super::firsts(keys.len(), |at| keys[at]), searched);
        }
    }
}
