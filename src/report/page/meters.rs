//! Meters: how use has changed, the unusual days, the base loads, and a schedule's profile.

use std::collections::BTreeMap;

use fitstream_core::model::Text;
use fitstream_core::model::wording::{counted, grouped, percent};
use fitstream_core::tables::MemberRow;
use itertools::Itertools;
use jiff::civil::Date;
use maud::{Markup, html};

use super::axes::{Scale, slot_ticks};
use super::chart::{self, bar, key};
use super::view::{Overview, Section, View, folded, shortlist};
use super::words::{day, energy, energy_unit, figure, name, signed_percent};
use super::{calendar, heat_map, timeline};
use crate::report::digest::{Energy, Portrait, Use};

const WEEK: usize = 7;
/// A smaller change of use is called none.
const NOTABLE_CHANGE: f64 = 0.02;
const MOST_COLUMNS: usize = 400;
const METERS_ON_A_CARD: usize = 6;
const ROWS_IN_VIEW: usize = 12;
const MOST_METERS: usize = 200;

pub fn overview(view: &View) -> Overview {
    let (chapter, total) = (view.chapter, view.chapter.energy.total());
    let mut by_base: Vec<_> = chapter.energy.by_meter.iter().map(|(meter, used)| (meter, *used)).collect();
    by_base.sort_by(|a, b| b.1.base_kwh.total_cmp(&a.1.base_kwh));

    let lede = html! {
        "Base load, which runs whether or not a meter is on, took " (percent(total.base_share())) " of the energy. "
        @if let Some(member) = chapter.energy.unusual.first() {
            @let used = Use::of(member);
            "Furthest from its usual was " (meter_of(member)) " on " (date_of(member)) ", with " (energy(used.kwh))
            " in place of " (energy(used.expected_kwh)) ". "
        }
        @if let Some((days, latest)) = chapter.energy.unfinished {
            b { "Incomplete: " } "readings are missing from " (counted(days, "meter-day")) ", "
            @if days > 1 { "the latest " } "on " (day(latest)) "."
        }
    };
    let figures = vec![
        (energy(total.kwh), format!("used by {}", counted(by_base.len(), "meter"))),
        (energy(total.base_kwh), "of it base load".to_owned()),
        (grouped(total.days), "meter-days".to_owned()),
        (grouped(total.unusual_days), "of them unusual".to_owned()),
    ];
    let schedules = chapter.current().into_iter().map(|(id, life)| (view.link(id), view.trend(life)));
    let unusual = chapter.energy.unusual.iter().unique_by(|it| &it.entity).map(|member| {
        (html! { (meter_of(member)) " " small { (date_of(member)) } }, html! { (difference(Use::of(member))) })
    });
    let bases = by_base.iter().map(|(meter, used)| (name(meter), html! { (energy(used.base_kwh)) }));
    let compared = view.since().map_or_else(|| "share of days".to_owned(), |since| format!("share, against {since}"));
    let body = html! {
        div.shortlists {
            (shortlist("Schedules now", &compared, "None.", schedules))
            (shortlist("Unusual days", "against the usual", no_unusual_day(total), unusual))
            (shortlist("Largest base loads", "in the period", "None.", bases))
        }
        @if let Some(chart) = daily_use(view) { (chart) }
    };
    let sections = vec![
        heat_map::section(view),
        calendar::section(view),
        unusual_days(view, total),
        base_loads(view, &by_base),
        timeline::lanes(view),
    ];
    Overview { headline: html! { (headline(&chapter.energy)) }, lede, figures, body, sections }
}

/// Means of meter-days are compared, so that a meter that joins or drops out is not taken for a change in use.
fn headline(energy: &Energy) -> String {
    let (days, total) = (energy.by_date.values().copied(), energy.total());
    let [first, last] = [days.clone().take(WEEK).sum::<Use>(), days.clone().rev().take(WEEK).sum()].map(Use::daily_kwh);
    let weekly = first.zip(last).filter(|_| days.len() >= 2 * WEEK).map(|(first, last)| last / first - 1.0);
    let against_usual = (total.expected_kwh > 0.0).then(|| total.compared_kwh / total.expected_kwh - 1.0);
    let either = |change: f64, up, down| if change > 0.0 { up } else { down };
    match (weekly, against_usual) {
        (Some(change), _) if change.abs() < NOTABLE_CHANGE => {
            "Use in the last week was level with the first".to_owned()
        }
        (Some(change), _) => {
            let verb = either(change, "rose", "fell");
            format!("Use per meter {verb} {} from the first week to the last", percent(change.abs()))
        }
        (_, Some(change)) if change.abs() < NOTABLE_CHANGE => "Use was level with the weeks before".to_owned(),
        (_, Some(change)) => {
            format!("Use was {} {} that of the weeks before", percent(change.abs()), either(change, "above", "below"))
        }
        (None, None) => format!("{} used over {}", super::words::energy(total.kwh), counted(days.len(), "day")),
    }
}

fn no_unusual_day(total: Use) -> &'static str {
    if total.expected_kwh > 0.0 { "None." } else { "A day is judged once it has two earlier weeks." }
}

fn difference(used: Use) -> String {
    format!("{}{}", if used.kwh >= used.expected_kwh { "+" } else { "" }, energy(used.kwh - used.expected_kwh))
}

fn daily_use(view: &View) -> Option<Markup> {
    let Energy { by_date, earlier, .. } = &view.chapter.energy;
    let by_date: BTreeMap<Date, Use> = earlier.iter().chain(by_date).map(|(&date, &used)| (date, used)).collect();
    let (&first, &last) = by_date.keys().next().zip(by_date.keys().next_back()).filter(|(first, last)| first < last)?;
    let dates: Vec<Date> = calendar::dates(first, last);
    let days = dates.len().div_ceil(MOST_COLUMNS);
    view.shows("The chart of use averages days into", dates.len().div_ceil(days), dates.len(), "columns");
    let (unit, size) = energy_unit(by_date.values().map(|used| used.kwh).fold(0.0, f64::max));
    let mean = |dates: &[Date], part: fn(&Use) -> f64| {
        dates.iter().filter_map(|date| by_date.get(date)).map(part).sum::<f64>() / dates.len() as f64 / size
    };
    let series = |part: fn(&Use) -> f64| dates.chunks(days).map(move |dates| mean(dates, part));
    let scale = Scale::over(series(|used| used.kwh).chain([0.0]), 0.01);
    let outline = |part| chart::columns(&series(part).map(|it| scale.at(it)).collect::<Vec<_>>(), scale.at(0.0));
    let marks =
        html! { path.fill.above d=(outline(|used| used.kwh)) {} path.fill.base d=(outline(|used| used.base_kwh)) {} };
    let ticks = calendar::ticks(view, &dates);
    Some(html! {
        figure {
            (chart::plot(&format!("{unit} a day, all meters"), &scale.ticks(), &ticks, marks, html! {}))
            figcaption.legend {
                @if let Some(&last) = earlier.keys().next_back() { span { "Up to " (day(last)) ": before the period" } }
                (key("base", "base load")) (key("above", "above it"))
            }
        }
    })
}

pub fn card(portrait: &Portrait) -> Markup {
    let used: Use = portrait.members.iter().map(Use::of).sum();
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
        dl.figures {
            div { dd { (energy(used.kwh)) } dt { "in all" } }
            div { dd { (energy(used.kwh / used.days.max(1) as f64)) } dt { "a meter-day" } }
            div { dd { (percent(used.base_share())) } dt { "base load" } }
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
        let [off, on] = [b'0', b'1'].map(|state| states.clone().filter(|&&it| it == state).count() as f64);
        (share * (off + on) - on).abs() < 0.01
    })
}

fn meter_of(member: &MemberRow) -> Markup {
    name(member.entity.as_ref().unwrap_or(&member.id))
}

fn date_of(member: &MemberRow) -> String {
    member.local_date.map(|date| format!("{} {}", date.strftime("%a"), day(date))).unwrap_or_default()
}

fn unusual_days(view: &View, total: Use) -> Option<Section> {
    let (days, slots) =
        (&view.chapter.energy.unusual, view.chapter.window.profile_steps.as_deref().unwrap_or_default());
    view.shows("The table of unusual days has", days.len(), total.unusual_days as usize, "such days");
    let hours = |member: &MemberRow| match &member.slots {
        Some(states) if states.bytes().all(|state| state == b'0') => html! { small { "off all day" } },
        _ => html! { div.strip { (heat_map::slots(&[member], slots.len(), "base")) } },
    };
    let table = |days: &[MemberRow]| {
        html! {
            table.days {
                tr {
                    th { "Meter" } th { "Day" }
                    th.wide { "Hours on" @if let Some(first) = slots.first() { ", from " (first) } }
                    th.n { "Used, kWh" } th.n.wide { "Expected, kWh" } th.n { "Change" }
                }
                @for member in days {
                    @let Use { kwh, expected_kwh, .. } = Use::of(member);
                    tr {
                        td { (meter_of(member)) } td { (date_of(member)) } td.wide { (hours(member)) }
                        td.n { (figure(kwh)) } td.n.wide { (figure(expected_kwh)) }
                        td.n { @if expected_kwh > 0.0 { (signed_percent(kwh / expected_kwh - 1.0)) } }
                    }
                }
            }
        }
    };
    let about = "Days whose energy and hours both differ from the same weekday in the weeks before: \
                 the furthest in kWh first, and at most three of a meter.";
    let body = folded(days, ROWS_IN_VIEW, "day", table);
    (!days.is_empty()).then(|| Section { title: "Unusual days".to_owned(), about: about.to_owned(), body })
}

fn base_loads(view: &View, ranked: &[(&Text, Use)]) -> Option<Section> {
    let most_kwh = ranked.iter().map(|(_, used)| used.kwh).reduce(f64::max)?.max(f64::MIN_POSITIVE);
    let listed = &ranked[..ranked.len().min(MOST_METERS)];
    view.shows("The ranking by base load has", listed.len(), ranked.len(), "meters");
    let table = |meters: &[(&Text, Use)]| {
        html! {
            table.bases {
                tr {
                    th { "Meter" } th.wide { (key("base", "base load")) " " (key("above", "above it")) }
                    th.n { "Base load, kWh" } th.n { "Of its use" } th.n { "Unusual days" }
                }
                @for &(meter, used) in meters {
                    tr {
                        td { (name(meter)) }
                        td.wide.layers { (bar(used.kwh / most_kwh, "above")) (bar(used.base_kwh / most_kwh, "base")) }
                        td.n { (figure(used.base_kwh)) } td.n { (percent(used.base_share())) }
                        td.n { (grouped(used.unusual_days)) }
                    }
                }
            }
        }
    };
    let about = "Meters by the energy that they drew at their idle level over the period, around the clock.";
    let body = folded(listed, ROWS_IN_VIEW, "meter", table);
    Some(Section { title: "Base load".to_owned(), about: about.to_owned(), body })
}
