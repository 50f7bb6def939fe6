//! A decoded message as fields, under the `.proto`'s own names and with numbers as numbers.

use std::collections::BTreeMap;

use fitstream_core::model::Value;
use fitstream_core::record::typed;
use num_bigint::BigInt;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MapKey, ReflectMessage, Value as Proto};

use crate::registry::values::{self, Budget, Built};

pub fn message(message: &DynamicMessage, budget: &Budget) -> Built {
    let descriptor = message.descriptor();
    let field = |field: &FieldDescriptor| spelled(&message.get_field(field), &field.kind(), budget);
    let numbered = |number| message.get_field_by_number(number);
    let whole = |number| numbered(number).and_then(|it| it.as_i64().or(it.as_i32().map(i64::from))).unwrap_or(0);
    Ok(match (descriptor.package_name(), descriptor.name()) {
        ("google.protobuf", "Timestamp") => {
            let nanos = i128::from(whole(1)) * 1_000_000_000 + i128::from(whole(2));
            values::instant(nanos).map_or(Value::Null, values::text)
        }
        ("google.protobuf", "Struct" | "Value" | "ListValue" | "Duration") => {
            values::from_json(serde_json::to_value(message))?
        }
        (
            "google.protobuf",
            "DoubleValue" | "FloatValue" | "Int64Value" | "UInt64Value" | "Int32Value" | "UInt32Value" | "BoolValue"
            | "StringValue" | "BytesValue",
        )
        | ("google.type", "Decimal") => {
            let wrapped = descriptor.get_field(1).filter(|only| only.kind().as_message().is_none());
            wrapped.map_or(Ok(Value::Null), |only| field(&only))?
        }
        ("google.type", "Date") => values::text(format_args!("{:04}-{:02}-{:02}", whole(1), whole(2), whole(3))),
        ("google.type", "TimeOfDay") => values::text(format_args!("{:02}:{:02}:{:02}", whole(1), whole(2), whole(3))),
        ("confluent.type", "Decimal") => {
            let unscaled = numbered(1).and_then(|it| Some(BigInt::from_signed_bytes_be(it.as_bytes()?)));
            values::decimal(&unscaled.unwrap_or_default(), whole(3))
        }
        _ => {
            // proto3 does not send a zero. Only a field that can tell "unset" from zero is ever absent.
            let present = descriptor.fields().filter(|it| !it.supports_presence() || message.has_field(it));
            budget.object(present.map(|it| (it.name().to_owned(), field(&it))))?
        }
    })
}

/// The field's kind alone knows the names of an enum.
fn spelled(value: &Proto, kind: &Kind, budget: &Budget) -> Built {
    Ok(match *value {
        Proto::Bool(it) => Value::Bool(it),
        Proto::I32(it) => Value::Integer(it.into()),
        Proto::I64(it) => Value::Integer(it.into()),
        Proto::U32(it) => Value::Integer(it.into()),
        Proto::U64(it) => Value::Integer(it.into()),
        Proto::F32(it) => typed::single(it),
        Proto::F64(it) => typed::double(it),
        Proto::String(ref it) => values::text(it),
        Proto::Bytes(ref it) => values::binary(it),
        Proto::EnumNumber(number) => match kind.as_enum().and_then(|names| names.get_value(number)) {
            Some(known) => values::text(known.name()),
            None => Value::Integer(number.into()),
        },
        Proto::Message(ref inner) => message(inner, budget)?,
        Proto::List(ref items) => budget.list(items.iter().map(|item| spelled(item, kind, budget)))?,
        Proto::Map(ref entries) => {
            let kind = kind.as_message().map_or(kind.clone(), |entry| entry.map_entry_value_field().kind());
            let sorted: BTreeMap<_, _> = entries.iter().map(|(key, it)| (text(key), it)).collect();
            budget.object(sorted.into_iter().map(|(key, it)| (key, spelled(it, &kind, budget))))?
        }
    })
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
