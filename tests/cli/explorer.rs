//! `fitstream serve`: who may ask, and what the API answers. The pages have their tests in a browser.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use itertools::Itertools;
use reqwest::blocking::{Client, Response};
use serde_json::{Value, json};

use crate::broker::Running;
use crate::feed::posts;
use crate::harness::{Scratch, files_below, post};

const TOKEN: &str = "0123456789abcdef-token";
const RUN: &str = "run --kind posts --input in.jsonl --set window.size=10m --set window.slide=5m";

struct Served {
    child: Child,
    url: String,
}

impl Served {
    fn new(scratch: &Scratch, token: Option<&str>) -> Self {
        let mut command = scratch.command("serve out --listen 0");
        command.envs(token.map(|token| ("FITSTREAM_EXPLORER__TOKEN", token))).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let url = line.split(' ').find(|word| word.starts_with("http://127.0.0.1:")).unwrap().to_owned();
        Self { child, url }
    }

    fn get(&self, path: &str, headers: &[(&str, &str)]) -> Response {
        let request = Client::builder().no_proxy().build().unwrap().get(format!("{}{path}", self.url));
        headers.iter().fold(request, |request, &(name, value)| request.header(name, value)).send().unwrap()
    }

    fn status(&self, path: &str, headers: &[(&str, &str)]) -> u16 {
        self.get(path, headers).status().as_u16()
    }

    fn text(&self, question: &str) -> String {
        String::from_utf8(self.get(&format!("api/{question}"), &[]).bytes().unwrap().into()).unwrap()
    }

    #[track_caller]
    fn ask(&self, question: &str) -> Value {
        let answer: Value = serde_json::from_str(&self.text(question)).unwrap();
        assert_eq!(answer.get("error"), None, "{question}");
        answer
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn an_hour_of_posts() -> Scratch {
    let (scratch, own) = (Scratch::new(), post("own", "00:20:01", "=SUM(A1) harbour storm ferry zanzibar"));
    scratch.write_lines("in.jsonl", posts(0..60, 5).into_iter().chain([own]));
    scratch.run(RUN).succeeds();
    scratch
}

fn column(rows: &Value, name: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn without_a_token_only_this_machines_own_pages_are_answered() {
    let scratch = an_hour_of_posts();
    let served = Served::new(&scratch, None);
    for path in ["", "assets/main.js", "api/status", "api/rows", "api/export"] {
        assert_eq!([&[][..], &[("host", "elsewhere.test")]].map(|it| served.status(path, it)), [200, 403], "{path}");
    }
    assert_eq!(served.status("api/search?words=storm", &[("sec-fetch-site", "cross-site")]), 403);
    assert_eq!(served.status("?story=1", &[("sec-fetch-site", "cross-site")]), 200);
    let policy = served.get("", &[]).headers()["content-security-policy"].to_str().unwrap().to_owned();
    assert!(policy.starts_with("default-src 'none'; script-src 'self';") && !policy.contains("unsafe"));
}

#[test]
fn an_address_beyond_loopback_is_refused_without_a_token_and_so_is_a_weak_token() {
    let scratch = an_hour_of_posts();
    // No machine has this address, so nothing would listen even without the check.
    scratch.run("serve out --listen 192.0.2.1:8080").fails(2, &["needs a token in FITSTREAM_EXPLORER__TOKEN"]);
    let weak = scratch.command("serve out --listen 0").env("FITSTREAM_EXPLORER__TOKEN", "hunter2").output().unwrap();
    let said = crate::harness::Finished::from(weak).fails(2, &["16 to 512"]);
    assert!(!said.stderr.contains("hunter2"));
}

#[test]
fn a_token_is_needed_for_all_of_the_output_and_opens_it_under_any_name() {
    let scratch = an_hour_of_posts();
    let (served, bearer) = (Served::new(&scratch, Some(TOKEN)), format!("Bearer {TOKEN}"));
    let login = served.get("api/login", &[("authorization", &bearer)]);
    let (cookie, terms) = login.headers()["set-cookie"].to_str().unwrap().split_once(';').unwrap();
    assert!(terms.contains("HttpOnly"));
    for path in ["", "api/status", "api/rejects", "api/rows", "api/export"] {
        let right = [("authorization", &*bearer), ("cookie", cookie)];
        assert_eq!(right.map(|it| served.status(path, &[it, ("host", "desk.test")])), [200, 200], "{path}");
    }
    for path in ["", "report", "api/login", "api/status", "api/rejects", "api/rows", "api/export"] {
        let wrong = [("accept", "*/*"), ("authorization", &bearer[..20]), ("cookie", "fitstream-token=")];
        assert_eq!(wrong.map(|it| served.status(path, &[it])), [401; 3], "{path}");
    }
}

#[test]
fn a_run_with_a_token_serves_its_metrics_without_it_and_never_logs_it() {
    let scratch = Scratch::new();
    let command = format!("run --kind posts -i - --follow -v --set metrics.listen=0 --set explorer.token={TOKEN}");
    let run = Running::start(&scratch, &command);
    assert!(run.get("/metrics", "prometheus.test").contains("200 OK"));
    assert!(run.get("/api/status", "localhost").contains("401 Unauthorized"));
    assert!(!run.stop().stderr.contains(TOKEN));
}

#[test]
fn the_api_agrees_with_history_and_the_commands_and_writes_nothing() {
    let scratch = an_hour_of_posts();
    let (files, served) = (files_below(&scratch.path("out")), Served::new(&scratch, None));
    let (from, to) = ("2024-03-01T00:07:30Z", "2024-03-01T00:41:00Z");
    let rows =
        scratch.history("rows").into_iter().filter(|it| (from..to).contains(&it["event_time"].as_str().unwrap()));
    let counts = rows.counts_by(|row| row["story_id"].as_i64());

    let ranked = &served.ask(&format!("stories?from={from}&to={to}"))["ranked"];
    assert_eq!(ranked.as_array().unwrap().len(), 3);
    for story in ranked.as_array().unwrap() {
        let in_bars: i64 = story["counts"].as_array().unwrap().iter().filter_map(Value::as_i64).sum();
        assert_eq!([&story["row_count"], &json!(in_bars)], [&json!(counts[&story["story_id"].as_i64()]); 2]);
    }
    let others = served.ask(&format!("stories?from={from}&to={to}&without={}", ranked[0]["story_id"]));
    assert_eq!(column(&others["ranked"], "story_id"), column(ranked, "story_id")[1..]);

    let searched: Value = serde_json::from_str(&scratch.run("search out cider --json --top 5").stdout).unwrap();
    assert_eq!(served.ask("search?words=cider&top=5")["rows"], searched["rows"]);
    scratch.run(&format!("export out --from {from} --to {to} --file rows.csv")).succeeds();
    let exported = served.text(&format!("export?from={from}&to={to}"));
    let saved = std::fs::read_to_string(scratch.path("rows.csv")).unwrap();
    assert!(exported == saved && exported.contains("'=SUM(A1)"));
    assert_eq!(served.text("stories?table=ranked").lines().count(), 4);
    assert_eq!(files_below(&scratch.path("out")), files);
}

#[test]
fn a_bad_question_is_told_its_cause_and_an_odd_one_is_answered() {
    let scratch = an_hour_of_posts();
    let served = Served::new(&scratch, None);
    for (question, cause) in [
        ("stories?from=soon", "from: "),
        ("stories?from=2024-03-02&to=2024-03-01", "to: the period must end after it begins"),
        ("stories?top=1001", "top: it is at most 1000"),
        ("stories?form=2024-03-01", "unknown field `form`"),
        ("stories?table=meters", "it has ranked"),
        ("story?story=99", "this output has no story 99"),
        ("search", "words: it is needed"),
        ("fleet", "this output has posts, not meters"),
        ("export?format=xls", "format: it is csv, parquet or jsonl"),
    ] {
        let answer = served.get(&format!("api/{question}"), &[]);
        assert_eq!(answer.status(), 400, "{question}");
        assert!(answer.text().unwrap().contains(cause), "{question}");
    }
    for path in ["timeline", "stories", "topics", "rows", "alerts", "compare", "clusters", "search"] {
        for odd in ["from=0001-01-01&to=9999-12-29", "from=9999-12-29", "to=1900-01-01", "top=0", "group=%00"] {
            assert!(served.status(&format!("api/{path}?words=a&{odd}"), &[]) < 500, "{path}?{odd}");
        }
    }
}

#[test]
fn what_is_remembered_follows_new_windows_and_erasures() {
    let scratch = an_hour_of_posts();
    let served = Served::new(&scratch, None);
    let version = || served.ask("status")["output"]["version"].clone();
    let counts = || ["stories", "search?words=zanzibar"].map(|it| served.ask(it)["row_count"].clone());
    assert_eq!(counts(), [721, 1]);
    scratch.write_lines("more.jsonl", posts(80..90, 5));
    for (command, expected) in [("forget out --id own", [720, 0]), (&RUN.replace("in.jsonl", "more.jsonl"), [840, 0])] {
        let (before, started) = (version(), Instant::now());
        scratch.run(command).succeeds();
        assert_eq!(counts(), expected);
        while version() == before {
            assert!(started.elapsed() < Duration::from_secs(120), "the version has stayed after {command}");
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}
