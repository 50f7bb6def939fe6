//! Choosing a window or a period by its times, and writing times in the output's own zone.

use fitstream_core::model::{KindName, Span, Time, zone_name};
use fitstream_core::record::Stamp;
use fitstream_core::tables::WindowRow;
use fitstream_io::error::{Error, Result};
use jiff::tz::TimeZone;

use crate::archive::{Archive, Scope};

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

    pub fn is_given(&self) -> bool {
        self.window.is_some()
    }

    /// The end of the chosen window, or else of the latest.
    pub fn choose(&self, archive: &Archive) -> Result<Time> {
        let ends = archive.ends()?;
        let Some(time) = self.time(&archive.zone) else { return Ok(ends[ends.len() - 1]) };
        if let Some(&end) = ends.get(ends.partition_point(|&end| end < time))
            && archive.windows(end)?.iter().any(|window| window.window_start <= time)
        {
            return Ok(end);
        }
        let [time, from, to] = [time, ends[0], ends[ends.len() - 1]].map(|time| local(time, &archive.zone));
        Err(Error::Usage(format!("--window: no window holds {time}; the first ends at {from} and the last at {to}")))
    }
}

#[derive(clap::Args)]
pub struct ScopeArgs {
    /// From this time on, such as "2024-06-01 18:30" in the output's time zone
    #[arg(long, value_name = "TIME")]
    from: Option<Stamp>,
    /// Up to this time, which is left out; a date is the midnight that starts it
    #[arg(long, value_name = "TIME")]
    to: Option<Stamp>,
    /// Only this value of `group_by`
    #[arg(long, value_name = "KEY")]
    pub group: Option<String>,
}

impl ScopeArgs {
    pub fn has_a_period(&self) -> bool {
        self.from.or(self.to).is_some()
    }

    pub fn resolve(&self, archive: &Archive) -> Result<Scope> {
        let [from, to] = [self.from, self.to].map(|stamp| stamp.map(|stamp| stamp.resolve(&archive.zone)));
        let scope = Scope { from, to, group: self.group.clone() };
        if scope.is_backwards() {
            return Err(Error::Usage("--to must be after --from; a date is the midnight that starts it".to_owned()));
        }
        Ok(scope)
    }

    /// The same for rows, of which a meter's are whole days.
    pub fn of_rows(&self, archive: &Archive) -> Result<Scope> {
        if self.has_a_period() && archive.kind() == KindName::Prices {
            let problem = "--from and --to: history has each ticker only as it stands now; `show` takes a period";
            return Err(Error::Usage(problem.to_owned()));
        }
        self.resolve(archive).map(|scope| scope.for_kind(archive.kind(), &archive.zone))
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
