//! Reading without end: ticks that say where the partitions stand, and saying why one stands still.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use fitstream_core::model::{PartitionId, Time};
use fitstream_core::pool::lock;
use fitstream_io::error::Result;
use fitstream_io::runtime::{Fault, joined, wall_clock};
use fitstream_io::source::kafka::Marks;

use super::session::Session;
use super::{Reader, Recipient, Verdict, doubted};
use crate::brokers::Offsets;
use crate::{Signal, Tick};

/// Records that trickle in are passed on this often.
const LINGER: Duration = Duration::from_millis(200);
const STALLED_AFTER: Duration = Duration::from_secs(10);
/// A producer may keep every transaction open for minutes, and that is no news each time.
const WARN_AGAIN_AFTER: Duration = Duration::from_secs(15 * 60);

type Answer = (Time, Result<Offsets, Fault>);

/// Why a partition is not being read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hindrance {
    NoAnswer,
    Quota,
    Transaction,
    NoRecords,
}

#[derive(Default)]
struct Hindrances {
    told: BTreeMap<Hindrance, Instant>,
    refused: Option<Instant>,
    /// Until the next record comes.
    is_starved: bool,
}

impl Hindrances {
    fn warn(&mut self, hindrance: Hindrance, message: std::fmt::Arguments) {
        if self.told.get(&hindrance).is_none_or(|told| told.elapsed() >= WARN_AGAIN_AFTER) {
            tracing::warn!("{message}");
            self.told.insert(hindrance, Instant::now());
        }
    }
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
        let (mut session, mut hindrances) = (self.place(marks, send)?, Hindrances::default());
        // The ends are asked for on another thread, so that reading goes on meanwhile.
        let (mut probe, mut asked, mut passed) = (None::<JoinHandle<Answer>>, None::<Instant>, Instant::now());
        loop {
            self.retries.stop.check()?;
            if probe.is_none() && asked.is_none_or(|asked| asked.elapsed() >= tick_every) {
                let leaderless = &session.layout.leaderless;
                let partitions = self.cursors.keys().copied().filter(|partition| !leaderless.contains(partition));
                let (topics, partitions) = (self.topics.clone(), Vec::from_iter(partitions));
                let ask = move || (wall_clock(), topics.brokers.ends(&topics.names, &partitions));
                (probe, asked) = (Some(std::thread::spawn(ask)), Some(Instant::now()));
            }
            let gathered = session.gather(LINGER);
            let answer = probe.take_if(|probe| probe.is_finished()).map(|probe| joined(probe.join()));
            if gathered.is_empty() && answer.is_none() && passed.elapsed() < tick_every {
                continue;
            }
            passed = Instant::now();
            let outages = self.outages.get();
            let mut verdict = self.pass_on(&session, gathered, send)?;
            if let Some(answer) = answer.filter(|_| verdict == Verdict::Sound) {
                verdict = self.tick(&session, answer, &mut hindrances, send)?;
            }
            // librdkafka resumes a partition at its last message, so it must have had one.
            let started = session.positions();
            let to_pause = lock(held).iter().copied().filter(|partition| started.contains_key(partition)).collect();
            if verdict == Verdict::Doubtful || session.pause_only(to_pause).is_err() {
                session = self.place_again(session, send)?;
                // Producers were shut out too, so the time of an outage is no silence of theirs.
                if self.outages.get() > outages {
                    let (at, at_end, lags) = (wall_clock(), Vec::new(), Offsets::new());
                    send(Signal::Tick(Arc::new(Tick { at, at_end, lags, is_served: true })))?;
                }
                // An answer that is under way is about the logs of before.
                (probe, asked) = (None, None);
            }
        }
    }

    fn tick(
        &mut self,
        session: &Session,
        (at, answer): Answer,
        hindrances: &mut Hindrances,
        send: Recipient,
    ) -> Result<Verdict> {
        let ends = self.endure(answer, hindrances)?;
        let (mut at_end, mut lags, mut has_moved) = (Vec::new(), Offsets::new(), false);
        for (&partition, cursor) in &mut self.cursors {
            let Some(&end) = ends.get(&partition) else { continue };
            lags.insert(partition, (end - cursor.fetched).max(0));
            let before = std::mem::replace(&mut cursor.backlog, cursor.fetched..end);
            let moved = cursor.has_progressed(session);
            // A busy partition is hardly ever at its very end. If its records have no time, keeping up must do.
            if cursor.fetched >= end || (cursor.fetched > before.start && cursor.fetched >= before.end) {
                at_end.push(partition);
            }
            if moved || cursor.fetched >= end || session.is_paused(partition) {
                cursor.moved = Instant::now();
            }
            has_moved |= moved;
        }
        if has_moved {
            hindrances.is_starved = false;
            session.take_throttling();
        }
        let verdict = self.explain_stalls(session, &lags, has_moved, hindrances);
        let is_served = lags.len() == self.cursors.len() && !hindrances.is_starved;
        send(Signal::Tick(Arc::new(Tick { at, at_end, lags, is_served }))).map(|()| verdict)
    }

    /// The ends that the brokers gave. It warns of those that they did not.
    fn endure(&self, answer: Result<Offsets, Fault>, hindrances: &mut Hindrances) -> Result<Offsets> {
        let (ends, cause) = match answer.map_err(|fault| doubted(fault, &mut hindrances.refused)) {
            Err(Fault::Lasting(cause)) => return Err(self.failure(cause)),
            Err(Fault::Passing(cause)) => (Offsets::new(), Some(cause)),
            Ok(ends) => {
                hindrances.refused = None;
                let leaderless = self.cursors.keys().find(|partition| !ends.contains_key(partition));
                (ends, leaderless.map(|&partition| format!("{} has no leader", self.topics.names.place(partition))))
            }
        };
        match cause {
            Some(cause) => hindrances.warn(
                Hindrance::NoAnswer,
                format_args!("cannot {}, and will try again: {cause}", self.topics.reading()),
            ),
            None if hindrances.told.remove(&Hindrance::NoAnswer).is_some() => {
                tracing::info!("the broker answers again")
            }
            None => {}
        }
        Ok(ends)
    }

    /// Looks into partitions that have records and give none. While others are read, one may just be awaiting its turn.
    fn explain_stalls(
        &mut self,
        session: &Session,
        lags: &Offsets,
        others_move: bool,
        hindrances: &mut Hindrances,
    ) -> Verdict {
        let mut stalled = Vec::new();
        for (partition, cursor) in self.cursors.iter_mut().filter(|(partition, _)| lags.contains_key(partition)) {
            if cursor.moved.elapsed() >= STALLED_AFTER && (cursor.has_run_dry || !others_move) {
                cursor.moved = Instant::now();
                stalled.push(*partition);
            }
        }
        if stalled.is_empty() {
            return Verdict::Sound;
        }
        let reading = self.topics.reading();
        if let Some(cause) = session.take_throttling() {
            hindrances.warn(Hindrance::Quota, format_args!("cannot {reading}, and will try again: {cause}"));
            hindrances.is_starved = true;
        }
        if hindrances.is_starved && hindrances.told.contains_key(&Hindrance::Quota) {
            return Verdict::Sound;
        }
        let Ok(stable_ends) = session.stable_ends(&stalled) else { return Verdict::Doubtful };
        let mut verdict = Verdict::Sound;
        for (partition, stable_end) in stable_ends {
            let (cursor, place) = (&self.cursors[&partition], self.topics.names.place(partition));
            if cursor.fetched >= stable_end {
                let message =
                    format_args!("{place} has an open transaction at offset {stable_end}, and windows wait for it");
                hindrances.warn(Hindrance::Transaction, message);
                continue;
            }
            // Compaction can leave offsets at the end that no fetch passes. A new session steps over them.
            verdict = Verdict::Doubtful;
            if !cursor.has_run_dry {
                hindrances.warn(Hindrance::NoRecords, format_args!("{place} has records, but the broker sends none"));
                hindrances.is_starved = true;
            }
        }
        verdict
    }
}
