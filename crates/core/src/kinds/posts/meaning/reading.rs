//! Having a model read a window's posts, as far as the budget goes.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, Result};
use crate::fits::cover;
use crate::kinds::{Closing, Row, Rows};
use crate::matrix::{Embedding, Ix, RowIx};
use crate::model::{Forgotten, RowKey, Time};
use crate::settings::{Choice, Encoder, MeaningSettings, ReadingBudget};

/// More than any model reads of a text.
const BYTES_OF_A_GIST: usize = 2_000;
/// The vectors of so many posts are in memory at their full size.
const POSTS_READ_AT_ONCE: usize = 8_192;

/// What the model has read of the last window. A post is read once, however many windows it is in.
#[derive(Serialize, Deserialize)]
pub struct Readings {
    /// The model's fingerprint.
    model: String,
    until: Time,
    posts: Vec<Reading>,
}

#[derive(Serialize, Deserialize)]
struct Reading {
    row: RowKey,
    /// A hash of what was read, since another post may come under the same id.
    gist: u32,
    vector: Embedding,
}

impl Readings {
    pub fn bytes(&self) -> usize {
        self.posts.iter().map(|it| size_of::<Reading>() + it.vector.bytes()).sum()
    }

    /// Says whether it had any of them.
    pub fn forget(&mut self, forgotten: &Forgotten) -> bool {
        self.posts.extract_if(.., |it| forgotten.0.contains(&it.row)).count() > 0
    }
}

/// A text without the links, handles and marks of a retweet, which take a model long and tell it nothing.
pub fn gist(text: &str) -> String {
    let tells = |word: &&str| !(word.starts_with('@') || word.contains("://") || *word == "RT");
    text[..text.floor_char_boundary(BYTES_OF_A_GIST)].split_whitespace().filter(tells).join(" ")
}

/// Where the text is not held, the model reads the words.
fn gist_of(rows: &Rows, row: Row) -> String {
    let words = || {
        let columns = row.pattern.map_or(&[][..], |pattern| rows.patterns.matrix.line(pattern));
        Cow::from(columns.iter().map(|column| rows.patterns.features.name(column.index())).join(" "))
    };
    gist(&row.text().unwrap_or_else(words))
}

/// The spelling of a word can change with the window, so words alone get no hash.
fn hash_of(row: Row) -> u32 {
    row.text().map_or(0, |text| xxh3_64(gist(&text).as_bytes()) as u32)
}

pub struct Reader {
    encoder: Arc<dyn Encoder>,
    pub budget: ReadingBudget,
    choice: Choice,
}

impl Reader {
    pub fn new(encoder: Arc<dyn Encoder>, settings: &MeaningSettings) -> Self {
        Self { encoder, budget: settings.budget, choice: settings.choice }
    }

    /// Gives the patterns the meanings of the posts that were read before, and of some more.
    pub fn read(&self, rows: &mut Rows, readings: &mut Option<Readings>, closing: Closing) -> Result<()> {
        let model = self.encoder.pin().fingerprint.clone();
        let (until, earlier) = readings.take().filter(|it| it.model == model).map(|it| (it.until, it.posts)).unzip();
        let mut earlier: HashMap<_, _> = earlier.into_iter().flatten().map(|it| (it.row, it)).collect();

        // Of a pattern's rows, the latest stays longest. Ties go by text, so that ids do not show in the clusters.
        let (mut latest, mut known) = (vec![None::<u32>; rows.patterns.count()], Vec::new());
        for (at, row) in (0..).zip(rows.iter()) {
            let Ok(pattern) = row.pattern else { continue };
            let is_later = |other: Row| other.time() < row.time() || other.text() < row.text();
            if latest[pattern.index()].is_none_or(|other| is_later(rows.get(other as usize))) {
                latest[pattern.index()] = Some(at);
            }
            let reading = (!earlier.is_empty()).then(|| earlier.remove(&RowKey::of(row.id()))).flatten();
            known.extend(reading.filter(|it| it.gist == hash_of(row)).map(|it| (pattern, it)));
        }
        let row_of = |pattern: RowIx| rows.get(latest[pattern.index()].expect("a pattern has rows") as usize);

        let is_new = |pattern: RowIx| until.is_none_or(|until| *row_of(pattern).time() >= until);
        let taken = known.iter().map(|it| it.0).sorted().dedup().collect_vec();
        let chosen = self.choose(rows, &taken, is_new, closing);
        for some in chosen.chunks(POSTS_READ_AT_ONCE) {
            let gists = some.iter().map(|&pattern| gist_of(rows, row_of(pattern))).collect_vec();
            let vectors = self.encoder.encode(&gists.iter().map(String::as_str).collect_vec());
            for (&pattern, vector) in some.iter().zip(vectors.map_err(|why| Error::setting("meaning.model", why))?) {
                let (row, gist) = (RowKey::of(row_of(pattern).id()), hash_of(row_of(pattern)));
                known.extend(Embedding::of(&vector).map(|vector| (pattern, Reading { row, gist, vector })));
            }
        }
        tracing::debug!("the model has read {} posts; {} of {} have a vector", chosen.len(), known.len(), latest.len());

        known.sort_by_key(|it| it.0);
        known.dedup_by_key(|it| it.0);
        rows.patterns.meanings = known.iter().map(|(pattern, it)| (*pattern, it.vector.clone())).collect();
        if closing.next_start.is_some_and(|next| next < closing.window.end) {
            *readings =
                Some(Readings { model, until: closing.window.end, posts: known.into_iter().map(|it| it.1).collect() });
        }
        Ok(())
    }

    /// A slide has its share of the budget, and whatever the window's other posts have left of it.
    fn choose(&self, rows: &Rows, taken: &[RowIx], is_new: impl Fn(RowIx) -> bool, closing: Closing) -> Vec<RowIx> {
        let all = (0..rows.patterns.count()).map(RowIx::new);
        let mut unread = all.filter(|pattern| taken.binary_search(pattern).is_err()).collect_vec();
        let ReadingBudget::Posts(budget) = self.budget else { return unread };
        let (Closing { window, next_start, .. }, budget) = (closing, budget as usize);
        let slide = next_start
            .map_or(1.0, |it| (it - window.start).micros() as f64 / (window.end - window.start).micros() as f64);
        let allowed = ((budget as f64 * slide.min(1.0)).ceil() as usize).max(budget.saturating_sub(taken.len()));
        if unread.len() <= allowed {
            return unread;
        }
        unread.retain(|&pattern| is_new(pattern));
        match self.choice {
            Choice::Cover => cover(&rows.patterns.matrix, taken, &unread, allowed),
            Choice::Random => fastrand::Rng::with_seed(0).choose_multiple(unread, allowed),
        }
    }
}
