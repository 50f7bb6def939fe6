//! Removing what is older than `[output.retain]` allows.

use fitstream_core::model::{Span, Time};
use fitstream_core::tables::{AlertRow, ChangeRow, HistoryRow, MeterRow, StoryRow, TimelineRow, TopicRow, WindowRow};
use fitstream_io::error::Result;
use fitstream_io::history::History;
use fitstream_io::runtime::wall_clock;
use fitstream_io::tables::expire_snapshots;

use crate::archive::Archive;
use crate::config::Retention;
use crate::report;

/// A live run lets rows stay longer by this part of their time, so that it does not rewrite a file for every window.
const PARTS_OF_SLACK: i64 = 100;

/// Ages count from the newest window, so a backfill keeps as much as a live run. That window always stays whole.
pub fn apply(retain: &Retention, history: &History, is_live: bool) -> Result<()> {
    let (store, now) = (history.store(), wall_clock());
    if [retain.snapshots, retain.rows, retain.timeline, retain.reports].iter().all(Option::is_none) {
        return Ok(());
    }
    let Some(newest) = Archive::of(history.clone())?.map(|archive| archive.newest) else { return Ok(()) };
    // A window that is dated ahead of the clock must not age the others.
    let from = |kept: Span| -> Time { newest.window_end.min(now) - kept };
    let slack = |kept: Span| if is_live { Span::from_micros(kept.micros() / PARTS_OF_SLACK) } else { Span::ZERO };
    if let Some(kept) = retain.snapshots {
        expire_snapshots(store, from(kept), (now - kept).date(&newest.zone()))?;
    }
    if let Some(kept) = retain.rows {
        let from = from(kept).min(newest.window_start);
        history.expire::<HistoryRow>(from, slack(kept))?;
        history.expire_quotes::<StoryRow>(from, slack(kept))?;
        history.expire_quotes::<AlertRow>(from, slack(kept))?;
    }
    if let Some(kept) = retain.timeline {
        history.expire::<WindowRow>(from(kept), slack(kept))?;
        history.expire::<TimelineRow>(from(kept), slack(kept))?;
        history.expire::<TopicRow>(from(kept), slack(kept))?;
        history.expire::<StoryRow>(from(kept), slack(kept))?;
        history.expire::<AlertRow>(from(kept), slack(kept))?;
        history.expire::<MeterRow>(from(kept), slack(kept))?;
        history.expire::<ChangeRow>(from(kept), slack(kept))?;
    }
    retain.reports.map_or(Ok(()), |kept| report::expire(store, from(kept)))
}
