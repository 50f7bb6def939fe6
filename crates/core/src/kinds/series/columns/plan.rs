//! Which column of a record is which. It is worked out once for all records with the same names.

use std::cell::{Cell, OnceCell};

use itertools::Itertools;

use super::Columns;
use super::hours::ClockName;
use super::measures::{Chooser, Measure, usual_among};
use super::naming::{SeriesOf, is_another_number, is_of_the_file};
use super::sample::Sample;
use super::timed::When;
use super::vocabulary::TOTALS;
use crate::kinds::fields::{USUAL_TIMES, edge_in, says_utc};
use crate::model::{Reject, Value, Word, words};
use crate::record::layout::{Edge, Layout, Pick};
use crate::record::{HeaderId, Record, Settled, Sort};

/// A column with one of these in its name differs between a reading and its correction, and names no register.
const NEVER_TAGS: &[&str] =
    &["time", "date", "stamp", "status", "statut", "quality", "version", "revision", "valid", "estimat", "correct"];
pub(super) const MOST_TAGS: usize = 8;
const UNIT_COLUMNS: &[&str] = &[
    "unit",
    "units",
    "uom",
    "unit_of_measure",
    "unit_of_measurement",
    "einheit",
    "eenheid",
    "unidad",
    "unité",
    "unite",
];
/// A column with one of these in its name may state a unit among other words.
const TYPE_WORDS: &[&str] = &[
    "type",
    "measure",
    "measurement",
    "register",
    "channel",
    "quantity",
    "metric",
    "unit",
    "direction",
    "flow",
    "obis",
];

/// A time that needs no more than to be read.
#[derive(Clone, Copy)]
pub struct PlainTime {
    pub at: usize,
    /// What its name says.
    pub edge: Option<Edge>,
    /// Whether the record has no field that could hold its time of day.
    pub stands_alone: bool,
}

/// Places are among a record's own fields.
pub struct Plan {
    pub names: Vec<String>,
    /// That of the table whose row it has last served.
    pub(super) header: Option<HeaderId>,
    /// The addresses of the layouts that it was made with.
    layouts: Vec<usize>,
    /// What a lone record's values looked like, if they had a say.
    sorts: Option<Vec<Sort>>,
    paths: Vec<(String, bool)>,
    pub(super) entity: Option<usize>,
    has_dated_columns: bool,
    /// A field that may hold the time of day of a bare date.
    pub(super) clock: Option<usize>,
    pub(super) time: Option<PlainTime>,
    pub(super) tags: Vec<usize>,
    pub unit_column: Option<usize>,
    pub type_columns: Vec<usize>,
    pub(super) measures: Result<Vec<Measure>, Reject>,
    /// Whether it follows from the names alone.
    pub(super) suits_any_file: bool,
    /// Whether nothing names its values, nor its meter or ticker.
    is_guessed: bool,
    /// Whether the reader should be told of it.
    pub(super) is_unusual: bool,
}

pub(super) fn varies(name: &str) -> bool {
    let lower = name.to_lowercase();
    name.contains(':') || NEVER_TAGS.iter().any(|word| lower.contains(word))
}

fn layouts<'r>(record: &'r Record) -> impl Iterator<Item = usize> + 'r {
    record.levels().filter_map(|level| Some(std::ptr::from_ref::<Layout>(level.layout?).addr()))
}

fn sorts<'r>(record: &'r Record) -> impl Iterator<Item = Sort> + 'r {
    record.fields.entries().iter().map(|(name, value)| Sort::of(name, value))
}

/// Of a start and an end, it is the start.
pub(super) fn clock_among<'n>(names: impl Iterator<Item = &'n str>) -> Option<usize> {
    let named =
        names.enumerate().filter_map(|(at, name)| Some((edge_in(name) == Some(Edge::End), ClockName::of(name)?, at)));
    named.min_by_key(|&(is_end, name, at)| (name == ClockName::Period, is_end, name, at)).map(|(.., at)| at)
}

/// The field that has the best of the usual names for a time, unless anything else has a say in it.
fn plain_time(columns: &Columns, record: &Record, names: &[String], is_read: &[bool]) -> Option<PlainTime> {
    let is_free = [&columns.fields.time, &columns.fields.date].iter().all(|it| it.pick(record).is_none());
    let alike =
        USUAL_TIMES.iter().map(|usual| names.iter().positions(|name| Value::same_name(name, usual)).collect_vec());
    let &[at] = &alike.into_iter().find(|places| !places.is_empty())?[..] else { return None };
    let stands_alone = is_read.iter().filter(|&&is_read| !is_read).count() == 1;
    let is_plain = is_free && !says_utc(&names[at]) && names.last().is_none_or(|name| name != Settled::FIELD);
    is_plain.then(|| PlainTime { at, edge: edge_in(&names[at]), stands_alone })
}

impl Plan {
    /// The rows of one table all have the same names.
    #[inline]
    pub(super) fn fits_a_row(&self, record: &Record) -> bool {
        self.header == record.header && self.sorts.is_none() && layouts(record).eq(self.layouts.iter().copied())
    }

    #[inline]
    pub(super) fn fits(&self, record: &Record) -> bool {
        record.fields.entries().iter().map(|(name, _)| &**name).eq(&self.names)
            && layouts(record).eq(self.layouts.iter().copied())
            && self.paths.iter().all(|(path, is_there)| record.at(path).is_some() == *is_there)
            && self.sorts.as_ref().is_none_or(|own| sorts(record).eq(own.iter().copied()))
    }

    /// `of_file` gives the sample of the record's file. Without a file, the record is its own.
    pub(super) fn new<'s>(columns: &Columns, record: &Record, of_file: &dyn Fn() -> Option<&'s Sample>) -> Self {
        let names = record.fields.entries().iter().map(|(name, _)| name.to_string()).collect_vec();
        let own_sample = OnceCell::new();
        let is_sampled = Cell::new(false);
        let sample = || {
            is_sampled.set(true);
            of_file().unwrap_or_else(|| own_sample.get_or_init(|| Sample::of(record)))
        };
        let (settings, naming) = (&columns.settings, columns.naming);
        let is_set = settings.value.is_some() || settings.columns.is_some();
        let of_layout =
            |field: fn(&Layout) -> &Option<Pick>| record.hint(|layout| field(layout).as_ref()).filter(|_| !is_set);
        let id = columns.id.pick(record);
        let clock = clock_among(names.iter().map(String::as_str));
        let mut chooser = Chooser {
            record,
            names: &names,
            naming,
            value: settings.value.as_ref().or_else(|| of_layout(|layout| &layout.fields.value)),
            export: settings.export.as_ref().or_else(|| of_layout(|layout| &layout.fields.export)),
            needs_export: settings.export.is_some(),
            columns: settings
                .columns
                .as_ref()
                .or_else(|| record.hint(|layout| layout.fields.columns.as_ref()).filter(|_| !is_set)),
            entity: None,
            has_id: id.is_some_and(|id| !is_of_the_file(id)),
            // `North End` is a meter.
            clock: clock.filter(|&at| {
                edge_in(&names[at]).is_none()
                    || words(&names[at]).len() == 1
                    || names[at].to_lowercase().contains("time")
                    || ClockName::of(&names[at]) != Some(ClockName::Time)
            }),
            are_ends: columns.are_ends(record),
            may_be_registers: columns
                .meters
                .as_ref()
                .is_some_and(|it| it.cumulative.or(record.hint(|layout| layout.meters.cumulative)).is_none()),
            sample: &sample,
            paths_asked: Default::default(),
        };
        // HE and HR are tickers too.
        let clock = clock.filter(|_| !chooser.are_all_tickers());
        chooser.clock = chooser.clock.and(clock);
        let is_a_column =
            |at: &usize| chooser.columns.is_none_or(|all| !all.iter().any(|it| Value::same_name(it, &names[*at])));
        let mut entity = match id {
            Some(id) => names.iter().position(|name| Some(&**name) == id.path()),
            None => usual_among(&names, naming.entities).filter(|_| !chooser.are_all_tickers()).filter(is_a_column),
        };
        (chooser.entity, chooser.has_id) = (entity, chooser.has_id || entity.is_some());
        let measures = chooser.measures();
        let all = measures.as_deref().unwrap_or_default();
        // With a column for each date, a row can be nothing but a meter or a ticker.
        let has_dated_columns = all.iter().any(|measure| matches!(measure.when, When::Day(_) | When::At(_)));
        if id.is_none() && has_dated_columns {
            entity = entity.or_else(|| names.iter().position(|name| sample().sort(name) == Sort::Text));
        }

        let mut is_read = vec![false; names.len()];
        all.iter()
            .flat_map(|measure| &measure.parts)
            .filter_map(|part| part.at)
            .chain(entity)
            .for_each(|at| is_read[at] = true);
        let has_column_entities = all.iter().any(|measure| measure.entity.is_some());
        let may_tag = |&at: &usize| {
            let (name, lower) = (&names[at], names[at].to_lowercase());
            let is_a_number = usual_among(std::slice::from_ref(name), naming.values).is_some()
                || (naming.series == SeriesOf::Ticker && (has_column_entities || lower.contains("vol")));
            !is_read[at] && !varies(name) && !is_a_number && chooser.clock != Some(at)
        };
        let has_type_word =
            |&at: &usize| !is_read[at] && words(&names[at]).iter().any(|word| TYPE_WORDS.contains(&&*word.lower));
        let is_usual = |measure: &Measure| {
            let name = std::slice::from_ref(&measure.parts[0].name);
            measure.parts.len() == 1 && (measure.unit.is_some() || usual_among(name, naming.values).is_some())
        };
        Self {
            header: record.header.filter(|_| record.envelope.is_none()),
            time: plain_time(columns, record, &names, &is_read),
            suits_any_file: !is_sampled.get() && measures.is_ok(),
            is_guessed: !is_set && !chooser.has_id && chooser.value.is_none() && !all.is_empty(),
            layouts: layouts(record).collect(),
            paths: chooser.paths_asked.take(),
            sorts: own_sample.get().map(|_| sorts(record).collect()),
            entity,
            has_dated_columns,
            clock: clock.filter(|&at| !is_read[at]),
            tags: (0..names.len()).filter(may_tag).take(MOST_TAGS).collect(),
            unit_column: usual_among(&names, UNIT_COLUMNS),
            type_columns: (0..names.len()).filter(has_type_word).take(MOST_TAGS).collect(),
            is_unusual: !is_set
                && record.layout.is_none()
                && chooser.value.is_none()
                && !matches!(all, [one] if is_usual(one))
                && !all.is_empty(),
            measures,
            names,
        }
    }

    /// Whether it is the row below the meters that adds them up.
    #[inline]
    pub(super) fn is_a_total(&self, record: &Record) -> bool {
        let name = self.entity.filter(|_| self.has_dated_columns).and_then(|at| record.fields.entries()[at].1.as_str());
        let is_one = |word: &Word| word.lower == "grand" || TOTALS.contains(&&*word.lower);
        name.map(words).is_some_and(|all| !all.is_empty() && all.iter().all(is_one))
    }

    /// The columns of a record without an id that hold numbers and are not read, since each might be a meter.
    pub(super) fn numbers_left_out(&self, record: &Record) -> Option<String> {
        let is_another = |at: &&usize| is_another_number(&self.names[**at], SeriesOf::Meter);
        let is_a_number = |at: &&usize| Sort::of(&self.names[**at], &record.fields.entries()[**at].1) == Sort::Number;
        let names =
            self.tags.iter().filter(|at| is_a_number(at) && !is_another(at)).map(|&at| &self.names[at]).join(", ");
        Some(names).filter(|names| self.is_guessed && !names.is_empty())
    }

    /// Which columns it reads as what, for people.
    pub(super) fn values(&self, series: SeriesOf) -> Option<String> {
        const SHOWN: usize = 4;
        let all = self.measures.as_ref().ok()?;
        let sum = |measure: &Measure| {
            let terms =
                measure.parts.iter().map(|part| format!(" {} {}", if part.is_export { '-' } else { '+' }, part.name));
            terms.collect::<String>().trim_start_matches([' ', '+']).to_owned()
        };
        let more = if all.len() > SHOWN { format!(" and {} more", all.len() - SHOWN) } else { String::new() };
        let each = match all.first()? {
            _ if all.len() == 1 => String::new(),
            Measure { when: When::Own | When::Beside(_), .. } => format!(", each a {series}"),
            _ => ", each a time".to_owned(),
        };
        Some(format!("{}{more}{each}", all.iter().take(SHOWN).map(sum).join(", ")))
    }
}
