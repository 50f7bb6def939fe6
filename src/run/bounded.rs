//! A bounded run: read everything, replay it in time order, and commit once.

use fitstream_core::kinds::{Event, Kind};
use fitstream_core::model::wording::counted;
use fitstream_core::model::{PartitionId, Span, Stage, Text, Time};
use fitstream_core::window::{ClosedBy, Rate, Shape, Watermark};
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::wall_clock;
use itertools::Itertools;
use smart_default::SmartDefault;

use crate::intake::DecodedBatch;
use crate::intake::misdated::{Calendar, Misdated, Stored};
use crate::sorter::{self, Sorter};
use crate::stream::Stream;

/// Some 400,000 records, after which a first time is not waited for.
const MOST_UNTIMED_BATCHES: usize = 400;
const MOST_UNTIMED_BYTES: usize = 128 << 20;

/// The events of a bounded input, while it is being read.
#[derive(SmartDefault)]
pub struct BoundedInput<K: Kind> {
    /// Most streams have no groups, and a boxed key takes a third of the room.
    sorter: Sorter<(PartitionId, Option<Box<Text>>, K::Body)>,
    rate: Rate,
    calendar: Calendar,
    /// While no window is chosen and no record has had a time. If none ever has, they make one window.
    untimed: Vec<DecodedBatch<K::Body>>,
    has_untimed_events: bool,
}

/// Which windows a bounded run closes.
pub enum Ending {
    /// Up to the first that holds the newest event.
    Flush,
    /// Those that this watermark has passed. The rest wait in the checkpoint.
    At(Option<Watermark>),
}

impl<K: Kind> BoundedInput<K> {
    pub fn add(&mut self, stream: &mut Stream<K>, batch: DecodedBatch<K::Body>) -> Result<()> {
        stream.context.retries.stop.check()?;
        if !stream.shape_is_open || stream.has_decoded {
            return self.sort_in(stream, batch);
        }
        let has_times = batch.has_times();
        self.untimed.push(batch);
        self.has_untimed_events = has_times.map_or(self.has_untimed_events, |has_times| !has_times);
        let bytes: usize = self.untimed.iter().map(|decoded| decoded.batch.size()).sum();
        let has_room = self.untimed.len() < MOST_UNTIMED_BATCHES && bytes < MOST_UNTIMED_BYTES;
        if self.has_untimed_events && has_room { Ok(()) } else { self.settle(stream) }
    }

    /// Takes in the batches that were held back. Call it when the input has ended.
    pub fn settle(&mut self, stream: &mut Stream<K>) -> Result<()> {
        if std::mem::take(&mut self.has_untimed_events) {
            tracing::info!("the records have no time field, so all of them make one window (window.size=all)");
            stream.choose_shape(Shape::All);
        }
        std::mem::take(&mut self.untimed).into_iter().try_for_each(|batch| self.sort_in(stream, batch))
    }

    fn sort_in(&mut self, stream: &mut Stream<K>, batch: DecodedBatch<K::Body>) -> Result<()> {
        let (partition, heap_bytes, valid) =
            (batch.batch.partition, batch.heap_bytes, stream.validate(batch, wall_clock())?);
        if stream.engine.grid().is_none() {
            // One window holds everything, so the order does not matter.
            return stream.admit_all(partition, valid);
        }
        self.calendar.note(&valid, stream.context.config.output.text);
        let budget = &stream.context.budget;
        self.sorter.budget = budget.share_of(sorter::USUAL_BYTES.min(budget.limit.0 / 8));
        let mean_bytes = heap_bytes.div_ceil(valid.events.len().max(1));
        for event in valid.events {
            if stream.shape_is_open {
                self.rate.add(event.time);
            }
            let key_bytes = event.group.as_ref().map_or(0, |key| size_of::<Text>() + key.len());
            self.sorter.push(event.time, mean_bytes + key_bytes, (partition, event.group.map(Box::new), event.body))?;
        }
        Ok(())
    }

    /// Rejects the records that are far ahead of the rest, and returns the time from which on all are such.
    fn reject_misdated(&mut self, stream: &mut Stream<K>) -> Option<Time> {
        let (size, calendar) = (stream.engine.grid()?.size, std::mem::take(&mut self.calendar));
        let (engine, progress) = (&stream.engine, stream.engine.progress());
        // Windows that do not overlap leave no event behind.
        let times = progress.earliest.zip(engine.newest_time().or(engine.closed_until()));
        let stored = times.map(|(first, last)| Stored { events: progress.next_arrival.0, first, last });
        let Misdated { last_sound, rejects } = calendar.misdated(size, stored)?;
        let (_, first) = rejects.first()?;
        let (count, at) = (counted(rejects.len(), "event"), stream.context.describe_position(first));
        tracing::warn!("rejected {count} dated far ahead, the first in {} at {at}: {}", first.source, first.detail);
        rejects.into_iter().for_each(|(partition, row)| stream.intake.enter(partition, row));
        stream.intake.end_spans_at(last_sound);
        self.rate.forget_after(last_sound);
        Some(last_sound + Span::MICROSECOND)
    }

    /// Feeds the engine a slide at a time, so that it holds no more than a window.
    pub fn feed(mut self, stream: &mut Stream<K>, ending: &Ending) -> Result<()> {
        // Without a flush, the clocks decide what closes, and a wild time does not move them.
        let end = matches!(ending, Ending::Flush).then(|| self.reject_misdated(stream)).flatten().unwrap_or(Time::MAX);
        if stream.shape_is_open && stream.has_decoded {
            let shape = self.rate.shape();
            tracing::info!("chose {shape} from the rate of the rows");
            stream.choose_shape(shape);
        }
        stream.decoder.free_caches();
        let timings = &*stream.context.stats.timings;
        self.sorter.finish()?.process_results(|sorted| {
            let mut sorted = sorted.take_while(|&(time, _)| time < end).peekable();
            while let Some(&(time, _)) = sorted.peek() {
                let passed = Watermark { time, cause: ClosedBy::Watermark };
                match ending {
                    Ending::Flush => stream.close(passed)?,
                    Ending::At(Some(last)) => stream.close(Watermark { time: time.min(last.time), ..passed })?,
                    Ending::At(None) => {}
                }
                let limit = stream.engine.grid().map_or(Time::MAX, |grid| grid.end(grid.first_holding(time)));
                Stage::Admit.measure(timings, || {
                    while let Some((time, (partition, group, body))) = sorted.next_if(|&(time, _)| time < limit) {
                        stream.admit(partition, Event { time, group: group.map(|key| *key), body })?;
                    }
                    stream.context.retries.stop.check()
                })?;
            }
            Ok::<_, Error>(())
        })??;
        match ending {
            Ending::Flush => stream.flush(),
            Ending::At(last) => last.map_or(Ok(()), |last| stream.close(last)),
        }
    }
}
