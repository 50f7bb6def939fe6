//! Values as files: MessagePack with the fields' names, in a zstd frame with a checksum.

use std::io::BufWriter;

use serde::Serialize;
use serde::de::DeserializeOwned;

const LEVEL: i32 = 1;

pub fn pack(value: &impl Serialize) -> Vec<u8> {
    compress(&rmp_serde::to_vec_named(value).expect("state is plain data"))
}

/// The same without ever holding the plain bytes, which are several times as many.
pub fn pack_large(value: &impl Serialize) -> Vec<u8> {
    let packed = || {
        let mut frame = zstd::Encoder::new(Vec::new(), LEVEL)?;
        frame.include_checksum(true)?;
        let mut buffered = BufWriter::with_capacity(1 << 17, frame);
        rmp_serde::encode::write_named(&mut buffered, value).map_err(std::io::Error::other)?;
        buffered.into_inner()?.finish()
    };
    packed().expect("state is plain data, and is written to memory")
}

pub fn unpack<T: DeserializeOwned>(file: &[u8]) -> Result<T, String> {
    rmp_serde::from_slice(&decompress(file)?).map_err(|error| error.to_string())
}

pub fn compress(plain: &[u8]) -> Vec<u8> {
    let compressed = zstd::bulk::Compressor::new(LEVEL).and_then(|mut compressor| {
        compressor.include_checksum(true)?;
        compressor.compress(plain)
    });
    compressed.expect("it is written to memory")
}

/// Fails if the checksum does not match.
pub fn decompress(file: &[u8]) -> Result<Vec<u8>, String> {
    zstd::decode_all(file).map_err(|error| error.to_string())
}
