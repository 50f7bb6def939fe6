//! Posts: a row is one post, and its feature values are its words and hashtags.

mod decode;
mod labels;
mod phrases;
mod slurs;
mod wire;
mod words;

pub use decode::{USUAL_IDS, USUAL_TEXTS};
pub use labels::story_label;
pub use slurs::masked;
pub use wire::bluesky_address;

use self::labels::Labeller;
use self::words::Tokeniser;
pub use self::words::{folded, is_unspaced};
use super::fields::Finder;
use super::items::{self, HeldItems, Item};
use super::{Closing, Description, Events, Fields, Gathered, Kind, Method, Notice, Revised, Revision, Rows};
use crate::Settings;
use crate::cluster::MethodName;
use crate::error::Result;
use crate::fits::{Order, Round, Threshold};
use crate::model::{Reject, Text};
use crate::record::Record;
use crate::tables::ClusterRow;

pub struct Posts {
    fields: Fields,
    id: Finder,
    text: Finder,
    /// `group_by`, if it names the language, which each format keeps in its own way.
    language_group: Option<String>,
    keeps_text: bool,
    tokeniser: Tokeniser,
    labeller: Labeller,
    collapse: bool,
    method: Method,
}

impl Posts {
    pub fn new(common: &Settings) -> Result<Self> {
        if !common.text {
            decode::refuse_fields_with_text(common)?;
        }
        let rounds = [
            Round { max_loss: Some(6), ..Round::fixed(0.99, Threshold::Count(3), 12, Order::Rarest) },
            Round::fixed(0.99, Threshold::Count(2), 10, Order::Rarest),
        ];
        Ok(Self {
            fields: Fields::new(common),
            id: Finder::new("fields.id", &common.fields.id, USUAL_IDS),
            text: Finder::new("fields.text", &common.fields.text, USUAL_TEXTS),
            language_group: common.group_by.clone().filter(|field| wire::LANGUAGE_FIELDS.all.contains(&&**field)),
            keeps_text: common.text,
            tokeniser: Tokeniser::new(&common.words, common.dictionary.clone())?,
            labeller: Labeller::new(&common.words),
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

    const HAS_WORDS: bool = true;

    const IS_PROSE: bool = true;
    const HAS_STORIES: bool = true;

    fn method(&self) -> &Method {
        &self.method
    }

    fn decode(&self, record: &Record, scratch: &mut words::Scratch, events: &mut Events<Item>) -> Result<(), Reject> {
        self.read(record, scratch, events)
    }

    fn deleted_ids(&self, notice: Notice) -> Vec<Text> {
        self.named_by(notice)
    }

    fn revise(
        &self,
        group: &Text,
        _: &HeldItems,
        _: &mut Self::Carry,
        revision: Revision<Item>,
        revised: &mut Revised,
    ) {
        items::revise(group, revision, revised);
    }

    fn describe(&self, rows: &Rows, cluster: &Gathered) -> Description {
        Description { label: self.labeller.label(rows, cluster), ..items::describe(rows, cluster) }
    }

    fn tell_apart(&self, clusters: &mut [ClusterRow]) {
        self.labeller.tell_apart(clusters);
    }

    fn rows(&self, held: &mut HeldItems, (): &mut (), closing: Closing) -> Result<Rows> {
        let mut rows = held.rows(closing.window.index, self.collapse);
        rows.break_ties_by_content();
        Ok(rows)
    }
}
