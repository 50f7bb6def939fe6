//! Choosing a window by its time, and writing times in the output's own zone.

use fitstream_core::model::{Span, Time, zone_name};
use fitstream_core::record::Stamp;
use fitstream_core::tables::WindowRow;
use fitstream_io::error::{Error, Result};
use fitstream_io::tables::{Catalogue, WindowFiles};
use jiff::tz::TimeZone;

#[derive(clap::Args)]
pub struct WindowArg {
    /// The first window that ends at or after this time, such as "2024-06-01 18:30" in the output's time zone
    #[arg(long, value_name = "TIME")]
    window: Option<Stamp>,
}

impl WindowArg {
    pub fn time(&self, zone: &TimeZone) -> Option<Time> {
        self.window.map(|stamp| stamp.resolve(zone))
    }

    /// The windows to look in, oldest first: the chosen one, or else all.
    pub fn candidates<'a>(&self, catalogue: &'a Catalogue) -> Result<&'a [WindowFiles]> {
        let windows = catalogue.windows();
        let Some(stamp) = self.window else { return Ok(windows) };
        let zone = catalogue.zone()?;
        let time = stamp.resolve(&zone);
        let at = windows.partition_point(|window| window.end < time);
        let starts_in_time = |window| Ok(catalogue.read::<WindowRow>(window)?.iter().any(|it| it.window_start <= time));
        if windows.get(at).map_or(Ok::<_, Error>(false), starts_in_time)? {
            return Ok(&windows[at..=at]);
        }
        let [time, from, to] = [time, windows[0].end, catalogue.latest().end].map(|time| local(time, &zone));
        Err(Error::Usage(format!("--window: no window holds {time}; the first ends at {from} and the last at {to}")))
    }

    /// The chosen window, or else the latest.
    pub fn choose<'a>(&self, catalogue: &'a Catalogue) -> Result<&'a WindowFiles> {
        self.candidates(catalogue).map(|windows| &windows[windows.len() - 1])
    }
}

pub fn local(time: Time, zone: &TimeZone) -> String {
    let time = time.zoned(zone);
    time.strftime(if time.second() == 0 { "%Y-%m-%d %H:%M" } else { "%Y-%m-%d %H:%M:%S" }).to_string()
}

/// Such as `2024-06-01 18:00 to 18:30 UTC`.
pub fn period(start: Time, end: Time, zone: &TimeZone) -> String {
    if start == Time::EPOCH && end - start <= Span::MICROSECOND {
        return "the whole input".to_owned();
    }
    let (from, to) = (local(start, zone), local(end, zone));
    let same_day = to.split_once(' ').filter(|(date, _)| from.starts_with(date));
    format!("{from} to {} {}", same_day.map_or(&*to, |(_, clock)| clock), zone_name(zone))
}

pub fn period_of(window: &WindowRow) -> String {
    period(window.window_start, window.window_end, &window.zone())
}
