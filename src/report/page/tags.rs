//! Names that stand on a chart's marks, and cover no other name.

use fitstream_core::model::{ClusterId, KindName};
use maud::{Markup, html};
use unicode_width::UnicodeWidthStr;

use super::chart::{Point, position};
use super::view::View;
use super::words::{name, plain};

/// A letter's share of a chart's width on a narrow phone, where tags come closest.
const LETTER_WIDTH: f64 = 0.026;
const MOST_LETTERS: usize = 12;

/// Puts each cluster's first word at the first of its spots that is free, if any is.
/// `height` is that of a tag, as a share of the chart's.
pub fn place(view: &View, height: f64, wishes: impl IntoIterator<Item = (ClusterId, Vec<Point>)>) -> Markup {
    let mut placed: Vec<(ClusterId, String, Point)> = Vec::new();
    for (id, spots) in wishes {
        let text = text_of(view, id);
        let is_free = |&(x, y): &Point| {
            let (left, right) = reach(&text, x);
            placed.iter().all(|(_, other, at)| {
                let (other_left, other_right) = reach(other, at.0);
                right < other_left || other_right < left || (at.1 - y).abs() > height
            })
        };
        let inside = |(x, y): Point| (x, y.clamp(height / 2.0, 1.0 - height / 2.0));
        if let Some(spot) = spots.into_iter().map(inside).find(is_free) {
            placed.push((id, text, spot));
        }
    }
    html! {
        @for (id, text, spot) in placed {
            @let style = format!("{};--x:{:.2}", position(spot), spot.0);
            a.tag.(view.colour(id)) href={ "#cluster-" (id.0) } title=(view.label(id)) style=(style) { (name(&text)) }
        }
    }
}

fn text_of(view: &View, id: ClusterId) -> String {
    let label = view.label(id);
    match label.split_once(", ") {
        // A bare ticker would pass for that ticker's own price.
        Some((first, _)) if view.story.window.kind == KindName::Prices => plain(first, MOST_LETTERS) + ", …",
        Some((first, _)) => plain(first, MOST_LETTERS),
        None => plain(&label, MOST_LETTERS),
    }
}

/// A tag's two ends. It leans away from the nearer edge, so that it stays on its spot and in the chart at any width.
fn reach(text: &str, x: f64) -> (f64, f64) {
    let width = LETTER_WIDTH * (text.width() + 2) as f64;
    (x - x * width, x + (1.0 - x) * width)
}
