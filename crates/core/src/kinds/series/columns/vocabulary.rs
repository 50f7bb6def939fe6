//! The words by which the name of a column says what its numbers are.

pub const IMPORTS: &[&str] = &["import", "imported", "imports", "offtake", "bezug", "afname", "prelievo", "soutirage"];
#[rustfmt::skip]
pub const EXPORTS: &[&str] = &[
    "export", "exported", "exports", "injection", "feedin", "surplus", "returned", "einspeisung", "injectie",
    "teruglevering", "immissione", "vertida",
];
#[rustfmt::skip]
pub const TARIFFS: &[&str] = &[
    "t1", "t2", "t3", "t4", "tariff", "tarif", "tarief", "rate", "day", "night", "peak", "offpeak", "off", "shoulder",
    "ht", "nt", "hp", "hc", "f1", "f2", "f3", "normaal", "dal",
];
/// They say what is measured, and not where.
#[rustfmt::skip]
pub const MEASURES: &[&str] = &[
    "consumption", "consumed", "usage", "use", "energy", "power", "reading", "read", "value", "active", "load",
    "demand", "volume", "in", "grid", "register", "verbrauch", "zählerstand", "verbruik", "consumo", "consommation",
];
/// Beside one of these, the other columns are more likely views of one thing than several things.
#[rustfmt::skip]
pub const VIEWS: &[&str] = &[
    "min", "max", "minimum", "maximum", "avg", "average", "mean", "forecast", "predicted", "expected", "actual",
    "estimated", "budget", "target", "baseline", "net", "cumulative", "previous", "prev", "delta", "open", "high",
    "low", "close", "adj", "bid", "ask", "vol", "hoch", "tief", "schluss", "vwap", "change",
];
pub const TOTALS: &[&str] = &["total", "sum", "summe", "gesamt", "totaal", "totale"];
/// A number under one of these is no reading and no price.
#[rustfmt::skip]
pub const OTHER_NUMBERS: &[&str] = &[
    "id", "no", "nr", "number", "code", "index", "unnamed", "serial", "year", "month", "week", "weekday", "hour",
    "minute", "period", "duration", "interval", "status", "quality", "flag", "temperature", "temp", "humidity",
    "voltage", "current", "frequency", "cost", "costs", "tax", "co2", "lat", "lon", "latitude", "longitude", "dst",
];
pub const CURRENCIES: &[&str] = &["usd", "eur", "gbp", "jpy", "chf", "cad", "aud", "inr", "cny", "price"];
