//! The meter-days that are furthest from what was expected.

use fitstream_core::model::wording::figure;
use fitstream_core::tables::HistoryRow;
use itertools::Itertools;
use maud::{Markup, html};

use super::heat_map;
use super::view::{Section, View, folded, shortlist};
use super::words::{name, signed_amount, signed_percent, weekday_and_day};
use crate::archive::Use;
use crate::report::digest::Energy;

const ROWS_IN_VIEW: usize = 12;
const MOST_DAYS: usize = 60;

fn meter_of(day: &HistoryRow) -> Markup {
    name(day.entity.as_ref().unwrap_or(&day.id))
}

fn date_of(day: &HistoryRow) -> String {
    day.local_date.map(weekday_and_day).unwrap_or_default()
}

/// Of the plausible meters. The units take turns.
fn ranked(energy: &Energy) -> Vec<&HistoryRow> {
    let of_units = energy.unusual.iter().flat_map(|(&unit, days)| {
        let is_believed = move |day: &&HistoryRow| {
            day.entity
                .as_ref()
                .is_some_and(|it| energy.usage.meter(unit, &day.group_key, it).is_some_and(|it| !it.implausible))
        };
        days.iter().filter(is_believed).enumerate()
    });
    of_units.sorted_by_key(|&(rank, _)| rank).map(|(_, day)| day).collect()
}

pub fn list(energy: &Energy) -> Markup {
    let row = |day: &HistoryRow| {
        let Use { total, expected, .. } = Use::of(day);
        (
            html! { (meter_of(day)) " " small { (date_of(day)) } },
            html! { (signed_amount(total - expected, day.unit.unwrap_or_default())) },
        )
    };
    let has_judged = energy.usage.units().iter().any(|(_, it)| it.all.expected != 0.0);
    let none = if has_judged { "None." } else { "A day is judged once it has two earlier weeks." };
    shortlist("Unusual days", "against the usual", none, ranked(energy).into_iter().unique_by(|it| &it.entity).map(row))
}

pub fn section(view: &View) -> Option<Section> {
    let (energy, days) = (&view.chapter.energy, ranked(&view.chapter.energy));
    let all = energy.usage.units().iter().map(|(_, it)| it.all.unusual_days).sum::<i64>();
    view.shows("The table of unusual days has", days.len().min(MOST_DAYS), all as usize, "such days");
    section_of(&days)
}

pub fn section_of(days: &[&HistoryRow]) -> Option<Section> {
    let hours = |day: &HistoryRow| match day.slots.as_deref().unwrap_or_default() {
        states if states.bytes().all(|state| state == b'0') => html! { small { "off all day" } },
        states => html! { div.strip { (heat_map::slots(&[Some(states)], states.len(), "base")) } },
    };
    let lone_unit = days.iter().filter_map(|day| day.unit).all_equal_value().ok();
    let in_unit = lone_unit.map(|unit| format!(", {unit}")).unwrap_or_default();
    let table = |days: &[&HistoryRow]| {
        html! {
            table.days {
                tr {
                    th { "Meter" } th { "Day" } th.wide { "Hours on" }
                    th.n { "Used" (in_unit) } th.n.wide { "Expected" (in_unit) } th.n { "Change" }
                }
                @for day in days {
                    @let Use { total, expected, .. } = Use::of(day);
                    tr {
                        td { (meter_of(day)) } td { (date_of(day)) } td.wide { (hours(day)) }
                        td.n { (figure(total)) @if let Some(unit) = day.unit.filter(|_| lone_unit.is_none()) { " " (unit) } }
                        td.n.wide { (figure(expected)) }
                        td.n { @if expected > 0.0 { (signed_percent(total / expected - 1.0)) } }
                    }
                }
            }
        }
    };
    let about = "Days that differ from the same weekday in the weeks before, by more than the meter's own days do and \
                 than the fleet's move explains. The furthest comes first.";
    let body = folded(&days[..days.len().min(MOST_DAYS)], ROWS_IN_VIEW, "day", table);
    (!days.is_empty()).then(|| Section { title: "Unusual days".to_owned(), about: about.to_owned(), body })
}
