//! JSON Lines.

use std::io::{BufRead, BufReader, Read};

use crate::error::{Error, Result};
use crate::source::{Batch, Content, MAX_RECORD_BYTES};

const KEPT_OF_A_LONG_LINE: usize = 4096;

/// When `eager`, a batch is sent whenever no further line is at hand.
pub fn frame(text: impl Read, mut batch: Batch, eager: bool, send: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
    let mut text = BufReader::with_capacity(1 << 16, text);
    let (source, mut line) = (batch.source.clone(), Vec::new());
    for number in 1.. {
        let failed = |error| Error::io(format_args!("read {source} at line {number}"), error);
        line.clear();
        if text.by_ref().take(MAX_RECORD_BYTES as u64 + 1).read_until(b'\n', &mut line).map_err(failed)? == 0 {
            break;
        }
        if line.len() > MAX_RECORD_BYTES && !line.ends_with(b"\n") {
            text.skip_until(b'\n').map_err(failed)?;
            batch.push(number, None, &line[..KEPT_OF_A_LONG_LINE], Content::too_large());
        } else if !line.trim_ascii().is_empty() {
            batch.push(number, None, line.trim_ascii(), Content::Json);
        }
        if batch.is_full() || (eager && !text.buffer().contains(&b'\n')) {
            send(batch.take())?;
        }
    }
    send(batch)
}
