//! From a record's numbers to prices. A daily bar belongs to the date that it states, wherever its exchange is.

use foldhash::HashMap;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use super::Prices;
use crate::kinds::series::{self, Attributes, Manner, Moment, Naming, Reading, SeriesOf};
use crate::kinds::{Event, Events};
use crate::model::{Names, Reject, Text, Time, Value, words};
use crate::record::spelling::read_offset;
use crate::record::{Presence, Record, Stamp};

pub const USUAL_IDS: &[&str] =
    &["ticker", "symbol", "sym", "stock", "instrument", "isin", "asset", "pair", "code", "name", "id"];
pub const USUAL_VALUES: &[&str] =
    &["price", "value", "adj_close", "adjusted_close", "close", "close_last", "closing_price", "last", "open"];
pub const NAMING: Naming = Naming { entities: USUAL_IDS, values: USUAL_VALUES, series: SeriesOf::Ticker };
static VALUES: Names = Names::new(USUAL_VALUES);
/// So many steps from one date to another, and none within a date, show that a file has daily bars.
const DAILY_STEPS_HEARD: usize = 1_000;

pub fn presence(fields: &Value) -> Presence {
    series::presence(fields, &VALUES, |name| words(name).iter().any(|word| word.lower == "price"))
}

#[derive(Default)]
pub struct Scratch {
    pub shared: series::Scratch,
    /// The file that was last asked whether its bars are daily, and its answer.
    asked: Option<(Text, bool)>,
}

impl Prices {
    pub fn read(&self, record: &Record, scratch: &mut Scratch, events: &mut Events<Reading>) -> Result<(), Reject> {
        let (Scratch { shared, asked }, mut stated) = (scratch, None);
        self.columns.plan(record, shared);
        self.columns.read((record, Manner::default()), shared, events, |number| {
            let time = match number.moment {
                Moment::At(Stamp::Instant(time), _) if self.has_daily_steps => {
                    let date = *stated.get_or_insert_with(|| self.date_of_a_bar(record, time, asked));
                    date.map_or(time, |date| Time::start_of(date, &self.zone))
                }
                Moment::At(stamp, _) => stamp.resolve(&self.zone),
                Moment::In(date, slot) => {
                    let start =
                        DateTime::from(date).saturating_add(jiff::SignedDuration::from_mins(slot.minutes.start));
                    Stamp::Local(start).resolve(&self.zone)
                }
            };
            let body = Reading { value: number.value, attributes: Attributes::of(number.source) };
            Ok(Some(Event { time, group: self.columns.fields.group(record), body }))
        })
    }

    /// The date and time that a record states with an offset.
    fn stated(&self, record: &Record, time: Option<Time>) -> Option<DateTime> {
        let written = self.columns.fields.written_time(record).ok()??;
        let offset = read_offset(written.clock.unwrap_or(&written.date).as_str()?)?;
        let time = time.or_else(|| Some(written.read(record).ok()?.resolve(&TimeZone::UTC)))?;
        Some(offset.to_datetime(time.timestamp()))
    }

    /// The date of a daily bar, if `timezone` would put its time on another.
    fn date_of_a_bar(&self, record: &Record, time: Time, asked: &mut Option<(Text, bool)>) -> Option<Date> {
        let stated = self.stated(record, Some(time)).filter(|stated| stated.date() != time.date(&self.zone))?;
        let is_daily = self.is_daily(record, asked).unwrap_or(stated.time() == jiff::civil::Time::MIN);
        is_daily.then(|| stated.date())
    }

    /// `None` for a record that comes by itself.
    fn is_daily(&self, record: &Record, asked: &mut Option<(Text, bool)>) -> Option<bool> {
        let Some(origin) = record.origin else { return record.settled().is_daily };
        if asked.as_ref().is_none_or(|(file, _)| file != origin.file) {
            let (mut latest, mut days, mut is_daily) = (HashMap::<String, DateTime>::default(), 0, true);
            self.columns.look(record, |other| {
                let ticker = self.columns.entity_of(other);
                if let Some((now, before)) =
                    self.stated(other, None).and_then(|now| Some((now, latest.insert(ticker, now)?)))
                {
                    is_daily &= now == before || now.date() != before.date();
                    days += usize::from(now.date() != before.date());
                }
                is_daily && days < DAILY_STEPS_HEARD
            });
            let are_midnights = || latest.values().all(|stated| stated.time() == jiff::civil::Time::MIN);
            *asked = Some((origin.file.into(), is_daily && (days > 0 || are_midnights())));
        }
        asked.as_ref().map(|&(_, is_daily)| is_daily)
    }

    /// What a message that is sent on must know, if its date depends on it.
    pub fn whether_daily(&self, record: &Record, scratch: &mut Scratch) -> Option<bool> {
        let time = self.columns.fields.time(record).ok()?;
        self.stated(record, Some(time)).filter(|stated| stated.date() != time.date(&self.zone))?;
        self.is_daily(record, &mut scratch.asked)
    }
}
