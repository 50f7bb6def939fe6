//! A series' values, in half the room while none has more than three decimals. Most meters and exchanges write no more.

use std::ops::Range;

use smart_default::SmartDefault;

use super::room::{drop_first, push};
use crate::kinds::decimals::nearest_steps;

/// Each comes back to the last bit.
#[derive(SmartDefault)]
pub(super) enum Values {
    #[default]
    Thousandths(Vec<i32>),
    Floats(Vec<f64>),
}

fn widened(thousandths: i32) -> f64 {
    f64::from(thousandths) / 1000.0
}

fn in_thousandths(value: f64) -> Option<i32> {
    let nearest = i32::try_from(nearest_steps(value, 1000.0)).ok()?;
    (widened(nearest).to_bits() == value.to_bits()).then_some(nearest)
}

impl Values {
    #[inline]
    pub fn count(&self) -> usize {
        match self {
            Self::Thousandths(all) => all.len(),
            Self::Floats(all) => all.len(),
        }
    }

    #[inline]
    pub fn get(&self, at: usize) -> Option<f64> {
        match self {
            Self::Thousandths(all) => all.get(at).copied().map(widened),
            Self::Floats(all) => all.get(at).copied(),
        }
    }

    /// Appends what `make` gives for each of those at `places`, and its number among them.
    #[inline]
    pub fn map_into<T>(&self, places: Range<usize>, made: &mut Vec<T>, make: impl Fn((i64, f64)) -> T) {
        match self {
            Self::Thousandths(all) => made.extend((0..).zip(all[places].iter().copied().map(widened)).map(make)),
            Self::Floats(all) => made.extend((0..).zip(all[places].iter().copied()).map(make)),
        }
    }

    pub fn push(&mut self, value: f64) {
        match self {
            Self::Thousandths(all) => match in_thousandths(value) {
                Some(thousandths) => push(all, thousandths),
                None => *self = Self::Floats(all.iter().copied().map(widened).chain([value]).collect()),
            },
            Self::Floats(all) => push(all, value),
        }
    }

    pub fn drop_first(&mut self, count: usize) {
        match self {
            Self::Thousandths(all) => drop_first(all, count),
            Self::Floats(all) => drop_first(all, count),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn what_is_written_with_three_decimals_is_held_in_thousandths() {
        let mut values = Values::default();
        for written in (-3000..3000).chain(2_147_480_000..=i32::MAX) {
            values.push(format!("{written}e-3").parse().unwrap());
        }
        assert!(matches!(values, Values::Thousandths(_)));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn values_come_back_to_the_last_bit(
            pushed in prop::collection::vec(prop_oneof![
                20 => any::<i32>().prop_map(widened),
                1 => prop::num::f64::ANY,
                1 => prop::sample::select(vec![-0.0, 0.1 + 0.2, 0.0005, 2_147_483.648]),
            ], 3..30),
        ) {
            let (mut values, mut mapped) = (Values::default(), Vec::new());
            pushed.iter().for_each(|&value| values.push(value));
            values.drop_first(2);
            let expected: Vec<_> = pushed[2..].iter().map(|value| value.to_bits()).collect();
            values.map_into(0..values.count(), &mut mapped, |(_, value)| value.to_bits());
            prop_assert_eq!(&mapped, &expected);
            prop_assert!((0..).map_while(|at| values.get(at)).map(f64::to_bits).eq(expected));
        }
    }
}
