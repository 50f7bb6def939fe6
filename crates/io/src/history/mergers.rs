//! Making one story of two in all that is stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use fitstream_core::model::{Period, StreamId, Time};
use fitstream_core::tables::{Block, HistoryTable, Lifetime, StoryRow};
use fitstream_core::track::stories::Merger;
use foldhash::HashMap;
use itertools::Itertools;

use super::draft::Draft;
use super::reading::FileReader;
use crate::error::Result;
use crate::tables::codec;

/// Folds each story that is gone into its heir, where `stories` has both.
pub fn absorb<'a>(stories: &mut BTreeMap<i64, StoryRow>, mergers: impl IntoIterator<Item = &'a Merger>) {
    for Merger { gone, into, .. } in mergers {
        if stories.contains_key(&into.0)
            && let Some(gone) = stories.remove(&gone.0)
        {
            stories.entry(into.0).and_modify(|heir| heir.absorb(gone));
        }
    }
}

/// Rewrites the stream's files that have a story which is gone. `mergers` are in the order in which they were made.
pub fn rename<T: HistoryTable>(draft: &mut Draft<T>, stream: StreamId, mergers: &[Merger]) -> Result<()> {
    let Some(first) = mergers.iter().map(|merger| merger.since).min() else { return Ok(()) };
    let mut heirs = HashMap::<i64, i64>::default();
    for Merger { gone, into, .. } in mergers.iter().rev() {
        heirs.insert(gone.0, heirs.get(&into.0).copied().unwrap_or(into.0));
    }
    let column = codec::schema(T::data_type()).index_of(StoryRow::ID).expect("the table has stories");
    let files = draft.files.iter().filter(|it| it.stream == stream && it.may_hold(Period { first, last: Time::MAX }));
    for file in files.cloned().collect_vec() {
        let reader = FileReader::open(draft.table.store, &file)?;
        let is_gone = |id: Option<i64>| id.is_some_and(|id| heirs.contains_key(&id));
        if reader.pick(&[StoryRow::ID], |batch| batch.numbers(StoryRow::ID).iter().map(is_gone).collect())?.is_empty() {
            continue;
        }
        draft.remove(&file);
        draft.add((stream, file.standing), |push| {
            reader.blocks(None, |mut block: Block<T>| {
                let ids = block.columns[column].as_primitive::<Int64Type>();
                block.columns[column] = Arc::new(ids.unary::<_, Int64Type>(|id| heirs.get(&id).copied().unwrap_or(id)));
                push(block)
            })
        })?;
    }
    Ok(())
}
