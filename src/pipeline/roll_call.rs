//! Making sure that each stream got a live owner when the consumer group last decided.
//!
//! With members dying in quick succession, tansu can settle on a decision that leaves a stream to
//! nobody, and tells no one. So owners answer in the store, and the other members look there.

use std::time::{Duration, Instant};

use super::Context;
use crate::error::Result;
use crate::model::StreamId;
use crate::runtime::Patience;
use crate::store::Store;

const FOLDER: &str = "_state/owners";
const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// One member's part in the roll call of one decision.
pub struct RollCall {
    pub round: u64,
    generation: i32,
    /// It makes one attempt at a time, because the group must be polled meanwhile.
    store: Store,
    next: Option<(Step, Instant)>,
}

#[derive(Clone, Copy)]
enum Step {
    Answer,
    Count,
}

impl RollCall {
    pub fn new(context: &Context, round: u64, generation: i32) -> Self {
        let store = context.store.with_patience(Patience::up_to(Duration::ZERO));
        Self { round, generation, store, next: Some((Step::Answer, Instant::now())) }
    }

    /// Takes the step that is due, and says once if a stream turns out to have no owner.
    pub fn finds_an_orphan(&mut self, context: &Context, mine: &[StreamId]) -> bool {
        let Some((step, _)) = self.next.filter(|&(_, due)| due <= Instant::now()) else { return false };
        let taken = match step {
            Step::Answer => self.answer(mine).map(|()| (Some((Step::Count, Instant::now() + ANSWER_WITHIN)), false)),
            Step::Count => self.answers().map(|answers| {
                let has_owner = |id| answers.iter().any(|answer| answer.0 == id && answer.1 >= self.generation);
                (None, !context.streams().all(has_owner))
            }),
        };
        let (next, found) = taken.unwrap_or((Some((step, Instant::now() + RETRY_AFTER)), false));
        self.next = next;
        found
    }

    fn answer(&self, mine: &[StreamId]) -> Result<()> {
        for &stream in mine {
            self.store.create(&path((stream, self.generation)), Default::default())?;
        }
        let is_stale = |answer: &(StreamId, i32)| mine.contains(&answer.0) && answer.1 != self.generation;
        self.store.remove(&self.answers()?.into_iter().filter(is_stale).map(path).collect::<Vec<_>>())
    }

    fn answers(&self) -> Result<Vec<(StreamId, i32)>> {
        let parse = |path: &String| {
            let (stream, generation) = path.rsplit_once('/')?.1.split_once('-')?;
            Some((StreamId(stream.parse().ok()?), generation.parse().ok()?))
        };
        Ok(self.store.list(FOLDER)?.iter().filter_map(parse).collect())
    }
}

fn path((stream, generation): (StreamId, i32)) -> String {
    format!("{FOLDER}/{}-{generation}", stream.0)
}
