//! What all parts of a group's chapter share: its chapter, its words, and the way to name a cluster.

use std::cell::RefCell;

use fitstream_core::model::wording::{Nouns, counted, grouped, percent};
use fitstream_core::model::{ClusterId, KindName};
use maud::{Markup, html};
use unicode_width::UnicodeWidthStr;

use super::chart::{Point, key, position};
use super::words::{Clock, name, plain, plain_name};
use crate::report::digest::{Change, Chapter, Colour, Life};

const LISTED: usize = 5;
/// A letter's share of a chart's width on a narrow phone, where tags come closest.
const LETTER_WIDTH: f64 = 0.026;
const MOST_LETTERS: usize = 12;

pub struct View<'a> {
    pub chapter: &'a Chapter,
    /// Among the page's chapters.
    pub place: usize,
    pub clock: &'a Clock,
    pub nouns: Nouns,
    pub omissions: RefCell<Vec<String>>,
}

/// A kind's part of a chapter: the first screen, and the sections that only this kind has.
pub struct Overview {
    pub headline: Markup,
    pub lede: Markup,
    /// Values with their meanings.
    pub figures: Vec<(String, String)>,
    pub body: Markup,
    pub sections: Vec<Option<Section>>,
}

pub struct Section {
    pub title: String,
    /// How to read it.
    pub about: String,
    pub body: Markup,
}

impl<'a> View<'a> {
    pub fn new(chapter: &'a Chapter, place: usize, clock: &'a Clock) -> Self {
        Self { chapter, place, clock, nouns: Nouns::of(chapter.window.kind), omissions: RefCell::default() }
    }

    /// Notes for the end of the page that `part` shows only some of its `things`, if that is so.
    pub fn shows(&self, part: &str, shown: usize, all: usize, things: &str) {
        if shown < all {
            self.omissions.borrow_mut().push(format!("{part} {} of {} {things}.", grouped(shown), grouped(all)));
        }
    }

    /// The class that gives a cluster its one colour.
    pub fn colour(&self, id: ClusterId) -> String {
        match self.chapter.portrait(id).and_then(|portrait| portrait.colour) {
            Some(Colour::Nth(nth)) => format!("c{nth}"),
            Some(Colour::Idle) => "idle".to_owned(),
            None => "other".to_owned(),
        }
    }

    pub fn label(&self, id: ClusterId) -> String {
        let life = self.chapter.lineage.lives.get(&id).filter(|life| !life.label.is_empty());
        // A schedule that comes back after it has ended is a new cluster with the old label.
        let is_outlived = |life: &Life| {
            self.chapter.lineage.lives.values().any(|other| other.label == life.label && other.last() > life.last())
        };
        match life {
            None => format!("{} {id}", self.nouns.cluster),
            Some(life) if self.chapter.window.kind == KindName::Meters && is_outlived(life) => {
                format!("{}, until {}", plain_name(&life.label), self.end_of(life.last()))
            }
            Some(life) => plain_name(&life.label),
        }
    }

    /// A cluster's colour and label, which lead to its card if it has one.
    pub fn link(&self, id: ClusterId) -> Markup {
        let (label, href) = (self.label(id), self.chapter.portrait(id).map(|_| format!("#cluster-{id}")));
        html! { a.cluster.(self.colour(id)) href=[href] title={ (label) " (no. " (id.0) ")" } { i {} bdi { (label) } } }
    }

    /// The legend's entry for the clusters without a colour.
    pub fn others(&self) -> Markup {
        key("other", &format!("other {}s", self.nouns.cluster))
    }

    /// The share of the last window, after the earlier one if it has grown or faded.
    pub fn trend(&self, life: &Life) -> Markup {
        html! {
            @match self.chapter.lineage.change(life) {
                Change::Growing(before) | Change::Fading(before) => small { (percent(before)) " → " },
                _ => { (self.badge(life)) " " },
            }
            (percent(self.share_now(life)))
        }
    }

    pub fn end_of(&self, frame: usize) -> String {
        self.clock.end(self.chapter.lineage.frames[frame].end)
    }

    /// The time of the window that the last is compared with.
    pub fn since(&self) -> Option<String> {
        self.chapter.lineage.reference.map(|frame| self.end_of(frame))
    }

    pub fn share_now(&self, life: &Life) -> f64 {
        let lineage = &self.chapter.lineage;
        lineage.share(life.size_in(lineage.last()), lineage.last())
    }

    /// A word or two on how a cluster has changed.
    pub fn badge(&self, life: &Life) -> Markup {
        html! {
            @match self.chapter.lineage.change(life) {
                Change::New => span.badge.rising { "new" },
                Change::SplitFrom(_) => span.badge { "split off" },
                Change::Growing(before) => span.badge.rising { "▲ from " (percent(before)) },
                Change::Fading(before) => span.badge { "▼ from " (percent(before)) },
                Change::MergedInto(_) => span.badge { "merged" },
                Change::Ended => span.badge { "ended" },
                Change::Steady | Change::Unknown => {},
            }
        }
    }
}

/// A table of the first `in_view` rows, and one of the rest that opens on a click.
pub fn folded<T>(rows: &[T], in_view: usize, noun: &str, table: impl Fn(&[T]) -> Markup) -> Markup {
    let (first, rest) = rows.split_at(rows.len().min(in_view));
    html! {
        (table(first))
        @if !rest.is_empty() { details { summary { (counted(rest.len(), &format!("more {noun}"))) } (table(rest)) } }
    }
}

/// A short list of the first screen: things on the left, and figures on the right.
pub fn shortlist(title: &str, about: &str, empty: &str, rows: impl Iterator<Item = (Markup, Markup)>) -> Markup {
    let rows: Vec<_> = rows.take(LISTED).collect();
    html! {
        div.shortlist {
            h3 { (title) small { (about) } }
            @if rows.is_empty() { p.none { (empty) } }
            ol { @for (thing, figure) in rows { li { span { (thing) } span { (figure) } } } }
        }
    }
}

/// Names that stand on a chart's marks, and cover no other name.
///
/// Puts each cluster's first word at the first of its spots that is free, if any is.
/// `height` is that of a tag, as a share of the chart's.
pub fn tags(view: &View, height: f64, wishes: impl IntoIterator<Item = (ClusterId, Vec<Point>)>) -> Markup {
    let mut placed: Vec<(ClusterId, String, Point)> = Vec::new();
    for (id, spots) in wishes {
        let text = tag_text(view, id);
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

fn tag_text(view: &View, id: ClusterId) -> String {
    let label = view.label(id);
    match label.split_once(", ") {
        // A bare ticker would pass for that ticker's own price.
        Some((first, _)) if view.chapter.window.kind == KindName::Prices => plain(first, MOST_LETTERS) + ", …",
        Some((first, _)) => plain(first, MOST_LETTERS),
        None => plain(&label, MOST_LETTERS),
    }
}

/// A tag's two ends. It leans away from the nearer edge, so that it stays on its spot and in the chart at any width.
fn reach(text: &str, x: f64) -> (f64, f64) {
    let width = LETTER_WIDTH * (text.width() + 2) as f64;
    (x - x * width, x + (1.0 - x) * width)
}
