//! Reading without end: ticks that say where the partitions stand, and waiting out an outage.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::Consumer;

use super::{Reader, Recipient, wanted};
use crate::error::{Error, Result};
use crate::model::{PartitionId, Time};
use crate::runtime::{Fault, lock};
use crate::source::kafka::cursor::Marks;
use crate::source::kafka::signal::{Signal, Tick};
use crate::source::kafka::topic::{ANSWER_WITHIN, Offsets};

/// A partition that is not busy has its records passed on this often.
const FLUSH_EVERY: Duration = Duration::from_millis(100);
const WARN_EVERY: Duration = Duration::from_secs(30);
/// A broker that is starting up may not know its topics yet.
const DOUBTS_BEFORE_GIVING_UP: u32 = 4;

type Answer = (Time, Result<Offsets, Fault>);

#[derive(Default)]
pub(super) struct Outage {
    warned: Option<Instant>,
    doubts: u32,
}

impl Reader {
    /// Reads until it is stopped, but for the partitions that are `held` back.
    pub fn follow(
        &mut self,
        marks: &Marks,
        tick_every: Duration,
        held: &Mutex<Vec<PartitionId>>,
        send: Recipient,
    ) -> Result<()> {
        self.start(marks, send)?;
        let (ask, answers) = self.spawn_prober(tick_every);
        let mut paused = BTreeSet::new();
        loop {
            self.patience.stop.check()?;
            self.poll(send)?;
            if self.flushed.elapsed() >= FLUSH_EVERY {
                self.flush(send)?;
                self.hold_back(&mut paused, lock(held).iter().copied().collect());
                if let Ok(answer) = answers.try_recv() {
                    self.tick(answer, send)?;
                    ask.send(()).expect("the prober lives as long as it is asked");
                }
            }
        }
    }

    /// Asks for the partitions' ends on a thread of its own, so that reading goes on meanwhile.
    fn spawn_prober(&self, pause: Duration) -> (Sender<()>, Receiver<Answer>) {
        let ((ask, questions), (answer, answers)) = (mpsc::channel(), mpsc::channel());
        let (topic, only) = (self.topic.clone(), self.only);
        std::thread::spawn(move || {
            while answer
                .send((Time::now(), wanted(&topic, only).and_then(|partitions| topic.ends(&partitions))))
                .is_ok()
                && questions.recv().is_ok()
            {
                std::thread::sleep(pause);
            }
        });
        (ask, answers)
    }

    fn tick(&mut self, (at, answer): Answer, send: Recipient) -> Result<()> {
        let ends = match answer {
            Ok(ends) => {
                if std::mem::take(&mut self.outage).warned.is_some() {
                    tracing::info!("the broker answers again");
                }
                ends
            }
            Err(fault) => self.endure(fault).map(|()| Offsets::new())?,
        };
        if ends.keys().any(|partition| !self.cursors.contains_key(partition)) {
            // The consumer would otherwise learn of the new partition in minutes.
            drop(self.consumer.fetch_metadata(Some(&self.topic.name), ANSWER_WITHIN));
            self.restart(send)?;
        }
        self.pass_markers(send)?;
        let mut tick = Tick { at, at_end: Vec::new(), lags: Offsets::new(), positions: Offsets::new() };
        for (&partition, cursor) in &mut self.cursors {
            tick.positions.insert(partition, cursor.mark.next);
            let Some(&end) = ends.get(&partition) else { continue };
            tick.lags.insert(partition, (end - cursor.fetched).max(0));
            // A busy partition is hardly ever at its very end. If its records have no time, keeping up must do.
            let before = std::mem::replace(&mut cursor.backlog, cursor.fetched..end);
            if cursor.fetched >= end || (cursor.fetched > before.start && cursor.fetched >= before.end) {
                tick.at_end.push(partition);
            }
        }
        send(Signal::Tick(tick))
    }

    fn endure(&mut self, fault: Fault) -> Result<()> {
        self.outage.doubts += u32::from(matches!(fault, Fault::Lasting(_)));
        if self.outage.doubts >= DOUBTS_BEFORE_GIVING_UP {
            return Err(Error::service(self.topic.reading(), fault.into_cause()));
        }
        if self.outage.warned.is_none_or(|warned| warned.elapsed() >= WARN_EVERY) {
            tracing::warn!("cannot {}, and will try again: {}", self.topic.reading(), fault.into_cause());
            self.outage.warned = Some(Instant::now());
        }
        Ok(())
    }

    /// Pausing drops what was fetched ahead, and resuming fetches it again.
    fn hold_back(&self, paused: &mut BTreeSet<PartitionId>, held: BTreeSet<PartitionId>) {
        let list = |partitions: &BTreeSet<PartitionId>, but| {
            self.topic.list(partitions.difference(but).map(|&it| (it, Offset::Invalid)))
        };
        if held != *paused
            && self.consumer.pause(&list(&held, paused)).and(self.consumer.resume(&list(paused, &held))).is_ok()
        {
            *paused = held;
        }
    }
}
