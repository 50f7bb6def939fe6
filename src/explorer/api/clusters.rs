//! Answers about the clusters of one window, for the kinds whose clusters last: schedules, and tickers that move together.

use std::cmp::Reverse;

use fitstream_core::model::{KindName, Time};
use fitstream_core::tables::{ClusterRow, MemberRow};
use fitstream_io::error::{Error, Result};
use foldhash::HashMap;
use itertools::Itertools;
use serde_json::{Value, json};

use super::joined;
use super::question::{Question, refused};
use crate::archive::{Archive, Lineage, Scope};

/// The ends of the windows up to the end of the scope, of which there is at least one, and the end of the next.
fn ends_up_to(archive: &Archive, scope: &Scope) -> Result<(Vec<Time>, Option<Time>)> {
    let mut ends = archive.ends()?;
    let later = ends.split_off(scope.windows_among(&ends).end);
    if ends.is_empty() { Err(refused("to", "no window ends by then")) } else { Ok((ends, later.first().copied())) }
}

fn members(archive: &Archive, end: Time, scope: &Scope) -> Result<Option<Vec<MemberRow>>> {
    let (mut members, are_of_the_snapshot) = archive.members(end)?;
    members.retain(|member| scope.has_group(&member.group_key));
    Ok(are_of_the_snapshot.then_some(members))
}

pub fn clusters(archive: &Archive, asked: &Question) -> Result<Value> {
    let scope = asked.scope(archive)?;
    let (ends, next) = ends_up_to(archive, &scope)?;
    let end = ends[ends.len() - 1];
    let windows = archive.windows(end)?.into_iter().filter(|it| scope.has_group(&it.group_key)).collect_vec();
    let tickers = if archive.kind() == KindName::Prices { members(archive, end, &scope)? } else { None };
    let by_fit = |all: Vec<MemberRow>| {
        all.into_iter().sorted_by(|a, b| b.score.unwrap_or(0.0).total_cmp(&a.score.unwrap_or(0.0)))
    };
    let tickers = tickers.map(|all| by_fit(all).map(|it| (it.cluster_id, it.id)).into_group_map());
    let of = |id| tickers.as_ref().map(|all| all.get(&id).map_or(&[][..], Vec::as_slice));
    let is_wanted =
        |it: &ClusterRow| scope.has_group(&it.group_key) && asked.cluster.is_none_or(|id| id == it.cluster_id);
    let clusters = archive.clusters(end)?.into_iter().filter(is_wanted);
    let clusters = clusters.sorted_by_key(|it| (Reverse(it.size), it.cluster_id)).collect_vec();
    let with_tickers = |it: ClusterRow| joined(&it, json!({ "tickers": of(Some(it.cluster_id)) }));
    Ok(json!({
        "window_end": end,
        "previous": ends.iter().nth_back(1),
        "next": next,
        "windows": windows,
        "unassigned": of(None),
        "count": clusters.len(),
        "clusters": Value::from_iter(asked.page(clusters)?.into_iter().map(with_tickers)),
    }))
}

pub fn moves(archive: &Archive, asked: &Question) -> Result<Value> {
    if archive.kind() != KindName::Prices {
        return Err(Error::Usage(format!("this output has {}, not prices", archive.kind())));
    }
    let (scope, since) = (asked.scope(archive)?, asked.since(archive)?);
    let (mut ends, _) = ends_up_to(archive, &scope)?;
    let end = ends.pop().unwrap_or(archive.newest.window_end);
    let first = ends.iter().rfind(|&&end| since.is_none_or(|since| end <= since)).or(ends.first()).copied();
    let both = first.map(|first| Ok::<_, Error>(members(archive, first, &scope)?.zip(members(archive, end, &scope)?)));
    let Some((first, (earlier, later))) = first.zip(both.transpose()?.flatten()) else {
        return Ok(json!({ "window_end": end, "since": first, "count": null, "moves": [] }));
    };
    let clusters = [archive.clusters(first)?, archive.clusters(end)?];
    let [before, after] =
        clusters.map(|all| all.into_iter().map(|it| (it.cluster_id, it.label)).collect::<HashMap<_, _>>());
    let [mut earlier, mut later] =
        [earlier, later].map(|all| all.into_iter().into_group_map_by(|it| it.group_key.clone()));
    let mut flows = Vec::new();
    for window in archive.windows(end)? {
        if let Some((earlier, later)) = earlier.remove(&window.group_key).zip(later.remove(&window.group_key)) {
            flows.extend(Lineage::read(archive, first, &window)?.flows(&earlier, &later));
        }
    }
    flows.sort_by_key(|flow| Reverse(flow.tickers.len()));
    let count: usize = flows.iter().map(|flow| flow.tickers.len()).sum();
    let named =
        flows.iter().map(|it| joined(it, json!({ "from_label": before.get(&it.from), "to_label": after.get(&it.to) })));
    Ok(json!({ "window_end": end, "since": first, "count": count, "moves": Value::from_iter(named) }))
}
