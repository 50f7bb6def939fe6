//! Lists the built-in layouts, so that a new one takes a file and nothing else.
#![expect(clippy::disallowed_methods, reason = "it runs when the crate is built")]

use std::path::PathBuf;
use std::{env, fs, io};

fn sorted_entries(folder: &PathBuf) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort_by_key(|path| path.with_extension(""));
    Ok(paths)
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=layouts");
    let mut listing = String::new();
    for kind in sorted_entries(&PathBuf::from("layouts"))?.iter().filter(|it| it.is_dir()) {
        for file in sorted_entries(kind)?.iter().filter(|it| it.extension().is_some_and(|end| end == "toml")) {
            let [kind, name] = [kind, file].map(|path| path.file_stem().unwrap_or_default().to_string_lossy());
            // Another checkout may share the target folder, and with it this list.
            let path = format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), '/', {file:?})");
            listing += &format!("({kind:?}, {name:?}, include_str!({path})),\n");
        }
    }
    fs::write(PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it")).join("layouts.rs"), format!("&[{listing}]"))
}
