//! How hard to look for a schema that the registry says it lacks.
//!
//! A replica of the registry may lag behind, so a miss is worth waiting for. But stray bytes read as
//! ids too, and must neither hold up the stream nor flood the registry. So ids are told apart by how
//! likely they are to be real, and each sort has a budget of its own that the others cannot spend.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::framing::SchemaId;

/// Registries count up from 1, and Confluent Cloud from 100,001. Four random bytes are hardly ever this low.
const LOW_IDS: i32 = 1 << 18;
const NEXT_IDS: i32 = 1000;
const MOST_REMEMBERED: usize = 10_000;
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sort {
    /// Just above an id that was found, as a schema's next version is.
    Next,
    Low,
    High,
    Guid,
    /// It was missed before.
    Repeated,
}

/// A token bucket.
struct Allowance {
    left: f64,
    most: f64,
    per_second: f64,
    as_of: Instant,
}

impl Allowance {
    fn full(most: f64, per_second: f64, now: Instant) -> Self {
        Self { left: most, most, per_second, as_of: now }
    }

    fn left(&mut self, now: Instant) -> f64 {
        let earned = self.per_second * (now - std::mem::replace(&mut self.as_of, now)).as_secs_f64();
        self.left = (self.left + earned).min(self.most);
        self.left
    }
}

struct Budget {
    lookups: Allowance,
    seconds: Allowance,
}

/// Leave to look an id up.
pub struct Lookup {
    /// How long to keep asking.
    pub wait: Duration,
    /// Whether the id is more like a schema's than like stray bytes.
    pub is_likely: bool,
    sort: Sort,
    id: SchemaId,
    started: Instant,
}

#[derive(Default)]
pub struct Misses {
    budgets: BTreeMap<Sort, Budget>,
    /// When each id was last looked up in vain. `None` if it has only been turned away.
    missed: BTreeMap<SchemaId, Option<Instant>>,
    highest_found: Option<i32>,
}

impl Misses {
    /// `None` if the id is to count as missing without a question.
    pub fn admit(&mut self, id: SchemaId, now: Instant) -> Option<Lookup> {
        let likeness = self.sort(id);
        let sort = match self.missed.get(&id) {
            Some(&Some(asked)) if now - asked < ASK_AGAIN_AFTER => return None,
            Some(_) => Sort::Repeated,
            None => likeness,
        };
        let budget = self.budget(sort, now);
        if budget.lookups.left(now) < 1.0 {
            self.remember(id, None);
            return None;
        }
        // Something is always left for the next miss.
        let wait = Duration::from_secs_f64(budget.seconds.left(now).max(0.0) * 2.0 / 3.0);
        Some(Lookup { wait, is_likely: likeness != Sort::High, sort, id, started: now })
    }

    pub fn found(&mut self, lookup: Lookup) {
        self.missed.remove(&lookup.id);
        if let SchemaId::Number(number) = lookup.id {
            self.highest_found = self.highest_found.max(Some(number));
        }
    }

    /// Only a lookup in vain is paid for.
    pub fn missed(&mut self, lookup: Lookup, now: Instant) {
        let budget = self.budget(lookup.sort, now);
        budget.lookups.left -= 1.0;
        budget.seconds.left -= (now - lookup.started).min(lookup.wait).as_secs_f64();
        self.remember(lookup.id, Some(now));
    }

    fn sort(&self, id: SchemaId) -> Sort {
        let SchemaId::Number(number) = id else { return Sort::Guid };
        match self.highest_found {
            Some(highest) if (1..=NEXT_IDS).contains(&(number - highest)) => Sort::Next,
            _ if number < LOW_IDS => Sort::Low,
            _ => Sort::High,
        }
    }

    fn budget(&mut self, sort: Sort, now: Instant) -> &mut Budget {
        let seconds = match sort {
            Sort::Next | Sort::Low | Sort::Guid => 15.0,
            Sort::High => 1.5,
            Sort::Repeated => 0.0,
        };
        let full = Budget { lookups: Allowance::full(100.0, 2.0, now), seconds: Allowance::full(seconds, 0.05, now) };
        self.budgets.entry(sort).or_insert(full)
    }

    fn remember(&mut self, id: SchemaId, asked: Option<Instant>) {
        if self.missed.len() >= MOST_REMEMBERED {
            self.missed.clear();
        }
        self.missed.insert(id, asked);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Misses each id, a millisecond apart, and returns the lookups and the time waited.
    fn miss(misses: &mut Misses, now: &mut Instant, ids: impl Iterator<Item = i32>) -> (usize, Duration) {
        let (mut lookups, mut waited) = (0, Duration::ZERO);
        for id in ids {
            *now += Duration::from_millis(1);
            if let Some(lookup) = misses.admit(SchemaId::Number(id), *now) {
                (lookups, waited, *now) = (lookups + 1, waited + lookup.wait, *now + lookup.wait);
                misses.missed(lookup, *now);
            }
        }
        (lookups, waited)
    }

    #[test]
    fn a_flood_of_stray_ids_costs_little_and_leaves_the_next_schema_its_whole_wait() {
        let mut random = fastrand::Rng::with_seed(1);
        let strays: [Vec<i32>; 2] = [(0..200_000).map(|_| random.i32(0..)).collect(), (2000..202_000).collect()];
        for ids in strays {
            let (mut misses, mut now) = (Misses::default(), Instant::now());
            let known = misses.admit(SchemaId::Number(7), now).unwrap();
            misses.found(known);
            let (lookups, waited) = miss(&mut misses, &mut now, ids.into_iter());
            assert!(lookups < 700 && waited < Duration::from_secs(40), "{lookups} lookups and {waited:?} in 200 s");
            assert!(misses.missed.len() <= MOST_REMEMBERED);
            assert_eq!(misses.admit(SchemaId::Number(8), now).unwrap().wait, Duration::from_secs(10));
        }
    }

    #[test]
    fn a_schema_that_stays_away_is_waited_for_once_and_then_asked_for_each_second() {
        let (mut misses, mut now) = (Misses::default(), Instant::now());
        assert_eq!(miss(&mut misses, &mut now, std::iter::repeat_n(7, 5001)), (6, Duration::from_secs(10)));
    }

    #[test]
    fn an_id_that_a_flood_has_crowded_out_is_asked_for_when_it_comes_again() {
        let (mut misses, mut now) = (Misses::default(), Instant::now());
        miss(&mut misses, &mut now, 1 << 30..(1 << 30) + 200);
        assert!(misses.admit(SchemaId::Number(1 << 29), now).is_none());
        assert!(misses.admit(SchemaId::Number(1 << 29), now).is_some());
    }
}
