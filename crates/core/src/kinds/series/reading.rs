//! One number of a meter or ticker, and many as a checkpoint stores them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::kinds::EventBody;
use crate::kinds::rows::{bytes_of_pairs, bytes_of_text};
use crate::model::{Kept, Span, Text, Unit};
use crate::settings::MeterSettings;

/// A larger source counts with each of its readings, because each is sorted on disk with a copy of it.
const BYTES_OF_A_SMALL_SOURCE: usize = 800;

/// What many readings have in common.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub entity: Text,
    /// The other columns that could tell two registers apart, as names and values.
    pub tags: Vec<(Text, Text)>,
    pub kept: Kept,
}

impl Source {
    pub(super) fn bytes(&self) -> usize {
        let spare = size_of::<(Text, Text)>() * (self.tags.capacity() - self.tags.len());
        let pairs = bytes_of_pairs(&self.tags) + spare + bytes_of_pairs(self.kept.pairs());
        size_of::<Self>() + 16 + bytes_of_text(&self.entity) + pairs
    }
}

/// How a reading's own input says that it is to be read, where the settings do not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Form {
    #[default]
    AsSet,
    /// It is stamped with the end of its interval.
    Ending,
    Register,
    /// A register of import less one of export, which may run backwards.
    NetRegister,
}

/// All of a reading but its value. It seldom changes from one to the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attributes {
    pub source: Arc<Source>,
    /// Whether it is a mean power or flow.
    pub is_power: bool,
    #[serde(default)]
    pub unit: Unit,
    /// The length of its interval, [`Attributes::UNTIL_THE_NEXT`], or 0 where the record does not say.
    pub seconds: u32,
    /// How much later its local time comes again as the clocks go back, or 0.
    pub again_after_minutes: u16,
    #[serde(default)]
    pub form: Form,
}

impl Attributes {
    /// The length of a power that is logged only when it changes.
    pub const UNTIL_THE_NEXT: u32 = u32::MAX;

    pub fn of(source: Arc<Source>) -> Self {
        Self { source, is_power: false, unit: Unit::default(), seconds: 0, again_after_minutes: 0, form: Form::AsSet }
    }

    pub fn length(&self) -> Option<Span> {
        (self.seconds > 0 && !self.is_held()).then(|| Span::SECOND * self.seconds.into())
    }

    pub fn looks_back(&self, settings: &MeterSettings) -> bool {
        self.form != Form::AsSet || settings.looks_back()
    }

    pub fn is_a_register(&self, settings: &MeterSettings) -> bool {
        matches!(self.form, Form::Register | Form::NetRegister) || settings.is_cumulative()
    }

    pub fn is_held(&self) -> bool {
        self.seconds == Self::UNTIL_THE_NEXT
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// A price, an amount or a load.
    pub value: f64,
    pub attributes: Attributes,
}

impl EventBody for Reading {
    type Columns = Vec<Alike>;

    const SHARES_A_DATE: bool = true;

    fn push_to(self, columns: &mut Vec<Alike>) {
        match columns.last_mut().filter(|last| last.attributes == self.attributes) {
            Some(last) => last.values.push(self.value),
            None => columns.push(Alike { attributes: self.attributes, values: vec![self.value] }),
        }
    }

    fn all_of(columns: Vec<Alike>) -> impl Iterator<Item = Self> {
        columns.into_iter().flat_map(|Alike { attributes, values }| {
            values.into_iter().map(move |value| Self { value, attributes: attributes.clone() })
        })
    }

    fn entity(&self) -> Option<&Text> {
        Some(&self.attributes.source.entity)
    }

    fn kept(&self) -> &Kept {
        &self.attributes.source.kept
    }

    fn outline(&self) -> String {
        let unit = match self.attributes {
            Attributes { is_power: true, unit, .. } => format!(" {}", unit.of_load()),
            // A price has this one too.
            Attributes { unit: Unit::Kwh, .. } => String::new(),
            Attributes { unit, .. } => format!(" {unit}"),
        };
        let form = match self.attributes.form {
            Form::AsSet => "",
            Form::Ending => ", up to this time",
            Form::Register | Form::NetRegister => " on the register",
        };
        format!("{}: {}{unit}{form}", self.attributes.source.entity, self.value)
    }

    fn heap_bytes(&self) -> usize {
        let (source, own) = (&self.attributes.source, self.attributes.source.bytes());
        if own <= BYTES_OF_A_SMALL_SOURCE && Arc::strong_count(source) > 2 { 0 } else { own }
    }
}

/// Readings in a row that differ only in their values.
#[derive(Serialize, Deserialize)]
pub struct Alike {
    attributes: Attributes,
    values: Vec<f64>,
}
