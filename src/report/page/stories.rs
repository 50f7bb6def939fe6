//! The period's stories, each with its topics, and its alerts.

use fitstream_core::model::RowKey;
use fitstream_core::model::wording::{grouped, percent, share};
use fitstream_core::tables::AlertRow;
use maud::{Markup, html};

use super::chart::bar;
use super::view::{Section, View};
use super::words::{capitalised, name, passage};
use crate::archive::stories::Story;
use crate::report::digest::{STORIES_SHOWN, Totals};

const TOPICS_SHOWN: usize = 5;
const ALERTS_SHOWN: usize = 30;

/// The largest. `None` if none has two topics or an alert, because the topics then say it all.
pub fn shown<'a>(view: &View<'a>) -> Option<&'a [Story]> {
    let all = &view.chapter.stories;
    let says_more = |story: &Story| story.topics.len() > 1 || alert_of(view, story).is_some();
    Some(&all[..STORIES_SHOWN.min(all.len())]).filter(|shown| shown.iter().any(says_more))
}

fn alert_of<'a>(view: &View<'a>, story: &Story) -> Option<&'a AlertRow> {
    view.chapter.alerts.iter().find(|alert| alert.story_id == Some(story.story_id))
}

pub fn link(story: &Story, text: Markup) -> Markup {
    html! { a href={ "#story-" (story.story_id.0) } { (text) } }
}

/// A line of the first screen's list.
pub fn entry(view: &View, story: &Story) -> (Markup, Markup) {
    let figure = html! {
        @if let Some(alert) = alert_of(view, story) { small { "alert " (view.clock.end(alert.window_end)) " · " } }
        (grouped(story.row_count))
    };
    (link(story, name(&story.label)), figure)
}

pub fn alerts(view: &View) -> Option<Section> {
    let all = Some(&view.chapter.alerts).filter(|all| !all.is_empty())?;
    view.shows("The list of alerts has", ALERTS_SHOWN.min(all.len()), all.len(), "alerts");
    let body = html! {
        table.stories {
            tr { th { "At" } th { "Story" } th.n { (capitalised(view.nouns.row)) "s then" } }
            @for alert in all.iter().rev().take(ALERTS_SHOWN) {
                tr {
                    td { (view.clock.end(alert.window_end)) }
                    td {
                        b { (name(&alert.label)) }
                        @if let Some(start) = alert.started_at { " " small { "since " (view.clock.instant(start)) } }
                        @if let Some((id, text)) = alert.headline_id.as_ref().zip(alert.quote()) {
                            blockquote data-row=(RowKey::of(id).to_string()) { (passage(text)) }
                        }
                    }
                    td.n { (grouped(alert.row_count)) }
                }
            }
        }
    };
    let about = "An alert is raised when a story comes far faster than its past and the stream's volume explain. \
                 The latest is first.";
    Some(Section { title: "Alerts".to_owned(), about: about.to_owned(), body })
}

pub fn section(view: &View, totals: &Totals) -> Option<Section> {
    let (all, shown, nouns) = (&view.chapter.stories, shown(view)?, view.nouns);
    view.shows("The list of stories has", shown.len(), all.len(), "stories");
    let body = html! {
        table.ranking.stories {
            tr { th { "Story, and its " (nouns.cluster) "s" } th.wide {} th.n { (capitalised(nouns.row)) "s" } th.n { "Share" } }
            @for story in shown {
                tr id={ "story-" (story.story_id.0) } {
                    td { b { (name(&story.label)) } (topics(view, story)) }
                    td.wide { (bar(share(story.row_count, shown[0].row_count), "base")) }
                    td.n { (grouped(story.row_count)) }
                    td.n { (percent(share(story.row_count, totals.rows))) }
                }
            }
        }
    };
    let about = format!(
        "A story gathers the {}s that are about the same thing. Each {} of the period counts once.",
        nouns.cluster, nouns.row
    );
    Some(Section { title: "Stories".to_owned(), about, body })
}

fn topics(view: &View, story: &Story) -> Markup {
    let more = story.topics.len().saturating_sub(TOPICS_SHOWN);
    html! {
        div.topics {
            @for topic in story.topics.iter().take(TOPICS_SHOWN) { (view.link(topic.cluster_id)) " " }
            @if more > 0 { small { "and " (grouped(more)) " more" } }
        }
    }
}
