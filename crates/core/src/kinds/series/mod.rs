//! What meters and prices share: numbers in time for each of many entities, and the steps that compare them.

mod columns;
mod faults;
mod held;
mod reading;
mod readings;
mod reduce;
mod room;
mod slots;
mod steps;
mod values;

pub use columns::{
    Columns, FILE_NAME, FOLDER_AND_NAME, MINUTES_A_DAY, Manner, Moment, Naming, Number, Plan, Scratch, SeriesOf, Slot,
    minute_of, minutes_of, presence, says_export, stem, unit_in,
};
pub use faults::{Fault, Faults};
pub use held::{HeldSeries, present};
pub use reading::{Attributes, Form, Reading, Source};
pub use readings::Series;
pub use slots::Point;
pub use steps::Steps;

/// The mean of the values that are not NaN, or NaN.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let present = values.into_iter().filter(|value| !value.is_nan());
    let (sum, count) = present.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}
