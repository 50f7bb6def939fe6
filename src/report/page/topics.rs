//! Posts and records: what is new, what grows and what is largest, and a cluster's words.

use fitstream_core::kinds::posts::masked;
use fitstream_core::model::wording::{counted, grouped, percent, share};
use fitstream_core::model::{ClusterId, KindName};
use fitstream_core::tables::DefiningCell;
use itertools::Itertools;
use maud::{Markup, html};
use unicode_width::UnicodeWidthStr;

use super::chart::bar;
use super::view::{Overview, View, shortlist};
use super::words::{capitalised, figure, length, name, names, passage};
use super::{map, stories, timeline};
use crate::report::digest::{Change, Life, Portrait, Totals};

const CLOUD_WORDS: usize = 24;
/// In `em`.
const SMALLEST_WORD: f64 = 0.8;
const LARGEST_WORD: f64 = 1.9;
/// How many bold letters of 1em fit across a card.
const LINE_OF_LETTERS: f64 = 24.0;
const RANKED: usize = 12;

pub fn overview(view: &View, totals: &Totals) -> Overview {
    let View { chapter, nouns, .. } = *view;
    let (current, last) = (chapter.current(), chapter.lineage.last());
    let new = chapter.changed(|change| change == Change::New);
    let growing = chapter.changed(|change| matches!(change, Change::Growing(_)));
    let quoted = |&(id, _): &(ClusterId, &Life)| {
        html! { a href={ "#cluster-" (id.0) } { "“" (name(&view.label(id))) "”" } }
    };

    // One window holds only a part of a period, so the headline counts each row of the period once.
    let story = stories::shown(view).filter(|_| last > 0).and_then(<[_]>::first);
    let headline = html! {
        @match (story, chapter.ranked(|life| life.rows).first().filter(|_| last > 0), current.first()) {
            (Some(story), ..) => {
                (stories::link(story, html! { "“" (name(&story.label)) "”" }))
                " was the largest story: " (counted(story.row_count, nouns.row))
            },
            (None, Some(largest), _) => {
                (quoted(largest)) " was the largest " (nouns.cluster) ": " (counted(largest.1.rows, nouns.row))
            },
            (None, None, Some(largest)) => {
                (quoted(largest)) " leads, with " (percent(view.share_now(largest.1))) " of " (nouns.row) "s"
            },
            (None, None, None) => { "No " (nouns.cluster) " stands out" },
        }
    };
    let news = [(new.first(), "The largest new one is "), (growing.first(), "Growing: ")];
    let span = length(chapter.window.window_end - chapter.window.window_start);
    let lede = html! {
        @if last > 0 { "The last window, " (span) " up to " (view.end_of(last)) ", holds " }
        @else { "The window holds " }
        (counted(chapter.window.row_count, nouns.row)) " and " (counted(current.len(), nouns.cluster)) ". "
        @if let Some(since) = view.since() {
            @match news.iter().find_map(|(first, opening)| Some((first.as_ref()?, opening))) {
                Some((first, opening)) => { (opening) (quoted(first)) "." },
                None => { "None has appeared or grown since " (since) "." },
            }
        }
    };
    let mut figures = vec![
        (grouped(totals.rows), format!("{}s{}", nouns.row, if last > 0 { " in the period" } else { "" })),
        (percent(share(totals.assigned(), totals.rows)), format!("of them in a {}", nouns.cluster)),
    ];
    let body = match view.since() {
        Some(since) => {
            figures.push((grouped(new.len()), format!("new since {since}")));
            figures.push((grouped(growing.len()), format!("growing since {since}")));
            changes(view, &since, &new, &growing)
        }
        None => {
            figures.push((grouped(current.len()), format!("{}s", nouns.cluster)));
            ranking(view, &current)
        }
    };
    Overview {
        headline,
        lede,
        figures,
        body,
        sections: vec![
            stories::section(view, totals),
            stories::alerts(view),
            timeline::lanes(view),
            map::section(view),
        ],
    }
}

fn changes(view: &View, since: &str, new: &[(ClusterId, &Life)], growing: &[(ClusterId, &Life)]) -> Markup {
    let (lineage, rows) = (&view.chapter.lineage, format!("{}s", view.nouns.row));
    let new = new.iter().map(|&(id, life)| (view.link(id), html! { (grouped(life.size_in(lineage.last()))) }));
    let growing = growing.iter().map(|&(id, life)| (view.link(id), view.trend(life)));
    let largest = view.chapter.ranked(|life| life.rows).into_iter().map(|(id, life)| {
        (view.link(id), html! { small { "peak " (view.end_of(life.peak().0)) " · " } (grouped(life.rows)) })
    });
    let (nothing, in_all) = (format!("None since {since}."), format!("{rows} in all"));
    html! {
        div.shortlists {
            @if let Some(shown) = stories::shown(view) {
                (shortlist("Stories", &in_all, "None.", shown.iter().map(|story| stories::entry(view, story))))
            } @else {
                (shortlist("Largest of the period", &in_all, "None.", largest))
            }
            (shortlist("New", &format!("{rows} now"), &nothing, new))
            (shortlist("Growing", &format!("share of {rows}"), &nothing, growing))
        }
        @if let Some(chart) = timeline::stacked(view) { (chart) }
    }
}

/// For a window that has none before it.
fn ranking(view: &View, current: &[(ClusterId, &Life)]) -> Markup {
    let size = |life: &Life| life.peak().1;
    html! {
        @if let Some((_, largest)) = current.first() {
            table.ranking {
                tr {
                    th { "Largest " (view.nouns.cluster) "s" } th.wide {}
                    th.n { (capitalised(view.nouns.row)) "s" } th.n { "Share" }
                }
                @for &(id, life) in current.iter().take(RANKED) {
                    tr {
                        td { (view.link(id)) }
                        td.wide { (bar(share(size(life), size(largest)), &view.colour(id))) }
                        td.n { (grouped(size(life))) }
                        td.n { (percent(view.share_now(life))) }
                    }
                }
            }
        }
    }
}

pub fn card(view: &View, portrait: &Portrait) -> Markup {
    // With `output.text = false`, and for records, the examples are ids.
    let examples = &portrait.row.examples;
    let are_ids = examples.iter().all(|example| portrait.members.iter().any(|member| member.id == *example));
    html! {
        @if view.chapter.window.kind == KindName::Posts { (cloud(portrait)) }
        (defining(view, portrait))
        @if !portrait.quotes.is_empty() {
            @for (row, text) in &portrait.quotes { blockquote data-row=(row.to_string()) { (passage(text)) } }
        } @else if examples.is_empty() {
        } @else if are_ids {
            p.ids { "For example: " (names(examples, examples.len())) }
        } @else {
            @for example in examples.iter() { blockquote { (passage(example)) } }
        }
    }
}

/// The feature values that set a cluster apart.
fn defining(view: &View, portrait: &Portrait) -> Markup {
    let most = if view.chapter.window.kind == KindName::Records { 10 } else { 5 };
    html! {
        @if !portrait.row.features.is_empty() {
            table.defining {
                tr { th { "Defining " (view.nouns.value) "s" } th.n colspan="2" { "Share" } th.n { "Lift" } }
                @for value in portrait.row.features.iter().take(most) {
                    @let held = share(value.support, portrait.row.size);
                    tr {
                        td { (name(&masked(&value.name))) } td { (bar(held, "")) }
                        td.n { (percent(held)) } td.n { (figure(value.lift)) "×" }
                    }
                }
            }
        }
    }
}

/// Words flow as text does, heaviest in the middle, so none can cover another in any font or script.
fn cloud(portrait: &Portrait) -> Markup {
    let words =
        portrait.row.features.iter().chain(&portrait.values).filter(|it| it.lift >= 1.0).unique_by(|it| &it.name);
    // The floor ranks the words of a lone topic, whose lifts are all 1.
    let weight = |word: &DefiningCell| word.support as f64 * word.lift.ln().max(0.01);
    let words = words.sorted_by(|a, b| weight(b).total_cmp(&weight(a)).then(a.name.cmp(&b.name)));
    let words = words.take(CLOUD_WORDS).collect_vec();
    let heaviest = words.first().map_or(1.0, |word| weight(word));
    let arranged = words.iter().skip(1).step_by(2).rev().chain(words.iter().step_by(2));
    html! {
        p.cloud {
            @for word in arranged {
                @let strength = weight(word) / heaviest;
                @let fitting = (LINE_OF_LETTERS / word.name.width() as f64).clamp(SMALLEST_WORD, LARGEST_WORD);
                @let size = format!("font-size:{:.2}em", SMALLEST_WORD + (fitting - SMALLEST_WORD) * strength);
                span.strong[strength > 0.4] style=(size) title={ "in " (counted(word.support, "post")) } {
                    (name(&masked(&word.name)))
                }
                " "
            }
        }
    }
}
