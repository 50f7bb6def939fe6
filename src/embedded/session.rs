//! A job's stream, and what it does for each request.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{Int64Array, StringArray};
use fitstream_core::kinds::Kind;
use fitstream_core::model::wording::counted;
use fitstream_core::model::{Outcome, RowKey, Span, StreamId, Text, Time};
use fitstream_core::record::Stamp;
use fitstream_core::tables::Snapshot;
use fitstream_core::window::{ClosedBy, Watermark};
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::wall_clock;
use fitstream_io::source::ArrowTable;
use itertools::Itertools;
use rayon::prelude::*;

use super::places::{Places, post_of};
use super::{Table, Tables, TopicModel, tables};
use crate::context::Context;
use crate::intake::{DecodedBatch, IntakeCounts, ValidEvents};
use crate::run::{BoundedInput, Ending};
use crate::stream::Stream;

/// So many are decoded while as many are taken in.
const BATCHES_FOR_A_THREAD: usize = 3;

/// One task's share of a backfill.
pub struct Stretch {
    /// Its windows end after the first time and by the second. It has the rows of all of them.
    pub ends: (Time, Time),
    /// The times of the earliest and the newest row of the whole input.
    pub input: (Time, Time),
    /// What delete notices name, anywhere in the input.
    pub forgotten: Vec<RowKey>,
}

pub enum Request {
    /// Asks only for the window's size, and so tries the settings.
    Describe,
    Cluster {
        rows: Table,
        learns: bool,
    },
    Backfill(Table, Stretch),
    Push(Table),
    /// The time is spelled as on the command line.
    Advance(String),
    Finish,
    /// The group and the times of each row.
    Locate(Table),
    Predict(Table, Arc<TopicModel>),
}

#[derive(Default)]
pub struct Answer {
    /// One for each window of a stream, and otherwise one for all.
    pub results: Vec<Tables>,
    pub rejects: Table,
    pub duplicates: u64,
    pub model: Option<TopicModel>,
    /// In microseconds. Absent for one window of everything.
    pub window_size: Option<i64>,
    /// What delete notices have named, as [`Stretch::forgotten`] takes it.
    pub deleted: Vec<String>,
}

pub struct Session<'a, K: Kind> {
    stream: Stream<'a, K>,
}

impl<'a, K: Kind> Session<'a, K> {
    pub fn open(context: &'a Context, kind: K, id: StreamId) -> Result<Self> {
        let mut stream = Stream::open(context, &Arc::new(kind), id)?;
        if context.is_live() && stream.engine.grid().is_none() {
            return Err(Error::setting("window.size", "\"all\" is for `cluster`, since a stream has no end"));
        }
        (stream.unwritten, stream.shape_is_open) = (Some(Vec::new()), false);
        Ok(Self { stream })
    }

    /// The inner error refuses the request, and the outer one ends the job.
    pub fn answer(&mut self, request: Request) -> Result<Result<Answer>> {
        let mut answer = Answer::default();
        match request {
            Request::Describe => answer.window_size = self.stream.engine.grid().map(|grid| grid.size.micros()),
            Request::Cluster { rows, learns } if self.stream.engine.grid().is_none() => {
                answer = self.cluster_as_one(&rows, learns)?
            }
            Request::Cluster { rows, .. } => {
                let input = self.sorted(&rows)?;
                self.refuse_the_undecodable()?;
                input.feed(&mut self.stream, &Ending::Flush)?;
                answer.results.push(tables::of_snapshots(self.closed()));
            }
            Request::Backfill(rows, stretch) => {
                answer.results.push(tables::of_snapshots(self.backfill(&rows, stretch)?))
            }
            Request::Push(rows) => match self.taken_from_a_push(&rows) {
                Ok(input) => self.feed_up_to_the_clock(input)?,
                Err(refusal @ Error::Invalid(_)) => {
                    self.stream.intake = IntakeCounts::default();
                    return Ok(Err(refusal));
                }
                Err(fault) => return Err(fault),
            },
            Request::Advance(time) => match time
                .parse::<Stamp>()
                .map(|it| it.resolve(&self.stream.context.config.timezone))
            {
                Ok(time) if time.is_plausible() => self.stream.close(Watermark { time, cause: ClosedBy::Watermark })?,
                _ => return Ok(Err(Error::Usage(format!("time: {time:?} is no time such as \"2024-06-01 18:30\"")))),
            },
            Request::Finish => self.stream.flush()?,
            Request::Locate(rows) => answer.results.push(vec![("rows", self.locate(&rows)?)]),
            Request::Predict(rows, model) => answer.results.push(self.predict(&rows, &model)?),
        }
        answer.results.extend(self.closed().into_iter().map(|snapshot| tables::of_snapshots(vec![snapshot])));
        let mut intake = std::mem::take(&mut self.stream.intake);
        (answer.rejects, answer.duplicates) =
            (tables::of_rows(&intake.take_rejects()), intake.tally[Outcome::Duplicate]);
        answer.deleted = self.stream.committer.noticed.drain(..).map(|key| key.to_string()).collect();
        Ok(Ok(answer))
    }

    fn closed(&mut self) -> Vec<Snapshot> {
        self.stream.unwritten.replace(Vec::new()).unwrap_or_default()
    }

    /// Decodes on all threads, and hands the batches over in order.
    fn read(
        &mut self,
        rows: &Table,
        mut take: impl FnMut(&mut Stream<'a, K>, DecodedBatch<K::Body>) -> Result<()> + Send,
    ) -> Result<()> {
        let (context, decode) = (self.stream.context, self.stream.decoding());
        let table = ArrowTable::new(rows, context.config.source.conventions())?;
        let (numbers, mut decoded) = ((0..table.batch_count()).collect_vec(), Vec::new());
        for some in numbers.chunks(BATCHES_FOR_A_THREAD * rayon::current_num_threads()).chain([&[][..]]) {
            context.retries.stop.check()?;
            let taken;
            (taken, decoded) = rayon::join(
                || decoded.into_iter().try_for_each(|batch| take(&mut self.stream, batch)),
                || some.par_iter().with_max_len(1).map(|&number| decode(table.batch(number))).collect(),
            );
            taken?;
        }
        table.refuse_ambiguity()
    }

    fn each_valid(&mut self, rows: &Table, mut take: impl FnMut(ValidEvents<K::Body>) + Send) -> Result<()> {
        self.read(rows, |stream, batch| stream.validate(batch, wall_clock()).map(&mut take))
    }

    fn sorted(&mut self, rows: &Table) -> Result<BoundedInput<K>> {
        let mut input = BoundedInput::default();
        self.read(rows, |stream, batch| input.add(stream, batch)).map(|()| input)
    }

    /// Rows of which none can be read are a mistake in the call, and not in the rows.
    fn refuse_the_undecodable(&self) -> Result<()> {
        let Stream { intake, has_decoded, .. } = &self.stream;
        let Some(first) = intake.first_reject.as_ref().filter(|_| !has_decoded) else { return Ok(()) };
        let (count, row) = (counted(intake.tally[Outcome::Rejected], "row"), first.source_offset);
        let problem = format!("nothing could be read; {count} rejected, the first at row {row}: {}", first.detail);
        Err(Error::input(ArrowTable::NAME, problem))
    }

    fn cluster_as_one(&mut self, rows: &Table, learns: bool) -> Result<Answer> {
        let mut places = Places::default();
        places.posts = learns.then(Vec::new);
        self.read(rows, |stream, batch| {
            let (partition, valid) = (batch.batch.partition, stream.validate(batch, wall_clock())?);
            places.note(&valid);
            stream.admit_all(partition, valid)
        })?;
        self.refuse_the_undecodable()?;
        let Stream { engine, context, decoder, .. } = &mut self.stream;
        decoder.free_caches();
        engine.forget(&context.forgetting.list().forgotten);
        let arrivals = engine.arrivals();
        self.stream.flush()?;
        let mut result = tables::of_snapshots(self.closed());
        let members = result.iter().find(|it| it.0 == "members").map(|it| it.1.clone()).unwrap_or_default();
        result.push(("places", tables::of_numbers("row", places.of_members(&members, &arrivals))));
        Ok(Answer { results: vec![result], model: places.into_model(&members, &arrivals), ..Answer::default() })
    }

    /// Nothing of a table is admitted, and no clock moves, until all of it has been understood.
    fn taken_from_a_push(&mut self, rows: &Table) -> Result<BoundedInput<K>> {
        let before = (self.stream.committer.state.clocks.clone(), self.stream.has_decoded);
        let input = self.sorted(rows).and_then(|input| self.refuse_the_undecodable().map(|()| input));
        input.inspect_err(|_| (self.stream.committer.state.clocks, self.stream.has_decoded) = before)
    }

    fn feed_up_to_the_clock(&mut self, input: BoundedInput<K>) -> Result<()> {
        let watermark = self.stream.committer.state.clocks.watermark(self.stream.lateness(), wall_clock());
        // The windows close on the way, so no row of the table is far ahead when its turn comes.
        self.stream.engine.set_horizon(Time::MAX);
        input.feed(&mut self.stream, &Ending::At(watermark))
    }

    /// The windows before the stretch lack some of their rows. They only lead up to it.
    fn backfill(&mut self, rows: &Table, stretch: Stretch) -> Result<Vec<Snapshot>> {
        let Stretch { ends: (after, until), input: (earliest, newest), forgotten } = stretch;
        forgotten.into_iter().for_each(|key| self.stream.context.forgetting.add(key));
        let Some(grid) = self.stream.engine.grid() else {
            self.sorted(rows)?.feed(&mut self.stream, &Ending::Flush)?;
            return Ok(self.closed());
        };
        let (last, size) = (grid.end(grid.first_holding(newest)), grid.size);
        self.stream.begin_at(if after > earliest { earliest.max(after - size) } else { earliest });
        let passed = Watermark { time: until.min(last - Span::MICROSECOND), cause: ClosedBy::Watermark };
        self.sorted(rows)?.feed(&mut self.stream, &Ending::At(Some(passed)))?;
        if last <= until {
            self.stream.close(Watermark { time: last, cause: ClosedBy::End })?;
        }
        Ok(self.closed().into_iter().filter(|snapshot| snapshot.windows[0].window_end > after).collect())
    }

    /// A row for each group of each row that has events, with their first and last time in microseconds.
    fn locate(&mut self, rows: &Table) -> Result<Table> {
        let mut spans = BTreeMap::<(i64, Text), (Time, Time)>::new();
        self.each_valid(rows, |ValidEvents { events, frames, batch }| {
            for (event, at) in events.into_iter().zip(frames) {
                let key = (batch.frames[at].offset, event.group.unwrap_or_default());
                let (first, last) = spans.entry(key).or_insert((event.time, event.time));
                (*first, *last) = (event.time.min(*first), event.time.max(*last));
            }
        })?;
        let times = |of: fn(&(Time, Time)) -> Time| {
            Int64Array::from_iter(spans.values().map(|it| Some(of(it).known()?.micros())))
        };
        Ok(tables::of_columns([
            ("row", Arc::new(Int64Array::from_iter_values(spans.keys().map(|it| it.0)))),
            ("group_key", Arc::new(StringArray::from_iter_values(spans.keys().map(|it| it.1.as_str())))),
            ("first", Arc::new(times(|it| it.0))),
            ("last", Arc::new(times(|it| it.1))),
        ]))
    }

    fn predict(&mut self, rows: &Table, model: &TopicModel) -> Result<Tables> {
        let (mut posts, mut places) = (Vec::new(), Vec::new());
        self.each_valid(rows, |ValidEvents { events, frames, batch }| {
            posts.extend(events.iter().filter_map(post_of));
            places.extend(frames.iter().map(|&at| Some(batch.frames[at].offset)));
        })?;
        let clusters = model.classifier().place_all(&posts).into_iter().map(|id| Some(id?.0));
        Ok(vec![("members", tables::of_numbers("cluster_id", clusters)), ("places", tables::of_numbers("row", places))])
    }
}
