//! Meters: the first screen, how use has changed, and a schedule's profile.

use fitstream_core::model::Unit;
use fitstream_core::model::wording::{counted, percent};
use fitstream_core::tables::HistoryRow;
use itertools::Itertools;
use maud::{Markup, html};

use super::axes::{Scale, slot_ticks};
use super::usage::{daily_use, figures, missing};
use super::view::{Overview, View, shortlist};
use super::words::{amount, capitalised, name};
use super::{calendar, changes, chart, heat_map, meter, segments, timeline, unusual, waste};
use crate::archive::{UnitUsage, Use};
use crate::report::digest::{Energy, Portrait};

/// A smaller change of use is called none.
const NOTABLE_CHANGE: f64 = 0.02;
const METERS_ON_A_CARD: usize = 6;

pub fn overview(view: &View) -> Overview {
    let (energy, zone) = (&view.chapter.energy, &view.clock.zone);
    if let Some(lone) = &energy.lone {
        return meter::overview(lone, zone);
    }
    let (units, to_mend) = (energy.usage.units(), energy.to_mend());
    let trends = units
        .iter()
        .map(|&(unit, usage)| trend(usage, energy.weekly_changes.get(&unit).copied(), unit, units.len() > 1))
        .collect_vec();
    let headline = changes::sum_of(&to_mend)
        .or_else(|| trends.first().cloned())
        .unwrap_or_else(|| "No readings could be used".to_owned());
    let incomplete = units.iter().flat_map(|(_, it)| &it.days).filter(|(_, used)| used.incomplete_days > 0);
    let incomplete =
        incomplete.map(|(&date, used)| (used.incomplete_days, date)).reduce(|a, b| (a.0 + b.0, a.1.max(b.1)));
    let lede = html! {
        @for trend in trends.iter().filter(|&trend| *trend != headline) { (trend) ". " }
        (changes::moves(&energy.fleet))
        @if !waste::keeps_hours(energy) && units.iter().any(|it| it.1.all.avoidable > 0.0) { (waste::advice_on_hours(&energy.fleet)) }
        @if let Some((days, latest)) = incomplete { (missing(days, latest)) }
    };
    let figures = units.iter().flat_map(|&(unit, it)| figures(it.all, unit, &energy.fleet, it.meters().len()));
    let body = html! {
        (waste::implausible(energy))
        (waste::silent(energy))
        @if to_mend.is_empty() { (waste::first(energy)) } @else { (changes::first(&to_mend, &energy.fleet)) }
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

fn trend(usage: &UnitUsage, weekly: Option<f64>, unit: Unit, names_the_unit: bool) -> String {
    let days = usage.plausible_days.values().copied();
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
    daily_use(
        &days,
        (unit, whose),
        &energy.fleet,
        earlier.and_then(|it| it.keys().next_back().copied()),
        &view.clock.zone,
    )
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
                @if let Some(share) = used.base_share().filter(|&it| it <= 1.0) { div { dd { (percent(share)) } dt { "base load" } } }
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
