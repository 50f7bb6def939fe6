//! What an amount costs.

use std::collections::BTreeMap;

use crate::Settings;
use crate::error::{Error, Result};
use crate::model::{StatedUnit, Text, Unit};
use crate::settings::Price;

const HIGHEST_PRICE: f64 = 1e12;
const LONGEST_CURRENCY: usize = 8;

pub struct Tariff {
    prices: BTreeMap<Unit, f64>,
    /// A price that names no unit, where nothing else does either.
    of_a_lone_unit: Option<f64>,
    pub currency: Option<Text>,
}

fn number(price: &Price) -> Result<f64> {
    let number = match price {
        &Price::Number(number) => Some(number),
        Price::Text(text) => text.trim().parse().ok(),
        Price::ByUnit(_) => None,
    };
    let problem = "must be a number such as 0.24, and not negative; the symbol goes into meters.currency";
    number.filter(|it| (0.0..HIGHEST_PRICE).contains(it)).ok_or_else(|| Error::setting("meters.price", problem))
}

impl Tariff {
    pub fn new(common: &Settings) -> Result<Self> {
        let (settings, refusal) = (&common.meters, |problem: String| Error::setting("meters.price", problem));
        let (mut prices, mut of_a_lone_unit) = (BTreeMap::new(), None);
        match &settings.price {
            None => {}
            Some(Price::ByUnit(table)) => {
                for (name, price) in table {
                    let stated: StatedUnit = name.parse().map_err(refusal)?;
                    if stated.is_load {
                        return Err(refusal(format!("{stated} is a rate; give the price of one {}", stated.unit)));
                    }
                    prices.insert(stated.unit, number(price)? / stated.converted(1.0));
                }
            }
            Some(_) if settings.unit.is_some_and(|stated| stated.converted(1.0) > 1.0) => {
                return Err(refusal(
                    "could be for a kWh or for a MWh; set meters.price.kWh or meters.price.MWh in its place".to_owned(),
                ));
            }
            Some(price) => {
                prices.insert(settings.unit.map_or(Unit::Kwh, |stated| stated.unit), number(price)?);
                // One group may have the gas, and another the electricity.
                of_a_lone_unit = Some(number(price)?).filter(|_| settings.unit.is_none() && common.group_by.is_none());
            }
        }
        let currency = settings.currency.as_deref().map(str::trim).filter(|it| !it.is_empty());
        if currency.is_some_and(|it| it.chars().count() > LONGEST_CURRENCY) {
            return Err(Error::setting("meters.currency", "must be a symbol or a code, such as \"€\" or \"CHF\""));
        }
        Ok(Self { prices, of_a_lone_unit, currency: currency.map(Text::from) })
    }

    /// `is_alone` says that the group has no other unit.
    pub fn price(&self, unit: Unit, is_alone: bool) -> Option<f64> {
        self.prices.get(&unit).copied().or(self.of_a_lone_unit.filter(|_| is_alone))
    }
}
