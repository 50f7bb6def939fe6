//! How FITS shrank the matrix, and what became of every row and event.

use fitstream_core::model::wording::{Nouns, counted, grouped, percent, share};
use fitstream_core::model::{KindName, Outcome, Reason};
use maud::{Markup, html};

use super::chart::bar;
use super::view::{Section, View};
use super::words::{Clock, capitalised, passage};
use crate::report::digest::{Digest, Intake, Totals};

/// With `fits.repeat` there can be hundreds.
const MOST_ROUNDS: usize = 24;

pub fn rounds(view: &View) -> Option<Section> {
    let (window, nouns) = (&view.chapter.window, view.nouns);
    let last = window.rounds.last()?;
    let skipped = window.rounds.len().saturating_sub(MOST_ROUNDS);
    view.shows("The table of rounds has", window.rounds.len() - skipped, window.rounds.len(), "rounds");
    let shown =
        window.rounds.iter().enumerate().filter(|(at, _)| *at < MOST_ROUNDS - 1 || at + 1 == window.rounds.len());
    let shape = |rows: i64, columns: i64| {
        html! {
            td.n { (grouped(rows)) } td.wide { (bar(share(rows, window.matrix_rows), "base")) }
            td.n { (grouped(columns)) } td.wide { (bar(share(columns, window.matrix_columns), "base")) }
        }
    };
    let body = html! {
        table.rounds {
            tr { th { "Round" } th.n { "Rows" } th.wide {} th.n { "Columns" } th.wide {} th.n { "Covered" } }
            tr { td { "At the start" } (shape(window.matrix_rows, window.matrix_columns)) td {} }
            @for (at, round) in shown {
                tr {
                    td {
                        (at + 1) ". Select " (round.axis.as_str())
                        small {
                            "coverage " (percent(round.coverage)) ", threshold " (round.threshold)
                            ", depth " (round.depth) ", " (round.order.as_str()) " first"
                        }
                    }
                    (shape(round.rows, round.columns))
                    td.n { (percent(round.coverage_reached)) }
                }
            }
        }
    };
    let about = format!(
        "The last window is a matrix of {}s (rows) by {}s (columns). A round keeps only the columns that are needed \
         to cover most rows, or the other way round. The core that was left has {} and {}.",
        nouns.row,
        nouns.value,
        counted(last.rows, "row"),
        counted(last.columns, "column")
    );
    Some(Section { title: "How FITS shrank the matrix".to_owned(), about, body })
}

fn cause(reason: Reason) -> &'static str {
    match reason {
        Reason::NoFeatures => "Nothing to go by, as in a post of stop words and links",
        Reason::TooFewAlike => "Too few others are like it",
        Reason::NoSelectedFeatures => "FITS selected none of its values",
        Reason::WeakFit => "Unlike even the nearest cluster",
        Reason::Chatter => "Alike to others only by chance",
        Reason::OutsideCore => "Outside the core, which alone was clustered",
        Reason::Noise => "In no dense region",
        Reason::TooLittleData => "Too many readings or prices are missing",
        Reason::ConflictingReadings => "Two values for the same times",
        Reason::LooksCumulative => "Readings only climb, as a register's do",
        Reason::LongerThanADay => "The meter's readings are days apart",
        Reason::Late => "Came after its windows had closed",
    }
}

fn line(outcome: &str, meaning: &str, events: impl TryInto<u64>) -> Markup {
    html! { tr { td { (outcome) small { (meaning) } } td.n { (grouped(events)) } } }
}

/// It comes before every figure, because all of them are too low.
pub fn incomplete(digest: &Digest, clock: &Clock) -> Markup {
    html! {
        @if let Some(from) = digest.rows_from {
            p.notice {
                b { "Incomplete. " }
                "The rows before " (clock.instant(from)) " have expired, and the totals may leave them out."
            }
        }
        @if digest.incomplete_windows > 0 {
            p.notice {
                b { "Incomplete. " }
                "In " (grouped(digest.incomplete_windows)) " of " (counted(digest.window_count, "window"))
                ", more arrived than a limit allows. The figures leave out "
                a href="#counts" { "the events that were rejected" } "."
            }
        }
    }
}

pub fn counts(digest: &Digest, totals: &Totals, intake: Option<&Intake>) -> Markup {
    let nouns = Nouns::of(digest.kind);
    let rejected: i64 = digest.rejected.values().map(|rejected| rejected.events).sum();
    let delayed: i64 = digest.groups.iter().map(|group| group.delayed).sum();
    let delayed = intake.map_or(delayed.unsigned_abs(), |intake| intake.events[Outcome::Delayed]);
    let counted_in = if digest.kind == KindName::Prices { "the last window" } else { "the last window that held it" };
    let part = |rows: i64| html! { td.n { (grouped(rows)) } td.n { (percent(share(rows, totals.rows))) } };
    html! {
        section #counts {
            h2 { "What was counted" }
            p.about { "Windows may overlap, but each " (nouns.row) " counts once, as it stands in " (counted_in) "." }
            div.pair {
                table {
                    tr { th { (capitalised(nouns.row)) "s" } th.n { "Count" } th.n { "Share" } }
                    tr.sum { td { "All" } (part(totals.rows)) }
                    tr { td { "Assigned" } (part(totals.assigned())) }
                    tr { td { "Unassigned" } (part(totals.rows - totals.assigned())) }
                    @for (&reason, &rows) in &totals.unassigned {
                        tr.part { td { (cause(reason)) " " code { (reason.as_str()) } } (part(rows)) }
                    }
                }
                table {
                    tr { th { "Events" } th.n { "Count" } }
                    @if let Some(Intake { events, lost, .. }) = intake {
                        tr.sum { td { "Read" } td.n { (grouped(events.total())) } }
                        (line("Accepted", "", events[Outcome::Accepted]))
                        (line("Duplicate", "", events[Outcome::Duplicate]))
                        (line("Skipped", "such as delete notices", events[Outcome::Skipped]))
                        @if *lost > 0 { (line("Lost", "gone from Kafka before they were read", *lost)) }
                    }
                    (line("Delayed", "came after some of their windows had closed, and count in the others", delayed))
                    (line("Rejected", "", rejected))
                    @for (reason, rejected) in &digest.rejected {
                        tr.part {
                            td { code { (reason.as_str()) } small { "such as: " (passage(&rejected.example)) } }
                            td.n { (grouped(rejected.events)) }
                        }
                    }
                }
            }
        }
    }
}
