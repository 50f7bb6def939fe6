//! A card for each segment of meters.

use fitstream_core::model::wording::counted;
use itertools::Itertools;
use maud::html;

use super::meter::curves;
use super::view::Section;
use super::words::{capitalised, names};
use crate::archive::Fleet;

const METERS_NAMED: usize = 8;

pub fn section(fleet: &Fleet) -> Option<Section> {
    let segments = Some(fleet.segments()).filter(|all| all.len() > 1)?;
    let body = html! {
        div.cards {
            @for segment in &segments {
                div.card.base {
                    h3 { (capitalised(segment.label)) }
                    p.facts { b { (counted(segment.meters.len(), "meter")) } " · no.\u{a0}" (segment.segment_id) }
                    (curves("Load, as times each meter's mean", segment.weekday, segment.weekend))
                    p.ids { (names(&segment.meters.iter().copied().cloned().collect_vec(), METERS_NAMED)) }
                }
            }
        }
    };
    let about = "Meters whose weekdays and weekends have a like shape, whatever their size, as they stood when this page was made.";
    Some(Section { title: "Segments".to_owned(), about: about.to_owned(), body })
}
