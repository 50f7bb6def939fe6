//! A decoded message as JSON, under the `.proto`'s own field names and with numbers as numbers.

use std::collections::BTreeMap;

use num_bigint::BigInt;
use prost_reflect::{DynamicMessage, Kind, MapKey, ReflectMessage, Value};
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::registry::json;

pub struct Spelled<'a>(pub &'a DynamicMessage);

impl Serialize for Spelled<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (message, descriptor) = (self.0, self.0.descriptor());
        let field = |number| message.get_field_by_number(number);
        let whole = |number| field(number).and_then(|it| it.as_i64().or(it.as_i32().map(i64::from))).unwrap_or(0);
        match (descriptor.package_name(), descriptor.name()) {
            ("google.protobuf", "Timestamp") => {
                json::instant(i128::from(whole(1)) * 1_000_000_000 + i128::from(whole(2))).serialize(to)
            }
            ("google.protobuf", "Struct" | "Value" | "ListValue" | "Duration") => message.serialize(to),
            (
                "google.protobuf",
                "DoubleValue" | "FloatValue" | "Int64Value" | "UInt64Value" | "Int32Value" | "UInt32Value"
                | "BoolValue" | "StringValue" | "BytesValue",
            )
            | ("google.type", "Decimal") => match descriptor.get_field(1) {
                Some(only) => Field(&message.get_field(&only), &only.kind()).serialize(to),
                None => to.serialize_none(),
            },
            ("google.type", "Date") => to.collect_str(&format_args!("{:04}-{:02}-{:02}", whole(1), whole(2), whole(3))),
            ("google.type", "TimeOfDay") => {
                to.collect_str(&format_args!("{:02}:{:02}:{:02}", whole(1), whole(2), whole(3)))
            }
            ("confluent.type", "Decimal") => {
                let unscaled = field(1).and_then(|it| Some(BigInt::from_signed_bytes_be(it.as_bytes()?)));
                json::decimal(&unscaled.unwrap_or_default(), whole(3)).serialize(to)
            }
            _ => {
                // proto3 does not send a zero. Only a field that can tell "unset" from zero is ever absent.
                let present = descriptor.fields().filter(|it| !it.supports_presence() || message.has_field(it));
                let mut map = to.serialize_map(None)?;
                for field in present {
                    map.serialize_entry(field.name(), &Field(&message.get_field(&field), &field.kind()))?;
                }
                map.end()
            }
        }
    }
}

/// A value with its field's kind, which alone knows the names of an enum.
struct Field<'a>(&'a Value, &'a Kind);

impl Serialize for Field<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self(value, kind) = *self;
        match value {
            Value::Bool(it) => it.serialize(to),
            Value::I32(it) => it.serialize(to),
            Value::I64(it) => it.serialize(to),
            Value::U32(it) => it.serialize(to),
            Value::U64(it) => it.serialize(to),
            Value::F32(it) => it.serialize(to),
            Value::F64(it) => it.serialize(to),
            Value::String(it) => it.serialize(to),
            Value::Bytes(it) => json::binary(it).serialize(to),
            Value::EnumNumber(number) => match kind.as_enum().and_then(|names| names.get_value(*number)) {
                Some(known) => known.name().serialize(to),
                None => number.serialize(to),
            },
            Value::Message(message) => Spelled(message).serialize(to),
            Value::List(items) => to.collect_seq(items.iter().map(|item| Field(item, kind))),
            Value::Map(entries) => {
                let kind = kind.as_message().map_or(kind.clone(), |entry| entry.map_entry_value_field().kind());
                entries.iter().map(|(key, it)| (text(key), Field(it, &kind))).collect::<BTreeMap<_, _>>().serialize(to)
            }
        }
    }
}

fn text(key: &MapKey) -> String {
    match key {
        MapKey::Bool(it) => it.to_string(),
        MapKey::I32(it) => it.to_string(),
        MapKey::I64(it) => it.to_string(),
        MapKey::U32(it) => it.to_string(),
        MapKey::U64(it) => it.to_string(),
        MapKey::String(it) => it.clone(),
    }
}
