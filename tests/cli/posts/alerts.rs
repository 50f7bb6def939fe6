//! Stories over time, and when one is announced.

use serde_json::{Value, json};

use super::stories::story_of;
use super::{BUDGET, COMET, FOOTBALL, HARBOUR, cluster_of, column, run, topic};
use crate::broker::{Broker, Running};
use crate::harness::Scratch;

pub const SLIDING: &str = "--set window.slide=5m";

/// `count` posts on a topic in each five of these minutes after 08:00.
pub fn during(words: &str, minutes: std::ops::Range<usize>, count: usize) -> Vec<Value> {
    minutes.step_by(5).flat_map(|at| topic(words, &format!("{:02}:{:02}", 8 + at / 60, at % 60 + 1), count)).collect()
}

/// Two steady topics from 08:00 to 11:00, and `more`, in the order of their times.
pub fn morning(more: &[Vec<Value>]) -> Vec<Value> {
    let mut posts = [during(BUDGET, 0..180, 20), during(FOOTBALL, 0..180, 20), more.concat()].concat();
    posts.sort_by_key(|post| post["created_at"].to_string());
    posts
}

/// A storm breaks at 10:00.
pub fn stormy_morning() -> Vec<Value> {
    morning(&[during(HARBOUR, 120..180, 30)])
}

fn json(scratch: &Scratch, command: &str) -> Value {
    scratch.run(command).succeeds().stdout.parse().unwrap()
}

#[test]
fn a_story_that_breaks_is_announced_once_with_what_since_when_how_many_and_a_quote() {
    let scratch = run(&stormy_morning(), SLIDING);
    let ([alert], rows) = (&scratch.history("alerts")[..], scratch.history("rows")) else { panic!("not one alert") };
    assert_eq!(
        (&alert["window_end"], &alert["started_at"]),
        (&json!("2024-03-01T10:05:00Z"), &json!("2024-03-01T10:01:00Z"))
    );
    assert_eq!((&alert["story_id"], &alert["row_count"]), (&story_of(&rows, "ferry").into(), &30.into()));
    let quoted = rows.iter().find(|row| row["id"] == alert["headline_id"]).unwrap()["text"].as_str().unwrap();
    let said = format!(
        "30 posts in the last 5 minutes, where hardly any would be usual. The story began at 2024-03-01 10:01 UTC. “{quoted}”"
    );
    assert_eq!(alert["summary"], format!("{}: {said}", alert["label"].as_str().unwrap()));

    let stories = scratch.history("stories");
    let mut sizes = column(&stories, "row_count");
    sizes.sort();
    assert_eq!(sizes, ["360", "720", "720"]);
}

#[test]
fn kills_before_and_during_a_burst_change_no_story_and_no_alert() {
    let (scratch, broker, posts) = (Scratch::new(), Broker::new(1), stormy_morning());
    let window = format!("--set window.size=10m {SLIDING}");
    for (part, windows) in [(0..900, 20), (900..1100, 25), (1100..posts.len(), 30)] {
        broker.send(0, posts[part].iter().cloned());
        Running::live(&scratch, &broker, &format!("{window} --set window.idle=1h")).until_windows(windows);
    }
    scratch.run(&format!("run {} {window} --until-end --flush", broker.arguments())).succeeds();
    let by_id = |mut rows: Vec<Value>| {
        rows.sort_by_key(|row| row["story_id"].as_i64());
        rows
    };
    let unbroken = run(&posts, SLIDING);
    for (table, count) in [("stories", 3), ("alerts", 1)] {
        assert_eq!(by_id(scratch.history(table)), by_id(unbroken.history(table)));
        assert_eq!(scratch.history(table).len(), count);
    }
}

#[test]
fn a_rush_of_everything_is_no_alert() {
    let rush = [BUDGET, FOOTBALL].map(|words| {
        let renamed = |post: Value| json!({"id": format!("more-{}", post["id"]), "created_at": post["created_at"], "text": post["text"]});
        during(words, 120..180, 80).into_iter().map(renamed).collect()
    });
    assert_eq!(run(&morning(&rush), SLIDING).history("alerts").len(), 0);
    assert_eq!(run(&morning(&rush[..1]), SLIDING).history("alerts").len(), 1, "a rush of one story is");
}

#[test]
fn a_story_has_its_id_again_after_a_gap_and_a_restart() {
    let (posts, scratch) = (morning(&[during(COMET, 0..30, 20), during(COMET, 150..180, 20)]), Scratch::new());
    for (name, part) in ["early", "late"].into_iter().zip(posts.chunks(posts.len() / 2)) {
        scratch.write_lines(name, part);
        scratch.run(&format!("run --kind posts --input {name} --set window.size=10m {SLIDING}")).succeeds();
    }
    let rows = scratch.history("rows");
    assert_ne!(cluster_of(&rows, "comet-08"), cluster_of(&rows, "comet-10"));
    assert_eq!(story_of(&rows, "comet-08"), story_of(&rows, "comet-10"));
}

#[test]
fn a_burst_does_not_take_over_a_topic_with_which_it_shares_a_word() {
    let in_riverton = |mut posts: Vec<Value>| {
        posts.iter_mut().for_each(|post| post["text"] = format!("Riverton {}", post["text"].as_str().unwrap()).into());
        posts
    };
    let scratch =
        run(&morning(&[in_riverton(during(COMET, 0..120, 4)), in_riverton(during(HARBOUR, 120..180, 60))]), SLIDING);
    let rows = scratch.history("rows");
    assert_ne!(cluster_of(&rows, "comet-09:3"), cluster_of(&rows, "ferry"));
    assert_ne!(story_of(&rows, "comet-09:3"), story_of(&rows, "ferry"));
    assert_eq!(column(&scratch.history("alerts"), "story_id"), [story_of(&rows, "ferry").to_string()]);
}

#[test]
fn a_topic_that_drifts_to_another_subject_gets_a_new_id_and_the_old_as_parent() {
    let words: Vec<_> = [HARBOUR, COMET, "violin concert choir encore soprano ballet opera cello"]
        .join(" ")
        .split(' ')
        .map(str::to_owned)
        .collect();
    let drift = (0..16).map(|step| during(&words[step..step + 8].join(" "), 10 * step..10 * step + 10, 20));
    let timeline = run(&morning(&drift.collect::<Vec<_>>()), SLIDING).history("timeline");
    let last = timeline.iter().rfind(|row| row["label"].as_str().unwrap().contains("violin")).unwrap();
    let first = timeline.iter().find(|row| row["cluster_id"] == last["cluster_id"]).unwrap();
    assert!(first["window_end"].as_str() > Some("2024-03-01T08:30") && first["parents"] != json!([]), "{first}");
}

#[test]
fn two_stories_that_prove_to_be_one_are_one_in_all_of_history() {
    let both = during(&format!("waves {} {COMET}", HARBOUR.replace("waves ", "")), 60..180, 60);
    let scratch = run(&morning(&[during(HARBOUR, 0..60, 20), during(COMET, 0..60, 20), both]), SLIDING);
    let (rows, stories) = (scratch.history("rows"), scratch.history("stories"));
    let kept = story_of(&rows, "ferry");
    assert_eq!(story_of(&rows, "comet"), kept);
    let story = stories.iter().find(|story| story["story_id"] == kept).unwrap();
    assert_eq!(story["row_count"], rows.iter().filter(|row| row["story_id"] == kept).count());

    let gone = &story["former_ids"][0];
    assert!(
        ["stories", "topics", "timeline", "alerts"]
            .iter()
            .flat_map(|it| scratch.history(it))
            .all(|row| row["story_id"] != *gone)
    );
    assert_eq!(json(&scratch, &format!("show out --story {gone} --json"))["story_id"], kept);
}

#[test]
fn records_burst_too() {
    let record = |post: Value| {
        let id = post["id"].as_str().unwrap();
        let [kind, number] = [id.split('-').next(), id.rsplit('-').next()].map(Option::unwrap);
        let host = number.parse::<usize>().unwrap() % 12;
        json!({"id": id, "time": post["created_at"], "service": kind, "code": format!("{kind}-code"), "host": format!("{kind}-{host}")})
    };
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", stormy_morning().into_iter().map(record));
    scratch.run(&format!("run --kind records --input in.jsonl --set window.size=10m {SLIDING}")).succeeds();
    let alerts = scratch.history("alerts");
    assert_eq!(column(&alerts, "window_end"), ["2024-03-01T10:05:00Z"]);
    assert!(alerts[0]["summary"].as_str().unwrap().contains("ferry"), "{}", alerts[0]);
}

#[test]
fn a_story_that_is_as_old_as_the_stream_is_no_news_when_it_is_first_found() {
    let posts = morning(&[during(COMET, 0..5, 2), during(COMET, 5..180, 9)]);
    assert_eq!(run(&posts, "--set window.size=30m --set window.slide=5m").history("alerts").len(), 0);
}

#[test]
fn show_export_and_the_report_follow_a_story() {
    let scratch = run(&stormy_morning(), SLIDING);
    let id = story_of(&scratch.history("rows"), "ferry");
    let story = json(&scratch, &format!("show out --story {id} --json"));
    assert_eq!((&story["topics"][0]["row_count"], &story["history"][0]["size"]), (&360.into(), &30.into()));
    assert_eq!(story["alerts"], json(&scratch, "show out --from 2024-03-01 --json")["alerts"]);
    for command in [&format!("show out --story {id}"), "show out", "show out --from 2024-03-01"] {
        assert!(scratch.run(command).succeeds().stdout.contains("30 posts in the last 5 minutes"), "{command}");
    }
    scratch.run("show out --story 99").fails(2, &["no story 99"]);
    assert!(scratch.run(&format!("export out --story {id} --file a.csv")).succeeds().stdout.contains("360 posts"));

    scratch.run("report out --html page.html").succeeds();
    let page = std::fs::read_to_string(scratch.path("page.html")).unwrap();
    assert!(page.contains("was the largest story: 720 posts") && page.contains("<h2>Alerts</h2>"));
}

#[test]
fn a_watcher_waits_for_a_window_and_its_story_and_prints_each_later_one() {
    let (scratch, posts) = (Scratch::new(), stormy_morning());
    let mut watcher = Running::start(&scratch, "show out --watch --story 3");
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(watcher.child.stdout.take().unwrap()));
    watcher.until_logged("waiting for the first window");
    let (calm, stormy) = posts.split_at(480);
    for (name, part, end) in [("calm", calm, ""), ("early", &stormy[..900], "10:30"), ("late", &stormy[900..], "11:00")]
    {
        scratch.write_lines(name, part);
        scratch.run(&format!("run --kind posts --input {name} --set window.size=10m {SLIDING}")).succeeds();
        watcher.until_logged("no story 3; waiting");
        assert!(end.is_empty() || lines.any(|line| line.unwrap().ends_with(end)), "{}", watcher.log());
    }
}

#[test]
fn forgetting_a_post_takes_it_out_of_stories_and_alerts() {
    let scratch = run(&stormy_morning(), SLIDING);
    let quoting = || ["alerts", "stories"].map(|table| scratch.history(table)).concat();
    let ids = column(&quoting(), "headline_id");
    scratch.run(&format!("forget out --id {}", ids.join(" --id "))).succeeds();
    assert_eq!(quoting().len(), 4);
    assert!(quoting().iter().all(|row| row["headline"].is_null() && !row["summary"].to_string().contains('“')));
}
