//! Alerts on their way to webhooks and Kafka topics.

use std::io::Write;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rdkafka::Message;
use serde_json::Value;

use super::alerts::{SLIDING, during, morning, stormy_morning};
use super::{COMET, HARBOUR};
use crate::broker::{Broker, Running};
use crate::harness::{Scratch, files_below};
use crate::stand_in::serve;

const SECRET: &str = "s3cr3t-path";
const NO_ANSWER: u16 = 0;
const HANGS_UP: u16 = 1;

struct Webhook {
    url: String,
    status: Arc<AtomicU16>,
    /// Each with the status that it got.
    messages: Arc<Mutex<Vec<(u16, Value)>>>,
}

impl Webhook {
    fn answering(status: u16) -> Self {
        let (status, messages) = (Arc::new(AtomicU16::new(status)), Arc::new(Mutex::new(Vec::new())));
        let shared = (status.clone(), messages.clone());
        let url = serve(move |mut request| {
            let status = shared.0.load(Ordering::Relaxed);
            shared.1.lock().unwrap().push((status, serde_json::from_slice(&request.body()).unwrap()));
            match status {
                NO_ANSWER => std::thread::sleep(Duration::from_secs(600)),
                HANGS_UP => {}
                _ => request.answer(status, SECRET),
            }
        });
        Self { url: format!("{url}/{SECRET}"), status, messages }
    }

    fn answered(&self, status: u16) -> Vec<Value> {
        self.messages.lock().unwrap().iter().filter(|it| it.0 == status).map(|it| it.1.clone()).collect()
    }
}

/// The command for a configuration with these entries.
fn configured(scratch: &Scratch, entries: &str) -> String {
    scratch.write("a.toml", format!("kind = 'posts'\nwindow.size = '10m'\nmetrics.listen = 0\n{entries}"));
    scratch.write_lines("in.jsonl", stormy_morning());
    format!("run a.toml {SLIDING} --verbose")
}

fn follow<'a>(scratch: &'a Scratch, command: &str, posts: &[Value]) -> Running<'a> {
    let mut run = Running::start(scratch, &format!("{command} --input - --follow --set window.lateness=0s"));
    posts.iter().for_each(|post| writeln!(run.child.stdin.as_mut().unwrap(), "{post}").unwrap());
    run
}

#[test]
fn a_backfill_sends_only_when_asked_and_only_what_an_entry_wants() {
    let (scratch, [floods, storms]) = (Scratch::new(), [200, 200].map(Webhook::answering));
    let entry = |hook: &Webhook, words: &str| format!("[[alert]]\nwebhook = '{}'\nwords = {words}\n", hook.url);
    let command = configured(&scratch, &(entry(&floods, "['flood']") + &entry(&storms, "['fire', 'Storms']")));
    let quiet = scratch.run(&format!("{command} --input in.jsonl")).succeeds();
    assert!(quiet.stdout.contains("1 raised, none sent") && quiet.stderr.contains("30 posts in the last 5 minutes"));
    assert_eq!(storms.answered(200).len(), 0);

    scratch.run(&format!("{command} --input in.jsonl --output asked --send-alerts")).succeeds();
    let ([message], [alert]) = (&storms.answered(200)[..], &scratch.history("alerts")[..]) else { panic!("not one") };
    assert_eq!((&message["alert_id"], &message["text"]), (&alert["alert_id"], &alert["summary"]));
    assert_eq!(floods.answered(200).len(), 0);
}

#[test]
fn an_alert_links_to_its_story_once_the_explorer_has_an_address() {
    let (scratch, hook) = (Scratch::new(), Webhook::answering(200));
    let entries = format!("explorer.url = 'https://desk.test/news/'\nalert.webhook = '{}'", hook.url);
    scratch.run(&format!("{} --input in.jsonl --send-alerts", configured(&scratch, &entries))).succeeds();
    let [message] = &hook.answered(200)[..] else { panic!("not one") };
    let link = format!("https://desk.test/news/?story={}", message["story_id"]);
    assert!(message["link"] == link && message["text"].as_str().unwrap().contains(&link), "{message}");
}

#[test]
fn a_failing_webhook_loses_no_alert_holds_up_no_window_and_stays_secret() {
    for status in [500, 404, HANGS_UP] {
        let (scratch, hook) = (Scratch::new(), Webhook::answering(status));
        let run =
            follow(&scratch, &configured(&scratch, &format!("alert.webhook = '{}'", hook.url)), &stormy_morning());
        run.until_windows(34);
        run.until("a second try", || hook.answered(status).len() > 1);
        assert!(run.get("/readyz", "localhost").contains("200 OK"));
        assert!(run.get("/metrics", "localhost").contains("fitstream_alerts_waiting{destination=\"0\"} 1"));
        hook.status.store(200, Ordering::Relaxed);
        run.until("the note to go", || files_below(&scratch.path("out/_state/alerts")).is_empty());
        let log = run.stop().stderr;
        assert_eq!(hook.answered(200), hook.answered(status)[..1]);
        assert!(log.contains("the webhook of alert[0]") && !log.contains(SECRET), "{log}");
        let has_secret = |file: &_| String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(SECRET);
        assert!(!files_below(&scratch.path("out")).iter().any(has_secret));
    }
}

#[test]
fn an_alert_that_got_no_answer_is_sent_again_after_a_kill() {
    let (scratch, hook) = (Scratch::new(), Webhook::answering(NO_ANSWER));
    let command = configured(&scratch, &format!("alert.webhook = '{}'", hook.url));
    let run = follow(&scratch, &command, &stormy_morning());
    run.until_windows(34);
    run.until("a try", || !hook.answered(NO_ANSWER).is_empty());
    drop(run);
    hook.status.store(200, Ordering::Relaxed);
    follow(&scratch, &command, &[]).until("the alert", || !hook.answered(200).is_empty());
    assert_eq!(hook.answered(200), hook.answered(NO_ANSWER)[..1]);
}

#[test]
fn a_bounded_run_that_cannot_send_fails_and_the_next_one_sends() {
    let (scratch, hook) = (Scratch::new(), Webhook::answering(403));
    let command = configured(&scratch, &format!("alert.webhook = '{}'", hook.url)) + " --input in.jsonl --send-alerts";
    assert!(!scratch.run(&command).fails(1, &["alert[0]", "403"]).stderr.contains(SECRET));
    hook.status.store(200, Ordering::Relaxed);
    (0..2).for_each(|_| drop(scratch.run(&command).succeeds()));
    assert_eq!(hook.answered(200).len(), 1);
}

#[test]
fn a_refused_alert_holds_up_no_other_in_a_bounded_run() {
    let (scratch, hook) = (Scratch::new(), Webhook::answering(400));
    let command = configured(&scratch, &format!("alert.webhook = '{}'", hook.url));
    scratch.write_lines("in.jsonl", morning(&[during(COMET, 60..90, 30), during(HARBOUR, 120..180, 30)]));
    scratch.run(&format!("{command} --input in.jsonl --send-alerts")).fails(1, &["400"]);
    assert_eq!(hook.answered(400).len(), 2);
}

#[test]
fn a_post_adds_no_mention_and_no_link_to_the_message() {
    let (scratch, hook, mut posts) = (Scratch::new(), Webhook::answering(200), stormy_morning());
    let command = configured(&scratch, &format!("alert.webhook = '{}'", hook.url));
    for post in posts.iter_mut().filter(|post| post["id"].as_str().unwrap().starts_with("ferry")) {
        post["text"] =
            format!("{} <!here> @all <https://example.org|x> example.org", post["text"].as_str().unwrap()).into();
    }
    scratch.write_lines("in.jsonl", posts);
    scratch.run(&format!("{command} --input in.jsonl --send-alerts")).succeeds();
    let message = hook.answered(200)[0].to_string();
    assert!(
        message.contains("(at)all") && !["<", "@", "://", "example.org"].iter().any(|it| message.contains(it)),
        "{message}"
    );
}

#[test]
fn a_topic_gets_the_alert_under_its_id() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send(0, stormy_morning());
    let run = Running::live(&scratch, &broker, &format!("{SLIDING} --set window.size=10m --set alert.topic=alerts"));
    run.until("the alert", || run.get("/metrics", "localhost").contains("fitstream_alerts_sent_total 1"));
    let ([message], alerts) = (&broker.messages("alerts")[..], scratch.history("alerts")) else { panic!("not one") };
    assert_eq!(message.key(), alerts[0]["alert_id"].as_str().map(str::as_bytes));
    assert_eq!(serde_json::from_slice::<Value>(message.payload().unwrap()).unwrap()["label"], alerts[0]["label"]);
}

#[test]
fn an_entry_that_cannot_work_is_refused_without_its_address() {
    for (entry, saying) in [
        (format!("webhook = 'example.org/{SECRET}'"), "alert[0].webhook"),
        (format!("webhook = 'https://example.org/{SECRET}'\ntopic = 'a'"), "either `webhook` or `topic`"),
        (format!("url = 'https://example.org/{SECRET}'"), "is not known"),
        ("topic = 'a'".to_owned(), "needs output.brokers"),
    ] {
        let scratch = Scratch::new();
        configured(&scratch, &format!("[[alert]]\n{entry}"));
        assert!(!scratch.run("check a.toml").fails(2, &[saying]).stderr.contains(SECRET));
    }
}
