//! Answers about stories, topics, rows and alerts.

use fitstream_core::model::Time;
use fitstream_io::error::Result;
use serde_json::{Value, json};

use super::joined;
use super::question::{Question, needed, refused};
use crate::archive::{AlertsAbout, Archive, Field, Findings, Level, Query, Scope, Subject};

/// Two cores search so many posts in about a tenth of a second.
const ROWS_OF_A_QUICK_SEARCH: usize = 400_000;

pub fn timeline(archive: &Archive, asked: &Question) -> Result<Value> {
    let (scope, subject, without) = (asked.scope_of_rows(archive)?, asked.subject(archive)?, &asked.without()?);
    let (counts, Some(bars)) = archive.counts_in_bars(&scope)? else {
        return Ok(json!({ "edges": [], "counts": [], "alerts": [] }));
    };
    let alerts = archive.latest_alerts(&scope, AlertsAbout { subject, meter: None, without }, 0)?.times;
    // A window's end is the first moment that it lacks.
    let alerts = bars.sums(alerts.into_iter().map(|end| (Time::from_micros(end.micros() - 1), 1)));
    Ok(json!({ "counts": counts.in_bars(subject, &bars), "alerts": alerts, "edges": bars.edges }))
}

fn ranking(archive: &Archive, asked: &Question, level: Level) -> Result<Value> {
    let (scope, field) =
        (asked.scope_of_rows(archive)?, Field { level, within: asked.subject(archive)?, without: &asked.without()? });
    let expired = json!({ "expired_before": archive.rows_expired_before(&scope)? });
    Ok(joined(archive.ranking(&scope, field, asked.top()?)?, expired))
}

pub fn stories(archive: &Archive, asked: &Question) -> Result<Value> {
    ranking(archive, asked, Level::Stories)
}

pub fn topics(archive: &Archive, asked: &Question) -> Result<Value> {
    ranking(archive, asked, Level::Topics)
}

fn with_its_period(life: impl serde::Serialize, Scope { from, to, .. }: Scope) -> Value {
    joined(life, json!({ "from": from, "to": to }))
}

pub fn story(archive: &Archive, asked: &Question) -> Result<Value> {
    let id = needed("story", asked.story)?;
    let story = archive.story(id)?.ok_or_else(|| refused("story", format_args!("this output has no story {id}")))?;
    Ok(with_its_period(&story, archive.scope_of_windows(story.first_window, story.last_window)?))
}

pub fn topic(archive: &Archive, asked: &Question) -> Result<Value> {
    let topic = archive.topic(needed("cluster", asked.cluster)?)?;
    Ok(with_its_period(&topic, archive.scope_of_windows(topic.first_window, topic.last_window)?))
}

pub fn rows(archive: &Archive, asked: &Question) -> Result<Value> {
    Ok(json!(archive.listing(&asked.scope_of_rows(archive)?, asked.subject(archive)?, asked.order, asked.top()?)?))
}

pub fn alerts(archive: &Archive, asked: &Question) -> Result<Value> {
    let about =
        AlertsAbout { subject: asked.subject(archive)?, meter: asked.meter.as_deref(), without: &asked.without()? };
    let alerts = archive.latest_alerts(&asked.scope(archive)?, about, asked.top()?)?;
    let latest = alerts.latest.iter().map(|alert| joined(alert, json!({ "quote": alert.quote() })));
    Ok(json!({ "count": alerts.times.len(), "alerts": Value::from_iter(latest) }))
}

pub fn search(archive: &Archive, asked: &Question) -> Result<Value> {
    let (query, scope) = (Query::new(needed("words", asked.words.as_deref())?)?, asked.scope_of_rows(archive)?);
    let start = asked.quick.then(|| archive.start_of_the_latest(ROWS_OF_A_QUICK_SEARCH, &scope)).transpose()?.flatten();
    let findings = Findings::by_words(archive, &query, &Scope { from: start.or(scope.from), ..scope }, asked.top()?)?;
    Ok(joined(findings, json!({ "searched_from": start })))
}

pub fn compare(archive: &Archive, asked: &Question) -> Result<Value> {
    let (scope, before) = (asked.scope_of_rows(archive)?, asked.scope_before(archive)?);
    let field = Field { level: Level::Stories, within: Subject::All, without: &asked.without()? };
    let expired = archive.rows_expired_before(&scope)?.or(archive.rows_expired_before(&before)?);
    let times = json!({ "before_from": before.from, "before_to": before.to, "expired_before": expired });
    Ok(joined(archive.compare(&scope, &before, field, asked.top()?)?, times))
}
