//! Text to vectors, by a sentence-transformers model in ONNX that runs in this process.
//!
//! [`Model::open`] finds a model in a folder or on the Hugging Face hub, and tries it out. The model is an [`Encoder`]
//! for the core's settings. Its [`Pin`] finds the same weights again.

mod files;
mod hub;
mod network;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use fitstream_core::{Encoder, Error, Pin};
use itertools::Itertools;
use rayon::prelude::*;
use tokenizers::{Tokenizer, TruncationParams};

use self::files::Files;
use self::network::{Network, Worker};

/// What follows says little more about a text's topic, and time grows faster than length.
const MOST_TOKENS: usize = 128;
/// Larger batches fall out of a core's cache.
const TOKENS_OF_A_BATCH: usize = 512;

/// A model that is ready to read.
pub struct Model {
    pin: Pin,
    tokeniser: Tokenizer,
    network: Network,
    workers: Vec<Worker>,
}

impl Model {
    /// `name` is a folder, or else a name on the hub. If `pinned` is of that name, it says which files to take.
    pub fn open(name: &str, pinned: Option<&Pin>) -> Result<Self, Error> {
        let files = Files::of(name, pinned);
        files.and_then(Self::of).map_err(|problem| Error::setting("meaning.model", format!("{name}: {problem}")))
    }

    fn of(files: Files) -> Result<Self, String> {
        let damaged = |file: &str, error| format!("{file} cannot be used ({error}); {}", files.remedy());
        let most_tokens = files.most_tokens.unwrap_or(MOST_TOKENS).clamp(8, MOST_TOKENS);
        let tokeniser = || load_tokeniser(&files.tokeniser, most_tokens).map_err(|error| error.to_string());
        let network = || Network::load(&files.weights.path, files.pooling);
        let ((pin, tokeniser), network) = rayon::join(|| (files.pin(), tokeniser()), network);
        let model = Self {
            pin: pin?,
            tokeniser: tokeniser.map_err(|error| damaged(files::TOKENISER, error))?,
            network: network.map_err(|error| damaged(files.weights.name, error))?,
            workers: std::iter::repeat_with(Worker::default).take(rayon::current_num_threads()).collect(),
        };
        model
            .try_out(most_tokens)
            .map_err(|why| format!("it is no model of sentences that fitstream can run: {why}"))?;
        Ok(model)
    }

    /// What would fail on some post must fail now, or a live run would die at every start.
    fn try_out(&self, most_tokens: usize) -> Result<(), String> {
        let last_token = self.tokeniser.get_vocab(true).into_values().max().unwrap_or(0);
        let extreme = self.network.run(&[&vec![last_token; most_tokens]], &self.workers[0])?;
        let usual = self.encode(&["the ferry is late", "apples"])?;
        if !extreme.iter().chain(&usual).flatten().all(|value| value.is_finite()) {
            return Err("its vectors are not finite".to_owned());
        }
        if extreme[0].len() < 2 || extreme[0].len() != usual[0].len() || usual[0] == usual[1] {
            return Err("it does not give each text a vector of its own, all of one length".to_owned());
        }
        Ok(())
    }

    fn tokens(&self, text: &str) -> Result<Vec<u32>, String> {
        Ok(self.tokeniser.encode_fast(text, true).map_err(|error| error.to_string())?.get_ids().to_vec())
    }
}

fn load_tokeniser(path: &Path, max_length: usize) -> tokenizers::Result<Tokenizer> {
    let mut tokeniser = Tokenizer::from_file(path)?;
    tokeniser.with_padding(None).with_truncation(Some(TruncationParams { max_length, ..Default::default() }))?;
    Ok(tokeniser)
}

impl Encoder for Model {
    fn pin(&self) -> &Pin {
        &self.pin
    }

    /// A quantised model scales each batch as a whole. So the batches follow from the texts alone, and one thread runs each.
    fn encode(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, String> {
        let tokens: Vec<_> = texts.par_iter().map(|text| self.tokens(text)).collect::<Result<_, _>>()?;
        let order = (0..texts.len()).sorted_by_key(|&at| (std::cmp::Reverse(tokens[at].len()), &tokens[at]));
        let (mut rest, mut batches) = (order.as_slice(), Vec::new());
        while let Some(&longest) = rest.first() {
            let count = (TOKENS_OF_A_BATCH / tokens[longest].len().max(1)).clamp(1, rest.len());
            batches.extend(rest.split_off(..count));
        }

        let next = AtomicUsize::new(0);
        let work = |worker: &Worker| {
            let mut done = Vec::new();
            while let Some(&batch) = batches.get(next.fetch_add(1, Ordering::Relaxed)) {
                let rows = batch.iter().map(|&at| &tokens[at][..]).collect_vec();
                done.extend(batch.iter().copied().zip(self.network.run(&rows, worker)?));
            }
            Ok::<_, String>(done)
        };
        let mut vectors = vec![Vec::new(); texts.len()];
        std::thread::scope(|scope| {
            let threads = self.workers.iter().take(batches.len()).map(|it| scope.spawn(|| work(it))).collect_vec();
            for thread in threads {
                let done = thread.join().map_err(|_| "the model's runtime has failed")??;
                done.into_iter().for_each(|(at, vector)| vectors[at] = vector);
            }
            Ok(vectors)
        })
    }
}
