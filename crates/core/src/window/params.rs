//! The `[window]` section.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use smart_default::SmartDefault;

use super::Shape;
use crate::error::{Error, Result};
use crate::model::{ByteSize, Span};

/// A year of hourly windows fits. Each one more is one more copy of every row in `members`.
const MOST_WINDOWS_FOR_A_RECORD: i64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display, SerializeDisplay, DeserializeFromStr)]
pub enum Size {
    #[display("all")]
    All,
    Of(Span),
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        text.parse().map(Self::Of).map_err(|why| format!("{why}, or \"all\""))
    }
}

/// What a kind uses where the settings are silent.
#[derive(Clone, Copy, Debug)]
pub struct WindowDefaults {
    pub size: Span,
    pub slide: Span,
    pub lateness: Span,
    /// Whether a file run with no window set picks one from the rate of its rows.
    pub from_rate: bool,
    pub max_late: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct WindowSettings {
    pub size: Option<Size>,
    pub slide: Option<Span>,
    pub lateness: Option<Span>,
    #[default(Span::SECOND * 30)]
    pub idle: Span,
    /// How far past the wall clock an event may be dated. It covers any mix-up of time zones.
    #[default(Span::DAY)]
    pub future: Span,
    /// The share of a file's events that may be too late for all their windows.
    pub max_late: Option<f64>,
    #[default(10_000)]
    pub max_groups: usize,
    /// For the open windows of all streams. When absent, it follows from the memory that the process may use.
    pub max_memory: Option<ByteSize>,
}

impl WindowSettings {
    pub fn is_unset(&self) -> bool {
        self.size.is_none() && self.slide.is_none()
    }

    pub fn shape(&self, defaults: WindowDefaults) -> Result<Shape> {
        if let Some(share) = self.max_late.filter(|share| !(0.0..=1.0).contains(share)) {
            return Err(Error::setting("window.max_late", format!("{share} is not a share between 0 and 1")));
        }
        let size = match self.size {
            Some(Size::All) => return Ok(Shape::All),
            Some(Size::Of(size)) => size,
            None => defaults.size.max(self.slide.unwrap_or_default()),
        };
        let slide = self.slide.unwrap_or_else(|| default_slide(size, defaults));
        if size < Span::MILLISECOND || slide < Span::MILLISECOND {
            let key = if size < Span::MILLISECOND { "window.size" } else { "window.slide" };
            return Err(Error::setting(key, "must be 1ms or more"));
        }
        if slide > size {
            let problem = format!("{slide} is longer than window.size ({size}), so some records would be in no window");
            return Err(Error::setting("window.slide", problem));
        }
        if size > slide * MOST_WINDOWS_FOR_A_RECORD {
            let windows = size.micros() / slide.micros();
            let problem = format!(
                "a slide of {slide} on a size of {size} puts each record in {windows} windows; the limit is {MOST_WINDOWS_FOR_A_RECORD}"
            );
            return Err(Error::setting("window.slide", problem));
        }
        Ok(Shape::Sliding { size, slide })
    }
}

/// The kind's slide, unless the size is so much longer that it would make needlessly many windows.
fn default_slide(size: Span, defaults: WindowDefaults) -> Span {
    if defaults.from_rate && size > defaults.size { super::choice::slide_for(size) } else { defaults.slide.min(size) }
}
