//! A window's rows as history takes them.

use std::sync::Arc;

use arrow_array::UInt32Array;
use arrow_array::builder::StringBuilder;

use crate::kinds::{Energy, RowBlock, Rows, Standing};
use crate::matrix::Place;
use crate::tables::{BLOCK_BYTES, Block, Column, HistoryColumns, HistoryRow, MemberColumns, MemberRow, Snapshot};

pub struct ClosedWindow {
    pub snapshot: Snapshot,
    pub rows: WindowRows,
}

/// What `members` lacks of one group's rows. Their text stays in the panes' blocks until it is asked for.
pub(super) struct GroupRows {
    blocks: Vec<Arc<RowBlock>>,
    order: Vec<Place>,
    standings: Vec<Standing>,
}

impl GroupRows {
    pub fn of(rows: &mut Rows, standings: Vec<Standing>) -> Self {
        // `members` has these by now. A block that a pane shares keeps them.
        for block in rows.blocks.iter_mut().filter_map(Arc::get_mut) {
            (block.times, block.ids, block.slots) = Default::default();
        }
        Self { blocks: std::mem::take(&mut rows.blocks), order: std::mem::take(&mut rows.order), standings }
    }
}

/// The rows of all groups, in the order of `members`.
pub struct WindowRows {
    pub(super) members: Vec<Block<MemberRow>>,
    pub(super) groups: Vec<GroupRows>,
}

/// A row's place in its block of `members`, and where the kind has it.
type Picked<'a> = (u32, &'a RowBlock, usize);

impl WindowRows {
    pub fn count(&self) -> usize {
        self.members.iter().map(Block::rows).sum()
    }

    pub fn blocks(&self, wanted: Standing) -> impl Iterator<Item = Block<HistoryRow>> {
        let mut all = self.groups.iter().flat_map(|group| {
            let located = |place: &Place| (&*group.blocks[place.block as usize], place.at as usize);
            group.order.iter().map(located).zip(&group.standings)
        });
        self.members.iter().flat_map(move |members| {
            let rows = (0..members.rows() as u32).zip(&mut all).filter(|(_, (_, standing))| **standing == wanted);
            let (picked, mut done): (Vec<Picked>, _) = (rows.map(|(row, (it, _))| (row, it.0, it.1)).collect(), 0);
            std::iter::from_fn(move || {
                let block = (done < picked.len()).then(|| first_block(members, &picked[done..]))?;
                done += block.rows();
                Some(block)
            })
        })
    }
}

/// As many of the rows as fit into a block.
fn first_block(members: &Block<MemberRow>, picked: &[Picked]) -> Block<HistoryRow> {
    let mut texts = StringBuilder::with_capacity(picked.len(), 0);
    let fitting = picked.iter().take_while(|&&(_, block, at)| {
        let fits = texts.values_slice().len() < BLOCK_BYTES;
        fits.then(|| texts.append_option(block.text(at))).is_some()
    });
    let picked = &picked[..fitting.count()];
    let (count, text_bytes) = (picked.len(), texts.values_slice().len());
    let (from, places) = (MemberColumns::of(members), &picked.iter().map(|it| it.0).collect::<UInt32Array>());
    let facts = || picked.iter().map(|&(_, block, at)| block.series.get(at));
    let are_days = facts().any(|facts| facts.is_some_and(|facts| facts.local_date.is_some()));
    let energy = || facts().map(|facts| facts?.energy);
    let is_complete = |energy: Option<Energy>| energy.is_some_and(|energy| energy.is_complete);
    HistoryColumns {
        group_key: from.group_key.at(places),
        id: from.id.at(places),
        event_time: from.event_time.at(places),
        cluster_id: from.cluster_id.at(places),
        story_id: from.story_id.at(places),
        score: from.score.at(places),
        reason: from.reason.at(places),
        role: from.role.at(places),
        last_window: from.window_end.at(places),
        text: if text_bytes > 0 { Column::of_array(Arc::new(texts.finish())) } else { Column::absent(count) },
        features: if text_bytes > 0 || are_days { Column::absent(count) } else { from.features.at(places) },
        kept: from.kept.at(places),
        entity: from.entity.at(places),
        local_date: from.local_date.at(places),
        unit: from.unit.at(places),
        total: from.total.at(places),
        imported: Column::of_some(energy().map(|it| Some(it?.imported()))),
        exported: Column::of_some(energy().map(|it| Some(it?.exported))),
        slot_amounts: match are_days {
            true => picked.iter().map(|&(_, block, at)| block.amounts.get(at)).collect(),
            false => Column::absent(count),
        },
        base: Column::of_some(energy().map(|it| it?.base())),
        out_of_hours: Column::of_some(energy().map(|it| it?.out_of_hours())),
        avoidable: Column::of_some(energy().map(|it| it?.avoidable())),
        expected: Column::of_some(facts().map(|it| it?.expected_amount())),
        unusual: from.unusual.at(places),
        complete: Column::of_some(facts().map(|it| it.filter(|_| are_days).map(|it| is_complete(it.energy)))),
        readings: from.readings.at(places),
        slots: from.slots.at(places),
        unknown: Column::of_some(energy().map(|it| Some(it?.unknown))),
        ignored_readings: from.ignored_readings.at(places),
        reading_log: Column::of_present(picked.iter().map(|&(_, block, at)| block.log(at))),
    }
    .into_block(text_bytes)
}
