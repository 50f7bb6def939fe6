//! Looking for any of several names in a record at once.

use super::Value;

/// Names that a field may have, the likeliest first.
///
/// Most records have one of them or none. Two letters of each key rule out the others.
pub struct Names {
    pub all: &'static [&'static str],
    /// For each letter, a bit for the names that start with it, and that end with it. Any may match another sign.
    starting: [u32; LETTERS + 1],
    ending: [u32; LETTERS + 1],
}

const LETTERS: usize = 26;

const fn place(byte: Option<&u8>) -> usize {
    match byte {
        Some(letter) if letter.is_ascii_alphabetic() => (letter.to_ascii_lowercase() - b'a') as usize,
        _ => LETTERS,
    }
}

impl Names {
    /// Each name starts and ends with an ASCII letter.
    pub const fn new(all: &'static [&'static str]) -> Self {
        let (mut starting, mut ending, mut at) = ([0; LETTERS + 1], [0; LETTERS + 1], 0);
        while at < all.len() {
            let (first, last) = (place(all[at].as_bytes().first()), place(all[at].as_bytes().last()));
            assert!(first < LETTERS && last < LETTERS && at < u32::BITS as usize);
            starting[first] |= 1 << at;
            starting[LETTERS] |= 1 << at;
            ending[last] |= 1 << at;
            ending[LETTERS] |= 1 << at;
            at += 1;
        }
        Self { all, starting, ending }
    }

    /// What [`Value::get`] gives for the first name for which it gives anything.
    pub fn find<'v, 'a>(&self, fields: &'v Value<'a>) -> Option<&'v Value<'a>> {
        let keys = fields.entries().iter().map(|(key, _)| key.as_bytes());
        let mut possible =
            keys.fold(0, |all, key| all | self.starting[place(key.first())] & self.ending[place(key.last())]);
        while possible != 0 {
            if let Some(found) = fields.get(self.all[possible.trailing_zeros() as usize]) {
                return Some(found);
            }
            possible &= possible - 1;
        }
        None
    }
}

/// One word of a field's name.
#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    pub lower: String,
    pub place: std::ops::Range<usize>,
}

/// The runs of letters and digits in a name, parted again at each hump of camelCase. `kWh` and `kW` have none.
pub fn words(name: &str) -> Vec<Word> {
    let (mut places, mut before) = (Vec::<std::ops::Range<usize>>::new(), ' ');
    for (at, letter) in name.char_indices() {
        let is_kilo = |start: usize| {
            let rest = &name[start..];
            let after = ["kWh", "kW", "kVArh", "kVARh", "KWh", "MWh"].iter().find_map(|unit| rest.strip_prefix(unit));
            after.is_some_and(|after| !after.starts_with(char::is_lowercase))
        };
        let is_inside_a_unit = before == 'k' && is_kilo(at - 1);
        let is_a_hump = (before.is_lowercase() && letter.is_uppercase() && !is_inside_a_unit) || is_kilo(at);
        match places.last_mut() {
            _ if !letter.is_alphanumeric() => {}
            Some(last) if last.end == at && !is_a_hump => last.end += letter.len_utf8(),
            _ => places.push(at..at + letter.len_utf8()),
        }
        before = letter;
    }
    places.into_iter().map(|place| Word { lower: name[place.clone()].to_lowercase(), place }).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn it_finds_what_comparing_every_name_would(keys in prop::collection::vec("[ (]?(ID|id|[iİ]d_?[sS]tr|\u{212a}ey|text)[_)s]?", 0..4)) {
            const NAMES: Names = Names::new(&["id_str", "id", "key"]);
            let fields = Value::Object(keys.iter().zip(0..).map(|(key, at)| (key.into(), Value::Integer(at))).collect());
            let place_of = |name: &&str| {
                keys.iter().position(|key| key == name).or_else(|| keys.iter().position(|key| super::super::value::same_letters(key, name)))
            };
            let compared = NAMES.all.iter().find_map(place_of).map(|at| Value::Integer(at as i128));
            prop_assert_eq!(NAMES.find(&fields), compared.as_ref());
        }
    }
}
