//! `fitstream run`: the main job.

use std::time::{Duration, Instant};

use fitstream_io::error::{Error, Invalid, Result};
use fitstream_kafka::Cluster;

use super::progress::{summary, watched};
use super::serve::serve_run;
use super::settings::ConfigArgs;
use super::signals::stop_on_signal;
use super::terminal::print;
use crate::context::{Context, Options};

/// A certificate and its key may be written one after the other.
const TIME_TO_WRITE_CERTIFICATES: Duration = Duration::from_secs(1);

/// Cluster each sliding window of a stream, and publish the results
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fitstream run --kind posts --input posts.jsonl --output out
  fitstream run --kind posts --input posts.jsonl --model Xenova/all-MiniLM-L6-v2
  fitstream run --kind meters --input readings.csv --set timezone=Europe/London
  fitstream run posts.toml
  fitstream run posts.toml --until-end")]
pub struct Args {
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let context = Context::new(self.config.load()?, self.options, stop_on_signal()?)?;
        if let Some(listener) = context.config.metrics.bind(context.is_live())? {
            let address = serve_run(listener, &context)?;
            match address.ip().is_loopback() || context.config.explorer.token.is_some() {
                true => tracing::info!("the explorer, metrics and health are at http://{address}/"),
                false => tracing::info!(
                    "metrics and health are at http://{address}/; the explorer and /report are closed there without explorer.token"
                ),
            }
        }
        let started = Instant::now();
        run_through_renewals(&context)?;
        print(&summary(&context, started.elapsed()))
    }
}

/// A client reads its certificates once. So a live run that fails with old ones starts again from its checkpoint.
fn run_through_renewals(context: &Context) -> Result<()> {
    if !(context.is_live() && context.config.source.input.is_empty()) {
        return watched(context);
    }
    let cluster = Cluster::of_source(&context.config.source)?;
    loop {
        let read = cluster.certificates();
        match watched(context) {
            Err(Error::Service { .. } | Error::Invalid(Invalid::Setting { .. })) if cluster.certificates() != read => {}
            ended => return ended,
        }
        tracing::info!("the certificate files have changed; connecting again with the new ones");
        context.stats.figures().ready = false;
        if context.retries.stop.sleep(TIME_TO_WRITE_CERTIFICATES).is_err() {
            return Ok(());
        }
    }
}
