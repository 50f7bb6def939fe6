//! Making the scheduled reports once event time has passed them, and again when their rows change.

use fitstream_core::model::Time;
use fitstream_core::window::{Grid, Shape};
use fitstream_io::checkpoint;
use fitstream_io::error::{Error, Result, reading_afresh};

use crate::context::Context;
use crate::report;

/// Makes what is due. A failure is logged and counted, and never stops the stream.
pub fn catch_up(context: &Context) {
    let Context { history, config, retries, .. } = context;
    let make = || {
        let published = if config.report.is_empty() { None } else { published_until(context)? };
        report::remake_outdated(history, &retries.stop)?;
        let Some((until, grid)) = published else { return Ok(()) };
        report::publish_due(history, &config.report, (&config.timezone, &grid), until, &retries.stop)
    };
    let cause = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| reading_afresh(make))) {
        Ok(Ok(()) | Err(Error::Stopped)) => return,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "an internal error".to_owned(),
    };
    tracing::warn!("a scheduled report failed, and will be tried again: {cause}");
    context.stats.figures().reports_failed += 1;
}

/// The time up to which every stream has published all that it has, and where their windows lie.
fn published_until(context: &Context) -> Result<Option<(Time, Grid)>> {
    let (mut busy, mut idle, mut grid) = (Vec::new(), Vec::new(), None);
    for id in context.streams() {
        let Some(last) = checkpoint::latest(&context.store, id)? else { return Ok(None) };
        // Its owner may be between the commit and the publishing, or have died there.
        last.outbox.iter().try_for_each(|delivery| delivery.publish(&context.history))?;
        let Shape::Sliding { size, slide } = last.state.shape else { return Ok(None) };
        grid = Some(Grid::new(size, slide, context.config.timezone.clone()));
        if last.state.positions.idle { &mut idle } else { &mut busy }.push(last.state.finished_until);
    }
    Ok(busy.into_iter().min().or(idle.into_iter().max()).flatten().zip(grid))
}
