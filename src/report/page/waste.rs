//! Base loads and use out of hours, and the meters whose readings are not to be believed.

use fitstream_core::model::Unit;
use fitstream_core::model::wording::{counted, figure, grouped, percent};
use itertools::Itertools;
use maud::{Markup, html};

use super::chart::{bar, key};
use super::view::{Section, View, folded, shortlist};
use super::words::{amount, day, listed_amount, load, name};
use crate::archive::{Fleet, MeterUse, Use};
use crate::report::digest::Energy;

const FIRST_IN_VIEW: usize = 5;
const ROWS_IN_VIEW: usize = 12;
const MOST_METERS: usize = 200;
const METERS_NAMED: usize = 5;
/// Meters that keep the opening hours use, above their base, under this share of their mean when closed.
const RATE_WHEN_CLOSED: f64 = 0.85;

/// Homes do not, and what they use out of hours is then no waste.
pub fn is_quiet_when_closed(used: Use, fleet: &Fleet) -> bool {
    let closed = fleet.opening_hours().map_or(0.0, |(_, hours)| hours.closed_share());
    used.avoidable < RATE_WHEN_CLOSED * closed * (used.imported() - used.base)
}

pub fn keeps_hours(energy: &Energy) -> bool {
    let main = energy.usage.units().into_iter().next();
    main.is_some_and(|(_, it)| is_quiet_when_closed(it.plausible_days.values().copied().sum(), &energy.fleet))
}

pub fn advice_on_hours(fleet: &Fleet) -> Markup {
    html! {
        @if let Some((hours, _)) = fleet.opening_hours() {
            "Use is hardly lower outside " (hours) ". That is usual in a home; for other opening hours, set "
            code { "meters.open" } ". "
        }
    }
}

/// The plausible meters that have most of a part. The units take turns.
fn leaders(energy: &Energy, part: fn(&Use) -> f64) -> impl Iterator<Item = (Unit, &MeterUse)> {
    let ranked = energy.usage.units().into_iter().flat_map(move |(unit, usage)| {
        let own = usage.ranked(part).into_iter().filter(move |it| !it.implausible && part(&it.used) > 0.0);
        own.enumerate().map(move |(rank, meter)| (rank, (unit, meter)))
    });
    ranked.sorted_by_key(|it| it.0).map(|it| it.1)
}

fn list(energy: &Energy, title: &str, part: fn(&Use) -> f64) -> Markup {
    let row = |(unit, it): (Unit, &MeterUse)| {
        (
            name(&it.entity),
            html! { (listed_amount(part(&it.used), unit)) small { (energy.fleet.prices(unit).beside(part(&it.used))) } },
        )
    };
    shortlist(title, "in the period", "None.", leaders(energy, part).map(row))
}

pub fn base_list(energy: &Energy) -> Markup {
    list(energy, "Largest base loads", |used| used.base)
}

pub fn avoidable_list(energy: &Energy) -> Markup {
    list(energy, "Most above base, out of hours", |used| used.avoidable)
}

/// What to mend where nothing has risen.
pub fn first(energy: &Energy) -> Markup {
    let keeps_hours = keeps_hours(energy);
    let part: fn(&Use) -> f64 = if keeps_hours { |used| used.avoidable } else { |used| used.base };
    let share = |used: &Use| if keeps_hours { used.closed_share(used.avoidable) } else { used.base_share() };
    let rows = leaders(energy, part).take(FIRST_IN_VIEW).collect_vec();
    let has_costs = rows.iter().any(|&(unit, _)| energy.fleet.prices(unit).price.is_some());
    html! {
        div.mend {
            h3 { "What to mend first" small { "no meter has a lasting rise, so these are the largest standing amounts" } }
            table.changes {
                tr { th { "Meter" } th { "What to look at" } th.n { "A week" } @if has_costs { th.n { "Cost" } } }
                @for (unit, MeterUse { entity, used, .. }) in rows {
                    @let weekly = used.per_week(part(used));
                    tr {
                        td { b { (name(entity)) } }
                        td {
                            @if keeps_hours { "Runs above its base load out of hours" }
                            @else { "Draws " (load(weekly / 7.0 / 24.0, unit)) " around the clock" }
                            @if let Some(share) = share(used) { ": " (percent(share)) " of its use" }
                        }
                        td.n { (listed_amount(weekly, unit)) }
                        @if has_costs { td.n { (energy.fleet.prices(unit).cost(weekly).unwrap_or_default()) } }
                    }
                }
            }
        }
    }
}

pub fn implausible(energy: &Energy) -> Markup {
    let units = energy.usage.units();
    let meters = units
        .iter()
        .flat_map(|&(unit, it)| it.meters().filter(|it| it.implausible).map(move |meter| (unit, meter, it.all)));
    html! {
        @for (unit, meter, all) in meters.take(METERS_NAMED) {
            p.notice {
                b { (name(&meter.entity)) " is implausible." } " It read " (amount(meter.largest_day.0, unit)) " on "
                (day(meter.largest_day.1)) ", over ten times the most that the other meters did. Check its unit and its readings. "
                "It is " (percent(meter.used.imported() / all.imported())) " of the total above, and in no trend, chart or shortlist."
            }
        }
    }
}

pub fn silent(energy: &Energy) -> Markup {
    let units = energy.usage.units();
    let silent = units.iter().flat_map(|(_, usage)| usage.meters().filter(|it| usage.is_silent(it)));
    // Bills are weeks apart by their nature.
    let meters = silent.filter(|it| it.used.base_share().is_some() || it.last_used.is_none());
    let meters = meters.sorted_by_key(|it| std::cmp::Reverse(it.last_used)).collect_vec();
    html! {
        @if !meters.is_empty() {
            p.notice {
                b { (counted(meters.len(), "meter")) " read no use in the period's last week: " }
                @for (at, meter) in meters.iter().take(METERS_NAMED).enumerate() {
                    @if at > 0 { ", " } (name(&meter.entity)) @if let Some(last) = meter.last_used { " (last on " (day(last)) ")" }
                }
                @if meters.len() > METERS_NAMED { " and others" } "."
            }
        }
    }
}

fn ranking(view: &View, unit: Unit, ranked: &[&MeterUse]) -> Markup {
    let most =
        ranked.iter().filter(|it| !it.implausible).map(|it| it.used.imported()).fold(f64::MIN_POSITIVE, f64::max);
    let (listed, prices) = (&ranked[..ranked.len().min(MOST_METERS)], view.chapter.energy.fleet.prices(unit));
    view.shows("The ranking by waste has", listed.len(), ranked.len(), "meters");
    let table = |meters: &[&MeterUse]| {
        html! {
            table.bases {
                tr {
                    th { "Meter" } th.wide { (key("base", "base load")) " " (key("avoidable", "above it, out of hours")) " " (key("above", "the rest")) }
                    th.n { "Base load, " (unit) } th.n { "Of its use" } th.n { "Above it out of hours, " (unit) }
                    @if prices.price.is_some() { th.n { "Cost of both" } }
                    th.n.wide { "Unusual days" }
                }
                @for MeterUse { entity, used, implausible, .. } in meters {
                    tr {
                        td { (name(entity)) @if *implausible { " " span.badge { "implausible" } } }
                        td.wide.layers {
                            (bar(used.imported() / most, "above")) (bar((used.base + used.avoidable) / most, "avoidable")) (bar(used.base / most, "base"))
                        }
                        td.n { (figure(used.base)) } td.n { (used.base_share().map(percent).unwrap_or_default()) }
                        td.n { (figure(used.avoidable)) }
                        @if let Some(cost) = prices.cost(used.base + used.avoidable) { td.n { (cost) } }
                        td.n.wide { (grouped(used.unusual_days)) }
                    }
                }
            }
        }
    };
    folded(listed, ROWS_IN_VIEW, "meter", table)
}

pub fn section(view: &View) -> Option<Section> {
    let energy = &view.chapter.energy;
    let units = energy.usage.units().into_iter().filter(|(_, it)| it.all.base_share().is_some()).collect_vec();
    let (waste, order): (fn(&Use) -> f64, _) = match keeps_hours(energy) {
        true => (
            |used| used.base + used.avoidable,
            "could be saved by switching off. The meters with most of both come first.",
        ),
        false => (|used| used.base, "is waste only where nobody is in. The largest base loads come first."),
    };
    let body = html! {
        @for &(unit, usage) in &units { (ranking(view, unit, &usage.ranked(waste))) }
    };
    let about = format!(
        "Base load is what a meter draws at rest, around the clock. What it uses above that out of hours {order}"
    );
    (!units.is_empty()).then(|| Section { title: "Waste".to_owned(), about, body })
}
