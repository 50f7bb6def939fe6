//! A kind that keeps one window's rows for itself, and gives the engine none to analyse.

use std::sync::{Arc, Mutex};

use fitstream_core::error::Result;
use fitstream_core::kinds::{Admission, Costs, Description, Events, Gathered, Kind, Method, Rows};
use fitstream_core::matrix::{BinaryMatrix, Patterns};
use fitstream_core::model::{Reject, Span, Time};
use fitstream_core::pool::lock;
use fitstream_core::record::Record;
use fitstream_core::window::{Held, Pane, Panes, Place, Window, WindowDefaults};

pub struct Capture<K>(Arc<Shared<K>>);

struct Shared<K> {
    kind: K,
    /// A time in the wanted window. Without one, the fullest is wanted.
    wanted: Option<Time>,
    best: Mutex<Option<(Window, Rows)>>,
}

impl<K> Clone for Capture<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K> Capture<K> {
    pub fn new(kind: K, wanted: Option<Time>) -> Self {
        Self(Arc::new(Shared { kind, wanted, best: Mutex::default() }))
    }

    pub fn kind(&self) -> &K {
        &self.0.kind
    }

    /// The wanted window, and the rows of its largest group.
    pub fn take(&self) -> Option<(Window, Rows)> {
        lock(&self.0.best).take()
    }
}

impl<K: Kind> Kind for Capture<K> {
    type Body = K::Body;
    type Index = K::Index;
    type Carry = K::Carry;
    type Scratch = K::Scratch;

    const WINDOW: WindowDefaults = K::WINDOW;

    fn rows(&self, index: &mut K::Index, carry: &mut K::Carry, panes: &Panes<K::Body>, window: Window) -> Result<Rows> {
        let rows = self.kind().rows(index, carry, panes, window)?;
        let mut best = lock(&self.0.best);
        let is_wanted = self.0.wanted.is_none_or(|time| {
            (window.start..=window.end).contains(&time)
                && best.as_ref().is_none_or(|(first, _)| first.end == window.end)
        });
        if is_wanted && rows.rows.len() > best.as_ref().map_or(0, |(_, rows)| rows.rows.len()) {
            *best = Some((window, rows));
        }
        Ok(Rows { rows: Vec::new(), patterns: Patterns::each(BinaryMatrix::new(0), Vec::new()), steps: Vec::new() })
    }

    fn method(&self) -> &Method {
        self.kind().method()
    }

    fn decode(&self, record: &Record, scratch: &mut K::Scratch, events: &mut Events<K::Body>) -> Result<(), Reject> {
        self.kind().decode(record, scratch, events)
    }

    fn admit(
        &self,
        index: &mut K::Index,
        panes: &Panes<K::Body>,
        place: Place,
        event: &mut Held<K::Body>,
    ) -> Result<Admission> {
        self.kind().admit(index, panes, place, event)
    }

    fn expire(&self, index: &mut K::Index, carry: &mut K::Carry, pane: Pane, events: &[Held<K::Body>]) {
        self.kind().expire(index, carry, pane, events);
    }

    fn describe(&self, rows: &Rows, cluster: &Gathered) -> Description {
        self.kind().describe(rows, cluster)
    }

    fn resolution(&self) -> Span {
        self.kind().resolution()
    }

    fn memory(&self) -> Span {
        self.kind().memory()
    }

    fn costs(&self) -> Costs {
        self.kind().costs()
    }
}
