//! `fitstream report`.

use serde_json::{Value, json};

use super::{assert_says, report, words};
use crate::harness::{Scratch, post};

const HARBOUR: &str = "ferry harbour storm";
const COMET: &str = "comet telescope orbit";
const TUMBLING: &str = "--set window.size=10m --set window.slide=10m";

/// Posts that share `words`, and differ in one more.
fn topic(words: &str, clock: &str, count: usize) -> Vec<Value> {
    let own = |number: usize| format!("{}{}", &words[..3], ["north", "south", "east", "west"][number % 4]);
    (0..count).map(|it| post(format!("{}-{clock}-{it}", &words[..3]), clock, &format!("{words} {}", own(it)))).collect()
}

fn run(kind: &str, records: &[Value], more: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", records);
    scratch.run(&format!("run --kind {kind} --input in.jsonl {more}")).succeeds();
    scratch
}

#[test]
fn markup_escapes_and_formulas_stay_text() {
    let hostile = "=1+1 <script>alert(1)</script> \u{1b}[2J\u{202e}\" onload=\"x";
    let mut posts = [topic(&format!("{HARBOUR} {hostile}"), "10:01", 20), topic(COMET, "10:02", 20)].concat();
    posts.push(json!({"id": "bad", "created_at": "<script>", "text": "late"}));
    posts.iter_mut().for_each(|post| post["lang"] = json!("<script>group"));
    let page = report(&run("posts", &posts, &format!("{TUMBLING} --set group_by=lang")), "");
    assert_says(
        &page,
        &["=1+1 &lt;script&gt;alert(1)&lt;/script&gt; \u{fffd}[2J\u{fffd}&quot;", "&lt;script&gt;group"],
    );
    assert_says(&page, &["Rejected 1 bad_time"]);
    for live in ["<script", "\u{1b}", "\u{202e}", "\" onload"] {
        assert!(!page.contains(live), "{live:?}");
    }
}

#[test]
fn without_text_a_page_shows_exact_ids_and_no_post() {
    let mut posts = [topic(&format!("{HARBOUR} of the"), "10:01", 20), topic(COMET, "10:02", 20)].concat();
    posts.iter_mut().zip(1_436_278_513_418_522_630u64..).for_each(|(post, id)| post["id"] = json!(id));
    let page = report(&run("posts", &posts, "--set window.size=all --set output.text=false"), "");
    assert_says(&page, &["For example: 1436278513418522630 , 1436278513418522631", "2 topics"]);
    assert!(!page.contains("storm of the"));
}

#[test]
fn a_row_counts_once_though_it_lies_in_three_windows() {
    let mut posts = ["10:01", "10:11", "10:21"].map(|clock| topic(HARBOUR, clock, 12)).concat();
    posts.insert(13, json!({"id": "no text"}));
    posts.extend(topic(COMET, "10:31", 24));
    posts.push(post("stop words", "10:32", "the and of"));
    let scratch = run("posts", &posts, "--set window.size=30m --set window.slide=10m");
    assert!(scratch.table("out/members").len() > 120);
    assert_says(&report(&scratch, ""), &["All 61 100%", "no_features 1", "Read 62", "Rejected 1"]);
    assert_says(&report(&scratch, "--to 2024-03-01T10:20"), &["All 24 100%", "Rejected 1"]);
    let later = report(&scratch, "--from 2024-03-01T10:20Z");
    assert_says(&later, &["10:20 to 10:40", "All 37 100%", "Rejected 0"]);
    assert!(words(&later).split_once("The largest new one is").unwrap().1[..50].contains("comet"));
}

#[test]
fn a_window_without_clusters_has_a_report() {
    let scratch = run("posts", &[json!({"text": "the and of"})], "--set window.size=all");
    assert_says(&report(&scratch, ""), &["The whole input", "No topic stands out", "Unassigned 1 100%"]);
}

#[test]
fn of_many_groups_the_largest_get_chapters_and_any_can_be_asked_for() {
    let in_group = |size: usize| {
        let mut posts = topic(HARBOUR, "10:01", size);
        posts.iter_mut().for_each(|post| post["town"] = json!(format!("town-{size}")));
        posts
    };
    let scratch = run("posts", &(1..=9).flat_map(in_group).collect::<Vec<_>>(), "--set group_by=town");
    let page = report(&scratch, "");
    assert_says(&page, &["45 posts in 9 groups", "Group town-9", "Group town-4", "Only the 6 largest of 9 groups"]);
    assert!(!words(&page).contains("Group town-3"));
    assert_says(&report(&scratch, "--group town-3"), &["Group town-3", "All 3 100%"]);
    scratch.run("report out --html - --group nowhere").fails(2, &["no window of the group \"nowhere\""]);
}

#[test]
fn records_show_their_defining_values() {
    let record = |at: usize| {
        let (region, status, method) = [("north", "failed", "card"), ("south", "paid", "cash")][at % 2];
        json!({"id": at, "region": region, "status": status, "method": method})
    };
    let page = report(&run("records", &(0..40).map(record).collect::<Vec<_>>(), "--set window.size=all"), "");
    assert_says(&page, &["2 clusters", "status=failed 100% 2.0×", "region=south 100% 2.0×"]);
}

#[test]
fn meters_are_ranked_by_base_load_and_an_unusual_day_is_named() {
    let reading = |(meter, base): (&str, f64), day: usize, hour: usize| {
        let is_on = (8..16).contains(&hour) || (meter, day) == ("shop", 22);
        let time = format!("2024-01-{day:02}T{hour:02}:00:00Z");
        json!({"meter": meter, "time": time, "kwh": base * if is_on { 4.0 } else { 1.0 }})
    };
    let hours = (1..=22).flat_map(|day| (0..24).map(move |hour| (day, hour)));
    let readings = hours.flat_map(|(day, hour)| [("shop", 1.0), ("works", 2.0)].map(|it| reading(it, day, hour)));
    let page = report(&run("meters", &readings.collect::<Vec<_>>(), "--set window.size=7d"), "");
    // 22 days of 48 and 96 kWh, and 48 kWh more on the shop's last.
    assert_says(&page, &["3,216 kWh used by 2 meters", "44 meter-days", "on 08:00–16:00"]);
    assert_says(&page, &["shop Mon 22 Jan 2024 96.0 48.0 +100%"]);
    assert!(words(&page).split_once("Largest base loads in the period").unwrap().1.starts_with(" works"));
}

#[test]
fn a_ticker_that_changes_cluster_is_named() {
    let mut random = fastrand::Rng::with_seed(3);
    let (mut levels, mut prices) = ([100.0; 7], Vec::new());
    // Weeks of 7 days start on a Thursday, as 2024-02-01 is.
    for day in 1..=28 {
        let moves = [(); 2].map(|()| 1.0 + 0.1 * (random.f64() - 0.5));
        for (at, ticker) in ["A1", "A2", "A3", "B1", "B2", "B3", "ROVER"].into_iter().enumerate() {
            let with_b = ticker.starts_with('B') || (ticker == "ROVER" && day > 14);
            levels[at] *= moves[usize::from(with_b)] + 0.002 * random.f64();
            prices.push(json!({"ticker": ticker, "date": format!("2024-02-{day:02}"), "price": levels[at]}));
        }
    }
    let page = report(&run("prices", &prices, "--set window.size=14d --set cluster.count=2"), "");
    assert_says(&page, &["7 tickers in 2 clusters", "Moves since 14 Feb 2024 1 ticker changed cluster"]);
    let moves = words(&page).rsplit_once("From To Tickers").unwrap().1.to_owned();
    assert!(moves.split_once("Timeline").unwrap().0.ends_with(" ROVER "), "{moves}");
}

#[test]
fn a_period_or_place_that_cannot_be_used_is_named() {
    let scratch = run("posts", &topic(HARBOUR, "10:01", 3), TUMBLING);
    scratch.run("report out --html a.html --from 2025-01-01").fails(2, &["the last at 2024-03-01 10:10"]);
    scratch.run("report out --html a.html --from 2024-03-02 --to 2024-03-01").fails(2, &["--to must be after --from"]);
    scratch.run("report out --html a.html --to yesterday").fails(2, &["--to", "2024-06-01 18:30"]);
    scratch.run("report out --html out").fails(1, &["cannot write out"]);
    scratch.run("report elsewhere --html a.html").fails(1, &["not the output of a fitstream run"]);
    assert!(!scratch.path("a.html").exists());
}

#[test]
fn the_shards_of_an_output_share_a_page_though_they_end_at_different_times() {
    let (scratch, broker) = (Scratch::new(), crate::broker::Broker::new(2));
    broker.send(0, [topic(HARBOUR, "10:01", 5), topic(HARBOUR, "10:11", 4)].concat());
    broker.send(1, topic(COMET, "10:01", 6));
    scratch.run(&format!("run {} --until-end --flush --set source.shard=partition", broker.arguments())).succeeds();
    assert_says(&report(&scratch, ""), &["15 posts in 2 groups", "Group 0", "Group 1", "from 2 windows"]);
}

#[test]
fn a_day_that_two_runs_share_counts_whole() {
    let scratch = crate::harness::Scratch::new();
    let reading = |at: usize| json!({"meter": "shop", "time": format!("2024-01-0{}T{:02}:00:00Z", 1 + at / 24, at % 24), "kwh": 2});
    for (name, hours) in [("first.jsonl", 0..60), ("second.jsonl", 60..120)] {
        scratch.write_lines(name, hours.map(reading));
        scratch.run(&format!("run --kind meters -i {name}")).succeeds();
    }
    assert_says(&report(&scratch, ""), &["240 kWh used by 1 meter"]);
}
