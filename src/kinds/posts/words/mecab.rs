//! Japanese keywords by morphological analysis, with a MeCab dictionary.

use std::path::Path;

use encoding_rs::Encoding;
use vibrato::{SystemDictionaryBuilder, Tokenizer};

use super::unspaced::{is_hiragana, pieces};
use crate::error::{Error, Result};

const NOUN: &str = "名詞";
/// Numbers, pronouns, suffixes, and nouns that serve as grammar, in IPADIC's and UniDic's terms.
const EMPTY_NOUNS: &[&str] = &["数", "数詞", "代名詞", "接尾", "非自立", "副詞可能", "特殊", "接続詞的"];

pub struct Mecab(Tokenizer);

impl Mecab {
    /// Compiles the sources in `folder`: `*.csv`, `matrix.def`, `char.def` and `unk.def`.
    pub fn load(folder: &Path) -> Result<Self> {
        Self::compile(folder).map_err(|why| {
            let wanted = "it must be the folder of a MeCab dictionary's sources, such as /usr/share/mecab/dic/ipadic";
            Error::setting("words.dictionary", format!("{why}; {wanted}"))
        })
    }

    fn compile(folder: &Path) -> Result<Self, String> {
        let failed = |path: &Path, error| format!("cannot read {}: {error}", path.display());
        let bytes = |path: &Path| std::fs::read(path).map_err(|error| failed(path, error));
        let encoding = declared_encoding(&bytes(&folder.join("dicrc"))?);
        let text = |path: &Path| bytes(path).map(|bytes| encoding.decode(&bytes).0.into_owned());

        let entries = folder.read_dir().map_err(|error| failed(folder, error))?;
        let mut lexicons: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        lexicons.retain(|path| path.extension().is_some_and(|extension| extension == "csv"));
        lexicons.sort();
        if lexicons.is_empty() {
            return Err(format!("{} has no .csv files", folder.display()));
        }
        let lexicons = lexicons.iter().map(|path| Ok(text(path)?.trim_end().to_owned() + "\n"));
        let lexicon = lexicons.collect::<Result<String, String>>()?;
        let [matrix, characters, unknown] = ["matrix.def", "char.def", "unk.def"].map(|name| text(&folder.join(name)));
        let dictionary = SystemDictionaryBuilder::from_readers(
            lexicon.as_bytes(),
            matrix?.as_bytes(),
            characters?.as_bytes(),
            unknown?.as_bytes(),
        );
        Ok(Self(Tokenizer::new(dictionary.map_err(|error| error.to_string())?)))
    }

    /// The nouns that carry meaning.
    pub fn keywords(&self, run: &str, mut each: impl FnMut(&str)) {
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

/// The `config-charset` of a `dicrc`.
fn declared_encoding(dicrc: &[u8]) -> &'static Encoding {
    let dicrc = String::from_utf8_lossy(dicrc);
    let label = dicrc.lines().find_map(|line| line.strip_prefix("config-charset")?.split_once('='));
    label.and_then(|(_, label)| Encoding::for_label(label.as_bytes())).unwrap_or(encoding_rs::UTF_8)
}
