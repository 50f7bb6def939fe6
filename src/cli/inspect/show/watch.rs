//! `fitstream show --watch`: each new window, as a run publishes it.

use std::io::IsTerminal;
use std::time::Duration;

use fitstream_io::error::{Error, Result, reading_afresh};
use fitstream_io::history::History;
use fitstream_io::store::Store;

use crate::archive::Archive;
use crate::cli::signals::stop_on_signal;
use crate::cli::terminal::{inert, print};

const LOOK_EVERY: Duration = Duration::from_secs(1);
const CLEAR_THE_SCREEN: &str = "\x1b[H\x1b[2J";

/// Prints `view` whenever the output has a later window, until a signal.
pub fn watch(store: &Store, is_for_people: bool, view: impl Fn(&Archive) -> Result<String>) -> Result<()> {
    let (stop, mut seen) = (stop_on_signal()?, None);
    let opening = match (is_for_people, std::io::stdout().is_terminal()) {
        (true, true) => CLEAR_THE_SCREEN,
        (true, false) => "\n",
        (false, _) => "",
    };
    if reading_afresh(|| Archive::of(History::new(store.clone())))?.is_none() {
        tracing::info!("waiting for the first window in {}", inert(&store.to_string()));
    }
    // A story or a group that is missing may come with the next window.
    let view = |archive: &Archive| match view(archive) {
        Err(Error::Usage(lack)) => {
            tracing::info!("{lack}; waiting for the next window");
            Ok(None)
        }
        text => text.map(Some),
    };
    loop {
        let news = reading_afresh(|| {
            let archive = Archive::of(History::new(store.clone()))?.filter(|it| Some(it.newest.window_end) > seen);
            archive.map(|archive| Ok((archive.newest.window_end, view(&archive)?))).transpose()
        })?;
        if let Some((end, text)) = news {
            text.iter().try_for_each(|text| print(&format!("{opening}{text}")))?;
            seen = Some(end);
        }
        if stop.sleep(LOOK_EVERY).is_err() {
            return Ok(());
        }
    }
}
