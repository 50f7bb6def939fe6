//! Finding the rows and clusters that have some words.

use std::sync::Arc;

use arrow_array::{Array, StringArray};
use fitstream_core::kinds::posts::is_unspaced;
use fitstream_core::model::{ClusterId, KindName, Period, Span, Time};
use fitstream_core::tables::{HistoryRow, TopicRow};
use fitstream_io::error::{Error, Result};
use fitstream_io::history::{Batch, FileReader};
use foldhash::HashMap;
use itertools::Itertools;
use regex::{Regex, RegexBuilder};

use super::{Archive, RowPlace, Scope};

const MOST_WORDS: usize = 32;
const LONGEST_WORD: usize = 200;

struct Word {
    letters: Regex,
    length: usize,
    /// It was given with a `*` at its end.
    is_a_start: bool,
}

/// Words that a text must all have, whole and in any letter case.
pub struct Query(Vec<Word>);

/// Whether a word goes on from one letter to the next. Korean joins particles to its words.
fn joins(before: Option<char>, after: Option<char>) -> bool {
    let is_spaced_letter = |it: char| it.is_alphanumeric() && !is_unspaced(it) && !('가'..='힣').contains(&it);
    before.is_some_and(is_spaced_letter) && after.is_some_and(is_spaced_letter)
}

impl Word {
    fn is_in(&self, text: &str) -> bool {
        let is_edge = |at: usize| !joins(text[..at].chars().next_back(), text[at..].chars().next());
        self.letters.find_iter(text).any(|hit| is_edge(hit.start()) && (self.is_a_start || is_edge(hit.end())))
    }
}

impl Query {
    pub fn new(words: &str) -> Result<Self> {
        let refusal = |problem: String| Error::Usage(format!("WORDS: {problem}"));
        let word = |given: &str| {
            // People put a phrase in quotes, and paste a label with its commas.
            let given = Some(given.trim_matches(['"', '“', '”', ','])).filter(|it| !it.is_empty()).unwrap_or(given);
            let letters = given.trim_end_matches('*');
            if letters.is_empty() || letters.chars().count() > LONGEST_WORD {
                return Err(refusal(format!("a word has 1 to {LONGEST_WORD} letters, and may end in *")));
            }
            let search = RegexBuilder::new(&regex::escape(letters)).case_insensitive(true).build();
            Ok(Word {
                letters: search.map_err(|it| refusal(it.to_string()))?,
                length: letters.len(),
                is_a_start: letters != given,
            })
        };
        if !(1..=MOST_WORDS).contains(&words.split_whitespace().count()) {
            return Err(refusal(format!("give 1 to {MOST_WORDS} words")));
        }
        // The longest is likely the rarest, so it is the one that goes through all the text.
        let words: Vec<_> = words.split_whitespace().map(word).try_collect()?;
        Ok(Self(words.into_iter().sorted_by_key(|word| std::cmp::Reverse(word.length)).collect()))
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.0.iter().all(|word| word.is_in(text))
    }

    /// Searches a column's text as one, which is far quicker than a search for each row.
    fn marks(&self, texts: &StringArray) -> Vec<bool> {
        let (ends, mut marks) = (&texts.value_offsets()[1..], vec![false; texts.len()]);
        let all = simdutf8::basic::from_utf8(texts.value_data()).unwrap_or_default();
        let mut from = texts.value_offsets()[0] as usize;
        while let Some(hit) = self.0[0].letters.find_at(all, from.min(all.len())) {
            let row = ends.partition_point(|&end| end as usize <= hit.start());
            let Some(&end) = ends.get(row) else { break };
            (marks[row], from) = (self.is_in(texts.value(row)), end as usize);
        }
        marks
    }

    /// A row without a text is found by its feature values, and a meter or ticker by its name.
    pub fn columns(kind: KindName) -> &'static [&'static str] {
        if matches!(kind, KindName::Posts | KindName::Records) { &["text", "features"] } else { &["entity"] }
    }

    pub fn narrow(&self, batch: &Batch, marks: &mut [bool], kind: KindName) {
        let column = Self::columns(kind)[0];
        let (texts, found) = (batch.texts(column), self.marks(batch.texts(column)));
        for (at, mark) in marks.iter_mut().enumerate().filter(|(_, mark)| **mark) {
            *mark = found[at] || (texts.is_null(at) && self.is_in(&batch.words("features", at).join(" ")));
        }
    }
}

type Narrow<'a> = &'a (dyn Fn(&Batch, &mut [bool]) + Sync);

#[derive(Default)]
pub struct Matches {
    pub rows: usize,
    /// How many of them each cluster has.
    pub clusters: HashMap<ClusterId, i64>,
    /// The latest first.
    pub latest: Vec<Match>,
}

pub struct Match {
    time: Option<Time>,
    pub cluster: Option<ClusterId>,
    pub place: RowPlace,
}

impl Archive {
    /// `most` rows at most are listed, and all are counted.
    pub fn search(&self, query: &Query, scope: &Scope, most: usize) -> Result<Matches> {
        let kind = self.kind();
        self.matches(scope, (Query::columns(kind), &|batch, marks| query.narrow(batch, marks, kind)), most)
    }

    /// Where the latest part of a scope begins that has about so many rows. Absent if all of it has no more.
    pub fn start_of_the_latest(&self, rows: usize, scope: &Scope) -> Result<Option<Time>> {
        let (files, mut seen) = (self.files::<HistoryRow>(scope.period())?, 0);
        let mut left_out = files.iter().rev().skip_while(|file| {
            seen += file.rows;
            seen <= rows.max(file.rows)
        });
        let start = left_out.find_map(|file| file.period).map(|period| period.last + Span::MICROSECOND);
        Ok(start.filter(|&start| scope.period().holds(start)))
    }

    /// The rows of the scope that `narrow` leaves marked. It gets `columns`.
    pub(super) fn matches(&self, scope: &Scope, (columns, narrow): (&[&str], Narrow), most: usize) -> Result<Matches> {
        let search = |reader: &FileReader| {
            let picks = scope.pick(reader, columns, narrow)?;
            let (mut found, mut places, file) = (Vec::new(), picks.places(), Arc::new(reader.file.clone()));
            reader.read(Some(&["event_time", "cluster_id"]), Some(&picks), |batch| {
                for ((time, cluster), at) in
                    batch.times("event_time").iter().zip(batch.numbers("cluster_id")).zip(&mut places)
                {
                    let place = RowPlace { file: file.clone(), at };
                    found.push(Match { time: time.map(Time::from_micros), cluster: cluster.map(ClusterId), place });
                }
                Ok(())
            })?;
            Ok(found)
        };
        let mut matches = Matches::default();
        let keep_the_latest = |latest: &mut Vec<Match>| {
            latest.sort_by_key(|found| std::cmp::Reverse(found.time));
            latest.truncate(most);
        };
        self.scan::<HistoryRow, _>(scope.period(), search, |found| {
            matches.rows += found.len();
            found.iter().filter_map(|it| it.cluster).for_each(|id| *matches.clusters.entry(id).or_default() += 1);
            matches.latest.extend(found);
            if matches.latest.len() / 2 > most {
                keep_the_latest(&mut matches.latest);
            }
        })?;
        keep_the_latest(&mut matches.latest);
        Ok(matches)
    }

    /// The clusters that lived in the scope's period, and whose label has the words.
    pub fn topics_named(&self, query: &Query, scope: &Scope) -> Result<Vec<ClusterId>> {
        let search = |reader: &FileReader| {
            reader.rows_at::<TopicRow>(Some(&reader.pick(&["label"], |it| query.marks(it.texts("label")))?))
        };
        let (mut topics, period) = (Vec::new(), scope.period());
        self.scan::<TopicRow, _>(Period { last: Time::MAX, ..period }, search, |some| topics.extend(some))?;
        Ok(topics.iter().filter(|topic| scope.has_topic(topic)).map(|topic| topic.cluster_id).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_match_whole_in_any_case_and_order() {
        let texts = [
            "Ferry STORM",
            "brainstorm ferry",
            "sto",
            "rm ferry",
            "#storm, ferry!",
            "ferry storms",
            "地震でferry停止storm",
            "",
        ];
        let marks = |words: &str| Query::new(words).unwrap().marks(&texts.iter().map(Some).collect());
        assert_eq!(marks("storm ferry"), [true, false, false, false, true, false, true, false]);
        assert_eq!(marks("storm*"), [true, false, false, false, true, true, true, false]);
        assert_eq!(marks("地震").iter().positions(|&it| it).collect_vec(), [6]);
        assert_eq!(marks("#storm").iter().positions(|&it| it).collect_vec(), [4]);
        assert!(!marks("(.+").contains(&true));
    }
}
