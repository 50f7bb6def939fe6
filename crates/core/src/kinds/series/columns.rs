//! From a record of any shape to its numbers, each with its meter or ticker and its time.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::{Arc, Mutex};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use jiff::civil::Date;

use super::hours::Hours;
use super::measures::Measure;
use super::naming::{Naming, SeriesOf};
use super::plan::Plan;
use super::sample::Sample;
use super::timed::{Slot, When};
use super::timing::{LastName, Timing};
use super::{Reading, Source};
use crate::Settings;
use crate::error::Result;
use crate::kinds::fields::{Finder, USUAL_TIMES, id_text};
use crate::kinds::{Event, Events, Fields, Roles, opener};
use crate::model::{Names, Reject, RejectReason, Text, Value};
use crate::pool::lock;
use crate::record::layout::{Edge, FieldSettings, Pick};
use crate::record::{Opened, Opener, Presence, Record, Settled, Stamp, Subject};
use crate::settings::MeterSettings;

/// As `fields.id`, the name of the input file. As a tag, the file of a reading that names no meter.
pub const FILE_NAME: &str = "file:name";
const LONGEST_TAG: usize = 64;
const MOST_SHARED_SOURCES: usize = 1 << 16;
const MOST_SHARED_KEY_BYTES: usize = 4 << 20;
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
    last_name: LastName,
    sources: Sources,
}

/// What has been asked of the file at hand. Each thread asks for itself, and all get the same answers.
#[derive(Default)]
struct FileFacts {
    name: Option<Text>,
    sample: OnceCell<Sample>,
    hours: OnceCell<Hours>,
}

#[derive(Default)]
struct Sources {
    key: String,
    shared: HashMap<String, Arc<Source>>,
    key_bytes: usize,
}

/// One number of a record.
pub struct Number<'p> {
    pub value: f64,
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
    pub(super) id: Finder,
    pub(super) naming: &'static Naming,
    pub(super) settings: FieldSettings,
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

    pub(super) fn are_ends(&self, record: &Record) -> bool {
        self.stated_edge(record) == Some(Edge::End)
    }

    pub(super) fn needs_the_edge(&self, record: &Record) -> bool {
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

    /// Brings the record's plan to the front.
    #[inline]
    fn prepare(&self, record: &Record, Scratch { plans, file, .. }: &mut Scratch) {
        let name = record.origin.map(|origin| origin.file);
        if file.name.as_deref() != name {
            *file = FileFacts { name: name.map(Text::from), ..FileFacts::default() };
            plans.clear();
        }
        match plans.iter().position(|plan| plan.fits(record)) {
            Some(0) => {}
            Some(at) => plans.swap(0, at),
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
                plans.truncate(PLANS_KEPT - 1);
                plans.insert(0, plan);
            }
        }
    }

    #[inline]
    fn hours(&self, record: &Record, plan: &Plan, file: &FileFacts) -> Option<Hours> {
        let is_needed = plan.clock.is_some() || self.needs_the_edge(record);
        record
            .origin
            .map(|_| if is_needed { *file.hours.get_or_init(|| self.hours_of_file(record)) } else { Hours::default() })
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
        self.prepare(record, scratch);
        let Scratch { plans, file, last_name, sources } = scratch;
        let (plan, mut own_time, mut own_source) = (&plans[0], None::<Timing>, None::<Arc<Source>>);
        let measures = plan.measures.as_ref().map_err(Reject::clone)?;
        for measure in measures {
            let placed =
                |it: Reject| Reject::new(it.reason, format_args!("column {}: {}", measure.parts[0].name, it.detail));
            let value = match value(record, measure, manner) {
                Ok(None) => continue,
                Ok(Some(value)) => Ok(value),
                Err(reject) if measures.len() == 1 => return Err(reject),
                Err(reject) => Err(reject),
            };
            let mut timing = |day| self.timing(record, (plan, last_name), self.hours(record, plan, file), day);
            let moment = match &measure.when {
                &When::At(stamp) => Moment::At(stamp, None),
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
            match value.and_then(|value| event(Number { value, plan, measure, source, moment })) {
                Err(reject) if measures.len() == 1 => return Err(reject),
                made => events.extend(made.map_err(placed).transpose()),
            }
        }
        Ok(())
    }

    /// The field that names the meter or ticker. An envelope's `id` is that of its list, or else of the message.
    #[inline]
    fn id<'a>(
        &'a self,
        record: &Record<'a>,
        plan: &Plan,
        is_of_a_column: bool,
    ) -> Result<Option<Cow<'a, Value<'a>>>, Reject> {
        let own = plan.entity.map(|at| &record.fields.entries()[at].1);
        match self.id.pick(record) {
            Some(pick) if own.is_none() => match pick.find(record) {
                None if self.id.named.is_some() && pick.path() != Some(FILE_NAME) => Err(self.id.missing(record, None)),
                found => Ok(found),
            },
            None if record.envelope.is_some() && !is_of_a_column => {
                let is_listed = record.envelopes().any(|it| it.is_in_a_list);
                let around = self.naming.entities.iter().find_map(|&name| {
                    let levels = if is_listed || !["id", "name"].contains(&name) { usize::MAX } else { 1 };
                    record.levels().take(levels).find_map(|level| level.fields.get(name))
                });
                Ok(around.or(own).map(Cow::Borrowed))
            }
            _ => Ok(own.map(Cow::Borrowed)),
        }
    }

    /// Whether a record without an id of its own is that of its file's meter or ticker.
    fn goes_by_its_file(&self, is_of_a_column: bool) -> bool {
        match self.id.named.as_ref().and_then(Pick::path) {
            Some(path) => path == FILE_NAME,
            None => self.naming.series == SeriesOf::Ticker && !is_of_a_column,
        }
    }

    #[inline]
    fn source(
        &self,
        record: &Record,
        plan: &Plan,
        (column, manner): (Option<&str>, Manner),
        sources: &mut Sources,
    ) -> Result<Arc<Source>, Reject> {
        let empty = || {
            let name = plan.entity.map_or("id", |at| &plan.names[at]);
            Reject::new(RejectReason::MissingField, format!("the `{name}` cell is empty"))
        };
        let (id, file) = (self.id(record, plan, column.is_some())?, record.origin.map(|origin| origin.file));
        let spelled: Text;
        let entity = match id.as_deref() {
            Some(Value::Text(text)) if !text.trim().is_empty() => Some(text.trim()),
            Some(Value::Null) => return Err(empty()),
            Some(other) => {
                spelled = id_text(other)?.ok_or_else(empty)?;
                Some(&*spelled)
            }
            None if self.goes_by_its_file(column.is_some()) => {
                let likeliest = || plan.tags.first().map(|&at| &*plan.names[at]);
                spelled = file
                    .and_then(stem)
                    .map(Text::from)
                    .or_else(|| record.settled().name)
                    .ok_or_else(|| self.id.missing(record, likeliest()))?;
                Some(&*spelled)
            }
            None => None,
        };
        let tags = plan.tags.iter().filter_map(|&at| {
            let (name, value) = &record.fields.entries()[at];
            let text = matches!(value, Value::Text(_) | Value::Integer(_) | Value::Bool(_)).then(|| value.to_text())?;
            (text.len() <= LONGEST_TAG && !is_fraction(&text)).then_some((&**name, text))
        });
        let is_nameless = id.is_none() && self.id.named.is_none();
        let tags = tags.chain(file.filter(|_| is_nameless).map(|file| (FILE_NAME, file.into())));
        let kept = self.fields.kept(record);
        let lone = (entity.is_none() && column.is_none()).then_some("meter");
        let words = [entity, column, lone, manner.is_export.then_some("export")];

        let Sources { key, shared, key_bytes } = sources;
        key.clear();
        let mut note = |part: &str| key.extend([part, "\u{0}\u{1f}"]);
        words.into_iter().flatten().for_each(&mut note);
        tags.clone().for_each(|(name, value)| [name, &value].into_iter().for_each(&mut note));
        kept.pairs().iter().for_each(|(name, value)| ["", name, value].into_iter().for_each(&mut note));
        if let Some(source) = shared.get(key) {
            return Ok(source.clone());
        }
        if shared.len() >= MOST_SHARED_SOURCES || *key_bytes >= MOST_SHARED_KEY_BYTES {
            shared.clear();
            *key_bytes = 0;
        }
        *key_bytes += key.len();
        match (is_nameless && column.is_none(), self.naming.series) {
            (false, _) => {}
            (true, SeriesOf::Meter) => {
                self.tell("no column names a meter; took the readings as one's (fields.id)".to_owned())
            }
            (true, SeriesOf::Ticker) => {
                self.tell("no column names a ticker; took each file's name (fields.id)".to_owned())
            }
        }
        let entity = id_text(&Value::Text(words.into_iter().flatten().join(" ").into()))?.ok_or_else(empty)?;
        let tags = tags.map(|(name, value)| (name.into(), value.into())).collect();
        Ok(shared.entry(key.clone()).or_insert(Arc::new(Source { entity, tags, kept })).clone())
    }

    /// Empty if the record has no field for it.
    pub fn entity_of(&self, record: &Record) -> String {
        self.id.optional(record).ok().flatten().map(|id| id.to_text().into_owned()).unwrap_or_default()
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
        let Scratch { plans, file, last_name, .. } = scratch;
        let (plan, hours) = (&plans[0], self.hours(record, &plans[0], file));
        let is_of_a_column = plan.measures.iter().flatten().any(|measure| measure.entity.is_some());
        if self.goes_by_its_file(is_of_a_column) && matches!(self.id(record, plan, is_of_a_column), Ok(None)) {
            settled.name = record.origin.and_then(|origin| stem(origin.file)).map(Text::from);
        }
        settled.stamp = hours.and_then(|it| it.are_ends).filter(|&ends| ends).map(|_| Edge::End);
        let timing = self.timing(record, (plan, last_name), hours, None).ok().filter(|it| it.is_respelled);
        settled.time = timing.map(|it| it.stamp.to_string().into());
    }
}

/// `None` if its cells are empty.
#[inline]
fn value(record: &Record, measure: &Measure, manner: Manner) -> Result<Option<f64>, Reject> {
    let mut sum = None;
    for part in &measure.parts {
        let cell = part.at.map(|at| &record.fields.entries()[at].1).or_else(|| record.at(&part.name));
        match cell.map_or(Ok(None), |cell| number(record, cell))? {
            // Some write an export with a minus, and some without.
            Some(value) if part.is_export || manner.is_export => *sum.get_or_insert(0.0) -= value.abs() * part.factor,
            Some(value) if measure.parts.len() == 1 => return Ok(Some(value)),
            Some(value) => *sum.get_or_insert(0.0) += value * part.factor,
            None if manner.needs_all_parts => return Ok(None),
            None => {}
        }
    }
    // 0.1 and 0.2 make 0.3.
    Ok(sum.map(|sum: f64| if sum.abs() < 1e6 { (sum * 1e9).round() / 1e9 + 0.0 } else { sum }))
}

/// `library` for `exports/library.csv.gz`, and for the sheet `meters.xlsx#library`.
fn stem(file: &str) -> Option<&str> {
    let path = || std::path::Path::new(file.trim_end_matches(".gz").trim_end_matches(".zst")).file_stem()?.to_str();
    let sheet = file.rsplit_once('#').filter(|(book, _)| book.to_lowercase().contains(".xls")).map(|(_, sheet)| sheet);
    sheet.or_else(path).filter(|_| file != crate::record::STANDARD_INPUT)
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

/// Another measurement, such as a voltage, and unlike a register's code, such as 1.8.0.
fn is_fraction(text: &str) -> bool {
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    text.split_once(['.', ',']).is_some_and(|(whole, fraction)| digits(whole) && digits(fraction))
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
