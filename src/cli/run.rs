//! `fitstream run`: the main job, with its progress and its summary.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::ProgressDrawTarget;
use tokio::signal::unix::{SignalKind, signal};

use super::logging::PROGRESS;
use super::settings::ConfigArgs;
use super::terminal::{inert, print};
use crate::error::{Error, Result};
use crate::metrics::{self, Observed};
use crate::model::wording::grouped;
use crate::model::{Figures, Outcome, Stage};
use crate::pipeline::{Context, Options};
use crate::runtime::{RUNTIME, Stop};

const REDRAW_EVERY: Duration = Duration::from_millis(200);
const LOG_PROGRESS_EVERY: Duration = Duration::from_secs(30);

static PROGRESS_LINE_ALLOWED: AtomicBool = AtomicBool::new(false);

/// Cluster each sliding window of a stream, and publish the results
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fitstream run --kind posts --input posts.jsonl --output out
  fitstream run --kind meters --input readings.csv --set timezone=Europe/London
  fitstream run posts.toml
  fitstream run posts.toml --until-end")]
pub struct Args {
    #[command(flatten)]
    config: ConfigArgs,
    /// Treat standard input (--input -) as live: windows close as time passes
    #[arg(long)]
    follow: bool,
    /// Stop at the topic's present end; open windows wait for the next run
    #[arg(long, conflicts_with_all = ["follow", "input"])]
    until_end: bool,
    /// With --until-end, also publish the windows up to the newest record
    #[arg(long, requires = "until_end")]
    flush: bool,
    /// Carry on in an output that was made with other method settings
    #[arg(long)]
    change_settings: bool,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let options = Options {
            follow: self.follow,
            until_end: self.until_end,
            flush: self.flush,
            change_settings: self.change_settings,
        };
        let context = Context::new(self.config.load()?, options, stop_on_signal()?)?;
        if let Some(listener) = context.config.metrics.bind(context.is_live())? {
            let Context { stats, patience, store, .. } = context.clone();
            metrics::serve(listener, Observed { stats, patience, store })?;
        }
        let started = Instant::now();
        watched(&context)?;
        print(&summary(&context, started.elapsed()))
    }
}

pub fn allow_progress_line() {
    PROGRESS_LINE_ALLOWED.store(true, Ordering::Relaxed);
}

/// The first Ctrl-C or SIGTERM asks the run to stop. A second ends it at once, which is as safe.
pub fn stop_on_signal() -> Result<Stop> {
    let (stop, _inside) = (Stop::default(), RUNTIME.enter());
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, stop) = (signal(kind).map_err(|error| Error::io("listen for signals", error))?, stop.clone());
        RUNTIME.spawn(async move {
            while signals.recv().await.is_some() {
                if stop.is_requested() {
                    std::process::exit(1);
                }
                tracing::info!("stopping; a second signal ends the run at once");
                stop.request();
            }
        });
    }
    Ok(stop)
}

/// Runs the job, and shows its progress meanwhile: as one line on a terminal, or else in the log.
pub fn watched(context: &Context) -> Result<()> {
    if PROGRESS_LINE_ALLOWED.load(Ordering::Relaxed) {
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
    let result = context.run();
    watcher.abort();
    PROGRESS.finish_and_clear();
    let stages =
        Stage::ALL.iter().map(|&stage| format!("{stage}={:.4}", context.stats.timings.spent(stage).as_secs_f64()));
    tracing::debug!("seconds by stage: {}", stages.collect::<Vec<_>>().join(" "));
    result
}

fn progress(figures: &Figures) -> String {
    format!("{} records read, {} windows closed", grouped(figures.records), grouped(figures.windows_closed))
}

pub fn summary(context: &Context, took: Duration) -> String {
    let figures = context.stats.figures();
    let outcomes: Vec<_> =
        Outcome::ALL.iter().map(|&outcome| format!("{} {outcome}", grouped(figures.events[outcome]))).collect();
    let latest = figures.latest_window.map(|end| format!(", the last ending {end}")).unwrap_or_default();
    let output = inert(&context.store.to_string());
    let rejects = match figures.events[Outcome::Rejected] {
        0 => String::new(),
        _ => format!("Rejects  {}, each with its position and reason\n", inert(&context.store.place("rejects"))),
    };
    format!(
        "Events   {} in {took:.2?}: {}\nWindows  {} published{latest}\n{rejects}Output   {output} (see it with: fitstream show {output})\n",
        grouped(figures.events.total()),
        outcomes.join(", "),
        grouped(figures.windows_published),
    )
}
