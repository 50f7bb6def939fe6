//! What a file as a whole says about how to read its records.
//!
//! Each question costs a second look at the file, so it is asked only when a record raises it. Clean
//! input raises none.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use foldhash::HashMap;

use super::column::Column;
use super::spelling::{DateOrder, Decimal, Reading, is_no_value, read_number, read_time};
use crate::model::{Value, named_enum};
use crate::pool::lock;

/// After this many records, a column is settled by its first evidence.
const RECORDS_HEARD: usize = 10_000;
const RECORDS_SAMPLED: usize = 100;

named_enum! {
    /// What stands between cells. Where two fit a file equally well, the earlier is taken.
    pub enum Delimiter { Tab = "tab", Semicolon = "semicolon", Comma = "comma", Pipe = "pipe" }
}

impl Delimiter {
    pub fn byte(self) -> u8 {
        match self {
            Self::Tab => b'\t',
            Self::Semicolon => b';',
            Self::Comma => b',',
            Self::Pipe => b'|',
        }
    }
}

/// Shows a file's records, with its delimiter if it is a table, until the answer is `false`.
type Reread = dyn Fn(&mut dyn FnMut(Option<Delimiter>, &Value) -> bool) + Send + Sync;

pub struct Inference {
    reread: Box<Reread>,
    dates: Question<DateOrder>,
    decimals: Question<Decimal>,
    hundreds: Question<()>,
    date_columns: OnceLock<HashMap<DateShape, Shown<DateOrder>>>,
    time_fields: OnceLock<Vec<String>>,
    delimiter: OnceLock<Option<Delimiter>>,
    has_decimal_commas: OnceLock<bool>,
    first_doubt: Mutex<Option<(i64, String)>>,
}

/// Which of two conventions some values prove.
#[derive(Clone, Copy, PartialEq)]
pub enum Shown<C> {
    Nothing,
    One(C),
    Both,
}

impl<C: Copy + PartialEq> Shown<C> {
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, either) | (either, Self::Nothing) => either,
            _ if self == other => self,
            _ => Self::Both,
        }
    }

    pub fn settled(self) -> Option<C> {
        match self {
            Self::One(convention) => Some(convention),
            Self::Nothing | Self::Both => None,
        }
    }
}

/// What each column shows. However many are asked about, that takes two looks at most.
struct Question<C> {
    evidence_in: fn(&str) -> Option<C>,
    /// As far as the first column that was asked about needed.
    start: OnceLock<Evidence<C>>,
    whole: OnceLock<Evidence<C>>,
}

struct Evidence<C> {
    columns: HashMap<Column, Shown<C>>,
    is_whole: bool,
}

impl<C> Question<C> {
    fn new(evidence_in: fn(&str) -> Option<C>) -> Self {
        Self { evidence_in, start: OnceLock::new(), whole: OnceLock::new() }
    }
}

/// The separator of a date with the year last, and the digits of its year.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct DateShape(Option<char>, Option<usize>);

impl DateShape {
    fn of(text: &str) -> Self {
        let is_no_digit = |it: char| !it.is_ascii_digit();
        let year = text.split(is_no_digit).filter(|digits| !digits.is_empty()).nth(2);
        Self(text.trim_start_matches(is_no_digit).chars().find(|&it| is_no_digit(it)), year.map(str::len))
    }
}

impl Inference {
    /// `reread` frames the file from its start, on any thread.
    pub fn new(reread: Box<Reread>) -> Self {
        Self {
            reread,
            dates: Question::new(|text| read_time(text).and_then(Reading::evidence)),
            decimals: Question::new(|text| read_number(text).and_then(Reading::evidence)),
            hundreds: Question::new(|text| matches!(text.parse(), Ok(100..1000_u16)).then_some(())),
            date_columns: OnceLock::new(),
            time_fields: OnceLock::new(),
            delimiter: OnceLock::new(),
            has_decimal_commas: OnceLock::new(),
            first_doubt: Mutex::default(),
        }
    }

    pub(super) fn reread(&self, each: &mut dyn FnMut(&Value) -> bool) {
        (self.reread)(&mut |_, fields| each(fields));
    }

    pub fn dates(&self, column: Column) -> Shown<DateOrder> {
        self.answer(&self.dates, column)
    }

    pub fn decimals(&self, column: Column) -> Shown<Decimal> {
        self.answer(&self.decimals, column)
    }

    /// Whether it has a whole number such as 987, beside which `1,234` looks like thousands.
    pub fn has_hundreds(&self, column: Column) -> bool {
        self.answer(&self.hundreds, column) != Shown::Nothing
    }

    /// What the dates show that are written like this one, in the columns that hold nothing but dates.
    pub fn dates_like(&self, text: &str) -> Shown<DateOrder> {
        let shapes = self.date_columns.get_or_init(|| {
            let (mut proofs, mut mixed) = (foldhash::HashSet::default(), foldhash::HashSet::default());
            let mut hear = |column, text: &str| match read_time(text) {
                Some(Reading::Only(order, _)) => proofs.extend([(column, DateShape::of(text), order)]),
                None if !is_no_value(text) => mixed.extend([column]),
                _ => {}
            };
            (self.reread)(&mut |_, fields| {
                Column::RECORD.texts(fields, &mut hear);
                true
            });
            let mut shapes = HashMap::default();
            for (_, shape, order) in proofs.into_iter().filter(|(column, ..)| !mixed.contains(column)) {
                let shown = shapes.entry(shape).or_insert(Shown::Nothing);
                *shown = shown.and(Shown::One(order));
            }
            shapes
        });
        shapes.get(&DateShape::of(text)).copied().unwrap_or(Shown::Nothing)
    }

    /// `None` unless the file is a table.
    pub fn delimiter(&self) -> Option<Delimiter> {
        *self.delimiter.get_or_init(|| {
            let mut found = None;
            (self.reread)(&mut |delimiter, _| {
                found = delimiter;
                false
            });
            found
        })
    }

    /// Whether any column has one. Where commas part the fields too, what may be a list does not count.
    pub fn has_decimal_commas(&self) -> bool {
        *self.has_decimal_commas.get_or_init(|| {
            let heard = [&self.decimals.start, &self.decimals.whole].into_iter().filter_map(OnceLock::get);
            let has_only_points = |it: &Evidence<_>| it.columns.values().all(|&it| it == Shown::One(Decimal::Point));
            if heard.filter(|evidence| evidence.is_whole).any(has_only_points) {
                return false;
            }
            let (has_lists, mut found) = (matches!(self.delimiter(), None | Some(Delimiter::Comma)), false);
            (self.reread)(&mut |_, fields| {
                Column::RECORD.texts(fields, &mut |_, text| {
                    found |= (self.decimals.evidence_in)(text) == Some(Decimal::Comma)
                        && !(has_lists && may_be_a_list(text));
                });
                !found
            });
            found
        })
    }

    /// The top-level fields that hold a time in most of the first records.
    pub fn time_fields(&self) -> &[String] {
        self.time_fields.get_or_init(|| {
            let (mut counts, mut records) = (BTreeMap::<String, usize>::new(), 0);
            (self.reread)(&mut |_, fields| {
                for (name, _) in fields.entries().iter().filter(|(name, value)| holds_time(name, value)) {
                    *counts.entry(name.to_string()).or_default() += 1;
                }
                records += 1;
                records < RECORDS_SAMPLED
            });
            counts.into_iter().filter(|(_, count)| count * 2 > records).map(|(name, _)| name).collect()
        })
    }

    /// Notes a value that the file leaves open.
    pub fn doubt(&self, offset: i64, detail: &str) {
        let mut first = lock(&self.first_doubt);
        if first.as_ref().is_none_or(|(earliest, _)| offset < *earliest) {
            *first = Some((offset, detail.to_owned()));
        }
    }

    pub fn first_doubt(&self) -> Option<(i64, String)> {
        lock(&self.first_doubt).clone()
    }

    fn answer<C: Copy + PartialEq>(&self, question: &Question<C>, column: Column) -> Shown<C> {
        let mut evidence = question.start.get_or_init(|| self.gather(question.evidence_in, Some(column)));
        if !evidence.is_whole && !evidence.columns.contains_key(&column) {
            evidence = question.whole.get_or_init(|| self.gather(question.evidence_in, None));
        }
        evidence.columns.get(&column).copied().unwrap_or(Shown::Nothing)
    }

    /// What a column shows does not depend on how far the look goes, and so not on which thread asks first.
    fn gather<C: Copy + PartialEq>(&self, evidence_in: fn(&str) -> Option<C>, until: Option<Column>) -> Evidence<C> {
        let (mut columns, mut records, mut is_whole) = (HashMap::default(), 0, true);
        (self.reread)(&mut |_, fields| {
            Column::RECORD.texts(fields, &mut |column, text| {
                let is_heard = records < RECORDS_HEARD || !columns.contains_key(&column);
                if let Some(convention) = is_heard.then(|| evidence_in(text)).flatten() {
                    let shown = columns.entry(column).or_insert(Shown::Nothing);
                    *shown = shown.and(Shown::One(convention));
                }
            });
            records += 1;
            is_whole = records < RECORDS_HEARD || until.is_none_or(|column| !columns.contains_key(&column));
            is_whole
        });
        Evidence { columns, is_whole }
    }
}

/// Such as `1,2`. Nobody lists `0,45`, `4,05` or `1.200,5`.
fn may_be_a_list(text: &str) -> bool {
    text.split(',').all(|item| !item.starts_with('0') && item.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Any id could pass for an epoch time, so a number counts only under a name that speaks of time.
pub fn holds_time(name: &str, value: &Value) -> bool {
    let is_number = match value {
        Value::Text(text) => text.trim().parse::<f64>().is_ok(),
        Value::Integer(_) | Value::Float(_) => true,
        _ => return false,
    };
    let speaks_of_time = || {
        let name = name.to_lowercase();
        ["time", "date", "epoch", "created", "posted", "published", "unix"].iter().any(|word| name.contains(word))
            || ["_at", "_ts", "_utc"].iter().any(|ending| name.ends_with(ending))
    };
    read_time(value.to_text().trim()).is_some() && (!is_number || speaks_of_time())
}
