//! Tests that break the store at every step, and compare the outcome with an unbroken run's.

mod history;
mod migration;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use fitstream_core::kinds::Kind;
use fitstream_core::model::{PartitionId, StreamId};
use fitstream_core::pool::lock;
use fitstream_core::tables::{IntakeRow, RejectRow, Table};
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::{Fault, Stop};
use fitstream_io::source::kafka::KafkaMark;
use fitstream_io::source::{Batch, Content};
use fitstream_io::store::{Backend, Entry, Memory, Store};
use fitstream_io::tables::from_parquet;

use super::live::Live;
use crate::config::{KindJob, Layers};
use crate::context::{Context, Options};
use crate::stream::Stream;

type Files = Arc<Mutex<BTreeMap<String, Bytes>>>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Failure {
    /// The process dies, and the step does not happen.
    KillBefore,
    KillAfter,
    /// The step happens, its answer is lost, and it is tried again.
    LostAnswer,
    /// The step fails for good, while later ones would succeed.
    Refusal,
}

/// A store in memory that fails at one of the steps that change it.
struct Flaky {
    files: Files,
    failure: Failure,
    steps_left: AtomicIsize,
}

impl Flaky {
    fn step<T>(&self, change: impl FnOnce(Memory) -> Result<T, Fault>) -> Result<T, Fault> {
        let (change, injected) = (|| change(Memory(self.files.clone())), || "injected".to_owned());
        match (self.steps_left.fetch_sub(1, SeqCst), self.failure) {
            (0, Failure::KillAfter) => Err((change(), Fault::Lasting(injected())).1),
            (0, Failure::LostAnswer) => Err((change(), Fault::Passing(injected())).1),
            (0, _) | (..0, Failure::KillBefore | Failure::KillAfter) => Err(Fault::Lasting(injected())),
            _ => change(),
        }
    }
}

impl Backend for Flaky {
    fn probe(&self) -> Result<(), Fault> {
        Ok(())
    }

    fn create(&self, path: &str, bytes: Bytes) -> Result<bool, Fault> {
        self.step(|memory| memory.create(path, bytes))
    }

    fn link(&self, from: &str, to: &str) -> Result<Option<bool>, Fault> {
        self.step(|memory| memory.link(from, to))
    }

    fn swap(&self, path: &str, old: &Bytes, new: Bytes) -> Result<bool, Fault> {
        self.step(|memory| memory.swap(path, old, new))
    }

    fn sync(&self) -> Result<(), Fault> {
        Ok(())
    }

    fn read(&self, path: &str) -> Result<Option<Bytes>, Fault> {
        Memory(self.files.clone()).read(path)
    }

    fn describe(&self, folder: &str) -> Result<Vec<Entry>, Fault> {
        Memory(self.files.clone()).describe(folder)
    }

    /// In two halves, so that a clean-up can be cut short.
    fn remove(&self, paths: &[String]) -> Result<(), Fault> {
        let (early, late) = paths.split_at(paths.len() / 2);
        [late, early].iter().try_for_each(|half| self.step(|memory| memory.remove(half)))
    }
}

const RECORDS: usize = 36;

fn record(at: usize) -> String {
    let text = ["harbour storm ferry", "orchard apple cider"][at % 2];
    if at == 20 {
        "{broken".to_owned()
    } else {
        format!(r#"{{"id":{at},"time":"2024-03-01T10:{at:02}:00Z","text":"{text}"}}"#)
    }
}

/// Reads the records as a live run reads a partition: from its mark, with a commit after each batch.
struct Replay<'a>(&'a Context);

impl KindJob for Replay<'_> {
    type Output = Result<()>;

    fn run<K: Kind>(self, kind: K) -> Result<()> {
        let partition = PartitionId(0);
        let mut stream = Stream::open(self.0, &Arc::new(kind), StreamId(0))?;
        let next = stream.committer.state.positions.partitions.get(&partition).map_or(0, |mark| mark.next as usize);
        let mut live = Live::new(&mut stream);
        let ended = (next..RECORDS).step_by(12).try_for_each(|first| {
            let mut batch = Batch::new("posts".into(), partition, Default::default());
            (first..first + 12).for_each(|at| batch.push(at as i64, None, record(at).as_bytes(), Content::Json));
            live.stream.committer.state.positions.partitions.insert(partition, KafkaMark::at(first as i64 + 12));
            live.take(live.stream.decoding()(batch))?;
            live.commit().map(drop)
        });
        // A signal that follows a failure must not commit what is left of the work.
        let flushed = ended.and_then(|()| live.stream.flush());
        let finished = live.finish(Err(Error::Stopped));
        flushed.and(finished).inspect_err(|_| stream.committer.abandon())
    }
}

/// Returns whether the run ended well, and whether the failure fired.
fn attempt(files: &Files, input: Option<&std::path::Path>, failure: Failure, step: isize) -> (bool, bool) {
    let mut layers =
        Layers::from_toml("kind = 'posts'\nwindow = { size = '30m', slide = '15m', lateness = '0s' }").unwrap();
    layers.insert("source.input", input.iter().map(|path| path.to_str().unwrap()).collect::<Vec<_>>().into()).unwrap();
    let context = Context::new(layers.build().unwrap(), Options::default(), Stop::default()).unwrap();
    let backend = Arc::new(Flaky { files: files.clone(), failure, steps_left: step.into() });
    let context = context.with_store(Store::new(backend.clone(), "memory", context.retries.clone()));
    let ended = if input.is_some() { super::run(&context) } else { context.config.with_kind(Replay(&context)) };
    if let Err(error) = &ended {
        assert!(error.to_string().ends_with("injected"), "{failure:?} at {step}: {error}");
    }
    (ended.is_ok(), backend.steps_left.load(SeqCst) < 0)
}

fn rows<T: Table>(files: &Files) -> Vec<T> {
    let files = lock(files);
    files
        .iter()
        .filter(|(path, _)| path.starts_with(T::NAME.as_str()))
        .flat_map(|(_, bytes)| from_parquet(bytes.clone()).unwrap())
        .collect()
}

/// The windows' files in the order in which they must appear.
fn window_files(files: &Files) -> Vec<(String, Bytes)> {
    let mut found: Vec<_> = lock(files).clone().into_iter().filter(|(path, _)| path.contains("=2024-03-01/")).collect();
    found.sort_by_key(|(path, _)| {
        (
            path.split_once('/').unwrap().1.to_owned(),
            ["cl", "me", "fe", "wi"].iter().position(|it| path.starts_with(it)),
        )
    });
    found
}

fn survives_every_failure(input: Option<&std::path::Path>, failure: Failure) {
    let unbroken = Files::default();
    assert_eq!(attempt(&unbroken, input, failure, isize::MAX), (true, false));
    let expected = window_files(&unbroken);
    assert_eq!(expected.len(), 12);

    let fires_at = |&step: &isize| {
        let files = Files::default();
        let (mut ended, fired) = attempt(&files, input, failure, step);
        assert_eq!(ended, !fired || failure == Failure::LostAnswer);
        // Recovery fails too: each restart gets a little further, and the first steps vary with `step`.
        for restart_step in [step % 3, 3 + step % 5, 8 + step % 7, isize::MAX] {
            assert!(expected.starts_with(&window_files(&files)), "{failure:?} at {step} left files out of order");
            ended = ended || attempt(&files, input, failure, restart_step).0;
        }
        assert!(ended && window_files(&files) == expected, "{failure:?} at {step}");
        let counts = rows::<IntakeRow>(&files)
            .iter()
            .fold((0, 0), |sum, row| (sum.0 + row.accepted, sum.1 + row.rejected + row.duplicate));
        assert_eq!((counts, rows::<RejectRow>(&files).len()), ((RECORDS as i64 - 1, 1), 1), "{failure:?} at {step}");
        assert!(!lock(&files).keys().any(|path| path.ends_with(".staged")), "{failure:?} at {step} left staged files");
        fired
    };
    // Not on the pool's threads, for a run waits for the pool.
    let fired: usize = std::thread::scope(|scope| {
        let halves = [0, 1].map(|first| scope.spawn(move || (first..120).step_by(2).filter(fires_at).count()));
        halves.map(|half| half.join().unwrap()).iter().sum()
    });
    assert!((30..120).contains(&fired), "the steps tried must cover the whole run");
}

fn on_a_file(failure: Failure) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, (0..RECORDS).map(|at| record(at) + "\n").collect::<String>()).unwrap();
    survives_every_failure(Some(file.path()), failure);
}

#[test]
fn a_kill_before_any_step_of_a_live_run_or_its_recovery_changes_nothing() {
    survives_every_failure(None, Failure::KillBefore);
}

#[test]
fn a_kill_after_any_step_of_a_file_run_or_its_recovery_changes_nothing() {
    on_a_file(Failure::KillAfter);
}

#[test]
fn nothing_passes_a_write_that_is_refused() {
    survives_every_failure(None, Failure::Refusal);
}

#[test]
fn a_step_whose_answer_is_lost_happens_once() {
    on_a_file(Failure::LostAnswer);
}
