//! The words by which the name of a column says what its numbers are.

pub const IMPORTS: &[&str] =
    &["import", "imported", "imports", "delivered", "offtake", "bezug", "afname", "prelievo", "soutirage"];
#[rustfmt::skip]
pub const EXPORTS: &[&str] = &[
    "export", "exported", "exports", "injection", "feedin", "surplus", "received", "returned", "einspeisung", "injectie",
    "teruglevering", "immissione", "vertida",
];
#[rustfmt::skip]
pub const TARIFFS: &[&str] = &[
    "t1", "t2", "t3", "t4", "tariff", "tarif", "tarief", "rate", "day", "night", "peak", "offpeak", "off", "shoulder", "mid",
    "ht", "nt", "hp", "hc", "f1", "f2", "f3", "normaal", "dal",
];
/// They say what is measured, and not where.
#[rustfmt::skip]
pub const MEASURES: &[&str] = &[
    "consumption", "consumed", "usage", "use", "energy", "power", "reading", "read", "value", "active", "load",
    "demand", "volume", "in", "grid", "generation", "interval", "register", "verbrauch", "zählerstand", "verbruik", "consumo", "consommation",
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
pub const QUANTITIES: &[&str] = &[
    "unnamed", "serial", "weekday", "duration", "status", "quality", "flag", "temperature", "humidity", "voltage",
    "frequency", "intensity", "reactive", "co2", "latitude", "longitude", "dst", "holiday",
];
/// Nor is one under these, unless they only begin a name such as `Cost Centre`.
#[rustfmt::skip]
pub const COUNTS: &[&str] = &[
    "id", "no", "nr", "number", "code", "index", "account", "year", "month", "week", "hour", "minute", "period",
    "interval", "temp", "current", "cost", "costs", "price", "tax", "lat", "lon", "pf",
];
pub const CURRENCIES: &[&str] = &["usd", "eur", "gbp", "jpy", "chf", "cad", "aud", "inr", "cny", "price"];
