//! The last window's meter-days by slot, grouped by cluster.

use fitstream_core::model::wording::counted;
use maud::{Markup, html};

use super::axes::slot_ticks;
use super::chart::{self, key};
use super::view::{Section, View};

/// A row of the map is a pixel high, and a band has room for its label.
const HEIGHT: usize = 560;
const LOWEST_BAND: usize = 36;
const HIGHEST_BAND: usize = 120;

/// A row of cells for each day. Those that are on get the class `on`.
pub fn slots(days: &[Option<&str>], width: usize, on: &str) -> Markup {
    chart::cells("The slots of the day that were on", width, days.len(), |row, slot| {
        match days[row].and_then(|slots| slots.as_bytes().get(slot)) {
            Some(b'0') => None,
            Some(b'-') => Some("export".to_owned()),
            Some(b'1') => Some(on.to_owned()),
            _ => Some("unknown".to_owned()),
        }
    })
}

pub fn section(view: &View) -> Option<Section> {
    let chapter = view.chapter;
    let steps = chapter.window.profile_steps.as_deref()?;
    let drawn = chapter.current().into_iter().map(|(id, _)| id).filter(|&id| chapter.portrait(id).is_some());
    let (mut bands, mut shown) = (Vec::new(), 0);
    for id in drawn.map(Some).chain([None]) {
        let mut days: Vec<_> = chapter.members.iter().filter(|member| member.cluster_id == id).collect();
        days.sort_by_cached_key(|day| day.slots.as_ref().map(|it| (it.matches('1').count(), it.find('1'), it.clone())));
        let height = (HEIGHT * days.len() / chapter.members.len().max(1)).clamp(LOWEST_BAND, HIGHEST_BAND);
        let sample: Vec<_> = (0..height.min(days.len()))
            .map(|at| days[at * days.len() / height.min(days.len())].slots.as_deref())
            .collect();
        shown += sample.len();
        bands.extend((!days.is_empty()).then_some((id, days.len(), height, sample)));
    }
    view.shows("The heat map has an even sample of", shown, chapter.members.len(), "meter-days");

    let selected = |state: &str| {
        chart::cells("The slots that FITS selected", steps.len(), 1, |_, slot| {
            let name = format!("{}={state}", steps[slot]);
            chapter.selected.iter().any(|it| *it.name == name).then(|| "selected".to_owned())
        })
    };
    let body = html! {
        div.lanes.heat {
            @for state in ["on", "off"] { small { "Selected as “" (state) "”" } div.marks { (selected(state)) } }
            @for (id, days, height, sample) in &bands {
                div.name {
                    @if let Some(id) = id { (view.link(*id)) } @else { (key("other", "unassigned")) }
                    small { (counted(*days, "meter-day")) }
                }
                div.strip style={ "height:" (height) "px" } {
                    (slots(sample, steps.len(), &id.map_or_else(|| "other".to_owned(), |id| view.colour(id))))
                }
            }
            (chart::x_axis(&slot_ticks(steps)))
        }
        p.legend {
            span { "In colour: on" } (key("unassigned", "off")) (key("unknown", "unknown"))
            @if chapter.energy.usage.units().iter().any(|(_, it)| it.all.exported > 0.0) { (key("export", "exporting")) }
            (key("selected", "selected by FITS"))
        }
    };
    let about = "Each thin row is one meter on one day of the last window, across the hours of the day. \
                 The marks above are the slots that FITS selected.";
    Some(Section { title: "Days by slot".to_owned(), about: about.to_owned(), body })
}
