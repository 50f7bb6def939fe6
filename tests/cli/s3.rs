//! S3's refusals and slow lines, from a stand-in that gives the answers of S3's API reference.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::Duration;

use crate::broker::Broker;
use crate::harness::{Finished, Scratch, post};
use crate::stand_in::{Request, serve};

const FROM_A_FILE: &str = "--kind posts -i in.jsonl -o s3://bucket/out --set window.size=10m";

fn error(code: &str, message: &str) -> String {
    format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>")
}

fn keys(deletion: &[u8]) -> Vec<String> {
    let parts = str::from_utf8(deletion).unwrap().split("<Key>").skip(1);
    parts.map(|part| part.split_once('<').unwrap().0.to_owned()).collect()
}

/// A bucket in memory. `first` may answer a request itself, or give it back. A segment's download pauses eight times.
fn bucket(pause: Duration, first: impl Fn(Request) -> Option<Request> + Send + Sync + 'static) -> String {
    const CHANGED: &str = "ETag: \"1\"\r\nLast-Modified: Fri, 01 Mar 2024 10:00:00 GMT\r\n";
    let objects = Mutex::new(BTreeMap::<String, Vec<u8>>::new());
    serve(move |request| {
        let Some(mut request) = first(request) else { return };
        let (key, body) = (request.path.strip_prefix("/bucket/").unwrap_or_default().to_owned(), request.body());
        let stored = objects.lock().unwrap().get(&key).cloned();
        match (request.method.as_str(), stored) {
            ("PUT", Some(_)) => request.answer(412, error("PreconditionFailed", "")),
            ("PUT", None) => {
                objects.lock().unwrap().insert(key, body);
                request.begin(200, CHANGED, 0);
            }
            ("POST", _) => {
                keys(&body).iter().for_each(|key| drop(objects.lock().unwrap().remove(key)));
                request.answer(200, "<DeleteResult><Deleted><Key>any</Key></Deleted></DeleteResult>");
            }
            ("HEAD", Some(bytes)) => drop(request.begin(200, CHANGED, bytes.len())),
            ("GET", Some(bytes)) => {
                let mut socket = request.begin(200, CHANGED, bytes.len());
                for piece in bytes.chunks(bytes.len() / 8 + 1) {
                    sleep(if key.ends_with(".segment") { pause } else { Duration::ZERO });
                    drop(socket.write_all(piece));
                }
            }
            ("GET", None) if key.is_empty() => {
                let prefix = request.query.split('&').find_map(|it| it.strip_prefix("prefix=")).unwrap();
                let facts = "<Size>1</Size><LastModified>2024-03-01T10:00:00Z</LastModified>";
                let listed: String = (objects.lock().unwrap().keys().filter(|key| key.starts_with(prefix)))
                    .map(|key| format!("<Contents><Key>{key}</Key>{facts}</Contents>"))
                    .collect();
                request.answer(200, format!("<ListBucketResult>{listed}</ListBucketResult>"));
            }
            _ => request.answer(404, error("NoSuchKey", "The specified key does not exist.")),
        }
    })
}

fn with_posts() -> Scratch {
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", [post(1, "10:01", "storm"), post(2, "10:02", "storm")]);
    scratch
}

fn run(scratch: &Scratch, endpoint: &str, timeout: &str, arguments: &str) -> Finished {
    let keys = [("AWS_ACCESS_KEY_ID", "key"), ("AWS_SECRET_ACCESS_KEY", "secret")];
    let store = [("AWS_ENDPOINT_URL", endpoint), ("AWS_TIMEOUT", timeout)];
    scratch.command(arguments).envs(keys).envs(store).output().unwrap().into()
}

/// A live run would wait out any fault that it took for an outage.
fn ends_a_live_run_and_a_check(endpoint: &str, saying: &[&str]) {
    let (scratch, broker) = (with_posts(), Broker::new(1));
    let live = format!("run {} -o s3://bucket/out --set metrics.listen=0", broker.arguments());
    for arguments in [format!("check --connect {FROM_A_FILE}"), live] {
        assert!(!run(&scratch, endpoint, "30s", &arguments).fails(1, saying).stderr.contains("try again"));
    }
}

#[test]
fn a_wrong_region_ends_the_run_and_names_the_variable() {
    let wrong = "The authorization header is malformed; the region 'us-east-1' is wrong; expecting 'eu-west-1'";
    let elsewhere = "The bucket you are attempting to access must be addressed using the specified endpoint.";
    for (status, code, message) in [(301, "PermanentRedirect", elsewhere), (400, "AuthorizationHeaderMalformed", wrong)]
    {
        let endpoint = serve(move |mut request| {
            request.body();
            request.answer(status, error(code, message));
        });
        ends_a_live_run_and_a_check(&endpoint, &["s3://bucket/out", "set AWS_REGION"]);
    }
}

/// S3 answers 200, and has an error for each key.
fn refuse_deletion(mut request: Request, code: &str, message: &str) {
    let refusal = |key| error(code, message).replace("<Code>", &format!("<Key>{key}</Key><Code>"));
    let refusals: String = keys(&request.body()).into_iter().map(refusal).collect();
    request.answer(200, format!("<DeleteResult>{refusals}</DeleteResult>"));
}

#[test]
fn no_permission_to_delete_ends_the_run_before_it_writes_a_checkpoint() {
    let endpoint = bucket(Duration::ZERO, |request| {
        assert!(!request.path.contains("stream-0"));
        if request.method != "POST" {
            return Some(request);
        }
        refuse_deletion(request, "AccessDenied", "Access Denied");
        None
    });
    ends_a_live_run_and_a_check(&endpoint, &["AccessDenied: Access Denied", "s3:DeleteObject"]);
}

#[test]
fn a_busy_store_and_a_cut_answer_are_tried_again() {
    let requests = Arc::new(Mutex::new(BTreeMap::new()));
    let seen = requests.clone();
    let endpoint = bucket(Duration::ZERO, move |mut request| {
        let count = *seen.lock().unwrap().entry(request.method.clone()).and_modify(|it| *it += 1).or_insert(1);
        match (request.method.as_str(), count) {
            ("POST", 1) => refuse_deletion(request, "InternalError", "Please try again."),
            ("POST", 2) | ("GET", 1) => {
                request.body();
                request.begin(200, "", 100);
            }
            ("PUT", 1 | 2) => request.answer(503, error("SlowDown", "Please reduce your request rate.")),
            _ => return Some(request),
        }
        None
    });
    run(&with_posts(), &endpoint, "30s", &format!("run {FROM_A_FILE}")).succeeds();
    assert!(["GET", "PUT", "POST"].iter().all(|&method| requests.lock().unwrap()[method] > 2));
}

#[test]
fn a_transfer_may_take_longer_than_the_timeout() {
    let endpoint = bucket(Duration::from_millis(400), |request| {
        if request.method == "PUT" && request.path.ends_with(".segment") {
            sleep(Duration::from_millis(2500));
        }
        Some(request)
    });
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(1));
    let noise = |id| post(id, "10:01", &(0..10_000).map(|_| random.alphanumeric()).collect::<String>());
    scratch.write_lines("in.jsonl", (0..100).map(noise));
    // The second run reads the segment that the first has written.
    for _ in 0..2 {
        run(&scratch, &endpoint, "2s", &format!("run {FROM_A_FILE} --set source.timeout=1ms")).succeeds();
    }
}

#[test]
fn a_stalled_transfer_times_out() {
    let (scratch, for_ever) = (with_posts(), Duration::from_secs(3600));
    let arguments = format!("run {FROM_A_FILE} --set source.timeout=1ms");
    let never_answers = bucket(Duration::ZERO, move |request| {
        sleep(if request.path.ends_with(".segment") { for_ever } else { Duration::ZERO });
        Some(request)
    });
    run(&scratch, &never_answers, "1s", &arguments).fails(1, &["cannot write", "timed out"]);
    let never_sends = bucket(for_ever, Some);
    run(&scratch, &never_sends, "30s", &arguments).succeeds();
    run(&scratch, &never_sends, "1s", &arguments).fails(1, &["cannot read", "timed out"]);
}
