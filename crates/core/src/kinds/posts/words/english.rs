//! Snowball's English stemmer, for words of ASCII letters and digits.
//!
//! Most new words of a stream are such, and the general stemmer takes five times as long over them.
//! A test holds the two equal.

/// Suffixes and what they become. Where one ends in another, the longer comes first.
type Rules = [(&'static str, &'static str)];

#[rustfmt::skip]
const DERIVED: &Rules = &[
    ("ational", "ate"), ("tional", "tion"), ("enci", "ence"), ("anci", "ance"), ("abli", "able"), ("entli", "ent"),
    ("izer", "ize"), ("ization", "ize"), ("ation", "ate"), ("ator", "ate"), ("alism", "al"), ("aliti", "al"),
    ("alli", "al"), ("fulness", "ful"), ("ousli", "ous"), ("ousness", "ous"), ("iveness", "ive"), ("iviti", "ive"),
    ("biliti", "ble"), ("bli", "ble"), ("ogi", "og"), ("fulli", "ful"), ("lessli", "less"), ("li", ""),
];
#[rustfmt::skip]
const ADJECTIVAL: &Rules = &[
    ("ational", "ate"), ("tional", "tion"), ("alize", "al"), ("icate", "ic"), ("iciti", "ic"), ("ical", "ic"),
    ("ful", ""), ("ness", ""), ("ative", ""),
];
#[rustfmt::skip]
const RESIDUAL: &Rules = &[
    ("al", ""), ("ance", ""), ("ence", ""), ("er", ""), ("ic", ""), ("able", ""), ("ible", ""), ("ant", ""),
    ("ement", ""), ("ment", ""), ("ent", ""), ("ism", ""), ("ate", ""), ("iti", ""), ("ous", ""), ("ive", ""),
    ("ize", ""), ("ion", ""),
];
const INFLECTED: &Rules = &[("eedly", "ee"), ("eed", "ee"), ("ingly", ""), ("edly", ""), ("ing", ""), ("ed", "")];

/// Each letter has a bit in a `u64`.
const LONGEST: usize = 60;

/// Writes the stem to `stem`, or returns false if the word is not of this kind.
pub fn stem(word: &str, stem: &mut String) -> bool {
    if word.len() > LONGEST || !word.bytes().all(|byte| byte.is_ascii_lowercase() | byte.is_ascii_digit()) {
        return false;
    }
    stem.clear();
    match irregular(word) {
        Some(known) => stem.push_str(known),
        None => Word::new(word, stem).strip(),
    }
    true
}

fn irregular(word: &str) -> Option<&str> {
    Some(match word {
        "skis" => "ski",
        "skies" => "sky",
        "dying" => "die",
        "lying" => "lie",
        "tying" => "tie",
        "idly" => "idl",
        "gently" => "gentl",
        "ugly" => "ugli",
        "early" => "earli",
        "only" => "onli",
        "singly" => "singl",
        "sky" | "news" | "howe" | "atlas" | "cosmos" | "bias" | "andes" => word,
        _ if word.len() < 3 => word,
        _ => return None,
    })
}

struct Word<'a> {
    text: &'a mut String,
    /// Which of the original letters are vowels. No rule asks this of a letter that a rule has written.
    vowels: u64,
    /// Where Snowball's regions R1 and R2 start.
    regions: [usize; 2],
}

impl<'a> Word<'a> {
    fn new(word: &str, text: &'a mut String) -> Self {
        const PLAIN_VOWELS: u128 = 1 << b'a' | 1 << b'e' | 1 << b'i' | 1 << b'o' | 1 << b'u';
        let (mut vowels, mut y_is_a_vowel) = (0, false);
        for (at, byte) in word.bytes().enumerate() {
            let is_vowel = (PLAIN_VOWELS >> (byte & 127) & 1 == 1) | ((byte == b'y') & y_is_a_vowel);
            vowels |= u64::from(is_vowel) << at;
            y_is_a_vowel = !is_vowel;
        }
        let syllable_ends = vowels << 1 & !vowels;
        let region_after = |at: usize| (at + (syllable_ends >> at).trailing_zeros() as usize + 1).min(word.len());
        let prefix = ["gener", "commun", "arsen"].into_iter().find(|prefix| word.starts_with(prefix));
        let first = prefix.map_or_else(|| region_after(0), str::len);
        text.push_str(word);
        Self { text, vowels, regions: [first, region_after(first)] }
    }

    fn strip(mut self) {
        self.strip_plural();
        if matches!(&**self.text, "inning" | "outing" | "canning" | "herring" | "earring")
            || matches!(&**self.text, "proceed" | "exceed" | "succeed")
        {
            return;
        }
        self.strip_inflection();
        let last = self.text.len().saturating_sub(1);
        if last > 1 && self.text.ends_with('y') && !self.is_vowel(last - 1) {
            self.replace(last, "i");
        }
        let [first, second] = self.regions;
        if let Some((start, suffix, ending)) = self.suffix::<{ last_letters(DERIVED) }>(DERIVED, first) {
            let fits = match suffix {
                "ogi" => self.follows(start, b"l"),
                "li" => self.follows(start, b"cdeghkmnrt"),
                _ => true,
            };
            if fits {
                self.replace(start, ending);
            }
        }
        if let Some((start, suffix, ending)) = self.suffix::<{ last_letters(ADJECTIVAL) }>(ADJECTIVAL, first)
            && (suffix != "ative" || start >= second)
        {
            self.replace(start, ending);
        }
        if let Some((start, suffix, ending)) = self.suffix::<{ last_letters(RESIDUAL) }>(RESIDUAL, second)
            && (suffix != "ion" || self.follows(start, b"st"))
        {
            self.replace(start, ending);
        }
        let last = self.text.len().saturating_sub(1);
        let is_mute = match self.text.as_bytes() {
            [.., b'e'] => last >= second || (last >= first && !self.is_short_before(last)),
            [.., b'l', b'l'] => last >= second,
            _ => false,
        };
        if is_mute {
            self.text.truncate(last);
        }
    }

    fn strip_plural(&mut self) {
        let length = self.text.len();
        match self.text.as_bytes() {
            [.., b's', b's', b'e', b's'] => self.text.truncate(length - 2),
            [.., b'i', b'e', b'd' | b's'] => self.text.truncate(length - if length > 4 { 2 } else { 1 }),
            [.., b'u' | b's', b's'] => {}
            [.., b's'] if self.has_vowel_before(length - 2) => self.text.truncate(length - 1),
            _ => {}
        }
    }

    fn strip_inflection(&mut self) {
        let Some((start, _, ending)) = self.suffix::<{ last_letters(INFLECTED) }>(INFLECTED, 0) else { return };
        if !ending.is_empty() {
            if start >= self.regions[0] {
                self.replace(start, ending);
            }
        } else if self.has_vowel_before(start) {
            match &self.text.as_bytes()[..start] {
                [.., b'a', b't'] | [.., b'b', b'l'] | [.., b'i', b'z'] => self.replace(start, "e"),
                [.., one, other] if one == other && b"bdfgmnprt".contains(one) => self.replace(start - 1, ""),
                _ if start == self.regions[0] && self.is_short_before(start) => self.replace(start, "e"),
                _ => self.replace(start, ""),
            }
        }
    }

    /// The longest suffix among `rules`, with its start and what it becomes, if it lies in the region.
    #[inline(always)]
    fn suffix<const LAST_LETTERS: u128>(
        &self,
        rules: &Rules,
        region: usize,
    ) -> Option<(usize, &'static str, &'static str)> {
        let last = *self.text.as_bytes().last()?;
        if LAST_LETTERS >> (last & 127) & 1 == 0 || region + 2 > self.text.len() {
            return None;
        }
        let &(suffix, ending) =
            rules.iter().find(|(suffix, _)| suffix.as_bytes().last() == Some(&last) && self.text.ends_with(suffix))?;
        Some((self.text.len() - suffix.len(), suffix, ending)).filter(|(start, ..)| *start >= region)
    }

    fn replace(&mut self, start: usize, ending: &str) {
        self.text.truncate(start);
        self.text.push_str(ending);
    }

    fn follows(&self, at: usize, letters: &[u8]) -> bool {
        self.text.as_bytes()[..at].last().is_some_and(|letter| letters.contains(letter))
    }

    fn is_vowel(&self, at: usize) -> bool {
        self.vowels >> at & 1 == 1
    }

    fn has_vowel_before(&self, end: usize) -> bool {
        (self.vowels.trailing_zeros() as usize) < end
    }

    /// Whether the letters before `end` end in a short syllable, as `hop` and `ap` do.
    fn is_short_before(&self, end: usize) -> bool {
        let is_closed = end >= 2 && self.is_vowel(end - 2) && !self.is_vowel(end - 1);
        is_closed && (end == 2 || !(self.is_vowel(end - 3) || self.follows(end, b"wxy")))
    }
}

/// A bit for each letter that ends a suffix.
const fn last_letters(rules: &Rules) -> u128 {
    match rules {
        [] => 0,
        [(suffix, _), rest @ ..] => 1 << suffix.as_bytes()[suffix.len() - 1] | last_letters(rest),
    }
}

#[cfg(test)]
mod tests {
    use rust_stemmers::{Algorithm, Stemmer};

    use super::*;

    #[test]
    fn it_equals_the_general_stemmer() {
        let special = "skis skies dying lying tying idly gently ugly early only singly sky news howe atlas cosmos bias \
            andes inning outing canning herring earring proceed exceed succeed gener commun arsen sses ies ied us ss \
            at bl iz tt ll a e i o u y y y s s l t b c d g n r w x 2";
        let suffixes = [DERIVED, ADJECTIVAL, RESIDUAL, INFLECTED].concat();
        let pieces = [special.split(' ').collect(), suffixes.iter().map(|rule| rule.0).collect::<Vec<_>>()];
        let letters = ["a", "e", "o", "y", "t", "l", "p", "s"].to_vec();
        let (general, mut random, mut ours) =
            (Stemmer::create(Algorithm::English), fastrand::Rng::with_seed(1), String::new());
        for _ in 0..100_000 {
            let word: String = (0..random.usize(1..6))
                .filter_map(|_| {
                    let pool = [&pieces[0], &pieces[1], &letters][random.usize(..3)];
                    random.choice(pool).copied()
                })
                .collect();
            assert!(stem(&word, &mut ours));
            assert_eq!(ours, general.stem(&word), "{word}");
        }
        assert!(!stem("café", &mut ours) && !stem("won't", &mut ours));
    }
}
