//! Files of every format, from their bytes to their records.

use std::io::Write;
use std::sync::Arc;

use ::parquet::file::properties::{WriterProperties, WriterVersion};
use arrow_array::builder::{Int64Builder, ListBuilder, MapBuilder, StringBuilder};
use arrow_array::{ArrayRef, Float32Array, Int64Array, RecordBatch, StringArray, TimestampNanosecondArray};
use fitstream_core::record::{MAX_RECORD_BYTES, json};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;

fn batches(bytes: impl AsRef<[u8]>) -> Result<Vec<Batch>> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    let settings = SourceSettings { input: vec![file.path().into()], ..SourceSettings::default() };
    let (input, mut batches) = (InputFile::all(&settings)?.next().unwrap()?, Vec::new());
    input.read(PartitionId(0), (&settings, &Default::default()), &mut |batch| {
        batches.push(batch);
        Ok(())
    })?;
    Ok(batches)
}

/// Each record as `offset: portable JSON`, or as `offset: reason`.
fn records(bytes: impl AsRef<[u8]>) -> Result<Vec<String>> {
    let mut records = Vec::new();
    for batch in batches(bytes)? {
        for frame in &batch.frames {
            let json = batch.fields(frame).map(|it| {
                String::from_utf8(batch.message(frame, &it.unwrap()).to_portable_json(&Default::default())).unwrap()
            });
            records.push(format!("{}: {}", frame.offset, json.unwrap_or_else(|reject| reject.reason.to_string())));
        }
    }
    Ok(records)
}

#[track_caller]
fn assert_records(bytes: impl AsRef<[u8]>, expected: &[&str]) {
    let expected: Vec<_> = expected.iter().map(|record| record.replace('\'', "\"")).collect();
    assert_eq!(records(bytes).unwrap(), expected);
}

fn parquet_file() -> Vec<u8> {
    let times = TimestampNanosecondArray::from(vec![1_709_298_900_000_000_000; 2]);
    let columns: [(&str, ArrayRef); 5] = [
        ("id", Arc::new(Int64Array::from(vec![i64::MAX, 2]))),
        ("text", Arc::new(StringArray::from(vec![Some("a"), None]))),
        ("kwh", Arc::new(Float32Array::from(vec![0.1, f32::NAN]))),
        ("local", Arc::new(times.clone())),
        ("utc", Arc::new(times.with_timezone("+01:00"))),
    ];
    parquet_of(columns, None)
}

fn parquet_of<const N: usize>(columns: [(&str, ArrayRef); N], properties: Option<WriterProperties>) -> Vec<u8> {
    let rows = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ::parquet::arrow::ArrowWriter::try_new(Vec::new(), rows.schema(), properties).unwrap();
    writer.write(&rows).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn parquet_keeps_digits_nulls_and_the_lack_of_a_zone() {
    let times = "'local':'2024-03-01T13:15:00','utc':'2024-03-01T13:15:00Z'";
    let first = format!("1: {{'id':9223372036854775807,'text':'a','kwh':0.1,{times}}}");
    assert_records(parquet_file(), &[&first, &format!("2: {{'id':2,'text':null,'kwh':null,{times}}}")]);
}

#[test]
fn a_parquet_row_has_the_fields_of_the_json_that_a_reject_keeps() {
    let mut tags = MapBuilder::new(None, StringBuilder::new(), ListBuilder::new(Int64Builder::new()));
    tags.keys().append_value("a\"b");
    tags.values().append_value([Some(1), None]);
    [true, false].into_iter().for_each(|is_there| tags.append(is_there).unwrap());
    let nested = parquet_of([("tags", Arc::new(tags.finish()))], None);
    assert_records(&nested, &[r"1: {'tags':{'a\'b':[1,null]}}", "2: {'tags':null}"]);
    for batch in [nested, parquet_file()].map(|file| batches(file).unwrap().remove(0)) {
        for frame in &batch.frames {
            assert_eq!(batch.fields(frame).unwrap().unwrap(), json::object(&batch.raw(frame)).unwrap());
        }
    }
}

#[test]
fn a_parquet_row_has_the_limits_of_any_record() {
    let texts = StringArray::from(vec!["x".repeat(MAX_RECORD_BYTES), "y".to_owned()]);
    assert_records(parquet_of([("a", Arc::new(texts))], None), &["1: too_large", "2: {'a':'y'}"]);

    let mut lists = ListBuilder::new(Int64Builder::new());
    lists.append_value(vec![Some(0); 260_000]);
    let batch = batches(parquet_of([("long", Arc::new(lists.finish()))], None)).unwrap().remove(0);
    let fields = batch.fields(&batch.frames[0]).unwrap().unwrap();
    assert!(fields.check_size().is_ok() && fields.at("long.0").is_none() && fields.check_size().is_err());
}

#[test]
fn a_text_that_parquet_stores_once_counts_for_each_row_of_a_batch() {
    let texts = StringArray::from(vec!["x".repeat(100_000); 30]);
    let batches = batches(parquet_of([("text", Arc::new(texts))], None)).unwrap();
    assert_eq!(Vec::from_iter(batches.iter().map(|batch| batch.frames.len())), [3; 10]);
}

#[test]
fn a_page_that_the_parquet_reader_trips_over_gives_an_error() {
    let plain =
        WriterProperties::builder().set_writer_version(WriterVersion::PARQUET_2_0).set_dictionary_enabled(false);
    let mut file = parquet_of([("id", Arc::new(Int64Array::from(vec![Some(1), None])))], Some(plain.build()));
    // The first page's stored size, which is then less than that of its levels.
    file[9] = 0;
    assert!(records(file).unwrap_err().to_string().ends_with("cannot be read as Parquet: it is damaged"));
}

#[test]
fn files_that_were_joined_lose_all_their_byte_order_marks() {
    assert_records("\u{feff}{\"a\":1}\n".repeat(2), &["1: {'a':1}", "2: {'a':1}"]);
    assert_records("\u{feff}\"a\",b\nx,y\n".repeat(2), &["2: {'a':'x','b':'y'}", "4: {'a':'x','b':'y'}"]);
}

#[test]
fn the_header_is_found_below_title_rows_of_any_width() {
    let body = ["{'at':'2024-03-01','w':'1'}", "{'at':'2024-03-02','w':'2'}"];
    for title in [
        "Usage, all meters\n\n",
        "Meter;Kind;Unit\n007;Load;W\n",
        "Usage;\nAccount;123\n",
        "sep=;\n;\n",
        "A, b\nC, d\n",
        "\n;Values\n",
    ] {
        let expected = [format!("4: {}", body[0]), format!("5: {}", body[1])];
        assert_records(format!("{title}at;w\n2024-03-01;1\n2024-03-02;2\n"), &[&expected[0], &expected[1]]);
    }
}

#[test]
fn a_lone_text_column_needs_no_quotes() {
    assert_records("Text\nwell, yes\n\"no, never\"\n", &["2: {'Text':'well, yes'}", "3: {'Text':'no, never'}"]);
}

#[test]
fn a_stray_quote_swallows_no_row() {
    assert_records(
        "id,text\n1,\"so it begins\n2,\"a\" b\n",
        &[r"2: {'id':'1','text':'\'so it begins'}", r"3: {'id':'2','text':'\'a\' b'}"],
    );
    assert_records(
        "id\ttext\n1\t\"open\n2\tshut\"\n",
        &[r"2: {'id':'1','text':'\'open'}", r"3: {'id':'2','text':'shut\''}"],
    );
}

#[test]
fn short_rows_are_filled_and_long_rows_rejected() {
    let file = "a,b,c\r1,2,3,\r1,2\r1,2,3,4\ra,b,c\r=\"007\", 2 ,3";
    let expected = [
        "2: {'a':'1','b':'2','c':'3'}",
        "3: {'a':'1','b':'2','c':''}",
        "4: malformed",
        "6: {'a':'007','b':'2','c':'3'}",
    ];
    assert_records(file, &expected);
}

#[test]
fn the_last_row_of_a_long_file_settles_its_first() {
    let file = format!("day;kwh\n{}01/13/2024;0,5\n", "01/02/2024;1,234\n".repeat(11_000));
    assert_eq!(records(file).unwrap()[0], r#"2: {"day":"2024-01-02","kwh":1.234}"#);
}

#[test]
fn a_column_is_settled_however_early_or_late_the_others_are() {
    let file = format!("a;b;c\n0,5;1,234;1,234\n{}1;0.5;0,5\n", "1,234;1;1\n".repeat(11_000));
    let records = records(file).unwrap();
    assert_eq!(records[..2], [r#"2: {"a":0.5,"b":1234.0,"c":1.234}"#, r#"3: {"a":1.234,"b":"1","c":"1"}"#]);
}

#[test]
fn what_is_sent_on_is_respelled_by_its_own_column() {
    assert_records("kwh,load,rooms\n4.125,\"4,125\",\"3,4\"\n", &["2: {'kwh':4.125,'load':'4,125','rooms':3.4}"]);
}

#[test]
fn int96_is_an_instant_at_any_depth_and_in_any_year() {
    use ::parquet::data_type::{Int96, Int96Type};

    let schema = "message spark { required int96 at; required group valid { required int96 until; } }";
    let schema = Arc::new(::parquet::schema::parser::parse_message_type(schema).unwrap());
    let mut writer = ::parquet::file::writer::SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    for julian_day in [2_460_371, 5_008_243] {
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<Int96Type>().write_batch(&[Int96::from(vec![0, 0, julian_day])], None, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    let expected = "1: {'at':'2024-03-01T00:00:00Z','valid':{'until':'9000-01-01T00:00:00Z'}}";
    assert_records(writer.into_inner().unwrap(), &[expected]);
}

#[test]
fn where_columns_disagree_each_speaks_for_itself() {
    let expected = ["2: {'lat':'50.85','kwh':1.234}", "3: {'lat':4.351,'kwh':0.5}"];
    assert_records("lat;kwh\n50.85;1,234\n4.351;0,5\n", &expected);
}

#[test]
fn an_array_is_cut_at_its_own_commas_and_brackets() {
    assert_records(r#" [{"a":"],\"}\\"},7, {"a":[{}]}]"#, &[r"1: {'a':'],\'}\\'}", "2: malformed", "3: {'a':[{}]}"]);
    assert_records("{\n \"a\": 1\n}\n{\n \"a\": 2\n}\n", &["1: {'a':1}", "2: {'a':2}"]);
    assert_records("{\"a\": [\n1]}\n{\"a\":2},\n", &["1: {'a':[1]}", "2: {'a':2}"]);
    assert_records(r#"[{"a":1},"#, &["1: {'a':1}", "2: malformed"]);
}

#[test]
fn a_record_over_the_limit_costs_only_itself() {
    let long = "x".repeat(MAX_RECORD_BYTES + 100_000);
    assert_records(format!("{{\"a\":\"{long}\"}}\n{{\"a\":1}}"), &["1: too_large", "2: {'a':1}"]);
    assert_records(format!("[{{\"a\":\"{long}\"}},{{\"a\":1}}]"), &["1: too_large", "2: {'a':1}"]);
    assert_records(format!("a,b\n1,\"{long}\"\n2,3"), &["2: too_large", "3: {'a':'2','b':'3'}"]);
}

const PIECES: &[&[u8]] = &[
    b"\"",
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r",
    b" ",
    b"=",
    b"{",
    b"}",
    b"[",
    b"]",
    b":",
    b"\\",
    b"\\ud83d",
    b"NaN",
    b"a",
    b"1",
    b"12",
    b"2024",
    b".",
    b"/",
    b"-",
    b"e",
    b"T",
    b"+",
    b"Mar",
    b"\xc3\xa9",
    b"\xff\xfe",
    b"\xef\xbb\xbf",
];
const MAGIC: &[&[u8]] =
    &[b"", b"{\"a\":\"", b"[{", b"a,b\n", b"\x1f\x8b\x08\0", b"\x28\xb5\x2f\xfd", b"PAR1", b"\xff\xfe"];

proptest! {
    #![proptest_config(ProptestConfig { cases: 512, ..crate::testing::seeded() })]

    #[test]
    fn any_bytes_give_records_in_order_or_an_error(
        magic in select(MAGIC),
        bytes in prop_oneof![vec(any::<u8>(), 0..200), vec(select(PIECES), 0..60).prop_map(|it| it.concat())],
    ) {
        let records = records([magic, &bytes].concat()).unwrap_or_default();
        let offsets = records.iter().map(|record| record.split(':').next().unwrap().parse::<i64>().unwrap());
        prop_assert!(offsets.is_sorted_by(|one, next| one < next));
    }

    #[test]
    fn damaged_parquet_gives_rows_or_an_error_that_says_so(damage in vec((any::<Index>(), any::<u8>()), 1..4)) {
        let mut file = parquet_file();
        damage.iter().for_each(|(at, byte)| *at.get_mut(&mut file[4..]) = *byte);
        prop_assert!(records(file).err().is_none_or(|error| error.to_string().contains("as Parquet")));
    }

    #[test]
    fn cells_are_read_as_the_csv_crate_writes_them(
        rows in vec(vec("[a-c][a-c,;\"\n é]{0,6}[a-c\"]", 3), 1..8),
        delimiter in select(&b",;\t|"[..]),
    ) {
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        writer.write_record(["x", "y", "z"])?;
        rows.iter().try_for_each(|row| writer.write_record(row))?;
        let read = records(writer.into_inner().unwrap())?;
        let read: Vec<_> = read.iter().map(|record| record.split_once(' ').unwrap().1).collect();
        let written = rows.iter().map(|row| serde_json::json!({"x": row[0], "y": row[1], "z": row[2]}).to_string());
        prop_assert_eq!(read, written.collect::<Vec<_>>());
    }
}

#[test]
fn a_row_that_was_half_written_is_read_again() {
    for (before, added, next) in
        [("id,kwh\na,12", ".5\n", 2), ("id,kwh\na,12", "\nb,1", 3), ("id,kwh\na,12\n", "b,1", 3)]
    {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let listed = Listed { path: file.path().into(), from_path: Vec::new() };
        file.write_all(before.as_bytes()).unwrap();
        let (mut mark, _) = InputFile::open(listed.clone()).unwrap().recognise(&KnownFiles::default()).unwrap();
        mark.next = 3;
        file.write_all(added.as_bytes()).unwrap();
        assert_eq!(
            InputFile::open(listed).unwrap().recognise(&KnownFiles::of([mark])).unwrap().0.next,
            next,
            "{added}"
        );
    }
}
