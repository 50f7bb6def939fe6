//! A run over files: each is read once, however often it is given.

use super::ahead::read_ahead;
use super::bounded::{Ending, Gathering};
use super::stream::Stream;
use crate::error::{Error, Result};
use crate::kinds::Kind;
use crate::model::PartitionId;
use crate::source::{Batch, InputFile};

pub fn run<K: Kind>(stream: &mut Stream<K>) -> Result<()> {
    let settings = &stream.context.config.source;
    let (mut gathering, mut any_known) = (Gathering::new(), false);
    for (partition, file) in (0..).map(PartitionId).zip(InputFile::all(settings)?) {
        let file = file?;
        let known = &mut stream.keeper.state.positions.files;
        let (mut mark, earlier) = file.recognise(known)?;
        if earlier.is_some_and(|at| known[at].is_same_file(&mark)) {
            tracing::info!("{} is in this output already, and is not read again", file.name);
            any_known = true;
            continue;
        }
        stream.refuse_a_second_whole()?;
        let (first_new, next) = (mark.next, &mut mark.next);
        let read_new = |send: &mut dyn FnMut(Batch) -> Result<()>| {
            file.read(partition, settings, &mut |mut batch| {
                batch.frames.retain(|frame| frame.offset >= first_new);
                if let Some(last) = batch.frames.last() {
                    // A last line that does not parse may be one that is still being written.
                    *next = last.offset + i64::from(batch.record(last).is_ok());
                }
                send(batch)
            })
        };
        read_ahead(read_new, stream.decoding(), |batch| gathering.add(stream, batch))?;
        file.refuse_ambiguity()?;
        if mark.next > 0 {
            stream.keeper.state.positions.files.push(mark);
        }
    }
    gathering.settle(stream)?;
    if let Some(error) = stream.undecodable() {
        return Err(error);
    }
    if stream.ledger.is_empty() && !any_known && stream.keeper.is_fresh() {
        return Err(Error::input(stream.context.describe_inputs(), "there are no records"));
    }
    if !stream.has_decoded && !stream.ledger.is_empty() {
        if !settings.filter.is_empty() && stream.keeper.is_fresh() {
            return Err(Error::setting("source.filter", "keeps no record of the input"));
        }
        tracing::warn!("every record was skipped: none holds a post, a reading, a price or a value");
    }
    gathering.replay(stream, &Ending::Flush)
}
