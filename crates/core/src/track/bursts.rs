//! Whether a story runs far above what its own past and the stream's volume would give it.

use serde::{Deserialize, Serialize};

use crate::model::Time;

/// A burst has this many times the expected rows.
const TIMES_EXPECTED: f32 = 3.0;
/// Minus the logarithm of the chance of so many, which is about one in 50,000.
const SURPRISE: f32 = 9.0;
/// Of all distinct recent rows. A larger stream has more small stories, and must not bring more alerts.
const LEAST_SHARE: f32 = 0.015;
/// Copies do not count for this, so one much shared post is no news.
const FEWEST_DISTINCT_ROWS: f32 = 9.0;

/// A sum over time in which the past fades. The latest additions are held back, so that a rise does not hide itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Usual {
    pub past: f32,
    latest: Vec<(Time, f32)>,
}

impl Usual {
    pub fn add(&mut self, at: Time, amount: f32) {
        self.latest.extend((amount > 0.0).then_some((at, amount)));
    }

    /// Keeps `left` of the past, and adds to it what came by `past_until`.
    pub fn age(&mut self, left: f32, past_until: Time) {
        let due = self.latest.extract_if(.., |&mut (at, _)| at <= past_until).map(|(_, amount)| amount);
        self.past = left * self.past + due.sum::<f32>();
    }

    pub fn absorb(&mut self, other: Self) {
        self.past += other.past;
        self.latest.extend(other.latest);
    }

    pub fn part_before(&self, time: Time, share: f32) -> Self {
        let earlier = self.latest.iter().filter(|&&(at, _)| at < time);
        Self { past: share * self.past, latest: earlier.map(|&(at, amount)| (at, share * amount)).collect() }
    }

    pub fn split_off_latest(&mut self) -> Self {
        Self { past: 0.0, latest: std::mem::take(&mut self.latest) }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.latest)
    }
}

fn surprise(seen: f32, expected: f32) -> f32 {
    seen * (seen / expected).ln() - (seen - expected)
}

/// Rows of a story, and of its whole stream, in some stretch of time.
#[derive(Clone, Copy, Debug)]
pub struct Volume {
    pub own: f32,
    pub all: f32,
    pub seconds: f32,
}

impl Volume {
    /// What a story that ran like this would have in the other stretch. It grows with the rest of the stream, but does
    /// not shrink with it, or a steady story would burst whenever the rest fell silent. The past has one row at least.
    fn expects(self, now: Self) -> Option<f32> {
        (self.seconds > 0.0).then_some((self.own + 1.0) * now.seconds / self.seconds * self.rush(now))
    }

    /// How many times faster the rest of the stream runs in the other stretch, and at least 1.
    fn rush(self, now: Self) -> f32 {
        let rate = |it: Self| ((it.all - it.own).max(0.0) + 1.0) / it.seconds;
        (rate(now) / rate(self)).max(1.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Burst {
    pub rows: f32,
    pub expected: f32,
    /// How long it took them to come.
    pub seconds: f32,
    pub is_news: bool,
}

impl Burst {
    /// It is given the distinct rows of the story and of the stream. `None` if the stream has no past.
    pub fn of(recent: Volume, (distinct_rows, of_all): (f32, f32), past: Volume) -> Option<Self> {
        let expected = past.expects(recent)?;
        let fewest = FEWEST_DISTINCT_ROWS.max(LEAST_SHARE * of_all);
        let is_news = recent.own >= TIMES_EXPECTED * expected
            && surprise(recent.own, expected) >= SURPRISE
            && distinct_rows >= fewest;
        Some(Self { rows: recent.own, expected, seconds: recent.seconds, is_news })
    }

    /// How many times the expected rows it has.
    pub fn ratio(self) -> f64 {
        (f64::from(self.rows / self.expected.max(1.0)) * 100.0).round() / 100.0
    }
}
