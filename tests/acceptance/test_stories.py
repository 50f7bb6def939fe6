"""Stories and alerts on real posts. docs/methods/stories.md has the figures."""

import json
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from checker import Output
from servers import settings


def read(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def time_of(post):
    return datetime.fromisoformat(post["created_at"])


@pytest.fixture
def run(fitstream, tmp_path_factory):
    def follow(posts, size, slide):
        folder = tmp_path_factory.mktemp("stories")
        (folder / "in.jsonl").write_text("".join(json.dumps(post) + "\n" for post in posts))
        window = settings(window__size=size, window__slide=slide)
        fitstream("run", "--kind", "posts", "--input", folder / "in.jsonl", "--output", folder / "out", *window)
        return Output(folder / "out")

    return follow


def stories_of_posts(output):
    rows = output.delta("rows").to_pyarrow_table(columns=["id", "story_id"], engine="datafusion")
    return dict(zip(*rows.to_pydict().values(), strict=True))


def test_each_event_is_one_story_and_announced_early_whatever_the_order(run, data):
    posts = read(data / "posts/crisis-chatter.jsonl")
    output = run(posts, "30m", "5m")
    stories, alerts = stories_of_posts(output), output.history("alerts")
    sizes = Counter(stories.values())
    for name, due in [("boston", datetime(2013, 4, 15, 19, 45)), ("texas", datetime(2013, 4, 18, 1, 35))]:
        own = Counter(stories[str(post["id"])] for post in posts if name in (post.get("label") or "").lower())
        story, held = next(pair for pair in own.most_common() if pair[0] is not None)
        first = min(alert["window_end"] for alert in alerts if alert["story_id"] == story)
        print(f"{name}: holds {held / own.total():.1%}, {held / sizes[story]:.1%} pure, at {first}, of {len(alerts)}")
        assert held >= 0.65 * own.total() and held >= 0.8 * sizes[story] and first <= due.replace(tzinfo=UTC)
    assert len(alerts) <= 25

    random.Random(1).shuffle(posts)
    shuffled = run(posts, "30m", "5m")
    assert shuffled.history("alerts") == alerts and shuffled.history("stories") == output.history("stories")


def test_an_event_put_into_a_dense_stream_is_announced_once_as_a_new_story(run, data):
    stream, events = read(data / "posts/news-burst.jsonl"), read(data / "posts/crisis-events.jsonl")
    start, missed = min(map(time_of, stream)).replace(second=0, microsecond=0) + timedelta(minutes=6), []
    for label in sorted({post["label"] for post in events if "label" in post}):
        own = [post for post in events if post.get("label") == label][:150]
        times = [(start + timedelta(seconds=2 * at)).isoformat() for at in range(150)]
        own = [{"id": time, "created_at": time, "text": it["text"]} for it, time in zip(own, times, strict=True)]
        output = run(stream + own, "5m", "1m")
        stories = stories_of_posts(output)
        sizes, held = Counter(stories.values()), Counter(stories[post["id"]] for post in own)
        alerts = [it for it in output.history("alerts") if 2 * held[it["story_id"]] > sizes[it["story_id"]]]
        first_windows = {story["story_id"]: story["first_window"] for story in output.history("stories")}
        due = start + timedelta(minutes=3)
        is_in_time = [start < first_windows[it["story_id"]] <= it["window_end"] <= due for it in alerts]
        missed += [label] * (is_in_time != [True])
    print("missed:", missed)
    assert len(missed) <= 2


def test_a_doubling_of_the_whole_stream_brings_no_alert(run, data):
    posts = read(data / "posts/news-burst.jsonl")
    since = min(map(time_of, posts)) + timedelta(minutes=7)
    copies = [post | {"id": f"copy-{post['id']}"} for post in posts if time_of(post) >= since]
    plain, doubled = (len(run(stream, "5m", "1m").history("alerts")) for stream in (posts, posts + copies))
    print(f"{plain} alerts, and {doubled} with the doubling")
    assert doubled <= plain
