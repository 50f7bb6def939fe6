//! What all parts of a group's chapter share: its story, its words, and the way to name a cluster.

use std::cell::RefCell;

use fitstream_core::model::ClusterId;
use fitstream_core::model::wording::{Nouns, counted, grouped, percent};
use maud::{Markup, html};

use super::chart::key;
use super::words::{Clock, plain_name};
use crate::report::digest::{Change, Colour, Life, Story};

const LISTED: usize = 5;

pub struct View<'a> {
    pub story: &'a Story,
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
    pub fn new(story: &'a Story, place: usize, clock: &'a Clock) -> Self {
        Self { story, place, clock, nouns: Nouns::of(story.window.kind), omissions: RefCell::default() }
    }

    /// Notes for the end of the page that `part` shows only some of its `things`, if that is so.
    pub fn shows(&self, part: &str, shown: usize, all: usize, things: &str) {
        if shown < all {
            self.omissions.borrow_mut().push(format!("{part} {} of {} {things}.", grouped(shown), grouped(all)));
        }
    }

    /// The class that gives a cluster its one colour.
    pub fn colour(&self, id: ClusterId) -> String {
        match self.story.portrait(id).and_then(|portrait| portrait.colour) {
            Some(Colour::Nth(nth)) => format!("c{nth}"),
            Some(Colour::Idle) => "idle".to_owned(),
            None => "other".to_owned(),
        }
    }

    pub fn label(&self, id: ClusterId) -> String {
        let life = self.story.history.lives.get(&id).filter(|life| !life.label.is_empty());
        life.map_or_else(|| format!("{} {id}", self.nouns.cluster), |life| plain_name(&life.label))
    }

    /// A cluster's colour and label, which lead to its card if it has one.
    pub fn link(&self, id: ClusterId) -> Markup {
        let (label, href) = (self.label(id), self.story.portrait(id).map(|_| format!("#cluster-{id}")));
        html! { a.cluster.(self.colour(id)) href=[href] title={ (label) " (no. " (id.0) ")" } { i {} bdi { (label) } } }
    }

    /// The legend's entry for the clusters without a colour.
    pub fn others(&self) -> Markup {
        key("other", &format!("other {}s", self.nouns.cluster))
    }

    /// The share of the last window, after the earlier one if it has grown or faded.
    pub fn trend(&self, life: &Life) -> Markup {
        html! {
            @match self.story.history.change(life) {
                Change::Growing(before) | Change::Fading(before) => small { (percent(before)) " → " },
                _ => { (self.badge(life)) " " },
            }
            (percent(self.share_now(life)))
        }
    }

    pub fn end_of(&self, frame: usize) -> String {
        self.clock.end(self.story.history.frames[frame].end)
    }

    /// The time of the window that the last is compared with.
    pub fn since(&self) -> Option<String> {
        self.story.history.reference.map(|frame| self.end_of(frame))
    }

    pub fn share_now(&self, life: &Life) -> f64 {
        let history = &self.story.history;
        history.share(life.size_in(history.last()), history.last())
    }

    /// A word or two on how a cluster has changed.
    pub fn badge(&self, life: &Life) -> Markup {
        html! {
            @match self.story.history.change(life) {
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
