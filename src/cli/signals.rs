//! Stopping a command from outside.

use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::{RUNTIME, Stop};
use tokio::signal::unix::{SignalKind, signal};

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
