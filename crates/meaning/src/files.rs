//! The files of a model, as sentence-transformers and its exporters lay them out.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use fitstream_core::Pin;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3Default;

use crate::hub::Repository;
use crate::network::Pooling;

pub const TOKENISER: &str = "tokenizer.json";
/// In order of preference. Quantised weights are twice as fast, and give nearly the same vectors.
const WEIGHTS: [&str; 4] = ["onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx"];

pub struct Weights {
    pub name: &'static str,
    pub path: PathBuf,
}

pub struct Files {
    name: String,
    revision: Option<String>,
    pub tokeniser: PathBuf,
    pub weights: Weights,
    pub pooling: Pooling,
    pub most_tokens: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolingConfig {
    pooling_mode_cls_token: bool,
    pooling_mode_lasttoken: bool,
    pooling_mode_max_tokens: bool,
    pooling_mode: String,
}

#[derive(Default, Deserialize)]
struct SentenceConfig {
    max_seq_length: Option<usize>,
}

/// Gives the path of one of a model's files, if it has that.
type Find<'a> = &'a mut dyn FnMut(&str) -> Result<Option<PathBuf>, String>;

impl Files {
    pub fn of(name: &str, pinned: Option<&Pin>) -> Result<Self, String> {
        let pin_of = |name: &str| pinned.filter(|pin| pin.name == name);
        if let Some(folder) = Path::new(name).canonicalize().ok().filter(|path| path.is_dir()) {
            let name = folder.to_string_lossy();
            let mut find = |file: &str| Ok(Some(folder.join(file)).filter(|path| path.is_file()));
            return Self::found_by(&mut find, &name, pin_of(&name));
        }
        if Path::new(name).is_file() {
            return Err(format!("it is a file; name the folder that has {TOKENISER}"));
        }
        let mut repository = Repository::named(name, pin_of(name).and_then(|pin| pin.revision.clone()))?;
        let files = Self::found_by(&mut |file| repository.file(file), name, pin_of(name));
        files.map(|files| Self { revision: repository.revision.clone(), ..files }).map_err(|it| repository.cause(it))
    }

    fn found_by(find: Find, name: &str, pin: Option<&Pin>) -> Result<Self, String> {
        let tokeniser = find(TOKENISER)?.ok_or_else(|| format!("it has no {TOKENISER}"))?;
        let pooling: PoolingConfig = config(find, "1_Pooling/config.json")?;
        if pooling.pooling_mode_lasttoken
            || pooling.pooling_mode_max_tokens
            || !["", "mean", "cls"].contains(&&*pooling.pooling_mode)
        {
            return Err("it pools its tokens otherwise than by their mean or by the CLS token".to_owned());
        }
        let is_first = pooling.pooling_mode_cls_token || pooling.pooling_mode == "cls";
        let sentences: SentenceConfig = config(find, "sentence_bert_config.json")?;
        let mut names = WEIGHTS;
        names.sort_by_key(|&name| pin.is_none_or(|pin| pin.weights != name));
        let found = |name| find(name).transpose().map(|path| path.map(|path| Weights { name, path }));
        let weights = names.into_iter().find_map(found).transpose()?.ok_or(
            "it has no weights in ONNX, such as onnx/model.onnx; name a model that has, such as \
                 Xenova/all-MiniLM-L6-v2, or the folder of an export of this one",
        )?;
        let pooling = if is_first { Pooling::First } else { Pooling::Mean };
        Ok(Self {
            name: name.to_owned(),
            revision: None,
            tokeniser,
            weights,
            pooling,
            most_tokens: sentences.max_seq_length,
        })
    }

    pub fn pin(&self) -> Result<Pin, String> {
        let mut hasher = Xxh3Default::new();
        for path in [&self.weights.path, &self.tokeniser] {
            hash(path, &mut hasher).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        }
        hasher.update(&[u8::from(self.pooling == Pooling::First)]);
        let (name, revision, weights) = (self.name.clone(), self.revision.clone(), self.weights.name.to_owned());
        Ok(Pin { name, revision, weights, fingerprint: format!("{:016x}", hasher.digest()) })
    }

    /// What to do about a file that cannot be used.
    pub fn remedy(&self) -> String {
        // The cache has a model's files in FOLDER/snapshots/COMMIT.
        match self.tokeniser.ancestors().nth(3).filter(|_| self.revision.is_some()) {
            Some(folder) => format!("if it is damaged, remove {} to download it again", folder.display()),
            None => "if it is damaged, copy or export it again".to_owned(),
        }
    }
}

fn hash(path: &Path, hasher: &mut Xxh3Default) -> std::io::Result<()> {
    let mut file = BufReader::with_capacity(1 << 18, File::open(path)?);
    while let bytes @ [_, ..] = file.fill_buf()? {
        hasher.update(bytes);
        let count = bytes.len();
        file.consume(count);
    }
    Ok(())
}

/// The defaults, if the model has no such file.
fn config<T: DeserializeOwned + Default>(find: Find, name: &str) -> Result<T, String> {
    let Some(path) = find(name)? else { return Ok(T::default()) };
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    serde_json::from_slice(&bytes).map_err(|error| format!("{name} is damaged: {error}"))
}
