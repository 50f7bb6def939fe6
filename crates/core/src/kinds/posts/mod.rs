//! Posts: a row is one post, and its feature values are its words and hashtags.

mod decode;
mod labels;
mod meaning;
mod phrases;
mod slurs;
mod text;
mod words;

use std::sync::{Arc, OnceLock};

pub use decode::{USUAL_IDS, bluesky_address};
pub use labels::story_label;
pub use meaning::gist;
pub use slurs::masked;
pub use text::USUAL_TEXTS;

use self::labels::Labeller;
use self::meaning::{Given, Meaning, Readings};
use self::text::TextReader;
use self::words::Tokeniser;
pub use self::words::{folded, is_unspaced};
use super::fields::Finder;
use super::items::{self, HeldItems, Item};
use super::{
    Closing, Costs, Description, Events, Fields, Gathered, Kind, Method, Notice, Revised, Revision, Roles, Rows, opener,
};
use crate::Settings;
use crate::cluster::MethodName;
use crate::error::Result;
use crate::fits::{Order, Round, Threshold};
use crate::matrix::Embedding;
use crate::model::{Forgotten, Reject, Text};
use crate::record::layout::Layout;
use crate::record::{Opener, Record, Settled, Subject};
use crate::tables::ClusterRow;

pub struct Posts {
    opener: Arc<Opener>,
    fields: Fields,
    id: Finder,
    text: TextReader,
    /// `group_by`, if it names the language, which each format keeps in its own way.
    language_group: Option<String>,
    /// The chat or the like that the first post's id was counted in.
    first_numbering: OnceLock<String>,
    keeps_text: bool,
    /// The settings and paths of the fields that reach the output, if the text must not.
    copied_without_text: Vec<(&'static str, String)>,
    tokeniser: Tokeniser,
    labeller: Labeller,
    collapse: bool,
    meaning: Meaning,
    method: Method,
}

impl Posts {
    pub fn new(common: &Settings) -> Result<Self> {
        let subject = Subject::of_text(&common.fields, text::presence, USUAL_IDS);
        let opener = opener(common, Some(subject))?;
        if !common.text {
            decode::refuse_fields_with_text(common, &opener.layouts)?;
        }
        let rounds = [
            Round { max_loss: Some(6), ..Round::fixed(0.99, Threshold::Count(3), 12, Order::Rarest) },
            Round::fixed(0.99, Threshold::Count(2), 10, Order::Rarest),
        ];
        Ok(Self {
            fields: Fields::new(common),
            id: Finder::new("fields.id", common, |fields| &fields.id, USUAL_IDS),
            text: TextReader::new(common, &opener.layouts),
            opener,
            language_group: common.group_by.clone().filter(|field| decode::LANGUAGE_FIELDS.all.contains(&&**field)),
            first_numbering: OnceLock::new(),
            keeps_text: common.text,
            copied_without_text: if common.text { Vec::new() } else { decode::copied_fields(common) },
            tokeniser: Tokeniser::new(&common.words, common.dictionary.clone())?,
            labeller: Labeller::new(&common.words),
            collapse: common.fits.collapse.unwrap_or(true),
            meaning: Meaning::new(common)?,
            method: Method::new(common, &rounds, MethodName::Graph)?,
        })
    }
}

impl Kind for Posts {
    type Body = Item;
    type Held = HeldItems;
    type Carry = Option<Readings>;
    type Scratch = words::Scratch;

    const HAS_WORDS: bool = true;

    const IS_PROSE: bool = true;
    const HAS_STORIES: bool = true;

    fn method(&self) -> &Method {
        &self.method
    }

    fn opener(&self) -> &Arc<Opener> {
        &self.opener
    }

    fn decode(&self, message: &Record, scratch: &mut words::Scratch, events: &mut Events<Item>) -> Result<(), Reject> {
        self.read(message, scratch, events)
    }

    fn roles(&self, post: &Record) -> Roles {
        let role = |role, finder: &Finder| Some((role, finder.source(post)?));
        let vector = if let Meaning::Given(given) = &self.meaning { role("vector", &given.finder) } else { None };
        [role("id", &self.id), self.fields.time_role(post), role("text", &self.text.finder), vector]
            .into_iter()
            .flatten()
            .collect()
    }

    fn settle(&self, post: &Record, _: &mut words::Scratch, settled: &mut Settled) {
        settled.is_a_row = post.layout.is_some_and(Layout::is_only_for_tables);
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

    fn rows(&self, held: &mut HeldItems, readings: &mut Self::Carry, closing: Closing) -> Result<Rows> {
        let mut rows = held.rows(closing.window.index, self.collapse);
        rows.break_ties_by_content();
        if let Meaning::Read(reader) = &self.meaning {
            reader.read(&mut rows, readings, closing)?;
            return Ok(rows);
        }
        *readings = None;
        if let Meaning::Given(_) = self.meaning {
            Given::note(&mut rows, self.collapse);
        }
        Ok(rows)
    }

    fn vector_length(&self, post: &Item) -> Option<usize> {
        let is_stated = matches!(&self.meaning, Meaning::Given(given) if given.dimensions.is_some());
        post.vector.as_ref().filter(|_| !is_stated).map(Embedding::dimensions)
    }

    fn forget(readings: &mut Self::Carry, forgotten: &Forgotten) -> bool {
        readings.as_mut().is_some_and(|readings| readings.forget(forgotten))
    }

    fn costs(&self) -> Costs {
        Costs { closing: items::COSTS.closing + self.meaning.closing_costs(), ..items::COSTS }
    }

    fn bytes_of(&self, readings: &Self::Carry) -> usize {
        readings.as_ref().map_or(0, Readings::bytes)
    }
}
