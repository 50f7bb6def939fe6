//! Input as people bring it.

mod columns;
mod formats;
mod limits;
mod settings;
mod times;

use crate::harness::Scratch;

/// The ids and times of the posts in `file`, sorted.
fn members(file: impl AsRef<[u8]>, settings: &str) -> Vec<String> {
    let scratch = Scratch::new();
    scratch.write("input", file);
    scratch.run(&format!("run --kind posts --input input --set window.size=all {settings}")).succeeds();
    members_of(&scratch)
}

fn members_of(scratch: &Scratch) -> Vec<String> {
    let line = |row: &serde_json::Value| format!("{} {}", row["id"], row["event_time"]).replace('"', "");
    let mut members: Vec<_> = scratch.table("out/members").iter().map(line).collect();
    members.sort();
    members
}

#[track_caller]
fn refused(file: impl AsRef<[u8]>, settings: &str, saying: &[&str]) {
    let scratch = Scratch::new();
    scratch.write("input", file);
    scratch.run(&format!("run --input input {settings}")).fails(1, saying);
    assert_eq!(scratch.table("out/members").len(), 0);
}
