//! Lists the files of `web/assets` for `src/explorer/assets.rs`.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn files_below(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files_below(&path, files)?;
        } else if !path.to_string_lossy().ends_with(".d.ts") {
            files.push(path);
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=web/assets");
    let (folder, mut files, mut list) = (Path::new("web/assets"), Vec::new(), String::new());
    files_below(folder, &mut files)?;
    files.sort();
    for path in files {
        let name = path.strip_prefix(folder)?;
        list += &format!("({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), '/', {path:?}))),\n");
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("assets.rs"), format!("&[\n{list}]"))?)
}
