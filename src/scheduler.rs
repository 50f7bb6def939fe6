//! Making the scheduled reports once event time has passed them, apart from the stream's own work.

use std::time::Duration;

use fitstream_core::model::{StreamId, Time};
use fitstream_core::window::{Grid, Shape};
use fitstream_io::checkpoint;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::{RetryPolicy, Stop};

use crate::context::Context;
use crate::report;

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Other streams commit without telling this process, and a report that failed is tried again.
const CHECK_EVERY: Duration = Duration::from_secs(30);

/// Runs `work`. A live run makes reports as it goes, and a bounded one at its end.
pub fn with_reports(context: &Context, work: impl FnOnce() -> Result<()>) -> Result<()> {
    if context.config.report.is_empty() {
        return work();
    }
    if context.is_live() { alongside(context, work) } else { work() }?;
    if !context.retries.stop.is_requested() {
        catch_up(context);
    }
    Ok(())
}

/// Makes what is due. A failure is logged and counted, and never stops the stream.
fn catch_up(context: &Context) {
    let made = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        let Some(until) = published_until(context)? else { return Ok(()) };
        report::publish_due(
            &context.store,
            &context.config.report,
            &context.config.timezone,
            until,
            &context.retries.stop,
        )
    }));
    let cause = match made {
        Ok(Ok(()) | Err(Error::Stopped)) => return,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "an internal error".to_owned(),
    };
    tracing::warn!("a scheduled report failed, and will be tried again: {cause}");
    context.stats.figures().reports_failed += 1;
}

/// Runs `work`, and meanwhile makes reports whenever this process owns the first stream.
fn alongside(context: &Context, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let own = context.with_retries(RetryPolicy { stop: Stop::default(), ..context.retries.clone() });
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut last = None;
            while own.retries.stop.sleep(LOOK_EVERY).is_ok() {
                let figures = context.stats.figures().clone();
                let is_stale = |(windows, at): (u64, std::time::Instant)| {
                    windows != figures.windows_published || at.elapsed() >= CHECK_EVERY
                };
                if figures.streams.contains(&StreamId::default()) && last.is_none_or(is_stale) {
                    catch_up(&own);
                    last = Some((figures.windows_published, std::time::Instant::now()));
                }
            }
        });
        let _guard = own.retries.stop.on_drop();
        work()
    })
}

/// The time up to which every stream has published all that it has.
fn published_until(context: &Context) -> Result<Option<Time>> {
    let (mut busy, mut idle) = (Vec::new(), Vec::new());
    for id in context.streams() {
        let Some(last) = checkpoint::latest(&context.store, id)? else { return Ok(None) };
        // Its owner may be between the commit and the publishing, or have died there.
        last.outbox.iter().try_for_each(|delivery| delivery.publish(&context.store))?;
        let Shape::Sliding { size, slide } = last.state.shape else { return Ok(None) };
        let grid = Grid::new(size, slide, context.config.timezone.clone());
        let until = last.state.progress.open.map(|open| grid.end(open.previous()));
        if last.state.positions.idle { &mut idle } else { &mut busy }.push(until);
    }
    Ok(busy.into_iter().min().or(idle.into_iter().max()).flatten())
}
