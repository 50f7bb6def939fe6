//! All that a page tells of one group, and the choice of the clusters that it shows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fitstream_core::model::{ClusterId, KindName, Period, RowKey, Span, Text, Time};
use fitstream_core::tables::{AlertRow, ClusterRow, DefiningCell, FeatureRow, MemberRow, WindowRow};
use fitstream_io::error::Result;
use foldhash::HashMap;
use itertools::Itertools;

use super::{Change, Energy, Life, Lineage};
use crate::archive::stories::Story;
use crate::archive::{Archive, Scope};

/// How many clusters of a group get a colour. More cannot be told apart.
const COLOURS: usize = 20;
/// For all groups of a page together.
const MOST_PORTRAITS: usize = 150;
pub const STORIES_SHOWN: usize = 20;
const MOST_NEWS: usize = 5;
const QUOTES: usize = 3;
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
    /// Typical posts, where history has their text.
    pub quotes: Vec<(RowKey, Text)>,
}

pub struct Chapter {
    /// The last window, its rows and its selected feature values.
    pub window: WindowRow,
    /// If not, each of its rows is where its own last window put it.
    pub has_snapshot: bool,
    pub members: Vec<MemberRow>,
    pub selected: Vec<FeatureRow>,
    pub lineage: Lineage,
    /// Those with a colour come first.
    pub portraits: Vec<Portrait>,
    /// Of the period, the largest first. Only those that a page shows have labels.
    pub stories: Vec<Story>,
    /// Of the period, oldest first.
    pub alerts: Vec<AlertRow>,
    pub energy: Energy,
    /// Prices: the rows of the frame before the last, and those of the reference frame.
    pub earlier_members: Vec<(usize, Vec<MemberRow>)>,
}

impl Chapter {
    pub(super) fn begin(archive: &Archive, window: &WindowRow, rows: &Scope) -> Result<Self> {
        let source = Source { archive, group: &window.group_key, end: window.window_end };
        let (members, has_snapshot) = source.members()?;
        let until = rows.to.map(|to| (to - Span::MICROSECOND).date(&archive.zone));
        Ok(Self {
            window: window.clone(),
            has_snapshot,
            selected: source.own(archive.features(source.end)?, |it| &it.group_key),
            lineage: Lineage::default(),
            portraits: Vec::new(),
            stories: Vec::new(),
            alerts: Vec::new(),
            energy: Energy::new(&members, until),
            earlier_members: Vec::new(),
            members,
        })
    }

    /// `chapters` is how many share the page.
    pub(super) fn finish(&mut self, archive: &Archive, chapters: usize) -> Result<()> {
        let shown = STORIES_SHOWN.min(self.stories.len());
        archive.name_stories(&mut self.stories[..shown], self.lineage.frames.first().map(|frame| frame.end))?;
        let (chosen, last) = (self.choose(MOST_PORTRAITS / chapters), self.lineage.last());
        let mut by_frame = BTreeMap::<usize, BTreeSet<ClusterId>>::new();
        for &id in &chosen {
            let life = &self.lineage.lives[&id];
            by_frame.entry(if life.last() == last { last } else { life.peak().0 }).or_default().insert(id);
        }
        let source =
            |frame: usize| Source { archive, group: &self.window.group_key, end: self.lineage.frames[frame].end };
        for (frame, ids) in by_frame {
            let earlier = (source(frame).end != self.window.window_end).then(|| source(frame).members()).transpose()?;
            let members = earlier.as_ref().map_or(&self.members, |(members, _)| members);
            self.portraits.extend(source(frame).portraits(frame, &ids, members)?);
        }
        if self.window.kind == KindName::Prices {
            let frames: BTreeSet<_> = last.checked_sub(1).into_iter().chain(self.lineage.reference).collect();
            for frame in frames.into_iter().rev() {
                self.earlier_members.push((frame, source(frame).members()?.0));
            }
        }
        self.portraits.sort_by_key(|portrait| chosen.iter().position(|&id| id == portrait.row.cluster_id));
        for Portrait { row, .. } in &self.portraits {
            self.lineage.lives.entry(row.cluster_id).and_modify(|life| life.label = row.label.clone());
        }
        self.paint();
        if self.window.kind == KindName::Posts { self.quote(archive) } else { Ok(()) }
    }

    /// A page names the posts that it quotes, so that they can be erased from it when nothing else has them any more.
    fn quote(&mut self, archive: &Archive) -> Result<()> {
        // Copies of one post have the same score, so those of other scores come first.
        let typical = |it: &Portrait| {
            let distinct = it.members.iter().dedup_by(|a, b| a.score == b.score).take(QUOTES);
            distinct.chain(it.members.iter().take(QUOTES)).cloned().collect_vec()
        };
        let members = self.portraits.iter().flat_map(typical).collect_vec();
        let times = members.iter().map(|member| member.event_time.map_or(Period::ALWAYS, Period::at));
        let rows = archive
            .rows_with_ids(&members.iter().map(|it| it.id.clone()).collect(), &Period::joined(times.collect()))?;
        let own = rows.into_iter().filter(|row| row.group_key == self.window.group_key);
        let texts: HashMap<_, _> = own.filter_map(|row| Some(((row.id, row.event_time), row.text?))).collect();
        for portrait in &mut self.portraits {
            let quote = |it: MemberRow| Some((RowKey::of(&it.id), texts.get(&(it.id, it.event_time))?.clone()));
            portrait.quotes = typical(portrait)
                .into_iter()
                .filter_map(quote)
                .unique_by(|(_, text)| text.clone())
                .take(QUOTES)
                .collect();
        }
        Ok(())
    }

    /// The clusters of the last window, largest first.
    pub fn current(&self) -> Vec<(ClusterId, &Life)> {
        self.ranked(|life| life.size_in(self.lineage.last()))
    }

    /// Those of the current clusters whose change is `wanted`.
    pub fn changed(&self, wanted: fn(Change) -> bool) -> Vec<(ClusterId, &Life)> {
        self.current().into_iter().filter(|(_, life)| wanted(self.lineage.change(life))).collect()
    }

    /// The clusters for which `measure` is above zero, by that measure.
    pub fn ranked(&self, measure: impl Fn(&Life) -> i64) -> Vec<(ClusterId, &Life)> {
        let lives = self.lineage.lives.iter().map(|(&id, life)| (id, life)).filter(|(_, life)| measure(life) > 0);
        lives.sorted_by_cached_key(|(_, life)| Reverse(measure(life))).collect()
    }

    pub fn portrait(&self, id: ClusterId) -> Option<&Portrait> {
        self.portraits.iter().find(|portrait| portrait.row.cluster_id == id)
    }

    /// Topics come and go, so news and the largest of the period lead. Schedules and sectors last, so the present does.
    fn choose(&self, most: usize) -> Vec<ClusterId> {
        let lists = match self.window.kind {
            KindName::Posts | KindName::Records => vec![
                (self.changed(|change| change == Change::New), MOST_NEWS),
                (self.changed(|change| matches!(change, Change::Growing(_))), MOST_NEWS),
                (self.current(), MOST_NEWS),
                (self.ranked(|life| life.rows), COLOURS - MOST_NEWS),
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
    archive: &'a Archive,
    group: &'a Text,
    end: Time,
}

impl Source<'_> {
    fn own<T>(&self, mut rows: Vec<T>, group_of: fn(&T) -> &Text) -> Vec<T> {
        rows.retain(|row| group_of(row) == self.group);
        rows.shrink_to_fit();
        rows
    }

    /// With whether they are from the window's snapshot.
    fn members(&self) -> Result<(Vec<MemberRow>, bool)> {
        self.archive.members(self.end).map(|(members, is_kept)| (self.own(members, |it| &it.group_key), is_kept))
    }

    fn portraits(&self, frame: usize, ids: &BTreeSet<ClusterId>, all: &[MemberRow]) -> Result<Vec<Portrait>> {
        let steps = self.own(self.archive.windows(self.end)?, |it| &it.group_key).pop().and_then(|it| it.profile_steps);
        let everywhere = supports(all);
        let portrait = |row: ClusterRow| {
            let own = all.iter().filter(|it| it.cluster_id == Some(row.cluster_id));
            let members =
                own.sorted_by(|a, b| b.score.unwrap_or(0.0).total_cmp(&a.score.unwrap_or(0.0))).cloned().collect_vec();
            let value = |(name, support): (&Text, i64)| {
                let lift = support as f64 * all.len() as f64 / (members.len() as f64 * everywhere[name] as f64);
                DefiningCell { name: name.clone(), support, lift }
            };
            let values = supports(&members).into_iter().sorted().map(value).collect();
            let steps = steps.as_deref().unwrap_or_default().to_vec();
            Portrait { row, frame, colour: None, steps, values, members, quotes: Vec::new() }
        };
        let clusters = self.own(self.archive.clusters(self.end)?, |it| &it.group_key);
        Ok(clusters.into_iter().filter(|row| ids.contains(&row.cluster_id)).map(portrait).collect())
    }
}

fn supports(members: &[MemberRow]) -> HashMap<&Text, i64> {
    let mut supports = HashMap::default();
    members.iter().flat_map(|member| member.features.iter()).for_each(|name| *supports.entry(name).or_default() += 1);
    supports
}
