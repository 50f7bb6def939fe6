//! Taking forgotten rows out of history, and their words out of its labels.

use fitstream_core::model::{Forgotten, KindName, Period, Text, Time};
use fitstream_core::tables::{
    AlertRow, ChangeRow, HistoryRow, HistoryTable, Lifetime, MeterRow, Quoting, StoryRow, TimelineRow, TopicRow,
};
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
    let in_alerts = |reader: &FileReader| {
        let alerts = reader.rows_at::<AlertRow>(Some(&pick_near(reader, "window_end", periods)?))?;
        Ok(alerts.iter().flat_map(|alert| alert.features.iter()).cloned().collect())
    };
    scan(history.store(), &near(history.files::<AlertRow>()?, periods), in_alerts, &mut gather)?;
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

pub fn clean_topics(history: &History, traces: &Traces, periods: &[Period], found: &[Found]) -> Result<()> {
    let losing = found.iter().filter_map(|row| Some(row.cluster?.0)).collect();
    clean_lives(history, traces, periods, &losing, |topic: &mut TopicRow| {
        if is_near(Some(topic.peak_window.micros()), periods) {
            topic.label = traces.cleaned(&topic.label).unwrap_or_else(|| topic.label.clone());
            topic.features = traces.without_lone_words(&topic.features);
        }
    })
}

pub fn clean_stories(history: &History, traces: &Traces, periods: &[Period], found: &[Found]) -> Result<()> {
    let losing = found.iter().filter_map(|row| Some(row.story?.0)).collect();
    clean_lives(history, traces, periods, &losing, |story: &mut StoryRow| {
        if story.headline_id.as_ref().is_some_and(|id| traces.forgotten.has(id)) {
            story.drop_quote();
        }
        if is_near(Some(story.peak_window.micros()), periods) {
            story.label = traces.cleaned(&story.label).unwrap_or_else(|| story.label.clone());
        }
    })
}

pub fn clean_alerts(history: &History, traces: &Traces, periods: &[Period]) -> Result<()> {
    let clean = |alert: &mut AlertRow| {
        if alert.headline_id.as_ref().is_some_and(|id| traces.forgotten.has(id)) {
            alert.drop_quote();
        }
        if is_near(Some(alert.window_end.micros()), periods) {
            traces.cleaned(&alert.label).into_iter().for_each(|label| alert.rename(label));
            alert.features = alert.features.iter().filter(|it| !traces.lone_words.contains(*it)).cloned().collect();
        }
    };
    let table = history.table::<AlertRow>();
    table.edit(|base| {
        let mut draft = Draft::new(&table, base);
        rewrite(&mut draft, &near(base.files.clone(), periods), |reader| changed_by(reader, None, clean), clean)?;
        Ok(draft.finish(None))
    })
}

/// Deletes what `meters`, `changes` and `alerts` have of forgotten meters, and says whether there was any.
pub fn delete_meters(history: &History, forgotten: &Forgotten) -> Result<bool> {
    fn delete<T: HistoryTable>(history: &History, forgotten: &Forgotten) -> Result<bool> {
        let (table, mut has_found) = (history.table::<T>(), false);
        table.edit(|base| {
            let mut draft = Draft::new(&table, base);
            for file in &base.files {
                let (reader, is_forgotten) =
                    (FileReader::open(table.store, file)?, |it: Option<&str>| it.is_some_and(|it| forgotten.has(it)));
                let picks =
                    reader.pick(&["entity"], |batch| batch.texts("entity").iter().map(is_forgotten).collect())?;
                has_found |= !picks.is_empty();
                draft.delete(&reader, &picks)?;
            }
            Ok(draft.finish(None))
        })?;
        Ok(has_found)
    }
    Ok(delete::<MeterRow>(history, forgotten)?
        | delete::<ChangeRow>(history, forgotten)?
        | delete::<AlertRow>(history, forgotten)?)
}

fn changed_by<T: HistoryTable + Clone + PartialEq>(
    reader: &FileReader,
    picks: Option<&Picks>,
    clean: impl Fn(&mut T),
) -> Result<Picks> {
    let changes = |row: T| {
        let mut after = row.clone();
        clean(&mut after);
        after != row
    };
    Ok(reader.rows_at(picks)?.into_iter().positions(changes).collect())
}

/// Those that are `losing` rows are counted anew, which gives the same however often it is done.
fn clean_lives<T: Lifetime>(
    history: &History,
    traces: &Traces,
    periods: &[Period],
    losing: &HashSet<i64>,
    clean_words: impl Fn(&mut T),
) -> Result<()> {
    let (table, rows) = (history.table::<T>(), history.table::<HistoryRow>());
    table.edit(|base| {
        let present = rows.latest()?;
        for stream in base.files.iter().map(|file| file.stream).sorted().dedup() {
            // A run is between its commits to the two tables. Starting again finishes that first.
            if table.mark(base, Mark::Stream(stream))? > rows.mark(&present, Mark::Stream(stream))? {
                return Err(Error::Vanished { place: history.store().place(&rows.folder) });
            }
        }
        let counts = count_rows(history, &present.files, (T::ID, losing), traces.forgotten)?;
        let clean = |life: &mut T| {
            if losing.contains(&life.id()) {
                *life.row_count() = counts.get(&life.id()).copied().unwrap_or(0);
            }
            clean_words(life);
        };
        let has_traces = |reader: &FileReader| {
            let may_change = reader.pick(&[T::ID, "peak_window"], |batch| {
                let lives = batch.numbers(T::ID).values().iter().zip(batch.times("peak_window"));
                lives.map(|(id, peak)| losing.contains(id) || is_near(peak, periods)).collect()
            })?;
            changed_by(reader, Some(&may_change), clean)
        };
        let mut draft = Draft::new(&table, base);
        rewrite(&mut draft, &near(base.files.clone(), &from_the_first(periods)), has_traces, clean)?;
        Ok(draft.finish(None))
    })
}

fn count_rows(
    history: &History,
    files: &[DataFile],
    (column, ids): (&str, &HashSet<i64>),
    forgotten: &Forgotten,
) -> Result<HashMap<i64, i64>> {
    let members_in = |reader: &FileReader| {
        let is_wanted = |id: Option<i64>| id.is_some_and(|id| ids.contains(&id));
        let picks = reader.pick(&[column], |batch| batch.numbers(column).iter().map(is_wanted).collect())?;
        let mut members = Vec::new();
        reader.read(Some(&["id", "entity", column]), Some(&picks), |batch| {
            let rows = batch.numbers(column).values().iter().zip(are_forgotten(batch.arrow(), forgotten));
            members.extend(rows.filter(|(_, is_forgotten)| !is_forgotten).map(|(&id, _)| id));
            Ok(())
        })?;
        Ok(members)
    };
    let mut counts = HashMap::default();
    scan(history.store(), files.iter().filter(|_| !ids.is_empty()), members_in, |members| {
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
        history.table::<StoryRow>().purge()?;
        history.table::<AlertRow>().purge()?;
        history.table::<MeterRow>().purge()?;
        history.table::<ChangeRow>().purge()?;
        rows.purge()?;
    }
    Ok(())
}
