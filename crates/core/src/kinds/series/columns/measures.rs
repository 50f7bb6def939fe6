//! Which columns of a record hold readings or prices, and whose. `docs/reference/shapes.md` has the rules.

use std::cell::RefCell;
use std::ops::Range;

use foldhash::HashSet;
use itertools::Itertools;

use super::naming::{Flow, Heading, Naming, SeriesOf, is_another_number, is_money, place_of, unit_in};
use super::sample::Sample;
use super::timed::{self, When};
use crate::kinds::fields::USUAL_TIMES;
use crate::model::wording::assignment;
use crate::model::{Reject, RejectReason, StatedUnit, Text, Unit, Value, words};
use crate::record::layout::Pick;
use crate::record::{Record, Sort};

const NAMES_ADVISED: usize = 12;

/// The columns that make one reading or price.
pub struct Measure {
    pub parts: Vec<Part>,
    /// The meter or ticker that its columns are named for.
    pub entity: Option<Text>,
    pub when: When,
    /// That which its first column's name states.
    pub unit: Option<StatedUnit>,
    /// Whether that name speaks of power.
    pub says_power: bool,
}

pub struct Part {
    pub name: String,
    /// Among the record's own fields. Without one, its name is a path.
    pub at: Option<usize>,
    pub is_export: bool,
    /// Into the unit of the first part.
    pub factor: f64,
    /// Whether it is a register that the meter does not use.
    pub may_be_empty: bool,
}

/// What is known of a record before its columns are chosen.
pub struct Chooser<'c, 'a> {
    pub record: &'c Record<'a>,
    pub names: &'c [String],
    pub naming: &'static Naming,
    pub value: Option<&'c Pick>,
    pub export: Option<&'c Pick>,
    /// Whether the settings name the export, which must then be there.
    pub needs_export: bool,
    pub columns: Option<&'c Vec<String>>,
    /// The place of the column that names the meter or ticker.
    pub entity: Option<usize>,
    pub has_id: bool,
    pub clock: Option<usize>,
    pub are_ends: bool,
    /// Whether nothing has said if the values are running totals.
    pub may_be_registers: bool,
    pub sample: &'c dyn Fn() -> &'c Sample,
    /// The paths beyond its names that had a say, and whether it has each.
    pub paths_asked: RefCell<Vec<(String, bool)>>,
}

type Candidate = (usize, Heading);

impl Chooser<'_, '_> {
    pub fn measures(&self) -> Result<Vec<Measure>, Reject> {
        let mut all = self.chosen()?;
        self.pair_with_times(&mut all)?;
        // Their difference need not climb, so nothing later could tell.
        let is_of_registers = |measure: &&Measure| {
            let any = |is: fn(&Sample, &str) -> bool, export| {
                measure.parts.iter().any(|it| it.is_export == export && is((self.sample)(), &it.name))
            };
            measure.parts.iter().any(|it| it.is_export)
                && (any(Sample::is_like_a_register, false) || any(Sample::is_never_zero, true))
        };
        match all.iter().filter(|_| self.may_be_registers).find(is_of_registers) {
            Some(Measure { parts, .. }) => Err(refusal(&format!(
                "`{}` and its export look like running totals; set meters.cumulative=true if they are, or \
                 meters.cumulative=false if they are amounts",
                parts[0].name
            ))),
            None => Ok(all),
        }
    }

    /// In `Date,AAA,Date,BBB`, each meter or ticker has times of its own.
    fn pair_with_times(&self, measures: &mut [Measure]) -> Result<(), Reject> {
        let place = |measure: &Measure| measure.parts[0].at.filter(|_| measure.entity.is_some());
        let Some((first, last)) = measures.iter().filter_map(place).minmax().into_option() else { return Ok(()) };
        let start = |at: usize| words(&self.names[at]).into_iter().next().map(|word| word.lower);
        let is_a_time = |&at: &usize| (self.sample)().sort(&self.names[at]) == Sort::Time;
        let leading: HashSet<_> = (0..first).filter_map(start).collect();
        let is_repeated = |&at: &usize| start(at).is_some_and(|word| leading.contains(&word));
        let later = (first + 1..last).filter(is_repeated).filter(is_a_time).collect_vec();
        if let Some((&date, &clock)) = later.iter().tuple_windows().find(|&(date, clock)| date + 1 == *clock) {
            let (date, clock, series) = (&self.names[date], &self.names[clock], self.naming.series);
            return Err(refusal(&format!(
                "each {series} has its own `{date}` and `{clock}`; save each in a file of its own"
            )));
        }
        for measure in measures {
            let before = place(measure).map_or(0, |own| later.partition_point(|&at| at < own));
            if let Some(&at) = later[..before].last() {
                measure.when = When::Beside(at);
            }
        }
        Ok(())
    }

    fn chosen(&self) -> Result<Vec<Measure>, Reject> {
        if let Some(columns) = self.columns {
            return self.each_of(columns);
        }
        if let Some(pick) = self.value {
            return self.named(pick);
        }
        let timed = self.timed()?;
        if !timed.is_empty() {
            let measure =
                |(at, when): (usize, When)| Ok(Measure { when, ..self.measure(&[(&self.names[at], false)], None)? });
            return timed.into_iter().map(measure).collect();
        }
        if let Some(at) = usual_among(self.names, self.naming.values).filter(|_| !self.are_all_tickers()) {
            return self.alone(at);
        }
        let marked = match self.naming.series {
            SeriesOf::Meter => self.with_units(),
            SeriesOf::Ticker if self.are_all_tickers() => Vec::new(),
            SeriesOf::Ticker => {
                self.naming.values.iter().map(|word| self.having(word)).find(|it| !it.is_empty()).unwrap_or_default()
            }
        };
        match &marked[..] {
            [] => self.by_their_numbers(),
            [(at, _)] if self.naming.series == SeriesOf::Meter => self.alone(*at),
            _ => self.grouped(marked),
        }
    }

    fn heading(&self, at: usize, chosen: Range<usize>) -> Candidate {
        match self.naming.series {
            SeriesOf::Meter if self.ends_in_a_letter(&self.names[at]) => (at, Heading::whole(&self.names[at])),
            SeriesOf::Meter => (at, Heading::of_a_meter(&self.names[at], chosen)),
            SeriesOf::Ticker => (at, Heading::of_a_ticker(&self.names[at], chosen)),
        }
    }

    fn others(&self) -> impl Iterator<Item = (usize, &String)> {
        self.names.iter().enumerate().filter(|(at, _)| ![self.entity, self.clock].contains(&Some(*at)))
    }

    fn has(&self, path: &str) -> bool {
        self.place(path).is_some() || {
            let is_there = self.record.at(path).is_some();
            self.paths_asked.borrow_mut().push((path.to_owned(), is_there));
            is_there
        }
    }

    fn place(&self, name: &str) -> Option<usize> {
        let alike = || self.names.iter().position(|own| Value::same_name(own, name));
        self.names.iter().position(|own| own == name).or_else(alike)
    }

    fn alone(&self, at: usize) -> Result<Vec<Measure>, Reject> {
        self.with_export(vec![&self.names[at]])
    }

    fn with_export(&self, imports: Vec<&str>) -> Result<Vec<Measure>, Reject> {
        let exports = self.export.map(|pick| pick.chosen(|path| self.has(path))).unwrap_or_default();
        if let Some(pick) =
            self.export.filter(|_| self.needs_export && (exports.is_empty() || !exports.iter().all(|it| self.has(it))))
        {
            return Err(lacks("fields.export", pick));
        }
        let exports =
            exports.into_iter().filter(|path| self.has(path) && !imports.contains(path)).map(|path| (path, true));
        Ok(vec![self.measure(&imports.iter().map(|&path| (path, false)).chain(exports).collect_vec(), None)?])
    }

    fn named(&self, pick: &Pick) -> Result<Vec<Measure>, Reject> {
        let paths = pick.chosen(|path| self.has(path));
        if !paths.is_empty() && paths.iter().all(|path| self.has(path)) {
            return self.with_export(paths);
        }
        // Under several header rows, `Close` stands for the closing price of each ticker.
        let is_of_two_rows = |(at, _): &Candidate| self.names[*at].ends_with(')');
        match pick.path().map(|word| self.having(word)).filter(|all| !all.is_empty() && all.iter().all(is_of_two_rows))
        {
            Some(all) => self.grouped(all),
            None => Err(lacks("fields.value", pick)),
        }
    }

    fn each_of(&self, columns: &[String]) -> Result<Vec<Measure>, Reject> {
        let repeated: HashSet<_> = self.names.iter().duplicates().collect();
        if let Some(name) = columns.iter().find(|name| repeated.contains(name)) {
            return Err(twice(name));
        }
        let present = columns.iter().filter(|name| self.has(name)).collect_vec();
        // A message may leave out the meters that it has no news of.
        if present.is_empty() || (self.record.header.is_some() && present.len() < columns.len()) {
            return Err(lacks(
                "fields.columns",
                &Pick::All(columns.iter().filter(|it| !self.has(it)).cloned().collect()),
            ));
        }
        let label = |name: &&String| match self.naming.series {
            SeriesOf::Meter if !self.ends_in_a_letter(name) => Heading::of_a_meter(name, 0..0).label,
            _ => name.to_string(),
        };
        let counts = columns.iter().map(|name| label(&name)).counts();
        let measure = |name: &String| {
            let own = Some(label(&name)).filter(|label| !label.is_empty() && counts[label] == 1);
            self.measure(&[(name, false)], Some(own.as_deref().unwrap_or(name).into()))
        };
        present.into_iter().map(measure).collect()
    }

    fn timed(&self) -> Result<Vec<(usize, When)>, Reject> {
        let labels = timed::labels(self.names);
        let clocks = timed::clocks(&labels, self.are_ends);
        if !clocks.is_empty() {
            return Ok(clocks);
        }
        // Beside a time of day, the numbers are those of meters.
        Some(timed::numbered(&labels))
            .filter(|all| !all.is_empty() && !(self.sample)().has_clocks)
            .map_or_else(|| timed::dated(&labels, self.record), Ok)
    }

    /// In `Date,AAPL,OPEN,SYM`, the usual names are tickers too.
    pub fn are_all_tickers(&self) -> bool {
        let codes = self.names.iter().filter(|name| !name.contains(char::is_lowercase)).collect_vec();
        let is_a_price =
            |code: &&String| ["CLOSE", "PRICE", "VALUE", "LAST", "VOLUME"].iter().any(|word| code.contains(word));
        self.naming.series == SeriesOf::Ticker
            && codes.len() > 1
            && codes.len() + 1 == self.names.len()
            && 10 * codes.iter().copied().filter(|code| is_a_price(code)).count() < codes.len()
            && codes.iter().all(|name| matches!((self.sample)().sort(name), Sort::Number | Sort::Empty))
    }

    /// Beside `Block N`, `Block W` is in no watts. Nor is `Wing (W)` beside `Wing (E)`.
    fn ends_in_a_letter(&self, name: &str) -> bool {
        let stem = name.trim_end_matches(')').strip_suffix(['W', 'L']).filter(|stem| stem.ends_with([' ', '(']));
        // `Depot (V)` and `Depot (A)` are its voltage and its current.
        let is_a_sibling = |other: &String, stem: &str| {
            let rest = other.strip_prefix(stem).filter(|_| other != name && other.len() == name.len());
            rest.is_some_and(|rest| stem.ends_with(' ') || rest.starts_with(['N', 'E', 'S']))
        };
        stem.is_some_and(|stem| self.names.iter().any(|other| is_a_sibling(other, stem)))
    }

    fn unit_of(&self, name: &str) -> Option<StatedUnit> {
        unit_in(name).filter(|_| self.naming.series == SeriesOf::Meter && !self.ends_in_a_letter(name))
    }

    fn with_units(&self) -> Vec<Candidate> {
        let marked = self.others().filter(|(_, name)| self.unit_of(name).is_some() && !is_money(name));
        marked.map(|(at, _)| self.heading(at, 0..0)).collect()
    }

    /// The columns that have this word beside a meter or ticker, or else the one that has it alone.
    fn having(&self, word: &str) -> Vec<Candidate> {
        let all = self.others().filter_map(|(at, name)| Some(self.heading(at, place_of(word, name)?)));
        let (bare, named): (Vec<_>, Vec<_>) =
            all.filter(|(_, it)| !it.is_a_view).partition(|(_, it)| it.label.is_empty());
        if bare.is_empty() { named } else { bare }
    }

    fn by_their_numbers(&self) -> Result<Vec<Measure>, Reject> {
        let (sample, series) = ((self.sample)(), self.naming.series);
        let has_nights = self.place("night").is_some();
        let may_be_one = |name: &str| {
            let is_a_day = series == SeriesOf::Meter && !has_nights && name.eq_ignore_ascii_case("day");
            let is_the_time = USUAL_TIMES.iter().any(|usual| Value::same_name(name, usual));
            !is_another_number(name, series) && !is_the_time && !is_a_day && !sample.is_like_a_code(name)
        };
        let of_sort = |sort| {
            self.others()
                .filter(|(_, name)| may_be_one(name) && sample.sort(name) == sort)
                .map(|(at, _)| at)
                .collect_vec()
        };
        let (mut numbers, empty) = (of_sort(Sort::Number), of_sort(Sort::Empty));
        let is_in_doubt = numbers.len() > 1
            && (!sample.has_a_row_for_each_time() && self.clock.is_none()
                || numbers.iter().filter(|&&at| sample.is_like_an_id(&self.names[at])).count() == 1
                    && numbers.len() == 2);
        // A meter or ticker may begin after the first rows.
        if numbers.is_empty() || !self.has_id {
            numbers = numbers.into_iter().merge(empty).collect();
        }
        let all = numbers.into_iter().map(|at| self.heading(at, 0..0)).collect_vec();
        match &all[..] {
            [] => Err(refusal("no column holds numbers; name one in fields.value")),
            _ if is_in_doubt => Err(self.choice(&all)),
            _ => self.grouped(all),
        }
    }

    /// A measure for each meter or ticker that the columns are named for.
    fn grouped(&self, mut all: Vec<Candidate>) -> Result<Vec<Measure>, Reject> {
        if let [(at, heading)] = &all[..] {
            let is_named = !self.has_id && !heading.key.is_empty() && !heading.is_a_currency() && self.export.is_none();
            let entity = || Ok(vec![self.measure(&[(&self.names[*at], false)], Some(heading.label.as_str().into()))?]);
            return if is_named { entity() } else { self.alone(*at) };
        }
        if let Some(name) = all.iter().map(|(at, _)| &self.names[*at]).duplicates().next() {
            return Err(twice(name));
        }
        let candidates = all.clone();
        // A total beside its parts would count them twice.
        if all.iter().filter(|(_, it)| !it.is_a_total).count() > 1
            && all.iter().all(|(_, it)| !it.is_a_total || it.flow.is_none())
        {
            all.retain(|(_, heading)| !heading.is_a_total);
        }
        let groups = all
            .iter()
            .into_group_map_by(|(_, it)| &it.key)
            .into_values()
            .sorted_by_key(|group| group[0].0)
            .collect_vec();
        let is_one = all.iter().all(|(_, heading)| heading.key.is_empty());
        if !is_one && (self.has_id || all.iter().any(|(_, it)| it.is_a_view || it.key.is_empty())) {
            return Err(self.choice(&candidates));
        }
        let measure = |mut group: Vec<&Candidate>| {
            // Beside the energy, a meter's power and its reactive energy add nothing.
            let is_energy =
                |it: &&Candidate| self.unit_of(&self.names[it.0]).is_some_and(|it| it.unit == Unit::Kwh && !it.is_load);
            let is_electric = |it: &&Candidate| {
                self.unit_of(&self.names[it.0]).is_some_and(|it| matches!(it.unit, Unit::Kwh | Unit::Kvarh))
            };
            if group.iter().any(is_energy) && group.iter().all(is_electric) {
                group.retain(is_energy);
            }
            let is_export = |heading: &Heading| heading.flow == Some(Flow::Export);
            let are_parts = |of_export: bool| {
                let tariffs =
                    group.iter().filter(|it| is_export(&it.1) == of_export).map(|it| &*it.1.tariff).collect_vec();
                tariffs.len() <= 1 || tariffs.into_iter().chain([""]).all_unique()
            };
            let entity = if group.len() == 1 { &group[0].1.label } else { &group[0].1.key };
            let parts =
                group.iter().map(|(at, it)| (&*self.names[*at], is_export(it))).sorted_by_key(|it| it.1).collect_vec();
            self.measure(&parts, (!is_one).then(|| entity.as_str().into()))
                .ok()
                .filter(|_| are_parts(false) && are_parts(true))
        };
        groups.into_iter().map(measure).collect::<Option<_>>().ok_or_else(|| self.choice(&candidates))
    }

    /// Each part is a path, and whether it is an export.
    fn measure(&self, parts: &[(&str, bool)], entity: Option<Text>) -> Result<Measure, Reject> {
        let unit_of = |name: &str| self.unit_of(name);
        let unit = parts.iter().find_map(|(name, _)| unit_of(name));
        let part = |&(name, is_export): &(&str, bool)| {
            let factor = match unit.zip(unit_of(name)) {
                Some((first, own)) if (first.unit, first.is_load) != (own.unit, own.is_load) => {
                    let detail = format!("`{name}` is in {own}, and cannot be added to {first}");
                    return Err(Reject::new(RejectReason::BadValue, detail));
                }
                Some((first, own)) => own.converted(1.0) / first.converted(1.0),
                None => 1.0,
            };
            let may_be_empty = parts.len() > 1 && (self.sample)().sort(name) == Sort::Empty;
            Ok(Part { name: name.to_owned(), at: self.place(name), is_export, factor, may_be_empty })
        };
        // The Power House is a meter.
        let (name, is_alone) = (parts[0].0, || self.names.iter().filter(|it| says_power(it, 0)).take(2).count() == 1);
        let says_power = says_power(name, 0) && (entity.is_none() || says_power(name, 1) || !is_alone());
        Ok(Measure { parts: parts.iter().map(part).try_collect()?, entity, when: When::Own, unit, says_power })
    }

    fn choice(&self, all: &[Candidate]) -> Reject {
        let names = all.iter().map(|(at, _)| &self.names[*at]).collect_vec();
        let doubts = |(at, heading): &&Candidate| {
            let (name, sample) = (&self.names[*at], (self.sample)());
            let is_a_close =
                ["schluss", "close", "dernier", "zuletzt", "ultimo"].iter().any(|it| name.to_lowercase().contains(it))
                    || name == "c";
            (!is_a_close, sample.is_like_an_id(name), !sample.has_fractions(name), heading.is_a_view)
        };
        let one = assignment("fields.value", all.iter().min_by_key(doubts).map_or("", |(at, _)| &self.names[*at]));
        let (series, listed) = (self.naming.series, serde_json::json!(names).to_string());
        let each = match (names.len() <= NAMES_ADVISED, assignment("fields.columns", &listed)) {
            (true, each) => format!("set {each}"),
            (false, _) => "list them in fields.columns".to_owned(),
        };
        let parts = if series == SeriesOf::Meter { "; to add some up, list those in fields.value" } else { "" };
        refusal(&format!(
            "several columns may hold the value; choose one, as in {one}; if each is a {series}, {each}{parts}"
        ))
    }
}

fn says_power(name: &str, from_word: usize) -> bool {
    words(name).iter().skip(from_word).any(|word| word.lower == "power" || word.lower == "demand")
}

fn lacks(setting: &str, pick: &Pick) -> Reject {
    refusal(&format!("no value at `{pick}`, which {setting} names"))
}

fn twice(name: &str) -> Reject {
    refusal(&format!("two columns are called `{name}`; rename one"))
}

fn refusal(problem: &str) -> Reject {
    Reject::new(RejectReason::MissingField, problem)
}

/// The place of the best of the `usual` names.
pub fn usual_among(names: &[String], usual: &[&str]) -> Option<usize> {
    let plain =
        |name: &str| name.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect::<String>();
    let names = names.iter().map(|name| plain(name)).collect_vec();
    usual.iter().find_map(|usual| names.iter().position(|name| name.chars().eq(usual.chars().filter(|&it| it != '_'))))
}
