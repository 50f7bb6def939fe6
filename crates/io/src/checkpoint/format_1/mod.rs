//! Turning a checkpoint of format 1 into the present one. Nothing else knows that format.
//!
//! Its segments and memories are postcard, which has no names: only the order and types of the fields in `stored`
//! say what the bytes mean.

mod settings;
mod stored;

use std::collections::BTreeMap;

use fitstream_core::engine::Segment;
use fitstream_core::kinds::series::Reading;
use fitstream_core::kinds::{EventBody, Item};
use fitstream_core::model::{KindName, Text};
use fitstream_core::window::{Arrival, Arrived};
use foldhash::HashSet;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::settings::drop_defaults;
use self::stored::{Held, Memory, MeterCarry};
use super::{Chain, Format, State};
use crate::error::Result;
use crate::packing::{compress, decompress, pack, unpack};

/// Stages the state's files anew for the next commit. Until that succeeds, the old checkpoint stands untouched.
pub fn migrate(chain: &Chain, state: &mut State, kind: KindName) -> Result<()> {
    for segment in &mut state.segments {
        segment.path = chain.stage("segment", chain.load(&segment.path, |file| upgraded_segment(file, kind))?)?;
    }
    if let Some(path) = &mut state.memories {
        *path = chain.stage("memories", chain.load(path, |file| upgraded_memories(file, kind))?)?;
    }
    state.format = Format::PRESENT;
    Ok(())
}

pub(crate) fn upgraded_segment(file: &[u8], kind: KindName) -> Result<Vec<u8>, String> {
    match kind {
        KindName::Posts | KindName::Records => segment::<stored::Item, Item>(file),
        KindName::Meters | KindName::Prices => segment::<stored::Reading, Reading>(file),
    }
}

/// Only their encoding changes.
pub(crate) fn upgraded_memories(file: &[u8], kind: KindName) -> Result<Vec<u8>, String> {
    match kind {
        KindName::Meters => Ok(pack(&read::<BTreeMap<Text, Memory<MeterCarry>>>(file)?)),
        _ => Ok(pack(&read::<BTreeMap<Text, Memory<()>>>(file)?)),
    }
}

/// An erasure leaves a checkpoint in its format, because only a run knows the settings that a migration needs.
pub(crate) fn downgraded_memories(file: &[u8], kind: KindName) -> Result<Vec<u8>, String> {
    match kind {
        KindName::Meters => Ok(write(&unpack::<BTreeMap<Text, Memory<MeterCarry>>>(file)?)),
        _ => Ok(write(&unpack::<BTreeMap<Text, Memory<()>>>(file)?)),
    }
}

pub(crate) fn segment_without(file: &[u8], kind: KindName, arrivals: &HashSet<u64>) -> Result<Vec<u8>, String> {
    fn without<Old: Serialize + DeserializeOwned>(file: &[u8], arrivals: &HashSet<u64>) -> Result<Vec<u8>, String> {
        let mut panes: Vec<(Text, Vec<Held<Old>>)> = read(file)?;
        panes.iter_mut().for_each(|(_, events)| events.retain(|event| !arrivals.contains(&event.arrival)));
        panes.retain(|(_, events)| !events.is_empty());
        Ok(write(&panes))
    }
    match kind {
        KindName::Posts | KindName::Records => without::<stored::Item>(file, arrivals),
        KindName::Meters | KindName::Prices => without::<stored::Reading>(file, arrivals),
    }
}

fn write(value: &impl Serialize) -> Vec<u8> {
    compress(&postcard::to_stdvec(value).expect("state is plain data"))
}

fn read<T: DeserializeOwned>(file: &[u8]) -> Result<T, String> {
    postcard::from_bytes(&decompress(file)?).map_err(|error| error.to_string())
}

fn segment<Old: DeserializeOwned + Into<Body>, Body: EventBody>(file: &[u8]) -> Result<Vec<u8>, String> {
    let mut groups = BTreeMap::<Text, Vec<Held<Old>>>::new();
    for (group, events) in read::<Vec<(Text, Vec<Held<Old>>)>>(file)? {
        groups.entry(group).or_default().extend(events);
    }
    let events = groups.iter_mut().flat_map(|(group, events)| {
        // They were stored pane by pane. A series takes its readings in order of arrival.
        events.sort_by_key(|event| event.arrival);
        let event = |it: Held<Old>| Arrived { arrival: Arrival(it.arrival), time: it.time, body: it.body.into() };
        std::mem::take(events).into_iter().map(move |it| (group, event(it)))
    });
    Ok(pack(&Segment::of(events)))
}
