//! What the output has, and how its run is doing. Every open page asks for it again and again.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::response::Response;
use fitstream_core::model::wording::Nouns;
use fitstream_core::model::{Outcome, Period, Time};
use fitstream_core::pool::lock;
use fitstream_core::tables::{HistoryRow, WindowRow};
use fitstream_io::error::{Result, reading_afresh};
use fitstream_io::runtime::wall_clock;
use fitstream_io::store::Store;
use fitstream_io::tables::Catalogue;
use jiff::ToSpan;
use jiff::civil::Date;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::{Explorer, Refusal, as_json, joined};
use crate::archive::{Archive, Intake, Rejects};
use crate::metrics::Observed;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const COUNT_EVERY: Duration = Duration::from_secs(3);
/// A look that is slow, as on S3 or after a flood of rejects, is followed by a pause so many times as long.
const PAUSE_FOR_A_LOOK: u32 = 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const GROUPS_NAMED: usize = 1000;

/// All viewers share one look at the store.
#[derive(Default)]
struct Sighting(Mutex<Option<(Instant, Value)>>);

impl Sighting {
    fn at_most_every(&self, pause: Duration, look: impl FnMut() -> Result<Value>) -> Result<Value> {
        let (mut last, started) = (lock(&self.0), Instant::now());
        if let Some((_, seen)) = last.as_ref().filter(|(due, _)| started < *due) {
            return Ok(seen.clone());
        }
        let seen = reading_afresh(look)?;
        let due = Instant::now() + (started.elapsed() * PAUSE_FOR_A_LOOK).clamp(pause, LONGEST_PAUSE);
        Ok(last.insert((due, seen)).1.clone())
    }
}

pub struct Watch {
    run: Option<Arc<Observed>>,
    output: Sighting,
    intake: Sighting,
}

impl Watch {
    pub fn new(run: Option<Arc<Observed>>) -> Self {
        Self { run, output: Sighting::default(), intake: Sighting::default() }
    }
}

pub async fn status(State(explorer): State<Arc<Explorer>>) -> Result<Response, Refusal> {
    let own = explorer.clone();
    let look = move || {
        let (Watch { run, output, intake }, store) = (&own.watch, own.history.store());
        let output = output.at_most_every(LOOK_EVERY, || own.archive()?.as_ref().map_or(Ok(Value::Null), of_output))?;
        let intake = intake.at_most_every(COUNT_EVERY, || of_intake(store))?;
        Ok(as_json(
            &json!({ "now": wall_clock(), "output": output, "intake": intake, "run": run.as_deref().map(of_run) }),
        ))
    };
    explorer.watcher.run(look).await.ok_or_else(Refusal::of_a_fault)?
}

/// With an example of each reason. An example may quote a record, so it is never kept.
pub async fn rejects(State(explorer): State<Arc<Explorer>>) -> Result<Response, Refusal> {
    let catalogue = Catalogue::without_windows(explorer.history.store());
    let read = move || {
        let since = first_recent_day(&catalogue)?;
        Ok(as_json(&json!({ "since": since, "rejects": Rejects::since(since, &catalogue)? })))
    };
    Ok(explorer.questions.run(move || reading_afresh(&read)).await.ok_or_else(Refusal::of_a_fault)??)
}

fn fingerprint(of: impl std::fmt::Debug) -> String {
    format!("{:016x}", xxh3_64(format!("{of:?}").as_bytes()))
}

fn of_output(archive: &Archive) -> Result<Value> {
    let WindowRow { window_start, window_end, kind, timezone, .. } = &archive.newest;
    let (Nouns { row, cluster, .. }, extent, groups) = (Nouns::of(*kind), archive.extent()?, archive.groups()?);
    // Without history, its files are made up anew each time, under other names.
    let files = || Ok((archive.files::<WindowRow>(Period::ALWAYS)?, archive.files::<HistoryRow>(Period::ALWAYS)?));
    let files: Result<_> = archive.has_history.then(files).transpose();
    let place = archive.store.to_string();
    Ok(json!({
        "id": fingerprint(std::path::absolute(&place).ok().filter(|it| it.exists()).unwrap_or(place.into())),
        "version": fingerprint((window_end, files?)),
        "kind": kind,
        "timezone": timezone,
        "nouns": { "row": row, "cluster": cluster },
        "from": extent.as_ref().map(|all| all.start),
        "to": extent.as_ref().map(|all| all.end),
        "window_start": extent.and(Some(window_start)).filter(|&&start| start != Time::EPOCH),
        "window_end": window_end,
        "group_count": groups.len(),
        "groups": groups[..groups.len().min(GROUPS_NAMED)],
    }))
}

/// The day before the last commit, so that the counts cover a whole day at least.
fn first_recent_day(catalogue: &Catalogue) -> Result<Date> {
    Ok(catalogue.day_of_the_last_commit()?.unwrap_or_default().saturating_sub(1.day()))
}

fn of_intake(store: &Store) -> Result<Value> {
    let catalogue = Catalogue::without_windows(store);
    let since = first_recent_day(&catalogue)?;
    let Intake { events, lost, last_commit } = Intake::read(&catalogue, Some(since))?;
    let outcomes = Outcome::ALL.iter().map(|&outcome| (outcome.as_str(), events[outcome]));
    let rejects = Rejects::since(since, &catalogue)?.into_iter().map(|(reason, it)| (reason.as_str(), it.events));
    let more =
        json!({ "since": since, "last_commit": last_commit, "lost": lost, "rejects": Value::from_iter(rejects) });
    Ok(joined(Value::from_iter(outcomes), more))
}

fn of_run(run: &Observed) -> Value {
    let (trouble, figures) = (run.trouble(), run.stats.figures());
    json!({
        "trouble": trouble,
        "is_standing_by": figures.streams.is_empty(),
        "lag": figures.partitions.values().filter_map(|partition| partition.lag).reduce(|a, b| a + b),
        "records_read": figures.records,
        "alerts_waiting": figures.alerts_waiting.values().sum::<usize>(),
    })
}
