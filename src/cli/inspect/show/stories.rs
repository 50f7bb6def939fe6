//! The table of stories, above that of their topics.

use fitstream_core::model::wording::{Nouns, grouped, percent, share};
use fitstream_core::model::{KindName, Time};
use itertools::Itertools;

use crate::archive::stories::Story;
use crate::cli::terminal::{TEXT_WIDTH, clipped, table};

const TOPICS_LISTED: usize = 6;

/// `shown` are the largest of `count` stories. Empty if none has two topics, because the topics then say it all.
pub fn render(
    shown: &[Story],
    count: usize,
    (kind, all_rows): (KindName, i64),
    when: impl Fn(Option<Time>) -> String,
) -> String {
    if shown.iter().all(|story| story.topics.len() == 1) {
        return String::new();
    }
    let rows = shown.iter().map(|story| {
        let more = story.topics.len().checked_sub(TOPICS_LISTED).filter(|&more| more > 0);
        let ids = story.topics.iter().take(TOPICS_LISTED).map(|topic| topic.cluster_id).join(", ");
        vec![
            story.story_id.to_string(),
            grouped(story.row_count),
            percent(share(story.row_count, all_rows)),
            when(story.first_row),
            when(story.last_row),
            clipped(&story.group_key, TEXT_WIDTH / 5),
            clipped(&story.label, TEXT_WIDTH * 2 / 5),
            ids + &more.map(|more| format!(" and {} more", grouped(more))).unwrap_or_default(),
        ]
    });
    let (noun, parts) = (format!(">{}s", Nouns::of(kind).row), format!("{}s", Nouns::of(kind).cluster));
    let text = table(&[">story", &noun, ">share", "first", "last", "group", "label", &parts], rows);
    match count - shown.len() {
        0 => text,
        1 => text + "  And 1 smaller story.\n",
        left => text + &format!("  And {} smaller stories.\n", grouped(left)),
    }
}
