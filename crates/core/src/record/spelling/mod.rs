//! Times and numbers as people and programs write them.

mod epoch;
mod numbers;
mod times;

use std::borrow::Cow;

pub use epoch::{from_day_number, from_epoch, from_fractional_epoch};
pub use numbers::{Decimal, read_number};
pub use times::{DateOrder, is_bare_date, is_clock, read_offset, read_time};

/// How spreadsheets, databases and sensors write that there is no value.
const NO_VALUE: &[&str] =
    &["", "-", "–", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "unknown", "unavailable", "no data", "missing"];

pub fn is_no_value(text: &str) -> bool {
    NO_VALUE.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Full-width digits and signs, as Japanese and Chinese keyboards type them, become ASCII.
pub fn narrow(text: &str) -> Cow<'_, str> {
    let narrowed = |it| if ('！'..='～').contains(&it) { char::from((it as u32 - 0xfee0) as u8) } else { it };
    if text.is_ascii() { text.into() } else { text.chars().map(narrowed).collect() }
}

/// What a spelling can mean, where two conventions `C` compete.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading<C, T> {
    /// The same under both.
    Plain(T),
    /// Only this convention gives it a meaning.
    Only(C, T),
    /// One meaning under the first convention, and another under the second.
    Either([(C, T); 2]),
}

impl<C: Copy + PartialEq, T: Copy + PartialEq> Reading<C, T> {
    fn of(meanings: [(C, Option<T>); 2]) -> Option<Self> {
        match meanings {
            [(_, Some(one)), (_, Some(other))] if one == other => Some(Self::Plain(one)),
            [(first, Some(one)), (second, Some(other))] => Some(Self::Either([(first, one), (second, other)])),
            [(only, Some(meaning)), _] | [_, (only, Some(meaning))] => Some(Self::Only(only, meaning)),
            _ => None,
        }
    }

    pub fn under(self, convention: C) -> Option<T> {
        match self {
            Self::Plain(meaning) => Some(meaning),
            Self::Only(only, meaning) => (only == convention).then_some(meaning),
            Self::Either([(first, one), (_, other)]) => Some(if first == convention { one } else { other }),
        }
    }

    /// The convention that this spelling proves.
    pub fn evidence(self) -> Option<C> {
        match self {
            Self::Only(convention, _) => Some(convention),
            _ => None,
        }
    }
}
