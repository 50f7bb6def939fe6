//! The tables of meters and of their lasting changes. `docs/reference/history.md` says what each column means.

use jiff::civil::Date;

use super::cell::{List, text_cells};
use super::column::columns;
use crate::model::wording::{clock, figure, money, percent};
use crate::model::{SegmentId, Text, Time, Unit, named_enum};

named_enum! {
    pub enum ChangeKind {
        Base = "base",
        Start = "start",
        Stop = "stop",
        Weekend = "weekend",
        /// All the meters of one unit have moved together.
        Fleet = "fleet",
    }
}

text_cells!(ChangeKind);

columns! {
    /// A row of `meters`: one meter, as the last window that held it saw it.
    pub struct MeterRow {
        group_key: Text,
        entity: Text,
        unit: Unit,
        last_window: Time,
        segment_id: Option<SegmentId>,
        segment_label: Option<Text>,
        base_kw: Option<f64>,
        peak_kw: Option<f64>,
        base_load: Option<f64>,
        peak_load: Option<f64>,
        total_per_week: Option<f64>,
        out_of_hours_per_week: Option<f64>,
        cost_per_week: Option<f64>,
        price: Option<f64>,
        currency: Option<Text>,
        open: Text,
        segment_weekday: Option<List<f64>>,
        segment_weekend: Option<List<f64>>,
    }
}

columns! {
    /// A row of `changes`: a lasting change of one meter, or of the fleet.
    pub struct ChangeRow {
        group_key: Text,
        entity: Option<Text>,
        since: Date,
        kind: ChangeKind,
        unit: Unit,
        before: f64,
        after: f64,
        amount_per_week: f64,
        cost_per_week: Option<f64>,
        currency: Option<Text>,
        ended: Option<Date>,
        first_window: Time,
        last_window: Time,
    }
}

impl ChangeRow {
    /// What has changed, such as `base load rose from 12.0 to 15.1 kW`.
    pub fn what(&self) -> String {
        let &Self { before, after, unit, .. } = self;
        let either = |more, less| if self.amount_per_week > 0.0 { more } else { less };
        let (verb, figures) = (either("rose", "fell"), format!("from {} to {}", figure(before), figure(after)));
        let times = format!("at {} in place of {}", clock(after), clock(before));
        match self.kind {
            ChangeKind::Base => format!("base load {verb} {figures} {}", unit.of_load()),
            ChangeKind::Start => format!("starts {}, {times}", either("earlier", "later")),
            ChangeKind::Stop => format!("stops {}, {times}", either("later", "earlier")),
            ChangeKind::Weekend => format!("weekend use {verb} {figures} {unit} a day"),
            ChangeKind::Fleet => format!("use {verb} by {}", percent((after / before - 1.0).abs())),
        }
    }

    /// Such as `520 kWh (£125) more a week`.
    pub fn worth(&self) -> String {
        let cost = self.cost_per_week.map(|cost| format!(" ({})", money(cost, self.currency.as_deref())));
        let direction = if self.amount_per_week > 0.0 { "more" } else { "less" };
        format!("{} {}{} {direction} a week", figure(self.amount_per_week.abs()), self.unit, cost.unwrap_or_default())
    }

    pub fn subject(&self) -> &str {
        self.entity.as_deref().unwrap_or("the whole fleet")
    }
}
