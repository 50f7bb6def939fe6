//! The amounts of days' slots, in a byte or two each. A window has them all, and history takes few.

use super::decimals::nearest_steps;
use super::varint;
use crate::matrix::Lists;
use crate::tables::List;

/// Rounding hides the noise of binary fractions.
const STEPS_IN_A_UNIT: f64 = 1e6;
/// The numbers of steps that a day may count in, coarsest first. Most meters write no more than three decimals.
const STRIDES: [i64; 3] = [100_000, 1000, 1];
const UNKNOWN: i64 = i64::MIN;

#[derive(Clone, Default)]
pub struct SlotAmounts {
    /// For each day its stride, and then each slot less the one before, in strides.
    days: Lists<u8>,
    steps: Vec<Option<i64>>,
}

impl SlotAmounts {
    pub fn push(&mut self, amounts: impl Iterator<Item = Option<f64>>) {
        self.steps.clear();
        self.steps.extend(amounts.map(|it| it.map(|amount| nearest_steps(amount, STEPS_IN_A_UNIT))));
        // With a constant, there is no division.
        let _ =
            self.push_in::<{ STRIDES[0] }>() || self.push_in::<{ STRIDES[1] }>() || self.push_in::<{ STRIDES[2] }>();
        self.days.end_list();
    }

    pub fn push_from(&mut self, other: &Self, day: usize) {
        self.days.items.extend_from_slice(other.days.get(day));
        self.days.end_list();
    }

    fn push_in<const STRIDE: i64>(&mut self) -> bool {
        let fits = self.steps.iter().flatten().all(|steps| steps % STRIDE == 0);
        if fits {
            let (bytes, mut before) = (&mut self.days.items, 0);
            bytes.push(STRIDES.iter().position(|&it| it == STRIDE).unwrap_or_default() as u8);
            for steps in &self.steps {
                let rise =
                    steps.map(|steps| (steps / STRIDE).wrapping_sub(std::mem::replace(&mut before, steps / STRIDE)));
                varint::write(rise.unwrap_or(UNKNOWN), |byte| bytes.push(byte));
            }
        }
        fits
    }

    /// `None` for a row that has none.
    pub fn get(&self, day: usize) -> Option<List<Option<f64>>> {
        let (&stride, bytes) = (day < self.days.count()).then(|| self.days.get(day))?.split_first()?;
        let mut strides = 0i64;
        let amount = |rise: i64| {
            strides = strides.wrapping_add(Some(rise).filter(|&rise| rise != UNKNOWN)?);
            Some(strides.wrapping_mul(STRIDES[usize::from(stride)]) as f64 / STEPS_IN_A_UNIT)
        };
        (!bytes.is_empty()).then(|| varint::read(bytes).map(amount).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_come_back_to_six_decimals() {
        let mut all = SlotAmounts::default();
        let days = [
            vec![Some(0.1 + 0.2), None, Some(-12_345.678)],
            vec![],
            vec![Some(1.0 / 3.0), Some(0.0)],
            vec![Some(9.5), Some(-0.1)],
        ];
        days.iter().for_each(|day| all.push(day.iter().copied()));
        assert_eq!(*all.get(0).unwrap(), [Some(0.3), None, Some(-12_345.678)]);
        assert_eq!(*all.get(2).unwrap(), [Some(0.333_333), Some(0.0)]);
        assert_eq!(*all.get(3).unwrap(), days[3]);
        assert_eq!([all.get(1), all.get(4)], [None, None]);
    }
}
