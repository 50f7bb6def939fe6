//! A model of sentences that only looks its words up, written as ONNX by hand.

use serde_json::{Map, Value, json};

use crate::harness::Scratch;

const DIMENSIONS: usize = 16;

fn varint(mut number: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    [bytes, vec![number as u8]].concat()
}

fn number(field: usize, number: usize) -> Vec<u8> {
    [varint(field << 3), varint(number)].concat()
}

fn bytes(field: usize, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&varint(field << 3 | 2), &varint(bytes.as_ref().len()), bytes.as_ref()].concat()
}

/// The words of each of `meanings` lie close together. Another `seed` gives other weights.
pub fn write(scratch: &Scratch, folder: &str, meanings: &[&[&str]], (output, seed): (&str, u64)) {
    let (mut chance, mut vocabulary) = (fastrand::Rng::with_seed(seed), Map::from_iter([("?".to_owned(), json!(0))]));
    let mut table: Vec<f32> = (0..DIMENSIONS).map(|axis| if axis + 1 == DIMENSIONS { 0.01 } else { 0.0 }).collect();
    for (own, word) in meanings
        .iter()
        .enumerate()
        .flat_map(|(at, all)| all.iter().flat_map(|it| it.split(' ')).map(move |it| (at, it)))
    {
        vocabulary.insert(word.to_owned(), json!(vocabulary.len()));
        table.extend((0..DIMENSIONS).map(|axis| f32::from(axis == own) + 0.05 * chance.f32()));
    }
    let raw: Vec<u8> = table.iter().flat_map(|it| it.to_le_bytes()).collect();
    let table = [number(1, vocabulary.len()), number(1, DIMENSIONS), number(2, 1), bytes(8, "table"), bytes(9, raw)];
    let node = [bytes(1, "table"), bytes(1, "input_ids"), bytes(2, output), bytes(4, "Gather")];
    let value = |name: &str, element: usize| [bytes(1, name), bytes(2, bytes(1, number(1, element)))].concat();
    let graph = [
        bytes(1, node.concat()),
        bytes(5, table.concat()),
        bytes(11, value("input_ids", 7)),
        bytes(12, value(output, 1)),
    ];
    scratch.write(
        &format!("{folder}/model.onnx"),
        [number(1, 8), bytes(7, graph.concat()), bytes(8, number(2, 17))].concat(),
    );
    let tokeniser = json!({
        "version": "1.0", "added_tokens": [], "truncation": Value::Null, "padding": Value::Null, "normalizer": Value::Null,
        "pre_tokenizer": {"type": "Whitespace"}, "post_processor": Value::Null, "decoder": Value::Null,
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "?"},
    });
    scratch.write(&format!("{folder}/tokenizer.json"), tokeniser.to_string());
}
