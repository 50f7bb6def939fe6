//! Drawing a digest as one HTML page without scripts. maud escapes all that is put into it.

mod accounts;
mod axes;
mod calendar;
mod cards;
mod changes;
mod chart;
mod heat_map;
mod map;
mod meter;
mod meters;
mod prices;
mod segments;
mod stories;
mod timeline;
mod topics;
mod unusual;
mod usage;
mod view;
mod waste;
mod words;

use fitstream_core::model::wording::{Nouns, counted, grouped, percent, share};
use fitstream_core::model::{KindName, Span, Time, zone_name};
use jiff::tz::TimeZone;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::view::{Overview, View, folded};
use self::words::{Clock, capitalised, day, name, plain_name};
use super::digest::{Chapter, Digest, Group, Intake, Totals};
use super::stored::{SCOPE_TAG, scope_as_text};
use crate::archive::{Meter, Scope};

/// Should escaping ever fail, the page still runs nothing and fetches nothing.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";
const MOST_GROUPS_LISTED: usize = 200;
const GROUPS_IN_VIEW: usize = 10;

pub fn render(digest: &Digest, intake: Option<&Intake>) -> String {
    let (clock, nouns) = (clock_of(digest), Nouns::of(digest.kind));
    let views: Vec<_> =
        digest.chapters.iter().enumerate().map(|(at, chapter)| View::new(chapter, at, &clock)).collect();
    let mut totals = Totals::default();
    digest.groups.iter().for_each(|group| totals.add(&group.totals));
    let period = digest.period.clone().map_or_else(|| "The whole input".to_owned(), |period| clock.period(period));
    let title = format!("{} · {period}", capitalised(digest.kind.as_str()));
    let main = html! {
        (accounts::incomplete(digest, &clock))
        @if let ([view], [_]) = (&views[..], &digest.groups[..]) {
            (chapter(view, &totals, true))
        } @else {
            h1 { (counted(totals.rows, nouns.row)) " in " (counted(digest.groups.len(), "group")) }
            (groups(digest, &views))
            @for (view, group) in views.iter().zip(&digest.groups) { (chapter(view, &group.totals, false)) }
        }
        (accounts::counts(digest, &totals, intake))
        (left_out(digest, &views))
    };
    let zone = digest.period.as_ref().map(|_| &digest.zone);
    page((&title, zone), Some(&digest.scope), main, &format!("from {}", counted(digest.window_count, "window")))
}

pub fn render_meter(meter: &Meter, zone: &TimeZone) -> String {
    let [first, last] = [meter.days.first(), meter.days.last()].map(|it| it.map(|it| day(it.0)).unwrap_or_default());
    let title = format!("Meter {} · {first} to {last}", plain_name(&meter.name));
    let main = article(meter::overview(meter, zone), (0, &meter.group), true, html! {});
    page((&title, Some(zone)), None, main, &format!("for {}", counted(meter.days.len(), "day")))
}

/// Only a page with a `scope` can be made again.
fn page((title, zone): (&str, Option<&TimeZone>), scope: Option<&Scope>, main: Markup, made_of: &str) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if let Some(scope) = scope { meta name=(SCOPE_TAG) content=(scope_as_text(scope)); }
                title { (title) " · fitstream" }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body #top {
                header { b { "fitstream" } span { (title) @if let Some(zone) = zone { " · " (zone_name(zone)) } } }
                main { (main) }
                footer { "Made by fitstream " (env!("CARGO_PKG_VERSION")) " " (made_of) ". " a href="#top" { "Back to the top" } }
            }
        }
    };
    page.into_string()
}

fn clock_of(digest: &Digest) -> Clock {
    let zone = digest.zone.clone();
    let is_midnight = |time: Time| Time::start_of(time.date(&zone), &zone) == time;
    let mut frames = digest.chapters.iter().flat_map(|chapter| &chapter.lineage.frames);
    let in_days = digest.kind == KindName::Meters
        || frames.all(|it| is_midnight(it.start) && is_midnight(it.end) && it.end - it.start > Span::HOUR * 22);
    let in_one_day = digest.period.as_ref().is_none_or(|period| period.end - period.start < Span::HOUR * 23);
    Clock { zone, in_days, in_one_day }
}

fn chapter(view: &View, totals: &Totals, is_alone: bool) -> Markup {
    let Chapter { window, .. } = view.chapter;
    let mut overview = match window.kind {
        KindName::Posts | KindName::Records => topics::overview(view, totals),
        KindName::Meters => meters::overview(view),
        KindName::Prices => prices::overview(view),
    };
    overview.sections.extend([cards::section(view), accounts::rounds(view)]);
    article(overview, (view.place, &window.group_key), is_alone, html! { a href="#counts" { "What was counted" } })
}

/// `place` is among the page's articles.
fn article(overview: Overview, (place, group): (usize, &str), is_alone: bool, more_links: Markup) -> Markup {
    let Overview { headline, lede, figures, body, sections } = overview;
    let sections: Vec<_> = sections.into_iter().flatten().collect();
    let anchor = |at: usize| format!("part-{place}-{at}");
    html! {
        article.grouped[!is_alone] id={ "group-" (place) } {
            @if !is_alone || !group.is_empty() { p.group-name { "Group " (name(group)) } }
            @if is_alone { h1 { (headline) } } @else { h2.headline { (headline) } }
            p.lede { (lede) }
            dl.figures { @for (value, meaning) in figures { div { dd { (value) } dt { (meaning) } } } }
            (body)
            nav {
                @for (at, section) in sections.iter().enumerate() { a href={ "#" (anchor(at)) } { (section.title) } }
                (more_links)
            }
            @for (at, section) in sections.iter().enumerate() {
                section id=(anchor(at)) { h2 { (section.title) } p.about { (section.about) } (section.body) }
            }
        }
    }
}

fn groups(digest: &Digest, views: &[View]) -> Markup {
    let nouns = Nouns::of(digest.kind);
    let table = |groups: &[(usize, &Group)]| {
        html! {
            table.groups {
                tr {
                    th { "Group" } th.n { (capitalised(nouns.row)) "s" } th.n.wide { "Assigned" }
                    th.n { (capitalised(nouns.cluster)) "s now" } th { "Largest " (nouns.cluster) }
                }
                @for &(at, Group { window, largest, totals, .. }) in groups {
                    tr {
                        td { a href=[(at < views.len()).then(|| format!("#group-{at}"))] { (name(&window.group_key)) } }
                        td.n { (grouped(totals.rows)) }
                        td.n.wide { (percent(share(totals.assigned(), totals.rows))) }
                        td.n { (grouped(window.cluster_count)) }
                        td { @if let Some((_, label)) = largest { (name(label)) } }
                    }
                }
            }
        }
    };
    let listed: Vec<_> = digest.groups.iter().enumerate().take(MOST_GROUPS_LISTED).collect();
    folded(&listed, GROUPS_IN_VIEW, "group", table)
}

/// Comes last, because drawing is what finds out.
fn left_out(digest: &Digest, views: &[View]) -> Markup {
    let groups = digest.groups.len();
    for view in views.iter().filter(|view| !view.chapter.has_snapshot) {
        let note = "The last window's snapshot is gone, so its rows are shown where later windows put them.";
        view.omissions.borrow_mut().push(note.to_owned());
    }
    html! {
        section #left-out {
            h2 { "What this page leaves out" }
            p.about { "The output's tables have every window, cluster and row. Long texts are cut at “…”." }
            @if groups > views.len() || views.iter().any(|view| !view.omissions.borrow().is_empty()) {
                ul.notes {
                    @if groups > views.len() {
                        li {
                            "Only the " (views.len()) " largest of " (grouped(groups)) " groups have a chapter"
                            @if groups > MOST_GROUPS_LISTED { ", and only " (MOST_GROUPS_LISTED) " are listed" }
                            ". " code { "fitstream report --group KEY" } " shows any other."
                        }
                    }
                    @for view in views {
                        @for note in view.omissions.take() {
                            li { @if groups > 1 { (name(&view.chapter.window.group_key)) ": " } (note) }
                        }
                    }
                }
            }
        }
    }
}
