//! Values as files: MessagePack with the fields' names, in a zstd frame with a checksum.

use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn pack(value: &impl Serialize) -> Vec<u8> {
    compress(&rmp_serde::to_vec_named(value).expect("state is plain data"))
}

pub fn unpack<T: DeserializeOwned>(file: &[u8]) -> Result<T, String> {
    rmp_serde::from_slice(&decompress(file)?).map_err(|error| error.to_string())
}

pub fn compress(plain: &[u8]) -> Vec<u8> {
    let compressed = zstd::bulk::Compressor::new(1).and_then(|mut compressor| {
        compressor.include_checksum(true)?;
        compressor.compress(plain)
    });
    compressed.expect("it is written to memory")
}

/// Fails if the checksum does not match.
pub fn decompress(file: &[u8]) -> Result<Vec<u8>, String> {
    zstd::decode_all(file).map_err(|error| error.to_string())
}
