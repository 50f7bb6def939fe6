//! From a record of any shape to its numbers, each with its meter or ticker and its time.

mod hours;
mod identity;
mod measures;
mod naming;
mod plan;
mod sample;
mod timed;
mod timing;
mod vocabulary;

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::sync::{Arc, Mutex};

use foldhash::{HashMap, HashSet};
use jiff::civil::Date;

use self::hours::Hours;
use self::identity::Sources;
pub use self::identity::stem;
use self::measures::Measure;
pub use self::naming::{FILE_NAME, FOLDER_AND_NAME, Naming, SeriesOf, says_export, unit_in};
pub use self::plan::Plan;
use self::sample::Sample;
use self::timed::When;
pub use self::timed::{MINUTES_A_DAY, Slot, minute_of, minutes_of};
use self::timing::Timing;
use super::{Reading, Source};
use crate::Settings;
use crate::error::Result;
use crate::kinds::fields::{Finder, USUAL_TIMES, WrittenTime, edge_in};
use crate::kinds::{Event, Events, Fields, Roles, opener};
use crate::model::{Names, Reject, RejectReason, StatedUnit, Text, Value};
use crate::pool::lock;
use crate::record::layout::{Edge, FieldSettings};
use crate::record::{Opened, Opener, Presence, Record, Settled, Stamp, Subject};
use crate::settings::MeterSettings;

/// Messages may leave out a field now and then.
const PLANS_KEPT: usize = 8;
const MOST_NEWS: usize = 20;
/// Sums of squares of larger values could overflow.
const LARGEST_VALUE: f64 = 1e18;

#[derive(Default)]
pub struct Scratch {
    /// The one that was used last comes first.
    plans: Vec<Plan>,
    file: FileFacts,
    sources: Sources,
}

/// What has been asked of the file at hand. Each thread asks for itself, and all get the same answers.
#[derive(Default)]
struct FileFacts {
    name: Option<Text>,
    sample: OnceCell<Sample>,
    hours: OnceCell<Hours>,
    last_numbers: OnceCell<HashMap<String, i64>>,
    /// The name of the field that held the last time, and the edge that it speaks of.
    last_name: RefCell<(String, Option<Edge>)>,
}

impl FileFacts {
    fn edge_in(&self, name: &str) -> Option<Edge> {
        let mut last = self.last_name.borrow_mut();
        if last.0 != name {
            *last = (name.to_owned(), edge_in(name));
        }
        last.1
    }
}

/// One number of a record.
pub struct Number<'p> {
    pub value: f64,
    /// That which its cell or else its column states.
    pub unit: Option<StatedUnit>,
    pub plan: &'p Plan,
    pub measure: &'p Measure,
    pub source: Arc<Source>,
    pub moment: Moment<'p>,
}

#[derive(Clone, Copy)]
pub enum Moment<'p> {
    /// With the edge of its interval that the input says it is.
    At(Stamp, Option<Edge>),
    In(Date, &'p Slot),
}

/// How a kind wants one record to be read.
#[derive(Clone, Copy, Default)]
pub struct Manner {
    /// Whether the row tells of export, and so belongs to a meter of its own.
    pub is_export: bool,
    /// Whether a sum is unknown if one of its cells is empty, as that of registers is.
    pub needs_all_parts: bool,
}

pub struct Columns {
    pub opener: Arc<Opener>,
    pub fields: Fields,
    id: Finder,
    naming: &'static Naming,
    settings: FieldSettings,
    meters: Option<MeterSettings>,
    told: Mutex<HashSet<String>>,
}

impl Columns {
    pub fn new(common: &Settings, naming: &'static Naming, presence: fn(&Value) -> Presence) -> Result<Self> {
        Ok(Self {
            opener: opener(common, Some(Subject::of_numbers(&common.fields, presence, naming.entities)))?,
            fields: Fields::new(common),
            id: Finder::new("fields.id", common, |fields| &fields.id, naming.entities),
            naming,
            settings: common.fields.clone(),
            meters: (naming.series == SeriesOf::Meter).then(|| common.meters.clone()),
            told: Mutex::default(),
        })
    }

    /// The edge that the settings or the layout give all readings. A register is read at the end.
    #[inline]
    pub fn stated_edge(&self, record: &Record) -> Option<Edge> {
        let meters = self.meters.as_ref()?;
        let is_cumulative = meters.cumulative.or_else(|| record.hint(|layout| layout.meters.cumulative)) == Some(true);
        is_cumulative.then_some(Edge::End).or(meters.stamp).or_else(|| record.hint(|layout| layout.meters.stamp))
    }

    fn are_ends(&self, record: &Record) -> bool {
        self.stated_edge(record) == Some(Edge::End)
    }

    fn needs_the_edge(&self, record: &Record) -> bool {
        self.meters.is_some() && self.stated_edge(record).is_none()
    }

    /// Logs a guess, once.
    pub fn tell(&self, news: String) {
        let mut told = lock(&self.told);
        if told.len() < MOST_NEWS && !told.contains(&news) {
            tracing::info!("{news}");
            told.insert(news);
        }
    }

    /// Shows `each` the records of this one's file from its start, until the answer is `false`.
    pub fn look(&self, record: &Record, mut each: impl FnMut(&Record) -> bool) {
        record.reread(&mut |message| {
            let mut wants_more = true;
            let _ = self.opener.open(message, &mut |part| {
                if let Ok(Opened::Record(other) | Opened::Unwanted(other)) = part {
                    wants_more = wants_more && each(other);
                }
                Ok(())
            });
            wants_more
        });
    }

    /// [`Columns::read`] follows the plan that this has made last.
    #[inline]
    pub fn plan<'s>(&self, record: &Record, scratch: &'s mut Scratch) -> &'s Plan {
        self.prepare(record, scratch);
        &scratch.plans[0]
    }

    /// Brings the record's plan to the front.
    #[inline]
    fn prepare(&self, record: &Record, Scratch { plans, file, .. }: &mut Scratch) {
        if record.header.is_some()
            && record.envelope.is_none()
            && plans.first().is_some_and(|plan| plan.fits_a_row(record))
        {
            return;
        }
        let name = record.origin.map(|origin| origin.file);
        if file.name.as_deref() != name {
            *file = FileFacts { name: name.map(Text::from), ..FileFacts::default() };
            plans.retain(|plan| plan.suits_any_file);
        }
        match plans.iter().position(|plan| plan.fits(record)) {
            Some(at) => {
                plans.swap(0, at);
                plans[0].header = record.header.filter(|_| record.envelope.is_none());
            }
            None => {
                let sample = || {
                    let mut sample = Sample::default();
                    self.look(record, |other| sample.add(other));
                    sample
                };
                let plan = Plan::new(self, record, &|| name.map(|_| file.sample.get_or_init(sample)));
                if let Some(values) = plan.values(self.naming.series).filter(|_| plan.is_unusual) {
                    self.tell(format!("took the values from {values:?} (fields.value, fields.columns)"));
                }
                if let Some(names) = plan.numbers_left_out(record) {
                    self.tell(format!(
                        "left out the numbers of {names:?} (fields.value, fields.export, fields.columns)"
                    ));
                }
                plans.truncate(PLANS_KEPT - 1);
                plans.insert(0, plan);
            }
        }
    }

    /// Has `event` turn each number of a record into one. Where there are several, a fault costs only its own.
    #[inline]
    pub fn read(
        &self,
        (record, manner): (&Record, Manner),
        scratch: &mut Scratch,
        events: &mut Events<Reading>,
        mut event: impl FnMut(Number) -> Result<Option<Event<Reading>>, Reject>,
    ) -> Result<(), Reject> {
        let Scratch { plans, file, sources } = scratch;
        let (plan, mut own_time, mut own_source) = (&plans[0], None::<Timing>, None::<Arc<Source>>);
        let measures = plan
            .measures
            .as_ref()
            .map_err(|it| Reject::new(it.reason, format!("{}; the record has: {}", it.detail, record.outline())))?;
        if plan.is_a_total(record) {
            return Ok(());
        }
        for measure in measures {
            let placed =
                |it: Reject| Reject::new(it.reason, format_args!("column {}: {}", measure.parts[0].name, it.detail));
            let value = match value(record, measure, manner) {
                Ok(None) => continue,
                Ok(Some(value)) => Ok(value),
                Err(reject) if measures.len() == 1 => return Err(reject),
                Err(reject) => Err(reject),
            };
            let timing = |day| self.timing(record, plan, file, day);
            let moment = match &measure.when {
                &When::At(stamp) => Moment::At(stamp, None),
                &When::Beside(at) => {
                    let (name, cell) = &record.fields.entries()[at];
                    let written = WrittenTime { date: Cow::Borrowed(cell), clock: None };
                    let edge = timing(None).map_or_else(|_| file.edge_in(name), |first| first.edge);
                    Moment::At(written.read(record).map_err(placed)?, edge)
                }
                &When::Day(day) => timing(Some(day)).map(|it| Moment::At(it.stamp, it.edge))?,
                when => {
                    let Timing { stamp, edge, .. } = *own_time.insert(own_time.map_or_else(|| timing(None), Ok)?);
                    if let When::Slot(slot) = when {
                        Moment::In(self.date_of(stamp), slot)
                    } else {
                        Moment::At(stamp, edge)
                    }
                }
            };
            let source = match &own_source {
                Some(source) => source.clone(),
                None => self.source(record, plan, (measure.entity.as_deref(), manner), sources)?,
            };
            own_source =
                own_source.or_else(|| (measures.len() > 1 && measure.entity.is_none()).then(|| source.clone()));
            match value.and_then(|(value, unit)| event(Number { value, unit, plan, measure, source, moment })) {
                Err(reject) if measures.len() == 1 => return Err(reject),
                made => events.extend(made.map_err(placed).transpose()),
            }
        }
        Ok(())
    }

    pub fn roles(&self, record: &Record) -> Roles {
        let mut scratch = Scratch::default();
        self.prepare(record, &mut scratch);
        let plan = &scratch.plans[0];
        let id = self.id(record, plan, false).ok().flatten();
        let id = id.and_then(|id| record.name_of(&id).map(str::to_owned).or_else(|| self.id.source(record)));
        let time = self.written(record, plan.clock).ok().flatten().and_then(|it| it.names(record));
        let role = if self.naming.series == SeriesOf::Meter { "meter" } else { "ticker" };
        let roles = [(role, id), ("time", time), ("value", plan.values(self.naming.series))];
        roles.into_iter().filter_map(|(role, names)| Some((role, names?))).collect()
    }

    pub fn settle(&self, record: &Record, scratch: &mut Scratch, settled: &mut Settled) {
        self.prepare(record, scratch);
        let (plan, file) = (&scratch.plans[0], &scratch.file);
        let is_of_a_column = plan.measures.iter().flatten().any(|measure| measure.entity.is_some());
        if self.goes_by_its_file(is_of_a_column) && matches!(self.id(record, plan, is_of_a_column), Ok(None)) {
            settled.name = record.origin.and_then(|origin| self.name_of_file(origin.file));
        }
        let timing = self.timing(record, plan, file, None).ok().filter(|it| it.is_respelled);
        settled.stamp = file.hours.get().filter(|it| it.are_ends == Some(true)).map(|_| Edge::End);
        settled.time = timing.map(|it| it.stamp.to_string().into());
    }
}

/// With its unit. `None` if its cells are empty.
#[inline]
fn value(record: &Record, measure: &Measure, manner: Manner) -> Result<Option<(f64, Option<StatedUnit>)>, Reject> {
    let (mut sum, mut unit) = (None, measure.unit);
    for part in &measure.parts {
        let cell = part.at.map(|at| &record.fields.entries()[at].1).or_else(|| record.at(&part.name));
        let value = match cell.map_or(Ok(None), |cell| number(record, cell)) {
            Ok(value) => value.map(|value| value * part.factor),
            Err(reject) => Some(cell.and_then(|cell| with_a_unit(record, cell, &mut unit)).ok_or(reject)?),
        };
        match value {
            // Some write an export with a minus, and some without.
            Some(value) if part.is_export || manner.is_export => *sum.get_or_insert(0.0) -= value.abs(),
            Some(value) if measure.parts.len() == 1 => return Ok(Some((value, unit))),
            Some(value) => *sum.get_or_insert(0.0) += value,
            None if manner.needs_all_parts && !part.may_be_empty => return Ok(None),
            None => {}
        }
    }
    // 0.1 and 0.2 make 0.3.
    Ok(sum.map(|sum: f64| (if sum.abs() < 1e6 { (sum * 1e9).round() / 1e9 + 0.0 } else { sum }, unit)))
}

/// A cell such as `0.2 kWh`, in the `unit` that is known, or else in its own.
#[cold]
fn with_a_unit(record: &Record, cell: &Value, unit: &mut Option<StatedUnit>) -> Option<f64> {
    let text = cell.as_str()?;
    let (digits, name) = text.split_at(text.find(char::is_alphabetic)?);
    let own = StatedUnit::named(name)?;
    let known =
        Some(*unit.get_or_insert(own)).filter(|known| (known.unit, known.is_load) == (own.unit, own.is_load))?;
    // Its column cannot settle the decimal mark, since no other cell of it is a number either.
    let value = number(&Record { origin: None, ..*record }, &Value::Text(digits.into())).ok()??;
    Some(value * own.converted(1.0) / known.converted(1.0))
}

#[inline]
fn number(record: &Record, cell: &Value) -> Result<Option<f64>, Reject> {
    match record.number(cell)? {
        Some(number) if number.abs() > LARGEST_VALUE => {
            Err(Reject::new(RejectReason::BadValue, format!("{number:e} is beyond the limit of {LARGEST_VALUE:e}")))
        }
        number => Ok(number),
    }
}

/// For an [`Opener`]. `is_marked` says whether a name that is not usual is a value's all the same.
pub fn presence(fields: &Value, usual: &Names, is_marked: fn(&str) -> bool) -> Presence {
    static TIMES: Names = Names::new(USUAL_TIMES);
    let is_scalar = |value: &Value| {
        !matches!(value, Value::List(_) | Value::Object(_) | Value::Packed(_))
            && !value.as_str().is_some_and(|it| it.starts_with('{'))
    };
    let has_one = usual.find(fields).is_some_and(is_scalar)
        || fields.entries().iter().any(|(name, value)| is_scalar(value) && is_marked(name));
    match (has_one, TIMES.find(fields)) {
        (false, _) => Presence::Absent,
        (true, None) => Presence::Slight,
        (true, Some(_)) => Presence::Plain,
    }
}
