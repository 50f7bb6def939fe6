//! A window's tables, joined into what `show` prints.

use std::collections::BTreeMap;

use fitstream_core::model::wording::{percent, share};
use fitstream_core::model::{ClusterId, Reason, Trend};
use fitstream_core::tables::{ClusterRow, MemberRow, WindowRow};
use fitstream_core::track::Status;
use fitstream_io::error::Result;
use fitstream_io::tables::{Catalogue, WindowFiles};
use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

#[derive(Serialize)]
pub struct GroupView {
    #[serde(flatten)]
    pub window: WindowRow,
    /// Whether the group was in the window before.
    #[serde(skip)]
    pub has_previous: bool,
    pub unassigned: BTreeMap<Reason, i64>,
    /// Largest first.
    pub clusters: Vec<ClusterView>,
}

#[derive(Serialize)]
pub struct ClusterView {
    #[serde(flatten)]
    pub cluster: ClusterRow,
    /// Of the window's rows.
    pub share: f64,
    /// That of its parents, in the window before.
    pub previous_share: Option<f64>,
    pub trend: Option<Trend>,
    pub energy: Option<Energy>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Energy {
    pub total_kwh: f64,
    pub base_kwh: f64,
    pub unusual_days: i64,
}

impl Energy {
    pub fn base_share(self) -> Option<f64> {
        (self.total_kwh > 0.0).then(|| self.base_kwh / self.total_kwh)
    }
}

impl ClusterView {
    pub fn change(&self) -> String {
        let ClusterRow { status, parents, cluster_id, .. } = &self.cluster;
        let others = parents.iter().filter(|&parent| parent != cluster_id).join(", ");
        match (status, self.trend.zip(self.previous_share)) {
            (Status::New, _) => "new".to_owned(),
            (Status::Merged, _) => format!("merged with {others}"),
            (Status::Split, _) => format!("split from {others}"),
            (Status::Continued, None | Some((Trend::Steady, _))) => String::new(),
            (Status::Continued, Some((trend, before))) => format!("{trend} from {}", percent(before)),
        }
    }
}

pub fn read(catalogue: &Catalogue, files: &WindowFiles) -> Result<Vec<GroupView>> {
    let (mut previous_rows, mut previous_shares) = (HashMap::default(), HashMap::default());
    if let Some(previous) = catalogue.windows().iter().rfind(|window| window.end < files.end) {
        previous_rows.extend(catalogue.read::<WindowRow>(previous)?.into_iter().map(|it| (it.group_key, it.row_count)));
        for cluster in catalogue.read::<ClusterRow>(previous)? {
            let rows = previous_rows.get(&cluster.group_key).copied().unwrap_or(0);
            previous_shares.insert(cluster.cluster_id, share(cluster.size, rows));
        }
    }
    let mut groups = BTreeMap::new();
    for window in catalogue.read::<WindowRow>(files)? {
        let (key, has_previous) = (window.group_key.clone(), previous_rows.contains_key(&window.group_key));
        groups.insert(key, GroupView { window, has_previous, unassigned: BTreeMap::new(), clusters: Vec::new() });
    }

    let mut energies: HashMap<ClusterId, Energy> = HashMap::default();
    for member in catalogue.read::<MemberRow>(files)? {
        if let Some((reason, group)) = member.reason.zip(groups.get_mut(&member.group_key)) {
            *group.unassigned.entry(reason).or_default() += 1;
        }
        if let Some((id, kwh)) = member.cluster_id.zip(member.total_kwh) {
            let energy = energies.entry(id).or_default();
            energy.total_kwh += kwh;
            energy.base_kwh += member.base_kwh.unwrap_or(0.0);
            energy.unusual_days += i64::from(member.unusual == Some(true));
        }
    }
    for cluster in catalogue.read::<ClusterRow>(files)? {
        let Some(group) = groups.get_mut(&cluster.group_key) else { continue };
        let parents = cluster.parents.iter().filter_map(|parent| previous_shares.get(parent).copied());
        let previous_share = parents.reduce(|a, b| a + b).filter(|_| cluster.status != Status::Split);
        let trend = previous_share.map(|before| Trend::of(cluster.size, group.window.row_count, before));
        let (share, energy) = (share(cluster.size, group.window.row_count), energies.get(&cluster.cluster_id).copied());
        group.clusters.push(ClusterView { cluster, share, previous_share, trend, energy });
    }
    Ok(groups.into_values().sorted_by_key(|group| std::cmp::Reverse(group.window.row_count)).collect())
}
