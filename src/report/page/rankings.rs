//! Meters: the unusual days, and the meters by the energy of their base load.

use fitstream_core::model::Text;
use fitstream_core::model::wording::{grouped, percent};
use fitstream_core::tables::MemberRow;
use maud::{Markup, html};

use super::chart::{bar, key};
use super::heat_map;
use super::view::{Section, View, folded};
use super::words::{day, figure, name, signed_percent};
use crate::report::digest::Use;

const ROWS_IN_VIEW: usize = 12;
const MOST_METERS: usize = 200;

pub fn meter_of(member: &MemberRow) -> Markup {
    name(member.entity.as_ref().unwrap_or(&member.id))
}

pub fn date_of(member: &MemberRow) -> String {
    member.local_date.map(|date| format!("{} {}", date.strftime("%a"), day(date))).unwrap_or_default()
}

pub fn unusual_days(view: &View, total: Use) -> Option<Section> {
    let (days, slots) = (&view.story.energy.unusual, view.story.window.profile_steps.as_deref().unwrap_or_default());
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

pub fn base_loads(view: &View, ranked: &[(&Text, Use)]) -> Option<Section> {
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
