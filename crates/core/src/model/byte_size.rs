//! Amounts of memory, written as `500MB`, `1.5GB` or `2GiB`.

use std::fmt;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

const UNITS: [(&str, f64); 4] = [("T", 4.0), ("G", 3.0), ("M", 2.0), ("k", 1.0)];

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct ByteSize(pub usize);

impl FromStr for ByteSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        let unmarked = lower.strip_suffix('b').unwrap_or(&lower);
        let (rest, base) = unmarked.strip_suffix('i').map_or((unmarked, 1000f64), |rest| (rest, 1024.0));
        let bytes = UNITS.iter().find_map(|(unit, power)| {
            Some(rest.strip_suffix(&unit.to_lowercase())?.trim().parse::<f64>().ok()? * base.powf(*power))
        });
        let refusal = || format!("{text:?} is not an amount of memory such as \"500MB\" or \"2GiB\"");
        bytes.filter(|bytes| (1e3..1e18).contains(bytes)).map(|bytes| Self(bytes as usize)).ok_or_else(refusal)
    }
}

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let in_units = UNITS.map(|(unit, power)| (unit, self.0 as f64 / 1000f64.powf(power)));
        let (unit, amount) = in_units.into_iter().find(|&(_, amount)| amount >= 1.0).unwrap_or(in_units[3]);
        write!(f, "{}{unit}B", (amount * 10.0).round() / 10.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_needs_a_unit_and_prints_as_it_can_be_typed() {
        let shown =
            ["1.5 GB", "1500m", "2Gi", "512MiB", "20kB"].map(|text| text.parse::<ByteSize>().unwrap().to_string());
        assert_eq!(shown, ["1.5GB", "1.5GB", "2.1GB", "536.9MB", "20kB"]);
        for text in ["500", "-1GB", "0MB", "infGB", "GB", ""] {
            assert!(text.parse::<ByteSize>().is_err(), "{text}");
        }
    }
}
