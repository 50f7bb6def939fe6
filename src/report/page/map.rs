//! The last window's core rows in the plane, by t-SNE.

use std::collections::BTreeMap;

use maud::html;
use unicode_width::UnicodeWidthStr;

use super::chart::{self, css_percent};
use super::view::{Section, View};
use super::words::{counted, name, plain};
use crate::cluster::map_of;
use crate::matrix::{ColumnIx, Ix};
use crate::model::ClusterId;
use crate::tables::{MemberRow, Role};

/// t-SNE takes about a second for these.
const MOST_POINTS: usize = 1000;
const FEWEST_POINTS: usize = 10;
const MARGIN: f64 = 0.03;
/// A label's size as shares of the map's sides on a narrow phone, where labels come closest.
const LETTER_WIDTH: f64 = 0.021;
const LABEL_HEIGHT: f64 = 0.055;
const LABEL_LENGTH: usize = 14;

type Point = (f64, f64);

pub fn section(view: &View) -> Option<Section> {
    let core: Vec<_> = view.story.members.iter().filter(|member| member.role == Role::Core).collect();
    // Later chapters get fewer points, so that many groups do not take many seconds.
    let count = core.len().min(MOST_POINTS / (view.place + 1));
    if count < FEWEST_POINTS {
        return None;
    }
    let sample: Vec<_> = (0..count).map(|at| core[at * core.len() / count]).collect();
    let rows = format!("core {}", view.nouns.row);
    view.shows("The map has an even sample of", count, core.len(), &format!("{rows}s"));

    let mut by_cluster = BTreeMap::<Option<ClusterId>, Vec<Point>>::new();
    for (member, point) in sample.iter().zip(fitted(&places(&sample))) {
        let coloured = member.cluster_id.filter(|&id| view.story.portrait(id).is_some_and(|it| it.colour.is_some()));
        by_cluster.entry(coloured).or_default().push(point);
    }
    let dots = html! {
        @for (id, points) in &by_cluster {
            path.dots.(id.map_or_else(|| "other".to_owned(), |id| view.colour(id)))
                d=(points.iter().map(|&point| chart::line([point]) + "h.01").collect::<String>()) {
                @if let Some(id) = id { title { (view.label(*id)) } }
            }
        }
    };
    let mut clusters: Vec<_> = by_cluster.iter().filter_map(|(id, points)| Some(((*id)?, &points[..]))).collect();
    clusters.sort_by_key(|(_, points)| std::cmp::Reverse(points.len()));
    let body = html! {
        div.beside {
            div.map {
                (chart::canvas("A dot for each row, near those that are like it", dots))
                @for (id, text, (x, y)) in labels(view, &clusters) {
                    a.(view.colour(id)) href={ "#cluster-" (id.0) } style={ "left:" (css_percent(x)) ";bottom:" (css_percent(y)) } { (name(&text)) }
                }
            }
            div.legend.upright {
                @for &(id, _) in &clusters { (view.link(id)) }
                @if by_cluster.contains_key(&None) { (chart::key("other", &format!("smaller {}s", view.nouns.cluster))) }
            }
        }
    };
    let about = format!(
        "{} of the last window, placed by t-SNE. Dots that are close share {}s; the axes and long distances mean nothing.",
        counted(count, &rows),
        view.nouns.value
    );
    Some(Section { title: "Map".to_owned(), about, body })
}

/// The places that the clustering method gave them, or else new ones from their selected feature values.
fn places(sample: &[&MemberRow]) -> Vec<Point> {
    sample.iter().map(|member| member.x.zip(member.y)).collect::<Option<_>>().unwrap_or_else(|| {
        let mut columns = BTreeMap::new();
        let mut column = |name| {
            let unused = ColumnIx::new(columns.len());
            *columns.entry(name).or_insert(unused)
        };
        let matrix = sample.iter().map(|it| it.features.iter().map(&mut column).collect::<Vec<_>>()).collect();
        map_of(&matrix).into_iter().map(|[x, y]| (x.into(), y.into())).collect()
    })
}

/// Stretched to fill the unit square.
fn fitted(points: &[Point]) -> Vec<Point> {
    let axis = |of: fn(&Point) -> f64| {
        let (low, high) =
            points.iter().map(of).fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(it), high.max(it)));
        move |point| if high > low { MARGIN + (1.0 - 2.0 * MARGIN) * (of(point) - low) / (high - low) } else { 0.5 }
    };
    let (x, y) = (axis(|point| point.0), axis(|point| point.1));
    points.iter().map(|point| (x(point), y(point))).collect()
}

/// Each cluster's first word beside its most central dot, unless that would cover a larger cluster's.
fn labels(view: &View, clusters: &[(ClusterId, &[Point])]) -> Vec<(ClusterId, String, Point)> {
    let mut placed: Vec<(ClusterId, String, Point)> = Vec::new();
    let half_width = |text: &str| LETTER_WIDTH * (text.width() + 2) as f64 / 2.0;
    for &(id, points) in clusters {
        let spread = |a: &Point| points.iter().map(|b| (a.0 - b.0).hypot(a.1 - b.1).sqrt()).sum::<f64>().to_bits();
        let Some(&(x, y)) = points.iter().min_by_key(|point| spread(point)) else { continue };
        let text = plain(view.label(id).split(", ").next().unwrap_or_default(), LABEL_LENGTH);
        let half = half_width(&text).min(0.5);
        let is_free = |(x, y): &Point| {
            let clears = |(_, other, at): &(_, String, Point)| {
                (at.0 - x).abs() > half + half_width(other) || (at.1 - y).abs() > LABEL_HEIGHT
            };
            (MARGIN..1.0 - MARGIN).contains(y) && placed.iter().all(clears)
        };
        let spots = [0.7, -0.7].map(|lines| (x.clamp(half, 1.0 - half), y + lines * LABEL_HEIGHT));
        if let Some(spot) = spots.into_iter().find(is_free) {
            placed.push((id, text, spot));
        }
    }
    placed
}
