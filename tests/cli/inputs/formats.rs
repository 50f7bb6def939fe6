//! Formats, encodings, folders and filters.

use std::io::Write;

use super::{members, members_of, refused};
use crate::harness::{Scratch, post};

const TABLE: &str = "id,time,text\né,2024-03-01T10:00:00Z,hello\n";
const MEMBER: [&str; 1] = ["é 2024-03-01T10:00:00Z"];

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

#[test]
fn content_tells_the_format_the_packing_and_the_encoding() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(TABLE.as_bytes()).unwrap();
    let array = format!("{:#}", serde_json::json!([post("é", "10:00", "hello")]));
    let utf16 = format!("\u{feff}{}", TABLE.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [gzip.finish().unwrap(), zstd::encode_all(array.as_bytes(), 1).unwrap(), utf16] {
        assert_eq!(members(file, ""), MEMBER);
    }
}

#[test]
fn another_encoding_must_be_named() {
    let (file, ..) = encoding_rs::WINDOWS_1252.encode(TABLE);
    refused(&file, "--kind posts", &["line 2", "source.encoding"]);
    assert_eq!(members(&file, "--set source.encoding=windows-1252"), MEMBER);
}

#[test]
fn a_cut_archive_is_named_as_such() {
    let packed = zstd::encode_all(TABLE.as_bytes(), 1).unwrap();
    refused(&packed[..packed.len() - 5], "--kind posts", &["cannot read input", "incomplete"]);
}

#[test]
fn standard_input_takes_a_table() {
    let scratch = Scratch::new();
    scratch.write("table", TABLE);
    let mut command = scratch.command("run --kind posts --input - --set window.size=all");
    assert!(command.stdin(std::fs::File::open(scratch.path("table")).unwrap()).output().unwrap().status.success());
    assert_eq!(members_of(&scratch), MEMBER);
}

#[test]
fn a_folder_gives_its_data_and_not_its_notes_or_the_output() {
    let scratch = Scratch::new();
    scratch.write("b/table.csv", TABLE);
    scratch.write_lines("a.jsonl", [post("a", "10:01", "hello")]);
    for name in [".hidden.jsonl", ".git/objects.jsonl", "README", "b/~$table.csv"] {
        scratch.write_lines(name, [post("unwanted", "10:02", "hello")]);
    }
    for _ in 0..2 {
        scratch.run("run --kind posts --input . --set window.size=1h --set window.slide=1h").succeeds();
    }
    assert_eq!(members_of(&scratch), ["a 2024-03-01T10:01:00Z", MEMBER[0]]);
    let sources: Vec<_> = scratch.table("out/intake").iter().map(|row| row["source"].clone()).collect();
    assert_eq!(sources, ["./a.jsonl", "./b/table.csv"]);
}

#[test]
fn a_filter_skips_and_counts_the_other_rows() {
    let (scratch, file) = (Scratch::new(), "id,Lang,text\n1,en,a\n2,de,b\n3,FR,c\n");
    scratch.write("input", file);
    scratch.run("run --kind posts --input input --set source.filter.lang=en,fr").succeeds();
    assert_eq!(members_of(&scratch), ["1 null", "3 null"]);
    assert_eq!(scratch.sum("out/intake", "skipped"), 1);
    refused(file, "--kind posts --set source.filter.language=en", &["`language`", "id, Lang, text"]);
}

#[test]
fn ids_that_a_spreadsheet_rounded_do_not_become_duplicates() {
    refused("id,text\n1.43628E+18,a\n1.43628E+18,b\n", "--kind posts", &["line 2", "1.43628E+18", "lost digits"]);
    assert_eq!(members("id,text\n12.0,a\n1e15,b\n", ""), ["12 null", "1e15 null"]);
}

#[test]
fn a_number_that_the_file_leaves_open_stops_the_run() {
    let file = "time;kwh\n2024-03-01 10:00;987\n2024-03-01 11:00;1,234\n";
    refused(file, "--kind meters", &["line 3", "1,234", "source.decimal"]);
}
