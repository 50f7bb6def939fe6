//! `fitstream sweep`: one window over a grid of coverage and threshold.

use std::sync::{Arc, Mutex};

use fitstream_core::engine::{Capture, cluster_window};
use fitstream_core::fits::{Fits, Round, Selector, Share, Threshold};
use fitstream_core::kinds::{Kind, Method, Rows};
use fitstream_core::matrix::Ix;
use fitstream_core::model::Time;
use fitstream_core::model::wording::{Nouns, counted, grouped, percent, share};
use fitstream_core::pool::lock;
use fitstream_core::window::Window;
use fitstream_io::error::{Error, Result};
use serde::Serialize;

use super::score::LabelArgs;
use super::when::{WindowArg, period};
use crate::cli::settings::ConfigArgs;
use crate::cli::signals::stop_on_signal;
use crate::cli::terminal::{json, print, table};
use crate::config::KindJob;
use crate::context::{Context, Options};
use crate::run::run_kind;
use crate::score::{Agreement, Contingency, Labels};

/// Try a grid of coverage and threshold for the first FITS round, on one window
#[derive(clap::Args)]
#[command(after_help = "The window is the fullest one, unless --window names another. Nothing is published.

Examples:
  fitstream sweep --kind posts --input posts.jsonl
  fitstream sweep posts.toml --input posts.jsonl --coverage 0.9,0.99 --threshold 3,1%,max --labels posts.jsonl")]
pub struct Args {
    #[command(flatten)]
    config: ConfigArgs,
    /// The coverages to try
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "0.8,0.9,0.95,0.99", value_parser = coverage)]
    coverage: Vec<Share>,
    /// The thresholds to try: counts, shares, max or random
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "3,10,1%,5%")]
    threshold: Vec<Threshold>,
    #[command(flatten)]
    window: WindowArg,
    #[command(flatten)]
    labels: LabelArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn coverage(text: &str) -> Result<Share, String> {
    text.trim().parse::<f64>().map_err(|_| "it is not a share such as 0.95".to_owned())?.try_into()
}

#[derive(Serialize)]
struct Trial {
    coverage: Share,
    threshold: Threshold,
    /// The count that the threshold came to.
    threshold_rows: usize,
    coverage_reached: f64,
    feature_count: usize,
    core_rows: usize,
    row_count: usize,
    assigned_count: usize,
    cluster_count: usize,
    score: Option<Agreement>,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let mut config = self.config.load()?;
        if config.source.input.is_empty() {
            return Err(Error::Usage("sweep reads files and not Kafka; give --input".to_owned()));
        }
        // The input takes the road of a run, which needs an output. No window reaches it.
        let scratch = tempfile::tempdir().map_err(|error| Error::io("make a temporary folder", error))?;
        config.output =
            crate::config::OutputSettings { path: scratch.path().display().to_string(), ..Default::default() };
        config.report.clear();
        let repeat = std::mem::take(&mut config.fits.repeat);
        config.open_model(None)?;
        let context = Context::new(config, Options::default(), stop_on_signal()?)?;
        let sweep = Sweep { args: &self, context: &context, labels: self.labels.read()?, repeat };
        print(&context.config.with_kind(sweep)?)
    }
}

struct Sweep<'a> {
    args: &'a Args,
    context: &'a Context,
    labels: Option<Labels>,
    repeat: bool,
}

impl KindJob for Sweep<'_> {
    type Output = Result<String>;

    fn run<K: Kind>(self, kind: K) -> Result<String> {
        let (config, args) = (&self.context.config, self.args);
        let (kind, best, wanted) = (Arc::new(kind), Arc::<Mutex<_>>::default(), args.window.time(&config.timezone));
        let capture: Capture = Arc::new({
            let best = best.clone();
            move |window, rows| keep_if_better(&mut lock(&best), wanted, window, rows)
        });
        run_kind(&Context { capture: Some(capture), ..self.context.clone() }, kind.clone())?;
        let (window, rows) =
            lock(&best).take().ok_or_else(|| Error::Usage("no window of the input has that time".to_owned()))?;

        let method = kind.method();
        let mut rounds: Vec<_> = method.fits.select(&rows.patterns.matrix).rounds.iter().map(|it| it.round).collect();
        if rounds.is_empty() {
            rounds.push(Round::default());
        }
        let mut trials = Vec::new();
        for &coverage in &args.coverage {
            for &threshold in &args.threshold {
                self.context.retries.stop.check()?;
                rounds[0] = Round { coverage, threshold, ..rounds[0] };
                let fits = Fits { rounds: rounds.clone(), repeat: self.repeat, seed: config.fits.seed };
                trials.push(self.trial(&fits, method, &rows)?);
            }
        }
        let size = counted(rows.count(), Nouns::of(config.kind).row);
        let heading = format!("Window {}: {size}", period(window.start, window.end, &config.timezone));
        Ok(if args.json { json(&trials) } else { format!("{heading}\n\n{}", render(&trials)) })
    }
}

/// The largest group of the first window that has the `wanted` time, or else of all windows.
fn keep_if_better(best: &mut Option<(Window, Rows)>, wanted: Option<Time>, window: Window, rows: Rows) {
    let is_wanted = wanted.is_none_or(|time| {
        (window.start..=window.end).contains(&time) && best.as_ref().is_none_or(|(first, _)| first.end == window.end)
    });
    if is_wanted && rows.count() > best.as_ref().map_or(0, |(_, rows)| rows.count()) {
        *best = Some((window, rows));
    }
}

impl Sweep<'_> {
    fn trial(&self, fits: &Fits, method: &Method, rows: &Rows) -> Result<Trial> {
        let (selection, found) = cluster_window((fits, &*method.clusterer), rows, (&Default::default(), &[]), &());
        let placed = rows.iter().map(|row| {
            let entity = row.entity();
            (row.id(), entity, row.pattern.ok().and_then(|pattern| found.placements[pattern.index()].label()))
        });
        let joined = self.labels.as_ref().map(|labels| labels.join(placed.clone())).transpose()?;
        let first = selection.rounds[0];
        Ok(Trial {
            coverage: first.round.coverage,
            threshold: first.round.threshold,
            threshold_rows: first.threshold,
            coverage_reached: first.coverage_reached,
            feature_count: selection.columns.len(),
            core_rows: selection.core.len(),
            row_count: rows.count(),
            assigned_count: placed.filter(|(.., label)| label.is_some()).count(),
            cluster_count: found.signatures.len(),
            score: joined.map(|joined| Contingency::new(&joined).agreement()),
        })
    }
}

fn render(trials: &[Trial]) -> String {
    let rows = trials.iter().map(|trial| {
        let threshold = match trial.threshold {
            Threshold::Count(count) => count.to_string(),
            other => format!("{other} = {}", trial.threshold_rows),
        };
        let mut cells = vec![trial.coverage.get().to_string(), threshold, format!("{:.3}", trial.coverage_reached)];
        cells.extend([trial.feature_count, trial.core_rows, trial.cluster_count].map(grouped));
        cells.push(percent(share(trial.assigned_count as i64, trial.row_count as i64)));
        let scores = trial.score.map(|it| [it.nmi, it.ari].map(|score| format!("{score:.3}")));
        cells.extend(scores.unwrap_or_default());
        cells
    });
    table(
        &[">coverage", ">threshold", ">reached", ">features", ">core", ">clusters", ">assigned", ">NMI", ">ARI"],
        rows,
    )
}
