//! All that a page tells of one group, and the choice of the clusters that it shows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fitstream_core::model::{ClusterId, KindName, Text, Time};
use fitstream_core::tables::{ClusterRow, DefiningCell, FeatureRow, MemberRow, Table, WindowRow};
use fitstream_io::error::Result;
use fitstream_io::tables::Catalogue;
use foldhash::HashMap;
use itertools::Itertools;

use super::{Change, Energy, History, Life};

/// How many clusters of a group get a colour. More cannot be told apart.
const COLOURS: usize = 20;
/// For all groups of a page together.
const MOST_PORTRAITS: usize = 150;
const MOST_NEWS: usize = 5;
/// A schedule that is on for less of its time is drawn as the background that it is.
const IDLE_SHARE: f64 = 0.05;

#[derive(Clone, Copy)]
pub enum Colour {
    Nth(usize),
    Idle,
}

/// A cluster in the last window or, if it has ended, in the window where it was largest.
pub struct Portrait {
    pub row: ClusterRow,
    pub frame: usize,
    pub colour: Option<Colour>,
    /// Best fit first.
    pub members: Vec<MemberRow>,
    /// The names of the steps of its profile.
    pub steps: Vec<Text>,
    /// The selected feature values of its members, by name.
    pub values: Vec<DefiningCell>,
}

pub struct Story {
    /// The last window, its rows and its selected feature values.
    pub window: WindowRow,
    pub members: Vec<MemberRow>,
    pub selected: Vec<FeatureRow>,
    pub history: History,
    /// Those with a colour come first.
    pub portraits: Vec<Portrait>,
    pub energy: Energy,
    /// Prices: the rows of the frame before the last, and those of the reference frame.
    pub earlier_members: Vec<(usize, Vec<MemberRow>)>,
}

impl Story {
    pub(super) fn begin(catalogue: &Catalogue, window: &WindowRow) -> Result<Self> {
        let source = Source { catalogue, group: &window.group_key, end: window.window_end };
        let members = source.members()?;
        Ok(Self {
            window: window.clone(),
            selected: source.rows(|it: &FeatureRow| &it.group_key)?,
            history: History::default(),
            portraits: Vec::new(),
            energy: Energy::new(&members),
            earlier_members: Vec::new(),
            members,
        })
    }

    /// `stories` is how many share the page.
    pub(super) fn finish(&mut self, catalogue: &Catalogue, stories: usize) -> Result<()> {
        self.history.choose_reference();
        self.energy.finish(&self.members);
        let (chosen, last) = (self.choose(MOST_PORTRAITS / stories), self.history.last());
        let mut by_frame = BTreeMap::<usize, BTreeSet<ClusterId>>::new();
        for &id in &chosen {
            let life = &self.history.lives[&id];
            by_frame.entry(if life.last() == last { last } else { life.peak().0 }).or_default().insert(id);
        }
        let source =
            |frame: usize| Source { catalogue, group: &self.window.group_key, end: self.history.frames[frame].end };
        for (frame, ids) in by_frame {
            self.portraits.extend(source(frame).portraits(frame, &ids)?);
        }
        if self.window.kind == KindName::Prices {
            let frames: BTreeSet<_> = last.checked_sub(1).into_iter().chain(self.history.reference).collect();
            for frame in frames.into_iter().rev() {
                self.earlier_members.push((frame, source(frame).members()?));
            }
        }
        self.portraits.sort_by_key(|portrait| chosen.iter().position(|&id| id == portrait.row.cluster_id));
        for Portrait { row, .. } in &self.portraits {
            self.history.lives.entry(row.cluster_id).and_modify(|life| life.label = row.label.clone());
        }
        self.paint();
        Ok(())
    }

    /// The clusters of the last window, largest first.
    pub fn current(&self) -> Vec<(ClusterId, &Life)> {
        self.ranked(|life| life.size_in(self.history.last()))
    }

    /// Those of the current clusters whose change is `wanted`.
    pub fn changed(&self, wanted: fn(Change) -> bool) -> Vec<(ClusterId, &Life)> {
        self.current().into_iter().filter(|(_, life)| wanted(self.history.change(life))).collect()
    }

    /// The clusters for which `measure` is above zero, by that measure.
    pub fn ranked(&self, measure: impl Fn(&Life) -> i64) -> Vec<(ClusterId, &Life)> {
        let lives = self.history.lives.iter().map(|(&id, life)| (id, life)).filter(|(_, life)| measure(life) > 0);
        lives.sorted_by_cached_key(|(_, life)| Reverse(measure(life))).collect()
    }

    pub fn portrait(&self, id: ClusterId) -> Option<&Portrait> {
        self.portraits.iter().find(|portrait| portrait.row.cluster_id == id)
    }

    /// Topics come and go, so news and past peaks lead. Schedules and sectors last, so the present does.
    fn choose(&self, most: usize) -> Vec<ClusterId> {
        let lists = match self.window.kind {
            KindName::Posts | KindName::Records => vec![
                (self.changed(|change| change == Change::New), MOST_NEWS),
                (self.changed(|change| matches!(change, Change::Growing(_))), MOST_NEWS),
                (self.current(), MOST_NEWS),
                (self.ranked(|life| life.peak().1), COLOURS - MOST_NEWS),
            ],
            KindName::Meters => {
                vec![(self.current(), COLOURS), (self.ranked(|life| life.sizes.iter().map(|it| it.1).sum()), COLOURS)]
            }
            KindName::Prices => Vec::new(),
        };
        let leading = lists.into_iter().flat_map(|(list, most)| list.into_iter().take(most));
        let coloured = leading.unique_by(|&(id, _)| id).take(COLOURS);
        coloured.chain(self.current()).map(|(id, _)| id).unique().take(most).collect()
    }

    /// A colour follows from the id, and so lasts from report to report, unless an older cluster has it.
    fn paint(&mut self) {
        let mut coloured: Vec<_> = self.portraits.iter_mut().take(COLOURS).collect();
        coloured.sort_by_key(|portrait| portrait.row.cluster_id);
        if let Some(idle) = coloured.iter().position(|it| it.row.on_share.is_some_and(|share| share < IDLE_SHARE)) {
            coloured.remove(idle).colour = Some(Colour::Idle);
        }
        let mut free = [true; COLOURS];
        for portrait in &mut coloured {
            let own = (portrait.row.cluster_id.0 - 1).rem_euclid(COLOURS as i64) as usize;
            portrait.colour = std::mem::take(&mut free[own]).then_some(Colour::Nth(own));
        }
        let spare = (0..COLOURS).filter(|&nth| free[nth]).map(Colour::Nth);
        coloured.iter_mut().filter(|it| it.colour.is_none()).zip(spare).for_each(|(it, spare)| it.colour = Some(spare));
    }
}

/// One group's part of one window.
struct Source<'a> {
    catalogue: &'a Catalogue,
    group: &'a Text,
    end: Time,
}

impl Source<'_> {
    fn rows<T: Table>(&self, group_of: fn(&T) -> &Text) -> Result<Vec<T>> {
        let mut rows = self.catalogue.read(&self.catalogue.windows()[self.catalogue.ended_by(self.end) - 1])?;
        rows.retain(|row| group_of(row) == self.group);
        rows.shrink_to_fit();
        Ok(rows)
    }

    fn members(&self) -> Result<Vec<MemberRow>> {
        self.rows(|it: &MemberRow| &it.group_key)
    }

    fn portraits(&self, frame: usize, ids: &BTreeSet<ClusterId>) -> Result<Vec<Portrait>> {
        let steps = self.rows(|it: &WindowRow| &it.group_key)?.pop().and_then(|window| window.profile_steps);
        let mut all = self.members()?;
        all.sort_by(|a, b| b.score.unwrap_or(0.0).total_cmp(&a.score.unwrap_or(0.0)));
        let everywhere = supports(&all);
        let portrait = |row: ClusterRow| {
            let members: Vec<_> = all.iter().filter(|it| it.cluster_id == Some(row.cluster_id)).cloned().collect();
            let value = |(name, support): (&Text, i64)| {
                let lift = support as f64 * all.len() as f64 / (members.len() as f64 * everywhere[name] as f64);
                DefiningCell { name: name.clone(), support, lift }
            };
            let values = supports(&members).into_iter().sorted().map(value).collect();
            Portrait { row, frame, colour: None, steps: steps.as_deref().unwrap_or_default().to_vec(), values, members }
        };
        let clusters = self.rows(|it: &ClusterRow| &it.group_key)?;
        Ok(clusters.into_iter().filter(|row| ids.contains(&row.cluster_id)).map(portrait).collect())
    }
}

fn supports(members: &[MemberRow]) -> HashMap<&Text, i64> {
    let mut supports = HashMap::default();
    members.iter().flat_map(|member| member.features.iter()).for_each(|name| *supports.entry(name).or_default() += 1);
    supports
}
