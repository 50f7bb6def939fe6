//! The sizes of clusters over time: stacked, and in lanes with their merges and splits.

use std::cmp::Reverse;

use fitstream_core::model::ClusterId;
use fitstream_core::model::wording::grouped;
use itertools::Itertools;
use maud::{Markup, html};

use super::axes::{Scale, Tick, time_ticks};
use super::chart::{self, Point, key, position};
use super::view::{Section, View, tags};
use super::words::capitalised;
use crate::report::digest::{Life, Lineage};

const MOST_STEPS: usize = 240;
const FEWEST_WINDOWS: usize = 3;
const MOST_EVENTS: usize = 40;
const TAG_HEIGHT: f64 = 0.085;

/// Even steps of time from the first window's end to the last one's.
struct Steps {
    count: usize,
    of_frame: Vec<usize>,
}

impl Steps {
    /// None for a single window.
    fn new(lineage: &Lineage) -> Option<Self> {
        let mut gaps: Vec<_> = lineage.frames.windows(2).map(|pair| (pair[1].end - pair[0].end).micros()).collect();
        gaps.sort_unstable();
        let slide = *gaps.get(gaps.len() / 4)? as f64;
        let since_first = |frame: usize| (lineage.frames[frame].end - lineage.frames[0].end).micros() as f64;
        let length = since_first(lineage.last());
        let last = (length / slide).round().clamp(1.0, (MOST_STEPS - 1) as f64);
        let of_frame = (0..=lineage.last()).map(|frame| (since_first(frame) / length * last).round() as usize);
        Some(Self { count: last as usize + 1, of_frame: of_frame.collect() })
    }

    fn at(&self, frame: usize) -> f64 {
        self.of_frame[frame] as f64 / (self.count - 1) as f64
    }

    /// The fullest window of each step, so that no burst is thinned out.
    fn frames(&self, lineage: &Lineage) -> Vec<Option<usize>> {
        let mut chosen: Vec<Option<usize>> = vec![None; self.count];
        for (frame, &step) in self.of_frame.iter().enumerate() {
            chosen[step] = chosen[step].into_iter().chain([frame]).max_by_key(|&it| lineage.frames[it].rows);
        }
        chosen
    }

    fn sizes(&self, life: &Life) -> Vec<i64> {
        let mut sizes = vec![0; self.count];
        life.sizes
            .iter()
            .for_each(|&(frame, size)| sizes[self.of_frame[frame]] = size.max(sizes[self.of_frame[frame]]));
        sizes
    }
}

fn ticks(view: &View) -> Vec<Tick> {
    let lineage = &view.chapter.lineage;
    time_ticks(lineage.frames[0].end..lineage.frames[lineage.last()].end, &view.clock.zone)
}

/// The coloured clusters, oldest first.
fn coloured<'a>(view: &'a View) -> Vec<(ClusterId, &'a Life)> {
    let ids = view.chapter.portraits.iter().filter(|it| it.colour.is_some()).map(|it| it.row.cluster_id);
    ids.map(|id| (id, &view.chapter.lineage.lives[&id])).sorted_by_key(|(id, life)| (life.first(), *id)).collect()
}

/// All rows of each window, by cluster.
pub fn stacked(view: &View) -> Option<Markup> {
    let (lineage, nouns) = (&view.chapter.lineage, view.nouns);
    let frames = Steps::new(lineage)?.frames(lineage);
    view.shows(
        "The chart of sizes draws the fullest",
        frames.iter().flatten().count(),
        lineage.frames.len(),
        "windows",
    );
    let scale = Scale::over(lineage.frames.iter().map(|frame| frame.rows as f64).chain([0.0]), 1.0);
    let heights = |rows: &dyn Fn(usize) -> i64| frames.iter().map(|it| scale.at(it.map_or(0, rows) as f64)).collect();
    let (floor, mut layers): (Vec<f64>, _) = (heights(&|_| 0), Vec::new());
    let (mut lower, mut spots) = (floor.clone(), Vec::new());
    for (id, life) in coloured(view) {
        let upper: Vec<_> = heights(&|frame| life.size_in(frame)).iter().zip(&lower).map(|(a, b)| a + b).collect();
        layers.push((id, chart::band(&lower, &upper)));
        spots.push((id, thick_spots(&lower, &upper)));
        lower = upper;
    }
    let marks = html! {
        path.fill.unassigned d=(chart::band(&floor, &heights(&|frame| lineage.frames[frame].rows))) {}
        path.fill.other d=(chart::band(&floor, &heights(&|frame| lineage.frames[frame].assigned))) {}
        @for (id, path) in layers {
            a href={ "#cluster-" (id.0) } { path.fill.(view.colour(id)) d=(path) { title { (view.label(id)) } } }
        }
    };
    spots.sort_by_key(|(id, _)| Reverse(lineage.lives[id].peak().1));
    let unit = format!("{}s in each window, at its end, by {}", capitalised(nouns.row), nouns.cluster);
    Some(html! {
        figure {
            (chart::plot(&unit, &scale.ticks(), &ticks(view), marks, tags(view, TAG_HEIGHT, spots)))
            figcaption.legend { (view.others()) (key("unassigned", "unassigned")) }
        }
    })
}

/// The middles of a band where it has room for a tag, thickest first.
fn thick_spots(lower: &[f64], upper: &[f64]) -> Vec<Point> {
    let thickness = |at: usize| upper[at] - lower[at];
    let steps = (0..upper.len()).filter(|&at| thickness(at) >= TAG_HEIGHT);
    let steps = steps.sorted_by(|&a, &b| thickness(b).total_cmp(&thickness(a)));
    steps.map(|at| (at as f64 / (upper.len() - 1) as f64, lower[at].midpoint(upper[at]))).collect()
}

/// A merge or a split: rows pass from one cluster to another.
struct Event {
    is_merge: bool,
    frame: usize,
    from: ClusterId,
    to: ClusterId,
    rows: i64,
}

fn events(lineage: &Lineage) -> impl Iterator<Item = Event> {
    lineage.lives.iter().flat_map(|(&id, life)| {
        let (frame, rows) = (life.first(), life.size_in(life.first()));
        let split = life.split_from.map(|from| Event { is_merge: false, frame, from, to: id, rows });
        let (frame, rows) = (life.last() + 1, life.size_in(life.last()));
        let merge = life.merged_into.map(|to| Event { is_merge: true, frame, from: id, to, rows });
        // What happened in the first frame is the news of the period before.
        split.filter(|split| split.frame > 0).into_iter().chain(merge)
    })
}

pub fn lanes(view: &View) -> Option<Section> {
    let (lineage, nouns, lives) = (&view.chapter.lineage, view.nouns, coloured(view));
    let (steps, largest) = (Steps::new(lineage)?, lives.iter().map(|(_, life)| life.peak().1).max()?);
    if lineage.frames.len() < FEWEST_WINDOWS && events(lineage).next().is_none() {
        return None;
    }
    view.shows("The timeline has", lives.len(), lineage.lives.len(), &format!("{}s of the period", nouns.cluster));
    let lane = |id: ClusterId| lives.iter().position(|&(other, _)| other == id);
    let middle = |lane: usize| 1.0 - (lane as f64 + 0.5) / lives.len() as f64;

    let in_lanes = events(lineage).filter(|it| lane(it.from).or(lane(it.to)).is_some());
    let ranked = in_lanes.sorted_by_key(|it| (lane(it.from).and(lane(it.to)).is_none(), Reverse(it.rows)));
    let shown = ranked.take(MOST_EVENTS).sorted_by_key(|it| it.frame).collect_vec();
    view.shows("The timeline marks", shown.len(), events(lineage).count(), "merges and splits");
    let told = |event: &Event| {
        let (from, to, when) = (view.label(event.from), view.label(event.to), view.end_of(event.frame));
        if event.is_merge {
            format!("{when}: “{from}” merged into “{to}”")
        } else {
            format!("{when}: “{to}” split from “{from}”")
        }
    };
    let links = html! {
        @for event in &shown {
            @if let Some((from, to)) = lane(event.from).zip(lane(event.to)) {
                @let x = steps.at(event.frame);
                path.link.split[!event.is_merge] d=(chart::line([(x, middle(from)), (x, middle(to))])) {}
            }
        }
    };
    let band = |id: ClusterId, life: &Life| {
        let halves: Vec<_> = steps.sizes(life).iter().map(|&it| 0.46 * (it as f64 / largest as f64).sqrt()).collect();
        let edge = |side: f64| halves.iter().map(|half| 0.5 + side * half).collect::<Vec<_>>();
        let outline = chart::band(&edge(-1.0), &edge(1.0));
        chart::canvas(&view.label(id), html! { path.fill.(view.colour(id)) d=(outline) {} })
    };
    let body = html! {
        div.lanes.timeline {
            div.names { @for &(id, _) in &lives { div { (view.link(id)) } } }
            div.area {
                @for &(id, life) in &lives { div.lane { (band(id, life)) } }
                (chart::canvas("Merges and splits", links))
                @for event in &shown {
                    @let y = middle(lane(event.to).or(lane(event.from)).unwrap_or(0));
                    i.event.split[!event.is_merge] title=(told(event))
                        style=(position((steps.at(event.frame), y))) {}
                }
            }
            div.peaks { small { "peak" } @for (_, life) in &lives { div { (grouped(life.peak().1)) } } }
            (chart::x_axis(&ticks(view)))
        }
        @if !shown.is_empty() {
            p.legend { (key("merge", "merge")) (key("split", "split")) }
            details {
                summary { "These merges and splits in words" }
                ul.notes { @for event in &shown { li { (told(event)) } } }
            }
        }
    };
    let about = format!(
        "The thicker a band, the more {}s its {} had, on a square-root scale. A line joins two that merged or split.",
        nouns.row, nouns.cluster
    );
    Some(Section { title: "Timeline".to_owned(), about, body })
}
