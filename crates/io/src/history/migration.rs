//! Making the history of an output that has only snapshots, as those of version 0.1.0 do.

use std::collections::BTreeMap;
use std::sync::Arc;

use fitstream_core::kinds::Standing;
use fitstream_core::model::{KindName, StreamId, Text, Time};
use fitstream_core::pool::Threads;
use fitstream_core::tables::{BLOCK_ROWS, Block, HistoryRow, MemberRow, Snapshot, WindowRow};
use itertools::Itertools;

use super::{History, Recorder};
use crate::error::Result;
use crate::runtime::RetryPolicy;
use crate::store::{Memory, StagingArea, Store};
use crate::tables::Catalogue;

impl History {
    /// Gives a stream's snapshots to history, as of `checkpoint`. The caller removes what is staged.
    /// The rows from `open_from` on are in the stream's next window.
    pub fn catch_up(
        &self,
        snapshots: &Store,
        area: StagingArea,
        (stream, checkpoint): (StreamId, u64),
        open_from: Option<Time>,
    ) -> Result<()> {
        let catalogue = Catalogue::of_stream(snapshots, stream)?;
        let mut recorder = Recorder::new(area, stream, checkpoint);
        // The rows of each group's latest window.
        let (mut latest, mut kind) = (BTreeMap::<(Text, Text), HistoryRow>::new(), KindName::Posts);
        let mut missing_until = None;
        for end in catalogue.windows().iter().map(|window| window.end) {
            let Some(windows) = catalogue.read_if_kept::<WindowRow>(end)? else { continue };
            kind = windows.first().map_or(kind, |window| window.kind);
            // Without its members, a window says nothing of the rows.
            let members = catalogue.read_if_kept::<MemberRow>(end)?;
            if members.is_none() && !windows.is_empty() {
                missing_until = Some(end);
            }
            let blocks = members.iter().flat_map(|rows| rows.chunks(BLOCK_ROWS)).map(Block::of_rows).collect();
            let mut next = BTreeMap::new();
            for member in members.into_iter().flatten() {
                let key = (member.group_key.clone(), member.id.clone());
                // An id that comes again after the previous window is another event, unless it names a series.
                if !member.first_seen || member.entity.is_some() {
                    latest.remove(&key);
                }
                next.insert(key, HistoryRow::of_member(member));
            }
            let start = windows.first().map(|window| window.window_start);
            let has_left = |key: &_, row: &mut HistoryRow| {
                kind != KindName::Prices && (row.event_time < start || next.contains_key(key))
            };
            add(&mut recorder, Standing::Settled, latest.extract_if(.., has_left).map(|(_, row)| row))?;
            latest.append(&mut next);
            let clusters = catalogue.read_if_kept(end)?.unwrap_or_default();
            recorder.add_window(&Snapshot { windows, clusters, members: blocks, ..Snapshot::default() })?;
        }
        let stays = |row: &HistoryRow| kind == KindName::Prices || (open_from.is_some() && row.event_time >= open_from);
        let (open, settled): (Vec<_>, Vec<_>) = latest.into_values().partition(stays);
        add(&mut recorder, Standing::Settled, settled.into_iter())?;
        add(&mut recorder, Standing::Open, open.into_iter())?;
        missing_until.map_or(Ok(()), |until| self.note_missing_rows(until))?;
        recorder.finish()?.map_or(Ok(()), |changes| self.apply(&changes))
    }

    /// The same in memory, for a command that only reads.
    pub fn from_snapshots(snapshots: &Store, streams: &[StreamId]) -> Result<Self> {
        let store = Store::new(Arc::new(Memory::default()), &snapshots.to_string(), RetryPolicy::default());
        let history = Self::new(store.clone());
        let area = StagingArea { store, prefix: "staged/".to_owned(), count: Arc::default() };
        for &stream in streams {
            history.catch_up(snapshots, area.clone(), (stream, 0), None)?;
        }
        Ok(history)
    }
}

fn add(recorder: &mut Recorder, standing: Standing, rows: impl Iterator<Item = HistoryRow>) -> Result<()> {
    let in_order = rows.sorted_by_key(|row| row.event_time).collect_vec();
    recorder.add_rows(standing, in_order.chunks(BLOCK_ROWS).map(Block::of_rows), Threads::All)
}
