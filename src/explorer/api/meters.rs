//! Answers about meters.

use fitstream_core::model::{KindName, Span};
use fitstream_core::tables::{ChangeRow, MeterRow};
use fitstream_io::error::{Error, Result};
use itertools::Itertools;
use serde_json::{Value, json};

use super::joined;
use super::question::{Question, needed};
use crate::archive::{Archive, Fleet, Meter, MeterUse, Scope, UnitUsage, Usage};

/// Meters are ranked and judged by the end of a period, as `meters` has it. An hour allows for a change of the clocks.
const LATELY: Span = Span::from_micros(28 * Span::DAY.micros() - Span::HOUR.micros());
const METERS_NAMED: usize = 8;

fn scope_of_meters(archive: &Archive, asked: &Question) -> Result<Scope> {
    match archive.kind() {
        KindName::Meters => asked.scope(archive),
        kind => Err(Error::Usage(format!("this output has {kind}, not meters"))),
    }
}

fn has_in_its_name(asked: &Question) -> impl Fn(&str) -> bool {
    let words = asked.words.iter().flat_map(|words| words.split_whitespace()).map(str::to_lowercase).collect_vec();
    move |name| words.iter().all(|word| name.to_lowercase().contains(word))
}

fn described(changes: Vec<&ChangeRow>) -> Value {
    changes.into_iter().map(|change| joined(change, json!({ "what": change.what() }))).collect()
}

pub fn fleet(archive: &Archive, asked: &Question) -> Result<Value> {
    let scope = scope_of_meters(archive, asked)?;
    let end = scope.to.into_iter().chain(archive.extent()?.map(|all| all.end)).min();
    let lately = Scope { from: scope.from.max(end.map(|end| end - LATELY)), ..scope.clone() };
    let lately = lately.for_kind(KindName::Meters, &archive.zone);
    let (usage, recent) = (Usage::by_day(archive, &scope)?, Usage::read(archive, &lately)?);
    let (fleet, nothing, top) = (Fleet::read(archive, &scope)?, UnitUsage::default(), asked.top()?);
    let unit = |(unit, UnitUsage { all, days, .. }): (_, &UnitUsage)| {
        let recent = recent.of(unit).unwrap_or(&nothing);
        let (doubted, believed): (Vec<&MeterUse>, Vec<_>) =
            recent.ranked(|used| used.avoidable).into_iter().partition(|it| it.implausible || recent.is_silent(it));
        let figures = json!({
            "unit": unit,
            "unit_of_load": unit.of_load(),
            "meter_count": recent.meters().len(),
            "days": days,
            "wasteful": believed.iter().filter(|it| it.used.avoidable > 0.0).take(top).collect_vec(),
            "doubted_count": doubted.len(),
            "doubted": doubted.iter().take(top).collect_vec(),
        });
        joined(joined(all, json!(fleet.prices(unit))), figures)
    };
    let to_mend = fleet.to_mend().filter(|change| recent.bears_out(change)).collect_vec();
    Ok(json!({
        "units": Value::from_iter(usage.units().into_iter().map(unit)),
        "open": fleet.opening_hours().map(|(hours, _)| hours),
        "lately_from": lately.from,
        "to_mend_count": to_mend.len(),
        "to_mend": described(asked.page(to_mend)?),
        "expired_before": archive.rows_expired_before(&scope)?,
    }))
}

pub fn changes(archive: &Archive, asked: &Question) -> Result<Value> {
    let scope = scope_of_meters(archive, asked)?;
    let (fleet, is_named) = (Fleet::read(archive, &scope)?, has_in_its_name(asked));
    let end = scope.ends().last.min(archive.newest.window_end);
    // Nothing ends the change of a meter that has stopped reporting.
    let is_unseen = |it: &ChangeRow| it.ended.is_none() && it.last_window + LATELY < end;
    let is_wanted = |it: &&ChangeRow| (!asked.lasting || (fleet.lasts(it) && !is_unseen(it))) && is_named(it.subject());
    let changes = fleet.changes.iter().filter(is_wanted).sorted_by_key(|it| is_unseen(it)).collect_vec();
    Ok(json!({ "count": changes.len(), "changes": described(asked.page(changes)?) }))
}

fn as_they_stand(archive: &Archive, asked: &Question) -> Result<Fleet> {
    Fleet::read(archive, &Scope { from: None, to: None, ..scope_of_meters(archive, asked)? })
}

pub fn segments(archive: &Archive, asked: &Question) -> Result<Value> {
    let fleet = as_they_stand(archive, asked)?;
    let segments = fleet.segments();
    let (count, shown) = (segments.len(), asked.page(segments)?);
    let shown = shown.into_iter().map(|mut segment| {
        let count = json!({ "meter_count": segment.meters.len() });
        segment.meters.truncate(METERS_NAMED);
        joined(segment, count)
    });
    Ok(json!({ "count": count, "segments": Value::from_iter(shown) }))
}

pub fn meters(archive: &Archive, asked: &Question) -> Result<Value> {
    let (fleet, is_named) = (as_they_stand(archive, asked)?, has_in_its_name(asked));
    let in_segment = |it: &MeterRow| asked.segment.is_none() || it.segment_id == asked.segment;
    let mut meters = fleet.meters.iter().filter(|it| in_segment(it) && is_named(&it.entity)).collect_vec();
    asked.sort.sort(&mut meters, asked.reverse);
    let rises = fleet.to_mend().counts_by(|it| (&it.group_key, it.entity.as_ref()));
    let row = |it: &MeterRow| {
        let rises = rises.get(&(&it.group_key, Some(&it.entity))).unwrap_or(&0);
        let row = MeterRow { segment_weekday: None, segment_weekend: None, ..it.clone() };
        joined(row, json!({ "unit_of_load": it.unit.of_load(), "lasting_rises": rises }))
    };
    Ok(json!({ "count": meters.len(), "meters": Value::from_iter(asked.page(meters)?.into_iter().map(row)) }))
}

pub fn meter(archive: &Archive, asked: &Question) -> Result<Value> {
    let meter = Meter::read(archive, needed("meter", asked.meter.as_deref())?, &scope_of_meters(archive, asked)?)?;
    let loads = meter.days.iter().map(|(date, day)| (date.to_string(), Value::from_iter(Meter::loads(day))));
    let unusual = meter.unusual_days().into_iter();
    let more = json!({
        "unit_of_load": meter.unit.of_load(),
        "loads": Value::from_iter(loads),
        "changes": described(meter.fleet.changes.iter().collect()),
        "unusual": Value::from_iter(unusual.map(|it| json!({ "date": it.local_date, "total": it.total, "expected": it.expected }))),
        "days_in_another_unit": meter.days_left_out,
    });
    Ok(joined(meter.facts(&archive.zone), more))
}
