//! What one meter or many have used: the figures of the first screen, and the chart of days.

use std::collections::BTreeMap;

use fitstream_core::model::Unit;
use fitstream_core::model::wording::{counted, grouped, percent};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::axes::Scale;
use super::chart::{self, key};
use super::words::{amount, day, fitting_unit};
use super::{calendar, waste};
use crate::archive::{Fleet, Use};

const WEEK: usize = 7;
const MOST_COLUMNS: usize = 400;

pub fn missing(days: i64, latest: Date) -> Markup {
    html! {
        b { "Incomplete: " } "readings are missing from " (counted(days, "meter-day")) ", "
        @if days > 1 { "the latest " } "on " (day(latest)) "."
    }
}

/// Values with their meanings. `meters` is how many they are of.
pub fn figures(used: Use, unit: Unit, fleet: &Fleet, meters: usize) -> Vec<(String, String)> {
    let cost = |part: f64| fleet.prices(unit).cost(part).map(|cost| format!(", {cost}")).unwrap_or_default();
    let (verb, whole) = if used.exports() { ("imported", used.imported()) } else { ("used", used.total) };
    let part = |part: f64, share: Option<f64>, meaning: &str| {
        Some((amount(part, unit), format!("{meaning}: {}{}", percent(share?), cost(part))))
    };
    let closed = fleet.opening_hours().and_then(|(hours, _)| {
        part(used.out_of_hours, used.closed_share(used.out_of_hours), &format!("outside {hours}"))
    });
    let exported = used.exports().then(|| (amount(used.exported, unit), "exported".to_owned()));
    let unusual = (grouped(used.unusual_days), format!("unusual, of {}", counted(used.meter_days, "meter-day")));
    let all = (amount(whole, unit), format!("{verb} by {}{}", counted(meters, "meter"), cost(whole)));
    [Some(all), exported, part(used.base, used.base_share(), "base load"), closed, Some(unusual)]
        .into_iter()
        .flatten()
        .collect()
}

/// The days up to `before_until` lie before the period.
pub fn daily_use(
    by_date: &BTreeMap<Date, Use>,
    (unit, whose): (Unit, &str),
    fleet: &Fleet,
    before_until: Option<Date>,
    zone: &TimeZone,
) -> Markup {
    let Some((&first, &last)) =
        by_date.keys().next().zip(by_date.keys().next_back()).filter(|(first, last)| first < last)
    else {
        return html! {};
    };
    let dates: Vec<Date> = calendar::dates(first, last);
    // Whole weeks, or the weekends would make false waves.
    let days = if dates.len() > MOST_COLUMNS { dates.len().div_ceil(WEEK * MOST_COLUMNS) * WEEK } else { 1 };
    let (unit, size) = fitting_unit(10.0 * by_date.values().map(|used| used.imported()).fold(0.0, f64::max), unit);
    let mean = |dates: &[Date], part: fn(&Use) -> f64| {
        dates.iter().filter_map(|date| by_date.get(date)).map(part).sum::<f64>() / dates.len() as f64 / size
    };
    let all: Use = by_date.values().copied().sum();
    let (exports, avoids) = (all.exports(), all.avoidable > 0.0 && waste::is_quiet_when_closed(all, fleet));
    let series = |part: fn(&Use) -> f64| dates.chunks(days).map(move |dates| mean(dates, part));
    let scale = Scale::over(
        series(|used| used.imported()).chain(series(|used| -used.exported).filter(|_| exports)).chain([0.0]),
        0.01,
    );
    let outline = |part| chart::columns(&series(part).map(|it| scale.at(it)).collect::<Vec<_>>(), scale.at(0.0));
    let marks = html! {
        path.fill.above d=(outline(|used| used.imported())) {}
        @if avoids { path.fill.avoidable d=(outline(|used| used.imported().min(used.base + used.avoidable))) {} }
        path.fill.base d=(outline(|used| used.base)) {}
        @if exports { path.fill.export d=(outline(|used| -used.exported)) {} }
    };
    let averaged = if days > 1 { format!(", as means of {days} days") } else { String::new() };
    html! {
        figure {
            (chart::plot(&format!("{unit} a day{whose}{averaged}"), &scale.ticks(), &calendar::ticks(zone, &dates), marks, html! {}))
            figcaption.legend {
                @if let Some(last) = before_until { span { "Up to " (day(last)) ": before the period" } }
                (key("base", "base load"))
                @if avoids { (key("avoidable", "above it, out of hours")) (key("above", "above it, in opening hours")) }
                @else { (key("above", "above it")) }
                @if exports { (key("export", "exported")) }
            }
        }
    }
}
