//! `fitstream show --meter`: one meter in full.

use fitstream_core::model::wording::{counted, figure, grouped, percent};
use itertools::Itertools;
use jiff::tz::TimeZone;

use super::energy::{self, amount};
use super::rest;
use crate::archive::{Meter, Use};
use crate::cli::terminal::{TEXT_WIDTH, clipped, facts, table, with_tables};

const UNUSUAL_DAYS_SHOWN: usize = 5;

pub fn render(meter: &Meter, zone: &TimeZone, top: usize) -> String {
    let &Meter { unit, used, ref days, ref fleet, .. } = meter;
    let (prices, load) = (fleet.prices(unit), |load: f64| format!("{} {}", figure(load), unit.of_load()));
    let whole = if used.exports() { "its import" } else { "its use" };
    let part = |part: f64, share: Option<f64>| {
        Some(format!("{} {unit}{}, {} of {whole}", amount(part), prices.beside(part), percent(share?)))
    };
    let closed = part(used.out_of_hours, used.closed_share(used.out_of_hours)).zip(fleet.opening_hours()).map(
        |(part, (hours, _))| format!("{part}, outside {hours}; {} {unit} of that is avoidable", amount(used.avoidable)),
    );
    let bases = meter.base_loads();
    let base_over_time = bases.first().zip(bases.last()).map(|(first, last)| {
        let [bars, _] = energy::weekday_and_weekend(&bases.iter().map(|it| it.1).collect_vec(), &[]);
        format!("{} {bars} {}", load(first.1), load(last.1))
    });
    let [weekday, weekend] = energy::weekday_and_weekend(&meter.curve(false), &meter.curve(true))
        .map(|bars| if bars.is_empty() { bars } else { format!("00:00 {bars} 24:00") });
    let segment =
        fleet.meters.first().and_then(|it| Some(format!("{}: {}", it.segment_id?, it.segment_label.as_ref()?)));
    let text = facts([
        ("Meter", meter.name.to_string()),
        ("Group", meter.group.to_string()),
        ("Days", format!("{}, {} to {}", grouped(days.len()), days[0].0, days[days.len() - 1].0)),
        (
            "Left out",
            Some(meter.days_left_out)
                .filter(|&days| days > 0)
                .map(|days| format!("{} in another unit", counted(days, "day")))
                .unwrap_or_default(),
        ),
        ("Amount", energy::used(used, unit)),
        ("Base load", part(used.base, used.base_share()).unwrap_or_default()),
        ("Base trend", base_over_time.unwrap_or_default()),
        ("Off hours", closed.unwrap_or_default()),
        (
            "Peak",
            meter.peak(zone).map(|it| format!("{} on {} at {}", load(it.load), it.date, it.time)).unwrap_or_default(),
        ),
        ("Weekdays", weekday),
        ("Weekends", weekend),
        ("Segment", segment.unwrap_or_default()),
    ]);

    let schedules = meter.schedules.iter().take(top).map(|it| {
        vec![
            grouped(it.days),
            grouped(it.weekend_days),
            amount(it.mean_total),
            it.last_day.to_string(),
            clipped(&it.label, TEXT_WIDTH),
        ]
    });
    let schedules = table(&[">days", ">at weekends", &format!(">{unit} a day"), "last on", "schedule"], schedules);
    let unusual = meter.unusual_days();
    let listed = unusual.iter().take(UNUSUAL_DAYS_SHOWN).map(|day| {
        let date = day.local_date.map(|date| date.strftime("%a %Y-%m-%d").to_string());
        [date, day.total.map(amount), day.expected.map(amount)].map(Option::unwrap_or_default).into()
    });
    let more = unusual.len().checked_sub(UNUSUAL_DAYS_SHOWN).filter(|&more| more > 0);
    let more = more.map(|more| format!("  And {}.\n", counted(more, "more unusual day"))).unwrap_or_default();
    let months = days.chunk_by(|a, b| a.0.first_of_month() == b.0.first_of_month());
    let months =
        months.map(|days| (vec![days[0].0.strftime("%Y-%m").to_string()], days.iter().map(|it| Use::of(&it.1)).sum()));
    let tables = [
        energy::changes(&fleet.changes, top),
        schedules + &rest(meter.schedules.len(), top, "rarer schedule"),
        table(&["unusual day", &format!(">{unit}"), ">expected"], listed) + &more,
        energy::use_table(&["month"], (unit, prices), months),
    ];
    with_tables(text, &tables)
}
