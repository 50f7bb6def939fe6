//! Decimal values as whole numbers, which take less room.

/// The nearest number of steps, of which a unit has so many. `f64::round` would be a call for each reading.
#[inline]
pub fn nearest_steps(value: f64, steps_in_a_unit: f64) -> i64 {
    (value * steps_in_a_unit + 0.5f64.copysign(value)) as i64
}
