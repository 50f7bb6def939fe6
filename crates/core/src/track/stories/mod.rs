//! Following stories over time: through gaps, through changes of their topics, and into each other.
//!
//! `docs/methods/stories.md` explains the steps.

mod frame;
mod known;
mod likeness;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use self::frame::seconds;
pub use self::frame::{Counts, Followed, Frame, Merger, Present, Sighting};
use self::known::Known;
use super::Unused;
use super::bursts::{Burst, Usual, Volume};
use crate::model::{Span, Time};

/// A story is remembered for this long after its last window, or for so many windows' lengths if that is longer.
const MEMORY: Span = Span::from_micros(3 * Span::DAY.micros());
const WINDOWS_REMEMBERED: i64 = 4;
/// Besides those of the previous window.
const MOST_REMEMBERED: usize = 500;
/// A story of fewer rows is remembered for only two windows' lengths.
const ROWS_WORTH_REMEMBERING: f32 = 10.0;
/// In windows' lengths: how soon the past counts half in a usual rate, and how long an alert stands.
const HALF_LIFE: f32 = 12.0;
/// In windows' lengths, how old a row is when it begins to count there.
const LAG: i64 = 2;
/// The cosine from which two stories are one. It is more if the later has been news, unless they broke out together.
const SAME: f32 = 0.35;
const SAME_NEWS: f32 = 0.55;
const SAME_OUTBREAK: f32 = 0.03;
/// In windows' lengths, how close the starts of those are.
const TOGETHER: f32 = 0.3;
/// The cosine under which a burst is not of the story that it has come up in.
const UNLIKE: f32 = 0.45;
/// So many rows of a story may come before it is found. Any more show that it was going on unseen.
const FIRST_ROWS: f32 = 4.0;
/// A story with a row in this first part of a young stream has been there all along.
const AT_THE_START: f32 = 0.25;

pub fn memory(window_size: Span) -> Span {
    MEMORY.max(window_size * WINDOWS_REMEMBERED)
}

/// The stories that one group remembers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stories {
    known: Vec<Known>,
    /// The start of the group's first window, and the end of its last.
    seen: Option<(Time, Time)>,
    rows: Usual,
    seconds: Usual,
}

/// One window on its way through the steps. Stories are known by their places in `known`.
struct Following<'a> {
    frame: &'a Frame,
    /// For each story, itself or the one that it has become part of.
    heirs: Vec<usize>,
    /// The stories from this place on have begun in the window.
    known_before: usize,
    mergers: Vec<Merger>,
}

impl Following<'_> {
    fn heir(&self, place: usize) -> usize {
        let heirs = std::iter::successors(Some(place), |&place| Some(self.heirs[place]).filter(|&next| next != place));
        heirs.last().unwrap_or(place)
    }
}

impl Stories {
    pub fn bytes(&self) -> usize {
        self.known.iter().map(Known::bytes).sum::<usize>() + self.rows.bytes() + self.seconds.bytes()
    }

    pub fn follow(&mut self, frame: &Frame, sightings: &[Sighting], unused: &mut Unused) -> Followed {
        self.age(frame);
        let (candidates, known_before) = (likeness::candidates(&self.known, sightings), self.known.len());
        let mut places = vec![0; sightings.len()];
        for (at, sighting) in sightings.iter().enumerate().sorted_by_key(|(_, it)| Reverse(it.counts.all as u64)) {
            let home = candidates[at].iter().find(|it| it.is_kindred(&self.known[it.place], sighting, frame.is_prose));
            places[at] = home.map(|it| it.place).unwrap_or_else(|| {
                self.known.push(Known::new(unused.story(), sighting, frame));
                self.known.len() - 1
            });
        }
        let mut window = Following { frame, heirs: (0..self.known.len()).collect(), known_before, mergers: Vec::new() };
        for (&place, others) in places.iter().zip(&candidates).filter(|(place, _)| **place < known_before) {
            for other in others.iter().map(|other| other.place) {
                let later = if self.known[place].started_at > self.known[other].started_at { place } else { other };
                let least = if self.known[later].announced_at.is_some() { SAME_NEWS } else { SAME };
                self.merge_if_alike(&mut window, [place, other], least);
            }
        }

        let mut seen = BTreeMap::<usize, Sighting>::new();
        for (&place, sighting) in places.iter().zip(sightings) {
            seen.entry(window.heir(place)).and_modify(|it| it.add(sighting)).or_insert_with(|| sighting.clone());
        }
        seen.iter().for_each(|(&place, sighting)| self.inherit(&window, place, sighting));
        let mut bursts = BTreeMap::new();
        for (&place, sighting) in &seen {
            let Counts { all, new, .. } = sighting.counts;
            self.known[place].see(frame, sighting, if place < known_before { new } else { all });
            let burst = self.burst(frame, place, sighting.counts);
            let is_due = burst.is_some_and(|burst| burst.is_news) && self.may_be_announced(frame, place);
            let place =
                if is_due { self.renew_if_unlike(&mut window, place, sighting, &mut places, unused) } else { place };
            bursts.insert(place, (burst, is_due));
        }
        let due = bursts.iter().filter(|(_, (_, is_due))| *is_due).map(|(&place, _)| place).collect_vec();
        let announced = self.announce(&mut window, &due);

        let ids = places.iter().map(|&place| self.known[window.heir(place)].id).collect();
        let present = bursts.keys().map(|&place| window.heir(place)).unique().map(|place| Present {
            id: self.known[place].id,
            started_at: self.known[place].started_at,
            is_new: place >= known_before,
            burst: bursts.get(&place).and_then(|it| it.0),
            is_announced: announced.contains(&place),
        });
        let (present, mut places) = (present.collect(), 0..);
        self.known.retain(|_| places.next().is_some_and(|place| window.heirs[place] == place));
        Followed { ids, present, mergers: window.mergers }
    }

    /// Lets the past fade, forgets what is too old, and counts the window's new rows.
    fn age(&mut self, frame: &Frame) {
        let (first, since) = self.seen.unwrap_or((frame.start, frame.start));
        self.seen = Some((first, frame.end));
        // A young stream cannot wait that long for a past.
        let lag = (frame.size * LAG).min(Span::from_micros((frame.end - first).micros() / 2));
        let (left, past_until) = (frame.left_since(since, HALF_LIFE), frame.recent_from.min(frame.end - lag));
        let usuals = self.known.iter_mut().map(|story| &mut story.usual).chain([&mut self.rows, &mut self.seconds]);
        usuals.for_each(|usual| usual.age(left, past_until));
        self.rows.add(frame.end, frame.counts.new);
        self.seconds.add(frame.end, seconds(frame.end - since.max(frame.start)));

        let kept =
            |story: &Known| if story.rows >= ROWS_WORTH_REMEMBERING { memory(frame.size) } else { frame.size * 2 };
        self.known.retain(|story| story.last_window >= frame.end - kept(story));
        let most = MOST_REMEMBERED + self.known.iter().filter(|story| story.last_window == since).count();
        if self.known.len() > most {
            let worth = |story: &Known| story.rows / seconds(since - story.last_window);
            self.known.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
            self.known.truncate(most);
        }
    }

    /// The one with more rows goes on.
    fn merge_if_alike(&mut self, window: &mut Following, pair: [usize; 2], least: f32) {
        let mut pair = pair.map(|place| window.heir(place));
        pair.sort_by(|&a, &b| self.known[b].rows.total_cmp(&self.known[a].rows));
        if let Ok([kept, gone]) = self.known.get_disjoint_mut(pair)
            && window.frame.is_prose
            && kept.profile.cosine(&gone.profile) >= least
        {
            window.heirs[pair[1]] = pair[0];
            window.mergers.push(kept.absorb(gone, window.frame));
        }
    }

    /// Rows that were going on before are no burst just because they have come to another story.
    fn inherit(&mut self, window: &Following, place: usize, sighting: &Sighting) {
        let (Sighting { counts, continues, .. }, frame) = (sighting, window.frame);
        let (mut inherited, mut announced_at) = (0.0, None);
        for &(id, rows) in continues.iter().filter(|it| it.0 != self.known[place].id) {
            let is_like = |other: &&Known| other.profile.cosine(&sighting.profile) >= SAME;
            let Some(other) = self.known.iter().find(|other| other.id == id).filter(is_like) else { continue };
            inherited += other.usual.past * (rows.min(counts.all - counts.new) / other.size.max(1.0)).min(1.0);
            announced_at = announced_at.max(other.announced_at.filter(|_| 2.0 * rows > counts.all));
        }
        let story = &mut self.known[place];
        if place >= window.known_before {
            // A young stream has no rows but recent ones.
            if frame.recent_from == frame.start
                && seconds(sighting.first_row - frame.start) <= AT_THE_START * seconds(frame.end - frame.start)
            {
                story.usual = self.rows.part_before(frame.end, counts.all / frame.counts.all);
            }
            let unseen = (counts.all - counts.recent - FIRST_ROWS) / (frame.counts.all - frame.counts.recent).max(1.0);
            (inherited, story.announced_at) = (inherited.max(unseen * self.rows.past), announced_at);
        }
        story.usual.past += inherited;
    }

    fn burst(&self, frame: &Frame, place: usize, counts: Counts) -> Option<Burst> {
        let recent =
            Volume { own: counts.recent, all: frame.counts.recent, seconds: seconds(frame.end - frame.recent_from) };
        let past = Volume { own: self.known[place].usual.past, all: self.rows.past, seconds: self.seconds.past };
        let sudden = Burst::of(recent, (counts.distinct_recent, frame.counts.distinct_recent), past)?;
        // In a thin stream, only the whole window has rows enough to tell. It is twice as long, and needs twice as many.
        let whole = Volume { own: counts.all, all: frame.counts.all, seconds: seconds(frame.end - frame.start) };
        let goes_on = counts.recent >= 2.0 * sudden.expected;
        let slow = Burst::of(whole, (counts.distinct / 2.0, frame.counts.distinct / 2.0), past);
        slow.filter(|slow| slow.is_news && goes_on && !sudden.is_news).or(Some(sudden))
    }

    fn may_be_announced(&self, frame: &Frame, place: usize) -> bool {
        self.known[place].announced_at.is_none_or(|at| frame.left_since(at, HALF_LIFE) <= 0.5)
    }

    /// A burst that is unlike its story has crept in through a shared word. It gets a story of its own, at the place
    /// that is returned.
    fn renew_if_unlike(
        &mut self,
        window: &mut Following,
        place: usize,
        sighting: &Sighting,
        places: &mut [usize],
        unused: &mut Unused,
    ) -> usize {
        if self.known[place].former_profile().is_none_or(|former| former.cosine(&sighting.profile) >= UNLIKE) {
            return place;
        }
        let (heir, new) = (self.known[place].give_way(unused.story(), sighting, window.frame), self.known.len());
        self.known.push(heir);
        window.heirs.push(new);
        places.iter_mut().filter(|other| window.heir(**other) == place).for_each(|other| *other = new);
        new
    }

    /// Returns those of the `due` stories that are left to announce. One event may break out as several, such as one
    /// for each language, and then they share little more than their time.
    fn announce(&mut self, window: &mut Following, due: &[usize]) -> Vec<usize> {
        let (frame, mut announced) = (window.frame, Vec::<usize>::new());
        for &place in due {
            let started_at = self.known[place].started_at;
            let began_with_it =
                |story: &Known| seconds(story.started_at - started_at).abs() <= TOGETHER * seconds(frame.size);
            let is_fresh = started_at >= frame.end - frame.size * LAG;
            let is_out = |story: &Known| is_fresh && story.announced_at.is_some() && began_with_it(story);
            for other in self.known.iter().positions(is_out).collect_vec() {
                self.merge_if_alike(window, [other, place], SAME_OUTBREAK);
            }
            let place = window.heir(place);
            if self.may_be_announced(frame, place) {
                self.known[place].announced_at = Some(frame.end);
                announced.push(place);
            }
        }
        announced.into_iter().map(|place| window.heir(place)).collect()
    }
}
