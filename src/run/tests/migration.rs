//! Outputs of format 1 that were left between a commit and its publishing, with a kill at each step of carrying on.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::*;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1").join(name)
}

fn load(folder: &Path, prefix: &str, files: &mut BTreeMap<String, Bytes>) {
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let path = format!("{prefix}{}", entry.file_name().to_str().unwrap());
        match entry.path().is_dir() {
            true => load(&entry.path(), &format!("{path}/"), files),
            false => drop(files.insert(path, std::fs::read(entry.path()).unwrap().into())),
        }
    }
}

fn manifest(files: &BTreeMap<String, Bytes>) -> Value {
    serde_json::from_slice(files.iter().rfind(|(path, _)| path.ends_with("-checkpoint.json")).unwrap().1).unwrap()
}

/// The fixture, with its last window staged and not yet published.
fn half_way(name: &str) -> Files {
    let mut files = BTreeMap::new();
    load(&fixture(name).join("out"), "", &mut files);
    let manifest = manifest(&files);
    let last = manifest["outbox"].as_array().unwrap().iter().rfind(|it| !it["window"].is_null()).unwrap();
    for file in last["files"].as_array().unwrap() {
        let bytes = files.remove(file["target"].as_str().unwrap()).unwrap();
        files.insert(file["staged"].as_str().unwrap().to_owned(), bytes);
    }
    Arc::new(Mutex::new(files))
}

/// Reads on from the marks of the Kafka fixture, whose two partitions took the lines in turn.
struct FromMarks<'a>(&'a Context);

impl KindJob for FromMarks<'_> {
    type Output = Result<()>;

    fn run<K: Kind>(self, kind: K) -> Result<()> {
        let text =
            ["first", "second"].map(|it| std::fs::read_to_string(fixture(&format!("posts/{it}.jsonl"))).unwrap());
        let mut stream = Stream::open(self.0, &Arc::new(kind), StreamId(0))?;
        for partition in [0, 1].map(PartitionId) {
            let next = stream.committer.state.positions.partitions.insert(partition, KafkaMark::at(40)).unwrap().next;
            let mut batch = Batch::new("posts".into(), partition, Default::default());
            let lines = text.iter().flat_map(|text| text.lines()).skip(partition.0 as usize).step_by(2);
            (0..)
                .zip(lines)
                .skip(next as usize)
                .for_each(|(at, line)| batch.push(at, None, line.as_bytes(), Content::Json));
            let decoded = stream.decoding()(batch);
            let valid = stream.validate(decoded, fitstream_io::runtime::wall_clock())?;
            stream.admit_all(partition, valid)?;
        }
        // A restart after the commit finds nothing new, and must not close a further window.
        if stream.has_news() { stream.flush().and_then(|()| stream.commit()) } else { Ok(()) }
    }
}

/// Returns whether the run came to its end.
fn carry_on(name: &str, files: &Files, step: isize) -> bool {
    let folder = fixture(if name == "kafka" { "posts" } else { name });
    let mut layers = Layers::from_file(&folder.join("settings.toml")).unwrap();
    let inputs = ["first.jsonl", "second.jsonl"].map(|file| folder.join(file).to_str().unwrap().to_owned());
    if name != "kafka" {
        layers.insert("source.input", inputs.to_vec().into()).unwrap();
    }
    let context = Context::new(layers.build().unwrap(), Options::default(), Stop::default()).unwrap();
    let backend = Flaky { files: files.clone(), failure: Failure::KillAfter, steps_left: step.into() };
    let context = context.with_store(Store::new(Arc::new(backend), "memory", context.retries.clone()));
    let ended = if name == "kafka" { context.config.with_kind(FromMarks(&context)) } else { crate::run::run(&context) };
    ended.inspect_err(|error| assert!(error.to_string().ends_with("injected"), "{name} at {step}: {error}")).is_ok()
}

/// The files of the windows, and how many events were accepted and how many counted at all.
fn outcome(files: &Files) -> (Vec<(String, Bytes)>, [i64; 2]) {
    let is_of_a_window =
        |path: &str| ["windows", "clusters", "members", "features"].iter().any(|it| path.starts_with(it));
    let counts = rows::<IntakeRow>(files).iter().fold([0, 0], |[accepted, all], row| {
        [accepted + row.accepted, all + row.accepted + row.delayed + row.duplicate + row.skipped + row.rejected]
    });
    (lock(files).clone().into_iter().filter(|(path, _)| is_of_a_window(path)).collect(), counts)
}

fn survives_a_kill_at_every_step(name: &str) {
    let (unbroken, mut released) = (half_way(name), BTreeMap::new());
    assert!(carry_on(name, &unbroken, isize::MAX));
    let expected = outcome(&unbroken);
    load(&fixture(name).join("out"), "", &mut released);
    released.retain(|path, _| !path.starts_with("_state"));
    assert!(released.iter().all(|(path, bytes)| lock(&unbroken).get(path) == Some(bytes)), "{name}");
    assert!(expected.0.len() > released.len() && expected.1[0] == expected.1[1], "{name}");

    let is_killed_at = |&step: &isize| {
        let files = half_way(name);
        let was_killed = !carry_on(name, &files, step);
        // The restart is killed too, early on, where it may be migrating again.
        assert!(carry_on(name, &files, 4 + step % 5) || carry_on(name, &files, isize::MAX));
        assert!(outcome(&files) == expected, "{name} at {step}");
        let files = lock(&files);
        let (last, is_state) =
            (manifest(&files), |path: &&String| path.ends_with(".segment") || path.ends_with(".memories"));
        assert_eq!(last["format"], 2);
        assert!(files.keys().filter(is_state).all(|path| last["state"].to_string().contains(path)), "{name} at {step}");
        was_killed
    };
    assert!((0..).take_while(is_killed_at).count() > 20, "{name} has too few steps");
}

#[test]
fn posts_carry_on() {
    survives_a_kill_at_every_step("posts");
}

#[test]
fn meters_carry_on() {
    survives_a_kill_at_every_step("meters");
}

#[test]
fn prices_carry_on() {
    survives_a_kill_at_every_step("prices");
}

#[test]
fn records_carry_on() {
    survives_a_kill_at_every_step("records");
}

#[test]
fn posts_from_kafka_carry_on() {
    survives_a_kill_at_every_step("kafka");
}
