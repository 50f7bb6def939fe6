//! Which clusters a window has, and which ids they keep.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{BUDGET, COMET, FOOTBALL, HARBOUR, cluster_of, column, run, topic};
use crate::harness::{Scratch, post};

#[test]
fn long_numeric_ids_stay_exact() {
    let ids = [1436278513418522630u64, 1436278513418522631];
    let scratch = run(&ids.map(|id| json!({"id": id, "created_at": "2024-03-01T10:00:00Z", "text": "ferry"})), "");
    assert_eq!(column(&scratch.table("out/members"), "id"), ids.map(|id| id.to_string()));
}

#[test]
fn stop_words_and_links_make_a_window_without_clusters() {
    let posts: Vec<_> =
        (0..20).map(|id| post(id, "10:00", &format!("and so it is https://example.org/{id}"))).collect();
    let scratch = run(&posts, "");
    assert_eq!((scratch.sum("out/windows", "row_count"), scratch.sum("out/windows", "cluster_count")), (20, 0));
    assert_eq!(column(&scratch.table("out/members"), "reason"), ["no_features"; 20]);
    assert!(scratch.run("show out").succeeds().stdout.contains("20 no_features"));
}

#[test]
fn order_and_threads_change_nothing() {
    let minutes = (0..20).map(|minute| format!("10:{minute:02}"));
    let mut posts: Vec<Value> = minutes
        .flat_map(|clock| [HARBOUR, FOOTBALL, BUDGET, "ferry goal vote sky storm"].map(|words| topic(words, &clock, 6)))
        .flatten()
        .collect();
    let sorted = run(&posts, "--set window.slide=5m --threads 1");
    fastrand::Rng::with_seed(1).shuffle(&mut posts);
    let shuffled = run(&posts, "--set window.slide=5m --threads 8");
    assert!(sorted.table("out/clusters").len() >= 12);
    for table in ["out/clusters", "out/members", "out/features"] {
        assert_eq!(sorted.table(table), shuffled.table(table));
    }
}

#[test]
fn a_topic_keeps_its_id_across_windows_that_share_no_rows() {
    let posts = [(HARBOUR, "10:01"), (FOOTBALL, "10:02"), (FOOTBALL, "10:11"), (BUDGET, "10:12")];
    let scratch = run(&posts.map(|(words, clock)| topic(words, clock, 20)).concat(), "");
    let members = scratch.table("out/members");
    let [a, b, c] = ["ferry", "goal", "council"].map(|name| cluster_of(&members, name));
    assert!(a != b && c > a.max(b), "{a} {b} {c}");
    assert_eq!(column(&scratch.table("out/clusters"), "status"), ["new", "new", "continued", "new"]);
}

#[test]
fn no_topic_is_named_after_the_search_keyword() {
    let mut posts = [HARBOUR, FOOTBALL, BUDGET].map(|words| topic(words, "10:00", 20)).concat();
    posts.iter_mut().for_each(|post| post["text"] = format!("Portside {}", post["text"].as_str().unwrap()).into());
    let clusters = run(&posts, "").table("out/clusters");
    assert_eq!(column(&clusters, "size"), ["20"; 3]);
    assert!(!json!([column(&clusters, "label"), column(&clusters, "features")]).to_string().contains("portside"));
}

#[test]
fn a_storm_of_copies_is_one_cluster_beside_small_topics() {
    let copies = (0..1000).map(|id| post(format!("copy-{id}"), "10:00", "Win a free holiday by ferry today")).collect();
    let scratch = run(&[copies, topic(HARBOUR, "10:01", 20), topic(FOOTBALL, "10:02", 20)].concat(), "");
    let clusters = scratch.table("out/clusters");
    assert_eq!(column(&clusters, "size"), ["1000", "20", "20"]);
    assert_eq!(clusters[0]["distinct_rows"], 1);
}

#[test]
fn tiny_windows_are_published() {
    let posts = [topic(HARBOUR, "10:00", 1), topic(HARBOUR, "10:10", 2), topic(HARBOUR, "10:20", 87)].concat();
    assert_eq!(column(&run(&posts, "").table("out/windows"), "row_count"), ["1", "2", "87"]);
}

#[test]
fn two_patterns_make_two_clusters() {
    let posts: Vec<_> = (0..50_000).map(|id| post(id, "10:00", ["news ferry", "news goal"][id % 2])).collect();
    assert_eq!(column(&run(&posts, "").table("out/clusters"), "size"), ["25000"; 2]);
}

#[test]
fn a_window_of_one_topic_is_one_cluster() {
    assert_eq!(column(&run(&topic(COMET, "10:00", 60), "").table("out/clusters"), "size"), ["60"]);
}

/// The status and size of each cluster, window by window, at a size of 10 minutes and a slide of 5.
fn history(topics: &[(&str, &str)]) -> Vec<String> {
    let posts: Vec<_> = topics.iter().flat_map(|(words, clock)| topic(words, clock, 30)).collect();
    let clusters = run(&posts, "--set window.slide=5m").table("out/clusters");
    let windows = clusters.chunk_by(|a, b| a["window_end"] == b["window_end"]);
    windows.map(|clusters| column(clusters, "status").join(" ")).collect()
}

#[test]
fn a_topic_that_comes_apart_splits() {
    let (sea, quay) = ("storm waves gale tide surge foam", "ferry harbour pier anchor cargo crane");
    let both = format!("{sea} {quay}");
    let found = history(&[(&both, "10:01"), (sea, "10:06"), (quay, "10:06"), (sea, "10:11"), (quay, "10:11")]);
    assert!(found[1] == "continued split" || found[1] == "split continued", "{found:?}");
    assert_eq!([&found[0], &found[2]], ["new", "continued continued"]);
}

#[test]
fn topics_that_grow_together_merge() {
    let (sea, quay) = ("storm waves gale tide surge foam", "ferry harbour pier anchor cargo crane");
    let both = format!("{sea} {quay}");
    let found = history(&[(sea, "10:01"), (quay, "10:01"), (&both, "10:06"), (&both, "10:11"), (&both, "10:16")]);
    assert_eq!(found[0], "new new");
    assert!(found.contains(&"merged".to_owned()) && !found[3].contains(' '), "{found:?}");
}

#[test]
fn posts_of_random_words_are_chatter() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = |id| post(id, "10:00", &[(); 6].map(|()| format!("w{}", random.u32(0..300))).join(" "));
    let posts = [(0..1500).map(&mut noise).collect(), topic(HARBOUR, "10:00", 20)].concat();
    let members = run(&posts, "").table("out/members");
    cluster_of(&members, "ferry");
    let chatter = members.iter().filter(|row| row["reason"] == "chatter").count();
    assert!(chatter >= 1350, "{chatter}");
}

#[test]
fn long_texts_keep_the_words_that_tell_their_topics_apart() {
    let word = |number: usize| {
        format!("{number:03}")
            .bytes()
            .map(|it| format!("{}o", b"bdfgklmnpr"[usize::from(it - b'0')] as char))
            .collect::<String>()
    };
    let mut random = fastrand::Rng::with_seed(1);
    let text = |number: usize| {
        // All texts share most of sixty everyday words, which are commoner than any topic's.
        let (everyday, own) = (0..60, 100 * (1 + number % 5)..100 * (1 + number % 5) + 80);
        let words = everyday.chain(own).filter(|&it| random.u8(..10) < if it < 60 { 7 } else { 5 }).map(word);
        post(format!("{}-{number}", number % 5), "10:00", &Vec::from_iter(words).join(" "))
    };
    let members = run(&Vec::from_iter((0..300).map(text)), "").table("out/members");
    assert_eq!(BTreeSet::from_iter((0..5).map(|topic| cluster_of(&members, &format!("{topic}-")))).len(), 5);
}

#[test]
fn a_count_joins_the_nearest_topics_and_leaves_no_place_to_a_stray_one() {
    let rugby = "scrum tackle lineout prop winger coach stadium league";
    let topics = [(HARBOUR, 40), (FOOTBALL, 30), (rugby, 30), (BUDGET, 40), (COMET, 4)];
    let posts = topics.map(|(words, count)| topic(words, "10:01", count)).concat();
    assert_eq!(run(&posts, "").sum("out/windows", "cluster_count"), 5);
    let scratch = run(&posts, "--set cluster.count=3");
    let [ferry, goal, scrum, council] =
        ["ferry", "goal", "scrum", "council"].map(|it| cluster_of(&scratch.table("out/members"), it));
    assert_eq!((goal, BTreeSet::from([ferry, goal, council]).len()), (scrum, 3));
    assert_eq!(scratch.sum("out/windows", "cluster_count"), 3);
    assert_eq!(run(&posts, "--set cluster.count=1").sum("out/windows", "cluster_count"), 1);
}

/// Four topics that overlap, so that there are many ways to cut them. They have no times.
fn blurred() -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(2);
    let text = |number: u32| [(); 6].map(|()| format!("w{}", 25 * (number % 4) + random.u32(0..45))).join(" ");
    (0..900).map(text).collect()
}

#[test]
fn ids_and_the_order_of_a_file_do_not_change_the_topics() {
    let (mut texts, mut random) = (blurred(), fastrand::Rng::with_seed(1));
    let mut partition = || {
        random.shuffle(&mut texts);
        let posts: Vec<_> = texts.iter().enumerate().map(|(id, text)| json!({"id": id, "text": text})).collect();
        let scratch = Scratch::new();
        scratch.write_lines("in.jsonl", &posts);
        scratch.run("run --kind posts --input in.jsonl --set cluster.count=9").succeeds();
        let placed = |row: &Value| (row["text"].to_string(), row["cluster_id"].as_i64());
        scratch.history("rows").iter().map(placed).collect::<BTreeSet<_>>()
    };
    let first = partition();
    assert!(first.iter().map(|(_, cluster)| cluster).collect::<BTreeSet<_>>().len() > 4);
    (0..2).for_each(|_| assert_eq!(partition(), first));
}

#[test]
fn a_post_or_a_storm_that_shares_one_incidental_word_stays_out() {
    let mut posts = [topic(HARBOUR, "10:00", 60), topic(FOOTBALL, "10:00", 60)].concat();
    for post in &mut posts[..4] {
        post["text"] = format!("{} happens", post["text"].as_str().unwrap()).into();
    }
    posts.extend((0..12).map(|id| post(format!("dogs-{id}"), "10:00", "This happens when dogs find a photo booth")));
    posts.push(post("lone", "10:00", "Laundry happens"));
    let members = run(&posts, "").table("out/members");
    assert_ne!(cluster_of(&members, "dogs"), cluster_of(&members, "ferry"));
    assert_eq!(members.iter().find(|row| row["id"] == "lone").unwrap()["cluster_id"], Value::Null);
}

#[test]
fn the_spellings_of_an_events_hashtag_make_no_topics() {
    let (tags, mut random) = (["#bigfight", "#thebigfight", "#bigfightnight"], fastrand::Rng::with_seed(1));
    let bare = (0..150).map(|id| post(format!("bare-{id}"), "10:00", &format!("x{id}")));
    let mut posts = [HARBOUR, FOOTBALL, BUDGET, COMET].map(|words| topic(words, "10:00", 80)).concat();
    posts.extend(bare);
    for post in &mut posts {
        post["text"] = format!("{} {}", post["text"].as_str().unwrap(), tags[random.usize(..3)]).into();
    }
    let clusters = run(&posts, "").table("out/clusters");
    assert_eq!(column(&clusters, "size"), ["80"; 4]);
    assert!(!json!(column(&clusters, "features")).to_string().contains("fight"));
}
