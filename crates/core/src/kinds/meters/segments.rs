//! Segments: meters whose weeks have a like shape, whatever their size.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::profile::{HOURS, Profile};
use super::segment_names::{Loads, names};
use super::slots::DayNumber;
use crate::cluster::points::least;
use crate::kinds::Energy;
use crate::model::{SegmentId, Text};
use crate::tables::List;

pub const MOST_SEGMENTS: usize = 50;
/// Without a given count.
const USUAL_COUNTS: std::ops::RangeInclusive<usize> = 3..=12;
/// The share of the variance that a further segment must explain, and that one of the first three must.
const SHARE_OF_A_SPLIT: f32 = 0.03;
const SHARE_OF_A_FIRST_SPLIT: f32 = 0.005;
/// For each meter. Below it, shapes differ by some percent at most.
const NEGLIGIBLE_ERROR: f32 = 0.002;
/// The old segments stand unless a fresh start explains this much more.
const FRESH_MARGIN: f32 = 0.01;
/// A fresh start is tried with every window for so long, and then once a week.
const DAYS_OF_YOUTH: i32 = 14;
const METERS_FOR_AN_ODD_ONE: usize = 10;
const MOST_PASSES: usize = 30;
const PASSES_FOR_AN_AXIS: usize = 6;
/// The square roots of the shares of weekdays and weekend days in a week.
const WEIGHTS: [f32; 2] = [0.845, 0.535];
const LANES: usize = 8;

/// The square root of each hour's load over the meter's mean. The root keeps a few peaks from deciding all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Week([[f32; HOURS]; 2]);

impl Week {
    /// Until a meter has had both sorts of day, one stands for the other.
    pub fn of(profile: &Profile) -> Option<Self> {
        let days = [false, true].map(|is_weekend| profile.loads(is_weekend).or(profile.loads(!is_weekend)));
        let days = [days[0]?, days[1]?];
        let mean = |class: usize| days[class].iter().map(|load| load.abs()).sum::<f32>() / HOURS as f32;
        let mean = WEIGHTS[0].powi(2) * mean(0) + WEIGHTS[1].powi(2) * mean(1);
        // A meter that uses nothing is flat.
        let root = |load: f32| if mean.is_normal() { (load.abs() / mean).sqrt().copysign(load) } else { 1.0 };
        Some(Self([0, 1].map(|class| days[class].map(|load| WEIGHTS[class] * root(load)))))
    }

    fn loads(&self) -> Loads {
        [0, 1].map(|class| self.0[class].map(|root| (root / WEIGHTS[class]).powi(2).copysign(root)))
    }

    fn with(mut self, other: &Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        self.0
            .as_flattened_mut()
            .iter_mut()
            .zip(other.0.as_flattened())
            .for_each(|(own, &it)| *own = combine(*own, it));
        self
    }

    fn dot(&self, other: &Self) -> f32 {
        let (mut sums, [own, theirs]) =
            ([0.0; LANES], [self, other].map(|it| it.0.as_flattened().as_chunks::<LANES>().0));
        own.iter().zip(theirs).for_each(|(a, b)| (0..LANES).for_each(|lane| sums[lane] += a[lane] * b[lane]));
        sums.iter().sum()
    }

    /// Of each segment, with the count of its meters.
    fn sums(weeks: &[Self], of_meter: &[usize], segments: usize) -> Vec<(Self, f32)> {
        let mut sums = vec![(Self::default(), 0.0); segments];
        for (week, &at) in weeks.iter().zip(of_meter) {
            sums[at] = (sums[at].0.with(week, |sum, it| sum + it), sums[at].1 + 1.0);
        }
        sums
    }

    fn mean((sum, count): (Self, f32)) -> Self {
        sum.with(&sum, |it, _| it / count)
    }

    fn less(&self, other: &Self) -> Self {
        self.with(other, |own, it| own - it)
    }

    fn error(&self, centre: &Self) -> f32 {
        let apart = self.less(centre);
        apart.dot(&apart)
    }
}

/// The oddest meters, drawn in towards the mean. Each would otherwise get a segment of its own.
fn drawn_in(weeks: &[Week]) -> Vec<Week> {
    let centre = Week::mean(Week::sums(weeks, &vec![0; weeks.len()], 1)[0]);
    let mut errors = weeks.iter().map(|week| week.error(&centre)).collect_vec();
    let limit = *errors.select_nth_unstable_by(weeks.len() / METERS_FOR_AN_ODD_ONE, |a, b| b.total_cmp(a)).1;
    let nearer = |week: &Week| match week.error(&centre) {
        error if error > limit => week.with(&centre, |own, centre| centre + (own - centre) * (limit / error).sqrt()),
        _ => *week,
    };
    weeks.iter().map(nearer).collect()
}

/// A result of k-means. Every centre has a meter.
struct Partition {
    centres: Vec<Week>,
    of_meter: Vec<usize>,
    error: f32,
}

impl Partition {
    /// By Hartigan's rule, which moves a meter whenever that lowers the error. It is stuck less often than Lloyd's.
    fn settled(weeks: &[Week], centres: Vec<Week>) -> Self {
        let nearest = |week: &Week| least(centres.iter().map(|it| week.error(it).into())).map_or(0, |(at, _)| at);
        let mut of_meter = weeks.iter().map(nearest).collect_vec();
        let taken = of_meter.iter().copied().sorted().dedup().collect_vec();
        of_meter.iter_mut().for_each(|at| *at = taken.partition_point(|other| other < at));
        let mut sums = Week::sums(weeks, &of_meter, taken.len());
        let mut centres = sums.iter().copied().map(Week::mean).collect_vec();
        for _ in 0..MOST_PASSES {
            let mut has_moved = false;
            for (week, own) in weeks.iter().zip(&mut of_meter) {
                let cost = |at: usize| match (sums[at].1, at == *own) {
                    (1.0, true) => -1.0,
                    (count, is_own) => {
                        week.error(&centres[at]) * count / if is_own { count - 1.0 } else { count + 1.0 }
                    }
                };
                let best = least((0..centres.len()).map(|at| cost(at).into())).map_or(*own, |(at, _)| at);
                if best != *own && cost(best) < cost(*own) {
                    for (at, sign) in [(std::mem::replace(own, best), -1.0), (best, 1.0)] {
                        sums[at] = (sums[at].0.with(week, |sum, it| sum + sign * it), sums[at].1 + sign);
                        centres[at] = Week::mean(sums[at]);
                    }
                    has_moved = true;
                }
            }
            if !has_moved {
                break;
            }
        }
        let error = weeks.iter().zip(&of_meter).map(|(week, &at)| week.error(&centres[at])).sum();
        Self { centres, of_meter, error }
    }

    /// A segment cut in two across the axis along which its meters differ most, and what that gains.
    fn halves(&self, weeks: &[Week], segment: usize) -> Option<(f32, Vec<Week>)> {
        let (own, centre) = (self.of_meter.iter().positions(|&at| at == segment), &self.centres[segment]);
        let own = own.map(|meter| weeks[meter]).collect_vec();
        let mut axis = own[least(own.iter().map(|week| (-week.error(centre)).into()))?.0].less(centre);
        for _ in 0..PASSES_FOR_AN_AXIS {
            let pulled = own.iter().map(|week| week.less(centre)).fold(Week::default(), |sum, apart| {
                let pull = apart.dot(&axis);
                sum.with(&apart, |sum, it| sum + pull * it)
            });
            let length = Some(pulled.dot(&pulled).sqrt()).filter(|length| length.is_normal())?;
            axis = pulled.with(&pulled, |it, _| it / length);
        }
        let halves =
            Self::settled(&own, [0.1, -0.1].map(|side| centre.with(&axis, |it, along| it + side * along)).into());
        Some((own.iter().map(|week| week.error(centre)).sum::<f32>() - halves.error, halves.centres))
    }

    /// With one more segment, if any can be cut.
    fn grown(&self, weeks: &[Week]) -> Option<Self> {
        let cuts = (0..self.centres.len()).filter_map(|segment| Some((segment, self.halves(weeks, segment)?)));
        let (segment, (_, halves)) = cuts.max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
        let mut centres = self.centres.clone();
        centres.splice(segment..=segment, halves);
        Some(Self::settled(weeks, centres)).filter(|grown| grown.centres.len() > self.centres.len())
    }

    /// Also returns the variance of all meters.
    fn fresh(weeks: &[Week], count: Option<usize>) -> (Self, f32) {
        let mut best = Self::settled(weeks, vec![Week::default()]);
        let variance = best.error;
        while best.centres.len() < count.unwrap_or(*USUAL_COUNTS.end()) {
            let share =
                if best.centres.len() < *USUAL_COUNTS.start() { SHARE_OF_A_FIRST_SPLIT } else { SHARE_OF_A_SPLIT };
            let needed = count.map_or((share * variance).max(NEGLIGIBLE_ERROR * weeks.len() as f32), |_| 0.0);
            match best.grown(weeks).filter(|grown| best.error - grown.error > needed) {
                Some(grown) => best = grown,
                None => break,
            }
        }
        (best, variance)
    }
}

#[derive(Clone)]
pub struct Segment {
    pub id: SegmentId,
    pub label: Text,
    /// Each hour's load over the mean.
    pub weekday: List<f64>,
    pub weekend: List<f64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Segments {
    centres: Vec<(SegmentId, Week)>,
    last_id: SegmentId,
    /// The first day that had segments, and the last on which a fresh start was tried.
    tried: Option<[DayNumber; 2]>,
}

impl Segments {
    /// Each meter's segment.
    pub fn update(&mut self, weeks: &[Week], count: Option<usize>, today: DayNumber) -> Vec<Segment> {
        if weeks.is_empty() {
            return Vec::new();
        }
        let (true_weeks, weeks) = (weeks, &if count.is_none() { drawn_in(weeks) } else { weeks.to_vec() });
        let old_centres = self.centres.iter().map(|it| it.1).collect_vec();
        let carried = (!old_centres.is_empty()).then(|| Partition::settled(weeks, old_centres));
        let carried = carried.filter(|it| count.is_none_or(|count| it.centres.len() == count));
        let is_due = self.tried.is_none_or(|[first, last]| today - first < DAYS_OF_YOUTH || today - last >= 7);
        let best = match carried {
            Some(carried) if !is_due => carried,
            carried => {
                self.tried = Some([self.tried.map_or(today, |[first, _]| first), today]);
                let (fresh, variance) = Partition::fresh(weeks, count);
                let cost = |it: &Partition| it.error + SHARE_OF_A_SPLIT * variance * it.centres.len() as f32;
                let is_in_range = |it: &Partition| {
                    it.centres.len() == fresh.centres.len()
                        || [it, &fresh].iter().all(|it| USUAL_COUNTS.contains(&it.centres.len()))
                };
                carried
                    .filter(|it| is_in_range(it) && cost(it) <= cost(&fresh) + FRESH_MARGIN * variance)
                    .unwrap_or(fresh)
            }
        };
        let ids = self.inherited_ids(weeks, &best);
        self.centres = ids.iter().copied().zip(best.centres.iter().copied()).collect();
        let means = Week::sums(true_weeks, &best.of_meter, ids.len()).into_iter().map(|sum| Week::mean(sum).loads());
        let shapes = ids.into_iter().zip(means).collect_vec();
        let segment = |(label, &(id, loads)): (Text, &(SegmentId, Loads))| {
            let [weekday, weekend] = loads.map(|day| day.map(|load| Energy::roughly(load.into())).into());
            Segment { id, label, weekday, weekend }
        };
        let segments = names(&shapes).into_iter().zip(&shapes).map(segment).collect_vec();
        best.of_meter.iter().map(|&at| segments[at].clone()).collect()
    }

    /// An old id goes to the segment that has most of its meters.
    fn inherited_ids(&mut self, weeks: &[Week], new: &Partition) -> Vec<SegmentId> {
        let old_id =
            |week: &Week| Some(self.centres[least(self.centres.iter().map(|it| week.error(&it.1).into()))?.0].0);
        let shared = weeks.iter().zip(&new.of_meter).filter_map(|(week, &at)| Some((old_id(week)?, at))).counts();
        let mut ids = vec![None; new.centres.len()];
        for ((id, at), _) in shared.into_iter().sorted_by_key(|&(pair, meters)| (std::cmp::Reverse(meters), pair)) {
            if ids[at].is_none() && !ids.contains(&Some(id)) {
                ids[at] = Some(id);
            }
        }
        let mut unused = || {
            self.last_id.0 += 1;
            self.last_id
        };
        ids.into_iter().map(|id| id.unwrap_or_else(&mut unused)).collect()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.centres)
    }
}
