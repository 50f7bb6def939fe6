//! Posts: a row is one post, and its feature values are its words and hashtags.

mod words;

pub use words::WordSettings;

use super::fields::{Finder, id_text};
use super::items::{self, Item, ItemIndex};
use super::{Admission, Common, Description, Event, Events, Fields, Gathered, Kind, Method, Rows};
use crate::cluster::MethodName;
use crate::error::Result;
use crate::fits::{Order, Round, Threshold};
use crate::matrix::Terms;
use crate::model::Reject;
use crate::source::Record;
use crate::window::{Held, Pane, Panes, Place, Window, WindowDefaults};

pub struct Posts {
    fields: Fields,
    id: Finder,
    text: Finder,
    keeps_text: bool,
    collapse: bool,
    method: Method,
}

impl Posts {
    pub fn new(common: &Common, _: &WordSettings) -> Result<Self> {
        let rounds = [
            Round::fixed(0.99, Threshold::Count(3), 8, Order::Rarest),
            Round::fixed(0.99, Threshold::Count(2), 10, Order::Rarest),
        ];
        Ok(Self {
            fields: Fields::new(common),
            id: Finder::new("fields.id", &common.fields.id, &["id_str", "id"]),
            text: Finder::new("fields.text", &common.fields.text, &["full_text", "text", "content"]),
            keeps_text: common.text,
            collapse: common.fits.collapse.unwrap_or(true),
            method: Method {
                selector: common.selector(&rounds),
                clusterer: common.cluster.clusterer(MethodName::Graph)?,
            },
        })
    }
}

impl Kind for Posts {
    type Body = Item;
    type Index = ItemIndex;
    type Carry = ();
    type Scratch = Terms;

    const WINDOW: WindowDefaults = items::WINDOW;

    fn method(&self) -> &Method {
        &self.method
    }

    fn decode(&self, record: &Record, terms: &mut Terms, events: &mut Events<Item>) -> Result<(), Reject> {
        let text = self.text.require(&record.fields)?.to_text();
        terms.clear();
        text.split_whitespace().for_each(|word| terms.push(word, word));
        let body = Item {
            id: self.id.optional(&record.fields)?.map(id_text).transpose()?.flatten(),
            terms: terms.clone(),
            text: self.keeps_text.then(|| text.into()),
            kept: self.fields.kept(&record.fields),
        };
        events.push(Ok(Event { time: self.fields.time(record)?, group: self.fields.group(&record.fields), body }));
        Ok(())
    }

    fn heap_bytes(body: &Item) -> usize {
        body.heap_bytes()
    }

    fn admit(
        &self,
        index: &mut ItemIndex,
        panes: &Panes<Item>,
        place: Place,
        event: &mut Held<Item>,
    ) -> Result<Admission> {
        Ok(index.admit(panes, place, event))
    }

    fn rows(&self, index: &mut ItemIndex, (): &mut (), panes: &Panes<Item>, window: Window) -> Result<Rows> {
        Ok(index.rows(panes, window, self.collapse))
    }

    fn expire(&self, index: &mut ItemIndex, (): &mut (), pane: Pane, events: &[Held<Item>]) {
        index.expire(pane, events);
    }

    fn describe(&self, rows: &Rows, cluster: &Gathered) -> Description {
        items::describe(rows, cluster)
    }
}
