//! Moving an older checkpoint past what later ones have published, so that nothing is done twice.

use std::collections::BTreeSet;

use fitstream_core::model::{PartitionId, Span, StreamId, Text, Time};
use fitstream_core::tables::{ClusterRow, WindowRow};
use fitstream_core::window::{Grid, Shape, WindowIx};

use crate::checkpoint::{Manifest, State};
use crate::error::Result;
use crate::source::kafka::KafkaMark;
use crate::store::Store;
use crate::tables::Catalogue;

/// What the tables hold beyond the checkpoint.
#[derive(Default)]
pub struct Since {
    pub checkpoint: u64,
    /// Whether a window was published that the checkpoint still holds open.
    pub has_windows: bool,
    /// Counts of events, each with its newest time.
    pub events: Vec<(usize, Time)>,
    /// Inputs that are no topic of the checkpoint.
    pub unplaced: BTreeSet<Text>,
}

/// `None` if the tables do not fit the checkpoint.
pub fn with_tables(store: &Store, stream: StreamId, base: &mut Manifest) -> Result<Option<Since>> {
    let (catalogue, State { progress, positions, shape, .. }) = (Catalogue::of_stream(store, stream)?, &mut base.state);
    let open = progress.open_window();
    for files in catalogue.windows().iter().rev() {
        let Some(window) = catalogue.read::<WindowRow>(files)?.pop() else { continue };
        let Some(index) = index_of(&window, *shape) else { return Ok(None) };
        if Some(index) < open {
            break;
        }
        progress.pass_window(index);
        catalogue.read::<ClusterRow>(files)?.iter().for_each(|row| progress.pass_cluster(row.cluster_id));
    }
    let mut since = Since { has_windows: progress.open_window() != open, ..Since::default() };
    for row in catalogue.intake_after(stream, base.number)? {
        since.checkpoint = row.checkpoint as u64;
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
    Ok(Some(since))
}

/// `None` if the window has another shape, which was then chosen after the checkpoint.
fn index_of(row: &WindowRow, shape: Shape) -> Option<WindowIx> {
    let Shape::Sliding { size, slide } = shape else { return Some(WindowIx(0)) };
    let grid = Grid::new(size, slide, row.zone());
    let window = grid.window(grid.first_holding(row.window_end - Span::MICROSECOND));
    ((window.start, window.end) == (row.window_start, row.window_end)).then_some(window.index)
}
