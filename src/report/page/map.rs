//! The last window's core rows in the plane, by t-SNE.

use std::collections::BTreeMap;

use fitstream_core::cluster::map_of;
use fitstream_core::matrix::{ColumnIx, Ix};
use fitstream_core::model::wording::counted;
use fitstream_core::model::{ClusterId, Text};
use fitstream_core::tables::{MemberRow, Role};
use itertools::Itertools;
use maud::html;

use super::chart::{self, Point};
use super::view::{Section, View, tags};
use crate::report::digest::Chapter;

/// t-SNE takes about a second for these.
const MOST_POINTS: usize = 1000;
const FEWEST_POINTS: usize = 10;
const MARGIN: f64 = 0.03;
const TAG_HEIGHT: f64 = 0.05;
const ONES_FOR_CLUSTERS: f64 = 32.0;

pub fn section(view: &View) -> Option<Section> {
    let core: Vec<_> = view.chapter.members.iter().filter(|member| member.role == Role::Core).collect();
    // Later chapters get fewer points, so that many groups do not take many seconds.
    let count = core.len().min(MOST_POINTS / (view.place + 1));
    if count < FEWEST_POINTS || !view.chapter.has_snapshot {
        return None;
    }
    let sample: Vec<_> = (0..count).map(|at| core[at * core.len() / count]).collect();
    let rows = format!("core {}", view.nouns.row);
    view.shows("The map has an even sample of", count, core.len(), &format!("{rows}s"));

    let mut by_cluster = BTreeMap::<Option<ClusterId>, Vec<Point>>::new();
    for (member, point) in sample.iter().zip(fitted(&places(view.chapter, &sample))) {
        let coloured = member.cluster_id.filter(|&id| view.chapter.portrait(id).is_some_and(|it| it.colour.is_some()));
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
                (tags(view, TAG_HEIGHT, clusters.iter().map(|&(id, points)| (id, beside_the_densest(points)))))
            }
            div.legend.upright {
                @for &(id, _) in &clusters { (view.link(id)) }
                @if by_cluster.contains_key(&None) { (view.others()) }
            }
        }
    };
    let about = format!(
        "{} of the last window, placed by t-SNE. Dots lie close when their {}s are the same, or are common in \
         the same {}s.",
        counted(count, &rows),
        view.nouns.value,
        view.nouns.cluster
    );
    Some(Section { title: "Map".to_owned(), about, body })
}

/// The places that the clustering method gave them, or else new ones from their selected feature values.
///
/// Two short posts on one topic seldom share a word, so by words alone a map is noise. A row is
/// therefore also described by the clusters in which its values are common, whichever it is in itself.
fn places(chapter: &Chapter, sample: &[&MemberRow]) -> Vec<Point> {
    if let Some(given) = sample.iter().map(|member| member.x.zip(member.y)).collect() {
        return given;
    }
    let mut leanings = BTreeMap::<&Text, Vec<(ClusterId, f64)>>::new();
    for portrait in chapter.portraits.iter().filter(|portrait| portrait.frame == chapter.lineage.last()) {
        for value in portrait.values.iter().filter(|value| value.support > 1 && value.lift > 1.0) {
            let purity = value.lift * portrait.row.size as f64 / chapter.members.len() as f64;
            leanings.entry(&value.name).or_default().push((portrait.row.cluster_id, purity * value.lift.ln()));
        }
    }
    let mut columns = BTreeMap::new();
    let rows = sample.iter().map(|member| {
        let mut clusters = BTreeMap::<ClusterId, f64>::new();
        let leanings = member.features.iter().filter_map(|name| leanings.get(name)).flatten();
        leanings.for_each(|&(id, leaning)| *clusters.entry(id).or_default() += leaning);
        // Hamming distance knows only ones, so a strength becomes a number of them.
        let sum: f64 = clusters.values().map(|leaning| leaning * leaning).sum();
        let ones = clusters.into_iter().flat_map(|(id, leaning)| {
            (0..(ONES_FOR_CLUSTERS * leaning * leaning / sum).round() as usize).map(move |nth| Trait::Leaning(id, nth))
        });
        let column = |one| {
            let unused = ColumnIx::new(columns.len());
            *columns.entry(one).or_insert(unused)
        };
        member.features.iter().map(Trait::Value).chain(ones).map(column).collect::<Vec<_>>()
    });
    map_of(&rows.collect()).into_iter().map(|[x, y]| (x.into(), y.into())).collect()
}

/// A column of the matrix that is mapped.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Trait<'a> {
    Value(&'a Text),
    Leaning(ClusterId, usize),
}

/// Stretched to fill the unit square.
fn fitted(points: &[Point]) -> Vec<Point> {
    let axis = |of: fn(&Point) -> f64| {
        let (low, high) = points.iter().map(of).filter(|it| !it.is_nan()).minmax().into_option().unwrap_or_default();
        move |point| if high > low { MARGIN + (1.0 - 2.0 * MARGIN) * (of(point) - low) / (high - low) } else { 0.5 }
    };
    let (x, y) = (axis(|point| point.0), axis(|point| point.1));
    points.iter().map(|point| (x(point), y(point))).collect()
}

fn beside_the_densest(points: &[Point]) -> Vec<Point> {
    let spread = |a: &&Point| points.iter().map(|b| (a.0 - b.0).hypot(a.1 - b.1).sqrt()).sum::<f64>().to_bits();
    let spots = |&(x, y): &Point| [0.7, -0.7, 1.2, -1.2].map(|lines| (x, y + lines * TAG_HEIGHT));
    points.iter().min_by_key(spread).into_iter().flat_map(spots).collect()
}
