//! What a run says of itself: its progress while it works, and a summary at its end.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use fitstream_core::model::wording::grouped;
use fitstream_core::model::{Outcome, Span, Stage, Time};
use fitstream_io::error::Result;
use fitstream_io::runtime::RUNTIME;
use indicatif::{ProgressBar, ProgressDrawTarget};
use itertools::Itertools;

use super::terminal::inert;
use crate::context::Context;
use crate::metrics::Figures;

const REDRAW_EVERY: Duration = Duration::from_millis(200);
const LOG_PROGRESS_EVERY: Duration = Duration::from_secs(30);

/// Hidden until a run draws it.
pub static PROGRESS: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);
static LINE_ALLOWED: AtomicBool = AtomicBool::new(false);

pub fn allow_line() {
    LINE_ALLOWED.store(true, Ordering::Relaxed);
}

/// Runs the job, and shows its progress meanwhile: as one line on a terminal, or else in the log.
pub fn watched(context: &Context) -> Result<()> {
    if LINE_ALLOWED.load(Ordering::Relaxed) {
        PROGRESS.set_draw_target(ProgressDrawTarget::stderr());
        PROGRESS.set_style(indicatif::ProgressStyle::default_spinner());
    }
    let stats = context.stats.clone();
    let watcher = RUNTIME.spawn(async move {
        let mut logged = (Instant::now(), String::new());
        loop {
            tokio::time::sleep(REDRAW_EVERY).await;
            let line = progress(&stats.figures());
            if !PROGRESS.is_hidden() {
                PROGRESS.set_message(line);
                PROGRESS.tick();
            } else if logged.0.elapsed() >= LOG_PROGRESS_EVERY && logged.1 != line {
                tracing::info!("{line}");
                logged = (Instant::now(), line);
            }
        }
    });
    let result = crate::run::run(context);
    watcher.abort();
    PROGRESS.finish_and_clear();
    let spent = |&stage: &Stage| format!("{stage}={:.4}", context.stats.timings.spent(stage).as_secs_f64());
    tracing::debug!("seconds by stage: {}", Stage::ALL.iter().map(spent).join(" "));
    result
}

fn progress(figures: &Figures) -> String {
    format!("{} records read, {} windows closed", grouped(figures.records), grouped(figures.windows_closed))
}

pub fn summary(context: &Context, took: Duration) -> String {
    let figures = context.stats.figures();
    let mut outcomes = Outcome::ALL.iter().map(|&outcome| format!("{} {outcome}", grouped(figures.events[outcome])));
    // Rows without times have one window, at the epoch.
    let latest = figures.latest_window.filter(|&end| end != Time::EPOCH + Span::MICROSECOND);
    let latest = latest.map(|end| format!(", the last ending {end}")).unwrap_or_default();
    let output = inert(&context.store.to_string());
    let rejects = match figures.events[Outcome::Rejected] {
        0 => String::new(),
        _ => format!("Rejects  {}, each with its position and reason\n", inert(&context.store.place("rejects"))),
    };
    let sent = match () {
        () if context.config.alert.is_empty() => String::new(),
        () if context.destinations.is_empty() => ", none sent without --send-alerts".to_owned(),
        () => format!(", {} sent", grouped(figures.alerts_sent)),
    };
    let alerts = match figures.alerts + figures.alerts_sent {
        0 => String::new(),
        _ => format!("Alerts   {} raised{sent}\n", grouped(figures.alerts)),
    };
    format!(
        "Events   {} in {took:.2?}: {}\nWindows  {} published{latest}\n{alerts}{rejects}Output   {output} (see it with: fitstream show {output})\n",
        grouped(figures.events.total()),
        outcomes.join(", "),
        grouped(figures.windows_published),
    )
}
