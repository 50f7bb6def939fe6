//! Meters by days, coloured by schedule or by energy.

use std::collections::{BTreeMap, BTreeSet};

use fitstream_core::model::{Span, Time};
use itertools::Itertools;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use maud::html;

use super::axes::{Tick, time_ticks};
use super::chart::{self, key};
use super::view::{Section, View};
use super::words::{name, plain_name};
use crate::report::digest::Day;

/// A day's energy over its meter's median: the upper bound of each shade, and its name.
const SHADES: [(f64, &str); 5] = [
    (0.7, "over 30% less"),
    (0.9, "10–30% less"),
    (1.1, "about the median"),
    (1.3, "10–30% more"),
    (f64::INFINITY, "over 30% more"),
];

pub fn dates(first: Date, last: Date) -> Vec<Date> {
    std::iter::successors(Some(first), |date| date.tomorrow().ok()).take_while(|&date| date <= last).collect()
}

/// For days that stand side by side.
pub fn ticks(zone: &TimeZone, dates: &[Date]) -> Vec<Tick> {
    const FEW_DAYS: usize = 6;
    if dates.len() <= FEW_DAYS {
        let middle = |at: usize| (at as f64 + 0.5) / dates.len() as f64;
        let tick = |(at, date): (usize, &Date)| Tick { at: middle(at), label: date.strftime("%-d %b").to_string() };
        return dates.iter().enumerate().map(tick).collect();
    }
    let start = Time::start_of(dates[0], zone);
    time_ticks(start..start + Span::DAY * dates.len() as i64 - Span::HOUR * 2, zone)
}

fn median_total(days: &BTreeMap<Date, Day>) -> f64 {
    let mut known =
        days.values().filter(|day| day.used.known_days > 0).map(|day| day.used.total).sorted_by(f64::total_cmp);
    known.nth(known.len() / 2).unwrap_or(0.0)
}

pub fn section(view: &View) -> Option<Section> {
    let energy = &view.chapter.energy;
    let all_days = energy.usage.units().into_iter().flat_map(|(_, it)| it.days.keys()).unique().count();
    let mut meters: Vec<_> = energy.calendar.iter().map(|(meter, days)| (meter, days, median_total(days))).collect();
    // So that b2 comes before b10.
    meters.sort_by_key(|&(meter, ..)| (meter.trim_end_matches(|it: char| it.is_ascii_digit()), meter.len()));
    let drawn: BTreeSet<Date> = meters.iter().flat_map(|(_, days, _)| days.keys().copied()).collect();
    let dates = dates(*drawn.first()?, *drawn.last()?);
    view.shows("The calendar has the largest", meters.len(), energy.meters(), "meters");
    view.shows("The calendar has the last", drawn.len(), all_days, "days");

    let grid = |about: &str, class: &dyn Fn(&Day, f64) -> Option<String>| {
        chart::cells(about, dates.len(), meters.len(), |row, at| class(meters[row].1.get(&dates[at])?, meters[row].2))
    };
    let shade = |day: &Day, median: f64| {
        let ratio = if day.used.total == median { 1.0 } else { 1.0 + (day.used.total - median) / median.abs() };
        let shade = SHADES.iter().position(|(bound, _)| ratio <= *bound)?;
        (day.used.known_days > 0).then(|| format!("e{shade}"))
    };
    let clusters: BTreeSet<_> =
        meters.iter().flat_map(|(_, days, _)| days.values()).filter_map(|day| day.cluster).collect();
    let (named, others): (Vec<_>, Vec<_>) = clusters.into_iter().partition(|&id| view.colour(id) != "other");
    let switch = format!("calendar-{}", view.place);
    let body = html! {
        div.calendar {
            p.switch {
                "Colour by "
                label { input type="radio" name=(switch) checked; "schedule" }
                label { input.energy type="radio" name=(switch); "energy against the meter's median day" }
            }
            p.legend.by-schedule {
                @for id in named { (view.link(id)) }
                @if !others.is_empty() { (view.others()) }
                (key("blank", "unassigned or no data")) (key("unusual", "unusual"))
            }
            p.legend.by-energy {
                @for (at, (_, meaning)) in SHADES.iter().enumerate() { (key(&format!("e{at}"), meaning)) }
                (key("blank", "too little data")) (key("unusual", "unusual"))
            }
            div.lanes {
                div.names { @for (meter, ..) in &meters { div title=(plain_name(meter)) { (name(meter)) } } }
                div.area {
                    div.by-schedule { (grid("Each day's schedule", &|day, _| day.cluster.map(|id| view.colour(id)))) }
                    div.by-energy { (grid("Each day's energy", &shade)) }
                    (grid("The unusual days", &|day, _| (day.used.unusual_days > 0).then(|| "unusual".to_owned())))
                }
                (chart::x_axis(&ticks(&view.clock.zone, &dates)))
            }
        }
    };
    Some(Section {
        title: "Calendar".to_owned(),
        about: "A row for each meter, and a cell for each day.".to_owned(),
        body,
    })
}
