//! The file that `report --html` writes.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::report;
use crate::harness::{Finished, Scratch, files_below, post};

fn with_an_output() -> Scratch {
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", [post(1, "10:00", "ferry")]);
    scratch.run("run --kind posts --input in.jsonl").succeeds();
    scratch
}

#[test]
fn a_report_that_finds_no_room_leaves_the_earlier_one_whole() {
    let scratch = with_an_output();
    let earlier = report(&scratch, "");
    let script = r#"trap "" XFSZ; ulimit -f 1; exec "$0" report out --html pages/report.html"#;
    let mut limited = Command::new("sh");
    limited.args(["-c", script, env!("CARGO_BIN_EXE_fitstream")]).current_dir(scratch.path("")).env_clear();
    Finished::from(limited.output().unwrap()).fails(1, &["write pages/report.html"]);
    assert_eq!(fs::read_to_string(scratch.path("pages/report.html")).unwrap(), earlier);
    assert_eq!(files_below(&scratch.path("pages")).len(), 1);
}

#[test]
fn a_report_keeps_the_link_and_the_permissions_of_the_one_that_it_replaces() {
    let scratch = with_an_output();
    let mode = |name| scratch.path(name).metadata().unwrap().permissions().mode() & 0o777;
    let page = report(&scratch, "");
    assert_eq!(mode("pages/report.html"), mode("in.jsonl"));

    scratch.write("site/index.html", "earlier");
    fs::set_permissions(scratch.path("site/index.html"), Permissions::from_mode(0o640)).unwrap();
    symlink("site/index.html", scratch.path("latest.html")).unwrap();
    scratch.run("report out --html latest.html").succeeds();
    assert_eq!((fs::read_to_string(scratch.path("site/index.html")).unwrap(), mode("site/index.html")), (page, 0o640));
    assert!(scratch.run("report out --html /dev/stdout").succeeds().stdout.contains("</html>"));
}

#[test]
fn a_report_is_written_onto_a_writable_file_in_a_read_only_folder() {
    let (scratch, binary) = (with_an_output(), env!("CARGO_BIN_EXE_fitstream"));
    let set_mode = |name, mode| fs::set_permissions(scratch.path(name), Permissions::from_mode(mode)).unwrap();
    scratch.write("site/index.html", "earlier");
    [("", 0o755), ("site/index.html", 0o666), ("site", 0o555)]
        .into_iter()
        .for_each(|(name, mode)| set_mode(name, mode));
    // No folder is read-only to root. Another user may have no path to the binary, and gets it as an open file.
    let is_root = scratch.path("").metadata().unwrap().uid() == 0;
    let mut command = Command::new(if is_root { "/dev/stdin" } else { binary });
    if is_root {
        command.uid(65534).stdin(fs::File::open(binary).unwrap());
    }
    command.args(["report", "out", "--html", "site/index.html"]).current_dir(scratch.path("")).env_clear();
    Finished::from(command.output().unwrap()).succeeds();
    set_mode("site", 0o755);
    assert_eq!(fs::read_to_string(scratch.path("site/index.html")).unwrap(), report(&scratch, ""));
}
