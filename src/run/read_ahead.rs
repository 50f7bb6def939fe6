//! Reading and decoding a bounded input ahead of the thread that takes it in.

use std::sync::mpsc::{Receiver, sync_channel};

use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::joined;

/// The reader and the taker wait their turn for a core, and the pool must not run dry meanwhile.
const BATCHES_FOR_A_THREAD: usize = 5;
/// A longer batch takes several places in the queue.
const BYTES_OF_A_PLACE: usize = 4 << 20;

/// Runs `read` on a thread of its own, `decode` on all threads, and `take` on each result in the order of reading.
///
/// It waits for the pool, so no thread of the pool may call it.
pub fn read_ahead<Raw: Send, Decoded: Send>(
    read: impl FnOnce(&mut dyn FnMut(Raw) -> Result<()>) -> Result<()> + Send,
    size: impl Fn(&Raw) -> usize + Send,
    decode: impl Fn(Raw) -> Decoded + Sync,
    mut take: impl FnMut(Decoded) -> Result<()>,
) -> Result<()> {
    let (promises, queue) =
        sync_channel::<Option<Receiver<Decoded>>>(BATCHES_FOR_A_THREAD * rayon::current_num_threads());
    let decode = &decode;
    let hand_out = move || {
        rayon::in_place_scope(|pool| {
            read(&mut |raw| {
                let ((result, promise), more_places) = (sync_channel(1), size(&raw) / BYTES_OF_A_PLACE);
                pool.spawn(move |_| drop(result.send(decode(raw))));
                let mut places = std::iter::once(Some(promise)).chain((0..more_places).map(|_| None));
                places.try_for_each(|place| promises.send(place)).map_err(|_| Error::Stopped)
            })
        })
    };
    std::thread::scope(|scope| {
        let reader = scope.spawn(hand_out);
        // Only a panic breaks a promise, and the reader passes that on.
        queue.into_iter().flatten().map_while(|promise| promise.recv().ok()).try_for_each(&mut take)?;
        joined(reader.join())
    })
}
