//! The table of alerts.

use fitstream_core::tables::AlertRow;
use itertools::Itertools;
use jiff::tz::TimeZone;

use crate::cli::inspect::when::local;
use crate::cli::terminal::{TEXT_WIDTH, clipped, table};

/// The latest `top` of `alerts`, which are oldest first.
pub fn render(alerts: &[AlertRow], top: usize, zone: &TimeZone) -> String {
    let earlier = alerts.len().saturating_sub(top);
    let rows = alerts[earlier..].iter().map(|alert| {
        let (group, summary) = (clipped(&alert.group_key, TEXT_WIDTH / 5), clipped(alert.gist(), 2 * TEXT_WIDTH));
        vec![local(alert.window_end, zone), alert.story_id.iter().join(""), group, summary]
    });
    let text = table(&["alert at", ">story", "group", "summary"], rows);
    if earlier > 0 { text + &format!("  And {earlier} before; --top {} lists all.\n", alerts.len()) } else { text }
}
