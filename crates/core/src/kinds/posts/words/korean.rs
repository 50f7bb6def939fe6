//! Korean writes a noun and its particles as one word.

/// The longest first. No noun of several syllables ends in one of these.
#[rustfmt::skip]
const SURE: &[&str] = &[
    "으로부터", "에서부터", "에게서", "으로서", "으로써", "이라고", "이라는", "입니다", "이었다", "로부터", "에서", "에게",
    "한테", "께서", "까지", "부터", "보다", "처럼", "마다", "조차", "밖에", "으로", "이나", "이랑", "이다", "라고", "라는",
    "였다", "은", "는", "을", "를", "에", "와", "들",
];
/// Many nouns end in these too, as 고양이 and 고속도로 do.
const DOUBTFUL: &[&str] = &["이", "가", "의", "과", "도", "만", "로"];
/// They leave even a noun of one syllable, where others would turn 마을 into 마.
const AFTER_ONE_SYLLABLE: &[&str] = &["에서", "까지", "부터", "으로", "를", "에"];
const SYLLABLE_BYTES: usize = 3;

fn is_hangul(it: char) -> bool {
    matches!(it, '\u{ac00}'..='\u{d7a3}')
}

fn without<'a>(mut word: &'a str, particles: impl Iterator<Item = &'static str> + Clone) -> &'a str {
    let stripped = |word: &'a str, particle| {
        let noun = word.strip_suffix(particle)?;
        let is_long_enough =
            noun.len() > SYLLABLE_BYTES || !noun.ends_with(is_hangul) || AFTER_ONE_SYLLABLE.contains(&particle);
        (!noun.is_empty() && is_long_enough).then_some(noun)
    };
    while let Some(noun) = particles.clone().find_map(|particle| stripped(word, particle)) {
        word = noun;
    }
    word
}

/// The key that all forms of a noun share, and its name. `None` unless the word ends in Hangul.
///
/// A doubtful syllable leaves the key whether it is a particle or not, so that 고양이 and 고양이가 still meet.
pub fn noun(word: &str) -> Option<(&str, &str)> {
    let (sure, all) = (SURE.iter().copied(), SURE.iter().chain(DOUBTFUL).copied());
    word.ends_with(is_hangul).then(|| (without(word, all), without(word, sure)))
}

#[cfg(test)]
mod tests {
    use super::noun;

    #[test]
    fn the_forms_of_a_noun_share_a_key_and_a_short_noun_stays_whole() {
        for forms in [
            ["학교", "학교에서는", "학교가"],
            ["고양이", "고양이가", "고양이들을"],
            ["집", "집에", "집에서"],
            ["회의", "회의는", "회의의"],
        ] {
            assert_eq!(forms.map(|form| noun(form).unwrap().0), [noun(forms[0]).unwrap().0; 3]);
        }
        assert_eq!(
            ["마을", "국가", "결과", "사과를", "bts는"].map(|it| noun(it).unwrap().0),
            ["마을", "국가", "결과", "사과", "bts"]
        );
        assert_eq!((noun("고양이를").unwrap().1, noun("cat")), ("고양이", None));
    }
}
