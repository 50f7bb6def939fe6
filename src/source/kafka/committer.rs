//! A consumer that commits offsets to its group, and that can be closed quickly whatever the group does.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rdkafka::consumer::BaseConsumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::admin::ANSWER_WITHIN;
use super::{Cluster, Connected, Watch, judge};
use crate::error::Result;

pub(super) struct Committer {
    consumer: Option<Connected<BaseConsumer<Watch>>>,
    group: String,
    is_refused: AtomicBool,
}

impl Committer {
    pub fn new(cluster: &Cluster, group: &str, forced: &[(&str, &str)]) -> Result<Self> {
        let consumer = Some(cluster.consumer(&[], &[&[("group.id", group)], forced].concat())?);
        Ok(Self { consumer, group: group.to_owned(), is_refused: false.into() })
    }

    /// Whether there is no permission for the group, of which it warns once. It polls the consumer.
    pub fn is_refused(&self) -> bool {
        let refusal = KafkaError::MessageConsumption(Code::GroupAuthorizationFailed);
        let mut errors = std::iter::from_fn(|| self.poll(Duration::from_millis(1))).filter_map(Result::err);
        if errors.any(|error| error == refusal) && !self.is_refused.swap(true, Ordering::Relaxed) {
            let cause = judge(Code::GroupAuthorizationFailed).into_cause();
            tracing::warn!("Kafka's tools cannot show the lag of the group `{}`: {cause}", self.group);
        }
        self.is_refused.load(Ordering::Relaxed)
    }
}

impl Deref for Committer {
    type Target = BaseConsumer<Watch>;

    fn deref(&self) -> &Self::Target {
        self.consumer.as_ref().expect("it is taken only when this is dropped")
    }
}

/// Closing waits for the last commits. Without a coordinator that takes a whole session, so it is left to a thread.
impl Drop for Committer {
    fn drop(&mut self) {
        let started = Instant::now();
        if self.close_queue().is_ok() {
            while !self.closed() && !self.is_refused() && started.elapsed() < ANSWER_WITHIN {}
        }
        if !self.closed() {
            let consumer = self.consumer.take();
            std::thread::spawn(move || drop(consumer));
        }
    }
}
