use std::sync::Arc;
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, DictionaryArray, LargeStringArray, RecordBatch, TimestampSecondArray};
use fitstream_core::model::{Span, StreamId, Time};
use itertools::Itertools;

use super::*;

const TEXTS: [&str; 2] = ["storm ferry harbour pier anchor wave", "comet telescope orbit night tail lens"];

/// A post each ten seconds, with four of the six words of its topic.
fn posts(numbers: impl Iterator<Item = usize> + Clone) -> Table {
    let text = |n: usize| TEXTS[n % 2].split(' ').cycle().skip(n / 2).step_by(1 + n / 12 % 2 * 4).take(4).join(" ");
    let texts = numbers.clone().map(text).collect_vec();
    let columns: [(&str, ArrayRef); 3] = [
        ("id", Arc::new(LargeStringArray::from_iter_values(numbers.clone().map(|n| n.to_string())))),
        ("time", Arc::new(TimestampSecondArray::from_iter_values(numbers.map(|n| 10 * n as i64 + 86_400)))),
        ("text", Arc::new(DictionaryArray::<Int64Type>::from_iter(texts.iter().map(String::as_str)))),
    ];
    vec![RecordBatch::try_from_iter(columns).unwrap()]
}

fn start(window: &str, mode: Mode, stream: i32) -> Job {
    let settings = Settings::new(None, &format!(r#"{{"kind": "posts", "window.size": "{window}"}}"#));
    Job::start(&settings.unwrap(), mode, StreamId(stream)).unwrap()
}

fn ask(job: &Job, request: Request) -> Result<Answer> {
    job.ask(request).and_then(|()| job.answer_within(Duration::from_secs(600))).map(Option::unwrap)
}

fn batches<'a>(answer: &'a Answer, table: &'a str) -> impl Iterator<Item = &'a RecordBatch> {
    answer.results.iter().flatten().filter(move |it| it.0 == table).flat_map(|it| &it.1)
}

fn numbers(answer: &Answer, table: &str, column: &str) -> Vec<Option<i64>> {
    batches(answer, table).flat_map(|batch| batch[column].as_primitive::<Int64Type>()).collect()
}

fn ids(answer: &Answer) -> Vec<String> {
    batches(answer, "members").flat_map(|it| it["id"].as_string::<i32>()).flatten().map(str::to_owned).collect()
}

#[test]
fn each_member_knows_its_row_and_the_stored_topics_place_new_posts() {
    let order = (0..60).map(|at| at * 7 % 60).chain([3]).collect_vec();
    let request = Request::Cluster { rows: posts(order.iter().copied()), learns: true };
    let mut answer = ask(&start("all", Mode::Bounded, 0), request).unwrap();
    let rows = numbers(&answer, "places", "row").into_iter().map(|row| order[row.unwrap() as usize].to_string());
    assert_eq!((rows.collect_vec(), answer.duplicates), (ids(&answer), 1));

    let model = TopicModel::from_bytes(&answer.model.take().unwrap().to_bytes()).unwrap();
    let predicted = ask(&start("all", Mode::Reading, 0), Request::Predict(posts(100..102), model.into())).unwrap();
    let clusters = numbers(&answer, "members", "cluster_id");
    assert!(clusters[0].zip(clusters[1]).is_some_and(|(storm, comet)| storm != comet));
    assert_eq!(numbers(&predicted, "members", "cluster_id"), clusters[..2]);
}

#[test]
fn pushes_and_stretches_have_the_rows_of_one_run_and_a_refused_push_changes_nothing() {
    let whole = ask(&start("10m", Mode::Bounded, 0), Request::Cluster { rows: posts(0..400), learns: false }).unwrap();
    let stream = start("10m", Mode::Live, 0);
    let without_texts = vec![posts(5000..5100)[0].project(&[0, 1]).unwrap()];
    assert!(ask(&stream, Request::Push(without_texts)).err().unwrap().to_string().contains("the first at row 0"));
    let requests = [Request::Push(posts((0..200).rev())), Request::Push(posts(200..400)), Request::Finish];
    assert_eq!(requests.map(|request| ids(&ask(&stream, request).unwrap())).concat(), ids(&whole));

    let at = |post: i64| Time::EPOCH + Span::DAY + Span::SECOND * (10 * post);
    let stretches =
        [(1, 0..180, (Time::EPOCH, at(180))), (2, 120..400, (at(180), Time::MAX))].map(|(task, rows, ends)| {
            let stretch = Stretch { ends, input: (at(0), at(399)), forgotten: Vec::new() };
            ask(&start("10m", Mode::Bounded, task), Request::Backfill(posts(rows), stretch)).unwrap()
        });
    assert_eq!(stretches.each_ref().map(ids).concat(), ids(&whole));
    let [first, second] = stretches.each_ref().map(|answer| numbers(answer, "clusters", "cluster_id"));
    assert!(first.iter().max() < second.iter().min());
}
