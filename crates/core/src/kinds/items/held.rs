//! The held posts or records of one group: their columns, their words as ids, and which of two with one id stands.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use jiff::tz::TimeZone;
use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3Default;

use super::Item;
use crate::kinds::rows::{COPIES_WHEN_WRITTEN, LONGEST_EXAMPLE, bytes_of_pairs, bytes_of_text, set_patterns};
use crate::kinds::{Added, Admission, EventBody, Held, RowBlock, Rows};
use crate::matrix::{Embedding, Patterns, Place, RowIx, SlidingMatrix};
use crate::model::{Forgotten, Reason, Text, Time};
use crate::window::{Arrival, Arrived, Contents, Pane, WindowIx};

/// Columns of this size grow and move without a second copy of the window.
const ROWS_OF_A_BLOCK: usize = 16_384;
const BYTES_OF_A_BLOCK: usize = 4 << 20;
/// Text is most of a post, and is hardly ever read. From this many rows on, blocks that are full have it packed.
const ROWS_WORTH_PACKING: usize = 250_000;
const BYTES_OF_A_CONTEST: usize = 450;
const SHORT_TEXT: usize = 150;
const COPIES_OF_AN_EXAMPLE: usize = 3;

/// Items of one pane, in order of arrival.
#[derive(Default)]
struct Block {
    rows: Arc<RowBlock>,
    arrivals: Vec<Arrival>,
    bytes: usize,
    /// Absent while the block is free.
    pane: Option<Pane>,
}

impl Block {
    fn is_full(&self) -> bool {
        self.arrivals.len() >= ROWS_OF_A_BLOCK || self.bytes >= BYTES_OF_A_BLOCK
    }
}

#[derive(Default)]
pub struct HeldItems {
    blocks: Vec<Block>,
    free: Vec<u32>,
    panes: BTreeMap<Pane, Vec<u32>>,
    /// It has the same blocks.
    matrix: SlidingMatrix,
    /// The ids that one item has, which is nearly all of them, by their hashes. The text is in the block.
    unique: HashTable<(u32, Place)>,
    /// The ids that have come again. Each pane has its least, and the oldest pane's stands until it leaves.
    contested: HashMap<Text, BTreeMap<Pane, Place>>,
    /// Items that were forgotten after they were admitted. They leave with their panes.
    erased: HashSet<Place>,
}

/// The table takes some bits from each end of a hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn id_at(blocks: &[Block], place: Place) -> &str {
    blocks[place.block as usize].rows.ids.get(place.at as usize)
}

fn is_of(blocks: &[Block], hash: u32, id: &str) -> impl Fn(&(u32, Place)) -> bool {
    move |&(other, place)| other == hash && id_at(blocks, place) == id
}

/// Of two items with one id, the one with the lesser rank stands.
fn rank(event: &Arrived<Item>) -> impl Ord {
    let Item { terms, text, kept, vector, .. } = &event.body;
    (event.time, terms, text.as_deref().unwrap_or_default(), kept, vector)
}

impl Held<Item> for HeldItems {
    fn admit(&mut self, pane: Pane, mut event: Arrived<Item>) -> Admission {
        let id = event.body.id.take().unwrap_or_else(|| self.made_up_id(&event));
        let (place, hash) = (self.next_place(pane), self.hash(&id));
        let admission = match self.unique.entry(spread(hash), is_of(&self.blocks, hash, &id), |it| spread(it.0)) {
            Entry::Vacant(slot) if !self.contested.contains_key(&id) => {
                slot.insert((hash, place));
                Admission::New
            }
            Entry::Vacant(_) => self.contest(&id, pane, place, &event),
            Entry::Occupied(slot) => {
                let ((_, earlier), _) = slot.remove();
                let holders = self.blocks[earlier.block as usize].pane.map(|pane| (pane, earlier));
                self.contested.insert(id.clone(), holders.into_iter().collect());
                self.contest(&id, pane, place, &event)
            }
        };
        if admission != Admission::Repeat {
            let block = &mut self.blocks[place.block as usize];
            block.bytes += id.len() + event.body.heap_bytes();
            block.arrivals.push(event.arrival);
            let (rows, Item { terms, text, kept, vector, .. }) = (Arc::make_mut(&mut block.rows), event.body);
            rows.give_the_next(vector);
            rows.push([&*id], event.time, kept);
            rows.texts.push(text.as_deref());
            self.matrix.push(place.block as usize, &terms);
        }
        admission
    }

    fn since(&self, from: Arrival) -> impl Iterator<Item = Arrived<Item>> {
        self.panes.values().flatten().flat_map(move |&block| {
            let arrivals = &self.blocks[block as usize].arrivals;
            let new = arrivals.partition_point(|&arrival| arrival < from)..arrivals.len();
            let places = new.map(move |at| Place { block, at: at as u32 });
            places.filter(|place| !self.erased.contains(place)).map(|place| self.event(place))
        })
    }

    fn arrivals(&self, window: WindowIx) -> Vec<Arrival> {
        self.order(window).iter().map(|it| self.blocks[it.block as usize].arrivals[it.at as usize]).collect()
    }

    fn expire(&mut self, closed: WindowIx, _: Time) {
        let first_freed = self.free.len();
        self.free.extend(self.panes.extract_if(.., |pane, _| pane.last <= closed).flat_map(|(_, blocks)| blocks));
        let freed = self.free[first_freed..].iter().map(|&block| block as usize);
        if freed.len() == 0 {
            return;
        }
        freed.clone().for_each(|block| self.blocks[block] = Block::default());
        self.matrix.expire(freed);
        let stays = |place: &Place| self.blocks[place.block as usize].pane.is_some();
        self.unique.retain(|(_, place)| stays(place));
        self.erased.retain(stays);
        self.contested.retain(|_, holders| {
            holders.retain(|_, place| stays(place));
            !holders.is_empty()
        });
        // The room that a flood took must not stay taken.
        self.unique.shrink_to(2 * self.unique.len(), |&(hash, _)| spread(hash));
        self.contested.shrink_to(2 * self.contested.len());
    }

    fn has_a_later_twin(&self, id: &str, closing: WindowIx) -> bool {
        let goes_on = |pane: &Pane| pane.first <= closing && closing < pane.last;
        !self.contested.is_empty() && self.contested.get(id).is_some_and(|holders| holders.keys().any(goes_on))
    }

    fn forget(&mut self, forgotten: &Forgotten, _: &TimeZone) {
        for (block, Block { rows, arrivals, .. }) in (0..).zip(&self.blocks) {
            let erased = (0..arrivals.len() as u32).filter(|&at| forgotten.has(rows.ids.get(at as usize)));
            self.erased.extend(erased.map(|at| Place { block, at }));
        }
    }

    fn added_by(&self, _: Time, item: &Item) -> Added {
        let (values, text) = (item.terms.weight(), item.text.as_ref().map_or(0, |text| text.len()));
        let written = item.id.as_ref().map_or(0, bytes_of_text) + bytes_of_pairs(item.kept.pairs());
        // Where clusters are small, every row is an example. The cost of a row covers a short one.
        let example = text.min(LONGEST_EXAMPLE).saturating_sub(SHORT_TEXT);
        let vector = item.vector.as_ref().map_or(0, Embedding::bytes);
        let bytes = vector + text + text / 4 + (1 + COPIES_WHEN_WRITTEN) * written + COPIES_OF_AN_EXAMPLE * example;
        Added {
            own: Contents { events: 1, rows: 1, values, columns: 0, bytes },
            shared: Contents { columns: values, ..Contents::NONE },
        }
    }

    fn shared(&self) -> Contents {
        Contents { columns: self.matrix.columns(), bytes: BYTES_OF_A_CONTEST * self.contested.len(), ..Contents::NONE }
    }
}

impl HeldItems {
    fn hash(&self, id: &str) -> u32 {
        self.contested.hasher().hash_one(id) as u32
    }

    /// Where the next item of `pane` will go.
    fn next_place(&mut self, pane: Pane) -> Place {
        let blocks = self.panes.entry(pane).or_default();
        if let Some(&block) = blocks.last().filter(|&&last| !self.blocks[last as usize].is_full()) {
            return Place { block, at: self.blocks[block as usize].arrivals.len() as u32 };
        }
        let block = self.free.pop().unwrap_or_else(|| {
            self.blocks.push(Block::default());
            self.blocks.len() as u32 - 1
        });
        self.blocks[block as usize].pane = Some(pane);
        self.matrix.open(block as usize);
        blocks.push(block);
        Place { block, at: 0 }
    }

    fn event(&self, place: Place) -> Arrived<Item> {
        let (Block { rows, arrivals, .. }, at) = (&self.blocks[place.block as usize], place.at as usize);
        let terms = self.matrix.terms(place);
        let (text, vector) = (rows.text(at).map(String::from), rows.vector(at).cloned());
        let body = Item { id: Some(rows.ids.get(at).into()), terms, text, kept: rows.kept(at).clone(), vector };
        Arrived { arrival: arrivals[at], time: rows.times[at], body }
    }

    fn contest(&mut self, id: &str, pane: Pane, place: Place, event: &Arrived<Item>) -> Admission {
        if self.contested[id].get(&pane).is_some_and(|&twin| rank(&self.event(twin)) <= rank(event)) {
            return Admission::Repeat;
        }
        let holders = self.contested.get_mut(id).expect("it was just read");
        let mut neighbours = holders.range(..pane).next_back().into_iter().chain(holders.range(pane..).next());
        let meets_a_twin = neighbours.any(|(other, _)| other.shares_a_window_with(pane));
        holders.insert(pane, place);
        if meets_a_twin { Admission::Rival } else { Admission::New }
    }

    /// A hash of the content, and which occurrence of that content this is.
    fn made_up_id(&self, event: &Arrived<Item>) -> Text {
        let mut hasher = Xxh3Default::new();
        hasher.update(&event.time.micros().to_le_bytes());
        hasher.update(event.body.text.as_ref().map_or(event.body.terms.as_bytes(), |text| text.as_bytes()));
        event.body.kept.pairs().iter().for_each(|(_, value)| hasher.update(value.as_bytes()));
        event.body.vector.iter().flat_map(Embedding::numbers).for_each(|number| hasher.update(&number.to_le_bytes()));
        let hash = hasher.digest();
        let id = |occurrence: u64| format!("{hash:016x}-{occurrence}");
        let taken = |occurrence| {
            let id = id(occurrence);
            self.contested.contains_key(&*id)
                || self.unique.find(spread(self.hash(&id)), is_of(&self.blocks, self.hash(&id), &id)).is_some()
        };
        // Occurrences share a pane and leave no gaps, so the first free one can be bisected for.
        let (mut last_taken, mut free) = (0, 1);
        while taken(free) {
            (last_taken, free) = (free, 2 * free);
        }
        while free - last_taken > 1 {
            let middle = last_taken.midpoint(free);
            if taken(middle) { last_taken = middle } else { free = middle }
        }
        id(free).into()
    }

    fn stands(&self, place: Place) -> bool {
        let holders = (!self.contested.is_empty()).then(|| self.contested.get(id_at(&self.blocks, place))).flatten();
        holders.is_none_or(|holders| holders.values().next() == Some(&place)) && !self.erased.contains(&place)
    }

    /// The window's items by time and id.
    fn order(&self, window: WindowIx) -> Vec<Place> {
        let within = self.panes.iter().take_while(|(pane, _)| pane.first <= window).flat_map(|(_, blocks)| blocks);
        let count = |block: u32| self.blocks[block as usize].arrivals.len();
        let mut order = Vec::with_capacity(within.clone().map(|&block| count(block)).sum());
        let places = within.flat_map(|&block| (0..count(block) as u32).map(move |at| Place { block, at }));
        order.extend(places.filter(|&place| self.stands(place)));
        let time = |place: Place| self.blocks[place.block as usize].rows.times[place.at as usize];
        order.sort_by(|&a, &b| time(a).cmp(&time(b)).then_with(|| id_at(&self.blocks, a).cmp(id_at(&self.blocks, b))));
        order
    }

    /// With `collapse`, identical rows share a pattern.
    pub fn rows(&mut self, window: WindowIx, collapse: bool) -> Rows {
        if self.unique.len() >= ROWS_WORTH_PACKING {
            let full = self.blocks.par_iter_mut().filter(|block| block.is_full() && !block.rows.is_packed());
            full.for_each(|block| block.rows = Arc::new(block.rows.packed()));
        }
        // When all leave with this window, nothing more is looked up.
        if self.panes.keys().all(|pane| pane.last <= window) {
            self.unique = HashTable::new();
            self.matrix.seal();
        }
        let order = self.order(window);
        let (matrix, features) = self.matrix.freeze(&order);
        let (patterns, of_featured) = Patterns::of_rows(matrix, features, collapse);
        let mark = |&place: &Place| if self.matrix.is_blank(place) { Err(Reason::NoFeatures) } else { Ok(RowIx(0)) };
        let mut pattern_of: Vec<_> = order.iter().map(mark).collect();
        set_patterns(&mut pattern_of, of_featured);
        let blocks = self.blocks.iter().map(|block| block.rows.clone()).collect();
        Rows { blocks, order, pattern_of, patterns, steps: Vec::new() }
    }
}
