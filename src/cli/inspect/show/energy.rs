//! The tables of meters: what they used and wasted, what has changed, and their segments.

use fitstream_core::model::wording::{counted, figure, grouped, money, percent};
use fitstream_core::model::{Text, Unit};
use fitstream_core::tables::ChangeRow;
use itertools::Itertools;

use super::rest;
use crate::archive::{Fleet, Prices, UnitUsage, Usage, Use};
use crate::cli::terminal::{TEXT_WIDTH, clipped, inert, sparkline, table};

/// A longer period is listed by its meters alone.
const MOST_DAYS_LISTED: usize = 62;

/// With a tenth, which a home's day needs.
pub fn amount(value: f64) -> String {
    let tenths = (10.0 * value.abs()).round() as i64;
    format!("{}{}.{}", if value <= -0.05 { "-" } else { "" }, grouped(tenths / 10), tenths % 10)
}

/// Such as `69.3 kWh imported and 98.0 exported`.
pub fn used(used: Use, unit: Unit) -> String {
    match used.exports() {
        true => format!("{} {unit} imported and {} exported", amount(used.imported()), amount(used.exported)),
        false => format!("{} {unit} used", amount(used.total)),
    }
}

pub fn heading(usage: &Usage, fleet: &Fleet) -> String {
    let mut lines = Vec::new();
    for (unit, UnitUsage { all, .. }, meters) in usage.units().into_iter().map(|(unit, it)| (unit, it, it.meters())) {
        let base = all.base_share().map(|share| format!(", {} of it base load", percent(share)));
        lines.push(format!("{} by {}{}", used(*all, unit), counted(meters.len(), "meter"), base.unwrap_or_default()));
        if let Some((share, (hours, _))) = all.closed_share(all.out_of_hours).zip(fleet.opening_hours()) {
            let cost = fleet.prices(unit).beside(all.out_of_hours);
            lines.push(format!(
                "{} {unit}{cost} of it outside {hours}, which is {}",
                amount(all.out_of_hours),
                percent(share)
            ));
        }
        lines.extend(meters.filter(|meter| meter.implausible).map(|meter| {
            let (name, (total, date)) = (clipped(&meter.entity, TEXT_WIDTH / 2), meter.largest_day);
            format!(
                "Implausible: {name} read {} {unit} on {date}, over ten times the other meters' most",
                figure(total)
            )
        }));
    }
    let incomplete: i64 = usage.units().iter().map(|(_, it)| it.all.incomplete_days).sum();
    lines.extend(
        (incomplete > 0).then(|| format!("Incomplete: readings are missing from {}", counted(incomplete, "meter-day"))),
    );
    lines.iter().map(|line| inert(line) + "\n").collect()
}

/// Amounts by whatever the cells before them name, under `names`.
pub fn use_table(
    names: &[&str],
    (unit, prices): (Unit, Prices),
    rows: impl Iterator<Item = (Vec<String>, Use)>,
) -> String {
    let row = |(names, used): (Vec<String>, Use)| {
        let some = |days: i64| if days > 0 { grouped(days) } else { String::new() };
        let timed = |cell: Option<String>| cell.filter(|_| used.closed_share(0.0).is_some()).unwrap_or_default();
        let cells = [
            amount(used.total),
            if used.exported > 0.0 { amount(used.exported) } else { String::new() },
            used.base_share().map(percent).unwrap_or_default(),
            timed(Some(amount(used.out_of_hours))),
            timed(prices.cost(used.out_of_hours)),
            timed(Some(amount(used.avoidable))),
            some(used.unusual_days),
            some(used.incomplete_days),
        ];
        names.into_iter().chain(cells).collect()
    };
    let figures = [
        &format!(">{unit}"),
        ">exported",
        ">base",
        ">out of hours",
        ">its cost",
        ">avoidable",
        ">unusual",
        ">incomplete",
    ];
    table(&[names, &figures].concat(), rows.map(row))
}

pub fn tables(usage: &Usage, fleet: &Fleet, top: usize) -> Vec<String> {
    let mut tables = vec![changes(&fleet.changes, top)];
    for (unit, own) in usage.units() {
        let (priced, meters) = ((unit, fleet.prices(unit)), own.ranked(|used| used.avoidable));
        let days = own.days.iter().filter(|_| own.days.len() <= MOST_DAYS_LISTED);
        let listed = meters
            .iter()
            .take(top)
            .map(|it| (vec![group(&it.group_key), clipped(&it.entity, TEXT_WIDTH / 2)], it.used));
        tables.push(use_table(
            &["day"],
            priced,
            days.map(|(date, used)| (vec![date.strftime("%a %Y-%m-%d").to_string()], *used)),
        ));
        tables.push(use_table(&["group", "meter"], priced, listed) + &rest(meters.len(), top, "more meter"));
    }
    let segments = fleet.segments();
    let rows = segments.iter().take(top).map(|it| {
        let curves = weekday_and_weekend(it.weekday, it.weekend).join(" ");
        vec![it.segment_id.to_string(), grouped(it.meters.len()), group(it.group_key), curves, it.label.to_string()]
    });
    tables.push(
        table(&[">segment", ">meters", "group", "weekday, weekend", "label"], rows)
            + &rest(segments.len(), top, "smaller segment"),
    );
    tables
}

/// Two lines of bars on one scale.
pub fn weekday_and_weekend(weekday: &[f64], weekend: &[f64]) -> [String; 2] {
    let (low, high) = weekday.iter().chain(weekend).fold((0.0, 0.0), |(low, high), it| (it.min(low), it.max(high)));
    let shares =
        |loads: &[f64]| loads.iter().map(|load| (load - low) / (high - low).max(f64::MIN_POSITIVE)).collect_vec();
    [weekday, weekend].map(|loads| sparkline(&shares(loads), true))
}

fn group(key: &Text) -> String {
    clipped(key, TEXT_WIDTH / 5)
}

/// The first `top`, and every move of a fleet.
pub fn changes(changes: &[ChangeRow], top: usize) -> String {
    let (moves, own): (Vec<_>, Vec<_>) = changes.iter().partition(|change| change.entity.is_none());
    let rows = own.iter().take(top).chain(&moves).map(|it| {
        let sign = if it.amount_per_week > 0.0 { "+" } else { "-" };
        vec![
            group(&it.group_key),
            clipped(it.subject(), TEXT_WIDTH / 3),
            it.since.to_string(),
            it.ended.iter().join(""),
            format!("{sign}{} {}", figure(it.amount_per_week.abs()), it.unit),
            it.cost_per_week.map(|cost| format!("{sign}{}", money(cost, it.currency.as_deref()))).unwrap_or_default(),
            it.what(),
        ]
    });
    table(&["group", "meter", "since", "ended", ">a week", ">cost", "lasting change"], rows)
        + &rest(own.len(), top, "more change")
}
