//! Lasting changes: those to mend first, the fleet's moves, and all of them.

use fitstream_core::model::wording::{counted, money};
use fitstream_core::tables::ChangeRow;
use itertools::Itertools;
use maud::{Markup, html};

use super::chart::bar;
use super::view::{Section, View, folded};
use super::words::{amount, capitalised, day, name, signed_amount};
use crate::archive::Fleet;

const TO_MEND_IN_VIEW: usize = 8;
const ROWS_IN_VIEW: usize = 12;
const MOST_CHANGES: usize = 200;
const MOVES_TOLD: usize = 2;

fn table(changes: &[&ChangeRow], all: &[&ChangeRow], fleet: &Fleet) -> Markup {
    let (has_costs, has_ends) =
        (all.iter().any(|it| it.cost_per_week.is_some()), all.iter().any(|it| it.ended.is_some()));
    let share = |change: &ChangeRow| {
        let peers = all.iter().filter(|it| it.unit == change.unit && it.entity.is_some());
        change.amount_per_week.abs() / peers.map(|it| it.amount_per_week.abs()).fold(f64::MIN_POSITIVE, f64::max)
    };
    html! {
        table.changes {
            tr {
                th { "Meter" } th { "What changed" } th.when { "Since" } @if has_ends { th.when.wide { "Ended" } }
                th.wide {} th.n { "A week" } @if has_costs { th.n { "Cost" } }
            }
            @for change in changes {
                @let is_a_rise = change.amount_per_week > 0.0;
                tr {
                    td { b { @match &change.entity { Some(meter) => (name(meter)), None => "Whole fleet" } } }
                    td { (capitalised(&change.what())) @if fleet.is_new(change) { " " span.badge.rising { "new" } } }
                    td { (day(change.since)) }
                    @if has_ends { td.wide { (change.ended.map(day).unwrap_or_default()) } }
                    td.wide { (bar(share(change), if !fleet.lasts(change) { "other" } else if is_a_rise { "e4" } else { "e0" })) }
                    td.n { (signed_amount(change.amount_per_week, change.unit)) }
                    @if has_costs {
                        td.n { @if let Some(cost) = change.cost_per_week { (if is_a_rise { "+" } else { "−" }) (money(cost, change.currency.as_deref())) } }
                    }
                }
            }
        }
    }
}

/// `rises` are the largest first.
pub fn first(rises: &[&ChangeRow], fleet: &Fleet) -> Markup {
    let shown = &rises[..rises.len().min(TO_MEND_IN_VIEW)];
    html! {
        div.mend {
            h3 { "What to mend first" small { "rises that lasted to the period's end, and what each adds a week" } }
            (table(shown, shown, fleet))
            @if rises.len() > shown.len() {
                p.facts { "And " (counted(rises.len() - shown.len(), "smaller rise")) " under “Lasting changes”." }
            }
        }
    }
}

/// What some lasting rises add up to, in each unit.
pub fn sum_of(rises: &[&ChangeRow]) -> Option<String> {
    let by_unit = rises.iter().into_group_map_by(|it| it.unit).into_iter().sorted_by_key(|it| it.0);
    let mut amounts = by_unit.map(|(unit, own)| amount(own.iter().map(|it| it.amount_per_week).sum(), unit));
    let (first, cost) = (rises.first()?, rises.iter().map(|it| it.cost_per_week).sum::<Option<f64>>());
    let cost = cost.map(|cost| format!(" ({})", money(cost, first.currency.as_deref()))).unwrap_or_default();
    let verb = if rises.len() == 1 { "adds" } else { "add" };
    Some(format!("{} {verb} {}{cost} a week", counted(rises.len(), "lasting rise"), amounts.join(" and ")))
}

/// The latest moves of the fleet, as sentences.
pub fn moves(fleet: &Fleet) -> Markup {
    let moves = fleet.moves();
    html! {
        @for it in &moves[moves.len().saturating_sub(MOVES_TOLD)..] {
            b { "The whole fleet moved" } " on " (day(it.since)) ": " (it.what()) ", or " (it.worth())
            @if let Some(ended) = it.ended { ", until " (day(ended)) } ". "
        }
    }
}

pub fn section(fleet: &Fleet, view: Option<&View>) -> Option<Section> {
    let listed = fleet.changes.iter().sorted_by_key(|it| it.entity.is_some()).take(MOST_CHANGES).collect_vec();
    view.inspect(|view| view.shows("The table of changes has", listed.len(), fleet.changes.len(), "changes"));
    let about = "A change is listed once it has lasted two to three weeks. Its amounts are for a week, and compare the three \
                 weeks before it with the four after. What all meters do together, as in cold weather or a lockdown, is one \
                 change of the fleet.";
    let body = folded(&listed, ROWS_IN_VIEW, "change", |some| table(some, &listed, fleet));
    (!listed.is_empty()).then(|| Section { title: "Lasting changes".to_owned(), about: about.to_owned(), body })
}
