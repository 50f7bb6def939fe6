//! The period's stories, each with its topics.

use fitstream_core::model::wording::{grouped, percent, share};
use maud::{Markup, html};

use super::chart::bar;
use super::view::{Section, View};
use super::words::name;
use crate::archive::stories::Story;
use crate::report::digest::{STORIES_SHOWN, Totals};

const TOPICS_SHOWN: usize = 5;

/// `None` if no story has two topics, because the topics then say it all.
pub fn section(view: &View, totals: &Totals) -> Option<Section> {
    let all = &view.chapter.stories;
    let shown =
        Some(&all[..STORIES_SHOWN.min(all.len())]).filter(|it| it.iter().any(|story| story.topics.len() > 1))?;
    view.shows("The list of stories has", shown.len(), all.len(), "stories");
    let body = html! {
        table.ranking.stories {
            tr { th { "Story, and its topics" } th.wide {} th.n { "Posts" } th.n { "Share" } }
            @for story in shown {
                tr id={ "story-" (story.story_id.0) } {
                    td { b { (name(&story.label)) } (topics(view, story)) }
                    td.wide { (bar(share(story.row_count, shown[0].row_count), "")) }
                    td.n { (grouped(story.row_count)) }
                    td.n { (percent(share(story.row_count, totals.rows))) }
                }
            }
        }
    };
    let about = "A story gathers the topics that are about the same thing. Each post of the period counts once.";
    Some(Section { title: "Stories".to_owned(), about: about.to_owned(), body })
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
