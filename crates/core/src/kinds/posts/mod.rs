//! Posts: a row is one post, and its feature values are its words and hashtags.

mod decode;
mod wire;
mod words;

#[cfg(test)]
pub use decode::{USUAL_IDS, USUAL_TEXTS};

use self::decode::Decoder;
use super::items::{HeldItems, Item};
use super::{Events, Kind, Method, Rows};
use crate::Settings;
use crate::cluster::MethodName;
use crate::error::Result;
use crate::fits::{Order, Round, Threshold};
use crate::model::Reject;
use crate::record::Record;
use crate::window::Closing;

pub struct Posts {
    decoder: Decoder,
    collapse: bool,
    method: Method,
}

impl Posts {
    pub fn new(common: &Settings) -> Result<Self> {
        let rounds = [
            Round::fixed(0.99, Threshold::Count(3), 8, Order::Rarest),
            Round::fixed(0.99, Threshold::Count(2), 10, Order::Rarest),
        ];
        Ok(Self {
            decoder: Decoder::new(common)?,
            collapse: common.fits.collapse.unwrap_or(true),
            method: Method::new(common, &rounds, MethodName::Graph)?,
        })
    }
}

impl Kind for Posts {
    type Body = Item;
    type Held = HeldItems;
    type Carry = ();
    type Scratch = words::Scratch;

    fn method(&self) -> &Method {
        &self.method
    }

    fn decode(&self, record: &Record, scratch: &mut words::Scratch, events: &mut Events<Item>) -> Result<(), Reject> {
        self.decoder.decode(record, scratch, events)
    }

    fn rows(&self, held: &mut HeldItems, (): &mut (), closing: Closing) -> Result<Rows> {
        Ok(held.rows(closing.window.index, self.collapse))
    }
}
