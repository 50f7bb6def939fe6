//! Confluent's wire format: a message names its schema in a prefix of its value, or in a header.

use apache_avro::Uuid;
use rdkafka::bindings::{rd_kafka_header_get_last, rd_kafka_message_headers};
use rdkafka::message::BorrowedMessage;
use rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR as FOUND;
use serde::de::IgnoredAny;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub enum SchemaId {
    /// Never negative.
    Number(i32),
    Guid(Uuid),
}

/// What follows the schema's id. Protobuf puts its message indexes right after the id, wherever that is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Body<'a> {
    pub value: &'a [u8],
    pub rest_of_header: Option<&'a [u8]>,
}

#[derive(Debug, PartialEq)]
pub enum Framing<'a> {
    Plain,
    Named(SchemaId, Body<'a>),
    Broken(&'static str),
}

impl<'a> Framing<'a> {
    pub fn of(value: &'a [u8], header: Option<&'a [u8]>) -> Self {
        match (header, value) {
            // JSON needs no schema, and a program that rewrites messages often passes their old headers on.
            (Some(_), [b'{', ..]) if serde_json::from_slice::<IgnoredAny>(value).is_ok() => Self::Plain,
            (Some(header), _) => match split_id(header) {
                Some((id, rest)) => Self::Named(id, Body { value, rest_of_header: Some(rest) }),
                None => Self::Broken("its header __value_schema_id holds no schema id"),
            },
            (None, [0, ..]) => match split_id(value) {
                Some((id, value)) => Self::Named(id, Body { value, rest_of_header: None }),
                None => Self::Broken("it starts with a zero byte, but no schema id follows"),
            },
            (None, _) => Self::Plain,
        }
    }
}

fn split_id(bytes: &[u8]) -> Option<(SchemaId, &[u8])> {
    match bytes {
        &[0, a @ 0..0x80, b, c, d, ref rest @ ..] => Some((SchemaId::Number(i32::from_be_bytes([a, b, c, d])), rest)),
        [1, rest @ ..] => rest.split_first_chunk().map(|(guid, rest)| (SchemaId::Guid(Uuid::from_bytes(*guid)), rest)),
        _ => None,
    }
}

/// The last `__value_schema_id` header, unless its value is null.
#[expect(unsafe_code, reason = "rdkafka's own getters panic on a header whose key is not UTF-8")]
pub fn schema_header<'a>(message: &'a BorrowedMessage) -> Option<&'a [u8]> {
    let (mut headers, mut value, mut length) = (std::ptr::null_mut(), std::ptr::null(), 0);
    // SAFETY: the message owns its headers, and outlives the slice. Each pointer is read only after it was set.
    unsafe {
        let is_there = rd_kafka_message_headers(message.ptr(), &mut headers) == FOUND
            && rd_kafka_header_get_last(headers, c"__value_schema_id".as_ptr(), &mut value, &mut length) == FOUND;
        (is_there && !value.is_null()).then(|| std::slice::from_raw_parts(value.cast(), length))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn bytes() -> impl Strategy<Value = Vec<u8>> {
        prop::collection::vec(prop_oneof![2 => 0..2u8, 1 => any::<u8>()], 0..24)
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_id_and_its_body_spell_the_message_that_they_came_from(value in bytes(), header in prop::option::of(bytes())) {
            match Framing::of(&value, header.as_deref()) {
                Framing::Named(id, body) => {
                    let id = match id {
                        SchemaId::Number(number) => [&[0][..], &u32::try_from(number).unwrap().to_be_bytes()].concat(),
                        SchemaId::Guid(guid) => [&[1][..], guid.as_bytes()].concat(),
                    };
                    let spelled = match body.rest_of_header {
                        Some(rest) => (body.value.to_vec(), Some([&id, rest].concat())),
                        None => ([&id, body.value].concat(), None),
                    };
                    prop_assert_eq!(spelled, (value, header));
                }
                Framing::Plain => prop_assert_ne!(value.first(), Some(&0)),
                Framing::Broken(_) => prop_assert!(header.is_some() || value[0] == 0),
            }
        }
    }
}
