//! From a record to readings: one from a long row, or a day of them from a wide one.

use std::ops::Range;

use jiff::civil::{Date, DateTime};
use jiff::tz::{AmbiguousOffset, TimeZone};

use super::Meters;
use super::slots::{MINUTES_A_DAY, minute_of, minutes_of};
use crate::kinds::series::{self, Attributes, Layout, Naming, Reading, words};
use crate::kinds::{Event, Events};
use crate::model::{Reject, RejectReason, Span, StatedUnit, Text, Time, Unit, Value};
use crate::record::{Record, Stamp};
use crate::settings::Edge;

/// How far before its stamp a reading is dated if it tells of the time before.
pub const LOOKING_BACK: Span = Span::MICROSECOND;

#[rustfmt::skip]
pub const USUAL_IDS: &[&str] = &[
    "meter_id", "meter", "meter_number", "meter_name", "meter_serial", "mpan", "mprn", "nmi", "ean", "ean_code",
    "entity_id", "device_id", "device", "sensor_id", "sensor", "room_id", "room", "classroom_id", "classroom",
    "building_id", "building", "household_id", "household", "customer_id", "site_id", "site", "id", "name",
];
#[rustfmt::skip]
pub const USUAL_VALUES: &[&str] = &[
    "kwh", "value", "consumption", "usage", "energy", "reading", "meter_reading", "volume", "state", "power", "load",
    "demand", "valeur", "wert", "valor", "valore", "consumed",
];
const UNIT_COLUMNS: &[&str] = &["unit", "units", "uom", "unitofmeasure", "unitofmeasurement"];
pub const NAMING: Naming = Naming {
    entities: USUAL_IDS,
    values: USUAL_VALUES,
    marks_value: |name| unit_in(name).is_some(),
    lone_entity: Some("meter"),
};

/// The unit in a name such as `power_w` or `Consumption (kWh)`.
fn unit_in(name: &str) -> Option<StatedUnit> {
    let flows = name.split(|it: char| !it.is_alphanumeric() && it != '/').filter(|part| part.contains('/'));
    // A lone L is more often a phase than a litre.
    let plain =
        words(name).filter(|word| word != "l" || name.to_lowercase().trim_end_matches([')', ']']).ends_with('l'));
    let units = flows.filter_map(StatedUnit::named).chain(plain.filter_map(|word| StatedUnit::named(&word)));
    units.min_by_key(|stated| stated.unit != Unit::Kwh)
}

fn is_called(name: &str, usual: &[&str]) -> bool {
    usual.contains(&words(name).collect::<String>().as_str())
}

#[derive(Default)]
pub struct Scratch {
    shared: series::Scratch,
    /// The unit that the value's name implies, and the column that may state one.
    unit: Option<StatedUnit>,
    unit_column: Option<usize>,
    /// The last text of that column, and what it means.
    stated: (String, Option<StatedUnit>),
    is_logged_on_change: bool,
    /// The columns of a wide row, with the minutes of the day that each covers.
    wide: Vec<(usize, Range<i64>)>,
}

impl Meters {
    pub fn read(&self, record: &Record, scratch: &mut Scratch, events: &mut Events<Reading>) -> Result<(), Reject> {
        if self.columns.lay_out(record, &mut scratch.shared.layout) {
            let Layout { names, value, .. } = &scratch.shared.layout;
            let name = value.map(|at| &names[at]).or(self.columns.value.as_ref());
            let is_power = |name: &str| words(name).any(|word| word == "power" || word == "demand");
            scratch.unit = name.and_then(|name| unit_in(name).or(is_power(name).then_some(StatedUnit::KW)));
            scratch.unit_column = names.iter().position(|name| is_called(name, UNIT_COLUMNS));
            let says_so = || names.iter().any(|name| is_called(name, &["lastchanged"]));
            let may_be = !self.settings.looks_back() && self.settings.interval.is_none();
            scratch.is_logged_on_change = may_be && self.settings.on_change.unwrap_or_else(says_so);
            scratch.wide = if self.columns.value.is_some() { Vec::new() } else { self.wide_columns(names) };
        }
        if !scratch.wide.is_empty() {
            return self.decode_wide(record, scratch, events);
        }
        if let Some(value) = self.columns.value(record, &scratch.shared.layout)? {
            let (time, again_after_minutes) = match self.columns.stamp(record)? {
                Stamp::Instant(time) => (time, 0),
                Stamp::Local(local) => self.resolve(local, self.settings.looks_back())?,
            };
            let stated @ StatedUnit { unit, is_load: is_power, .. } = self.unit(record, scratch)?;
            let seconds = if is_power && scratch.is_logged_on_change { Attributes::UNTIL_THE_NEXT } else { 0 };
            let plain = Attributes::of(self.columns.source(record, &mut scratch.shared)?);
            let attributes = Attributes { is_power, unit, seconds, again_after_minutes, ..plain };
            let reading = Reading { value: stated.converted(value), attributes };
            events.push(Ok(self.event(self.columns.fields.group(&record.fields), time, reading)));
        }
        Ok(())
    }

    fn decode_wide(&self, record: &Record, scratch: &mut Scratch, events: &mut Events<Reading>) -> Result<(), Reject> {
        let date = match self.columns.stamp(record)? {
            // A date that was stored as a timestamp is midnight in UTC, wherever the meter is.
            Stamp::Instant(time) if time.micros() % Span::DAY.micros() == 0 => time.date(&TimeZone::UTC),
            Stamp::Instant(time) => time.date(&self.zone),
            Stamp::Local(local) => local.date(),
        };
        let (stated, source) = (self.unit(record, scratch)?, self.columns.source(record, &mut scratch.shared)?);
        let group = self.columns.fields.group(&record.fields);
        for (at, minutes) in &scratch.wide {
            let (name, cell) = &record.fields.entries()[*at];
            let event = series::number(record, cell).and_then(|value| {
                let Some(value) = value else { return Ok(None) };
                let time = match self.stamp_of_column(date, minutes) {
                    // A table has a cell for the hour that the clocks skip.
                    Err(_) if value == 0.0 => return Ok(None),
                    time => time?,
                };
                let (is_power, seconds) = (stated.is_load, 60 * (minutes.end - minutes.start) as u32);
                let attributes = Attributes { is_power, unit: stated.unit, seconds, ..Attributes::of(source.clone()) };
                Ok(Some(self.event(group.clone(), time, Reading { value: stated.converted(value), attributes })))
            });
            let placed = |reject: Reject| Reject::new(reject.reason, format_args!("column {name}: {}", reject.detail));
            events.extend(event.map_err(placed).transpose());
        }
        Ok(())
    }

    fn stamp_of_column(&self, date: Date, minutes: &Range<i64>) -> Result<Time, Reject> {
        let midnight = DateTime::from(date);
        let start = midnight.checked_add(jiff::SignedDuration::from_mins(minutes.start)).unwrap_or(midnight);
        let length = Span::MINUTE * (minutes.end - minutes.start);
        Ok(self.resolve(start, false)?.0 + if self.settings.looks_back() { length } else { Span::ZERO })
    }

    /// A reading that looks back is dated just before its stamp, so that midnight's is in the day that it ends.
    fn event(&self, group: Option<Text>, stamp: Time, body: Reading) -> Event<Reading> {
        let time = if self.settings.looks_back() { stamp - LOOKING_BACK } else { stamp };
        Event { time, group, body }
    }

    /// The first instant with this local time, and how many minutes later it comes again.
    fn resolve(&self, local: DateTime, ends_interval: bool) -> Result<(Time, u16), Reject> {
        let offsets = |local| self.zone.to_ambiguous_timestamp(local).offset();
        let is_skipped = |local| matches!(offsets(local), AmbiguousOffset::Gap { .. });
        let first = Stamp::Local(local).resolve(&self.zone);
        match offsets(local) {
            AmbiguousOffset::Unambiguous { .. } => Ok((first, 0)),
            AmbiguousOffset::Fold { before, after } => Ok((first, ((before.seconds() - after.seconds()) / 60) as u16)),
            _ if ends_interval && !local.checked_sub(Span::SECOND.duration()).is_ok_and(is_skipped) => Ok((first, 0)),
            _ => Err(Reject::new(
                RejectReason::BadTime,
                format!(
                    "the clocks skip {local}; if the meter's clock never changes, use a fixed timezone on another output"
                ),
            )),
        }
    }

    fn unit(&self, record: &Record, scratch: &mut Scratch) -> Result<StatedUnit, Reject> {
        let cell = scratch.unit_column.map(|at| &record.fields.entries()[at].1).and_then(Value::as_str);
        let cell = cell.map(str::trim).filter(|cell| !cell.is_empty());
        if let Some(cell) = cell.filter(|&cell| scratch.stated.0 != cell) {
            scratch.stated = (cell.to_owned(), StatedUnit::named(cell));
        }
        let refusal = |detail: String| Reject::new(RejectReason::BadValue, detail);
        let stated = match (self.settings.unit, cell.and(scratch.stated.1)) {
            // The setting may say that a file's kWh are really kW, but it turns no gas into electricity.
            (Some(set), Some(own)) if set.unit != own.unit => own,
            (set, own) => match set.or(own).or(scratch.unit) {
                Some(stated) => stated,
                None if cell.is_none() => {
                    let news = "the input names no unit; took kWh; if that is wrong, set meters.unit on another output";
                    self.told_of_unit.call_once(|| tracing::info!("{news}"));
                    StatedUnit::KWH
                }
                None => cell.unwrap_or_default().parse().map_err(|why| {
                    refusal(format!(
                        "the unit {why}; leave such rows out with source.filter, or say what they are in with meters.unit"
                    ))
                })?,
            },
        };
        if stated.is_load && self.settings.is_cumulative() {
            return Err(refusal(format!(
                "a register counts an amount, and {stated} is a rate; set meters.unit on another output"
            )));
        }
        Ok(stated)
    }

    /// The columns named like `00:00-00:15` or `00:00`, if there are several.
    fn wide_columns(&self, names: &[String]) -> Vec<(usize, Range<i64>)> {
        let ranges: Vec<_> = names.iter().enumerate().filter_map(|(at, name)| Some((at, minutes_of(name)?))).collect();
        if ranges.len() > 1 {
            return ranges;
        }
        let mut clocks: Vec<_> =
            names.iter().enumerate().filter_map(|(at, name)| Some((at, minute_of(name)?))).collect();
        let in_order = clocks.split_last().is_some_and(|(_, rest)| rest.is_sorted_by_key(|&(_, minute)| minute));
        if let [(_, 1..), .., (_, last @ 0)] = &mut clocks[..]
            && in_order
        {
            *last = MINUTES_A_DAY;
        }
        clocks.sort_by_key(|&(_, minute)| minute);
        let Some(length) = clocks.windows(2).map(|pair| pair[1].1 - pair[0].1).filter(|&gap| gap > 0).min() else {
            return Vec::new();
        };
        let ends = self.settings.stamp == Edge::End || clocks.last().is_some_and(|it| it.1 == MINUTES_A_DAY);
        let back = if ends || self.settings.is_cumulative() { length } else { 0 };
        clocks.into_iter().map(|(at, minute)| (at, minute - back..minute - back + length)).collect()
    }
}
