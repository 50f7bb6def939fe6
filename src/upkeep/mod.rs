//! The work on an output that belongs to no one stream: erasure, alerts, reports, expiry and vacuum.
//!
//! A bounded run does it at its end. A live run does it on a thread of its own, which never holds up the streams.

mod erasing;
mod reports;
mod retention;

use std::time::{Duration, Instant};

pub use erasing::{Erased, Erasing};
use fitstream_core::model::wording::counted;
use fitstream_core::model::{Span, StreamId, Time};
use fitstream_io::error::{Error, Result, reading_afresh};
use fitstream_io::forgotten;
use fitstream_io::runtime::{RetryPolicy, Stop, joined, wall_clock};

use crate::alerts;
use crate::context::Context;

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Other streams commit without telling this process, and what has failed is tried again.
const CHECK_EVERY: Duration = Duration::from_secs(30);
/// Every writer has read the list of forgotten ids, and committed, this long after an addition.
const TIME_TO_LEARN: Span = Span::from_micros(10 * Span::MINUTE.micros());
const LONGEST_WAIT_FOR_AN_ERASURE: Span = Span::from_micros(12 * Span::HOUR.micros());
/// Erasure and expiry go through the whole output. A live run rests this many times as long as each took.
const RESTS: u32 = 30;
/// A live run that is stopped gets so long to erase what delete notices have named. The next run does the rest.
const TIME_TO_ERASE_AT_A_STOP: Duration = Duration::from_secs(3);

/// Runs `work`, and the upkeep that goes with it.
pub fn with_upkeep(context: &Context, work: impl FnOnce() -> Result<()>) -> Result<()> {
    if context.is_live() { alongside(context, work) } else { work() }?;
    if context.retries.stop.is_requested() {
        return Ok(());
    }
    let erased = erase_if_pending(context, Time::MAX, Time::MAX);
    reports::catch_up(context);
    // Standard input may end while a webhook is down.
    let retries = RetryPolicy { limit: Some(context.config.source.timeout()), ..context.retries.clone() };
    let sent = alerts::send_what_waits(&context.post(), &retries);
    tidy(context, false);
    erased.and(sent)
}

/// Erases if an id that was listed by `due` is still pending, and says whether it did.
fn erase_if_pending(context: &Context, due: Time, known_by: Time) -> Result<bool> {
    let is_due = context.forgetting.take_wish_for_an_erasure()
        || forgotten::pending(&context.store)?.iter().any(|addition| addition.modified <= due);
    if is_due {
        let (history, stop) = (&context.history, &context.retries.stop);
        let Erased { removed, .. } = Erasing { history, stop, condition: None, is_alone: false, known_by }.run()?;
        if !removed.ids.is_empty() {
            tracing::info!("erased {} that had been deleted or forgotten", counted(removed.ids.len(), "row"));
        }
    }
    Ok(is_due)
}

fn tidy(context: &Context, is_live: bool) {
    let Context { config, history, .. } = context;
    let tidied = reading_afresh(|| {
        retention::apply(&config.output.retain, history, is_live).and_then(|()| history.vacuum(wall_clock()))
    });
    warn_of("old files could not be removed", tidied);
}

fn warn_of(failure: &str, outcome: Result<()>) {
    match outcome {
        Ok(()) | Err(Error::Stopped) => {}
        Err(error) => tracing::warn!("{failure}, and it will be tried again: {error}"),
    }
}

fn with_own_stop(context: &Context) -> Context {
    context.with_retries(RetryPolicy { stop: Stop::default(), ..context.retries.clone() })
}

fn alongside(context: &Context, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let own = with_own_stop(context);
    let senders = alerts::send_in_the_background(&own.post(), &own.retries.stop);
    let ended = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut turns = Turns::default();
            while own.retries.stop.sleep(LOOK_EVERY).is_ok() {
                turns.take(&own);
            }
        });
        let _guard = own.retries.stop.on_drop();
        work()
    });
    if matches!(ended, Ok(()) | Err(Error::Stopped)) && context.retries.stop.is_requested() {
        erase_briefly(with_own_stop(context));
    } else if ended.is_ok() {
        // What is left is sent next, and would go twice if a sender were still at it.
        senders.into_iter().for_each(|sender| joined(sender.join()));
    }
    ended
}

fn erase_briefly(context: Context) {
    let (done, finished) = std::sync::mpsc::channel();
    // Not joined: to end in the middle of an erasure is as safe as a kill.
    std::thread::spawn(move || done.send(erase_if_pending(&context, Time::MAX, wall_clock() - TIME_TO_LEARN)));
    if !matches!(finished.recv_timeout(TIME_TO_ERASE_AT_A_STOP), Ok(Ok(_))) {
        tracing::info!("if any posts were deleted lately, the next run erases them");
    }
}

/// When a live run last did each part of the upkeep.
#[derive(Default)]
struct Turns {
    /// With the checkpoints that the process had committed by then.
    looked: Option<(Instant, u64)>,
    erasure_took: Option<Duration>,
    looked_for_erasures: Option<Instant>,
    tidy_from: Option<Instant>,
    is_untidy: bool,
}

impl Turns {
    /// The process that works on the first stream does the upkeep for all.
    fn take(&mut self, context: &Context) {
        let figures = context.stats.figures().clone();
        let is_in_charge = figures.streams.contains(&StreamId::default());
        let is_time_to_look = is_in_charge && self.looked_for_erasures.is_none_or(|at| at.elapsed() >= CHECK_EVERY);
        if is_time_to_look || context.forgetting.wishes_for_an_erasure() {
            self.erase(context);
        }
        let is_stale =
            |(at, checkpoints): (Instant, u64)| checkpoints != figures.checkpoints || at.elapsed() >= CHECK_EVERY;
        if is_in_charge && self.looked.is_none_or(is_stale) {
            reports::catch_up(context);
            (self.looked, self.is_untidy) = (Some((Instant::now(), figures.checkpoints)), true);
        }
        if self.is_untidy && self.tidy_from.is_none_or(|from| from <= Instant::now()) {
            let started = Instant::now();
            tidy(context, true);
            let rest = (started.elapsed() * RESTS).min(Span::HOUR.duration());
            (self.tidy_from, self.is_untidy) = (Some(Instant::now() + rest), false);
        }
    }

    /// What an earlier run has left pending is erased at once.
    fn erase(&mut self, context: &Context) {
        let (now, started) = (wall_clock(), Instant::now());
        let rest = |took: Duration| {
            Span::from_micros((took * RESTS).as_micros() as i64).clamp(TIME_TO_LEARN, LONGEST_WAIT_FOR_AN_ERASURE)
        };
        let due = self.erasure_took.map_or(Time::MAX, |took| now - rest(took));
        let erased = erase_if_pending(context, due, now - TIME_TO_LEARN);
        if !matches!(erased, Ok(false)) || self.erasure_took.is_none() {
            self.erasure_took = Some(started.elapsed());
        }
        warn_of("deleted posts could not be erased", erased.map(drop));
        self.looked_for_erasures = Some(Instant::now());
    }
}
