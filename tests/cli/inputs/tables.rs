//! CSV and its kin.

use crate::harness::Scratch;

#[test]
fn a_rejected_row_is_kept_with_its_line() {
    let scratch = Scratch::new();
    let rows = [
        "Export",
        "",
        "ID;Created At;Text",
        "1;13/03/2024 10:00;\"two\nlines\"",
        ";;",
        "2;soon;late",
        "3;01/03/2024 10:00;ok",
    ];
    scratch.write("posts.csv", rows.join("\r\n"));
    scratch.run("run --kind posts --input posts.csv --set window.size=all").succeeds();
    let rejects = scratch.table("out/rejects");
    assert_eq!(rejects.len(), 1);
    assert_eq!((&rejects[0]["source_offset"], &rejects[0]["raw"]), (&7.into(), &"2;soon;late".into()));
    let mut times: Vec<_> = scratch.table("out/members").iter().map(|row| row["event_time"].to_string()).collect();
    times.sort();
    assert_eq!(times, [r#""2024-03-01T10:00:00Z""#, r#""2024-03-13T10:00:00Z""#]);
}
