//! Meters: the first screen, how use has changed, and a schedule's profile.

use std::collections::BTreeMap;

use fitstream_core::model::Unit;
use fitstream_core::model::wording::{counted, grouped, money, percent};
use fitstream_core::tables::{ChangeRow, HistoryRow};
use itertools::Itertools;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::axes::{Scale, slot_ticks};
use super::chart::{self, key};
use super::view::{Overview, View, shortlist};
use super::words::{amount, capitalised, day, fitting_unit, name};
use super::{calendar, changes, heat_map, meter, segments, timeline, unusual, waste};
use crate::archive::{Fleet, UnitUsage, Use};
use crate::report::digest::{Energy, Portrait};

const WEEK: usize = 7;
/// A smaller change of use is called none.
const NOTABLE_CHANGE: f64 = 0.02;
const MOST_COLUMNS: usize = 400;
const METERS_ON_A_CARD: usize = 6;

pub fn overview(view: &View) -> Overview {
    let (energy, zone) = (&view.chapter.energy, &view.clock.zone);
    if let Some(lone) = &energy.lone {
        return meter::overview(lone, zone);
    }
    let (units, to_mend) = (energy.usage.units(), energy.to_mend());
    let trends = units.iter().map(|&(unit, usage)| trend(usage, unit, units.len() > 1)).collect_vec();
    let headline =
        rises(&to_mend).or_else(|| trends.first().cloned()).unwrap_or_else(|| "No readings could be used".to_owned());
    let incomplete = units.iter().flat_map(|(_, it)| &it.days).filter(|(_, used)| used.incomplete_days > 0);
    let incomplete =
        incomplete.map(|(&date, used)| (used.incomplete_days, date)).reduce(|a, b| (a.0 + b.0, a.1.max(b.1)));
    let lede = html! {
        @for trend in trends.iter().filter(|&trend| *trend != headline) { (trend) ". " }
        (changes::moves(&energy.fleet))
        @if let Some((days, latest)) = incomplete { (missing(days, latest)) }
    };
    let figures = units.iter().flat_map(|&(unit, it)| {
        figures(it.all, unit, &energy.fleet, &format!(" by {}", counted(it.meters().len(), "meter")))
    });
    let body = html! {
        (waste::implausible(energy))
        @if to_mend.is_empty() { (waste::first(energy)) } @else { (changes::first(&to_mend)) }
        div.shortlists {
            @if to_mend.is_empty() || !waste::keeps_hours(energy) { (schedules(view)) } @else { (waste::avoidable_list(energy)) }
            (waste::base_list(energy))
            (unusual::list(energy))
        }
        @for &(unit, usage) in &units { (fleet_chart(view, energy, unit, usage)) }
    };
    let sections = vec![
        changes::section(&energy.fleet, Some(view)),
        waste::section(view),
        segments::section(&energy.fleet),
        unusual::section(view),
        calendar::section(view),
        heat_map::section(view),
        timeline::lanes(view),
    ];
    Overview { headline: html! { (headline) }, lede, figures: figures.collect(), body, sections }
}

fn schedules(view: &View) -> Markup {
    let schedules = view.chapter.current().into_iter().map(|(id, life)| (view.link(id), view.trend(life)));
    let compared = view.since().map_or_else(|| "share of days".to_owned(), |since| format!("share, against {since}"));
    shortlist("Schedules now", &compared, "None.", schedules)
}

pub fn missing(days: i64, latest: Date) -> Markup {
    html! {
        b { "Incomplete: " } "readings are missing from " (counted(days, "meter-day")) ", "
        @if days > 1 { "the latest " } "on " (day(latest)) "."
    }
}

/// Values with their meanings. `by` says whose they are.
pub fn figures(used: Use, unit: Unit, fleet: &Fleet, by: &str) -> Vec<(String, String)> {
    let cost = |part: f64| fleet.prices(unit).cost(part).map(|cost| format!(", {cost}")).unwrap_or_default();
    let verb = if used.exported > 0.0 { "imported" } else { "used" };
    let part = |part: f64, meaning: &str| {
        Some((amount(part, unit), format!("{meaning}: {}{}", percent(used.share(part)?), cost(part))))
    };
    let closed = fleet.opening_hours().and_then(|(hours, _)| part(used.out_of_hours, &format!("outside {hours}")));
    let exported = (used.exported > 0.0).then(|| (amount(used.exported, unit), "exported".to_owned()));
    let unusual = (grouped(used.unusual_days), format!("unusual, of {}", counted(used.meter_days, "meter-day")));
    let all = (amount(used.imported(), unit), format!("{verb}{by}{}", cost(used.imported())));
    [Some(all), exported, part(used.base, "base load"), closed, Some(unusual)].into_iter().flatten().collect()
}

/// What some lasting rises add up to, in each unit.
pub fn rises(rises: &[&ChangeRow]) -> Option<String> {
    let by_unit = rises.iter().into_group_map_by(|it| it.unit).into_iter().sorted_by_key(|it| it.0);
    let mut amounts = by_unit.map(|(unit, own)| amount(own.iter().map(|it| it.amount_per_week).sum(), unit));
    let (first, cost) = (rises.first()?, rises.iter().map(|it| it.cost_per_week).sum::<Option<f64>>());
    let cost = cost.map(|cost| format!(" ({})", money(cost, first.currency.as_deref()))).unwrap_or_default();
    let verb = if rises.len() == 1 { "adds" } else { "add" };
    Some(format!("{} {verb} {}{cost} a week", counted(rises.len(), "lasting rise"), amounts.join(" and ")))
}

/// Means of meter-days are compared, so that a meter that joins or drops out is not taken for a change in use.
fn trend(usage: &UnitUsage, unit: Unit, names_the_unit: bool) -> String {
    let days = usage.plausible_days.values().copied();
    let [first, last] = [days.clone().take(WEEK).sum::<Use>(), days.clone().rev().take(WEEK).sum()].map(Use::daily);
    let weekly = first.zip(last).filter(|_| days.len() >= 2 * WEEK).map(|(first, last)| last / first - 1.0);
    let total: Use = days.clone().sum();
    let against_usual = (total.expected > 0.0).then(|| total.compared / total.expected - 1.0);
    let either = |change: f64, up, down| if change > 0.0 { up } else { down };
    let subject = if names_the_unit { format!("use in {unit}") } else { "use".to_owned() };
    capitalised(&match (weekly, against_usual) {
        (Some(change), _) if change.abs() < NOTABLE_CHANGE => {
            format!("{subject} in the last week was level with the first")
        }
        (Some(change), _) => {
            let verb = either(change, "rose", "fell");
            format!("{subject} per meter {verb} {} from the first week to the last", percent(change.abs()))
        }
        (_, Some(change)) if change.abs() < NOTABLE_CHANGE => format!("{subject} was level with the weeks before"),
        (_, Some(change)) => {
            format!(
                "{subject} was {} {} that of the weeks before",
                percent(change.abs()),
                either(change, "above", "below")
            )
        }
        (None, None) => format!("{} used over {}", amount(total.imported(), unit), counted(days.len(), "day")),
    })
}

fn fleet_chart(view: &View, energy: &Energy, unit: Unit, usage: &UnitUsage) -> Markup {
    let earlier = energy.earlier.of(unit).map(|it| &it.plausible_days);
    let days = earlier.into_iter().flatten().chain(&usage.plausible_days).map(|(&date, &used)| (date, used)).collect();
    let whose = if usage.meters().any(|it| it.implausible) { ", all plausible meters" } else { ", all meters" };
    daily_use(&days, (unit, whose), earlier.and_then(|it| it.keys().next_back().copied()), &view.clock.zone)
}

/// The days up to `before_until` lie before the period.
pub fn daily_use(
    by_date: &BTreeMap<Date, Use>,
    (unit, whose): (Unit, &str),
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
    let series = |part: fn(&Use) -> f64| dates.chunks(days).map(move |dates| mean(dates, part));
    let scale = Scale::over(series(|used| used.imported()).chain(series(|used| -used.exported)).chain([0.0]), 0.01);
    let outline = |part| chart::columns(&series(part).map(|it| scale.at(it)).collect::<Vec<_>>(), scale.at(0.0));
    let [exports, avoids] =
        [|it: &Use| it.exported, |it: &Use| it.avoidable].map(|part| by_date.values().any(|it| part(it) > 0.0));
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

pub fn card(portrait: &Portrait) -> Markup {
    let rows = portrait.members.iter().map(|member| HistoryRow::of_member(member.clone()));
    let by_unit = rows.filter_map(|row| Some((row.unit?, Use::of(&row)))).into_grouping_map().sum();
    let profile = portrait.row.profile.as_deref().unwrap_or_default();
    let unit = if is_share_of_days(portrait, profile) {
        "Share of its days that are on"
    } else {
        "Mean load, of the day's peak"
    };
    let marks =
        html! { path.fill d=(chart::columns(&profile.iter().map(|it| it.max(0.0)).collect::<Vec<_>>(), 0.0)) {} };
    let days = portrait.members.iter().filter_map(|it| it.entity.as_ref()).counts();
    let meters = days.into_iter().sorted_by_key(|&(meter, days)| (std::cmp::Reverse(days), meter)).collect_vec();
    html! {
        (chart::plot(unit, &Scale::SHARES.labelled(percent), &slot_ticks(&portrait.steps), marks, html! {}))
        @for (unit, used) in by_unit.into_iter().sorted_by_key(|it| it.0) {
            dl.figures {
                div { dd { (amount(used.total, unit)) } dt { "in all" } }
                div { dd { (amount(used.total / used.meter_days as f64, unit)) } dt { "a meter-day" } }
                @if let Some(share) = used.share(used.base).filter(|&it| it <= 1.0) { div { dd { (percent(share)) } dt { "base load" } } }
            }
        }
        p.ids {
            "Most days: "
            @for (at, (meter, days)) in meters.iter().take(METERS_ON_A_CARD).enumerate() {
                @if at > 0 { ", " } (name(meter)) "\u{a0}(" (days) ")"
            }
            @if meters.len() > METERS_ON_A_CARD { " and " (counted(meters.len() - METERS_ON_A_CARD, "more meter")) }
        }
    }
}

/// With `[series]`, a profile is the shape of the load instead. The members' slots tell which it is.
fn is_share_of_days(portrait: &Portrait, profile: &[f64]) -> bool {
    profile.iter().enumerate().all(|(slot, share)| {
        let states = portrait.members.iter().filter_map(|it| it.slots.as_ref()?.as_bytes().get(slot));
        let [off, on] = [&b"0-"[..], b"1"].map(|wanted| states.clone().filter(|it| wanted.contains(it)).count() as f64);
        (share * (off + on) - on).abs() < 0.01
    })
}
