//! A run over files: each record is taken once, however often its file is given.

use std::collections::BTreeMap;

use fitstream_core::kinds::Kind;
use fitstream_core::model::PartitionId;
use fitstream_core::model::wording::{counted, grouped};
use fitstream_io::error::{Error, Result};
use fitstream_io::source::{Batch, InputFile, KnownFiles, LeftOut};

use super::ahead::read_ahead;
use super::bounded::{Ending, Gathering};
use super::fates::{self, Fate, Fates, Lists, Reading};
use super::stream::Stream;

struct Files<'a, 'b, K: Kind> {
    stream: &'b mut Stream<'a, K>,
    gathering: Gathering<K>,
    known: KnownFiles,
    lists: Lists<'a>,
    settings: String,
    /// The files that this run has read, each with the place of its mark.
    read: Vec<(PartitionId, usize)>,
    any_known: bool,
}

pub fn run<K: Kind>(stream: &mut Stream<K>) -> Result<()> {
    let (context, marks) = (stream.context, stream.keeper.state.positions.files.clone());
    let old_lists = fates::lists_of(&marks);
    let mut files = Files {
        stream,
        gathering: Gathering::new(),
        known: KnownFiles::of(marks),
        lists: Lists::new(&context.store),
        settings: fates::taking(&context.config),
        read: Vec::new(),
        any_known: false,
    };
    for (partition, file) in (0..).map(PartitionId).zip(InputFile::all(&context.config.source)?) {
        files.take(partition, &file?)?;
    }
    files.gathering.settle(files.stream)?;
    files.refuse_a_run_in_vain()?;
    std::mem::replace(&mut files.gathering, Gathering::new()).feed(files.stream, &Ending::Flush)?;
    files.store_what_was_left_out()?;

    let lists = fates::lists_of(&files.known.marks);
    files.stream.keeper.state.positions.files = files.known.marks;
    if stream.has_news() {
        stream.commit()?;
    }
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
            (false, _) => self.stream.refuse_a_second_whole()?,
        }
        let fates = earlier.map_or_else(|| Ok(Fates::default()), |earlier| self.lists.fates_of(earlier))?;
        let (first_new, was_accepted) =
            (if is_same { i64::MAX } else { mark.next }, fates.any_taken || fates.is_waived);
        let to_retry = is_mended.then(|| fates.clone());
        self.stream.files.insert(partition, Reading { fates, first_new, ..Reading::default() });

        let (settings, next) = (&self.stream.context.config.source, &mut mark.next);
        let is_wanted =
            |offset| offset >= first_new || to_retry.as_ref().is_some_and(|it| it.of(offset) != Fate::TAKEN);
        let read = |send: &mut dyn FnMut(Batch) -> Result<()>| {
            file.read(partition, settings, &mut |mut batch| {
                batch.frames.retain(|frame| is_wanted(frame.offset));
                if let Some(last) = batch.frames.last() {
                    // A last line that does not parse may be one that is still being written.
                    *next = (last.offset + i64::from(batch.record(last).is_ok())).max(*next);
                }
                send(batch)
            })
        };
        read_ahead(read, Batch::size, self.stream.decoding(), |batch| self.gathering.add(self.stream, batch))?;
        file.refuse_ambiguity()?;
        if self.stream.has_decoded {
            self.stream.refuse_a_second_whole()?;
        }
        self.judge_lateness(file, &self.stream.files[&partition], was_accepted)?;
        self.stream.files.entry(partition).and_modify(|it| it.fates.is_waived |= it.late + it.missed > 0);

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
    fn judge_lateness(&self, file: &InputFile, reading: &Reading, was_accepted: bool) -> Result<()> {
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

    fn refuse_a_run_in_vain(&self) -> Result<()> {
        let (stream, is_fresh) = (&*self.stream, self.stream.keeper.is_fresh());
        if let Some(error) = stream.undecodable() {
            return Err(error);
        }
        if stream.ledger.is_empty() && !self.any_known && is_fresh {
            return Err(Error::input(stream.context.describe_inputs(), "there are no records"));
        }
        match (stream.has_decoded || stream.ledger.is_empty(), stream.context.config.source.filter.is_empty()) {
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
            let fates = self.stream.files.remove(&partition).map(|reading| reading.fates).filter(Fates::has_left_out);
            fates.map(|fates| list.insert(self.known.marks[at].hash.clone(), fates)).is_some()
        });
        if !list.is_empty() {
            let left_out = LeftOut { settings: self.settings.clone(), list: self.lists.add(&list)? };
            self.read.iter().for_each(|&(_, at)| self.known.marks[at].left_out = Some(left_out.clone()));
        }
        Ok(())
    }
}
