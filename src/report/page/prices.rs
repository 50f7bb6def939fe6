//! Prices: the clusters' mean paths and members, and who moved between them.

use std::cmp::Reverse;

use fitstream_core::model::wording::{counted, grouped};
use fitstream_core::model::{Text, Time};
use itertools::Itertools;
use jiff::Timestamp;
use maud::{Markup, html};

use super::axes::{Scale, time_ticks};
use super::chart::{self, Point};
use super::timeline;
use super::view::{Overview, Section, View, folded, shortlist, tags};
use super::words::{length, names, signed_percent};
use crate::archive::Flow;
use crate::report::digest::Portrait;

/// How many of the strongest, and of the weakest, share the first chart.
const EXTREMES: usize = 3;
const TAG_HEIGHT: f64 = 0.085;
const MOST_PATH_STEPS: usize = 400;
/// For all cards of a chapter together.
const MOST_TICKERS_NAMED: usize = 6000;
const FLAWED_NAMED: usize = 20;
const MOST_FLOWS: usize = 100;
const FLOWS_IN_VIEW: usize = 6;
const TICKERS_IN_A_FLOW: usize = 30;

fn movers(flows: &[Flow]) -> usize {
    flows.iter().map(|flow| flow.tickers.len()).sum()
}

fn path(portrait: &Portrait) -> &[f64] {
    portrait.row.profile.as_deref().unwrap_or_default()
}

fn gain(portrait: &Portrait) -> f64 {
    let ends = path(portrait).first().zip(path(portrait).last());
    ends.map_or(0.0, |(first, last)| last / first - 1.0)
}

pub fn overview(view: &View) -> Overview {
    let (chapter, window) = (view.chapter, &view.chapter.window);
    let mut current: Vec<_> = chapter.current().iter().filter_map(|&(id, _)| chapter.portrait(id)).collect();
    current.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
    let moves: Vec<_> = chapter
        .earlier_members
        .iter()
        .map(|(frame, rows)| (view.end_of(*frame), chapter.lineage.flows(rows, &chapter.members)))
        .collect();

    let headline = html! {
        (counted(window.assigned_count, "ticker")) " in " (counted(window.cluster_count, "cluster"))
        @if let Some((since, flows)) = moves.first() { "; " (grouped(movers(flows))) " changed cluster since " (since) }
    };
    let named = |it: &Portrait| html! { (view.link(it.row.cluster_id)) " (" (signed_percent(gain(it))) ")" };
    let lede = html! {
        "Tickers share a cluster when their prices moved alike in the last window, of "
        (length(window.window_end - window.window_start)) ". "
        @if let [best, .., worst] = current[..] { (named(best)) " did best, and " (named(worst)) " worst." }
    };
    let mut figures = vec![
        (grouped(window.row_count), "tickers in the last window".to_owned()),
        (grouped(window.row_count - window.assigned_count), "of them unassigned".to_owned()),
    ];
    figures.extend(moves.iter().map(|(since, flows)| (grouped(movers(flows)), format!("moved since {since}"))));

    let gained = |it: &&Portrait| (view.link(it.row.cluster_id), html! { (signed_percent(gain(it))) });
    let (best, worst) = current.split_at(current.len().div_ceil(2));
    let arrivals = moves.iter().take(1).flat_map(|(_, flows)| flows).map(|flow| (flow.to, flow.tickers.len()));
    let arrivals =
        arrivals.into_grouping_map().sum().into_iter().sorted_by_key(|&(id, tickers)| (Reverse(tickers), id));
    let latest = arrivals.map(|(id, tickers)| (view.link(id), html! { (grouped(tickers)) }));
    let extremes: Vec<_> = best.iter().take(EXTREMES).chain(worst.iter().rev().take(EXTREMES)).copied().collect();
    let flawed =
        chapter.members.iter().filter_map(|it| Some(format!("{} ({})", it.id, it.flaws.as_ref()?))).collect_vec();
    let body = html! {
        div.shortlists {
            (shortlist("Strongest", "over the last window", "None.", best.iter().map(gained)))
            (shortlist("Weakest", "over the last window", "None.", worst.iter().rev().map(gained)))
            @if let Some((since, _)) = moves.first() {
                (shortlist("Moved to", &format!("tickers, since {since}"), "None.", latest))
            }
        }
        figure { (paths(view, "Mean price of the strongest and weakest clusters; the start is 100", &extremes)) }
        @if !flawed.is_empty() {
            p { "Counted as no gain or loss: " (flawed.iter().take(FLAWED_NAMED).join(", "))
                @if flawed.len() > FLAWED_NAMED { " and " (flawed.len() - FLAWED_NAMED) " more" } "." }
        }
    };
    let sections =
        moves.iter().map(|(since, flows)| moved(view, since, flows)).chain([timeline::lanes(view)]).collect();
    Overview { headline, lede, figures, body, sections }
}

fn moved(view: &View, since: &str, flows: &[Flow]) -> Option<Section> {
    let listed = &flows[..flows.len().min(MOST_FLOWS)];
    let named = listed.iter().map(|flow| flow.tickers.len().min(TICKERS_IN_A_FLOW)).sum();
    view.shows(&format!("The moves since {since} name"), named, movers(flows), "tickers");
    let table = |flows: &[Flow]| {
        html! {
            table.flows {
                tr { th { "From" } th { "To" } th { "Tickers" } }
                @for flow in flows {
                    tr {
                        td { (view.link(flow.from)) } td { (view.link(flow.to)) }
                        td { (names(&flow.tickers, TICKERS_IN_A_FLOW)) }
                    }
                }
            }
        }
    };
    let body = folded(listed, FLOWS_IN_VIEW, "move", table);
    let about =
        format!("{} changed cluster, not counting those whose whole cluster merged.", counted(movers(flows), "ticker"));
    (!flows.is_empty()).then(|| Section { title: format!("Moves since {since}"), about, body })
}

/// The paths of some clusters of one window.
fn paths(view: &View, unit: &str, drawn: &[&Portrait]) -> Markup {
    let zone = &view.clock.zone;
    let time = |step: &Text| {
        step.parse::<Timestamp>().map(Time::from).or_else(|_| step.parse().map(|date| Time::start_of(date, zone))).ok()
    };
    let times: Vec<_> = drawn.iter().take(1).flat_map(|it| &it.steps).filter_map(time).collect();
    let Some((&start, &end)) = times.first().zip(times.last()) else { return html! {} };
    let scale = Scale::over(drawn.iter().flat_map(|it| path(it)).copied(), 0.01);
    let points = |portrait: &Portrait| -> Vec<Point> {
        let x = |time: Time| (time - start).micros() as f64 / (end - start).micros().max(1) as f64;
        let points = times.iter().zip(path(portrait)).rev().step_by(times.len().div_ceil(MOST_PATH_STEPS));
        points.map(|(&time, &level)| (x(time), scale.at(level))).filter(|(_, y)| y.is_finite()).collect()
    };
    let marks = html! {
        @for portrait in drawn {
            @let id = portrait.row.cluster_id;
            a href={ "#cluster-" (id.0) } {
                path.line.(view.colour(id)) d=(chart::line(points(portrait))) { title { (view.label(id)) } }
            }
        }
    };
    let spots = drawn.iter().filter(|_| drawn.len() > 1).map(|it| (it.row.cluster_id, points(it)));
    chart::plot(unit, &scale.ticks(), &time_ticks(start..end, zone), marks, tags(view, TAG_HEIGHT, spots))
}

pub fn card(view: &View, portrait: &Portrait) -> Markup {
    let members: Vec<_> = portrait.members.iter().map(|member| member.id.clone()).collect();
    let most = MOST_TICKERS_NAMED / view.chapter.portraits.len() / (view.place + 1);
    view.shows(&format!("The card of cluster {} names", portrait.row.cluster_id), most, members.len(), "tickers");
    html! {
        (paths(view, &format!("Mean price, {} in all", signed_percent(gain(portrait))), &[portrait]))
        p.ids { (names(&members, most)) }
    }
}
