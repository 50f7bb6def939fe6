//! Threads for viewers' questions. They are few, and give way to a run.

use std::sync::Arc;

use tokio::sync::{Semaphore, oneshot};

/// A thread with this niceness gets about a tenth of a core that another wants too.
#[cfg(target_os = "linux")]
const NICENESS: i32 = 10;

pub struct Workers(Arc<Semaphore>);

impl Workers {
    pub fn new(most: usize) -> Self {
        Self(Arc::new(Semaphore::new(most)))
    }

    /// Waits its turn. Work whose viewer has left by then is never begun. `None` if it has panicked.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let (turn, (done, result)) = (self.0.clone().acquire_owned().await.ok()?, oneshot::channel());
        // A thread cannot take its priority back, so none of a shared pool will do. Those that it starts inherit it.
        let worker = std::thread::Builder::new().name("explorer".to_owned()).spawn(move || {
            give_way();
            let _ = done.send(work());
            drop(turn);
        });
        worker.ok()?;
        result.await.ok()
    }
}

fn give_way() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(NICENESS);
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use fitstream_io::runtime::RUNTIME;

    use super::*;

    #[test]
    fn a_worker_and_its_own_threads_give_way_and_the_rest_of_the_process_does_not() {
        let niceness = || rustix::process::getpriority_process(None).unwrap();
        let before = niceness();
        let inside = RUNTIME.block_on(Workers::new(1).run(move || std::thread::spawn(niceness).join().unwrap()));
        assert_eq!((inside, niceness()), (Some((before + NICENESS).min(19)), before));
    }
}
