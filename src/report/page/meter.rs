//! One meter: its load curve, its base load over time, each of its days by slot, and its schedules.

use std::collections::BTreeMap;

use fitstream_core::model::wording::{counted, figure, grouped, percent};
use itertools::Itertools;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::axes::{Scale, Tick};
use super::chart::{self, key};
use super::view::{Overview, Section, folded};
use super::words::{amount, capitalised, day, load, name, weekday_and_day};
use super::{calendar, changes, unusual, usage, waste};
use crate::archive::{Meter, Schedule, Use};

const DAYS_IN_THE_MAP: usize = 366;
const SHADES: usize = 6;
const SCHEDULES_IN_VIEW: usize = 8;
/// The shades span these quantiles of the loads, so that one spike does not pale the rest.
const SHADED: [f64; 2] = [0.01, 0.99];

pub fn overview(meter: &Meter, zone: &TimeZone) -> Overview {
    let &Meter { unit, used, ref fleet, ref days, .. } = meter;
    let (to_mend, base) = (fleet.to_mend().collect_vec(), meter.base_loads().last().map(|it| it.1));
    let period = counted(days.len(), "day");
    let headline = changes::sum_of(&to_mend).unwrap_or_else(|| match used.exports() {
        true => format!(
            "{} imported and {} exported in {period}",
            amount(used.imported(), unit),
            amount(used.exported, unit)
        ),
        false => format!("{} used in {period}", amount(used.total, unit)),
    });
    let weekly = |part: f64| format!("{}{} a week", amount(part, unit), fleet.prices(unit).beside(part));
    let latest_incomplete = days.iter().rfind(|(_, row)| row.complete != Some(true));
    let lede = html! {
        @if let Some(usual) = meter.schedules.first() { "Its commonest day is “" (name(&usual.label)) "”. " }
        @if let Some(base) = base.filter(|&base| base > 0.0) {
            "At rest it now draws " (load(base, unit)) @if !used.exports() { ", which comes to " (weekly(7.0 * 24.0 * base)) } ". "
        }
        @if waste::is_quiet_when_closed(used, fleet) {
            @if used.avoidable > 0.0 { "Out of hours it uses " (weekly(used.per_week(used.avoidable))) " more than that. " }
            @else { "Out of hours it uses no more than that. " }
        } @else if used.avoidable > 0.0 { (waste::advice_on_hours(fleet)) }
        @if meter.days_left_out > 0 { "This page leaves out " (counted(meter.days_left_out, "day")) " in another unit. " }
        @if let Some((latest, _)) = latest_incomplete { (usage::missing(used.incomplete_days, *latest)) }
    };
    let peak = meter.peak(zone).map(|it| (load(it.load, unit), format!("peak, on {} at {}", day(it.date), it.time)));
    let figures = usage::figures(used, unit, fleet, 1).into_iter().chain(peak).collect();
    let by_date = days.iter().map(|(date, row)| (*date, Use::of(row))).collect();
    let (weekday, weekend) = (meter.curve(false), meter.curve(true));
    let body = html! {
        @if !to_mend.is_empty() { (changes::first(&to_mend, fleet)) }
        div.pair {
            @if !weekday.is_empty() || !weekend.is_empty() { figure { (curves(&format!("Mean load, {}", unit.of_load()), &weekday, &weekend)) } }
            (base_over_time(meter, zone))
        }
        (usage::daily_use(&by_date, (unit, ""), fleet, None, zone))
    };
    let has_more_changes = fleet.changes.len() > to_mend.len();
    let sections = vec![
        changes::section(fleet, None).filter(|_| has_more_changes),
        map(meter, zone),
        schedules(meter),
        unusual::section_of(&meter.unusual_days()),
    ];
    Overview { headline: html! { (name(&meter.name)) ": " (headline) }, lede, figures, body, sections }
}

fn hour_ticks() -> Vec<Tick> {
    [0, 6, 12, 18, 24].map(|hour| Tick { at: f64::from(hour) / 24.0, label: format!("{hour:02}:00") }).into()
}

/// A weekday and a weekend day, by slot.
pub fn curves(about: &str, weekday: &[f64], weekend: &[f64]) -> Markup {
    let scale = Scale::over(weekday.iter().chain(weekend).copied().chain([0.0]), 0.01);
    let steps = |loads: &[f64]| {
        let x = |slot: usize| slot as f64 / loads.len() as f64;
        chart::line(
            loads
                .iter()
                .enumerate()
                .flat_map(|(slot, &load)| [(x(slot), scale.at(load)), (x(slot + 1), scale.at(load))]),
        )
    };
    let marks = html! { path.line.c1 d=(steps(weekend)) {} path.line.c0 d=(steps(weekday)) {} };
    html! {
        (chart::plot(about, &scale.ticks(), &hour_ticks(), marks, html! {}))
        p.legend {
            (key("c0", "weekdays")) (key("c1", "weekends"))
            @if weekday.iter().chain(weekend).any(|&load| load < 0.0) { span { "Below zero is export" } }
        }
    }
}

fn base_over_time(meter: &Meter, zone: &TimeZone) -> Markup {
    let bases = meter.base_loads();
    let [(first, _), .., (last, _)] = bases[..] else { return html! {} };
    let (dates, scale) = (calendar::dates(first, last), Scale::over(bases.iter().map(|it| it.1).chain([0.0]), 0.01));
    let x = |date: Date| (dates.partition_point(|&it| it < date) as f64 + 0.5) / dates.len() as f64;
    let own = meter.fleet.changes.iter().filter(|it| it.entity.is_some() && (first..=last).contains(&it.since));
    let marks = html! {
        @for change in own.clone() { path.line.e4 d=(chart::line([(x(change.since), 0.0), (x(change.since), 1.0)])) {} }
        path.line.base d=(chart::line(bases.iter().map(|&(date, base)| (x(date), scale.at(base))))) {}
    };
    html! {
        figure {
            (chart::plot(&format!("Base load, {}", meter.unit.of_load()), &scale.ticks(), &calendar::ticks(zone, &dates), marks, html! {}))
            @if own.count() > 0 { p.legend { (key("e4", "a lasting change begins")) } }
        }
    }
}

fn map(meter: &Meter, zone: &TimeZone) -> Option<Section> {
    let dates = calendar::dates(meter.days.first()?.0, meter.days.last()?.0);
    let dates = &dates[dates.len().saturating_sub(DAYS_IN_THE_MAP)..];
    let days = meter.days.iter().filter(|(date, _)| *date >= dates[0]);
    let days: BTreeMap<Date, Vec<_>> = days.map(|(date, row)| (*date, Meter::loads(row).collect())).collect();
    let loads =
        days.values().flatten().flatten().copied().filter(|&load| load >= 0.0).sorted_by(f64::total_cmp).collect_vec();
    let [low, high] = SHADED.map(|share| loads.get((share * loads.len() as f64) as usize).copied());
    let (low, high) = low.zip(high)?;
    let step = (high - low).max(f64::MIN_POSITIVE) / SHADES as f64;
    let shade = |slot: usize, at: usize| match (*days.get(&dates[at])?.get(slot)?)? {
        ..0.0 => Some("export".to_owned()),
        load => Some(format!("l{}", (((load - low) / step) as usize).min(SHADES - 1))),
    };
    let ticks = hour_ticks().into_iter().map(|tick| Tick { at: 1.0 - tick.at, ..tick }).collect_vec();
    let cells = chart::cells("The load of each slot of each day", dates.len(), meter.slots(), shade);
    let body = html! {
        div.slots { (chart::frame("Time of day", &ticks, &calendar::ticks(zone, dates), cells)) }
        p.legend {
            @for at in 0..SHADES { (key(&format!("l{at}"), &format!("from {}", load(low + step * at as f64, meter.unit)))) }
            @if meter.used.exported > 0.0 { (key("export", "exporting")) }
            (key("blank", "no reading"))
        }
    };
    let about =
        format!("A column for each of the last {}, from midnight at the top to midnight.", counted(dates.len(), "day"));
    Some(Section { title: "Every day".to_owned(), about, body })
}

fn schedules(meter: &Meter) -> Option<Section> {
    let table = |schedules: &[Schedule]| {
        html! {
            table.schedules {
                tr { th { "Schedule" } th.n { "Days" } th.n.wide { "Share" } th.n.wide { "At weekends" } th.n { (meter.unit) " a day" } th.n { "Last on" } }
                @for it in schedules {
                    tr {
                        td { (name(&capitalised(&it.label))) } td.n { (grouped(it.days)) }
                        td.n.wide { (percent(it.days as f64 / meter.days.len() as f64)) } td.n.wide { (grouped(it.weekend_days)) }
                        td.n { (figure(it.mean_total)) } td.n { (weekday_and_day(it.last_day)) }
                    }
                }
            }
        }
    };
    let about = "The sorts of day that it has. It is on when it draws clearly more than at rest.";
    let body = folded(&meter.schedules, SCHEDULES_IN_VIEW, "schedule", table);
    (!meter.schedules.is_empty()).then(|| Section { title: "Its schedules".to_owned(), about: about.to_owned(), body })
}
