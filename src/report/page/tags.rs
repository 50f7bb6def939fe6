//! Names that stand on a chart's marks, and cover no other name.

use maud::{Markup, html};
use unicode_width::UnicodeWidthStr;

use super::chart::{Point, position};
use super::view::View;
use super::words::{name, plain};
use crate::model::{ClusterId, KindName};

/// A letter's share of a chart's width on a narrow phone, where tags come closest.
const LETTER_WIDTH: f64 = 0.026;
const MOST_LETTERS: usize = 12;

/// Puts each cluster's first word at the first of its spots that is free, if any is.
/// `height` is that of a tag, as a share of the chart's.
pub fn place(view: &View, height: f64, wishes: impl IntoIterator<Item = (ClusterId, Vec<Point>)>) -> Markup {
    let mut placed: Vec<(ClusterId, String, Point)> = Vec::new();
    let half_width = |text: &str| (LETTER_WIDTH * (text.width() + 1) as f64 / 2.0).min(0.5);
    for (id, spots) in wishes {
        let mut text = plain(view.label(id).split(", ").next().unwrap_or_default(), MOST_LETTERS);
        // A bare ticker would pass for that ticker's own price.
        if view.story.window.kind == KindName::Prices && view.label(id).contains(", ") {
            text += ", …";
        }
        let half = half_width(&text);
        let inside = |(x, y): Point| (x.clamp(half, 1.0 - half), y.clamp(height / 2.0, 1.0 - height / 2.0));
        let is_free = |(x, y): &Point| {
            placed.iter().all(|(_, other, at)| (at.0 - x).abs() > half + half_width(other) || (at.1 - y).abs() > height)
        };
        if let Some(spot) = spots.into_iter().map(inside).find(is_free) {
            placed.push((id, text, spot));
        }
    }
    html! {
        @for (id, text, spot) in placed {
            a.tag.(view.colour(id)) href={ "#cluster-" (id.0) } title=(view.label(id)) style=(position(spot)) {
                (name(&text))
            }
        }
    }
}
