//! Finding the few records that are dated far ahead of the rest of a bounded input.
//!
//! The end of the input closes the windows up to its newest event. After a mistyped date, all that
//! follows would be late. `docs/limits.md` has the rule in words.

use std::collections::{BTreeMap, BTreeSet};

use super::ledger::reject_row;
use super::stream::Sifted;
use crate::model::{PartitionId, Reject, RejectReason, Span, Time};
use crate::tables::RejectRow;

/// More records than this, with no wide gap between them, are data that has resumed.
const MOST_TOGETHER: usize = 5;
const MOST_DAYS: usize = 20;
/// The rest must be enough to show what gaps are usual.
const FEWEST_SOUND: u64 = 10;
const SOUND_FOR_A_STRAY: u64 = 5;
const TIMES_THE_WIDEST_GAP: i64 = 10;
/// No gap has to be longer than this, however long the input and its windows are.
const AMPLE_GAP: Span = Span::from_micros(28 * Span::DAY.micros());

/// The records of each day in UTC.
#[derive(Default)]
pub struct Calendar(BTreeMap<i64, Day>);

struct Day {
    first: Time,
    last: Time,
    records: u64,
    latest: Option<(PartitionId, i64)>,
    /// For as long as the day may turn out to be all strays.
    suspects: Option<Vec<Suspect>>,
}

/// A record, with the times of its events on one day.
struct Suspect {
    partition: PartitionId,
    row: RejectRow,
    times: Vec<Time>,
}

pub struct Strays {
    /// Every event after this time is one.
    pub last_sound: Time,
    pub rejects: Vec<(PartitionId, RejectRow)>,
}

impl Calendar {
    pub fn note<Body>(&mut self, Sifted { events, frames, batch }: &Sifted<Body>, keep_raw: bool) {
        for (time, frame) in events.iter().zip(frames).map(|(event, &at)| (event.time, &batch.frames[at])) {
            let unseen = || Day { first: time, last: time, records: 0, latest: None, suspects: Some(Vec::new()) };
            let day = self.0.entry(time.micros().div_euclid(Span::DAY.micros())).or_insert_with(unseen);
            let record = (batch.partition, frame.offset);
            let is_another = day.latest.replace(record) != Some(record);
            (day.first, day.last) = (day.first.min(time), day.last.max(time));
            day.records += u64::from(is_another);
            day.suspects.take_if(|_| day.records > MOST_TOGETHER as u64);
            let Some(suspects) = &mut day.suspects else { continue };
            if is_another {
                let row = reject_row(batch, frame, Reject::new(RejectReason::Future, ""), keep_raw);
                suspects.push(Suspect { partition: batch.partition, row, times: Vec::new() });
            }
            suspects.last_mut().into_iter().for_each(|suspect| suspect.times.push(time));
            if let Some((&oldest, _)) = self.0.iter().rev().nth(MOST_DAYS) {
                // Either the new day is too old to be a suspect, or it has made another so.
                for number in [oldest, oldest.min(time.micros().div_euclid(Span::DAY.micros()))] {
                    self.0.entry(number).and_modify(|day| day.suspects = None);
                }
            }
        }
    }

    /// `stored` is the time of the newest event that the output has.
    pub fn strays(self, window_size: Span, stored: Option<Time>) -> Option<Strays> {
        let mut days: Vec<_> = self.0.into_values().collect();
        let least_gap = window_size.clamp(Span::DAY, AMPLE_GAP);
        let (mut together, mut strays, mut cut) = (BTreeSet::new(), 0, None);
        for at in (1..days.len()).rev() {
            let (sound, Some(suspects)) = (&days[..at], &days[at].suspects) else { break };
            together.extend(suspects.iter().map(|suspect| (suspect.partition, suspect.row.source_offset)));
            if together.len() > MOST_TOGETHER {
                break;
            }
            let last_sound = stored.map_or(sound[at - 1].last, |stored| stored.max(sound[at - 1].last));
            let gap = days[at].first - last_sound;
            if gap > least_gap {
                strays += std::mem::take(&mut together).len() as u64;
                cut = stands_out(gap, strays, sound).then_some((at, last_sound)).or(cut);
            }
        }
        let (at, last_sound) = cut?;
        let suspects = days.drain(at..).flat_map(|day| day.suspects).flatten();
        Some(Strays { last_sound, rejects: suspects.flat_map(|suspect| suspect.rejects(last_sound)).collect() })
    }
}

fn stands_out(gap: Span, strays: u64, sound: &[Day]) -> bool {
    let widest = sound.windows(2).map(|pair| pair[1].first - pair[0].last).max().unwrap_or_default();
    let (records, length) =
        (sound.iter().map(|day| day.records).sum::<u64>(), sound[sound.len() - 1].last - sound[0].first);
    records >= FEWEST_SOUND.max(SOUND_FOR_A_STRAY * strays)
        && gap > widest * TIMES_THE_WIDEST_GAP
        && gap > length.min(AMPLE_GAP)
}

impl Suspect {
    fn rejects(self, last_sound: Time) -> impl Iterator<Item = (PartitionId, RejectRow)> {
        let Self { partition, mut row, times } = self;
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
