//! Synthetic meters: buildings on a few schedules, one whose base load rises, and one that starts to run through the night.

use std::ops::Range;
use std::time::Duration;

use jiff::civil::{Weekday, date};

use super::{Message, Ongoing, Synthetic, days_since};

const DAYS: usize = 42;
/// From this day on, the first office's plant is never switched off.
const FAULT_FROM_DAY: usize = 35;
/// From this day on, something is left running in the first gym.
const RISE_FROM_DAY: usize = 21;
const RISE_KW: f64 = 4.0;

struct Use {
    name: &'static str,
    buildings: usize,
    weekdays: Range<usize>,
    weekends: Range<usize>,
}

/// Hours past 24 are the next morning's.
const USES: [Use; 5] = [
    Use { name: "office", buildings: 8, weekdays: 8..18, weekends: 0..0 },
    Use { name: "school", buildings: 5, weekdays: 7..14, weekends: 0..0 },
    Use { name: "gym", buildings: 4, weekdays: 15..23, weekends: 8..18 },
    Use { name: "bakery", buildings: 3, weekdays: 2..10, weekends: 2..10 },
    Use { name: "car-park", buildings: 4, weekdays: 19..30, weekends: 19..30 },
];

fn days() -> impl Iterator<Item = Vec<Message>> {
    let mut random = fastrand::Rng::with_seed(7);
    let buildings = USES.iter().flat_map(|used| (1..=used.buildings).map(move |number| (used, number)));
    let buildings: Vec<_> =
        buildings.map(|(used, number)| (used, format!("{}-{number}", used.name), 2.0 + 18.0 * random.f64())).collect();
    days_since(date(2024, 1, 8)).enumerate().map(move |(day, date)| {
        let mut messages = Vec::new();
        let is_weekend = matches!(date.weekday(), Weekday::Saturday | Weekday::Sunday);
        for hour in 0..24 {
            for (at, (used, name, base_kw)) in buildings.iter().enumerate() {
                let hours = if is_weekend { &used.weekends } else { &used.weekdays };
                let by_schedule = hours.contains(&hour) || hours.contains(&(hour + 24));
                let is_on = (by_schedule != (random.f64() < 0.01)) || (at == 0 && day >= FAULT_FROM_DAY);
                let kwh = base_kw * if is_on { 3.0 } else { 1.0 } * (0.9 + 0.2 * random.f64());
                let kwh = kwh + if name == "gym-1" && day >= RISE_FROM_DAY { RISE_KW } else { 0.0 };
                let value = format!(r#"{{"meter_id":"{name}","timestamp":"{date}T{hour:02}:00:00Z","kwh":{kwh:.2}}}"#);
                messages.push(Message { key: name.clone(), value });
            }
        }
        messages
    })
}

pub fn ongoing() -> Ongoing {
    let about = "Hourly readings from 24 buildings, a day every five seconds. The base load of gym-1 has risen, \
                 and office-1 will soon stop switching off.";
    let settings = "kind = \"meters\"\nmeters.price = 0.25\nmeters.currency = \"£\"\n";
    Ongoing::after(FAULT_FROM_DAY, days(), Duration::from_secs(5), (about, settings))
}

pub fn stream() -> Synthetic {
    Synthetic {
        about: "Six weeks of synthetic hourly readings from 24 buildings. After three, the base load of gym-1 rises. \
                In the last week, office-1 never switches off.",
        settings: "kind = \"meters\"\n",
        messages: days().take(DAYS).flatten().collect(),
    }
}
