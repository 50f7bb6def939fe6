//! A meter's mean weekday and weekend day, by the hour.

use serde::{Deserialize, Serialize};

use super::slots::DayNumber;

pub const HOURS: usize = 24;
/// Of weekdays, and of weekend days: twelve weeks' worth. Older days then fade.
const MOST_DAYS: [u16; 2] = [60, 24];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    /// Weekdays first.
    loads: [[f32; HOURS]; 2],
    days: [u16; 2],
    until: Option<DayNumber>,
}

impl Profile {
    /// A day counts once, as it first came.
    pub fn add(&mut self, day: DayNumber, is_weekend: bool, slots: &[f32]) {
        if Some(day) <= self.until {
            return;
        }
        let class = usize::from(is_weekend);
        (self.until, self.days[class]) = (Some(day), MOST_DAYS[class].min(self.days[class] + 1));
        for (hour, mean) in self.loads[class].iter_mut().enumerate() {
            let first = hour * slots.len() / HOURS;
            let own = &slots[first..((hour + 1) * slots.len() / HOURS).max(first + 1)];
            *mean += (own.iter().sum::<f32>() / own.len() as f32 - *mean) / f32::from(self.days[class]);
        }
    }

    pub fn loads(&self, is_weekend: bool) -> Option<&[f32; HOURS]> {
        let class = usize::from(is_weekend);
        (self.days[class] > 0).then(|| &self.loads[class])
    }
}
