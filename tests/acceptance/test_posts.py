"""The quality and stability of topics on real posts. docs/methods/quality.md has the figures."""

import gzip
import json
import random
import re
from collections import Counter
from statistics import mean

import pytest
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

MECAB_DICTIONARY = "/usr/share/mecab/dic/ipadic"
OTHER_STOP_WORDS = set("de la el que en los las por con una para se lo le les des est pas et não com um os".split())


def read(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@pytest.fixture
def run(fitstream, tables, tmp_path):
    def cluster(posts, *settings):
        settings = [part for setting in settings or ["window.size=all"] for part in ("--set", setting)]
        fitstream("run", "--kind", "posts", "--input", posts, "--output", tmp_path / "out", *settings)
        return tables(tmp_path / "out")

    return cluster


@pytest.mark.parametrize(
    ("name", "nmi", "ari", "core"),
    [
        ("tweet-89", 0.927, 0.888, 1),
        ("news-titles", 0.905, 0.78, 1),
        ("trec-topics", 0.904, 0.843, 0.6),
        ("crisis-events", 0.71, 0.456, 0.6),
        ("banking77", 0.63, 0.31, 1),
        ("stackoverflow", 0.55, 0.42, 1),
        ("long-posts", 0.90, 0.85, 1),
    ],
)
def test_quality_on_labelled_sets(run, fitstream, data, tmp_path, name, nmi, ari, core):
    posts = data / "posts" / f"{name}.jsonl"
    members = run(posts).sql("select id, coalesce(cluster_id, -1), role from members").fetchall()
    labels = {post["id"]: post.get("label", "") for post in read(posts)}
    pair = [labels[id] for id, _, _ in members], [cluster for _, cluster, _ in members]
    score = json.loads(fitstream("score", tmp_path / "out", "--labels", posts, "--json"))
    assert score["nmi"] == pytest.approx(normalized_mutual_info_score(*pair), abs=1e-9)
    assert score["ari"] == pytest.approx(adjusted_rand_score(*pair), abs=1e-9)
    in_core = mean(role == "core" for _, _, role in members)
    print(f"{name}: {score['nmi']:.3f} / {score['ari']:.3f}, {in_core:.0%} in the core")
    assert score["nmi"] >= nmi and score["ari"] >= ari and in_core <= core


def test_stories_find_broad_classes(run, fitstream, data, tmp_path):
    posts = data / "posts/search-snippets.jsonl"
    stories = dict(run(posts).sql("select id, coalesce(story_id, -1) from members").fetchall())
    pair = list(zip(*((post["label"], stories[post["id"]]) for post in read(posts)), strict=True))
    score = json.loads(fitstream("score", tmp_path / "out", "--labels", posts, "--json"))["stories"]
    assert score["ari"] == pytest.approx(adjusted_rand_score(*pair), abs=1e-9)
    assert score["nmi"] >= 0.41 and score["ari"] >= 0.33


@pytest.mark.parametrize("name", ["tweet-89", "crisis-events", "banking77"])
def test_shuffling_and_renumbering_change_nothing(fitstream, data, tmp_path, name):
    posts = read(data / "posts" / f"{name}.jsonl")

    def ari(seed):
        random.Random(seed).shuffle(posts)
        path = tmp_path / f"{seed}.jsonl"
        path.write_text("".join(json.dumps(post | {"id": str(id)}) + "\n" for id, post in enumerate(posts)))
        fitstream("run", "--kind", "posts", "--input", path, "--output", tmp_path / str(seed), "--set=window.size=all")
        return json.loads(fitstream("score", tmp_path / str(seed), "--labels", path, "--json"))["ari"]

    assert ari(1) == pytest.approx(ari(2), abs=1e-9)


# On the synthetic `long-posts`, k-means is perfect, so nothing can lead it.
LABELLED = "tweet-89 news-titles trec-topics crisis-events banking77 stackoverflow search-snippets xsid"


@pytest.mark.parametrize("name", LABELLED.split())
def test_given_the_true_count_it_leads_k_means(fitstream, data, tmp_path, name):
    path = data / "posts" / f"{name}.jsonl"
    texts, labels = zip(*((post["text"], post.get("label", "")) for post in read(path)), strict=True)
    count = len(set(labels))

    def scores(output, *more):
        fitstream("run", "--kind", "posts", "--input", path, "--output", output, "--set=window.size=all", *more)
        score = json.loads(fitstream("score", output, "--labels", path, "--json"))
        return score["nmi"], score["ari"]

    free, given = scores(tmp_path / "free"), scores(tmp_path / "given", f"--set=cluster.count={count}")
    found = KMeans(count, n_init=1, random_state=0).fit_predict(
        TfidfVectorizer(stop_words="english").fit_transform(texts)
    )
    peer = normalized_mutual_info_score(labels, found), adjusted_rand_score(labels, found)
    print(f"| `{name}` |", *(f"{nmi:.3f} / {ari:.3f} |" for nmi, ari in (free, given, peer)))
    assert given[0] > peer[0] and given[1] > peer[1]


def assert_chatter_stays_out(database, posts):
    unassigned = {id for (id,) in database.sql("select id from members where cluster_id is null").fetchall()}
    on_topic, off_topic = ([post["id"] in unassigned for post in posts if ("label" in post) == on] for on in (1, 0))
    print(f"unassigned: {mean(off_topic):.1%} of the chatter, {mean(on_topic):.1%} of the rest")
    assert mean(off_topic) >= 0.6 and mean(on_topic) <= 0.08
    assert database.sql("select count(*) from members where (cluster_id is null) = (reason is null)").fetchall()[0] == (
        0,
    )


def test_chatter_stays_out(run, data):
    posts = data / "posts/crisis-chatter.jsonl"
    assert_chatter_stays_out(run(posts), read(posts))


@pytest.mark.parametrize("seed", range(3))
def test_chatter_stays_out_beside_other_events(run, data, tmp_path, seed):
    events = [post for post in read(data / "posts/crisis-events.jsonl") if "label" in post]
    draw = random.Random(seed)
    chosen = draw.sample(sorted({post["label"] for post in events}), 4)
    chatter = [post for post in read(data / "posts/crisis-chatter.jsonl") if "label" not in post]
    posts = [post for post in events if post["label"] in chosen] + draw.sample(chatter, 4000)
    # Without their times, the events cannot be told from the chatter by their dates.
    draw.shuffle(posts)
    posts = [post | {"id": f"{number:05}", "created_at": None} for number, post in enumerate(posts)]
    (tmp_path / "mix.jsonl").write_text("".join(json.dumps(post) + "\n" for post in posts))
    assert_chatter_stays_out(run(tmp_path / "mix.jsonl"), posts)


def test_topics_last_through_a_live_event(run, data):
    database = run(data / "posts/boxing-night.jsonl", "window.size=30m", "window.slide=5m")
    (kept,) = database.sql("""
        select avg((a.cluster_id = b.cluster_id)::int) from members a join members b
        on a.id = b.id and b.window_end = a.window_end + interval 5 minutes""").fetchall()[0]
    assigned, largest = database.sql("""
        select min(assigned_count / row_count), max(size / row_count)
        from clusters join windows using (window_end) where not partial""").fetchall()[0]
    print(f"{kept:.1%} keep their id; at least {assigned:.0%} assigned; the largest cluster has {largest:.0%}")
    assert kept >= 0.85 and assigned >= 0.4 and largest <= 0.5
    labels = database.sql(
        "from clusters select label qualify rank() over (partition by window_end order by -size) <= 15"
    )
    for (label,) in labels.fetchall():
        words = label.replace(",", "").split()
        assert not [word for word in words if word.startswith("#mayweatherv")], label
        assert not OTHER_STOP_WORDS & set(words) and not ENGLISH_STOP_WORDS >= set(words), label


@pytest.mark.parametrize("settings", [[], [f"words.dictionary={MECAB_DICTIONARY}"]])
def test_japanese_topics_are_made_of_words(run, data, settings):
    database = run(data / "posts/ja-headlines.jsonl", "window.size=all", *settings)
    labels = [label.split(", ") for (label,) in database.sql("select label from clusters").fetchall()]
    words = Counter(word for label in labels for word in label)
    assert len(labels) >= 30 and {"熊本", "地震", "沖縄", "トランプ"} <= set(words)
    assert sum(count for word, count in words.items() if 2 <= len(word) <= 8) >= 0.85 * words.total()
    assert not [word for word in words if re.fullmatch("[ぁ-ん]{1,2}", word)]


@pytest.mark.parametrize(
    ("name", "accepted", "skipped"), [("twitter-v1", 374, 51), ("mastodon", 48, 0), ("bluesky", 17, 135)]
)
def test_real_messages_need_no_field_settings(run, data, name, accepted, skipped):
    database = run(data / "wire" / f"{name}.jsonl", "window.size=all", "group_by=lang")
    counts = database.sql("select sum(accepted + duplicate), sum(skipped), sum(rejected) from intake").fetchall()[0]
    assert counts == (accepted, skipped, 0)
    assert database.sql("select count(event_time) = count(*), bool_or(group_key = 'en') from members").fetchall()[
        0
    ] == (
        1,
        1,
    )


@pytest.mark.parametrize("name", ["twitter-v1", "twitter-v2", "mastodon", "bluesky"])
def test_no_real_message_is_taken_for_a_mistyped_date(fitstream, tables, data, tmp_path, name):
    fitstream("run", "--kind", "posts", "--input", data / "wire" / f"{name}.jsonl", "--output", tmp_path / "out")
    assert tables(tmp_path / "out").sql("select detail from rejects where reason = 'future'").fetchall() == []


def test_every_tweet_of_a_v2_page_or_line_is_a_row(run, data):
    path = data / "wire/twitter-v2.jsonl"
    pages = (message.get("data", message) for message in read(path))
    ids = {tweet["id"] for page in pages for tweet in (page if isinstance(page, list) else [page])}
    assert {id for (id,) in run(path).sql("select id from members").fetchall()} == ids


def test_stability_costs_no_quality(fitstream, tables, data, tmp_path):
    posts = data / "posts/trec-stream.jsonl.gz"
    with gzip.open(posts) as lines:
        labels = {post["id"]: post["label"] for post in map(json.loads, lines) if "label" in post}

    def nmi_by_window(slide):
        window = ["--set", "window.size=3d", "--set", f"window.slide={slide}"]
        fitstream("run", "--kind", "posts", "--input", posts, "--output", tmp_path / slide, *window)
        query = "select epoch(window_end), list(id), list(coalesce(cluster_id, -1)) from members group by all"
        scores = {}
        for end, ids, clusters in tables(tmp_path / slide).sql(query).fetchall():
            pairs = [(labels[id], cluster) for id, cluster in zip(ids, clusters, strict=True) if id in labels]
            if len(pairs) >= 50:
                scores[end] = normalized_mutual_info_score(*zip(*pairs, strict=True))
        return scores

    # Tumbling windows share no rows, so each is clustered afresh.
    sliding, afresh = nmi_by_window("1d"), nmi_by_window("3d")
    ends = sliding.keys() & afresh.keys()
    assert len(ends) >= 20
    print(f"{len(ends)} windows: {mean(sliding[end] for end in ends):.4f} against {mean(afresh.values()):.4f} afresh")
    assert mean(sliding[end] - afresh[end] for end in ends) >= -0.01
