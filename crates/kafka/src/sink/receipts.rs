//! What the brokers have said of a producer's messages.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use fitstream_core::pool::lock;
use rdkafka::client::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use rdkafka::message::DeliveryResult;
use rdkafka::producer::ProducerContext;

use crate::Watch;

/// A shorter pause is not worth a word.
const LONG_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Receipts {
    pub watch: Watch,
    tally: Mutex<Tally>,
}

#[derive(Default)]
pub(super) struct Tally {
    queued: u64,
    pub acknowledged: u64,
    failed: u64,
    /// Failed after they were sent, so that the broker may have them.
    pub in_doubt: u64,
    /// The first since it was last taken.
    pub failure: Option<KafkaError>,
    quiet_since: Option<Instant>,
    throttled_until: Option<Instant>,
    has_told_of_quota: bool,
}

impl Receipts {
    pub fn new(watch: Watch) -> Self {
        Self { watch, tally: Mutex::default() }
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        lock(&self.tally)
    }
}

impl Tally {
    pub fn expect_one(&mut self) {
        if self.awaited() == 0 {
            self.quiet_since = Some(Instant::now());
        }
        self.queued += 1;
    }

    pub fn awaited(&self) -> u64 {
        self.queued.saturating_sub(self.acknowledged + self.failed)
    }

    /// For how long a receipt has been awaited.
    pub fn silence(&self) -> Duration {
        self.quiet_since.filter(|_| self.awaited() > 0).map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// For how long a broker has been listening again. It holds a producer to its quota by pausing, and says so.
    pub fn since_last_pause(&self) -> Duration {
        self.throttled_until.map_or(Duration::MAX, |until| until.elapsed())
    }
}

impl ClientContext for Receipts {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.watch.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.watch.error(error, reason);
    }

    fn stats_raw(&self, json: &[u8]) {
        self.watch.stats_raw(json);
        let Some(pause) = self.watch.take_throttling() else { return };
        let mut tally = lock(&self.tally);
        tally.throttled_until = tally.throttled_until.max(Some(Instant::now() + pause));
        if pause >= LONG_PAUSE && !std::mem::replace(&mut tally.has_told_of_quota, true) {
            tracing::warn!("a quota on the brokers slows down writing, with a pause of {pause:.0?}; nothing is lost");
        }
    }
}

impl ProducerContext for Receipts {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let mut tally = lock(&self.tally);
        tally.quiet_since = Some(Instant::now());
        let Err((error, message)) = result else { return tally.acknowledged += 1 };
        #[expect(unsafe_code, reason = "rdkafka does not wrap this getter")]
        // SAFETY: the message lives as long as its report.
        let status = unsafe { rdkafka::bindings::rd_kafka_message_status(message.ptr()) };
        tally.failed += 1;
        tally.in_doubt +=
            u64::from(status != rdkafka::bindings::rd_kafka_msg_status_t::RD_KAFKA_MSG_STATUS_NOT_PERSISTED);
        tally.failure.get_or_insert_with(|| error.clone());
    }
}
