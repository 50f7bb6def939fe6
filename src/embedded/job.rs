//! A job's own thread, so that its caller can watch it, and leave at any time.

use std::io::{self, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use fitstream_core::kinds::Kind;
use fitstream_core::model::StreamId;
use fitstream_core::pool::lock;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::Stop;
use fitstream_io::store::{Memory, Store};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::Settings;
use super::session::{Answer, Request, Session};
use crate::config::KindJob;
use crate::context::{Context, Options};
use crate::metrics::Stats;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Clusters one table.
    Bounded,
    /// Takes table after table.
    Live,
    /// Only decodes, and so opens no model.
    Reading,
}

/// It stops when it is dropped.
pub struct Job {
    requests: Sender<Request>,
    answers: Mutex<Receiver<Result<Answer>>>,
    stats: Arc<Stats>,
    stop: Stop,
    process: u32,
}

/// A forked process has none of its parent's threads, so rayon's global pool would hang there.
pub(super) fn pool() -> Result<Arc<ThreadPool>> {
    static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let (mut known, process) = (lock(&POOL), std::process::id());
    if let Some((_, pool)) = known.as_ref().filter(|(own, _)| *own == process) {
        return Ok(pool.clone());
    }
    // Without a handler, a panic in a detached task would abort the process.
    let pool = ThreadPoolBuilder::new().panic_handler(drop).build();
    let pool = Arc::new(pool.map_err(|error| Error::service("start threads", error))?);
    std::mem::forget(known.replace((process, pool.clone())));
    Ok(pool)
}

impl Job {
    /// Each `stream` has its own ids.
    pub fn start(Settings(config): &Settings, mode: Mode, stream: StreamId) -> Result<Self> {
        listen_for_warnings();
        let (mut config, stop, pool) = (config.clone(), Stop::default(), pool()?);
        config.source.input = vec![if mode == Mode::Live { "-" } else { "table" }.into()];
        config.meaning.model.take_if(|_| mode == Mode::Reading);
        let context = Context::new(config, Options { follow: mode == Mode::Live, ..Options::default() }, stop.clone())?;
        let mut context =
            context.with_store(Store::new(Arc::new(Memory::default()), "memory", context.retries.clone()));
        let ((requests, queue), (answer, answers), stats) = (channel(), channel(), context.stats.clone());
        let work = move || {
            let opened = pool.install(|| context.config.open_model(None));
            let worker = Worker { context: &context, stream, pool: &pool, queue, answers: &answer };
            opened.and_then(|()| context.config.with_kind(worker)).unwrap_or_else(|error| _ = answer.send(Err(error)));
        };
        std::thread::Builder::new().spawn(work).map_err(|error| Error::io("start a thread", error))?;
        Ok(Self { requests, answers: answers.into(), stats, stop, process: std::process::id() })
    }

    /// Each request has one answer. A job that has ended gives its reason in place of that.
    pub fn ask(&self, request: Request) -> Result<()> {
        if self.process != std::process::id() {
            return Err(Error::Usage("a stream belongs to the process that made it, and not to a fork".to_owned()));
        }
        let _ = self.requests.send(request);
        Ok(())
    }

    /// `None` while it is still at work.
    pub fn answer_within(&self, patience: Duration) -> Result<Option<Answer>> {
        match lock(&self.answers).recv_timeout(patience) {
            Ok(answer) => answer.map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                Err(Error::service("go on", "an earlier call has failed or was interrupted"))
            }
        }
    }

    /// The rows read and the windows closed.
    pub fn progress(&self) -> (u64, u64) {
        let figures = self.stats.figures();
        (figures.records, figures.windows_closed)
    }

    /// A window that is being clustered is finished in the background.
    pub fn stop(&self) {
        self.stop.request();
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.stop();
    }
}

struct Worker<'a> {
    context: &'a Context,
    stream: StreamId,
    pool: &'a ThreadPool,
    queue: Receiver<Request>,
    answers: &'a Sender<Result<Answer>>,
}

impl KindJob for Worker<'_> {
    type Output = Result<()>;

    fn run<K: Kind>(self, kind: K) -> Result<()> {
        let Self { context, stream, pool, queue, answers } = self;
        let mut session = Session::open(context, kind, stream)?;
        for request in queue {
            // A table that is refused has changed nothing, but any other fault may have left a window half done.
            let _ = answers.send(pool.install(|| session.answer(request))?);
        }
        Ok(())
    }
}

static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// What the command would have logged as warnings, since the last call.
pub fn warnings() -> Vec<String> {
    std::mem::take(&mut lock(&WARNINGS))
}

struct Noting;

impl Write for Noting {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        lock(&WARNINGS).push(String::from_utf8_lossy(line).trim().to_owned());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn listen_for_warnings() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let lines = tracing_subscriber::fmt::layer().with_writer(|| Noting).without_time().with_level(false);
        let ours = Targets::new().with_target("fitstream", Level::WARN);
        let _ = tracing_subscriber::registry().with(ours).with(lines.with_target(false)).try_init();
    });
}
