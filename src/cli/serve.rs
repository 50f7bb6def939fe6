//! `fitstream serve`: the explorer, on an output alone.

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use fitstream_io::checkpoint;
use fitstream_io::error::{Error, Result, ignoring_a_stop, reading_afresh};
use fitstream_io::history::History;
use fitstream_io::tables::Catalogue;

use super::settings::OutputArgs;
use super::signals::stop_on_signal;
use super::terminal::print;
use crate::archive::Archive;
use crate::context::Context;
use crate::explorer::{self, Token};
use crate::metrics::{Listen, Observed, bind_loopback};

/// It is not that of a run, so that a run which starts later still gets its own.
const DEFAULT_PORT: u16 = 9465;

/// Explore an output in a browser, also while a run writes to it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fitstream serve out
  FITSTREAM_EXPLORER__TOKEN=$(cat token) fitstream serve out --listen 0.0.0.0:8080")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    listen: ListenArg,
}

#[derive(clap::Args)]
pub struct ListenArg {
    /// A port, or an address; beyond loopback it needs a token in FITSTREAM_EXPLORER__TOKEN [default: 127.0.0.1:9465]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    listen: Option<SocketAddr>,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.parse() {
        Ok(Listen::At(address)) => Ok(address),
        Ok(Listen::Off) | Err(_) => Err("it must be a port, or an address such as 0.0.0.0:8080"),
    }
}

impl ListenArg {
    pub fn bind(&self) -> Result<(TcpListener, Option<Token>)> {
        let token = std::env::var_os(Token::VARIABLE).map(|text| text.to_string_lossy().parse()).transpose();
        let token = token.map_err(|problem| Error::Usage(format!("{}: it {problem}", Token::VARIABLE)))?;
        let bound = match self.listen {
            Some(address) if !address.ip().is_loopback() && token.is_none() => {
                return Err(Error::Usage(format!(
                    "--listen: others can reach {address}, so it needs a token in {}; `openssl rand -hex 16` makes one",
                    Token::VARIABLE
                )));
            }
            Some(address) => TcpListener::bind(address),
            None => bind_loopback(DEFAULT_PORT),
        };
        Ok((bound.map_err(|error| Error::io("listen on the address of --listen", error))?, token))
    }
}

pub fn serve_run(listener: TcpListener, context: &Context) -> Result<SocketAddr> {
    let run = Observed { stats: context.stats.clone(), retries: context.retries.clone() };
    explorer::serve(listener, &context.store, context.config.explorer.token.clone(), Some(run))
}

pub fn announce(address: SocketAddr) -> Result<()> {
    print(&format!("Open http://{address}/ in a browser. Ctrl-C stops it.\n"))
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let store = self.output.store(Duration::from_secs(10))?;
        match reading_afresh(|| Archive::of(History::new(store.clone())))? {
            // A run that has begun will publish a window, but a mistyped folder never will.
            None if !checkpoint::any(&store)? && Catalogue::first_table_in(&store)?.is_none() => {
                Catalogue::open(store.clone())?;
            }
            Some(archive) if !archive.has_history => {
                tracing::info!("pages are slow and have no stories until a run has given this output its history");
            }
            _ => {}
        }
        let (stop, (listener, token)) = (stop_on_signal()?, self.listen.bind()?);
        announce(explorer::serve(listener, &store, token, None)?)?;
        ignoring_a_stop(stop.sleep(Duration::MAX))
    }
}
