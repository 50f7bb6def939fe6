//! The consumers of one unbroken stretch of reading.
//!
//! A consumer is never assigned twice, because its positions and reports could be those of the time before.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use fitstream_core::model::{PartitionId, TopicSlot};
use fitstream_core::pool::lock;
use fitstream_io::error::Result;
use fitstream_io::runtime::Fault;
use fitstream_io::source::kafka::TopicNames;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset};

use crate::brokers::{Offsets, list_offsets, partition_list, serve_events};
use crate::consumer::close;
use crate::topics::Layout;
use crate::watch::judge;
use crate::{Connected, Topics, Watch};

const POLL: Duration = Duration::from_millis(5);
/// Each gathering costs one question to a broker, so it is large.
const MOST_MESSAGES: usize = 16_384;
const MOST_BYTES: usize = 8 << 20;
const LONGEST_GATHERING: Duration = Duration::from_millis(250);
const FETCHED_AHEAD_KILOBYTES: usize = 16 << 10;
/// librdkafka unpacks a whole fetch at once, and gzip packs a thousand to one. It asks for more if a batch is larger.
const FETCH_OF_A_PARTITION: (&str, &str) = ("max.partition.fetch.bytes", "65536");
/// No broker is stopped, replaced and started in less time.
const QUICKEST_RESTORE: Duration = Duration::from_secs(2);
/// A process that has asked nothing for this long may have slept through an outage.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);

pub(super) struct Session {
    names: TopicNames,
    /// By slot. Each topic has its own, because rdkafka reports a partition's end without the topic.
    consumers: Vec<Connected<BaseConsumer<Watch>>>,
    pub layout: Layout,
    began: Instant,
    confirmed: Cell<Instant>,
    has_lost_a_broker: Cell<bool>,
    paused: RefCell<BTreeSet<PartitionId>>,
}

pub(super) enum Event<'a> {
    Message(PartitionId, BorrowedMessage<'a>),
    /// The partition had nothing more to give.
    End(PartitionId),
}

#[derive(Default)]
pub(super) struct Gathered<'a> {
    pub events: Vec<Event<'a>>,
    /// Whether a mark has turned out to be outside its log.
    pub is_misplaced: bool,
    /// A topic with a batch that librdkafka cannot unpack.
    pub undecodable: Option<TopicSlot>,
    pub refusal: Option<String>,
}

impl Gathered<'_> {
    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && !self.is_misplaced && self.undecodable.is_none() && self.refusal.is_none()
    }
}

impl Session {
    pub fn new(topics: &Topics, group: &str) -> Result<Self> {
        let kilobytes = FETCHED_AHEAD_KILOBYTES / topics.names.iter().len();
        let queued = kilobytes.max(1 << 10).to_string();
        let defaults =
            [("queued.max.messages.kbytes", &*queued), ("statistics.interval.ms", "2000"), FETCH_OF_A_PARTITION];
        let consumers = topics.names.iter().map(|_| topics.brokers.cluster.consumer(&defaults, &[("group.id", group)]));
        Ok(Self {
            names: topics.names.clone(),
            consumers: consumers.collect::<Result<_>>()?,
            layout: Layout::default(),
            began: Instant::now(),
            confirmed: Instant::now().into(),
            has_lost_a_broker: false.into(),
            paused: RefCell::default(),
        })
    }

    fn by_topic<'a>(
        &self,
        partitions: &'a [PartitionId],
    ) -> impl Iterator<Item = (&BaseConsumer<Watch>, &'a [PartitionId])> {
        let chunks = partitions.chunk_by(|a, b| a.topic() == b.topic());
        chunks.map(|chunk| (&*self.consumers[chunk[0].topic().0 as usize], chunk))
    }

    /// Where the records that the consumers may read end, which is before any open transaction.
    /// After a failure the session must end.
    pub fn stable_ends(&self, partitions: &[PartitionId]) -> Result<Offsets, Fault> {
        let mut ends = Offsets::new();
        for (consumer, partitions) in self.by_topic(partitions) {
            ends.extend(list_offsets(consumer, &self.names, partitions, Offset::End)?);
        }
        Ok(ends)
    }

    /// Until it reads, a consumer is polled only so that its reports do not pile up.
    pub fn serve_events(&self) {
        self.consumers.iter().for_each(|consumer| serve_events(consumer, Duration::ZERO));
    }

    pub fn assign(&mut self, layout: Layout, offsets: &Offsets) -> Result<(), KafkaError> {
        self.serve_events();
        (self.layout, self.began, self.confirmed) = (layout, Instant::now(), Instant::now().into());
        self.by_topic(&offsets.keys().copied().collect::<Vec<_>>()).try_for_each(|(consumer, partitions)| {
            consumer
                .assign(&partition_list(&self.names, partitions.iter().map(|it| (*it, Offset::Offset(offsets[it])))))
        })
    }

    /// Takes what the consumers have. Once they run dry, it waits for more only until `linger` has passed.
    pub fn gather(&self, linger: Duration) -> Gathered<'_> {
        let (started, mut gathered, mut bytes) = (Instant::now(), Gathered::default(), 0);
        let (wait, turn) = (POLL / self.consumers.len() as u32, MOST_MESSAGES / 16);
        let mut was_dry = false;
        while gathered.events.len() < MOST_MESSAGES && bytes < MOST_BYTES && started.elapsed() < LONGEST_GATHERING {
            let before = gathered.events.len();
            for (slot, consumer) in (0..).map(TopicSlot).zip(&self.consumers) {
                let mut wait = if was_dry { wait.max(Duration::from_millis(1)) } else { Duration::ZERO };
                let allowed = bytes + MOST_BYTES / self.consumers.len();
                for polled in std::iter::from_fn(|| consumer.poll(std::mem::take(&mut wait))).take(turn) {
                    match polled {
                        Ok(message) => {
                            bytes += message.payload_len() + message.key_len();
                            gathered.events.push(Event::Message(PartitionId::new(slot, message.partition()), message));
                        }
                        Err(error) => self.hear(slot, &error, &mut gathered),
                    }
                    if bytes >= allowed {
                        break;
                    }
                }
            }
            let is_dry = gathered.events.len() == before;
            if is_dry && was_dry && before > 0 && started.elapsed() >= linger {
                break;
            }
            was_dry = is_dry;
        }
        gathered
    }

    fn hear(&self, slot: TopicSlot, error: &KafkaError, gathered: &mut Gathered) {
        if let KafkaError::PartitionEOF(number) = error {
            return gathered.events.push(Event::End(PartitionId::new(slot, *number)));
        }
        match error.rdkafka_error_code() {
            Some(Code::AutoOffsetReset | Code::OffsetOutOfRange | Code::LogTruncation) => gathered.is_misplaced = true,
            Some(Code::BadCompression | Code::NotImplemented) => gathered.undecodable = Some(slot),
            Some(code @ (Code::TopicAuthorizationFailed | Code::Fatal)) => {
                gathered.refusal = Some(judge(code).into_cause())
            }
            // Reading needs nothing of the group.
            Some(Code::GroupAuthorizationFailed) => {}
            _ => self.has_lost_a_broker.set(true),
        }
    }

    /// Whether all that was gathered before the brokers gave this `layout` is from the logs that the session began on.
    pub fn confirm(&self, layout: &Layout) -> bool {
        let was_silent = self.confirmed.replace(Instant::now()).elapsed() >= LONGEST_SILENCE;
        // So a broker that cannot be reached, and is not needed, still leaves each session time to read.
        let may_be_restored = self.has_lost_a_broker.get() && self.began.elapsed() >= QUICKEST_RESTORE;
        // A partition that gets a leader again may have lost its end meanwhile.
        *layout == self.layout && !was_silent && !may_be_restored
    }

    /// The offset after all that was gathered. Transaction markers are never delivered, and show only here.
    pub fn positions(&self) -> Offsets {
        let mut positions = Offsets::new();
        for (slot, consumer) in (0..).map(TopicSlot).zip(&self.consumers) {
            for position in consumer.position().unwrap_or_default().elements() {
                if let Offset::Offset(next) = position.offset() {
                    positions.insert(PartitionId::new(slot, position.partition()), next);
                }
            }
        }
        positions
    }

    /// How far librdkafka has come, which may be far past `positions` within an aborted transaction.
    pub fn fetching(&self, partition: PartitionId) -> i64 {
        let news = &self.consumers[partition.topic().0 as usize].context().news;
        lock(&news.fetching).get(&partition.number()).copied().unwrap_or(0)
    }

    pub fn is_paused(&self, partition: PartitionId) -> bool {
        self.paused.borrow().contains(&partition)
    }

    /// Pauses these partitions, and no others. That drops what was fetched ahead, and resuming fetches it again.
    pub fn pause_only(&self, wanted: BTreeSet<PartitionId>) -> Result<(), KafkaError> {
        let before = self.paused.replace(wanted.clone());
        let list = |partitions: &[_]| partition_list(&self.names, partitions.iter().map(|&it| (it, Offset::Invalid)));
        let [to_pause, to_resume]: [Vec<_>; 2] =
            [wanted.difference(&before), before.difference(&wanted)].map(|partitions| partitions.copied().collect());
        self.by_topic(&to_pause).try_for_each(|(consumer, partitions)| consumer.pause(&list(partitions)))?;
        self.by_topic(&to_resume).try_for_each(|(consumer, partitions)| consumer.resume(&list(partitions)))
    }

    /// What a broker has said of a quota since the last call.
    pub fn take_throttling(&self) -> Option<String> {
        let each = self.consumers.iter().filter_map(|consumer| consumer.context().take_throttling());
        let seconds = each.max()?.as_secs_f64();
        Some(format!(
            "the broker holds this client back for its quota, {seconds:.0} s at a time; raise its consumer_byte_rate"
        ))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.consumers.iter().for_each(|consumer| close(consumer));
    }
}
