//! Whether a run's settings fit what its output holds.

use super::Context;
use crate::checkpoint::{self, Positions, State};
use crate::config::refuse_changes;
use crate::engine::Progress;
use crate::error::{Error, Result};
use crate::model::StreamId;
use crate::source::kafka::{Shard, TopicNames};
use crate::tables::TableName;
use crate::window::{Clocks, Shape};

pub(super) fn fresh(context: &Context, id: StreamId, shape: Shape) -> Result<State> {
    let store = &context.store;
    for table in TableName::ALL {
        // Tables are listed first: they appear only after a checkpoint, which another stream may be making.
        if !store.list(table.as_str())?.is_empty() && !checkpoint::any(store)? {
            let problem =
                format!("it has a `{table}` folder but no checkpoint, and nothing is overwritten; use another output");
            return Err(Error::output(store, problem));
        }
    }
    Ok(State {
        settings: context.config.shaping(),
        decoded_with: None,
        shape,
        progress: Progress::new(id),
        clocks: Clocks::default(),
        positions: Positions { topic: topic(context), shards: context.shards, ..Positions::default() },
        segments: Vec::new(),
        memories: None,
        tables: Default::default(),
    })
}

fn topic(context: &Context) -> TopicNames {
    let source = &context.config.source;
    if source.input.is_empty() { source.topic.clone() } else { TopicNames::default() }
}

/// Refuses settings that do not fit the output, without waiting for a broker or a place in the group.
pub fn check_fit(context: &Context, id: StreamId, shape: Shape) -> Result<()> {
    match checkpoint::latest(&context.store, id)? {
        Some(last) => continued(context, id, last.state, shape).map(drop),
        None => fresh(context, id, shape).map(drop),
    }
}

/// The stored state under the present settings, which must fit it.
pub(super) fn continued(context: &Context, id: StreamId, mut state: State, shape: Shape) -> Result<State> {
    let (config, settings, topic) = (&context.config, context.config.shaping(), topic(context));
    let differs = |key, now: &dyn std::fmt::Display, before: &dyn std::fmt::Display| {
        Err(Error::setting(
            key,
            format!("this run has {now}, but the output was made with {before}; use another output"),
        ))
    };
    // A lone stream that has taken nothing in binds nobody, so a first try with wrong settings leaves no trace.
    if state.progress == Progress::new(id) && state.positions.shards.is_none() && config.source.shard == Shard::None {
        state.shape = shape;
        state.positions.partitions.retain(|_, _| state.positions.topic == topic);
        state.positions.topic = TopicNames::default();
    } else {
        refuse_changes(&state.settings, &settings, context.options.change_settings)?;
    }
    if shape != state.shape && (!config.window.is_unset() || (context.is_live() && state.shape == Shape::All)) {
        return differs("window", &shape, &state.shape);
    }
    if state.positions.topic.is_empty() {
        state.positions.topic = topic;
    } else if !topic.is_empty() && topic != state.positions.topic {
        return differs("source.topic", &topic, &state.positions.topic);
    }
    if let Some((before, now)) = state.positions.shards.zip(context.shards) {
        super::refuse_resharding(before, now)?;
    }
    Ok(State { settings, ..state })
}
