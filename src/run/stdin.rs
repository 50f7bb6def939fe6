//! A live run over standard input.

use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use fitstream_core::kinds::Kind;
use fitstream_core::model::PartitionId;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::wall_clock;
use fitstream_io::source::InputFile;

use super::live::Live;
use crate::stream::Stream;

const PARTITION: PartitionId = PartitionId(0);
const SIGNAL_LAG: Duration = Duration::from_millis(20);
const TICK_EVERY: Duration = Duration::from_millis(100);

pub fn run<K: Kind>(stream: &mut Stream<K>) -> Result<()> {
    let (context, (batches, queue)) = (stream.context, sync_channel(4));
    let (settings, opener) = (context.config.source.clone(), stream.decoder.kind.opener().clone());
    // Not joined: it may be blocked on a pipe that nobody writes to.
    std::thread::spawn(move || {
        let read = InputFile::follow(PARTITION, (&settings, &opener), &mut |batch| {
            batches.send(Ok(batch)).map_err(|_| Error::Stopped)
        });
        read.or_else(|error| batches.send(Err(error))).is_ok()
    });
    stream.committer.state.clocks.keep_only(&[PARTITION]);
    let (decode, mut live) = (stream.decoding(), Live::new(stream));
    let mut unreadable = None;
    let ended = (|| loop {
        let received = queue.recv_timeout(TICK_EVERY);
        let waiting = received.is_err();
        match received {
            Ok(Ok(batch)) => live.take(decode(batch))?,
            // A pipe cannot be read again, so what came before the fault is committed first.
            Ok(Err(error)) => {
                unreadable = Some(error);
                return Ok(());
            }
            Err(RecvTimeoutError::Timeout) => live.tick(&[PARTITION], true, wall_clock())?,
            // Ctrl-C also ends the program that writes to the pipe, and its end may be seen before the signal.
            Err(RecvTimeoutError::Disconnected) => {
                return context.retries.stop.sleep(SIGNAL_LAG).and_then(|()| live.stream.flush());
            }
        }
        live.commit_if_due(waiting)?;
        if context.retries.stop.is_requested() {
            return queue.try_iter().take(8).flatten().try_for_each(|batch| live.take(decode(batch)));
        }
    })();
    live.finish(ended).map_err(|error| match error {
        Error::Stopped => Error::output(&context.store, "the run was stopped before its last records could be written"),
        error => error,
    })?;
    unreadable.map_or(Ok(()), Err)
}
