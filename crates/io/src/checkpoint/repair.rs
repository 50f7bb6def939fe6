//! Committing a sound checkpoint after a damaged one. Nothing is removed or changed.

use std::collections::BTreeSet;

use fitstream_core::model::{PartitionId, Span, StreamId, Text, Time};
use fitstream_core::tables::{ClusterRow, WindowRow};
use fitstream_core::window::{Grid, Shape, WindowIx};

use super::{
    Chain, Flaw, Manifest, OLDER_MANIFESTS_KEPT, State, Stored, folder, highest, is_sound, manifest_path, read,
};
use crate::error::{Error, Result};
use crate::history::History;
use crate::source::kafka::KafkaMark;
use crate::store::Store;
use crate::tables::Catalogue;

/// What was done for one stream.
pub struct Repair {
    pub stream: StreamId,
    /// The files that were damaged or missing.
    pub damaged: Vec<String>,
    pub losses: Vec<Loss>,
    /// The checkpoint that a run now carries on from.
    pub checkpoint: u64,
}

pub enum Loss {
    /// They stay counted in `intake`, and are in no window that is still to come.
    Events { at_most: usize, newest: Time },
    /// What each group knew of its closed windows.
    Memories,
    /// How far this input was read, which `intake` does not say exactly enough.
    Position(Text),
}

/// Goes through the output's streams. Those that are sound stay as they are.
pub fn repair(store: &Store) -> Result<impl Iterator<Item = Result<Repair>>> {
    if !super::any(store)? {
        return Err(Error::output(store, "it has no checkpoint to repair"));
    }
    Ok(super::streams(store)?.into_iter().filter_map(|stream| repair_stream(store, stream).transpose()))
}

fn repair_stream(store: &Store, stream: StreamId) -> Result<Option<Repair>> {
    let Some(newest) = highest(&store.list(&folder(stream))?) else { return Ok(None) };
    let mut repair = Repair { stream, damaged: Vec::new(), losses: Vec::new(), checkpoint: newest };
    let mut base = repair.newest_sound_manifest(store)?;
    let (state, mut is_lost) = (&mut base.state, BTreeSet::new());
    for path in state.segments.iter().map(|segment| &segment.path).chain(&state.memories) {
        if !store.read(path)?.is_some_and(|file| is_sound(&file)) {
            is_lost.insert(path.clone());
        }
    }
    // An older checkpoint's files are gone in the usual course of things.
    repair.damaged.extend(is_lost.iter().filter(|_| base.number == newest).cloned());
    if repair.damaged.is_empty() {
        return Ok(Some(repair));
    }

    let since = catch_up(store, stream, &mut base)?.ok_or_else(|| beyond_repair(store, stream))?;
    let state = &mut base.state;
    let segments = state.segments.extract_if(.., |segment| is_lost.contains(&segment.path));
    let events = segments.map(|segment| (segment.events, segment.newest)).chain(since.events);
    if let Some((at_most, newest)) = events.reduce(|one, other| (one.0 + other.0, one.1.max(other.1))) {
        state.progress.miss_events_until(newest);
        repair.losses.push(Loss::Events { at_most, newest });
    }
    if since.has_windows || state.memories.as_ref().is_some_and(|path| is_lost.contains(path)) {
        state.memories = None;
        repair.losses.push(Loss::Memories);
    }
    repair.losses.extend(since.unplaced.into_iter().map(Loss::Position));

    // `intake` and history go by the checkpoint's number, so that must be new too.
    base.number = newest.max(since.checkpoint).max(History::new(store.clone()).checkpoint_of(stream)?.unwrap_or(0));
    let mut chain = Chain::after(Some(&base), store.clone(), stream);
    chain.commit(&base.state, &base.outbox)?;
    store.sync()?;
    Ok(Some(Repair { checkpoint: chain.number, ..repair }))
}

impl Repair {
    fn newest_sound_manifest(&mut self, store: &Store) -> Result<Manifest> {
        for number in (1..=self.checkpoint).rev().take(1 + OLDER_MANIFESTS_KEPT as usize) {
            let (path, Stored { manifest, copy }) =
                (manifest_path(self.stream, number), read(store, self.stream, number)?);
            match (manifest, copy.and_then(|copy| Manifest::parse(&copy).ok())) {
                (Ok(manifest), _) => return Ok(manifest),
                (Err(flaw @ Flaw::Unsupported(_)), None) => return Err(flaw.refusal(store, &path)),
                (Err(_), copy) => {
                    self.damaged.push(path);
                    if let Some(copy) = copy {
                        return Ok(copy);
                    }
                }
            }
        }
        Err(beyond_repair(store, self.stream))
    }
}

fn beyond_repair(store: &Store, stream: StreamId) -> Error {
    let problem = "no checkpoint that is left fits the tables; they can still be read, but a run needs another output";
    Error::output(store.place(&folder(stream)), problem)
}

/// What the tables hold beyond the checkpoint.
#[derive(Default)]
struct Since {
    checkpoint: u64,
    /// Whether a window was published that the checkpoint still holds open.
    has_windows: bool,
    /// Counts of events, each with its newest time.
    events: Vec<(usize, Time)>,
    /// Inputs that are no topic of the checkpoint.
    unplaced: BTreeSet<Text>,
}

/// Moves an older checkpoint past what later ones have published, so that nothing is done twice.
/// `None` if the tables do not fit the checkpoint.
fn catch_up(store: &Store, stream: StreamId, base: &mut Manifest) -> Result<Option<Since>> {
    let (catalogue, State { progress, positions, shape, .. }) = (Catalogue::of_stream(store, stream)?, &mut base.state);
    let open = progress.open;
    for files in catalogue.windows().iter().rev() {
        let Some(window) = catalogue.read::<WindowRow>(files)?.pop() else { continue };
        let Some(index) = index_of(&window, *shape) else { return Ok(None) };
        if Some(index) < open {
            break;
        }
        progress.pass_window(index);
        catalogue.read::<ClusterRow>(files)?.iter().for_each(|row| progress.pass_cluster(row));
    }
    let mut since = Since { has_windows: progress.open != open, ..Since::default() };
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
