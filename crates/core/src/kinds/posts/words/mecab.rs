//! Japanese keywords by morphological analysis, with a MeCab dictionary.

use super::unspaced::{is_hiragana, pieces};
use crate::settings::Dictionary;

const NOUN: &str = "名詞";
/// Numbers, pronouns, suffixes, and nouns that serve as grammar, in IPADIC's and UniDic's terms.
const EMPTY_NOUNS: &[&str] = &["数", "数詞", "代名詞", "接尾", "非自立", "副詞可能", "特殊", "接続詞的"];

impl Dictionary {
    /// The nouns that carry meaning.
    pub(super) fn keywords(&self, run: &str, mut each: impl FnMut(&str)) {
        let mut worker = self.0.new_worker();
        for piece in pieces(run) {
            worker.reset_sentence(piece);
            worker.tokenize();
            for token in worker.token_iter() {
                let mut tags = token.feature().split(',');
                let is_keyword = tags.next() == Some(NOUN) && tags.next().is_none_or(|tag| !EMPTY_NOUNS.contains(&tag));
                let is_guess = token.lex_type() == vibrato::dictionary::LexType::Unknown;
                // One or two hiragana are mostly a piece of a name that the dictionary lacks.
                let is_doubtful = is_guess || token.surface().chars().count() <= 2;
                if is_keyword && !(is_doubtful && token.surface().chars().all(is_hiragana)) {
                    each(token.surface());
                }
            }
        }
    }
}
