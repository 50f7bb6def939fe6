//! A window's rows of `members`, the one long table.

use std::ops::Range;

use rayon::prelude::*;

use super::findings::{Findings, placement};
use super::following::Tracked;
use crate::cluster::Placement;
use crate::kinds::Row;
use crate::matrix::Ix;
use crate::model::{Reason, Text, Time, Unit};
use crate::pool::compacted;
use crate::tables::{BLOCK_ROWS, Block, Column, List, MemberColumns, MemberRow, Role, cut_into_blocks};

/// A block's rows, the bytes of their text, and their selected feature values.
pub(super) struct Begun(Range<usize>, usize, Column<List<Text>>);

/// Makes the one column that needs the matrix, so that the matrix can make way for the others.
pub(super) fn begin(found: &Findings) -> Vec<Begun> {
    let (rows, selected) = (&*found.rows, &found.selection.columns);
    let names = Column::of_strings(selected.iter().map(|column| Some(rows.patterns.features.name(column.index()))));
    let mut name_of = vec![None; rows.patterns.features.count()];
    (0..).zip(selected).for_each(|(at, column)| name_of[column.index()] = Some(at));
    let begin = |(range, bytes): (Range<usize>, usize)| {
        let columns = |pattern: &Result<_, _>| pattern.map_or(&[][..], |pattern| rows.patterns.matrix.line(pattern));
        let lines = rows.pattern_of[range.clone()].iter().map(columns);
        let mut picks = Vec::with_capacity(lines.clone().map(<[_]>::len).sum());
        let mut starts = Vec::with_capacity(range.len() + 1);
        starts.push(0);
        for line in lines {
            picks.extend(line.iter().filter_map(|column| name_of[column.index()]));
            starts.push(picks.len() as i32);
        }
        // Of a meter-day's slots, under a third are selected.
        Begun(range, bytes, Column::of_picked_lists(&names, compacted(&picks), starts))
    };
    cut_into_blocks(rows.iter().map(Row::written_bytes)).into_par_iter().map(begin).collect()
}

/// What all blocks of a window share.
struct Members<'a> {
    found: &'a Findings<'a>,
    window_start: Column<Time>,
    window_end: Column<Time>,
    group_key: Column<Text>,
    in_core: Vec<bool>,
}

pub(super) fn complete(found: &Findings, begun: Vec<Begun>) -> Vec<Block<MemberRow>> {
    let (heading, mut in_core) = (found.heading, vec![false; found.clustering.placements.len()]);
    found.selection.core.iter().for_each(|pattern| in_core[pattern.index()] = true);
    let longest = found.rows.count().min(BLOCK_ROWS);
    let members = Members {
        found,
        window_start: Column::of(std::iter::repeat_n(&heading.closing.window.start, longest)),
        window_end: Column::of(std::iter::repeat_n(&heading.closing.window.end, longest)),
        group_key: Column::picked([&**heading.group].into_iter(), std::iter::repeat_n(Some(0), longest)),
        in_core,
    };
    begun.into_par_iter().map(|begun| members.block(begun)).collect()
}

impl Members<'_> {
    fn block(&self, Begun(range, bytes, features): Begun) -> Block<MemberRow> {
        let rows: &[Row] = &range.clone().map(|at| self.found.rows.get(at)).collect::<Vec<_>>();
        let Findings { clustering, tracked: Tracked { identities, stories, .. }, .. } = self.found;
        let placements: Vec<_> = rows.iter().map(|row| placement(clustering, row.pattern)).collect();
        let role = |(row, placement): (&Row, &Placement)| match (row.pattern, placement) {
            (Ok(pattern), Placement::In { .. }) if self.in_core[pattern.index()] => Role::Core,
            (_, Placement::In { .. }) => Role::Assigned,
            (_, Placement::Out(_)) => Role::Unassigned,
        };
        let score = |it: &Placement| if let Placement::In { score, .. } = *it { Some(score.into()) } else { None };
        let coordinate = |axis: usize| {
            let of_row = |row: &Row| Some((*clustering.coordinates.get(row.pattern.ok()?.index())?)?[axis].into());
            Column::of_some(rows.iter().map(of_row))
        };
        let facts = || rows.iter().map(|row| row.series());
        let energy = || facts().map(|facts| facts?.energy);
        let in_kwh = || facts().map(|facts| facts.filter(|it| it.unit == Some(Unit::Kwh)));
        let total = Column::of_some(energy().map(|it| Some(it?.total)));
        MemberColumns {
            window_start: self.window_start.first(rows.len()),
            window_end: self.window_end.first(rows.len()),
            group_key: self.group_key.first(rows.len()),
            id: Column::of_strings(rows.iter().map(|row| Some(row.id()))),
            event_time: Column::of_present(rows.iter().map(|row| row.time().known().map(|_| row.time()))),
            first_seen: range.map(|row| self.found.is_new(row)).collect(),
            cluster_id: Column::of_present(placements.iter().map(|it| Some(&identities[it.label()?.index()].id))),
            story_id: Column::of_present(placements.iter().map(|it| stories.get(it.label()?.index()))),
            role: Column::picked(
                Role::ALL.iter().map(|role| role.as_str()),
                rows.iter().zip(&placements).map(|placed| Some(role(placed) as u32)),
            ),
            reason: Column::picked(
                Reason::ALL.iter().map(|reason| reason.as_str()),
                placements.iter().map(|it| if let Placement::Out(reason) = it { Some(*reason as u32) } else { None }),
            ),
            score: placements.iter().map(score).collect(),
            features,
            x: coordinate(0),
            y: coordinate(1),
            kept: match rows.iter().any(|row| row.kept().0.is_some()) {
                true => Column::of(rows.iter().map(|row| row.kept())),
                false => Column::absent(rows.len()),
            },
            entity: match facts().any(|it| it.is_some()) {
                true => Column::of_runs(rows.iter().map(|row| row.entity())),
                false => Column::absent(rows.len()),
            },
            local_date: Column::of_some(facts().map(|it| it?.local_date)),
            readings: Column::of_some(facts().map(|it| Some(it?.readings.into()))),
            unit: match facts().any(|it| it.is_some_and(|it| it.local_date.is_some())) {
                true => {
                    Column::picked(Unit::ALL.iter().map(|it| it.as_str()), facts().map(|it| Some(it?.unit? as u32)))
                }
                false => Column::absent(rows.len()),
            },
            total_kwh: match facts().flatten().all(|it| it.unit.is_none_or(|unit| unit == Unit::Kwh)) {
                true => total.first(rows.len()),
                false => Column::of_some(in_kwh().map(|it| Some(it?.energy?.total))),
            },
            total,
            base_kwh: Column::of_some(in_kwh().map(|it| it?.energy?.base())),
            expected_kwh: Column::of_some(in_kwh().map(|it| it?.expected_amount())),
            unusual: Column::of_some(facts().map(|it| Some(it?.expected?.1))),
            slots: match rows.iter().any(|row| row.slots().is_some()) {
                true => Column::of_strings(rows.iter().map(|row| row.slots())),
                false => Column::absent(rows.len()),
            },
            flaws: match rows.iter().any(|row| row.flaws().is_some()) {
                true => Column::of_strings(rows.iter().map(|row| row.flaws())),
                false => Column::absent(rows.len()),
            },
            unknown_kwh: Column::of_mostly_zeros(in_kwh().map(|it| Some(it?.energy?.unknown))),
            ignored_readings: Column::of_mostly_zeros(energy().map(|it| Some(it?.ignored_readings.into()))),
        }
        .into_block(bytes)
    }
}
