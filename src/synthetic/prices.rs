//! Synthetic prices: random walks that share a market and a sector, and a ticker that lists late.

use std::time::Duration;

use jiff::civil::{Weekday, date};

use super::{Message, Ongoing, Synthetic, days_since};

const SETTINGS: &str = "kind = \"prices\"\n[window]\nsize = \"140d\"\n";
const TRADING_DAYS: usize = 180;
const SECTORS: [&str; 6] = ["BANK", "CHIP", "DRUG", "FOOD", "MINE", "RAIL"];
const TICKERS_IN_A_SECTOR: usize = 8;
/// The last ticker has no price before this day.
const LISTING_DAY: usize = 150;

fn days() -> impl Iterator<Item = Vec<Message>> {
    let mut random = fastrand::Rng::with_seed(11);
    let names =
        SECTORS.iter().flat_map(|sector| (1..=TICKERS_IN_A_SECTOR).map(move |number| format!("{sector}{number}")));
    let mut tickers: Vec<_> = names.map(|name| (name, 20.0 + 180.0 * random.f64())).collect();
    let last = tickers.len() - 1;
    let mut shock = move |size: f64| size * ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0);
    let dates = days_since(date(2023, 1, 2));
    let weekdays = dates.filter(|date| !matches!(date.weekday(), Weekday::Saturday | Weekday::Sunday));
    weekdays.enumerate().map(move |(day, date)| {
        let mut messages = Vec::new();
        let (market, sectors) = (shock(0.006), SECTORS.map(|_| shock(0.011)));
        for (at, (ticker, price)) in tickers.iter_mut().enumerate().filter(|(at, _)| *at < last || day >= LISTING_DAY) {
            *price *= 1.0 + market + sectors[at / TICKERS_IN_A_SECTOR] + shock(0.008);
            let value = format!(r#"{{"ticker":"{ticker}","date":"{date}","price":{price:.2}}}"#);
            messages.push(Message { key: ticker.clone(), value });
        }
        messages
    })
}

pub fn ongoing() -> Ongoing {
    let about = "Daily prices of 48 tickers in six sectors, a day every two seconds.";
    Ongoing::after(TRADING_DAYS, days(), Duration::from_secs(2), (about, SETTINGS))
}

pub fn stream() -> Synthetic {
    Synthetic {
        about: "Eight months of synthetic daily prices of 48 tickers in six sectors. RAIL8 lists too late to be clustered.",
        settings: SETTINGS,
        messages: days().take(TRADING_DAYS).flatten().collect(),
    }
}
