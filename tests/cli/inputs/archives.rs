//! Workbooks, zip archives and long-window zstd.

use std::io::{Cursor, Write};

use zip::write::{SimpleFileOptions, ZipWriter};

use super::{at, day, days, hourly, kwh, members, refused};
use crate::harness::Scratch;

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn text(text: &str) -> String {
    format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#)
}

/// The styles are 0 for a plain number, 1 for a date and 2 for a time of day.
fn number(number: f64, style: u8) -> String {
    format!(r#"<c s="{style}"><v>{number}</v></c>"#)
}

fn workbook(sheets: &[(&str, Vec<String>)]) -> Vec<u8> {
    let each = |part: &dyn Fn(usize, &str) -> String| {
        sheets.iter().enumerate().map(|(at, it)| part(at, it.0)).collect::<String>()
    };
    let relation = |id: &str, kind: &str, target: &str| {
        format!(
            r#"<Relationship Id="{id}" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}" Target="{target}"/>"#
        )
    };
    let names = each(&|at, name| format!(r#"<sheet name="{name}" sheetId="{at}" r:id="r{at}"/>"#));
    let mut parts = vec![
        ("[Content_Types].xml".to_owned(), "<Types/>".to_owned()),
        (
            "_rels/.rels".to_owned(),
            format!("<Relationships>{}</Relationships>", relation("r", "officeDocument", "xl/workbook.xml")),
        ),
        ("xl/workbook.xml".to_owned(), format!("<workbook><sheets>{names}</sheets></workbook>")),
        (
            "xl/_rels/workbook.xml.rels".to_owned(),
            format!(
                "<Relationships>{}</Relationships>",
                each(&|at, _| relation(&format!("r{at}"), "worksheet", &format!("worksheets/{at}.xml")))
            ),
        ),
        (
            "xl/styles.xml".to_owned(),
            r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="20"/></cellXfs></styleSheet>"#
                .to_owned(),
        ),
    ];
    for (at, (_, rows)) in sheets.iter().enumerate() {
        let rows: String =
            rows.iter().zip(1..).map(|(cells, row)| format!(r#"<row r="{row}">{cells}</row>"#)).collect();
        parts
            .push((format!("xl/worksheets/{at}.xml"), format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")));
    }
    zipped(&parts.iter().map(|(name, xml)| (&**name, xml.as_bytes())).collect::<Vec<_>>())
}

const THE_DAY: f64 = 45_369.0;

fn sheet(times: f64) -> Vec<String> {
    let rows = (0..24).map(|hour| number(THE_DAY + hour as f64 / 24.0 - 1e-10, 1) + &number(times * kwh(hour), 0));
    [text("Use, by hour; \"final\""), String::new(), text("Time") + &text("kWh")].into_iter().chain(rows).collect()
}

#[test]
fn a_sheets_dates_times_and_numbers_mean_what_they_show() {
    assert_eq!(days(workbook(&[("Data", sheet(1.25))]), ""), [day("meter", 1.25)]);
    let apart = (0..24).map(|hour| number(THE_DAY, 1) + &number((hour + 1) as f64 / 24.0, 2) + &number(kwh(hour), 0));
    let rows = [text("Date") + &text("Time") + &text("kWh")].into_iter().chain(apart).collect();
    assert_eq!(days(workbook(&[("Data", rows)]), ""), [day("meter", 1.0)]);
}

#[test]
fn sheets_with_the_largests_header_are_read_and_the_others_are_named() {
    let totals = vec![text("Date") + &text("Total kWh"), number(THE_DAY, 1) + &number(84.0, 0)];
    let (scratch, book) =
        (Scratch::new(), workbook(&[("Totals", totals), ("Depot", sheet(1.0)), ("Pool", sheet(2.0))]));
    scratch.write("book.xlsx", &book);
    let ran =
        scratch.run("run --kind meters --input book.xlsx --set window.size=all --set fields.id=file:name").succeeds();
    assert!(ran.stderr.contains(r#"left out the sheets ["Totals"]"#), "{}", ran.stderr);
    assert_eq!(super::days_of(&scratch), [day("Depot", 1.0), day("Pool", 2.0)]);
    assert_eq!(days(&book, "--set source.sheet=pool"), [day("meter", 2.0)]);
    refused(book, "--kind meters --set source.sheet=Gym", &["`Gym`", "Totals, Depot, Pool"]);
}

#[test]
fn a_reject_has_the_number_of_its_row_in_the_sheet() {
    let (scratch, mut rows) = (Scratch::new(), sheet(1.0));
    rows[0] = text("Two\nlines");
    rows[9] = text("soon") + &number(1.0, 0);
    scratch.write("input", workbook(&[("Data", rows)]));
    scratch.run("run --kind meters --input input").succeeds();
    assert_eq!(scratch.table("out/rejects")[0]["source_offset"], 10);
}

#[test]
fn the_files_of_an_archive_are_read_once_each_and_its_notes_are_not() {
    let table = |times: f64| hourly("time,kwh", |hour, kwh| format!("{},{}", at(hour), times * kwh));
    let (one, book) = (table(1.0), workbook(&[("Data", sheet(2.0))]));
    let files = [
        ("x/Depot.csv", one.as_bytes()),
        ("Pool.xlsx", &book),
        ("__MACOSX/x/._Depot.csv", b"\0"),
        ("README.txt", b"hello"),
    ];
    let scratch = Scratch::new();
    scratch.write("first.zip", zipped(&files[..1]));
    scratch.write("all.zip", zipped(&files));
    for archive in ["first.zip", "all.zip"] {
        scratch.run(&format!("run --kind meters --input {archive} --set fields.id=file:name")).succeeds();
    }
    let sources: Vec<_> = scratch.table("out/intake").iter().map(|row| row["source"].clone()).collect();
    assert_eq!(sources, ["first.zip/x/Depot.csv", "all.zip/Pool.xlsx"]);
    refused(zipped(&[("inner.zip", &zipped(&files))]), "--kind meters", &["input/inner.zip", "inside an archive"]);
}

/// The archive of one file, with another size in both of its headers.
fn claiming(mut archive: Vec<u8>, bytes: u32) -> Vec<u8> {
    let central = archive.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
    [22, central + 24].into_iter().for_each(|at| archive[at..at + 4].copy_from_slice(&bytes.to_le_bytes()));
    archive
}

#[test]
fn an_archive_is_held_to_the_limit_and_to_the_sizes_that_it_states() {
    let archive = || zipped(&[("a.csv", "text\nferry\n".repeat(1000).as_bytes())]);
    refused(claiming(archive(), 2 << 30), "--kind posts", &["limit of 1 GiB", "unpack it"]);
    refused(claiming(archive(), 100), "--kind posts", &["cannot unpack \"a.csv\""]);
    refused(&archive()[..60], "--kind posts", &["cannot be read as a zip archive"]);
    refused(workbook(&[("Data", vec![text(&"x".repeat(2 << 20))])]), "--kind posts", &["limit of 1 MiB"]);
    refused(b"\xd0\xcf\x11\xe0\xa1\xb1", "--kind posts", &["save it as .xlsx or CSV"]);
}

#[test]
fn zstd_may_have_a_long_window() {
    let mut packed = zstd::Encoder::new(Vec::new(), 1).unwrap();
    packed.window_log(28).unwrap();
    packed.write_all(b"id,text\n1,ferry\n").unwrap();
    assert_eq!(members(packed.finish().unwrap(), ""), ["1 null"]);
}

#[test]
fn daily_totals_under_the_same_header_do_not_replace_the_midnights() {
    let more = (24..96).map(|hour| number(THE_DAY + f64::from(hour) / 24.0, 1) + &number(1.0, 0));
    let daily = vec![text("Time") + &text("kWh"), number(THE_DAY, 1) + &number(28.0, 0)];
    let book = workbook(&[("Data", sheet(1.0).into_iter().chain(more).collect()), ("Daily", daily)]);
    assert_eq!(days(book, "")[0], day("meter", 1.0));
}

#[test]
fn files_of_one_name_in_two_folders_are_not_one_meter() {
    let file = |times: f64| hourly("time,kwh", |hour, kwh| format!("{},{}", at(hour), times * kwh));
    let zip = zipped(&[("depot/data.csv", file(1.0).as_bytes()), ("pool/data.csv", file(2.0).as_bytes())]);
    for settings in ["--kind meters", "--kind meters --set fields.id=file:name"] {
        refused(&zip, settings, &["fields.id=file:folder/name"]);
    }
    assert_eq!(days(&zip, "--set fields.id=file:folder/name"), [day("depot/data", 1.0), day("pool/data", 2.0)]);
}
