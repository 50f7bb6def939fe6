//! Running the command in a scratch folder, and reading its tables without its help.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use parquet::file::reader::SerializedFileReader;
use parquet::record::reader::RowIter;
use parquet::record::{Field, Row};
use serde_json::{Value, json};

pub struct Scratch(tempfile::TempDir);

pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Finished {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn fails(self, status: i32, saying: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        saying.iter().for_each(|words| assert!(self.stderr.contains(words), "no {words:?} in: {}", self.stderr));
        self
    }
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn write_lines(&self, name: &str, lines: impl IntoIterator<Item = impl ToString>) {
        self.write(name, lines.into_iter().map(|line| line.to_string() + "\n").collect::<String>());
    }

    /// `arguments` are split at white space. The environment is empty, so that no setting or key leaks in.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fitstream"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).env_clear().stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &str) -> Finished {
        self.command(arguments).output().unwrap().into()
    }

    /// The rows of a table such as `out/members`, in the order of its files' names. Times are RFC 3339.
    pub fn table(&self, folder: &str) -> Vec<Value> {
        files_below(&self.path(folder)).iter().flat_map(|file| parquet_rows(file)).collect()
    }

    /// The files of a Delta table such as `out/history/rows`, by a replay of its whole log.
    pub fn delta_files(&self, folder: &str) -> BTreeSet<PathBuf> {
        let (table, mut live) = (self.path(folder), BTreeSet::new());
        for commit in files_below(&table.join("_delta_log")).iter().filter(|it| it.extension() == Some("json".as_ref()))
        {
            for action in std::fs::read_to_string(commit).unwrap().lines().map(|line| line.parse::<Value>().unwrap()) {
                action["add"]["path"].as_str().inspect(|name| assert!(live.insert(table.join(name))));
                action["remove"]["path"].as_str().inspect(|name| assert!(live.remove(&table.join(name))));
            }
        }
        live
    }

    /// The rows of a table of `out/history`, in the order of their ids.
    pub fn history(&self, table: &str) -> Vec<Value> {
        let files = self.delta_files(&format!("out/history/{table}"));
        let mut rows: Vec<_> = files.iter().flat_map(|file| parquet_rows(file)).collect();
        rows.sort_by_cached_key(|row| ["id", "window_end", "cluster_id", "event_time"].map(|it| row[it].to_string()));
        rows
    }

    /// The sum of one column of a table.
    pub fn sum(&self, folder: &str, column: &str) -> i64 {
        self.table(folder).iter().map(|row| row[column].as_i64().unwrap()).sum()
    }
}

pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

pub fn parquet_rows(file: &Path) -> impl Iterator<Item = Value> + use<> {
    decoded_rows(std::fs::read(file).unwrap())
}

pub fn decoded_rows(file: Vec<u8>) -> impl Iterator<Item = Value> {
    let reader = SerializedFileReader::new(bytes::Bytes::from(file)).unwrap();
    RowIter::from_file_into(Box::new(reader)).map(|row| object(&row.unwrap()))
}

fn object(row: &Row) -> Value {
    row.get_column_iter().map(|(name, field)| (name.clone(), value(field))).collect()
}

fn value(field: &Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Bool(it) => json!(it),
        Field::Long(it) => json!(it),
        Field::Double(it) => json!(it),
        Field::Str(it) => json!(it),
        Field::TimestampMicros(micros) => json!(jiff::Timestamp::from_microsecond(*micros).unwrap()),
        Field::Group(row) => object(row),
        Field::ListInternal(list) => list.elements().iter().map(value).collect(),
        Field::MapInternal(map) => {
            map.entries().iter().map(|(key, it)| (value(key).as_str().unwrap().to_owned(), value(it))).collect()
        }
        other => json!(other.to_string()),
    }
}

/// A post at `HH:MM` or `HH:MM:SS` on 2024-03-01.
pub fn post(id: impl ToString, clock: &str, text: &str) -> Value {
    let seconds = if clock.len() == 5 { ":00" } else { "" };
    json!({"id": id.to_string(), "created_at": format!("2024-03-01T{clock}{seconds}Z"), "text": text})
}
