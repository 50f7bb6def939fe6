use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::*;
use crate::testing::seeded;

const NODE: &str = "syntax = 'proto3'; package feed;
    import 'google/protobuf/struct.proto'; import 'google/protobuf/timestamp.proto';
    import 'confluent/type/decimal.proto';
    message Node {
        Node next = 1; repeated Node children = 2; repeated sint64 counts = 3; map<int32, Mood> moods = 4;
        google.protobuf.Value extra = 5; google.protobuf.Timestamp at = 6; confluent.type.Decimal price = 7;
        enum Mood { CALM = 0; CROSS = 1; }
        message Inner { double kwh = 1; optional double peak = 2; }
    }";

fn parse(root: &str) -> Result<ProtobufSchema, String> {
    ProtobufSchema::parse(&Sources { root: root.to_owned(), ..Sources::default() })
}

fn read(schema: &ProtobufSchema, value: &[u8]) -> Result<Json, Unreadable> {
    schema.read(Body { value, rest_of_header: None }).map(|fields| json!(fields))
}

#[test]
fn a_zero_that_was_not_sent_is_a_zero_and_an_unset_optional_is_absent() {
    assert_eq!(read(&parse(NODE).unwrap(), &[4, 0, 0]), Ok(json!({"kwh": 0.0})));
}

#[test]
fn a_map_reads_alike_in_both_spellings_and_indexes_count_the_messages_in_the_text() {
    let inner = "message Inner { bool on = 1; }";
    let entry = "message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; }";
    let short = parse(&format!("syntax = 'proto3'; message M {{ map<string, int32> tags = 1; {inner} }}")).unwrap();
    let long = parse(&format!("syntax = 'proto3'; message M {{ repeated .M.TagsEntry tags = 1; {entry} {inner} }}"));
    for (schema, index) in [(short, 0), (long.unwrap(), 2)] {
        assert_eq!(read(&schema, b"\0\x0a\x05\x0a\x01a\x10\x07"), Ok(json!({"tags": {"a": 7}})));
        assert_eq!(read(&schema, &[4, 0, index, 8, 1]), Ok(json!({"on": true})));
        assert_eq!(read(&schema, &[4, 0, index + 2]), Err(Unreadable::Malformed));
    }
}

#[test]
fn a_map_entry_of_the_wrong_shape_is_a_plain_message() {
    for fields in ["", "double key = 1; int32 value = 2;", "M key = 1; int32 value = 2;", "int32 key = 1;"] {
        let entry = format!("message E {{ option map_entry = true; {fields} }}");
        let schema = parse(&format!("syntax = 'proto3'; message M {{ repeated E all = 1; {entry} }}")).unwrap();
        assert!(read(&schema, &[0, 0x0a, 0]).unwrap()["all"].is_array());
    }
}

#[test]
fn types_and_options_that_serializers_do_not_register_need_no_reference() {
    let imports: String = builtin::TYPES.iter().map(|(path, _)| format!("import '{path}.proto';")).collect();
    let schema = parse(&format!(
        "syntax = 'proto3'; {imports} import 'confluent/meta.proto'; import 'confluent/types/decimal.proto';
        message M {{
            google.type.Date day = 1 [(confluent.field_meta) = {{ doc: 'when' }}];
            confluent.type.Decimal price = 2;
        }}"
    ));
    let value = [0, 0x0a, 7, 8, 0xe8, 0x0f, 0x10, 3, 0x18, 1, 0x12, 6, 0x0a, 2, 0xfb, 0x2e, 0x18, 2];
    assert_eq!(read(&schema.unwrap(), &value), Ok(json!({"day": "2024-03-01", "price": -12.34})));
}

#[test]
fn endless_nesting_and_endless_lists_are_refused() {
    let schema = parse(NODE).unwrap();
    let inside = |tag: u8, inner: Vec<u8>| {
        let mut outer = vec![tag];
        prost_reflect::prost::encode_length_delimiter(inner.len(), &mut outer).unwrap();
        [outer, inner].concat()
    };
    let first = |value: Vec<u8>| read(&schema, &[vec![0], value].concat());
    let nested = |levels| (0..levels).fold(Vec::new(), |inner, _| inside(0x0a, inner));
    assert!(first(nested(99)).is_ok());
    assert_eq!(first(nested(5000)), Err(Unreadable::Malformed));
    let lists = (0..49).fold(Vec::new(), |inner, _| inside(0x32, inside(0x0a, inner)));
    assert!(first(inside(0x2a, lists)).unwrap()["extra"].is_array());
    let unknown_groups = vec![0x7b; 100_000];
    assert_eq!(first(unknown_groups), Err(Unreadable::Malformed));
    assert_eq!(first([0x12, 0].repeat(4 << 20)), Err(Unreadable::TooLarge));
    assert_eq!(first(inside(0x1a, vec![1; 8 << 20])), Err(Unreadable::TooLarge));
    let ends_in_a_cut_varint = [vec![1; MOST_READS - 3], vec![0x80; 5]].concat();
    assert_eq!(first(inside(0x1a, ends_in_a_cut_varint)), Err(Unreadable::TooLarge));
}

#[test]
fn fields_that_were_not_sent_cannot_make_a_few_bytes_stand_for_megabytes() {
    let fields: String = (2..1000).map(|number| format!("int32 field_{number} = {number};")).collect();
    let schema = parse(&format!("syntax = 'proto3'; message M {{ repeated M all = 1; {fields} }}")).unwrap();
    let with_children = |count| read(&schema, &[vec![0], [0x0a, 0].repeat(count)].concat());
    assert_eq!(with_children(2).unwrap()["all"][1]["field_999"], 0);
    assert_eq!(with_children(100), Err(Unreadable::TooLarge));
}

#[test]
fn a_wrapper_that_wraps_itself_is_null() {
    let schema = parse("syntax = 'proto3'; package google.type; message Decimal { Decimal value = 1; }").unwrap();
    assert_eq!(read(&schema, &[0]), Ok(Json::Null));
}

#[test]
fn a_schema_that_would_exhaust_memory_or_the_stack_is_refused() {
    assert!(parse(&format!("{}{}", "message M {".repeat(50_000), "}".repeat(50_000))).is_err());
    assert!(parse(&format!("package {}; message M {{}}", "p".repeat(1000))).is_err());
    let imports = |name: &str| format!("import '{name}';");
    let references = vec![("a".to_owned(), imports("b")), ("b".to_owned(), imports("a"))];
    assert!(ProtobufSchema::parse(&Sources { root: imports("a"), references, language: None }).is_err());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_bytes_give_fields_or_nothing(
        indexes in prop_oneof![4 => Just(vec![0]), 1 => prop::collection::vec(0..6u8, 0..4)],
        fields in prop::collection::vec((1..9u8, prop::collection::vec(prop_oneof![Just(8), 0..40u8, any::<u8>()], 0..4)), 0..3),
    ) {
        let fields = fields.into_iter().flat_map(|(number, bytes)| [vec![number << 3 | 2, bytes.len() as u8], bytes].concat());
        if let Ok(json) = read(&parse(NODE).unwrap(), &indexes.into_iter().chain(fields).collect::<Vec<_>>()) {
            prop_assert!(json.is_object());
        }
    }
}
