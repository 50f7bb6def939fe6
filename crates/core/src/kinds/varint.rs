//! Small numbers in few bytes: zigzag, in LEB128. They can be read from either end, which postcard's cannot.

/// The last byte of each number.
pub fn is_last(byte: &u8) -> bool {
    *byte < 0x80
}

#[inline]
pub fn write(number: i64, mut push: impl FnMut(u8)) {
    let mut zigzag = ((number << 1) ^ (number >> 63)).cast_unsigned();
    while zigzag >= 0x80 {
        push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    push(zigzag as u8);
}

pub fn read(bytes: &[u8]) -> impl DoubleEndedIterator<Item = i64> {
    bytes.split_inclusive(is_last).map(|number| {
        let zigzag = number.iter().rfold(0, |zigzag, byte| zigzag << 7 | u64::from(byte & 0x7f));
        (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_come_back_from_either_end() {
        let (numbers, mut bytes) = ([0, -1, 63, 64, -10_000, i64::MAX, i64::MIN], Vec::new());
        numbers.iter().for_each(|&number| write(number, |byte| bytes.push(byte)));
        assert!(read(&bytes).eq(numbers) && read(&bytes).rev().eq(numbers.into_iter().rev()));
        assert_eq!(bytes.iter().take(3).filter(|byte| is_last(byte)).count(), 3);
    }
}
