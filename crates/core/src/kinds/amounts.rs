//! The amounts of days' slots, in about two bytes each. A window has them all, and history takes few.

use crate::matrix::Lists;
use crate::tables::List;

/// Rounding hides the noise of binary fractions.
const STEPS_IN_A_UNIT: f64 = 1e6;
/// Most meters write no more than three decimals, which this many steps are.
const COARSE_STEP: i64 = 1000;
const UNKNOWN: i64 = i64::MIN;

#[derive(Clone, Default)]
pub struct SlotAmounts {
    /// For each day in postcard: its step, and then each slot in steps.
    days: Lists<u8>,
}

impl SlotAmounts {
    pub fn push(&mut self, amounts: impl Iterator<Item = Option<f64>> + Clone) {
        let steps = amounts.map(|it| it.map(|amount| (amount * STEPS_IN_A_UNIT + 0.5f64.copysign(amount)) as i64));
        let step = if steps.clone().flatten().all(|it| it % COARSE_STEP == 0) { COARSE_STEP } else { 1 };
        let in_steps = |steps: i64| if step == 1 { steps } else { steps / COARSE_STEP };
        let (mut buffer, items) = ([0; 10], &mut self.days.items);
        for number in [step].into_iter().chain(steps.map(|it| it.map_or(UNKNOWN, in_steps))) {
            items.extend(&*postcard::to_slice(&number, &mut buffer).expect("a number takes ten bytes at most"));
        }
        self.days.end_list();
    }

    /// `None` for a row that has none.
    pub fn get(&self, day: usize) -> Option<List<Option<f64>>> {
        let mut bytes = if day < self.days.count() { self.days.get(day) } else { &[] };
        let mut numbers = std::iter::from_fn(|| {
            let number: i64;
            (number, bytes) = postcard::take_from_bytes(bytes).ok()?;
            Some(number)
        });
        let step = numbers.next()?;
        let amounts: List<_> =
            numbers.map(|it| (it != UNKNOWN).then(|| (it * step) as f64 / STEPS_IN_A_UNIT)).collect();
        Some(amounts).filter(|amounts| !amounts.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_come_back_to_six_decimals() {
        let mut all = SlotAmounts::default();
        let days = [vec![Some(0.1 + 0.2), None, Some(-12_345.678)], vec![], vec![Some(1.0 / 3.0)]];
        days.iter().for_each(|day| all.push(day.iter().copied()));
        assert_eq!(*all.get(0).unwrap(), [Some(0.3), None, Some(-12_345.678)]);
        assert_eq!(*all.get(2).unwrap(), [Some(0.333_333)]);
        assert_eq!([all.get(1), all.get(3)], [None, None]);
    }
}
