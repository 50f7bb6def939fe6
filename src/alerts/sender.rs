//! Working through the alerts that wait for each destination.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use fitstream_core::model::{Period, StreamId};
use fitstream_core::tables::{AlertRow, Quoting};
use fitstream_io::error::{Error, Result, reading_afresh};
use fitstream_io::runtime::{RetryPolicy, Stop, concurrently};
use fitstream_io::store::Store;

use super::channel::Channel;
use super::notes::{Note, waiting};
use super::settings::Destination;
use crate::archive::Archive;
use crate::forgetting::Forgetting;
use crate::metrics::Stats;

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// Then a live run turns to the next alert, so that one which always fails holds up no other.
const TIME_FOR_ONE_ALERT: Duration = Duration::from_secs(30);
const SHORTEST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(60);

/// What senders need of a run.
#[derive(Clone)]
pub struct Post {
    pub destinations: Arc<[Destination]>,
    pub store: Store,
    pub forgetting: Arc<Forgetting>,
    pub stats: Arc<Stats>,
}

/// For a bounded run. It fails if an alert is left.
pub fn send_what_waits(post: &Post, retries: &RetryPolicy) -> Result<()> {
    let send = |destination| {
        let (started, mut refusal) = (Instant::now(), None);
        // An alert that is refused holds up no other, but an outage is waited out only once.
        let go_on = |error| match retries.limit.is_some_and(|limit| started.elapsed() >= limit) {
            true => Err(error),
            false => {
                refusal.get_or_insert(error);
                retries.stop.check()
            }
        };
        Sender { post, destination, retries, channel: None }.round(|_| true, go_on)?;
        refusal.map_or(Ok(()), Err)
    };
    concurrently(post.destinations.iter().collect(), send).into_iter().collect()
}

/// For a live run, until `stop`. Nobody need wait for the threads: to end in mid-request is as safe as a kill.
pub fn send_in_the_background(post: &Post, stop: &Stop) -> Vec<JoinHandle<()>> {
    let start = |place: usize| {
        let (post, retries) =
            (post.clone(), RetryPolicy { stop: stop.clone(), ..RetryPolicy::up_to(TIME_FOR_ONE_ALERT) });
        std::thread::spawn(move || {
            Sender { post: &post, destination: &post.destinations[place], retries: &retries, channel: None }.serve();
        })
    };
    (0..post.destinations.len()).map(start).collect()
}

struct Sender<'a> {
    post: &'a Post,
    destination: &'a Destination,
    retries: &'a RetryPolicy,
    channel: Option<Channel<'a>>,
}

impl Sender<'_> {
    fn serve(&mut self) {
        let (mut seen, mut again_at, mut rest) = (None, None, SHORTEST_REST);
        let stats = &self.post.stats;
        while self.retries.stop.sleep(LOOK_EVERY).is_ok() {
            let news = {
                let figures = stats.figures();
                (figures.alerts, figures.streams_taken)
            };
            if seen == Some(news) && again_at.is_none_or(|at| Instant::now() < at) {
                continue;
            }
            let mut has_failed = false;
            let stop = &self.retries.stop;
            let mut put_off = |error: Error| {
                if !matches!(error, Error::Stopped) {
                    tracing::warn!("an alert waits, and will be tried again: {error}");
                }
                has_failed = true;
                stop.check()
            };
            let round = self.round(|stream| stats.figures().streams.contains(&stream), &mut put_off);
            drop(round.or_else(put_off));
            (seen, again_at) = (Some(news), has_failed.then(|| Instant::now() + rest));
            rest = if has_failed { (2 * rest).min(LONGEST_REST) } else { SHORTEST_REST };
        }
    }

    /// Tries each alert that waits. `failed` says whether to go on after one that did not get through.
    fn round(&mut self, is_own: impl Fn(StreamId) -> bool, mut failed: impl FnMut(Error) -> Result<()>) -> Result<()> {
        let notes = waiting(&self.post.store, self.destination, is_own)?;
        let (stats, place, mut left) = (&self.post.stats, self.destination.place, notes.len());
        stats.figures().alerts_waiting.insert(place, left);
        for note in notes {
            match self.send(&note) {
                Ok(()) => left -= 1,
                Err(error) => failed(error)?,
            }
            stats.figures().alerts_waiting.insert(place, left);
        }
        Ok(())
    }

    fn send(&mut self, note: &Note) -> Result<()> {
        match self.read(note)? {
            // The entries may have changed since the note was left.
            Some(alert) if !self.destination.wants(&alert) => {}
            Some(AlertRow { entity: Some(meter), .. }) if self.post.forgetting.list().forgotten.has(&meter) => {}
            Some(alert) => {
                // One that has failed is dropped, and with it what its client has queued.
                let mut channel =
                    self.channel.take().map_or_else(|| Channel::open(self.destination, self.retries), Ok)?;
                channel.send(&alert, self.destination.explorer.as_ref(), self.retries)?;
                self.channel = Some(channel);
                self.post.stats.figures().alerts_sent += 1;
            }
            None => tracing::warn!("the alert {} has left history before it could be sent", note.alert_id),
        }
        self.post.store.remove(std::slice::from_ref(&note.path))
    }

    fn read(&self, note: &Note) -> Result<Option<AlertRow>> {
        let alerts = reading_afresh(|| Archive::open(self.post.store.clone())?.alerts(Period::at(note.window_end)))?;
        let Some(mut alert) = alerts.into_iter().find(|alert| alert.alert_id == note.alert_id) else { return Ok(None) };
        // An erasure may be hours away.
        if alert.headline_id.as_ref().is_some_and(|id| self.post.forgetting.list().forgotten.has_row(id, None)) {
            alert.drop_quote();
        }
        Ok(Some(alert))
    }
}
