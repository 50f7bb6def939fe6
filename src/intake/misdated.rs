//! Finding the few records that are dated far ahead of the rest of a bounded input.
//!
//! The end of the input closes the windows up to its newest event. After a mistyped date, all that
//! follows would be late. `docs/reference/limits.md` has the rule in words.

use std::collections::{BTreeMap, BTreeSet};

use fitstream_core::kinds::EventBody;
use fitstream_core::model::{PartitionId, Reject, RejectReason, Span, Time};
use fitstream_core::tables::RejectRow;

use super::counts::reject_row;
use super::decode::ValidEvents;

/// More records than this, with no wide gap between them, are data that has resumed.
const MOST_TOGETHER: usize = 5;
const MOST_DAYS: usize = 20;
/// The rest must be enough to show what gaps are usual.
const FEWEST_SOUND: u64 = 10;
const SOUND_FOR_A_MISDATED: u64 = 5;
const TIMES_THE_USUAL_GAP: i64 = 10;
/// Data that has run for this many days since a pause is taken to be steady again.
const STEADY_DAYS: usize = 7;
/// A reply may well come days after the rest. A mistyped date is further off.
const LEAST_GAP: Span = Span::from_micros(7 * Span::DAY.micros());
/// A long input or a long window asks for a longer gap, but only up to this.
const AMPLE_GAP: Span = Span::from_micros(28 * Span::DAY.micros());

/// The records of each day in UTC. Each post of a page counts as one, and so does a wide row of readings.
#[derive(Default)]
pub struct Calendar {
    days: BTreeMap<i64, Day>,
    records: u64,
    latest: Option<(PartitionId, i64)>,
}

struct Day {
    first: Time,
    last: Time,
    records: u64,
    /// The number of its latest record.
    latest: u64,
    /// For as long as the day may turn out to hold only misdated records.
    suspects: Option<Vec<Suspect>>,
}

/// A record, with the times of its events on one day.
struct Suspect {
    number: u64,
    partition: PartitionId,
    row: RejectRow,
    times: Vec<Time>,
}

/// The events that earlier runs gave the output.
#[derive(Clone, Copy)]
pub struct Stored {
    pub events: u64,
    pub first: Time,
    pub last: Time,
}

pub struct Misdated {
    /// Every event after this time is one.
    pub last_sound: Time,
    pub rejects: Vec<(PartitionId, RejectRow)>,
}

impl Calendar {
    pub fn note<Body: EventBody>(&mut self, ValidEvents { events, frames, batch }: &ValidEvents<Body>, keep_raw: bool) {
        for (time, frame) in events.iter().zip(frames).map(|(event, &at)| (event.time, &batch.frames[at])) {
            let unseen = || Day { first: time, last: time, records: 0, latest: 0, suspects: Some(Vec::new()) };
            let day = self.days.entry(time.micros().div_euclid(Span::DAY.micros())).or_insert_with(unseen);
            let place = (batch.partition, frame.offset);
            self.records += u64::from(self.latest.replace(place) != Some(place) || !Body::SHARES_A_DATE);
            let is_another = std::mem::replace(&mut day.latest, self.records) != self.records;
            (day.first, day.last) = (day.first.min(time), day.last.max(time));
            day.records += u64::from(is_another);
            day.suspects.take_if(|_| day.records > MOST_TOGETHER as u64);
            let Some(suspects) = &mut day.suspects else { continue };
            if is_another {
                let row = reject_row(batch, frame, Reject::new(RejectReason::Future, ""), keep_raw);
                suspects.push(Suspect { number: self.records, partition: batch.partition, row, times: Vec::new() });
            }
            suspects.last_mut().into_iter().for_each(|suspect| suspect.times.push(time));
            if let Some((&oldest, _)) = self.days.iter().rev().nth(MOST_DAYS) {
                // Either the new day is too old to be a suspect, or it has made another so.
                for number in [oldest, oldest.min(time.micros().div_euclid(Span::DAY.micros()))] {
                    self.days.entry(number).and_modify(|day| day.suspects = None);
                }
            }
        }
    }

    pub fn misdated(self, window_size: Span, stored: Option<Stored>) -> Option<Misdated> {
        let mut days: Vec<_> = self.days.into_values().collect();
        let least_gap = window_size.clamp(LEAST_GAP, AMPLE_GAP);
        let (mut together, mut misdated, mut cut) = (BTreeSet::new(), 0, None);
        for at in (1..days.len()).rev() {
            let (sound, Some(suspects)) = (&days[..at], &days[at].suspects) else { break };
            together.extend(suspects.iter().map(|suspect| suspect.number));
            if together.len() > MOST_TOGETHER {
                break;
            }
            let last_sound = stored.map_or(sound[at - 1].last, |stored| stored.last.max(sound[at - 1].last));
            let gap = days[at].first - last_sound;
            if gap > least_gap {
                misdated += std::mem::take(&mut together).len() as u64;
                let needed = FEWEST_SOUND.max(SOUND_FOR_A_MISDATED * misdated);
                let rest = Rest::of(sound);
                // A run of nothing but suspects is how the user says that their dates are right.
                let is_all_suspects =
                    |stored: &Stored| rest.records <= MOST_TOGETHER as u64 && sound[0].first - stored.last > least_gap;
                let stored = stored.filter(|stored| rest.records < needed && !is_all_suspects(stored));
                let rest = stored.map_or(rest, |stored| rest.with(stored));
                cut = (rest.records >= needed && rest.is_unlike(gap)).then_some((at, last_sound)).or(cut);
            }
        }
        let (at, last_sound) = cut?;
        let suspects = days.drain(at..).flat_map(|day| day.suspects).flatten();
        Some(Misdated { last_sound, rejects: suspects.flat_map(|suspect| suspect.rejects(last_sound)).collect() })
    }
}

/// What comes before a gap.
#[derive(Clone, Copy)]
struct Rest {
    records: u64,
    length: Span,
    usual_gap: Span,
    /// The longest of late. Data that has just paused may pause as long again.
    pause: Span,
}

impl Rest {
    /// An old outage, or a date that is mistyped into the past, hardly changes it.
    fn of(days: &[Day]) -> Self {
        let mut gaps: Vec<_> = days.windows(2).map(|pair| pair[1].first - pair[0].last).chain([Span::ZERO]).collect();
        let mut before = 0;
        let follows_data = |day: &Day| {
            before += day.records;
            before > MOST_TOGETHER as u64
        };
        let first_pause =
            days.iter().position(follows_data).unwrap_or(days.len()).max(days.len().saturating_sub(STEADY_DAYS));
        let pause = gaps[first_pause..].iter().copied().max().unwrap_or_default();
        let upper_quartile = (gaps.len() - 1) * 3 / 4;
        Self {
            records: days.iter().map(|day| day.records).sum(),
            length: Span::DAY * days.len() as i64,
            usual_gap: *gaps.select_nth_unstable(upper_quartile).1,
            pause,
        }
    }

    fn with(self, stored: Stored) -> Self {
        let length = stored.last - stored.first;
        let mean_gap = Span::from_micros(length.micros() / stored.events.max(1) as i64);
        Self {
            records: self.records + stored.events,
            length: self.length.max(length),
            usual_gap: self.usual_gap.max(mean_gap),
            ..self
        }
    }

    fn is_unlike(self, gap: Span) -> bool {
        gap > self.usual_gap * TIMES_THE_USUAL_GAP && gap > self.length.min(AMPLE_GAP).max(self.pause)
    }
}

impl Suspect {
    fn rejects(self, last_sound: Time) -> impl Iterator<Item = (PartitionId, RejectRow)> {
        let Self { partition, mut row, times, .. } = self;
        times.into_iter().map(move |time| {
            let detail = format!(
                "{time} is far ahead of the rest of the input, which ends at {last_sound}; if the time is right, \
                 give the record to a run of its own"
            );
            let raw = row.raw.take();
            (partition, RejectRow { detail: detail.into(), raw, near_time: Some(last_sound), ..row.clone() })
        })
    }
}
