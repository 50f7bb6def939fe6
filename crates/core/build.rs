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
    let folder = |variable| PathBuf::from(env::var_os(variable).expect("Cargo sets it"));
    let mut listing = String::new();
    for kind in sorted_entries(&folder("CARGO_MANIFEST_DIR").join("layouts"))?.iter().filter(|it| it.is_dir()) {
        for file in sorted_entries(kind)?.iter().filter(|it| it.extension().is_some_and(|end| end == "toml")) {
            let [kind, name] = [kind, file].map(|path| path.file_stem().unwrap_or_default().to_string_lossy());
            listing += &format!("({kind:?}, {name:?}, include_str!({file:?})),\n");
        }
    }
    fs::write(folder("OUT_DIR").join("layouts.rs"), format!("&[{listing}]"))
}
