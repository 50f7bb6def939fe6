//! The files that say which alerts a destination still lacks. They have no text, so erasure has nothing to do here.

use fitstream_core::model::{StreamId, Text, Time};
use fitstream_core::tables::AlertRow;
use fitstream_io::error::Result;
use fitstream_io::store::Store;

use super::settings::Destination;

pub struct Note {
    pub path: String,
    pub window_end: Time,
    pub alert_id: Text,
}

fn folder(destination: &Destination) -> String {
    format!("_state/alerts/{}", destination.place)
}

/// The paths and contents of an alert's notes.
pub fn notes_of(alert: &AlertRow, stream: StreamId, destinations: &[Destination]) -> Vec<(String, Vec<u8>)> {
    let name = format!("{}_{}_{}", stream.0, alert.window_end.micros(), alert.alert_id);
    destinations.iter().filter(|it| it.wants(alert)).map(|it| (format!("{}/{name}", folder(it)), Vec::new())).collect()
}

/// Oldest first.
pub fn waiting(store: &Store, destination: &Destination, is_own: impl Fn(StreamId) -> bool) -> Result<Vec<Note>> {
    let note = |path: String| {
        let mut parts = path.rsplit('/').next()?.splitn(3, '_');
        let (stream, end) = (StreamId(parts.next()?.parse().ok()?), Time::from_micros(parts.next()?.parse().ok()?));
        let alert_id = parts.next()?.into();
        is_own(stream).then_some(Note { path, window_end: end, alert_id })
    };
    let mut notes: Vec<_> = store.list(&folder(destination))?.into_iter().filter_map(note).collect();
    notes.sort_by_key(|note| note.window_end);
    Ok(notes)
}
