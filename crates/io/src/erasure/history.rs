//! Taking forgotten rows out of history, and their words out of its labels.

use fitstream_core::model::{ClusterId, Forgotten, KindName, Period, Text, Time};
use fitstream_core::tables::{HistoryRow, HistoryTable, TimelineRow, TopicRow};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::traces::{Finder, Found, Traces, are_forgotten, words_in};
use crate::error::{Error, Result};
use crate::history::{DataFile, Draft, FileReader, History, Mark, Picks, scan};

fn pick_forgotten(reader: &FileReader, forgotten: &Forgotten) -> Result<Picks> {
    reader.pick(&["id", "entity"], |batch| are_forgotten(batch.arrow(), forgotten))
}

fn near(files: Vec<DataFile>, periods: &[Period]) -> Vec<DataFile> {
    files.into_iter().filter(|file| periods.iter().any(|&period| file.may_hold(period))).collect()
}

/// `periods` are in order, and do not meet.
fn is_near(time: Option<i64>, periods: &[Period]) -> bool {
    let holds = |time: Time| periods.get(periods.partition_point(|it| it.last < time)).is_some_and(|it| it.holds(time));
    time.map(Time::from_micros).is_none_or(holds)
}

/// A topic's words are those of its peak, which may be long before its last window.
fn from_the_first(periods: &[Period]) -> Vec<Period> {
    periods.iter().take(1).map(|first| Period { last: Time::MAX, ..*first }).collect()
}

pub fn find(history: &History, forgotten: &Forgotten) -> Result<Vec<Found>> {
    let (mut found, files) = (Vec::new(), history.files::<HistoryRow>()?);
    let read = |reader: &FileReader| reader.rows_at::<HistoryRow>(Some(&pick_forgotten(reader, forgotten)?));
    scan(history.store(), &files, read, |rows| {
        found.extend(rows.into_iter().map(Found::from));
        Ok(())
    })?;
    Ok(found)
}

/// The words that name or define a cluster in these periods.
pub fn named_words(history: &History, periods: &[Period], kind: KindName) -> Result<HashSet<Text>> {
    let mut named = HashSet::default();
    let mut gather = |words: HashSet<Text>| {
        named.extend(words);
        Ok(())
    };
    let in_labels = |reader: &FileReader| {
        let mut words = HashSet::default();
        reader.read(Some(&["window_end", "label"]), None, |batch| {
            let rows = batch.times("window_end").iter().zip(batch.texts("label").iter().flatten());
            words.extend(
                rows.filter(|(end, _)| is_near(*end, periods))
                    .flat_map(|(_, label)| words_in(label, kind).map(Text::from)),
            );
            Ok(())
        })?;
        Ok(words)
    };
    scan(history.store(), &near(history.files::<TimelineRow>()?, periods), in_labels, &mut gather)?;
    let in_topics = |reader: &FileReader| {
        let topics = reader.rows_at::<TopicRow>(Some(&pick_near(reader, "peak_window", periods)?))?;
        Ok(topics.iter().flat_map(|topic| topic.features.iter()).map(|it| it.name.clone()).collect())
    };
    scan(history.store(), &near(history.files::<TopicRow>()?, &from_the_first(periods)), in_topics, &mut gather)?;
    Ok(named)
}

fn pick_near(reader: &FileReader, column: &str, periods: &[Period]) -> Result<Picks> {
    reader.pick(&[column], |batch| batch.times(column).iter().map(|time| is_near(time, periods)).collect())
}

/// Takes the words that another row of these periods has out of `suspects`.
pub fn acquit(
    history: &History,
    forgotten: &Forgotten,
    periods: &[Period],
    suspects: &mut HashSet<Text>,
) -> Result<()> {
    let (finder, all) = (Finder::new(suspects), suspects.clone());
    let shared_in = |reader: &FileReader| {
        let mut shared = HashSet::default();
        reader.read(
            Some(&["id", "entity", "text", "features"]),
            Some(&pick_near(reader, "event_time", periods)?),
            |batch| {
                for at in are_forgotten(batch.arrow(), forgotten).into_iter().positions(|is_forgotten| !is_forgotten) {
                    finder.in_text(batch.texts("text").value(at), &mut shared);
                    shared.extend(batch.words("features", at).filter_map(|word| all.get(word)).cloned());
                }
                Ok(())
            },
        )?;
        Ok(shared)
    };
    let files = if all.is_empty() { Vec::new() } else { near(history.files::<HistoryRow>()?, periods) };
    scan(history.store(), &files, shared_in, |shared: HashSet<Text>| {
        suspects.retain(|word| !shared.contains(word));
        Ok(())
    })
}

/// Replaces each file of which `has_traces` holds by one whose rows have been through `clean`.
fn rewrite<T: HistoryTable>(
    draft: &mut Draft<T>,
    files: &[DataFile],
    has_traces: impl Fn(&FileReader) -> Result<Picks>,
    clean: impl Fn(&mut T),
) -> Result<()> {
    for file in files {
        let reader = FileReader::open(draft.table.store, file)?;
        if !has_traces(&reader)?.is_empty() {
            let mut rows = reader.rows_at(None)?;
            rows.iter_mut().for_each(&clean);
            draft.remove(file);
            draft.add_rows((file.stream, file.standing), &rows)?;
        }
    }
    Ok(())
}

pub fn clean_timeline(history: &History, traces: &Traces, periods: &[Period]) -> Result<()> {
    let table = history.table::<TimelineRow>();
    let cleaned = |end: Option<i64>, label: &str| is_near(end, periods).then(|| traces.cleaned(label)).flatten();
    let has_traces = |reader: &FileReader| {
        reader.pick(&["window_end", "label"], |batch| {
            let rows = batch.times("window_end").iter().zip(batch.texts("label").iter().flatten());
            rows.map(|(end, label)| cleaned(end, label).is_some()).collect()
        })
    };
    table.edit(|base| {
        let mut draft = Draft::new(&table, base);
        rewrite(&mut draft, &near(base.files.clone(), periods), has_traces, |row: &mut TimelineRow| {
            row.label = cleaned(Some(row.window_end.micros()), &row.label).unwrap_or_else(|| row.label.clone());
        })?;
        Ok(draft.finish(None))
    })
}

/// The topics that lose rows are counted anew, which gives the same however often it is done.
pub fn clean_topics(history: &History, traces: &Traces, periods: &[Period], found: &[Found]) -> Result<()> {
    let (table, rows) = (history.table::<TopicRow>(), history.table::<HistoryRow>());
    let losing: HashSet<ClusterId> = found.iter().filter_map(|row| row.cluster).collect();
    table.edit(|base| {
        let present = rows.latest()?;
        for stream in base.files.iter().map(|file| file.stream).sorted().dedup() {
            // A run is between its commits to the two tables. Starting again finishes that first.
            if table.mark(base, Mark::Stream(stream))? > rows.mark(&present, Mark::Stream(stream))? {
                return Err(Error::Vanished { place: history.store().place(&rows.folder) });
            }
        }
        let counts = count_rows(history, &present.files, &losing, traces.forgotten)?;
        let clean = |topic: &mut TopicRow| {
            if losing.contains(&topic.cluster_id) {
                topic.row_count = counts.get(&topic.cluster_id).copied().unwrap_or(0);
            }
            if is_near(Some(topic.peak_window.micros()), periods) {
                topic.label = traces.cleaned(&topic.label).unwrap_or_else(|| topic.label.clone());
                topic.features = traces.without_lone_words(&topic.features);
            }
        };
        let has_traces = |reader: &FileReader| {
            let may_change = reader.pick(&["cluster_id", "peak_window"], |batch| {
                let topics = batch.numbers("cluster_id").values().iter().zip(batch.times("peak_window"));
                topics.map(|(&id, peak)| losing.contains(&ClusterId(id)) || is_near(peak, periods)).collect()
            })?;
            let changes = |topic: TopicRow| {
                let mut after = topic.clone();
                clean(&mut after);
                after != topic
            };
            Ok(reader.rows_at(Some(&may_change))?.into_iter().positions(changes).collect())
        };
        let mut draft = Draft::new(&table, base);
        rewrite(&mut draft, &near(base.files.clone(), &from_the_first(periods)), has_traces, clean)?;
        Ok(draft.finish(None))
    })
}

fn count_rows(
    history: &History,
    files: &[DataFile],
    clusters: &HashSet<ClusterId>,
    forgotten: &Forgotten,
) -> Result<HashMap<ClusterId, i64>> {
    let members_in = |reader: &FileReader| {
        let is_wanted = |id: Option<i64>| id.is_some_and(|id| clusters.contains(&ClusterId(id)));
        let picks =
            reader.pick(&["cluster_id"], |batch| batch.numbers("cluster_id").iter().map(is_wanted).collect())?;
        let mut members = Vec::new();
        reader.read(Some(&["id", "entity", "cluster_id"]), Some(&picks), |batch| {
            let rows = batch.numbers("cluster_id").values().iter().zip(are_forgotten(batch.arrow(), forgotten));
            members.extend(rows.filter(|(_, is_forgotten)| !is_forgotten).map(|(&id, _)| ClusterId(id)));
            Ok(())
        })?;
        Ok(members)
    };
    let mut counts = HashMap::default();
    scan(history.store(), files.iter().filter(|_| !clusters.is_empty()), members_in, |members| {
        members.into_iter().for_each(|id| *counts.entry(id).or_default() += 1);
        Ok(())
    })?;
    Ok(counts)
}

/// Each file has a commit of its own, so that a run that keeps replacing its open rows cannot hold up the rest.
pub fn delete_rows(history: &History, forgotten: &Forgotten, periods: &[Period]) -> Result<()> {
    let (table, mut clean) = (history.table::<HistoryRow>(), HashSet::<String>::default());
    let mut has_more = true;
    while std::mem::take(&mut has_more) {
        table.edit(|base| {
            let mut draft = Draft::new(&table, base);
            for file in
                near(base.files.clone(), periods).iter().filter(|file| !clean.contains(&file.path)).collect_vec()
            {
                let reader = FileReader::open(table.store, file)?;
                let picks = pick_forgotten(&reader, forgotten)?;
                if picks.is_empty() {
                    clean.insert(file.path.clone());
                } else {
                    has_more = true;
                    return draft.delete(&reader, &picks).map(|()| draft.finish(None));
                }
            }
            Ok(None)
        })?;
    }
    Ok(())
}

/// Removes the replaced files at once, if a forgotten row is in one. `rows` is the last, because it is what tells.
pub fn purge(history: &History, forgotten: &Forgotten, has_changed: bool) -> Result<()> {
    let rows = history.table::<HistoryRow>();
    let may_hold_one = |file: &DataFile| {
        let picks = FileReader::open(rows.store, file).and_then(|reader| pick_forgotten(&reader, forgotten));
        // A file that a crash has torn cannot be looked into.
        picks.map_or_else(|error| !matches!(error, Error::Vanished { .. }), |picks| !picks.is_empty())
    };
    if has_changed || rows.strays(&*rows.latest()?)?.iter().any(may_hold_one) {
        history.table::<TimelineRow>().purge()?;
        history.table::<TopicRow>().purge()?;
        rows.purge()?;
    }
    Ok(())
}
