//! The frames of charts. Marks are SVG that stretches, and labels are HTML that keeps its size on a phone.

use std::fmt::Write;

use maud::{Markup, html};

use super::axes::Tick;

/// The side of the square that marks are drawn in.
const SIDE: f64 = 1000.0;
/// A label this near an end of its axis is turned inwards.
const EDGE: f64 = 0.04;
/// A narrow axis with more shows every other label.
const CROWDED_LETTERS: usize = 20;

/// From (0, 0) at the bottom left to (1, 1).
pub type Point = (f64, f64);

/// The style that puts an HTML element at a point of a chart.
pub fn position((x, y): Point) -> String {
    format!("left:{};bottom:{}", css_percent(x), css_percent(y))
}

fn css_percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

pub fn line(points: impl IntoIterator<Item = Point>) -> String {
    let mut path = String::new();
    for (x, y) in points.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite()) {
        let command = if path.is_empty() { 'M' } else { ' ' };
        write!(path, "{command}{:.0},{:.0}", SIDE * x, SIDE * (1.0 - y)).expect("a string takes any text");
    }
    path
}

/// The band between two series of heights, which are spread evenly from left to right.
pub fn band(lower: &[f64], upper: &[f64]) -> String {
    let x = |at: usize| at as f64 / (upper.len() - 1).max(1) as f64;
    let (out, back) = (upper.iter().enumerate(), lower.iter().enumerate().rev());
    line(out.chain(back).map(|(at, &y)| (x(at), y))) + "z"
}

/// The outline of columns that stand side by side, from the height `foot` on the left to the same on the right.
pub fn columns(heights: &[f64], foot: f64) -> String {
    let x = |at: usize| at as f64 / heights.len() as f64;
    let tops = heights.iter().enumerate().flat_map(|(at, &y)| [(x(at), y), (x(at + 1), y)]);
    line([(0.0, foot)].into_iter().chain(tops).chain([(1.0, foot)]))
}

/// Marks that were placed with [`line`], [`band`] or [`columns`].
pub fn canvas(about: &str, marks: Markup) -> Markup {
    html! {
        svg viewBox={ "0 0 " (SIDE) " " (SIDE) } preserveAspectRatio="none" role="img" aria-label=(about) { (marks) }
    }
}

/// A grid of cells, in which `fill` gives each cell's class. Equal neighbours in a row are drawn as one.
pub fn cells(about: &str, width: usize, height: usize, fill: impl Fn(usize, usize) -> Option<String>) -> Markup {
    let mut paths = std::collections::BTreeMap::<String, String>::new();
    for row in 0..height {
        let (classes, mut column): (Vec<_>, _) = ((0..width).map(|column| fill(row, column)).collect(), 0);
        for run in classes.chunk_by(|a, b| a == b) {
            if let Some(class) = &run[0] {
                let path = paths.entry(class.clone()).or_default();
                write!(path, "M{column} {row}.5h{}", run.len()).expect("a string takes any text");
            }
            column += run.len();
        }
    }
    html! {
        svg.cells viewBox={ "0 0 " (width) " " (height) } preserveAspectRatio="none" role="img" aria-label=(about) {
            @for (class, path) in paths { path class=(class) d=(path) {} }
        }
    }
}

pub fn x_axis(ticks: &[Tick]) -> Markup {
    html! {
        div.x-axis.crowded[ticks.iter().map(|tick| tick.label.len()).sum::<usize>() > CROWDED_LETTERS] {
            @for Tick { at, label } in ticks {
                span.first[*at < EDGE].last[*at > 1.0 - EDGE] style={ "left:" (css_percent(*at)) } { b { (label) } }
            }
        }
    }
}

/// `unit` says what the vertical axis measures.
pub fn plot(unit: &str, y: &[Tick], x: &[Tick], marks: Markup, tags: Markup) -> Markup {
    frame(unit, y, x, html! { (canvas(unit, marks)) (tags) })
}

pub fn frame(unit: &str, y: &[Tick], x: &[Tick], area: Markup) -> Markup {
    let width = y.iter().map(|tick| tick.label.chars().count()).max().unwrap_or(0);
    html! {
        div.plot style={ "--gutter:" (width + 1) "ch" } {
            div.unit { (unit) }
            div.area {
                @for Tick { at, label } in y { div.rule style={ "bottom:" (css_percent(*at)) } { b { (label) } } }
                (area)
            }
            (x_axis(x))
        }
    }
}

/// A bar in a table, in the colour of its class.
pub fn bar(share: f64, class: &str) -> Markup {
    html! { span.bar.(class) { i style={ "width:" (css_percent(share.clamp(0.0, 1.0))) } {} } }
}

/// An entry of a legend.
pub fn key(class: &str, meaning: &str) -> Markup {
    html! { span.key.(class) { i {} (meaning) } }
}
