//! Posts: a row is one post, and its feature values are its words and hashtags.

mod decode;
mod wire;
mod words;

#[cfg(test)]
pub use decode::{USUAL_IDS, USUAL_TEXTS};
pub use words::{Dictionary, WordSettings};

use self::decode::Decoder;
use super::items::{self, Item, ItemIndex};
use super::{Admission, Description, Events, Gathered, Kind, Method, Rows};
use crate::Settings;
use crate::cluster::MethodName;
use crate::error::Result;
use crate::fits::{Order, Round, Threshold};
use crate::model::Reject;
use crate::record::Record;
use crate::window::{Held, Pane, Panes, Place, Window, WindowDefaults};

pub struct Posts {
    decoder: Decoder,
    collapse: bool,
    method: Method,
}

impl Posts {
    pub fn new(common: &Settings, words: &WordSettings) -> Result<Self> {
        let rounds = [
            Round::fixed(0.99, Threshold::Count(3), 8, Order::Rarest),
            Round::fixed(0.99, Threshold::Count(2), 10, Order::Rarest),
        ];
        Ok(Self {
            decoder: Decoder::new(common, words)?,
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
    type Scratch = words::Scratch;

    const WINDOW: WindowDefaults = items::WINDOW;

    fn method(&self) -> &Method {
        &self.method
    }

    fn decode(&self, record: &Record, scratch: &mut words::Scratch, events: &mut Events<Item>) -> Result<(), Reject> {
        self.decoder.decode(record, scratch, events)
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
