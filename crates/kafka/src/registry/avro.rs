//! Avro data as fields, with its logical types spelled out so that times and decimals keep their meaning.

use std::collections::BTreeMap;

use apache_avro::Schema;
use apache_avro::error::Details;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::{NamesRef, ResolvedSchema};
use apache_avro::types::Value as Avro;
use fitstream_core::model::Value;
use fitstream_core::record::{MAX_RECORD_BYTES, typed};
use jiff::tz::Offset;
use num_bigint::BigInt;
use serde_json::{Value as Json, json};

use super::client::Sources;
use super::values::{self, Budget, Built, Unreadable};
use super::{MOST_NAME_BYTES, too_long_a_name};

/// The crate copies a field for each record that it lies within.
const MOST_FIELD_COPIES: usize = 100_000;

/// A record with a field for each reference and a last one for the schema itself, which so knows all their names.
pub struct AvroSchema(Box<Schema>);

impl AvroSchema {
    pub fn parse(sources: &Sources) -> Result<Self, String> {
        apache_avro::util::max_allocation_bytes(MAX_RECORD_BYTES);
        let texts = sources.references.iter().map(|(_, text)| text).chain([&sources.root]);
        let field = |(at, text): (usize, &String)| {
            let schema: Json = serde_json::from_str(text).map_err(|error| error.to_string())?;
            Ok(Json::from_iter([("name", format!("_{at}").into()), ("type", schema)]))
        };
        let mut all = json!({"type": "record", "name": "_AllSchemas"});
        all["fields"] = texts.enumerate().map(field).collect::<Result<_, String>>()?;
        if simplify(&mut all, 0)? > MOST_FIELD_COPIES {
            return Err("it has too many fields, nested too deeply".to_owned());
        }
        let all = Schema::parse_str(&all.to_string()).map_err(|error| error.to_string())?;
        ResolvedSchema::new(&all).map_err(|error| error.to_string())?;
        Ok(Self(Box::new(all)))
    }

    pub fn read(&self, datum: &[u8]) -> Built {
        let Schema::Record(all) = &*self.0 else { unreachable!("it was parsed from a record") };
        let resolved = ResolvedSchema::new(&self.0).expect("it was resolved when it was parsed");
        let (schema, mut rest) = (&all.fields[all.fields.len() - 1].schema, datum);
        let reader = GenericDatumReader::builder(schema).resolved_writer_schemata(resolved.clone()).build();
        match reader.and_then(|reader| reader.read_value(&mut rest)) {
            Ok(value) if rest.is_empty() => spelled(value, schema, resolved.get_names(), &Budget::of(datum)),
            Err(error) if matches!(error.details(), Details::DecodeRecursionLimit { .. }) => Err(Unreadable::TooLarge),
            _ => Err(Unreadable::Malformed),
        }
    }
}

/// Removes what reading does not need, and the crate judges more strictly than the registry does.
/// Returns the copies of fields that parsing will make.
fn simplify(schema: &mut Json, depth: usize) -> Result<usize, String> {
    match schema {
        Json::String(name) if name.len() > MOST_NAME_BYTES => Err(too_long_a_name()),
        Json::Array(items) => items.iter_mut().map(|item| Ok(depth + simplify(item, depth)?)).sum(),
        Json::Object(entries) => {
            let is_uuid_text = entries.get("type").is_some_and(|it| it == "string");
            entries.retain(|key, _| match key.as_str() {
                "type" | "name" | "namespace" | "fields" | "items" | "values" | "symbols" | "size" => true,
                "logicalType" | "precision" | "scale" => !is_uuid_text,
                _ => false,
            });
            let depth = depth + usize::from(entries.contains_key("fields"));
            entries.values_mut().map(|value| simplify(value, depth)).sum()
        }
        _ => Ok(0),
    }
}

/// The schema alone knows a decimal's scale.
fn spelled(value: Avro, schema: &Schema, names: &NamesRef, budget: &Budget) -> Built {
    let inner = |value, schema| spelled(value, schema, names, budget);
    let instant = |count: i64, nanos: i128| values::instant(i128::from(count) * nanos);
    let time = |count, nanos| instant(count, nanos).map_or(Value::Null, values::text);
    let local =
        |count, nanos| instant(count, nanos).map_or(Value::Null, |it| values::text(Offset::UTC.to_datetime(it)));
    Ok(match (value, schema) {
        (value, Schema::Ref { name }) => inner(value, names.get(name).copied().unwrap_or(&Schema::Null))?,
        (Avro::Record(fields), Schema::Record(record)) => {
            let fields = fields.into_iter().zip(&record.fields);
            budget.object(fields.map(|((name, value), field)| (name, inner(value, &field.schema))))?
        }
        (Avro::Union(at, value), Schema::Union(union)) => inner(*value, &union.variants()[at as usize])?,
        (Avro::Array(items), Schema::Array(array)) => {
            budget.list(items.into_iter().map(|it| inner(it, &array.items)))?
        }
        (Avro::Map(entries), Schema::Map(map)) => {
            budget.object(BTreeMap::from_iter(entries).into_iter().map(|(key, it)| (key, inner(it, &map.types))))?
        }
        (Avro::Decimal(decimal), Schema::Decimal(spec)) => values::decimal(&BigInt::from(decimal), spec.scale as i64),
        (Avro::BigDecimal(decimal), _) => {
            let (unscaled, scale) = decimal.as_bigint_and_scale();
            values::decimal(&unscaled, scale)
        }
        (Avro::String(text) | Avro::Enum(_, text), _) => Value::Text(text.into()),
        (Avro::Bytes(bytes) | Avro::Fixed(_, bytes), _) => values::binary(&bytes),
        (Avro::Float(number), _) => typed::single(number),
        (Avro::Date(days), _) => local(days.into(), 86_400_000_000_000),
        (Avro::TimestampMillis(millis), _) => time(millis, 1_000_000),
        (Avro::TimestampMicros(micros), _) => time(micros, 1_000),
        (Avro::TimestampNanos(nanos), _) => time(nanos, 1),
        (Avro::LocalTimestampMillis(millis), _) => local(millis, 1_000_000),
        (Avro::LocalTimestampMicros(micros), _) => local(micros, 1_000),
        (Avro::LocalTimestampNanos(nanos), _) => local(nanos, 1),
        (plain, _) => values::from_json(Json::try_from(plain)).unwrap_or(Value::Null),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const SCHEMA: &str = r#"{"type": "record", "name": "Node", "namespace": "feed", "fields": [
        {"name": "next", "type": ["null", "Node"]},
        {"name": "day", "type": {"type": "int", "logicalType": "date"}},
        {"name": "at", "type": {"type": "long", "logicalType": "local-timestamp-millis"}},
        {"name": "prices", "type": {"type": "map", "values":
            {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}}},
        {"name": "gaps", "type": {"type": "array", "items": "null"}}
    ]}"#;

    fn parse(root: impl ToString) -> Result<AvroSchema, String> {
        AvroSchema::parse(&Sources { root: root.to_string(), ..Sources::default() })
    }

    #[test]
    fn logical_types_keep_their_meaning_at_any_depth() {
        let fields = parse(SCHEMA).unwrap().read(&[2, 0, 2, 0, 2, 2, b'a', 2, 5, 0, 0, 0, 0, 0, 0]).unwrap();
        let inner = json!({"next": null, "day": "1970-01-02T00:00:00", "at": "1970-01-01T00:00:00", "prices": {"a": 0.05}, "gaps": []});
        assert_eq!(json!(fields)["next"], inner);
    }

    #[test]
    fn a_whole_decimal_keeps_every_digit() {
        let schema = parse(json!({"type": "bytes", "logicalType": "decimal", "precision": 30})).unwrap();
        for digits in ["-9007199254740993", "18446744073709551615", "\"99999999999999999999\""] {
            let bytes = digits.trim_matches('"').parse::<BigInt>().unwrap().to_signed_bytes_be();
            let value = schema.read(&[&[2 * bytes.len() as u8], &*bytes].concat()).unwrap();
            assert_eq!(json!(value).to_string(), digits);
        }
    }

    #[test]
    fn endless_nesting_and_endless_lists_are_refused() {
        let schema = parse(SCHEMA).unwrap();
        assert_eq!(schema.read(&[2; 100_000]), Err(Unreadable::TooLarge));
        assert_eq!(schema.read(&[0, 0, 0, 0, 0x80, 0x80, 0x10, 0]), Err(Unreadable::TooLarge));
        assert_eq!(schema.read(&[0, 0, 0, 0, 0xfe, 0xff, 0xff, 0xff, 0x0f, 0]), Err(Unreadable::Malformed));
    }

    #[test]
    fn a_schema_that_would_exhaust_memory_or_the_stack_is_refused() {
        let arrays = |levels| format!("{}\"int\"{}", r#"{"type":"array","items":"#.repeat(levels), "}".repeat(levels));
        assert!(parse(arrays(120)).is_ok());
        assert!(parse(arrays(30_000)).is_err());
        let fields: Json = (0..5000).map(|at| json!({"name": format!("f{at}"), "type": "int"})).collect();
        let wide = json!({"type": "record", "name": "Wide", "fields": fields});
        let around =
            |inner, at| json!({"type": "record", "name": format!("R{at}"), "fields": [{"name": "f", "type": inner}]});
        assert!(parse(&wide).is_ok() && parse((0..40).fold(json!("int"), around)).is_ok());
        assert!(parse((0..30).fold(wide, around)).is_err());
        assert!(parse(json!({"type": "fixed", "size": 1, "name": "F", "namespace": "n".repeat(1000)})).is_err());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_bytes_give_fields_or_nothing(bytes in prop::collection::vec(prop_oneof![6 => Just(0), 2 => 0..5u8, 1 => any::<u8>()], 0..12)) {
            if let Ok(fields) = parse(SCHEMA).unwrap().read(&bytes) {
                prop_assert!(json!(fields).is_object());
            }
        }
    }
}
