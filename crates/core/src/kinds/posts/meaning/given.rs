//! The vectors that posts bring with them.

use std::sync::OnceLock;

use foldhash::HashMap;
use itertools::Itertools;

use crate::Settings;
use crate::kinds::Rows;
use crate::kinds::fields::Finder;
use crate::matrix::{BinaryMatrix, Embedding, Ix, RowIx};
use crate::model::{Reject, RejectReason, Value};
use crate::record::{Opened, Opener, Record};

const MOST_DIMENSIONS: usize = 8192;
const MESSAGES_SAMPLED: usize = 100;

pub struct Given {
    pub finder: Finder,
    /// Where the settings state it.
    pub dimensions: Option<usize>,
    /// The commonest in the run's first file, so that an odd first vector does not shut out the rest.
    usual_length: OnceLock<Option<usize>>,
}

impl Given {
    pub fn new(common: &Settings) -> Self {
        let finder = Finder::new("fields.vector", common, |fields| &fields.vector, &[]);
        Self {
            finder,
            dimensions: common.meaning.dimensions.map(|it| it.get() as usize),
            usual_length: OnceLock::new(),
        }
    }

    fn commonest_length(&self, post: &Record, opener: &Opener) -> Option<usize> {
        let (mut lengths, mut left) = (Vec::new(), MESSAGES_SAMPLED);
        post.reread(&mut |message| {
            let _ = opener.open(message, &mut |part| {
                if let Ok(Opened::Record(other)) = part {
                    lengths.extend(self.finder.optional(other)?.and_then(|it| numbers(&it)).map(|it| it.len()));
                }
                Ok(())
            });
            left -= 1;
            left > 0
        });
        commonest(lengths.into_iter().filter(|length| (2..=MOST_DIMENSIONS).contains(length)))
    }

    pub fn read(&self, post: &Record, opener: &Opener) -> Result<Embedding, Reject> {
        let value = self.finder.optional(post)?.ok_or_else(|| self.finder.missing(post, None))?;
        let bad = |problem: &str| Reject::new(RejectReason::BadValue, format_args!("the vector {problem}"));
        let numbers = numbers(&value).ok_or_else(|| match value.as_str().is_some_and(|text| text.contains("...")) {
            true => bad("is cut short with `...`, as NumPy prints a long one; save it as a list, or in Parquet"),
            false => bad("is not a list of numbers, such as [0.12, -0.5, 0.07]"),
        })?;
        let of_file = post.origin.filter(|_| self.dimensions.is_none());
        let usual = of_file.and_then(|_| *self.usual_length.get_or_init(|| self.commonest_length(post, opener)));
        if let Some(usual) = usual.filter(|&usual| usual != numbers.len()) {
            return Err(bad(&format!("has the length {}, and most have {usual}", numbers.len())));
        }
        match (numbers.len(), self.dimensions) {
            (length, Some(stated)) if length != stated => {
                Err(bad(&format!("has the length {length}, and meaning.dimensions is {stated}")))
            }
            (2..=MOST_DIMENSIONS, _) => {
                Embedding::of(&numbers).ok_or_else(|| bad("is all zeros, or has a number that is not finite"))
            }
            (length, _) => Err(bad(&format!("has the length {length}, and not 2 to {MOST_DIMENSIONS}"))),
        }
    }

    /// Makes patterns of the rows that have the same words and the same vector. A row with a vector needs no words.
    pub fn note(rows: &mut Rows, collapse: bool) {
        // Those of another length are from before a change of the settings. Their words stand in for them.
        let length = commonest(rows.iter().filter_map(|row| row.vector()).map(Embedding::dimensions));
        let (mut numbers, mut matrix) = (HashMap::default(), BinaryMatrix::new(rows.patterns.matrix.width()));
        let (mut weights, mut meanings) = (Vec::<u32>::new(), Vec::new());
        let pattern_of = rows.iter().enumerate().map(|(at, row)| {
            let vector = row.vector().filter(|it| Some(it.dimensions()) == length);
            if vector.is_none() {
                row.pattern?;
            }
            let key = (row.pattern.ok(), vector, if collapse { 0 } else { at });
            let pattern = *numbers.entry(key).or_insert_with(|| {
                let pattern = RowIx::new(weights.len());
                matrix.push(row.pattern.map_or(&[][..], |it| rows.patterns.matrix.line(it)).iter().copied());
                meanings.extend(vector.map(|vector| (pattern, vector.clone())));
                weights.push(0);
                pattern
            });
            weights[pattern.index()] += 1;
            Ok(pattern)
        });
        let pattern_of = pattern_of.collect();
        drop(numbers);
        rows.pattern_of = pattern_of;
        (rows.patterns.matrix, rows.patterns.weights, rows.patterns.meanings) = (matrix, weights, meanings);
    }
}

fn commonest(lengths: impl Iterator<Item = usize>) -> Option<usize> {
    lengths.counts().into_iter().max_by_key(|&(length, count)| (count, length)).map(|(length, _)| length)
}

/// A list, or one as a table's cell has it: with commas or spaces, in brackets or not.
fn numbers(value: &Value) -> Option<Vec<f32>> {
    let number = |item: &Value| match item {
        Value::Float(number) => Some(*number as f32),
        Value::Integer(number) => Some(*number as f32),
        other => other.as_str()?.trim().parse().ok(),
    };
    match value.try_open()? {
        Value::List(items) => items.iter().map(number).collect(),
        Value::Text(text) => {
            let inner = text.trim().trim_matches(['[', ']', '(', ')', '{', '}']);
            // Between semicolons, a comma is the decimal mark.
            let inner =
                if inner.contains(';') { inner.replace(',', ".").into() } else { std::borrow::Cow::from(inner) };
            let parts = inner.split(|it: char| it.is_whitespace() || it == ',' || it == ';');
            parts.filter(|part| !part.is_empty()).map(|part| part.parse().ok()).collect()
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_holds_a_vector_as_json_numpy_or_a_database_writes_it() {
        let read = |cell: &str| numbers(&Value::Text(cell.into()));
        for cell in ["[0.5, -1e-1, 2]", "[ 0.5 -0.1\n  2. ]", "{0.5,-0.1,2}", "0,5; -0,1; 2"] {
            assert_eq!(read(cell), Some(vec![0.5, -0.1, 2.0]), "{cell}");
        }
        assert_eq!(read("[0.5 -0.1 ... 2.0]"), None);
    }
}
