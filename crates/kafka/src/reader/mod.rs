//! Reading partitions from their marks, through consumers that join no group.
//!
//! librdkafka follows a topic through a recreation or a restore without a word, and learns of new partitions
//! late. So records are gathered first, and passed on only once the brokers have confirmed that the topics are
//! as they were. After anything that could hide a change, a new session checks every mark again.

mod follow;
mod lookup;
mod placing;
mod session;
mod taking;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fitstream_core::model::{PartitionId, Time};
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::{Fault, RetryPolicy};
use fitstream_io::source::SourceSettings;
use fitstream_io::source::kafka::{Gap, Marks};

use self::session::{Gathered, Session};
use self::taking::Cursor;
use super::brokers::Offsets;
use super::registry::Registry;
use super::{Signal, Topics};

/// A broker that is starting up may not know its topics yet, and a topic that is recreated is missing for a moment.
const DOUBT_A_REFUSAL_FOR: Duration = Duration::from_secs(5);
const PAUSE_BETWEEN_SESSIONS: Duration = Duration::from_millis(100);

type Recipient<'a> = &'a mut dyn FnMut(Signal) -> Result<()>;

/// Which partitions of the topics are read.
#[derive(Clone)]
pub enum Share {
    /// Also those that are added later.
    All,
    /// These partition numbers of each topic, which must keep `of` partitions.
    Shards { numbers: BTreeSet<i32>, of: usize },
}

pub struct Reader {
    topics: Arc<Topics>,
    settings: SourceSettings,
    /// librdkafka reads only with the name of a group, though it does not join it.
    group: String,
    share: Share,
    retries: RetryPolicy,
    registry: Registry,
    cursors: BTreeMap<PartitionId, Cursor>,
    /// Where a bounded run stops. A live one has none.
    limits: Option<Offsets>,
    /// Gaps that reading has found, for the next session to deal with.
    found: BTreeMap<PartitionId, Gap>,
    /// Counts the questions that the brokers have not answered.
    outages: Cell<u64>,
}

/// Whether a session can go on.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Sound,
    Doubtful,
}

/// What a bounded run has learnt of the producers.
#[derive(Default)]
pub struct Writers {
    /// The partitions that end in an open transaction.
    pub in_transaction: Vec<PartitionId>,
    /// When the last record was written, where the broker stamps them. A producer's own stamp may be any time.
    pub last_wrote: BTreeMap<PartitionId, Time>,
}

impl Reader {
    pub fn new(
        topics: &Arc<Topics>,
        settings: &SourceSettings,
        group: &str,
        share: Share,
        retries: RetryPolicy,
    ) -> Result<Self> {
        Ok(Self {
            topics: topics.clone(),
            settings: settings.clone(),
            group: group.to_owned(),
            share,
            registry: Registry::new(&settings.registry, retries.clone())?,
            retries,
            cursors: BTreeMap::new(),
            limits: None,
            found: BTreeMap::new(),
            outages: Cell::default(),
        })
    }

    /// Reads up to where the partitions' committed records end now.
    pub fn read_to_end(&mut self, marks: &Marks, send: Recipient) -> Result<Writers> {
        self.limits = Some(Offsets::new());
        let (mut session, mut progressed) = (self.place(marks, send)?, Instant::now());
        while self.cursors.iter().any(|(&partition, cursor)| cursor.fetched < self.limit(partition)) {
            self.retries.stop.check()?;
            let gathered = session.gather(Duration::ZERO);
            if self.pass_on(&session, gathered, send)? == Verdict::Doubtful {
                session = self.place_again(session, send)?;
            }
            // A partition that is done is still fetched, and must not hide one that is stuck.
            let limits = self.limits.iter().flat_map(Offsets::values);
            let unfinished = self.cursors.values_mut().zip(limits).filter(|(cursor, limit)| cursor.fetched < **limit);
            let each: Vec<_> = unfinished.map(|(cursor, _)| cursor.has_progressed(&session)).collect();
            if each.is_empty() || each.contains(&true) {
                progressed = Instant::now();
                session.take_throttling();
            } else if self.retries.limit.is_some_and(|limit| progressed.elapsed() > limit) {
                let cause = session.take_throttling().unwrap_or_else(|| "no record came in time".to_owned());
                return Err(self.failure(format_args!("{cause}; see source.timeout")));
            }
        }
        let cursors = self.cursors.iter();
        Ok(Writers {
            in_transaction: cursors.clone().filter(|(_, it)| it.log.is_in_transaction()).map(|(&id, _)| id).collect(),
            last_wrote: cursors.filter_map(|(&partition, cursor)| Some((partition, cursor.last_appended?))).collect(),
        })
    }

    fn place_again(&mut self, ended: Session, send: Recipient) -> Result<Session> {
        drop(ended);
        self.retries.stop.sleep(PAUSE_BETWEEN_SESSIONS)?;
        self.place(&self.cursors.iter().map(|(&partition, cursor)| (partition, cursor.mark)).collect(), send)
    }

    /// Passes on what was gathered, if the logs are still those that the session began on.
    fn pass_on(&mut self, session: &Session, gathered: Gathered, send: Recipient) -> Result<Verdict> {
        if let Some(cause) = &gathered.refusal {
            return Err(self.failure(cause));
        }
        let outages = self.outages.get();
        if !session.confirm(&self.insist(|| self.topics.layout())?) || self.outages.get() > outages {
            return Ok(Verdict::Doubtful);
        }
        self.take(session, gathered, send)
    }

    /// Waits out an outage. Once reading has begun, a refusal too must last a while to be believed.
    fn insist<T>(&self, mut attempt: impl FnMut() -> Result<T, Fault>) -> Result<T> {
        let mut refused = None;
        let mut judged = |fault| {
            self.outages.update(|count| count + 1);
            if self.cursors.is_empty() { fault } else { doubted(fault, &mut refused) }
        };
        self.retries.retry(|| self.topics.reading(), || attempt().map_err(&mut judged))
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::service(self.topics.reading(), cause)
    }
}

/// A refusal counts as an outage until it comes again some time after the first, which `since` keeps.
fn doubted(fault: Fault, since: &mut Option<Instant>) -> Fault {
    match fault {
        Fault::Lasting(cause) if since.get_or_insert_with(Instant::now).elapsed() < DOUBT_A_REFUSAL_FOR => {
            Fault::Passing(cause)
        }
        fault => fault,
    }
}
