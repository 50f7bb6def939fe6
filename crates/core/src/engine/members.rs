//! A window's rows of `members`, the one long table.

use std::ops::Range;

use rayon::prelude::*;

use super::findings::{Findings, placement};
use crate::cluster::Placement;
use crate::kinds::Row;
use crate::matrix::Ix;
use crate::model::{Reason, Text, Time};
use crate::tables::{BLOCK_ROWS, Block, Column, List, MemberColumns, MemberRow, Role, cut_into_blocks};

/// What all blocks of a window share.
struct Members<'a> {
    found: &'a Findings<'a>,
    window_start: Column<Time>,
    window_end: Column<Time>,
    group_key: Column<Text>,
    /// The names of the selected feature values, and where each column of the matrix is among them.
    names: Column<Text>,
    name_of: Vec<Option<u32>>,
    in_core: Vec<bool>,
}

pub(super) fn blocks(found: &Findings) -> Vec<Block<MemberRow>> {
    let (patterns, selection, heading) = (&found.rows.patterns, found.selection, found.heading);
    let (mut name_of, mut in_core) = (vec![None; patterns.features.count()], vec![false; patterns.count()]);
    (0..).zip(&selection.columns).for_each(|(at, column)| name_of[column.index()] = Some(at));
    selection.core.iter().for_each(|pattern| in_core[pattern.index()] = true);
    let longest = found.rows.count().min(BLOCK_ROWS);
    let members = Members {
        found,
        window_start: Column::of(std::iter::repeat_n(&heading.closing.window.start, longest)),
        window_end: Column::of(std::iter::repeat_n(&heading.closing.window.end, longest)),
        group_key: Column::picked([&**heading.group].into_iter(), std::iter::repeat_n(Some(0), longest)),
        names: Column::of_strings(selection.columns.iter().map(|column| Some(patterns.features.name(column.index())))),
        name_of,
        in_core,
    };
    cut_into_blocks(found.rows.iter().map(Row::written_bytes)).into_par_iter().map(|it| members.block(it)).collect()
}

impl Members<'_> {
    fn block(&self, (range, bytes): (Range<usize>, usize)) -> Block<MemberRow> {
        let rows: &[Row] = &range.clone().map(|at| self.found.rows.get(at)).collect::<Vec<_>>();
        let Findings { clustering, identities, .. } = self.found;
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
        MemberColumns {
            window_start: self.window_start.first(rows.len()),
            window_end: self.window_end.first(rows.len()),
            group_key: self.group_key.first(rows.len()),
            id: Column::of_strings(rows.iter().map(|row| Some(row.id()))),
            event_time: Column::of_present(rows.iter().map(|row| row.time().known().map(|_| row.time()))),
            first_seen: range.map(|row| self.found.is_new(row)).collect(),
            cluster_id: Column::of_present(placements.iter().map(|it| Some(&identities[it.label()?.index()].id))),
            role: Column::picked(
                Role::ALL.iter().map(|role| role.as_str()),
                rows.iter().zip(&placements).map(|placed| Some(role(placed) as u32)),
            ),
            reason: Column::picked(
                Reason::ALL.iter().map(|reason| reason.as_str()),
                placements.iter().map(|it| if let Placement::Out(reason) = it { Some(*reason as u32) } else { None }),
            ),
            score: placements.iter().map(score).collect(),
            features: self.features(rows),
            x: coordinate(0),
            y: coordinate(1),
            kept: match rows.iter().any(|row| row.kept().0.is_some()) {
                true => Column::of(rows.iter().map(|row| row.kept())),
                false => Column::absent(rows.len()),
            },
            entity: Column::of_present(facts().map(|it| Some(&it?.entity))),
            local_date: Column::of_some(facts().map(|it| it?.local_date)),
            readings: Column::of_some(facts().map(|it| Some(it?.readings.into()))),
            total_kwh: Column::of_some(energy().map(|it| Some(it?.total_kwh))),
            base_kwh: Column::of_some(energy().map(|it| Some(it?.base_kwh))),
            expected_kwh: Column::of_some(facts().map(|it| Some(it?.expected?.0))),
            unusual: Column::of_some(facts().map(|it| Some(it?.expected?.1))),
            slots: match rows.iter().any(|row| row.slots().is_some()) {
                true => Column::of_strings(rows.iter().map(|row| row.slots())),
                false => Column::absent(rows.len()),
            },
            unknown_kwh: Column::of_some(energy().map(|it| Some(it?.unknown_kwh))),
            ignored_readings: Column::of_some(energy().map(|it| Some(it?.ignored_readings.into()))),
        }
        .into_block(bytes)
    }

    fn features(&self, rows: &[Row]) -> Column<List<Text>> {
        let columns = |row: &Row| row.pattern.map_or(&[][..], |pattern| self.found.rows.patterns.matrix.line(pattern));
        let mut picks = Vec::with_capacity(rows.iter().map(|row| columns(row).len()).sum());
        let mut starts = Vec::with_capacity(rows.len() + 1);
        starts.push(0);
        for row in rows {
            picks.extend(columns(row).iter().filter_map(|column| self.name_of[column.index()]));
            starts.push(picks.len() as i32);
        }
        Column::of_picked_lists(&self.names, picks, starts)
    }
}
