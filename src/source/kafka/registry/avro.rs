//! Avro data as JSON, with its logical types spelled out so that times and decimals keep their meaning.

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use apache_avro::{AvroResult, Schema};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value as Json;

use crate::source::MAX_RECORD_BYTES;

pub struct AvroSchema {
    /// The named schemas that the last one needs, each after those that it needs itself.
    schemas: Vec<Schema>,
}

impl AvroSchema {
    /// `others` come in the order in which they were referred to.
    pub fn parse(root: &str, others: &[String]) -> AvroResult<Self> {
        apache_avro::util::max_allocation_bytes(MAX_RECORD_BYTES);
        let (root, mut schemas) = Schema::parse_str_with_list(root, others.iter().rev())?;
        schemas.push(root);
        GenericDatumReader::builder(&schemas[schemas.len() - 1]).writer_schemata(schemas.iter().collect())?.build()?;
        Ok(Self { schemas })
    }

    /// The crate's errors can quote the data, so they are not passed on.
    pub fn to_json(&self, mut datum: &[u8]) -> Option<Vec<u8>> {
        let root = self.schemas.last()?;
        let reader =
            GenericDatumReader::builder(root).writer_schemata(self.schemas.iter().collect()).ok()?.build().ok()?;
        let value = reader.read_value(&mut datum).ok().filter(|_| datum.is_empty())?;
        serde_json::to_vec(&self.json(value, root)).ok()
    }

    fn json(&self, value: Avro, schema: &Schema) -> Json {
        let instant = |nanos: i128| Timestamp::from_nanosecond(nanos).ok();
        let utc = |nanos| instant(nanos).map(|it| it.to_string()).into();
        let local = |nanos| instant(nanos).map(|it| TimeZone::UTC.to_datetime(it).to_string()).into();
        match (value, schema) {
            (value, Schema::Ref { name }) => {
                let named = self.schemas.iter().find_map(|schema| definition(schema, name));
                self.json(value, named.unwrap_or(&Schema::Null))
            }
            (Avro::Record(fields), Schema::Record(record)) => fields
                .into_iter()
                .zip(&record.fields)
                .map(|((name, value), field)| (name, self.json(value, &field.schema)))
                .collect(),
            (Avro::Union(at, value), Schema::Union(union)) => {
                self.json(*value, union.variants().get(at as usize).unwrap_or(&Schema::Null))
            }
            (Avro::Array(items), Schema::Array(array)) => {
                items.into_iter().map(|item| self.json(item, &array.items)).collect()
            }
            (Avro::Decimal(decimal), Schema::Decimal(spec)) => {
                let bytes = Vec::<u8>::try_from(decimal).unwrap_or_default();
                let signed = |at, byte: u8| if at == 0 { f64::from(byte.cast_signed()) } else { f64::from(byte) };
                let unscaled =
                    bytes.iter().enumerate().fold(0.0, |number, (at, &byte)| 256.0 * number + signed(at, byte));
                (unscaled / 10f64.powf(spec.scale as f64)).into()
            }
            (Avro::Date(days), _) => local(i128::from(days) * 86_400_000_000_000),
            (Avro::TimestampMillis(millis), _) => utc(i128::from(millis) * 1_000_000),
            (Avro::TimestampMicros(micros), _) => utc(i128::from(micros) * 1_000),
            (Avro::TimestampNanos(nanos), _) => utc(nanos.into()),
            (Avro::LocalTimestampMillis(millis), _) => local(i128::from(millis) * 1_000_000),
            (Avro::LocalTimestampMicros(micros), _) => local(i128::from(micros) * 1_000),
            (Avro::LocalTimestampNanos(nanos), _) => local(nanos.into()),
            (value, _) => Json::try_from(value).unwrap_or_default(),
        }
    }
}

/// Where a named type is spelled out.
fn definition<'a>(schema: &'a Schema, name: &apache_avro::schema::Name) -> Option<&'a Schema> {
    match schema {
        Schema::Ref { .. } => None,
        _ if schema.name() == Some(name) => Some(schema),
        Schema::Record(record) => record.fields.iter().find_map(|field| definition(&field.schema, name)),
        Schema::Union(union) => union.variants().iter().find_map(|variant| definition(variant, name)),
        Schema::Array(array) => definition(&array.items, name),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const SCHEMA: &str = r#"{"type": "record", "name": "Node", "fields": [
        {"name": "next", "type": ["null", "Node"]},
        {"name": "day", "type": {"type": "int", "logicalType": "date"}},
        {"name": "at", "type": {"type": "long", "logicalType": "local-timestamp-millis"}},
        {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
        {"name": "gaps", "type": {"type": "array", "items": "null"}}
    ]}"#;

    #[test]
    fn endless_nesting_and_endless_lists_are_refused() {
        let schema = AvroSchema::parse(SCHEMA, &[]).unwrap();
        assert_eq!(schema.to_json(&[2; 100_000]), None);
        assert_eq!(schema.to_json(&[0, 0, 0, 0, 0xfe, 0xff, 0xff, 0xff, 0x0f, 0]), None);
        let plain = br#"{"at":"1970-01-01T00:00:00","day":"1970-01-02T00:00:00","gaps":[],"next":null,"price":0.05}"#;
        assert_eq!(schema.to_json(&[0, 2, 0, 2, 5, 0]).unwrap(), plain);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_bytes_give_json_or_nothing(bytes in prop::collection::vec(prop_oneof![3 => 0..5u8, 1 => any::<u8>()], 0..12)) {
            if let Some(json) = AvroSchema::parse(SCHEMA, &[]).unwrap().to_json(&bytes) {
                prop_assert!(serde_json::from_slice::<Json>(&json).unwrap().is_object());
            }
        }
    }
}
