//! The amounts of days' slots, in a byte or two each. A window has them all, and history takes few.

use crate::matrix::Lists;
use crate::tables::List;

/// Rounding hides the noise of binary fractions.
const STEPS_IN_A_UNIT: f64 = 1e6;
/// The numbers of steps that a day may count in, coarsest first. Most meters write no more than three decimals.
const STRIDES: [i64; 3] = [100_000, 1000, 1];
const UNKNOWN: u64 = 0;

#[derive(Clone, Default)]
pub struct SlotAmounts {
    /// For each day its stride, and then each slot less the one before, in strides. Those are zigzag numbers plus one, in LEB128.
    days: Lists<u8>,
    steps: Vec<Option<i64>>,
}

impl SlotAmounts {
    pub fn push(&mut self, amounts: impl Iterator<Item = Option<f64>>) {
        self.steps.clear();
        self.steps
            .extend(amounts.map(|it| it.map(|amount| (amount * STEPS_IN_A_UNIT + 0.5f64.copysign(amount)) as i64)));
        // With a constant, there is no division.
        let _ =
            self.push_in::<{ STRIDES[0] }>() || self.push_in::<{ STRIDES[1] }>() || self.push_in::<{ STRIDES[2] }>();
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
                // postcard copies each number from a buffer, which took a twentieth of a run.
                let mut number =
                    rise.map_or(UNKNOWN, |rise| ((rise << 1) ^ (rise >> 63)).cast_unsigned().saturating_add(1));
                while number >= 0x80 {
                    bytes.push(number as u8 | 0x80);
                    number >>= 7;
                }
                bytes.push(number as u8);
            }
        }
        fits
    }

    /// `None` for a row that has none.
    pub fn get(&self, day: usize) -> Option<List<Option<f64>>> {
        let (&stride, bytes) = (day < self.days.count()).then(|| self.days.get(day))?.split_first()?;
        let mut strides = 0i64;
        let amount = |bytes: &[u8]| {
            let zigzag = bytes.iter().rfold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)).checked_sub(1)?;
            strides = strides.wrapping_add((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed());
            Some(strides.wrapping_mul(STRIDES[usize::from(stride)]) as f64 / STEPS_IN_A_UNIT)
        };
        (!bytes.is_empty()).then(|| bytes.split_inclusive(|&byte| byte < 0x80).map(amount).collect())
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
