//! Seeded synthetic streams for the demo. Nothing in them is real.

pub mod meters;
pub mod posts;
pub mod prices;

use std::time::Duration;

/// A stream, in time order, and what it takes to run it.
pub struct Synthetic {
    /// What the stream holds, in a sentence for the user.
    pub about: &'static str,
    /// TOML with `kind` and any other settings, but no source or output.
    pub settings: &'static str,
    pub messages: Vec<Message>,
}

/// A stream that goes on, a step at a time.
pub struct Ongoing {
    /// Its messages are those from before the start.
    pub past: Synthetic,
    pub steps: Box<dyn Iterator<Item = Vec<Message>> + Send>,
    /// How long a step takes on the wall clock.
    pub pace: Duration,
}

impl Ongoing {
    fn after(
        steps_past: usize,
        mut steps: impl Iterator<Item = Vec<Message>> + Send + 'static,
        pace: Duration,
        (about, settings): (&'static str, &'static str),
    ) -> Self {
        let messages = steps.by_ref().take(steps_past).flatten().collect();
        Self { past: Synthetic { about, settings, messages }, steps: Box::new(steps), pace }
    }
}

pub struct Message {
    pub key: String,
    pub value: String,
}

/// The days from one on, up to yesterday. A run would reject what comes after.
fn days_since(first: jiff::civil::Date) -> impl Iterator<Item = jiff::civil::Date> {
    let today = fitstream_io::runtime::wall_clock().date(&jiff::tz::TimeZone::UTC);
    std::iter::successors(Some(first), |date| date.tomorrow().ok()).take_while(move |&date| date < today)
}
