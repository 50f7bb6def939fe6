//! Reading the user's own layouts.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use fitstream_core::Layout;
use fitstream_io::error::{Error, Result};
use fitstream_io::source::decoded;
use itertools::Itertools;

/// Each path is a layout's file, or a folder whose `.toml` files are.
pub fn load(paths: &[PathBuf]) -> Result<Vec<Layout>> {
    let refusal =
        |path: &Path, why: String| Error::setting("source.layouts", format!("cannot read {}: {why}", path.display()));
    let mut layouts = Vec::new();
    for path in paths {
        for file in files(path).map_err(|error| refusal(path, error.to_string()))? {
            let text = File::open(&file).and_then(|file| io::read_to_string(decoded(file, None)));
            let name = file.file_stem().unwrap_or_default().to_string_lossy();
            let layout = text.map_err(|error| error.to_string()).and_then(|text| Layout::parse(&name, &text));
            layouts.push(layout.map_err(|why| refusal(&file, why))?);
        }
    }
    Ok(layouts)
}

fn files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let all: Vec<_> = path.read_dir()?.map_ok(|entry| entry.path()).try_collect()?;
    Ok(all.into_iter().filter(|file| file.extension().is_some_and(|end| end == "toml")).sorted().collect())
}
