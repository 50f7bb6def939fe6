//! Reading the MeCab dictionary that `words.dictionary` names.

use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use fitstream_core::Dictionary;
use fitstream_io::error::{Error, Result};
use itertools::Itertools;

/// Compiles the sources in `folder`: `*.csv`, `matrix.def`, `char.def` and `unk.def`.
pub fn load(folder: &Path) -> Result<Dictionary> {
    compile(folder).map_err(|why| {
        let wanted = "it must be the folder of a MeCab dictionary's sources, such as /usr/share/mecab/dic/ipadic";
        Error::setting("words.dictionary", format!("{why}; {wanted}"))
    })
}

fn compile(folder: &Path) -> Result<Dictionary, String> {
    let failed = |path: &Path, error| format!("cannot read {}: {error}", path.display());
    let bytes = |path: &Path| std::fs::read(path).map_err(|error| failed(path, error));
    let encoding = declared_encoding(&bytes(&folder.join("dicrc"))?);
    let text = |path: &Path| bytes(path).map(|bytes| encoding.decode(&bytes).0.into_owned());

    let entries = folder.read_dir().map_err(|error| failed(folder, error))?;
    let is_lexicon = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "csv");
    let lexicons = entries.flatten().map(|entry| entry.path()).filter(is_lexicon).sorted().collect_vec();
    if lexicons.is_empty() {
        return Err(format!("{} has no .csv files", folder.display()));
    }
    let lexicons = lexicons.iter().map(|path| Ok(text(path)?.trim_end().to_owned() + "\n"));
    let lexicon = lexicons.collect::<Result<String, String>>()?;
    let [matrix, characters, unknown] = ["matrix.def", "char.def", "unk.def"].map(|name| text(&folder.join(name)));
    Dictionary::compile(&lexicon, &matrix?, &characters?, &unknown?)
}

/// The `config-charset` of a `dicrc`.
fn declared_encoding(dicrc: &[u8]) -> &'static Encoding {
    let dicrc = String::from_utf8_lossy(dicrc);
    let label = dicrc.lines().find_map(|line| line.strip_prefix("config-charset")?.split_once('='));
    label.and_then(|(_, label)| Encoding::for_label(label.as_bytes())).unwrap_or(encoding_rs::UTF_8)
}
