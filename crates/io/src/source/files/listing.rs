//! The files that a list of files and folders stands for.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// Every output has this folder.
const STATE_FOLDER: &str = "_state";
const OUTPUT_FOLDERS: [&str; 8] =
    ["history", "windows", "clusters", "members", "features", "intake", "rejects", "reports"];
/// Hidden files, the markers of Spark and Hadoop, the lock files of spreadsheets, and notes.
const NO_DATA_BEGINS: [&str; 8] = [".", "_", "~$", "readme.", "license.", "licence.", "thumbs.db", "desktop.ini"];
/// Documents, settings, backups, and downloads that are not finished.
const NO_DATA_ENDS: [&str; 9] = [".md", ".html", ".toml", ".license", "~", ".bak", ".tmp", ".part", ".crdownload"];

/// What Hive calls the folder of the rows that have no value.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// The name and the value in a folder's name.
pub type FolderColumn = (String, Option<String>);

#[derive(Clone)]
pub struct Listed {
    pub path: PathBuf,
    /// The folders named `column=value` between the given folder and the file.
    pub from_path: Vec<FolderColumn>,
}

/// Inputs keep their order. A folder gives all that is below it, sorted by name.
pub fn list(inputs: &[PathBuf]) -> Result<Vec<Listed>> {
    let mut files = Vec::new();
    for input in inputs {
        let before = files.len();
        if input == Path::new("-") || !input.is_dir() {
            files.push(Listed { path: input.clone(), from_path: Vec::new() });
        } else {
            let walked = walk(input, &[], &mut BTreeSet::new(), &mut files);
            walked.map_err(|error| Error::io(format_args!("list {}", input.display()), error))?;
        }
        if files.len() == before {
            return Err(Error::input(input.display(), "the folder holds no input files"));
        }
    }
    Ok(files)
}

fn walk(
    folder: &Path,
    from_path: &[FolderColumn],
    visited: &mut BTreeSet<PathBuf>,
    files: &mut Vec<Listed>,
) -> io::Result<()> {
    // Links may lead in a circle.
    if !visited.insert(folder.canonicalize()?) {
        return Ok(());
    }
    let is_output = folder.join(STATE_FOLDER).is_dir();
    let names: BTreeSet<_> = folder.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
    for name in names {
        let (path, name) = (folder.join(&name), name.to_string_lossy());
        if is_no_data(&name.to_lowercase()) || (is_output && OUTPUT_FOLDERS.contains(&&*name)) {
            tracing::debug!("{path:?} is no input");
        } else if path.is_dir() {
            let column = name
                .split_once('=')
                .map(|(column, value)| (unescaped(column), (value != NO_VALUE).then(|| unescaped(value))));
            walk(&path, &[from_path, column.as_slice()].concat(), visited, files)?;
        } else if path.is_file() || !path.exists() {
            // A broken link is reported when it is opened. A socket or a pipe would never end.
            files.push(Listed { path, from_path: from_path.to_vec() });
        }
    }
    Ok(())
}

fn unescaped(name: &str) -> String {
    percent_encoding::percent_decode_str(name).decode_utf8_lossy().into_owned()
}

pub fn is_no_data(name: &str) -> bool {
    let dotted = format!("{name}.");
    NO_DATA_BEGINS.iter().any(|start| dotted.starts_with(start)) || NO_DATA_ENDS.iter().any(|end| name.ends_with(end))
}
