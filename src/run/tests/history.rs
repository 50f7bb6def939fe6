//! Kills at every step of committing to history, of compaction, of vacuum and of erasure, with three writers.
//!
//! A store in memory calls all its files old, so each vacuum removes all that it may.

use fitstream_core::model::{RowKey, Time};
use fitstream_core::tables::{HistoryRow, HistoryTable, MemberRow, TimelineRow, TopicRow};
use fitstream_io::forgotten::{self, Origin};
use fitstream_io::history::{FileReader, History};
use fitstream_io::packing::decompress;
use fitstream_io::runtime::{concurrently, wall_clock};
use itertools::Itertools;
use parquet::file::reader::{FileReader as _, SerializedFileReader};

use super::*;
use crate::upkeep::Erasing;

const SHARDS: usize = 3;
const POSTS_OF_A_COMMIT: usize = 10;
const ERASED: &str = "post-0-12";
const ITS_WORD: &str = "zanzibarish";

fn context(files: &Files, failure: Failure, step: isize) -> Context {
    let settings = "kind = 'posts'\nwindow = { size = '20m', slide = '10m', lateness = '0s' }";
    let context =
        Context::new(Layers::from_toml(settings).unwrap().build().unwrap(), Options::default(), Stop::default());
    let context = Context { shards: Some(SHARDS), ..context.unwrap() };
    let backend = Flaky { files: files.clone(), failure, steps_left: step.into() };
    context.with_store(Store::new(Arc::new(backend), "memory", context.retries.clone()))
}

/// One shard reads on from its mark, with a window and a commit for each ten posts, and then vacuums.
struct Shard<'a> {
    context: &'a Context,
    number: i32,
    commits: usize,
}

impl KindJob for Shard<'_> {
    type Output = Result<()>;

    fn run<K: Kind>(self, kind: K) -> Result<()> {
        let (partition, number) = (PartitionId(self.number.into()), self.number);
        let mut stream = Stream::open(self.context, &Arc::new(kind), StreamId(number))?;
        let next = stream.committer.state.positions.partitions.get(&partition).map_or(0, |mark| mark.next as usize);
        for first in (next..self.commits * POSTS_OF_A_COMMIT).step_by(POSTS_OF_A_COMMIT) {
            let mut batch = Batch::new("posts".into(), partition, Default::default());
            for at in first..first + POSTS_OF_A_COMMIT {
                let (id, topic) =
                    (format!("post-{number}-{at}"), ["harbour storm ferry", "orchard apple cider"][at % 2]);
                let text = if id == ERASED { format!("{topic} {ITS_WORD}") } else { topic.to_owned() };
                let post = serde_json::json!({"id": id, "time": 1_709_251_200 + 60 * at, "text": text});
                batch.push(at as i64, None, post.to_string().as_bytes(), Content::Json);
            }
            stream
                .committer
                .state
                .positions
                .partitions
                .insert(partition, KafkaMark::at((first + POSTS_OF_A_COMMIT) as i64));
            let decoded = stream.decoding()(batch);
            let valid = stream.validate(decoded, wall_clock())?;
            stream.admit_all(partition, valid)?;
            stream.flush()?;
            stream.commit()?;
        }
        self.context.history.vacuum(wall_clock())
    }
}

/// Returns whether the work came to its end.
fn survived(ended: Result<()>) -> bool {
    ended.inspect_err(|error| assert!(error.to_string().ends_with("injected"), "{error}")).is_ok()
}

fn write(files: &Files, (number, commits): (i32, usize), failure: Failure, step: isize) -> bool {
    let context = &context(files, failure, step);
    survived(context.config.with_kind(Shard { context, number, commits }))
}

fn table<T: HistoryTable>(files: &Files) -> Vec<T> {
    let history = History::new(context(files, Failure::Refusal, isize::MAX).store);
    let read = |file| FileReader::open(history.store(), file).unwrap().rows_at(None).unwrap();
    history.files::<T>().unwrap().iter().flat_map(read).collect()
}

fn contents(files: &Files) -> (Vec<HistoryRow>, Vec<TimelineRow>, Vec<TopicRow>) {
    (
        table::<HistoryRow>(files).into_iter().sorted_by_key(|row| row.id.clone()).collect(),
        table::<TimelineRow>(files).into_iter().sorted_by_key(|row| (row.window_end, row.cluster_id)).collect(),
        table::<TopicRow>(files).into_iter().sorted_by_key(|row| row.cluster_id).collect(),
    )
}

fn copy(files: &Files) -> Files {
    Arc::new(Mutex::new(lock(files).clone()))
}

/// Calls `is_killed_at` for each step up to the first at which nothing is killed, and returns how many there were.
fn at_every_step(is_killed_at: impl Fn(isize) -> bool + Sync) -> usize {
    let is_killed_at = &is_killed_at;
    let half = |first: isize| move || (first..).step_by(2).take_while(|&step| is_killed_at(step)).count();
    std::thread::scope(|scope| [0, 1].map(|first| scope.spawn(half(first))).map(|it| it.join().unwrap()).iter().sum())
}

#[test]
fn a_kill_at_any_step_of_a_commit_that_compacts_and_vacuums_leaves_each_row_once() {
    let start = Files::default();
    assert!(write(&start, (0, 8), Failure::Refusal, isize::MAX) && write(&start, (1, 9), Failure::Refusal, isize::MAX));
    let (unbroken, checkpoint) = (copy(&start), "history/rows/_delta_log/00000000000000000020.checkpoint.parquet");
    assert!(write(&unbroken, (0, 9), Failure::Refusal, isize::MAX));
    let data = |files: &Files| lock(files).keys().filter(|path| path.starts_with("history/rows/settled-0")).count();
    assert_eq!((data(&start), data(&unbroken)), (7, 1), "this commit compacts");
    assert!(!lock(&start).contains_key(checkpoint) && lock(&unbroken).contains_key(checkpoint));
    let expected = contents(&unbroken);
    assert_eq!(expected.0.iter().map(|row| &row.id).dedup().count(), 180);

    let steps = at_every_step(|step| {
        let (files, failure) = (copy(&start), [Failure::KillBefore, Failure::KillAfter][step as usize / 2 % 2]);
        let is_killed = !write(&files, (0, 9), failure, step);
        assert!(table::<HistoryRow>(&files).iter().map(|row| &row.id).all_unique(), "at {step}");
        // Another writer vacuums what the killed one has left, and the restart is killed too.
        assert!(write(&files, (1, 9), failure, isize::MAX));
        assert!(write(&files, (0, 9), failure, step % 11) || write(&files, (0, 9), failure, isize::MAX));
        assert!(contents(&files) == expected, "at {step}");
        is_killed
    });
    assert!(steps > 45, "{steps}");
}

fn three_unbroken_shards() -> Files {
    let files = Files::default();
    (0..3).for_each(|number| assert!(write(&files, (number, 12), Failure::Refusal, isize::MAX)));
    files
}

#[test]
fn three_writers_that_are_killed_again_and_again_leave_each_row_once() {
    let (unbroken, broken) = (three_unbroken_shards(), Files::default());
    let until_done = |number: i32| {
        let mut chance = fastrand::Rng::with_seed(number as u64);
        (0..).take_while(|_| !write(&broken, (number, 12), Failure::KillAfter, chance.isize(10..110))).count()
    };
    let kills = std::thread::scope(|scope| {
        [0, 1, 2].map(|it| scope.spawn(move || until_done(it))).map(|it| it.join().unwrap())
    });
    assert!(kills.iter().all(|&kills| kills >= 3), "{kills:?}");
    assert_eq!(contents(&broken).0.len(), 360);
    assert!(contents(&broken) == contents(&unbroken));
}

fn erase(files: &Files, step: isize) -> bool {
    let context = context(files, [Failure::KillBefore, Failure::KillAfter][step as usize / 2 % 2], step);
    let (history, stop) = (&context.history, &context.retries.stop);
    survived(Erasing { history, stop, condition: None, is_alone: true, known_by: Time::MAX }.run().map(drop))
}

fn has_a_trace(file: &Bytes) -> bool {
    let rows = SerializedFileReader::new(file.clone())
        .map(|it| it.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string()).join(""));
    let text = rows.unwrap_or_default() + &String::from_utf8_lossy(&decompress(file).unwrap_or_else(|_| file.to_vec()));
    text.contains(ERASED) || text.contains(ITS_WORD)
}

#[test]
fn a_kill_at_any_step_of_an_erasure_loses_no_other_row_and_the_next_one_finishes_it() {
    let start = Files::default();
    assert!(write(&start, (0, 2), Failure::Refusal, isize::MAX));
    // The run dies between its commit and its clean-up, with the post in its staged files.
    let is_half_way =
        |files: &Files| lock(files).keys().any(|path| path.starts_with("windows/") && path.contains("T003000Z"));
    let killed = (0..)
        .map(|step| (copy(&start), step))
        .find(|(files, step)| !write(files, (0, 3), Failure::KillAfter, *step) && is_half_way(files));
    let start = killed.unwrap().0;
    assert!(lock(&start).iter().any(|(path, file)| path.ends_with(".staged") && has_a_trace(file)));
    forgotten::add(&context(&start, Failure::Refusal, isize::MAX).store, [RowKey::of(ERASED)], Origin::Requested)
        .unwrap();
    let outcome = |files: &Files| {
        assert_eq!(lock(files).iter().find(|(_, file)| has_a_trace(file)).map(|(path, _)| path), None);
        assert!(write(files, (0, 4), Failure::Refusal, isize::MAX));
        (contents(files), window_files(files), rows::<MemberRow>(files).len())
    };
    let unbroken = copy(&start);
    assert!(erase(&unbroken, isize::MAX));
    let expected = outcome(&unbroken);
    assert_eq!((expected.0.0.len(), expected.0.2.iter().map(|topic| topic.row_count).sum::<i64>()), (39, 39));

    let steps = at_every_step(|step| {
        let files = copy(&start);
        let is_killed = !erase(&files, step);
        assert!(erase(&files, step % 7) || erase(&files, isize::MAX));
        assert!(outcome(&files) == expected, "at {step}");
        is_killed
    });
    assert!(steps > 30, "{steps}");
}

#[test]
fn streams_that_commit_together_in_a_process_that_is_killed_leave_each_row_once() {
    let (unbroken, broken) = (three_unbroken_shards(), Files::default());
    let survives = |step: isize| {
        let context = &context(&broken, Failure::KillAfter, step);
        let shard = |number| survived(context.config.with_kind(Shard { context, number, commits: 12 }));
        concurrently(vec![0, 1, 2], shard) == [true; 3]
    };
    let mut chance = fastrand::Rng::with_seed(1);
    let kills = (0..).take_while(|_| !survives(chance.isize(30..250))).count();
    assert!(kills >= 3, "{kills}");
    assert!(contents(&broken) == contents(&unbroken));
}
