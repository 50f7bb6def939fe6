//! The kinds of stream, each behind the one trait that the engine knows.

mod amounts;
mod decimals;
mod fields;
mod held;
mod items;
pub mod meters;
pub mod posts;
pub mod prices;
pub mod records;
mod revision;
mod rows;
pub mod series;
mod varint;

use std::sync::Arc;

pub use fields::{Fields, id_text};
pub use held::{Added, Admission, Closing, Costs, Held, Run};
pub use items::Item;
use jiff::tz::TimeZone;
pub use revision::{Revised, Revision, Standing};
pub use rows::{Description, Energy, Gathered, LONGEST_EXAMPLE, Row, RowBlock, Rows, SeriesFacts};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Settings;
use crate::cluster::points::Scope;
use crate::cluster::{Clusterer, MethodName};
use crate::error::Result;
use crate::fits::{Fits, Round};
use crate::model::{Forgotten, Kept, KindName, Period, Reject, RejectReason, Span, Text, Time};
use crate::record::layout::Layouts;
use crate::record::{Opened, Opener, Record, Settled, Subject};
use crate::tables::{ClusterRow, Snapshot};
use crate::window::{Arrived, Pane, Window, WindowDefaults};

/// What is particular to posts, meters, prices or records.
///
/// The engine keeps a `Held` and a `Carry` for each group. A restart admits the held events again
/// and loads the carry. So [`Kind::rows`] must follow from the held events and the carry alone.
/// The defaults suit a kind that makes a row of each event.
pub trait Kind: Send + Sync + 'static {
    type Body: EventBody;
    type Held: Held<Self::Body>;
    /// What outlives its events. Checkpoints store it by its fields' names, so a new field needs a default.
    type Carry: Serialize + DeserializeOwned + Default + Send;
    /// Buffers and caches of one decoding thread. They never change a result.
    type Scratch: Default + Send;

    const WINDOW: WindowDefaults = items::WINDOW;

    /// Whether history takes the events that missed all their windows. [`Kind::revise`] then gets them.
    const TAKES_LATE_EVENTS: bool = false;
    /// Whether its feature values come from what people wrote, and must go when those rows are erased.
    const HAS_WORDS: bool = false;

    /// Whether its feature values are the words of a text, so that a few of them say what a cluster is about.
    const IS_PROSE: bool = false;

    /// Whether its clusters belong to stories.
    const HAS_STORIES: bool = false;

    /// Whether [`Kind::review`] has work to do, which then runs beside the clustering.
    const IS_REVIEWED: bool = false;

    fn method(&self) -> &Method;

    fn opener(&self) -> &Arc<Opener>;

    /// Turns a message into events, on any thread and in any order. A message without events is
    /// skipped. An `Err` rejects it whole; an `Err` in `events` rejects one event of several.
    fn decode(
        &self,
        message: &Record,
        scratch: &mut Self::Scratch,
        events: &mut Events<Self::Body>,
    ) -> Result<(), Reject>;

    /// For a record that the opener has found: what each field that is read is taken for.
    fn roles(&self, record: &Record) -> Roles;

    /// What a record's file says of it, and a message that is sent on must carry.
    fn settle(&self, _record: &Record, _scratch: &mut Self::Scratch, _settled: &mut Settled) {}

    /// The ids that a message without events says are deleted. A tombstone has only its key.
    fn deleted_ids(&self, _notice: Notice) -> Vec<Text> {
        Vec::new()
    }

    /// The length of the vector that an event brings, if that must equal the length of the stream's first.
    fn vector_length(&self, _body: &Self::Body) -> Option<usize> {
        None
    }

    fn admit(&self, held: &mut Self::Held, pane: Pane, event: Arrived<Self::Body>) -> Admission {
        held.admit(pane, event)
    }

    /// Makes the rows of a window. Events before its start have left already.
    /// An error ends the run, so no live input may cause one.
    fn rows(&self, held: &mut Self::Held, carry: &mut Self::Carry, closing: Closing) -> Result<Rows>;

    /// Adds to the snapshot the meters, changes and alerts that the carry shows, now that it has the window's rows.
    fn review(&self, _group: &Text, _: &mut Self::Carry, _: Window, _: &mut Snapshot) {}

    /// Asked before the window's events leave.
    fn standing(held: &Self::Held, row: Row, Closing { window, next_start, .. }: Closing) -> Standing {
        let stays = |next_start| *row.time() >= next_start || held.has_a_later_twin(row.id(), window.index);
        if next_start.is_some_and(stays) { Standing::Open } else { Standing::Settled }
    }

    /// The times of the stored rows that it takes to revise history for events of these times.
    fn rows_to_revise(_events: Period) -> Option<Period> {
        None
    }

    /// Adds the rows that history must have because of events that no window has seen.
    fn revise(&self, _group: &Text, _: &Self::Held, _: &mut Self::Carry, _: Revision<Self::Body>, _: &mut Revised) {}

    /// Drops from the carry what it has of forgotten rows, and says whether there was any.
    fn forget(_carry: &mut Self::Carry, _forgotten: &Forgotten) -> bool {
        false
    }

    fn describe(&self, rows: &Rows, cluster: &Gathered) -> Description {
        items::describe(rows, cluster)
    }

    /// How far from a window's edges the input may start and end, and still span it.
    fn resolution(&self) -> Span {
        Span::ZERO
    }

    /// How long a silent group keeps its carry and its clusters' ids, if that is longer than a window.
    fn memory(&self) -> Span {
        Span::HOUR
    }

    /// Changes the labels of a window's clusters, which come largest first, so that no two are alike.
    fn tell_apart(&self, _clusters: &mut [ClusterRow]) {}

    /// What the held events cost.
    fn costs(&self) -> Costs {
        items::COSTS
    }

    /// About how much memory a carry points to.
    fn bytes_of(&self, _carry: &Self::Carry) -> usize {
        0
    }

    /// When memory is short, drops from the carry what no held event has a use for.
    fn forget_the_absent(&self, _held: &Self::Held, _carry: &mut Self::Carry) {}
}

/// An event, less its time and group.
pub trait EventBody: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Many bodies as checkpoints store them: by the columns' names, so a new column needs a default.
    type Columns: Default + Serialize + DeserializeOwned + Sync;

    /// Whether the events of one record take their date from one field, as the cells of a wide row do.
    const SHARES_A_DATE: bool = false;

    fn push_to(self, columns: &mut Self::Columns);

    fn all_of(columns: Self::Columns) -> impl Iterator<Item = Self>;

    /// About how much memory it points to, so that the sorter knows when to spill.
    fn heap_bytes(&self) -> usize;

    /// Sends for what admitting it will read, which another core has written.
    fn prefetch(&self) {}

    /// The meter or ticker that it is a reading of.
    fn entity(&self) -> Option<&Text> {
        None
    }

    /// The id of a post or record, if it came with one or has been admitted.
    fn id(&self) -> Option<&Text> {
        None
    }

    fn kept(&self) -> &Kept;

    fn text(&self) -> Option<&str> {
        None
    }

    /// Itself, if it is a post or record.
    fn as_item(&self) -> Option<&Item> {
        None
    }

    fn is_forgotten(&self, time: Time, zone: &TimeZone, forgotten: &Forgotten) -> bool {
        let has_its_day = |entity: &Text| forgotten.has_day(entity, time.date(zone));
        !forgotten.is_empty()
            && (self.id().is_some_and(|id| forgotten.has(id)) || self.entity().is_some_and(has_its_day))
    }

    /// The body in a line, for `check` to show.
    fn outline(&self) -> String;
}

/// A message that gave no event.
#[derive(Clone, Copy)]
pub enum Notice<'a> {
    Record(&'a Record<'a>),
    Tombstone { key: &'a [u8] },
}

pub type Events<Body> = Vec<Result<Event<Body>, Reject>>;

/// Each role, such as `time`, with the fields that have it.
pub type Roles = Vec<(&'static str, String)>;

fn opener(settings: &Settings, subject: Option<Subject>) -> Result<Arc<Opener>> {
    let layouts = Layouts::new(settings.kind, &settings.layouts, settings.layout.as_deref())?;
    Ok(Opener::new(layouts, settings.records_at.clone(), settings.filter.clone(), subject).into())
}

/// Has `decode` read each record of a message. One that fails in a list costs only itself.
#[inline]
fn each_record<Body>(
    opener: &Opener,
    message: &Record,
    events: &mut Events<Body>,
    mut decode: impl FnMut(&Record, &mut Events<Body>) -> Result<(), Reject>,
) -> Result<(), Reject> {
    opener.open(message, &mut |part| {
        let (decoded, is_alone) = match part {
            Ok(Opened::Record(record)) => (decode(record, events), record.envelope.is_none()),
            Ok(Opened::Notice(..) | Opened::Unwanted(_)) => return Ok(()),
            Err(reject) => (Err(reject), false),
        };
        match decoded {
            Err(reject) if !is_alone && reject.reason != RejectReason::TooLarge => events.push(Err(reject)),
            other => return other,
        }
        Ok(())
    })
}

#[derive(Clone, Debug)]
pub struct Event<Body> {
    pub time: Time,
    pub group: Option<Text>,
    pub body: Body,
}

/// How a kind's windows are analysed.
pub struct Method {
    pub fits: Fits,
    pub clusterer: Box<dyn Clusterer>,
}

impl Method {
    /// From a kind's own rounds and method, unless the settings name others.
    fn new(settings: &Settings, rounds: &[Round], method: MethodName) -> Result<Self> {
        Ok(Self {
            fits: settings.fits.or_rounds(rounds),
            clusterer: settings.cluster.clusterer(method, Scope::default())?,
        })
    }
}

/// Work that is written once for all kinds.
pub trait KindJob {
    type Output;

    fn run<K: Kind>(self, kind: K) -> Self::Output;
}

/// Builds the kind and hands it to `job`. This is the one place that matches on the kind.
pub fn with_kind<J: KindJob>(settings: &Settings, job: J) -> Result<J::Output> {
    settings.refuse_unusable_meaning()?;
    Ok(match settings.kind {
        KindName::Posts => job.run(posts::Posts::new(settings)?),
        KindName::Meters => job.run(meters::Meters::new(settings)?),
        KindName::Prices => job.run(prices::Prices::new(settings)?),
        KindName::Records => job.run(records::Records::new(settings)?),
    })
}
