//! Moving an older checkpoint past what later ones have published, so that nothing is done twice.

use std::collections::BTreeSet;

use fitstream_core::model::{PartitionId, Span, StreamId, Text, Time};
use fitstream_core::tables::{ClusterRow, IntakeRow, Table, TableName, WindowRow};
use fitstream_core::window::{Grid, Shape, WindowIx};

use super::beyond_repair;
use crate::checkpoint::{Manifest, State};
use crate::error::{Error, Result};
use crate::source::kafka::KafkaMark;
use crate::store::Store;
use crate::tables::{FileName, from_parquet};

/// What the tables hold beyond the checkpoint.
#[derive(Default)]
pub struct Since {
    pub checkpoint: u64,
    pub has_windows: bool,
    /// Counts of events, each with its newest time.
    pub events: Vec<(usize, Time)>,
    /// Inputs that are no topic of the checkpoint.
    pub unplaced: BTreeSet<Text>,
}

pub fn with_tables(store: &Store, stream: StreamId, base: &mut Manifest) -> Result<Since> {
    let mut since = Since { has_windows: pass_windows(store, stream, &mut base.state)?, ..Since::default() };
    let checkpoint_of = |path: &str| path.rsplit_once("/checkpoint-")?.1.split_once('-')?.0.parse::<u64>().ok();
    let files = files(store, TableName::Intake, stream)?.into_iter();
    let later: BTreeSet<_> =
        files.filter_map(|path| Some((checkpoint_of(&path).filter(|&it| it > base.number)?, path))).collect();
    let positions = &mut base.state.positions;
    for (checkpoint, path) in later {
        since.checkpoint = checkpoint;
        for row in rows::<IntakeRow>(store, &path)? {
            since.events.extend(row.last_event_time.map(|newest| ((row.accepted + row.delayed) as usize, newest)));
            let topic = positions.topic.slots().find_map(|(slot, name)| (name == row.source).then_some(slot));
            match topic {
                Some(topic) => {
                    let partition = PartitionId::new(topic, row.source_partition as i32);
                    positions.partitions.insert(partition, KafkaMark::at(row.last_offset + 1));
                }
                None => drop(since.unplaced.insert(row.source)),
            }
        }
    }
    Ok(since)
}

/// Says whether a window was published that the checkpoint still holds open.
fn pass_windows(store: &Store, stream: StreamId, state: &mut State) -> Result<bool> {
    let open = state.progress.open_window();
    for path in files(store, TableName::Windows, stream)?.iter().rev() {
        let Some(window) = rows::<WindowRow>(store, path)?.pop() else { continue };
        let index = index_of(&window, state.shape).ok_or_else(|| beyond_repair(store, stream))?;
        if Some(index) < open {
            break;
        }
        state.progress.pass_window(index);
        let clusters = FileName::of_window(window.window_end, &window.zone(), stream).path(TableName::Clusters);
        rows::<ClusterRow>(store, &clusters)?.iter().for_each(|row| state.progress.pass_cluster(row.cluster_id));
    }
    Ok(state.progress.open_window() != open)
}

/// `None` if the window has another shape, which was then chosen after the checkpoint.
fn index_of(row: &WindowRow, shape: Shape) -> Option<WindowIx> {
    let Shape::Sliding { size, slide } = shape else { return Some(WindowIx(0)) };
    let grid = Grid::new(size, slide, row.zone());
    let window = grid.window(grid.first_holding(row.window_end - Span::MICROSECOND));
    ((window.start, window.end) == (row.window_start, row.window_end)).then_some(window.index)
}

/// One stream's files, oldest first. Without its ending, the name of a whole second sorts before those of its fractions.
fn files(store: &Store, table: TableName, stream: StreamId) -> Result<Vec<String>> {
    let (mut paths, ending) = (store.list(table.as_str())?, format!("-{}.parquet", stream.0));
    paths.retain(|path| path.ends_with(&ending));
    paths.sort_by_cached_key(|path| path.trim_end_matches(&ending).trim_end_matches('Z').to_owned());
    Ok(paths)
}

fn rows<T: Table>(store: &Store, path: &str) -> Result<Vec<T>> {
    let file = store.read(path)?.ok_or_else(|| "it is missing".to_owned());
    file.and_then(from_parquet).map_err(|why| Error::output(store.place(path), why))
}
