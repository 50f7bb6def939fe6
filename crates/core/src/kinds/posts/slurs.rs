//! Masking slurs, so that none heads a page that is passed around.
//!
//! Only whole words that have no common harmless meaning are listed. A filter that guesses would mask Niger, and a
//! topic about a gay marriage law.

use std::borrow::Cow;

/// Each also with a final `s` or `z`.
const SLURS: &[&str] = &[
    "beaner",
    "chink",
    "darkie",
    "dago",
    "fag",
    "faggot",
    "golliwog",
    "gook",
    "gyppo",
    "jigaboo",
    "kaffir",
    "kanake",
    "kike",
    "maricon",
    "maricón",
    "maricones",
    "mongoloid",
    "neger",
    "nigga",
    "niggah",
    "nigger",
    "nigguh",
    "niglet",
    "nègre",
    "paki",
    "poofter",
    "raghead",
    "retarded",
    "schwuchtel",
    "shemale",
    "spic",
    "sudaca",
    "towelhead",
    "trannie",
    "tranny",
    "wetback",
    "wog",
    "wop",
    "yid",
    "zipperhead",
];

fn is_slur(word: &str) -> bool {
    let word = word.to_lowercase();
    let stems = ["", "s", "z"].map(|ending| word.strip_suffix(ending));
    stems.into_iter().flatten().any(|stem| SLURS.contains(&stem))
}

/// The text with each slur cut down to its first letter and stars.
pub fn masked(text: &str) -> Cow<'_, str> {
    let is_sign = |it: char| !it.is_alphanumeric();
    if !text.split(is_sign).any(is_slur) {
        return text.into();
    }
    let mask = |part: &str| {
        let word = part.trim_end_matches(is_sign);
        let letters = word.chars().enumerate().map(|(at, it)| if at > 0 { '*' } else { it });
        if is_slur(word) { letters.chain(part[word.len()..].chars()).collect() } else { part.to_owned() }
    };
    text.split_inclusive(is_sign).map(mask).collect::<String>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_slurs_are_masked() {
        assert_eq!(masked("Those WETBACKS, #wetback!"), "Those W*******, #w******!");
        let harmless = "Niger, Pakistan, spice, spices, a raccoon, flame retardant, Van Dyke, en retard";
        assert_eq!(masked(harmless), harmless);
    }
}
