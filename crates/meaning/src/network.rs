//! Running a transformer on batches of tokens, and pooling what it says of each.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use rten::{ModelOptions, NodeId, RunOptions, ThreadPool};
use rten_tensor::prelude::*;
use rten_tensor::{NdTensor, Tensor};

/// In order of preference. The first is pooled already.
const OUTPUTS: [&str; 3] = ["sentence_embedding", "last_hidden_state", "token_embeddings"];

/// How the vectors of a text's tokens become one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pooling {
    Mean,
    First,
}

#[derive(Clone, Copy, PartialEq)]
enum Input {
    Tokens,
    Mask,
    Segments,
    Positions,
}

/// One thread of the runtime, started when it is first needed.
pub struct Worker(LazyLock<Arc<ThreadPool>>);

impl Default for Worker {
    fn default() -> Self {
        Self(LazyLock::new(|| Arc::new(ThreadPool::with_num_threads(1))))
    }
}

pub struct Network {
    model: rten::Model,
    inputs: Vec<(NodeId, Input)>,
    output: NodeId,
    pooling: Pooling,
}

impl Network {
    pub fn load(weights: &Path, pooling: Pooling) -> Result<Self, String> {
        let model =
            ModelOptions::with_all_ops().prepack_weights(true).load_file(weights).map_err(|it| it.to_string())?;
        let name = |&node: &NodeId| model.node_info(node).and_then(|info| info.name()).unwrap_or_default();
        let input = |node: &NodeId| match name(node) {
            "input_ids" => Ok((*node, Input::Tokens)),
            "attention_mask" => Ok((*node, Input::Mask)),
            "token_type_ids" => Ok((*node, Input::Segments)),
            "position_ids" => Ok((*node, Input::Positions)),
            other => Err(format!("it asks for `{other}`, which a model of sentences does not")),
        };
        let inputs = model.input_ids().iter().map(input).try_collect()?;
        let output = OUTPUTS.iter().find_map(|wanted| model.output_ids().iter().find(|node| name(node) == *wanted));
        let &output = output.ok_or_else(|| {
            let found = model.output_ids().iter().map(name).take(4).join("`, `");
            format!("it gives `{found}`, where a model of sentences gives `{}`", OUTPUTS.join("` or `"))
        })?;
        Ok(Self { model, inputs, output, pooling })
    }

    /// A unit vector for each text.
    pub fn run(&self, texts: &[&[u32]], worker: &Worker) -> Result<Vec<Vec<f32>>, String> {
        let (count, length) = (texts.len(), texts.iter().map(|tokens| tokens.len()).max().unwrap_or(0).max(1));
        let filled = |input: Input| {
            NdTensor::from_fn([count, length], |[text, at]| match input {
                Input::Tokens => texts[text].get(at).map_or(0, |&token| token as i32),
                Input::Mask => i32::from(at < texts[text].len()),
                Input::Segments => 0,
                Input::Positions => at as i32,
            })
        };
        let inputs = self.inputs.iter().map(|&(node, input)| (node, filled(input).into())).collect();
        let options = RunOptions::default().with_thread_pool(Some(Arc::clone(&worker.0)));
        let [output] = self.model.run_n(inputs, [self.output], Some(options)).map_err(|it| it.to_string())?;
        let output = Tensor::<f32>::try_from(output).map_err(|it| it.to_string())?;
        let (places, width) = match *output.shape() {
            [rows, width] if rows == count && width > 0 => (1, width),
            [rows, places, width] if [rows, places] == [count, length] && width > 0 => (places, width),
            ref shape => return Err(format!("its output has the shape {shape:?} for {count} texts")),
        };
        let pooled = |(values, tokens): (&[f32], &&[u32])| {
            let taken = if self.pooling == Pooling::First { 1 } else { tokens.len() };
            let mut sum = vec![0.0f32; width];
            for place in values.chunks(width).take(taken) {
                sum.iter_mut().zip(place).for_each(|(sum, value)| *sum += value);
            }
            let norm = sum.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
            sum.into_iter().map(|value| value / norm).collect()
        };
        Ok(output.into_data().chunks(places * width).zip(texts).map(pooled).collect())
    }
}
