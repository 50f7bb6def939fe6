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
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::settings::drop_defaults;
use self::stored::{Held, Memory, MeterCarry};
use super::{Chain, Format, State, decompress, pack};
use crate::error::Result;

type Conversion = fn(&[u8]) -> Result<Vec<u8>, String>;

/// Stages the state's files anew for the next commit. Until that succeeds, the old checkpoint stands untouched.
pub fn migrate(chain: &Chain, state: &mut State, kind: KindName) -> Result<()> {
    let (of_events, of_memories): (Conversion, Conversion) = match kind {
        KindName::Posts | KindName::Records => (segment::<stored::Item, Item>, memories::<()>),
        KindName::Meters => (segment::<stored::Reading, Reading>, memories::<MeterCarry>),
        KindName::Prices => (segment::<stored::Reading, Reading>, memories::<()>),
    };
    for segment in &mut state.segments {
        segment.path = chain.stage("segment", chain.load(&segment.path, of_events)?)?;
    }
    if let Some(path) = &mut state.memories {
        *path = chain.stage("memories", chain.load(path, of_memories)?)?;
    }
    state.format = Format::PRESENT;
    Ok(())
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

/// Only their encoding changes.
fn memories<Carry: Serialize + DeserializeOwned>(file: &[u8]) -> Result<Vec<u8>, String> {
    Ok(pack(&read::<BTreeMap<Text, Memory<Carry>>>(file)?))
}
