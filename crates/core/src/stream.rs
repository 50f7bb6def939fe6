//! The library's face: rows as JSON in, snapshots out, for any kind.

use std::sync::Arc;

use jiff::Timestamp;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::engine::{Budget, Engine, EngineSettings, Progress};
use crate::error::Result;
use crate::kinds::{Events, Kind, KindJob, Run, with_kind};
use crate::model::{ByteSize, Reject, RejectReason, StreamId, Time, Value};
use crate::record::Record;
use crate::settings::Settings;
use crate::tables::Snapshot;
use crate::window::{ClosedBy, Shape, Watermark};

/// Decoded rows are larger than held ones, so only so many are decoded ahead.
const ROWS_DECODED_AT_ONCE: usize = 16_384;
/// The years 1000 to about 9500: past the windows of any event, and short of where the calendar ends.
const WATERMARKS: std::ops::RangeInclusive<Time> =
    Time::from_micros(-30_610_224_000_000_000)..=Time::from_micros(237_000_000_000_000_000);
const NO_LIMIT: ByteSize = ByteSize(usize::MAX / 8);

/// Clusters all `rows` as one window, whatever `window.size` says. Without a usable row, the snapshot is empty.
pub fn cluster(settings: &Settings, rows: &[Json]) -> Result<(Snapshot, Vec<Rejected>)> {
    let settings = &Settings { from_files: true, ..settings.clone() };
    let mut stream = with_kind(settings, Start { settings, run: Run::Bounded })??;
    let rejected = stream.push(rows);
    Ok((stream.finish()?.pop().unwrap_or_default(), rejected))
}

/// A row that is in no window, or one reading of a row that has several.
#[derive(Clone, Debug, PartialEq)]
pub struct Rejected {
    /// Its place among the rows that were given together.
    pub row: usize,
    /// The cause and the fix.
    pub reject: Reject,
}

/// Sliding windows over rows that keep coming. It has no clock: the caller says how far time has come.
pub struct Stream(Box<dyn OfAnyKind>);

impl Stream {
    /// Fails if a setting cannot be used.
    pub fn new(settings: &Settings) -> Result<Self> {
        with_kind(settings, Start { settings, run: Run::Live })?
    }

    /// Takes rows in any order, each a JSON object, and returns those that it cannot use.
    #[must_use = "rows that were rejected are in no window"]
    pub fn push(&mut self, rows: &[Json]) -> Vec<Rejected> {
        self.0.push(rows)
    }

    /// Closes the windows that end at or before `watermark`, oldest first. Rows that only those hold are late from now on.
    pub fn advance(&mut self, watermark: Timestamp) -> Result<Vec<Snapshot>> {
        let time = Time::from(watermark).clamp(*WATERMARKS.start(), *WATERMARKS.end());
        self.0.close(Some(Watermark { time, cause: ClosedBy::Watermark }))
    }

    /// Closes the windows up to the first that holds the newest row.
    pub fn finish(mut self) -> Result<Vec<Snapshot>> {
        self.0.close(None)
    }
}

trait OfAnyKind: Send {
    fn push(&mut self, rows: &[Json]) -> Vec<Rejected>;
    /// Without a watermark, the input has ended.
    fn close(&mut self, watermark: Option<Watermark>) -> Result<Vec<Snapshot>>;
}

struct Start<'a> {
    settings: &'a Settings,
    run: Run,
}

impl KindJob for Start<'_> {
    type Output = Result<Stream>;

    fn run<K: Kind>(self, kind: K) -> Result<Stream> {
        let (Self { settings, run }, kind) = (self, Arc::new(kind));
        let settings = EngineSettings {
            kind: settings.kind,
            shape: if run == Run::Live { settings.window.shape(K::WINDOW)? } else { Shape::All },
            zone: settings.timezone.clone(),
            run,
            window: settings.window.clone(),
            budget: Arc::new(Budget::new(settings.window.max_memory.unwrap_or(NO_LIMIT))),
            makes_reports: false,
            ungrouped: "".into(),
            timings: Arc::new(()),
            capture: None,
        };
        let engine = Engine::new(kind.clone(), settings, Progress::new(StreamId::default()));
        let scratches = std::iter::repeat_with(Default::default).take(rayon::current_num_threads()).collect();
        Ok(Stream(Box::new(OfKind { kind, engine, scratches })))
    }
}

struct OfKind<K: Kind> {
    kind: Arc<K>,
    engine: Engine<K>,
    scratches: Vec<K::Scratch>,
}

fn decode<K: Kind>(kind: &K, row: &Json, scratch: &mut K::Scratch) -> Events<K::Body> {
    let (mut events, fields) = (Events::new(), Value::deserialize(row).ok().filter(|_| row.is_object()));
    let fields = fields.ok_or_else(|| Reject::new(RejectReason::Malformed, "JSON, but not an object with fields"));
    match fields.and_then(|fields| kind.decode(&Record::lone(&fields), scratch, &mut events)) {
        Ok(()) => events,
        Err(reject) => vec![Err(reject)],
    }
}

impl<K: Kind> OfAnyKind for OfKind<K> {
    fn push(&mut self, rows: &[Json]) -> Vec<Rejected> {
        let (Self { kind, engine, scratches }, mut rejected) = (self, Vec::new());
        for (first, rows) in (0..).step_by(ROWS_DECODED_AT_ONCE).zip(rows.chunks(ROWS_DECODED_AT_ONCE)) {
            let parts = rows.par_chunks(rows.len().div_ceil(scratches.len())).zip(&mut *scratches);
            let decoded: Vec<Vec<_>> =
                parts.map(|(rows, scratch)| rows.iter().map(|row| decode(&**kind, row, scratch)).collect()).collect();
            for (row, events) in (first..).zip(decoded.into_iter().flatten()) {
                let admitted = events.into_iter().map(|event| {
                    let event = event?;
                    engine.check_time(event.time).and_then(|()| engine.check_place(&event))?;
                    let over = |limit| Reject::new(RejectReason::OverLimit, format_args!("{limit} is exceeded"));
                    engine.admit(event).map_err(over)
                });
                rejected.extend(admitted.filter_map(Result::err).map(|reject| Rejected { row, reject }));
            }
        }
        rejected
    }

    fn close(&mut self, watermark: Option<Watermark>) -> Result<Vec<Snapshot>> {
        let mut snapshots = Vec::new();
        for watermark in watermark.map_or_else(|| self.engine.end_of_input(), |it| vec![it]) {
            while let Some(closed) = self.engine.close_next(watermark)? {
                snapshots.push(closed.snapshot);
            }
        }
        Ok(snapshots)
    }
}
