//! From a record's numbers to readings, each with its unit and its place in time.

use jiff::civil::{Date, DateTime};
use jiff::tz::AmbiguousOffset;

use super::Meters;
use crate::kinds::series::{
    self, Attributes, Form, Manner, Moment, Naming, Number, Plan, Reading, SeriesOf, Slot, says_export, unit_in,
};
use crate::kinds::{Event, Events, Roles};
use crate::model::{Names, Reject, RejectReason, Span, StatedUnit, Time, Value};
use crate::record::layout::Edge;
use crate::record::{Presence, Record, Stamp};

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
pub const NAMING: Naming = Naming { entities: USUAL_IDS, values: USUAL_VALUES, series: SeriesOf::Meter };
static VALUES: Names = Names::new(USUAL_VALUES);

pub fn presence(fields: &Value) -> Presence {
    series::presence(fields, &VALUES, |name| unit_in(name).is_some())
}

#[derive(Default)]
pub struct Scratch {
    pub shared: series::Scratch,
    units: Units,
    /// The last text in each column of types, and whether it says export.
    last_types: [(String, bool); 8],
}

/// The last texts that were searched for a unit, and what they say: of a unit's field, and of each column of types.
#[derive(Default)]
struct Units((String, Option<StatedUnit>), [(String, Option<StatedUnit>); 8]);

#[inline]
fn remembered(
    last: &mut (String, Option<StatedUnit>),
    text: &str,
    find: fn(&str) -> Option<StatedUnit>,
) -> Option<StatedUnit> {
    if last.0 != text {
        *last = (text.to_owned(), find(text));
    }
    last.1
}

impl Meters {
    pub fn read(&self, record: &Record, scratch: &mut Scratch, events: &mut Events<Reading>) -> Result<(), Reject> {
        let (Scratch { shared, units, last_types }, settings) = (scratch, &self.settings);
        let is_cumulative =
            settings.cumulative.or_else(|| record.hint(|layout| layout.meters.cumulative)) == Some(true);
        let manner = Manner {
            is_export: self.is_export(record, self.columns.plan(record, shared), last_types),
            needs_all_parts: is_cumulative,
        };
        let (stated_edge, mut group, mut last_unit) = (self.columns.stated_edge(record), None, None::<(_, StatedUnit)>);
        self.columns.read((record, manner), shared, events, |number| {
            // The columns of a wide row mostly say the same of their unit.
            let says = (number.unit, number.measure.says_power);
            let known = last_unit.filter(|(said, _)| *said == says).map(|(_, stated)| Ok(stated));
            let (_, stated) = *last_unit.insert((says, known.unwrap_or_else(|| self.unit(record, &number, units))?));
            if stated.is_load && is_cumulative {
                let detail =
                    format!("a register counts an amount, and {stated} is a rate; set meters.unit on another output");
                return Err(Reject::new(RejectReason::BadValue, detail));
            }
            let looks_back = match number.moment {
                Moment::At(_, edge) => stated_edge.or(edge) == Some(Edge::End),
                Moment::In(..) => is_cumulative || settings.looks_back(),
            };
            let (stamp, again_after_minutes, seconds) = match number.moment {
                Moment::At(Stamp::Instant(time), _) => (time, 0, 0),
                Moment::At(Stamp::Local(local), _) => {
                    self.resolve(local, looks_back).map(|(time, again)| (time, again, 0))?
                }
                Moment::In(date, slot) => match self.start_of(date, slot) {
                    // A table has a cell for the hour that the clocks skip, or that they repeat only once a year.
                    Err(_) if number.value == 0.0 => return Ok(None),
                    start => {
                        let minutes = slot.minutes.end - slot.minutes.start;
                        (start? + Span::MINUTE * if looks_back { minutes } else { 0 }, 0, 60 * minutes as u32)
                    }
                },
            };
            let form = match is_cumulative {
                true if manner.is_export || number.measure.parts.iter().any(|part| part.is_export) => Form::NetRegister,
                true if !settings.is_cumulative() => Form::Register,
                false if looks_back && !settings.looks_back() => Form::Ending,
                _ => Form::AsSet,
            };
            let may_hold = stated.is_load && seconds == 0 && !looks_back && settings.interval.is_none();
            let is_held =
                may_hold && settings.on_change.or_else(|| record.hint(|layout| layout.meters.on_change)) == Some(true);
            let seconds = if is_held { Attributes::UNTIL_THE_NEXT } else { seconds };
            let (is_power, unit, source) = (stated.is_load, stated.unit, number.source);
            Ok(Some(Event {
                // So midnight's reading is in the day that it ends.
                time: if looks_back { stamp - LOOKING_BACK } else { stamp },
                group: group.get_or_insert_with(|| self.columns.fields.group(record)).clone(),
                body: Reading {
                    value: stated.converted(number.value),
                    attributes: Attributes { source, is_power, unit, seconds, again_after_minutes, form },
                },
            }))
        })
    }

    /// By the layout, or else by a column of types. Where the settings sort the rows by the same field, they have dealt
    /// with the export.
    #[inline]
    fn is_export(&self, record: &Record, plan: &Plan, last_types: &mut [(String, bool)]) -> bool {
        let is_set = |path: &str| self.sorted_by.iter().any(|field| Value::same_name(field, path));
        if let Some(export) = record.hint(|layout| Some(&layout.meters.export).filter(|it| it.paths().next().is_some()))
        {
            return export.picks(|path| record.at(path)) && !export.paths().any(is_set);
        }
        plan.type_columns.iter().zip(last_types).any(|(&at, last)| {
            let (name, value) = &record.fields.entries()[at];
            let text = value.as_str().unwrap_or_default();
            if last.0 != text {
                *last = (text.to_owned(), says_export(text));
            }
            last.1 && !is_set(name)
        })
    }

    pub fn roles_of(&self, record: &Record) -> Roles {
        let (mut roles, mut units) = (self.columns.roles(record), Units::default());
        let (mut found, mut scratch) = (None, series::Scratch::default());
        self.columns.plan(record, &mut scratch);
        let _ = self.columns.read((record, Manner::default()), &mut scratch, &mut Vec::new(), |number| {
            let edge =
                if let Moment::At(_, edge) = number.moment { self.columns.stated_edge(record).or(edge) } else { None };
            found = found.or(self.unit(record, &number, &mut units).ok().map(|unit| (unit, edge)));
            Ok(None)
        });
        roles.extend(found.map(|(unit, _)| ("unit", as_shown(unit))));
        roles.extend(found.map(|(_, edge)| ("stamp", format!("the {} of its interval", edge.unwrap_or(Edge::Start)))));
        roles
    }

    fn start_of(&self, date: Date, Slot { minutes, is_elapsed }: &Slot) -> Result<Time, Reject> {
        if *is_elapsed {
            let start = Time::start_of(date, &self.zone) + Span::MINUTE * minutes.start;
            let beyond = || Reject::new(RejectReason::BadTime, format!("{date} is not that long in the timezone"));
            return Some(start).filter(|start| start.date(&self.zone) == date).ok_or_else(beyond);
        }
        let start = DateTime::from(date).saturating_add(jiff::SignedDuration::from_mins(minutes.start));
        Ok(self.resolve(start, false)?.0)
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

    #[inline]
    fn unit(
        &self,
        record: &Record,
        Number { plan, measure, unit, .. }: &Number,
        Units(own, types): &mut Units,
    ) -> Result<StatedUnit, Reject> {
        let has_no_other =
            plan.unit_column.is_none() && record.envelope.is_none() && self.unit_field.pick(record).is_none();
        if let Some(stated) = self.settings.unit.or(*unit).filter(|_| has_no_other) {
            return Ok(stated);
        }
        let column = |at: usize| &record.fields.entries()[at].1;
        let around = || record.levels().skip(1).find_map(|level| level.described("unit").or(level.described("units")));
        let cell = self
            .unit_field
            .pick(record)
            .and_then(|pick| pick.one(record))
            .or(plan.unit_column.map(column))
            .or_else(around);
        let cell = cell.and_then(Value::as_str).map(str::trim).filter(|cell| !cell.is_empty());
        let of_cell =
            cell.and_then(|cell| remembered(own, cell, |cell| StatedUnit::named(cell).or_else(|| among_words(cell))));
        let stated = match (self.settings.unit, of_cell) {
            // The setting may say that a file's kWh are really kW, but it turns no gas into electricity.
            (Some(set), Some(own)) if set.unit != own.unit => Some(own),
            (set, own) => set.or(own).or(*unit),
        };
        let of_type = |(&at, last): (&usize, _)| remembered(last, column(at).as_str()?, among_words);
        let implied = || {
            let stated = plan
                .type_columns
                .iter()
                .zip(types)
                .find_map(of_type)
                .or_else(|| record.hint(|layout| layout.meters.unit));
            stated.or(measure.says_power.then_some(StatedUnit::KW))
        };
        match (stated.or_else(implied), cell) {
            (Some(stated), _) => Ok(stated),
            (None, None) => {
                let news = "the input names no unit; took kWh; if that is wrong, set meters.unit on another output";
                self.told_of_unit.call_once(|| tracing::info!("{news}"));
                Ok(StatedUnit::KWH)
            }
            (None, Some(cell)) => cell.parse().map_err(|why| {
                let fix = "leave such rows out with source.filter, or say what they are in with meters.unit on another output";
                Reject::new(RejectReason::BadValue, format!("the unit {why}; {fix}"))
            }),
        }
    }
}

/// `check` shows each reading in the unit of the tables.
fn as_shown(stated: StatedUnit) -> String {
    let kept = if stated.is_load { stated.unit.of_load() } else { stated.unit.to_string() };
    if stated.converted(1.0) == 1.0 { kept } else { format!("{stated}, shown in {kept}") }
}

/// The unit in a text such as `Active Import (kW)`. A lone letter is one only in brackets, since a
/// meter may be of type W.
fn among_words(text: &str) -> Option<StatedUnit> {
    let is_a_letter = |unit: &StatedUnit| unit.to_string().len() == 1 && !text.contains(['(', '[']);
    // A price for each kWh is no energy.
    unit_in(text).filter(|unit| !is_a_letter(unit) && !text.to_lowercase().contains("/kw"))
}
