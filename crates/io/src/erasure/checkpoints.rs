//! Taking forgotten events out of the streams' checkpoints.
//!
//! The files are replaced under their names, so a run that is at work keeps its chain. It reads the list of forgotten
//! ids before it writes again.

use std::collections::BTreeMap;

use fitstream_core::engine::{Memory, Segment};
use fitstream_core::kinds::meters::Meters;
use fitstream_core::kinds::posts::Posts;
use fitstream_core::kinds::prices::Prices;
use fitstream_core::kinds::{EventBody, Kind};
use fitstream_core::model::{Forgotten, Kept, KindName, Text, Time, zone_named};
use fitstream_core::track::Past;
use jiff::tz::TimeZone;

use super::traces::Found;
use crate::checkpoint::{self, Chain, Format, Manifest, State, format_1};
use crate::error::{Error, Result};
use crate::history::History;
use crate::packing::{pack, unpack};
use crate::runtime::concurrently;
use crate::store::Store;

/// Each is whole in memory meanwhile.
const SEGMENTS_AT_ONCE: usize = 2;

/// Gives a file's new bytes, if it needs any.
type Change<'a> = &'a dyn Fn(&[u8]) -> Result<Option<Vec<u8>>, String>;

/// An event of an open window, of any kind.
pub struct HeldEvent<'a> {
    pub group: &'a Text,
    /// Of its row.
    pub id: Text,
    pub entity: Option<&'a Text>,
    pub time: Time,
    pub text: Option<&'a str>,
    pub kept: &'a Kept,
}

/// A stream's newest checkpoint, with all that it has promised made visible.
pub struct Checkpoint {
    chain: Chain,
    manifest: Manifest,
    pub kind: KindName,
    zone: TimeZone,
}

impl Checkpoint {
    pub fn all(history: &History) -> Result<Vec<Self>> {
        let (store, mut all) = (history.store(), Vec::new());
        for stream in checkpoint::streams(store)? {
            let Some(manifest) = checkpoint::latest(store, stream)? else { continue };
            manifest.outbox.iter().try_for_each(|delivery| delivery.publish(history))?;
            let setting = |key: &str| manifest.state.settings.get(key)?.as_str();
            let kind = setting("kind").and_then(|it| it.parse().ok()).unwrap_or(KindName::Posts);
            let zone = setting("timezone").and_then(zone_named).unwrap_or(TimeZone::UTC);
            all.push(Self { chain: Chain::after(Some(&manifest), store.clone(), stream), manifest, kind, zone });
        }
        store.sync().map(|()| all)
    }

    pub fn state(&self) -> &State {
        &self.manifest.state
    }

    /// A segment in the present format.
    fn segment<Body: EventBody>(&self, file: &[u8]) -> Result<Segment<Body>, String> {
        match self.state().format {
            Format::FIRST => unpack(&format_1::upgraded_segment(file, self.kind)?),
            _ => unpack(file),
        }
    }

    pub fn each_event(&self, store: &Store, visit: &mut dyn FnMut(HeldEvent)) -> Result<()> {
        match self.kind {
            KindName::Posts | KindName::Records => self.each_event_of::<Posts>(store, visit),
            KindName::Meters | KindName::Prices => self.each_event_of::<Meters>(store, visit),
        }
    }

    fn each_event_of<K: Kind>(&self, store: &Store, visit: &mut dyn FnMut(HeldEvent)) -> Result<()> {
        for path in self.state().segments.iter().map(|segment| &segment.path) {
            let segment =
                self.segment::<K::Body>(&store.read_listed(path)?).map_err(|why| damaged(store, path, &why))?;
            let mut last_day = None::<(Text, _, Text)>;
            for (group, event) in segment.events() {
                let (body, time) = (&event.body, event.time);
                let id = match body.entity() {
                    Some(meter) if self.kind == KindName::Meters => {
                        let date = time.date(&self.zone);
                        let known = last_day.take().filter(|(own, other, _)| (own, *other) == (meter, date));
                        let day = known.unwrap_or_else(|| (meter.clone(), date, format!("{meter}/{date}").into()));
                        last_day.insert(day).2.clone()
                    }
                    entity => entity.or(body.id()).cloned().unwrap_or_default(),
                };
                visit(HeldEvent {
                    group: &group,
                    id,
                    entity: body.entity(),
                    time,
                    text: body.text(),
                    kept: body.kept(),
                });
            }
        }
        Ok(())
    }

    /// Each forgotten row once.
    pub fn find(&self, store: &Store, forgotten: &Forgotten) -> Result<Vec<Found>> {
        let mut found = BTreeMap::new();
        self.each_event(store, &mut |HeldEvent { group, id, entity, time, text, .. }| {
            if forgotten.has_row(&id, entity.map(Text::as_str)) {
                let (text, features) = (text.map(Text::from), Default::default());
                let row = Found {
                    group: group.clone(),
                    id: id.clone(),
                    time: Some(time),
                    cluster: None,
                    story: None,
                    text,
                    features,
                };
                found.entry((group.clone(), id)).or_insert(row);
            }
        })?;
        Ok(found.into_values().collect())
    }

    /// `has_found` says that the output has had a forgotten row.
    pub fn erase(&self, store: &Store, forgotten: &Forgotten, has_found: bool) -> Result<()> {
        match self.kind {
            KindName::Posts | KindName::Records => self.erase_as::<Posts>(store, forgotten, has_found),
            KindName::Meters => self.erase_as::<Meters>(store, forgotten, has_found),
            KindName::Prices => self.erase_as::<Prices>(store, forgotten, has_found),
        }
    }

    fn erase_as<K: Kind>(&self, store: &Store, forgotten: &Forgotten, has_found: bool) -> Result<()> {
        let is_first_format = self.state().format == Format::FIRST;
        let events = |file: &[u8]| {
            let mut events: Vec<_> = self.segment::<K::Body>(file)?.events().collect();
            let erased = events.extract_if(.., |(_, it)| it.body.is_forgotten(it.time, &self.zone, forgotten));
            let erased: foldhash::HashSet<u64> = erased.map(|(_, event)| event.arrival.0).collect();
            let (groups, events): (Vec<_>, Vec<_>) = events.into_iter().unzip();
            match (erased.is_empty(), is_first_format) {
                (true, _) => Ok(None),
                (_, true) => format_1::segment_without(file, self.kind, &erased).map(Some),
                (_, false) => Ok(Some(pack(&Segment::of(groups.iter().zip(events))))),
            }
        };
        let memories = |file: &[u8]| {
            let upgraded = is_first_format.then(|| format_1::upgraded_memories(file, self.kind)).transpose()?;
            let mut memories: BTreeMap<Text, Memory<K::Carry>> = unpack(upgraded.as_deref().unwrap_or(file))?;
            let mut has_changed = false;
            for Memory { past, carry, .. } in memories.values_mut() {
                let clean = K::HAS_WORDS.then(|| past.without(forgotten).or_else(|| blind(past, has_found))).flatten();
                has_changed |= K::forget(carry, forgotten) | clean.is_some();
                *past = clean.unwrap_or_else(|| std::mem::take(past));
            }
            let file = has_changed.then(|| pack(&memories));
            file.map(|it| if is_first_format { format_1::downgraded_memories(&it, self.kind) } else { Ok(it) })
                .transpose()
        };
        let replace = |path: &String, change: Change| {
            store
                .update(path, |file| {
                    change(file).map(|it| it.map(Into::into)).map_err(|why| damaged(store, path, &why))
                })
                .map(drop)
        };
        for some in self.state().segments.chunks(SEGMENTS_AT_ONCE) {
            concurrently(some.iter().collect(), |segment| replace(&segment.path, &events))
                .into_iter()
                .try_for_each(|it| it)?;
        }
        self.state().memories.iter().try_for_each(|path| replace(path, &memories))
    }

    /// Removes what a run that was killed has not cleaned up. The clusters that it may still have to send to Kafka
    /// stay, as they are now published.
    pub fn clear_leftovers(&self, store: &Store) -> Result<()> {
        let windows = self.manifest.outbox.iter().filter(|delivery| delivery.window.is_some());
        let mut to_send = foldhash::HashSet::default();
        for file in windows.filter_map(|delivery| delivery.files.first()) {
            let mut is_published = false;
            store.update(&file.staged, |_| store.read(&file.target).inspect(|it| is_published = it.is_some()))?;
            to_send.extend(is_published.then_some(&*file.staged));
        }
        self.chain.clean_but(self.state(), |path| to_send.contains(path))
    }

    /// Commits the same state again, so that the files of a commit that never came can be removed safely.
    pub fn fence(&mut self) -> Result<()> {
        match self.chain.has_uncommitted_files()? {
            true => self.chain.commit(&self.manifest.state, &self.manifest.outbox),
            false => Ok(()),
        }
    }
}

/// Before history, windows that did not overlap kept no list of their rows. Any signature may then have a word.
fn blind(past: &Past, has_found: bool) -> Option<Past> {
    let may_have_words = has_found && past.rows.is_empty() && past.signatures.iter().any(|it| !it.0.is_empty());
    may_have_words.then(|| Past { signatures: vec![Default::default(); past.signatures.len()], ..past.clone() })
}

fn damaged(store: &Store, path: &str, why: &str) -> Error {
    Error::output(
        store.place(path),
        format!("the checkpoint cannot be read: {why}; run `fitstream repair {store}` first"),
    )
}
