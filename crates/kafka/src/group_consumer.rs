//! A consumer that commits offsets to its group, and that can be closed quickly whatever the group does.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use fitstream_io::error::Result;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::admin::ANSWER_WITHIN;
use super::{Cluster, Connected, Watch, judge};

pub(super) struct GroupConsumer {
    consumer: Option<Connected<BaseConsumer<Watch>>>,
    group: String,
    is_refused: AtomicBool,
}

impl GroupConsumer {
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

impl Deref for GroupConsumer {
    type Target = BaseConsumer<Watch>;

    fn deref(&self) -> &Self::Target {
        self.consumer.as_ref().expect("it is taken only when this is dropped")
    }
}

/// Closing waits for the last commits. Without a coordinator that takes a whole session, so a thread does it.
impl Drop for GroupConsumer {
    fn drop(&mut self) {
        let Some(consumer) = self.consumer.take() else { return };
        consumer.context().news.is_closing.store(true, Ordering::Relaxed);
        let (group, is_refused) = (std::mem::take(&mut self.group), std::mem::take(&mut self.is_refused));
        let (mut closing, (give_up, done)) = (Self { consumer: Some(consumer), group, is_refused }, mpsc::channel());
        std::thread::spawn(move || {
            if closing.close_queue().is_ok() {
                while !closing.closed() {
                    if closing.is_refused() {
                        let _ = give_up.send(());
                        break;
                    }
                }
            }
            drop(closing.consumer.take());
        });
        let _ = done.recv_timeout(ANSWER_WITHIN);
    }
}
