//! After each window: the meters' changes and segments, as rows of `meters`, `changes` and `alerts`.

use itertools::Itertools;
use rayon::prelude::*;

use super::changes::Change;
use super::conduct::{Conduct, DAYS_COMPARED};
use super::history::History;
use super::segments::{Segment, Week};
use super::slots::DayNumber;
use super::watched::{Days, WatchedFleet, WatchedMeter};
use super::{METERS_FOR_A_TASK, MeterCarry, Meters, days_of};
use crate::kinds::Energy;
use crate::model::{RowKey, Text, Time, Unit};
use crate::tables::{AlertKind, AlertRow, ChangeRow, MeterRow, Snapshot};
use crate::window::Window;

/// What comes from a meter's memory has only single precision.
fn rounded(value: f32) -> f64 {
    Energy::in_steps(value.into(), if value.abs() < 1.0 { 1e5 } else { 1e3 })
}

fn cost(amount: f64, price: f64) -> f64 {
    (100.0 * amount * price).round() / 100.0 + 0.0
}

/// One group at the end of one window.
struct Review<'a> {
    kind: &'a Meters,
    group: &'a Text,
    end: Time,
    /// The day after the window's last.
    tomorrow: DayNumber,
    has_one_unit: bool,
}

impl Meters {
    pub(super) fn review_meters(&self, group: &Text, carry: &mut MeterCarry, window: Window, snapshot: &mut Snapshot) {
        let (MeterCarry { histories, fleets, segments, .. }, days, opening) =
            (carry, days_of(window, &self.zone), &self.opening);
        let meters = histories.iter_mut().map(|(name, history)| (name, &mut **history));
        let mut meters = meters.filter(|(_, history)| history.last_day >= Some(days.start)).collect_vec();
        let review = Review { kind: self, group, end: window.end, tomorrow: days.end, has_one_unit: fleets.len() == 1 };

        meters.par_iter_mut().with_min_len(METERS_FOR_A_TASK).for_each(|(_, history)| {
            let History { recent, watch, unit, exports, .. } = &mut **history;
            let own = Days { all: recent, opening };
            if let Some(fleet) = fleets.get(unit) {
                watch.look(
                    &WatchedMeter { days: own, fleet, exports: *exports },
                    own.whole(days.clone()).map(|(it, _)| it.day),
                );
            }
        });
        for (&unit, fleet) in fleets {
            let own = meters.iter().filter(|it| it.1.unit == unit).map(|it| Days { all: &it.1.recent, opening });
            let mut watch = std::mem::take(&mut fleet.watch);
            let watched = WatchedFleet { fleet, meters: &own.collect_vec(), opening };
            watch.look(&watched, fleet.within(days.clone()).iter().map(|it| it.0));
            watch.changes.iter_mut().for_each(|change| review.list(change, None, unit, snapshot));
            fleet.watch = watch;
        }
        for (name, History { watch, unit, .. }) in meters.iter_mut().map(|(name, history)| (*name, &mut **history)) {
            watch.changes.iter_mut().for_each(|change| review.list(change, Some(name), *unit, snapshot));
        }

        let weeks = meters.iter().enumerate().filter_map(|(at, it)| Some((at, Week::of(&it.1.profile)?)));
        let (places, weeks): (Vec<_>, Vec<_>) = weeks.unzip();
        let mut segment_of = vec![None; meters.len()];
        for (at, segment) in places.into_iter().zip(segments.update(&weeks, self.settings.segments, days.end - 1)) {
            segment_of[at] = Some(segment);
        }
        let rows = meters.par_iter().zip(segment_of).with_min_len(4 * METERS_FOR_A_TASK);
        snapshot.meters.par_extend(rows.map(|((name, history), segment)| review.meter(name, history, segment)));
    }
}

impl Review<'_> {
    fn meter(&self, name: &Text, history: &History, segment: Option<Segment>) -> MeterRow {
        // A meter's readings may run weeks behind those of the others.
        let (own, end) = (
            Days { all: &history.recent, opening: &self.kind.opening },
            history.last_day.map_or(self.tomorrow, |it| it + 1),
        );
        let weeks = end - DAYS_COMPARED..end;
        let unit = history.unit;
        let whole = own.whole(weeks.clone()).filter(|_| history.tells_the_time);
        let base_load = whole.clone().last().map(|(it, _)| rounded(it.base));
        let peak_load = whole.map(|(_, shape)| shape.peak).reduce(f32::max).map(rounded);
        let per_week = |amount: fn(&Conduct) -> f32| own.per_week(weeks.clone(), amount).map(rounded);
        let out_of_hours_per_week = per_week(|it| it.out_of_hours).filter(|_| history.tells_the_time);
        let price = self.kind.tariff.price(unit, self.has_one_unit);
        MeterRow {
            group_key: self.group.clone(),
            entity: name.clone(),
            unit,
            last_window: self.end,
            segment_id: segment.as_ref().map(|it| it.id),
            segment_label: segment.as_ref().map(|it| it.label.clone()),
            base_kw: base_load.and_then(|load| unit.if_kwh(load)),
            peak_kw: peak_load.and_then(|load| unit.if_kwh(load)),
            base_load,
            peak_load,
            total_per_week: per_week(|it| it.amount),
            out_of_hours_per_week,
            cost_per_week: out_of_hours_per_week.zip(price).map(|(amount, price)| cost(amount, price)),
            price,
            currency: price.and(self.kind.tariff.currency.clone()),
            open: self.kind.settings.open.trim().into(),
            segment_weekday: segment.as_ref().map(|it| it.weekday.clone()),
            segment_weekend: segment.map(|it| it.weekend),
        }
    }

    fn list(&self, change: &mut Change, meter: Option<&Text>, unit: Unit, snapshot: &mut Snapshot) {
        let (price, amount_per_week) =
            (self.kind.tariff.price(unit, self.has_one_unit), rounded(change.figures.amount_per_week));
        let row = ChangeRow {
            group_key: self.group.clone(),
            entity: meter.cloned(),
            since: change.since.date(),
            kind: change.kind,
            unit,
            before: rounded(change.figures.before),
            after: rounded(change.figures.after),
            amount_per_week,
            cost_per_week: price.map(|price| cost(amount_per_week, price)),
            currency: price.and(self.kind.tariff.currency.clone()),
            ended: change.ended.map(DayNumber::date),
            first_window: change.announced.unwrap_or(self.end),
            last_window: self.end,
        };
        if change.announced.replace(row.first_window).is_none() {
            snapshot.alerts.push(self.alert(&row, self.tomorrow - change.since));
        }
        snapshot.changes.push(row);
    }

    fn alert(&self, change: &ChangeRow, days: i32) -> AlertRow {
        let ChangeRow { group_key, entity, since, kind, unit, .. } = change;
        // The id goes into a file's name, which no erasure reaches.
        let key = RowKey::of(&format!("{group_key}\0{}\0{since} {kind} {unit}", entity.as_deref().unwrap_or_default()));
        AlertRow {
            alert_id: format!("{}-{key}", self.end.timestamp().strftime("%Y%m%dT%H%M%SZ")).into(),
            window_end: self.end,
            group_key: group_key.clone(),
            kind: AlertKind::Change,
            story_id: None,
            cluster_id: None,
            entity: entity.clone(),
            started_at: Some(Time::start_of(*since, &self.kind.zone)),
            summary: format!("{}: {}, since {since}. That is {}.", change.subject(), change.what(), change.worth())
                .into(),
            label: change.subject().into(),
            row_count: days.into(),
            burst: None,
            features: [kind.as_str().into()].into(),
            headline_id: None,
        }
    }
}
