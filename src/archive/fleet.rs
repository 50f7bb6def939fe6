//! The meters of a period: their lasting changes, their segments and their prices.

use fitstream_core::kinds::meters::OpeningHours;
use fitstream_core::model::wording::money;
use fitstream_core::model::{Period, SegmentId, Span, Text, Time, Unit};
use fitstream_core::tables::{ChangeRow, MeterRow};
use fitstream_io::error::Result;
use itertools::Itertools;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Archive, Scope};

/// One supplier's file may be a month behind another's.
const LATELY: Span = Span::from_micros(35 * Span::DAY.micros());

#[derive(Default)]
pub struct Fleet {
    /// As they now stand, by group and name.
    pub meters: Vec<MeterRow>,
    /// Those that lasted into the period, in the order in which to see to them.
    pub changes: Vec<ChangeRow>,
    /// The day after the period, if that has an end.
    until: Option<Date>,
    start: Option<Time>,
}

#[derive(Serialize)]
pub struct Segment<'a> {
    pub group_key: &'a Text,
    pub segment_id: SegmentId,
    pub label: &'a str,
    /// Largest first.
    pub meters: Vec<&'a Text>,
    /// The mean load of each hour, over each meter's mean.
    pub weekday: &'a [f64],
    pub weekend: &'a [f64],
}

/// The column of `meters` to sort by. Names rise, and figures fall.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MeterOrder {
    Entity,
    SegmentLabel,
    TotalPerWeek,
    #[default]
    OutOfHoursPerWeek,
    CostPerWeek,
    BaseLoad,
    PeakLoad,
}

impl MeterOrder {
    /// Meters without the figure come last either way. Amounts are compared only within their unit.
    pub fn sort(self, meters: &mut [&MeterRow], reverse: bool) {
        let key = |it: &MeterRow| match self {
            Self::Entity => Some((None, 0.0, it.entity.to_lowercase())),
            Self::SegmentLabel => Some((None, 0.0, it.segment_label.as_ref()?.to_lowercase())),
            Self::CostPerWeek => Some((None, -it.cost_per_week?, String::new())),
            Self::TotalPerWeek => Some((Some(it.unit), -it.total_per_week?, String::new())),
            Self::OutOfHoursPerWeek => Some((Some(it.unit), -it.out_of_hours_per_week?, String::new())),
            Self::BaseLoad => Some((Some(it.unit), -it.base_load?, String::new())),
            Self::PeakLoad => Some((Some(it.unit), -it.peak_load?, String::new())),
        };
        let mut keyed = meters.iter().map(|&meter| (key(meter), meter)).collect_vec();
        keyed.sort_by(|(a, _), (b, _)| {
            let Some((a, b)) = a.as_ref().zip(b.as_ref()) else { return a.is_none().cmp(&b.is_none()) };
            let order = a.1.total_cmp(&b.1).then_with(|| a.2.cmp(&b.2));
            a.0.cmp(&b.0).then(if reverse { order.reverse() } else { order })
        });
        meters.iter_mut().zip(keyed).for_each(|(place, (_, meter))| *place = meter);
    }
}

impl Fleet {
    pub fn read(archive: &Archive, scope: &Scope) -> Result<Self> {
        let [from, until] = [scope.from, scope.to].map(|time| time.map(|time| time.date(&archive.zone)));
        let (mut fleet, since) = (
            Self { until, start: scope.from, ..Self::default() },
            Period { last: Period::ALWAYS.last, ..scope.ends() },
        );
        if !archive.has_history {
            return Ok(fleet);
        }
        archive
            .each(since, |meter: MeterRow| fleet.meters.extend(scope.has_group(&meter.group_key).then_some(meter)))?;
        archive.each(since, |change: ChangeRow| {
            let is_in = until.is_none_or(|until| change.since < until)
                && change.ended.is_none_or(|end| Some(end) > from.max(Some(change.since)));
            fleet.changes.extend((is_in && scope.has_group(&change.group_key)).then_some(change));
        })?;
        fleet.meters.sort_by(|a, b| (&a.group_key, &a.entity).cmp(&(&b.group_key, &b.entity)));
        // Only money can be compared across units.
        let are_priced = fleet.changes.iter().all(|it| it.cost_per_week.is_some_and(|cost| cost != 0.0));
        let worth = |it: &ChangeRow| it.cost_per_week.filter(|_| are_priced).unwrap_or(it.amount_per_week).abs();
        let class = |it: &ChangeRow| {
            (!lasts(it, until), it.entity.is_none(), it.amount_per_week < 0.0, Some(it.unit).filter(|_| !are_priced))
        };
        fleet.changes.sort_by(|a, b| {
            let by_name =
                || (&a.group_key, &a.entity, a.since, a.kind).cmp(&(&b.group_key, &b.entity, b.since, b.kind));
            class(a).cmp(&class(b)).then(worth(b).total_cmp(&worth(a))).then_with(by_name)
        });
        Ok(fleet)
    }

    /// The meters' rises that still lasted at the period's end, the largest first.
    pub fn to_mend(&self) -> impl Iterator<Item = &ChangeRow> + Clone {
        self.changes.iter().filter(|it| self.lasts(it) && it.entity.is_some() && it.amount_per_week > 0.0)
    }

    /// At the period's end.
    pub fn lasts(&self, change: &ChangeRow) -> bool {
        lasts(change, self.until)
    }

    /// Whether a report on the time before the period could not have had it.
    pub fn is_new(&self, change: &ChangeRow) -> bool {
        self.start.is_some_and(|start| change.first_window > start)
    }

    /// Oldest first.
    pub fn moves(&self) -> Vec<&ChangeRow> {
        self.changes.iter().filter(|it| it.entity.is_none()).sorted_by_key(|it| it.since).collect()
    }

    fn newest(&self, is_wanted: impl Fn(&MeterRow) -> bool) -> Option<&MeterRow> {
        self.meters.iter().filter(|meter| is_wanted(meter)).max_by_key(|meter| meter.last_window)
    }

    pub fn prices(&self, unit: Unit) -> Prices<'_> {
        let latest = self.newest(|meter| meter.unit == unit);
        Prices { price: latest.and_then(|it| it.price), currency: latest.and_then(|it| it.currency.as_deref()) }
    }

    /// As the setting has them, and as they are understood.
    pub fn opening_hours(&self) -> Option<(&str, OpeningHours)> {
        let text = &self.newest(|_| true)?.open;
        Some((text, OpeningHours::new(text).ok()?))
    }

    /// Of the meters that their group has lately heard from. Largest first.
    pub fn segments(&self) -> Vec<Segment<'_>> {
        let mut segments = Vec::new();
        for group in self.meters.chunk_by(|a, b| a.group_key == b.group_key) {
            let last = group.iter().map(|meter| meter.last_window).max();
            let lately = group.iter().filter(|meter| Some(meter.last_window + LATELY) >= last);
            for (segment_id, mut meters) in lately.filter_map(|meter| Some((meter.segment_id?, meter))).into_group_map()
            {
                meters.sort_by(|a, b| b.total_per_week.unwrap_or(0.0).total_cmp(&a.total_per_week.unwrap_or(0.0)));
                segments.extend(meters.iter().find(|meter| Some(meter.last_window) == last).map(|it| Segment {
                    group_key: &it.group_key,
                    segment_id,
                    label: it.segment_label.as_deref().unwrap_or_default(),
                    meters: meters.iter().map(|meter| &meter.entity).collect(),
                    weekday: it.segment_weekday.as_deref().unwrap_or_default(),
                    weekend: it.segment_weekend.as_deref().unwrap_or_default(),
                }));
            }
        }
        segments.sort_by_key(|it| (std::cmp::Reverse(it.meters.len()), it.group_key, it.segment_id));
        segments
    }
}

fn lasts(change: &ChangeRow, until: Option<Date>) -> bool {
    change.ended.is_none_or(|ended| until.is_some_and(|until| ended >= until))
}

/// Of one unit, as the last run had it.
#[derive(Clone, Copy, Serialize)]
pub struct Prices<'a> {
    pub price: Option<f64>,
    pub currency: Option<&'a str>,
}

impl Prices<'_> {
    pub fn cost(self, amount: f64) -> Option<String> {
        Some(money(amount * self.price?, self.currency))
    }

    /// ` (£125)`, or nothing.
    pub fn beside(self, amount: f64) -> String {
        self.cost(amount).map(|cost| format!(" ({cost})")).unwrap_or_default()
    }
}
