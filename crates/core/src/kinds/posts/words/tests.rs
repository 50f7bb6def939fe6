use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

fn words_with(settings: &WordSettings, text: &str, language: Option<&str>) -> String {
    let terms = Tokeniser::new(settings, None).unwrap().terms(text, language, &mut Scratch::default());
    terms.names().collect::<Vec<_>>().join(" ")
}

fn words(text: &str) -> String {
    words_with(&WordSettings::default(), text, None)
}

#[test]
fn links_handles_numbers_and_stop_words_are_left_out() {
    let text = "RT @a_b: The #Ferry won't sail at 9, see https://x.example/a?b=c or example.org/ferry @c@d.example 🚢";
    assert_eq!(words(text), "#ferry sail see");
    assert_eq!(
        words("mail desk@post.example, www.post.example or @desk.bsky.example. Storm.Ferry"),
        "mail storm ferry"
    );
}

#[test]
fn turkish_capitals_and_korean_particles_make_no_new_words() {
    let turkish = |text| words_with(&WordSettings::default(), text, Some("tr"));
    assert_eq!(turkish("ILIK İKLİM, SICAK https://x.example/AbIc"), "ılık iklim sıcak");
    assert_eq!([words("ILIK İKLİM İÇİN"), words("ILLINOIS IMPORTS")], ["ılık iklim", "illinois imports"]);
    assert_eq!(words("학교에서는 학생들을"), "학교 학생");
}

#[test]
fn one_word_is_the_same_however_it_is_typed() {
    assert_eq!(words("ＣＡＦÉ cafe\u{301} 𝐂𝐚𝐟é"), "café café café");
    assert_eq!(words("हिन्दी समाचार"), "हिन्दी समाचार");
}

#[test]
fn a_word_that_was_cut_off_is_no_word() {
    assert_eq!(words("RT @a: ferry cancelled in the harb…"), "ferry cancelled");
    assert_eq!(words("ferry cancelled in the harb… https://x.example/1"), "ferry cancelled");
    assert_eq!(words("ferry cancelled…"), "ferry cancelled");
}

#[test]
fn stop_words_are_those_of_the_posts_language() {
    assert_eq!(words("soldiers die war"), "soldiers die war");
    assert_eq!(words("Die Fähre war nicht im Hafen"), "fähre hafen");
    assert_eq!(words("UN aid reaches LA"), "un aid reaches la");
    assert_eq!(words("la pelea"), "pelea");
    assert_eq!(words_with(&WordSettings::default(), "die Fähre", Some("de-AT")), "fähre");
    assert_eq!(words_with(&WordSettings::default(), "el barco que sale por la tarde", Some("en")), "barco sale tarde");
}

#[test]
fn japanese_chinese_and_thai_are_split_without_a_dictionary() {
    assert_eq!(words("猫がスマートスピーカーで地震のニュースを聞いた"), "猫 スマートスピーカー 地震 ニュース");
    assert_eq!(words("我们的城市发生了地震"), "城市 发生 地震");
    assert_eq!(words("น้ำท่วมกรุงเทพ"), "น้ำ ท่วม กรุงเทพ");
}

#[test]
fn a_very_long_text_gives_the_whole_words_of_its_beginning() {
    assert_eq!(words(&format!("ferry{}harbour storm", " ".repeat((256 << 10) - 8))), "ferry");
}

#[test]
fn the_users_lists_come_first() {
    let list = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
    let settings = WordSettings { stop: list(&["#Ferry", "東京"]), keep: list(&["WHO", "737"]), dictionary: None };
    assert_eq!(words_with(&settings, "WHO grounds the 737 and a ferry #FERRY 東京", None), "who grounds 737");
    let both = WordSettings { keep: list(&["ferry"]), ..settings };
    assert!(Tokeniser::new(&both, None).is_err_and(|error| error.to_string().contains("words.stop too")));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn earlier_posts_never_change_the_words(
        posts in prop::collection::vec("(de |the |und |casas |running |[#@.…'’_:/]|n't|[猫のカーİß\u{301}๏]|\\PC){0,12}", 1..6),
    ) {
        let (tokeniser, mut warm) = (Tokeniser::new(&WordSettings::default(), None).unwrap(), Scratch::default());
        for post in &posts {
            prop_assert_eq!(tokeniser.terms(post, None, &mut warm), tokeniser.terms(post, None, &mut Scratch::default()));
        }
    }
}
