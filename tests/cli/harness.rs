//! Running the command in a scratch folder, and reading its tables without its help.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use parquet::file::reader::SerializedFileReader;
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
        let rows = files_below(&self.path(folder))
            .into_iter()
            .flat_map(|file| SerializedFileReader::try_from(&*file).unwrap());
        rows.map(|row| object(&row.unwrap())).collect()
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
