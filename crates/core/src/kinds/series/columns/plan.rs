//! Which column of a record is which. It is worked out once for all records with the same names.

use itertools::Itertools;

use super::hours::ClockName;
use super::measures::{Chooser, Measure, usual_among};
use super::naming::SeriesOf;
use super::sample::Sample;
use super::timed::When;
use super::{Columns, FILE_NAME};
use crate::kinds::fields::edge_in;
use crate::model::{Reject, Value, words};
use crate::record::layout::{Edge, Layout, Pick};
use crate::record::{Record, Sort};

/// A column with one of these in its name differs between a reading and its correction, and names no register.
const NEVER_TAGS: &[&str] =
    &["time", "date", "stamp", "status", "statut", "quality", "version", "revision", "valid", "estimat", "correct"];
const MOST_TAGS: usize = 8;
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
const TYPE_WORDS: &[&str] = &["type", "measure", "measurement", "register", "channel", "quantity", "metric", "unit"];

/// Places are among a record's own fields.
pub struct Plan {
    pub names: Vec<String>,
    /// The addresses of the layouts that it was made with.
    layouts: Vec<usize>,
    /// What a lone record's values looked like, if they had a say.
    sorts: Option<Vec<Sort>>,
    paths: Vec<(String, bool)>,
    pub(super) entity: Option<usize>,
    /// A field that may hold the time of day of a bare date.
    pub(super) clock: Option<(usize, ClockName)>,
    pub(super) tags: Vec<usize>,
    pub unit_column: Option<usize>,
    pub type_columns: Vec<usize>,
    pub(super) measures: Result<Vec<Measure>, Reject>,
    /// Whether the reader should be told of it.
    pub(super) is_unusual: bool,
}

fn layouts<'r>(record: &'r Record) -> impl Iterator<Item = usize> + 'r {
    record.levels().filter_map(|level| Some(std::ptr::from_ref::<Layout>(level.layout?).addr()))
}

fn sorts<'r>(record: &'r Record) -> impl Iterator<Item = Sort> + 'r {
    record.fields.entries().iter().map(|(name, value)| Sort::of(name, value))
}

/// Of a start and an end, it is the start.
pub(super) fn clock_among<'n>(names: impl Iterator<Item = &'n str>) -> Option<(usize, ClockName)> {
    let named =
        names.enumerate().filter_map(|(at, name)| Some((edge_in(name) == Some(Edge::End), ClockName::of(name)?, at)));
    named
        .min_by_key(|&(is_end, name, at)| (name == ClockName::Period, is_end, name, at))
        .map(|(_, name, at)| (at, name))
}

impl Plan {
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
        let own_sample = std::cell::OnceCell::new();
        let sample = || of_file().unwrap_or_else(|| own_sample.get_or_init(|| Sample::of(record)));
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
            has_id: id.is_some_and(|id| id.path() != Some(FILE_NAME)),
            clock: clock.map(|(at, _)| at).filter(|&at| {
                ["hour", "time", "period"].iter().any(|it| names[at].to_lowercase().contains(it))
                    || clock.is_some_and(|it| it.1 == ClockName::Hour)
            }),
            are_ends: columns.are_ends(record),
            sample: &sample,
            paths_asked: Default::default(),
        };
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
        if id.is_none() && all.iter().any(|measure| matches!(measure.when, When::Day(_) | When::At(_))) {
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
            let varies = name.contains(':') || NEVER_TAGS.iter().any(|word| lower.contains(word));
            let is_a_number = usual_among(std::slice::from_ref(name), naming.values).is_some()
                || (naming.series == SeriesOf::Ticker && (has_column_entities || lower.contains("vol")));
            !is_read[at] && !varies && !is_a_number && chooser.clock != Some(at)
        };
        let has_type_word =
            |&at: &usize| !is_read[at] && words(&names[at]).iter().any(|word| TYPE_WORDS.contains(&&*word.lower));
        let is_usual = |measure: &Measure| {
            let name = std::slice::from_ref(&measure.parts[0].name);
            measure.parts.len() == 1 && (measure.unit.is_some() || usual_among(name, naming.values).is_some())
        };
        Self {
            layouts: layouts(record).collect(),
            paths: chooser.paths_asked.take(),
            sorts: own_sample.get().map(|_| sorts(record).collect()),
            entity,
            clock: clock.filter(|&(at, _)| !is_read[at]),
            tags: (0..names.len()).filter(may_tag).take(MOST_TAGS).collect(),
            unit_column: usual_among(&names, UNIT_COLUMNS),
            type_columns: (0..names.len()).filter(has_type_word).take(MOST_TAGS).collect(),
            is_unusual: !is_set && chooser.value.is_none() && !matches!(all, [one] if is_usual(one)) && !all.is_empty(),
            measures,
            names,
        }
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
            Measure { when: When::Own, .. } => format!(", each a {series}"),
            _ => ", each a time".to_owned(),
        };
        Some(format!("{}{more}{each}", all.iter().take(SHOWN).map(sum).join(", ")))
    }
}
