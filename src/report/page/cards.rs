//! A card for each cluster. The kind fills in all below its heading.

use fitstream_core::model::KindName;
use fitstream_core::model::wording::{counted, grouped, percent};
use maud::{Markup, html};

use super::view::{Section, View};
use super::words::{capitalised, name};
use super::{meters, prices, topics};
use crate::report::digest::{Change, Portrait};

pub fn section(view: &View) -> Option<Section> {
    let View { chapter, nouns, .. } = *view;
    let (things, last) = (format!("{}s", nouns.cluster), chapter.lineage.last());
    let (mut coloured, others): (Vec<_>, Vec<_>) = chapter.portraits.iter().partition(|it| it.colour.is_some());
    if coloured.is_empty() {
        return None;
    }
    let weight =
        |it: &Portrait| if it.frame == last { it.row.size } else { chapter.lineage.lives[&it.row.cluster_id].rows };
    coloured.sort_by_key(|it| (it.frame != last, !is_news(view, it), std::cmp::Reverse(weight(it))));
    let current = chapter.portraits.iter().filter(|it| it.frame == last).count();
    view.shows("There are cards for", current, chapter.current().len(), &format!("{things} of the last window"));

    let about = match chapter.window.kind {
        KindName::Posts | KindName::Records => format!(
            "A {}'s share is of the {}'s {}s. Its lift is how many times as common it is there as in the window.",
            nouns.value, nouns.cluster, nouns.row
        ),
        KindName::Meters => "A schedule is a set of meter-days that are on and off at like times.".to_owned(),
        KindName::Prices => {
            "A path weights its members equally and starts at 100. The best fits are named first.".to_owned()
        }
    };
    let body = html! {
        div.cards { @for portrait in coloured { (card(view, portrait)) } }
        @if !others.is_empty() {
            details {
                summary { (counted(others.len(), &format!("more {}", nouns.cluster))) }
                div.cards { @for portrait in others { (card(view, portrait)) } }
            }
        }
    };
    Some(Section { title: capitalised(&things), about, body })
}

fn is_news(view: &View, portrait: &Portrait) -> bool {
    let lineage = &view.chapter.lineage;
    let change = lineage.change(&lineage.lives[&portrait.row.cluster_id]);
    view.chapter.window.kind == KindName::Posts && matches!(change, Change::New | Change::Growing(_))
}

fn card(view: &View, portrait: &Portrait) -> Markup {
    let (lineage, id, size) = (&view.chapter.lineage, portrait.row.cluster_id, portrait.row.size);
    let life = &lineage.lives[&id];
    html! {
        div.card.(view.colour(id)) id={ "cluster-" (id.0) } {
            h3 { (name(&view.label(id))) }
            p.facts {
                @if lineage.last() > 0 && matches!(view.chapter.window.kind, KindName::Posts | KindName::Records) {
                    b { (counted(life.rows, view.nouns.row)) } " in the period · " (grouped(size))
                    " (" (percent(lineage.share(size, portrait.frame))) ")"
                    @if portrait.frame == lineage.last() { " in the last window" }
                } @else {
                    b { (counted(size, view.nouns.row)) } " · " (percent(lineage.share(size, portrait.frame)))
                }
                @if portrait.frame != lineage.last() { " at its peak, " (view.end_of(portrait.frame)) }
                " · no.\u{a0}" (id.0) " " (view.badge(life))
            }
            @match lineage.change(life) {
                Change::SplitFrom(parent) => p.kin { "Split from " (view.link(parent)) },
                Change::MergedInto(heir) => p.kin { "Merged into " (view.link(heir)) },
                _ => {},
            }
            @match view.chapter.window.kind {
                KindName::Posts | KindName::Records => (topics::card(view, portrait)),
                KindName::Meters => (meters::card(portrait)),
                KindName::Prices => (prices::card(view, portrait)),
            }
        }
    }
}
