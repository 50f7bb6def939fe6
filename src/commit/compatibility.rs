//! Whether a run's settings fit what its output holds.

use std::collections::btree_map::Entry;

use fitstream_core::Pin;
use fitstream_core::engine::Progress;
use fitstream_core::model::{KindName, StreamId};
use fitstream_core::settings::MeterSettings;
use fitstream_core::window::{Clocks, Shape};
use fitstream_io::checkpoint::{self, Format, Positions, State, format_1};
use fitstream_io::error::{Error, Result};
use fitstream_io::history;
use fitstream_io::source::kafka::{Shard, TopicNames};
use fitstream_io::tables::Catalogue;
use fitstream_kafka::refuse_resharding;

use crate::config::Config;
use crate::context::Context;

pub(super) fn fresh(context: &Context, id: StreamId, shape: Shape) -> Result<State> {
    let store = &context.store;
    // Tables are listed first: they appear only after a checkpoint, which another stream may be making.
    let history = || store.list(history::FOLDER).map(|paths| paths.first().map(|_| history::FOLDER));
    if let Some(table) = Catalogue::first_table_in(store)?.map_or_else(history, |table| Ok(Some(table.as_str())))?
        && !checkpoint::any(store)?
    {
        let problem =
            format!("it has a `{table}` folder but no checkpoint, and nothing is overwritten; use another output");
        return Err(Error::output(store, problem));
    }
    Ok(State {
        format: Format::PRESENT,
        settings: context.config.shaping().given(),
        decoded_with: None,
        model: context.config.pin(),
        shape,
        progress: Progress::new(id),
        clocks: Clocks::default(),
        positions: Positions { topic: topic(context), shards: context.shards, ..Positions::default() },
        segments: Vec::new(),
        memories: None,
        tables: Default::default(),
        growing: Default::default(),
        finished_until: None,
    })
}

fn topic(context: &Context) -> TopicNames {
    let source = &context.config.source;
    if source.input.is_empty() { source.topic.clone() } else { TopicNames::default() }
}

/// Refuses settings that do not fit the output, without waiting for a broker or a place in the group.
pub fn check_compatibility(context: &Context, id: StreamId, shape: Shape) -> Result<State> {
    match checkpoint::latest(&context.store, id)? {
        Some(last) => continued(context, id, last.state, shape),
        None => fresh(context, id, shape),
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
        change_topics(&mut state, topic.clone());
    } else {
        if state.format == Format::FIRST {
            format_1::drop_defaults(&mut state.settings, &settings.given());
        }
        answer_whether_cumulative(&mut state, config);
        settings.refuse_changes(&state.settings, context.options.change_settings)?;
        if !context.options.change_settings {
            refuse_another_model(state.model.as_ref(), config.pin().as_ref())?;
        }
    }
    if shape != state.shape && (!config.window.is_unset() || (context.is_live() && state.shape == Shape::All)) {
        return differs("window", &shape, &state.shape);
    }
    if !topic.is_empty() && topic != state.positions.topic {
        let before = &state.positions.topic;
        if !before.is_empty() && !topic.iter().any(|name| before.contains(name)) {
            return differs("source.topic", &topic, before);
        }
        if !before.is_empty() && !context.options.change_settings {
            let problem = format!(
                "is {topic}, but the output was made with {before}; use another output, or pass --change-settings \
                 to apply it from here on"
            );
            return Err(Error::setting("source.topic", problem));
        }
        change_topics(&mut state, topic);
    }
    if let Some((before, now)) = state.positions.shards.zip(context.shards) {
        refuse_resharding(before, now)?;
    }
    Ok(State { settings: settings.given(), model: config.pin(), ..state })
}

/// The same weights may have another name, as when their folder has moved.
fn refuse_another_model(before: Option<&Pin>, now: Option<&Pin>) -> Result<()> {
    if before.map(|pin| &pin.fingerprint) == now.map(|pin| &pin.fingerprint) {
        return Ok(());
    }
    let [before, now] = [before, now].map(|pin| pin.map_or_else(|| "no model".to_owned(), Pin::to_string));
    let fix = "set it back, or use another output, or pass --change-settings to apply it from here on";
    Err(Error::setting("meaning.model", format!("this run has {now}, but the output was made with {before}; {fix}")))
}

/// A run asks for `meters.cumulative` when it has stored readings already, so it takes the answer for those too.
fn answer_whether_cumulative(state: &mut State, config: &Config) {
    let Some(answer) = config.meters.cumulative.filter(|_| config.kind == KindName::Meters) else { return };
    if let Entry::Vacant(unanswered) = state.settings.entry("meters.cumulative".to_owned()) {
        unanswered.insert(answer.into());
        let before = MeterSettings { cumulative: None, ..config.meters.clone() };
        let needs_backdating = config.meters.looks_back() && !before.looks_back();
        state.segments.iter_mut().for_each(|segment| segment.needs_backdating = needs_backdating);
    }
}

/// The topics that stay keep their marks and clocks, under their new slots.
fn change_topics(state: &mut State, topics: TopicNames) {
    let before = std::mem::replace(&mut state.positions.topic, topics);
    let renumbered = |partition| before.renumbered(partition, &state.positions.topic);
    let marks = std::mem::take(&mut state.positions.partitions).into_iter();
    state.positions.partitions = marks.filter_map(|(partition, mark)| Some((renumbered(partition)?, mark))).collect();
    state.clocks.renumber(renumbered);
}
