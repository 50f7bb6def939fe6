//! What a meter counts in. Amounts of two units are never added.

use std::str::FromStr;

use icu_normalizer::ComposingNormalizerBorrowed;
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::named_enum;

named_enum! {
    /// The unit of a meter's amounts in every table.
    #[derive(Default)]
    pub enum Unit {
        #[default]
        Kwh = "kWh",
        CubicMetre = "m³",
        Litre = "L",
        Therm = "therm",
        CubicFoot = "ft³",
        Ccf = "CCF",
        Gallon = "gal",
        Megajoule = "MJ",
        Gigajoule = "GJ",
        Kvarh = "kvarh",
    }
}

impl Unit {
    /// The unit of a load, which is an amount in an hour.
    pub fn of_load(self) -> String {
        if self == Self::Kwh { "kW".to_owned() } else { format!("{self}/h") }
    }

    /// For the columns that are named after kWh or kW.
    pub fn if_kwh(self, value: f64) -> Option<f64> {
        (self == Self::Kwh).then_some(value)
    }
}

/// A unit as an input or a setting states it.
#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display, SerializeDisplay, DeserializeFromStr)]
#[display("{}", spellings[0])]
pub struct StatedUnit {
    /// The usual one first.
    spellings: &'static [&'static str],
    pub unit: Unit,
    /// Whether it is a mean power or flow, and not an amount.
    pub is_load: bool,
    prefix: Prefix,
}

/// Against the unit of the tables.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Prefix {
    Thousandth,
    Same,
    Thousandfold,
}

const fn amount(spellings: &'static [&'static str], unit: Unit, prefix: Prefix) -> StatedUnit {
    StatedUnit { spellings, unit, is_load: false, prefix }
}

const fn load(spellings: &'static [&'static str], unit: Unit, prefix: Prefix) -> StatedUnit {
    StatedUnit { spellings, unit, is_load: true, prefix }
}

const KNOWN: &[StatedUnit] = &[
    StatedUnit::KWH,
    amount(&["Wh", "watthour"], Unit::Kwh, Prefix::Thousandth),
    amount(&["MWh", "megawatthour"], Unit::Kwh, Prefix::Thousandfold),
    load(&["W", "watt"], Unit::Kwh, Prefix::Thousandth),
    StatedUnit::KW,
    load(&["MW", "megawatt"], Unit::Kwh, Prefix::Thousandfold),
    amount(&["m³", "m3", "cubicmetre", "cubicmeter", "cbm"], Unit::CubicMetre, Prefix::Same),
    load(&["m³/h", "m3/h"], Unit::CubicMetre, Prefix::Same),
    amount(&["L", "litre", "liter", "ltr"], Unit::Litre, Prefix::Same),
    load(&["L/h"], Unit::Litre, Prefix::Same),
    amount(&["therm", "thm"], Unit::Therm, Prefix::Same),
    amount(&["ft³", "ft3", "cubicfeet"], Unit::CubicFoot, Prefix::Same),
    amount(&["CCF", "hcf"], Unit::Ccf, Prefix::Same),
    amount(&["gal", "gallon"], Unit::Gallon, Prefix::Same),
    amount(&["MJ"], Unit::Megajoule, Prefix::Same),
    amount(&["GJ"], Unit::Gigajoule, Prefix::Same),
    amount(&["kvarh"], Unit::Kvarh, Prefix::Same),
];

impl StatedUnit {
    pub const KWH: Self = amount(&["kWh", "kilowatthour"], Unit::Kwh, Prefix::Same);
    pub const KW: Self = load(&["kW", "kilowatt"], Unit::Kwh, Prefix::Same);

    /// Letter case and width, spaces, hyphens, dots and a plural's -s do not matter.
    pub fn named(name: &str) -> Option<Self> {
        let name = ComposingNormalizerBorrowed::new_nfkc().normalize(name);
        let letters = || name.bytes().filter(|it| !b" -_^.".contains(it)).map(|it| it.to_ascii_lowercase());
        let is_named = |spelling: &&str| {
            let own = || spelling.bytes().map(|it| it.to_ascii_lowercase());
            letters().eq(own()) || (spelling.len() > 2 && letters().eq(own().chain(*b"s")))
        };
        KNOWN.iter().find(|known| known.spellings.iter().any(is_named)).copied()
    }

    /// The value in [`StatedUnit::unit`], or in that for each hour.
    pub fn converted(self, value: f64) -> f64 {
        match self.prefix {
            Prefix::Thousandth => value / 1000.0,
            Prefix::Same => value,
            Prefix::Thousandfold => value * 1000.0,
        }
    }
}

impl FromStr for StatedUnit {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = || KNOWN.iter().map(|it| it.spellings[0]).collect::<Vec<_>>().join(", ");
        Self::named(name).ok_or_else(|| format!("{name:?} is not one of {}", known()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_known_as_people_spell_them() {
        let read = |name| StatedUnit::named(name).map(|it| (it.unit.as_str(), it.is_load, it.converted(1.0)));
        for name in ["m3", "M³", "m^3", "㎥", "m3.", " Cubic Meters"] {
            assert_eq!(read(name), Some(("m³", false, 1.0)), "{name}");
        }
        assert_eq!(read("Kilowatt-hours"), Some(("kWh", false, 1.0)));
        assert_eq!(read("THERMS"), Some(("therm", false, 1.0)));
        assert_eq!(read("w"), Some(("kWh", true, 0.001)));
        assert_eq!([read("°C"), read("Ws"), read("")], [None; 3]);
    }

    #[test]
    fn each_unit_of_the_tables_can_be_stated_by_its_own_name() {
        assert!(Unit::ALL.iter().all(|&unit| StatedUnit::named(unit.as_str()).unwrap().unit == unit));
    }
}
