//! What the fuzzer runs. Each target takes any bytes, and panics if a parser breaks a promise.
//!
//! This is a module of the library, because the parsers are private.

use std::os::unix::fs::FileExt;
use std::sync::{Arc, LazyLock};

use fitstream_core::kinds::{EventBody, Kind};
use fitstream_core::model::{PartitionId, Value};
use fitstream_core::record::{Conventions, Opener, Record, Stamp};
use fitstream_io::error::Result;
use fitstream_io::source::{Batch, Content, InputFile, SourceSettings};
use jiff::tz::TimeZone;
use tempfile::NamedTempFile;

use crate::config::{Config, KindJob, Layers};
use crate::intake::{Decoded, Decoder};

type Target = fn(&[u8]);

/// The targets, by the names of their folders in `fuzz/seeds`.
pub const TARGETS: [(&str, Target); 4] =
    [("tables", tables), ("times", times), ("numbers", numbers), ("messages", messages)];

/// In `tables` and `messages`, the input's first byte picks one of these: `0` the first, `1` the second.
const SETTINGS: [&str; 8] = [
    "kind = 'posts'",
    "kind = 'meters'\ntimezone = 'Europe/London'",
    "kind = 'prices'\nsource.dates = 'spreadsheet'",
    "kind = 'records'",
    "kind = 'posts'\ngroup_by = 'lang'\noutput.keep = ['user.id']\noutput.text = false",
    "kind = 'posts'\nfields = { text = 'message', id = 'data.id' }\nsource.encoding = 'shift_jis'",
    "kind = 'meters'\ntimezone = 'America/Havana'\nmeters.stamp = 'end'\nsource.header_line = 2",
    "kind = 'records'\nsource = { delimiter = 'semicolon', decimal = 'comma', dates = 'day-first' }",
];

/// Decodes a batch, and describes what each of its records gave.
type Describe = Box<dyn Fn(Batch) -> Vec<String> + Send + Sync>;

type Reader = (SourceSettings, (Arc<Opener>, Describe));

struct Describer;

impl KindJob for Describer {
    type Output = Result<(Arc<Opener>, Describe)>;

    fn run<K: Kind>(self, kind: K) -> Self::Output {
        let decoder = Decoder::new(Arc::new(kind));
        let describe = |(_, item): (usize, Decoded<K::Body>)| match item {
            Decoded::Event(event) => format!("{:?} {:?} {}", event.time.micros(), event.group, event.body.outline()),
            Decoded::Skipped(_) => "skipped".to_owned(),
            Decoded::Rejected(reject) => reject.detail,
        };
        let opener = decoder.kind.opener().clone();
        Ok((opener, Box::new(move |batch| decoder.decode(batch).take_items().map(describe).collect())))
    }
}

fn config(settings: &str) -> Config {
    Layers::from_toml(settings).unwrap().build().unwrap()
}

fn reader(choice: u8) -> &'static Reader {
    static READERS: LazyLock<[Reader; SETTINGS.len()]> = LazyLock::new(|| {
        SETTINGS.map(config).map(|config| (config.source.clone(), config.with_kind(Describer).unwrap()))
    });
    &READERS[usize::from(choice) % SETTINGS.len()]
}

fn message(json: &[u8]) -> Batch {
    let mut batch = Batch::new("fuzz".into(), PartitionId(0), Conventions::default());
    batch.push(0, None, json, Content::Json);
    batch
}

/// A file in any text format. Its records come in order, each is accounted for, and `produce` can send each.
fn tables(input: &[u8]) {
    thread_local!(static FILE: NamedTempFile = NamedTempFile::new().unwrap());
    let Some((&choice, content)) = input.split_first() else { return };
    let path = FILE.with(|file| {
        file.as_file().write_all_at(content, 0).and_then(|()| file.as_file().set_len(content.len() as u64)).unwrap();
        file.path().to_owned()
    });
    let (source, (opener, describe)) = reader(choice);
    let source = SourceSettings { input: vec![path], ..source.clone() };
    let (file, mut previous) = (InputFile::all(&source).unwrap().next().unwrap().unwrap(), 0);
    // A file may be refused.
    let _ = file.read(PartitionId(0), (&source, opener), &mut |batch| {
        for frame in &batch.frames {
            assert!(std::mem::replace(&mut previous, frame.offset) < frame.offset, "positions ascend");
            if let Ok(Some(fields)) = batch.fields(frame) {
                let sent = message(&batch.message(frame, &fields).to_portable_json(&Default::default()));
                let received = sent.fields(&sent.frames[0]).unwrap().unwrap();
                assert_eq!(received.entries().len(), fields.entries().len());
            }
        }
        assert!(batch.frames.len() <= describe(batch).len());
        Ok(())
    });
}

/// A message of a platform or of a user's own, down to its words. What came before it makes no difference, and
/// mending changes no sound JSON.
fn messages(input: &[u8]) {
    let Some((&choice, json)) = input.split_first() else { return };
    let (batch, (_, (_, describe))) = (message(json), reader(choice));
    if let Ok(strict @ Value::Object(_)) = serde_json::from_slice(json) {
        let in_need_of_mending = message(&[br#"{"a":NaN,"b":"#, json, b"}"].concat());
        // One more level may be one too many.
        if let Ok(Some(mended)) = in_need_of_mending.fields(&in_need_of_mending.frames[0]) {
            assert_eq!(mended.get("b"), Some(&strict));
        }
    }
    assert_eq!(describe(batch), describe(message(json)));
}

/// A record of a stream: under no conventions, then day first with a decimal comma, month first with a decimal
/// point, and with a spreadsheet's days.
fn records() -> [Record<'static>; 4] {
    static CONVENTIONS: LazyLock<[Conventions; 4]> = LazyLock::new(|| {
        [
            "",
            "dates = 'day-first'\ndecimal = 'comma'",
            "dates = 'month-first'\ndecimal = 'point'",
            "dates = 'spreadsheet'",
        ]
        .map(|source| config(&format!("kind = 'posts'\n[source]\n{source}")).source.conventions())
    });
    CONVENTIONS.map(|conventions| Record { conventions, ..Record::lone(&Value::Null) })
}

/// A time is what jiff takes it for, and reads the same once it is written out.
fn times(input: &[u8]) {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(|| TimeZone::get("America/Havana").unwrap());
    let Ok(text) = str::from_utf8(input) else { return };
    let (date, clock) = text.split_once('|').unwrap_or((text, "10:00"));
    let [date, clock] = [date, clock].map(|text| Value::Text(text.into()));
    for record in records() {
        let stamps = [record.stamp(&date), record.stamp_of_parts(&date, &clock)];
        for stamp in stamps.into_iter().flatten().filter(|stamp| stamp.resolve(&ZONE).is_plausible()) {
            assert_eq!(record.stamp(&Value::Text(stamp.to_string().into())), Ok(stamp));
        }
        if let (Ok(ours), Ok(theirs)) = (record.stamp(&date), date.to_text().parse::<jiff::Timestamp>()) {
            assert_eq!(ours, Stamp::Instant(theirs.into()));
        }
    }
}

/// A number is finite, is what Rust takes it for, and stays the same when its marks and its convention are swapped.
fn numbers(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let read = |record: &Record, text: &str| record.number(&Value::Text(text.into())).ok().flatten();
    let [unset, comma, point, _] = records();
    let swap = |it| match it {
        '.' => ',',
        ',' => '.',
        '．' => '，',
        '，' => '．',
        other => other,
    };
    assert!([&unset, &comma, &point].iter().filter_map(|record| read(record, text)).all(f64::is_finite));
    if let Some(number) = read(&unset, text) {
        assert!([read(&comma, text), read(&point, text)].contains(&Some(number)));
    }
    if let Some(number) = text.parse().ok().filter(|number: &f64| number.is_finite()) {
        assert_eq!(read(&point, text), Some(number));
    }
    if let Some(number) = read(&comma, text) {
        assert_eq!(read(&point, &text.chars().map(swap).collect::<String>()), Some(number));
        // With one sign at most, at the front.
        assert!(
            number == 0.0
                || (number < 0.0) == text.split(['e', 'E', 'ｅ', 'Ｅ']).next().unwrap().contains(['-', '−', '－'])
        );
    }
}

#[test]
fn the_seeds_pass_their_targets() {
    for (name, target) in TARGETS {
        let seeds = std::fs::read_dir(format!("{}/fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(seeds.map(|seed| target(&std::fs::read(seed.unwrap().path()).unwrap())).count() > 0, "{name}");
    }
}
