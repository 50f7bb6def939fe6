//! A run over files: each record is taken once, however often its file is given.

use std::collections::BTreeMap;

use fitstream_core::kinds::Kind;
use fitstream_core::model::PartitionId;
use fitstream_core::model::wording::{counted, grouped};
use fitstream_io::error::{Error, Result};
use fitstream_io::source::{Batch, InputFile, KnownFiles, LeftOut};
use itertools::Itertools;

use super::bounded::{BoundedInput, Ending};
use super::read_ahead::read_ahead;
use crate::intake::left_out::{self, FileIntake, LeftOutLists, RecordOutcome, RecordOutcomes};
use crate::stream::Stream;

struct Files<'a, 'b, K: Kind> {
    stream: &'b mut Stream<'a, K>,
    input: BoundedInput<K>,
    known: KnownFiles,
    lists: LeftOutLists<'a>,
    settings: String,
    /// The files that this run has read, each with the place of its mark.
    read: Vec<(PartitionId, usize)>,
    any_known: bool,
}

pub fn run<K: Kind>(stream: &mut Stream<K>) -> Result<()> {
    let (context, marks) = (stream.context, stream.committer.state.positions.files.clone());
    let old_lists = left_out::lists_of(&marks);
    let mut files = Files {
        stream,
        input: BoundedInput::default(),
        known: KnownFiles::of(marks),
        lists: LeftOutLists::new(&context.store),
        settings: left_out::settings_hash(&context.config),
        read: Vec::new(),
        any_known: false,
    };
    for (partition, file) in (0..).map(PartitionId).zip(InputFile::all(&context.config.source)?) {
        files.take(partition, &file?)?;
    }
    files.input.settle(files.stream)?;
    files.refuse_an_empty_run()?;
    std::mem::take(&mut files.input).feed(files.stream, &Ending::Flush)?;
    files.store_what_was_left_out()?;

    let lists = left_out::lists_of(&files.known.marks);
    files.stream.committer.state.positions.files = files.known.marks;
    stream.commit()?;
    context.store.remove(&old_lists.difference(&lists).cloned().collect::<Vec<_>>())
}

impl<K: Kind> Files<'_, '_, K> {
    fn take(&mut self, partition: PartitionId, file: &InputFile) -> Result<()> {
        let (mut mark, place) = file.recognise(&self.known)?;
        let earlier = place.map(|at| &self.known.marks[at]);
        let is_same = earlier.is_some_and(|earlier| earlier.is_same_file(&mark));
        let is_mended = earlier.and_then(|it| it.left_out.as_ref()).is_some_and(|it| it.settings != self.settings);
        self.any_known |= is_same;
        match (is_same, is_mended) {
            (true, false) => {
                tracing::info!("{} is in this output already, and is not read again", file.name);
                return Ok(());
            }
            (true, true) => {
                tracing::info!("the settings have changed, so what was left out of {} is read again", file.name)
            }
            (false, _) => self.stream.refuse_a_second_window()?,
        }
        let outcomes =
            earlier.map_or_else(|| Ok(RecordOutcomes::default()), |earlier| self.lists.outcomes_of(earlier))?;
        let (first_new, was_accepted) =
            (if is_same { i64::MAX } else { mark.next }, outcomes.any_taken || outcomes.is_waived);
        let to_retry = is_mended.then(|| outcomes.clone());
        self.stream.files.insert(partition, FileIntake { outcomes, first_new, ..FileIntake::default() });

        let (settings, next) = (&self.stream.context.config.source, &mut mark.next);
        let opener = self.stream.decoder.kind.opener().clone();
        let is_wanted =
            |offset| offset >= first_new || to_retry.as_ref().is_some_and(|it| it.of(offset) != RecordOutcome::TAKEN);
        let read = |send: &mut dyn FnMut(Batch) -> Result<()>| {
            file.read(partition, (settings, &opener), &mut |mut batch| {
                batch.frames.retain(|frame| is_wanted(frame.offset));
                if let Some(last) = batch.frames.last() {
                    // A last line that does not parse may be one that is still being written.
                    *next = (last.offset + i64::from(batch.fields(last).is_ok())).max(*next);
                }
                send(batch)
            })
        };
        read_ahead(read, Batch::size, self.stream.decoding(), |batch| self.input.add(self.stream, batch))?;
        file.refuse_ambiguity()?;
        if self.stream.has_decoded {
            self.stream.refuse_a_second_window()?;
        }
        self.judge_lateness(file, &self.stream.files[&partition], was_accepted)?;
        self.stream.files.entry(partition).and_modify(|it| it.outcomes.is_waived |= it.late + it.missed > 0);

        // What a file has left out now stands for its shorter versions too.
        place.inspect(|&at| self.known.marks[at].left_out = None);
        match place.filter(|_| is_same) {
            Some(at) => {
                self.known.marks[at].next = mark.next;
                self.read.push((partition, at));
            }
            None if mark.next > 0 => self.read.push((partition, self.known.add(mark))),
            None => {}
        }
        Ok(())
    }

    /// To mark a file as read, when most of it is in no window, would lose it without a word.
    fn judge_lateness(&self, file: &InputFile, reading: &FileIntake, was_accepted: bool) -> Result<()> {
        let Some(start) = self.stream.engine.late_before() else { return Ok(()) };
        let older = format!("older than the output's open windows, which start at {start}");
        let anew = "give all files, old and new, to a run with another --output";
        // Settings may be widened for the files to come, and an old file must not stand in the way of that.
        let missed = if was_accepted { 0 } else { reading.missed };
        let (late, events) = (reading.late + missed, reading.events + missed);
        if late as f64 > self.stream.context.config.window.max_late.unwrap_or(K::WINDOW.max_late) * events as f64 {
            let (late, events) = (grouped(late), counted(events, "event"));
            let problem = format!(
                "{late} of its {events} would be {older}, so nothing was committed; if it repeats or corrects an \
                 earlier export, set window.max_late=1 to go on without them; to have them, {anew}"
            );
            return Err(Error::input(&file.name, problem));
        }
        if reading.missed > 0 {
            let missed = counted(reading.missed, "record");
            tracing::warn!("{}: {missed} left out before would be {older}; to have them, {anew}", file.name);
        }
        Ok(())
    }

    fn refuse_an_empty_run(&self) -> Result<()> {
        let (stream, is_fresh) = (&*self.stream, self.stream.committer.is_fresh());
        if let Some(error) = stream.undecodable() {
            return Err(error);
        }
        if stream.intake.is_empty() && !self.any_known && is_fresh {
            let inputs = stream.context.config.source.input.iter().map(|path| path.display()).join(", ");
            return Err(Error::input(inputs, "there are no records"));
        }
        let is_of_use =
            stream.has_decoded || stream.intake.is_empty() || (!is_fresh && !stream.committer.noticed.is_empty());
        match (is_of_use, stream.context.config.source.filter.is_empty()) {
            (true, _) => {}
            (false, true) => {
                tracing::warn!("every record was skipped: none holds a post, a reading, a price or a value")
            }
            (false, false) if is_fresh => return Err(Error::setting("source.filter", "keeps no record of the input")),
            (false, false) => {
                tracing::warn!("source.filter keeps no record of the input; another filter reads it again")
            }
        }
        Ok(())
    }

    fn store_what_was_left_out(&mut self) -> Result<()> {
        let mut list = BTreeMap::new();
        self.read.retain(|&(partition, at)| {
            let file = self.stream.files.remove(&partition).filter(|file| file.outcomes.has_left_out());
            file.map(|file| list.insert(self.known.marks[at].hash.clone(), file.outcomes)).is_some()
        });
        if !list.is_empty() {
            let left_out = LeftOut { settings: self.settings.clone(), list: self.lists.add(&list)? };
            self.read.iter().for_each(|&(_, at)| self.known.marks[at].left_out = Some(left_out.clone()));
        }
        Ok(())
    }
}
