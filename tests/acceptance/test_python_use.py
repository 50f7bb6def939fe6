"""The Python package in use: mistakes, interruptions, notebooks, the docs' code and the wheel. On synthetic data."""

import json
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import fitstream as package
import numpy as np
import pages
import pandas as pd
import pytest
from checker import synthetic_post
from conftest import required_path
from pages import ROOT

POSTS = [json.loads(synthetic_post(second)) for second in range(0, 3600, 5)]
TEXTS = [post["text"] for post in POSTS]

MISTAKES = {
    "not one text or a path": lambda: package.cluster("posts.jsonl"),
    "row 1 is of the type int": lambda: package.Topics().fit(["storm", 7]),
    "row 0 is no valid text": lambda: package.cluster(["\ud800"]),
    "vectors go in `vectors`": lambda: package.Topics().fit(np.zeros((5, 3))),
    "two columns have the name 'a'": lambda: package.cluster(pd.DataFrame([[1, 2]], columns=["a", "a"]), "records"),
    "put a single row in a list": lambda: package.cluster(POSTS[0]),
    "If these are not posts, give kind": lambda: package.cluster(
        {"meter_id": ["a"], "time": ["2024-01-01"], "kwh": [2]}
    ),
    "give embeddings as vectors=": lambda: package.Topics().fit(TEXTS, np.ones((720, 8))),
    "nothing could be read; row 0": lambda: package.Topics().fit(TEXTS).predict({"size": [1], "age": [2]}),
    "did you mean `window.size`": lambda: package.cluster(TEXTS, settings={"window.sise": "1h"}),
    "kind": lambda: package.cluster(TEXTS, "tweets"),
    "is no setting": lambda: package.cluster(TEXTS, settings={"cluster.count": object()}),
    "cannot read nowhere.toml": lambda: package.cluster(TEXTS, settings="nowhere.toml"),
    "nothing could be read; 720 rows rejected, the first at row 0": lambda: package.cluster(TEXTS, "meters"),
    "the input, row 0": lambda: package.cluster({"time": ["01/02/2024 10:00"], "text": ["storm"]}),
    "must have the shape (720, dimensions)": lambda: package.cluster(TEXTS, vectors=np.ones((3, 8))),
    "a model or vectors": lambda: package.cluster(TEXTS, model="any", vectors=np.ones((720, 8))),
    "window.max_memory": lambda: package.cluster(TEXTS, settings={"window.max_memory": "1kB"}),
    "no texts to fit": lambda: package.Topics().fit([]),
    "since a stream has no end": lambda: package.Stream(settings={"window.size": "all"}),
    "is no time such as": lambda: package.Stream().advance("soon"),
    "nowhere": lambda: package.open("nowhere"),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_raises_an_exception_that_names_it(words):
    with pytest.raises((TypeError, ValueError, OSError), match=re.escape(words)):
        MISTAKES[words]()


def test_rows_that_are_left_out_are_named_and_labels_keep_their_places():
    with pytest.warns(package.InputWarning, match="rejected: 1. The first is row 2"):
        topics = package.Topics().fit([*TEXTS[:2], None, *TEXTS[2:]])
    assert list(np.delete(topics.labels_, 2)) == list(package.Topics().fit_predict(TEXTS)) and topics.labels_[2] == -1
    assert topics.result_.rejects["row"].to_pylist() == [2]
    with pytest.warns(package.InputWarning, match="count once: 1"):
        assert package.cluster([*POSTS, POSTS[0]]).members.num_rows == len(POSTS)
    notice = {"delete": {"status": {"id_str": str(POSTS[3]["id"])}}}
    assert package.cluster([*POSTS, notice]).members["row"].to_pylist()[:4] == [0, 1, 2, 4]
    empty = package.cluster([])
    assert empty.members.schema.names[:3] == ["window_start", "window_end", "group_key"] and "0 posts" in repr(empty)


def test_readings_are_taken_as_pandas_users_have_them():
    hours = pd.date_range("2024-03-04", periods=24 * 14, freq="h", tz="Asia/Tokyo")
    wide = pd.DataFrame(
        {f"office-{n}": np.where((hours.hour >= 8) & (hours.hour < 18), 5.0, 1.0) for n in range(4)}, hours
    )
    stacked = wide.rename_axis(index="time", columns="meter").stack().rename("kwh")
    mixed = wide.astype(object)
    mixed.iloc[3, 0] = "n/a"
    for table in (wide, stacked, mixed, wide.tz_localize(None).to_period("h")):
        assert package.cluster(table, "meters").clusters.select(["label", "size"]).to_pylist() == [
            {"label": "on 08:00–18:00", "size": 56}
        ]
    with pytest.warns(package.InputWarning, match="the times are in Asia/Tokyo"):
        package.Stream("meters").push(wide)


def test_topics_that_were_fitted_on_named_columns_place_bare_texts():
    frame = pd.DataFrame(POSTS).rename(columns={"text": "abstract"}).assign(desk="news")
    topics = package.Topics(settings={"fields.text": "abstract", "source": {"filter": {"desk": "news"}}}).fit(frame)
    assert list(topics.predict(TEXTS[:9])) == list(topics.predict(frame[:9])) == list(topics.labels_[:9])
    assert topics.fit(frame[["abstract"]], vectors=pd.Series(list(np.eye(4)[topics.labels_]))).labels_.min() == 0


def test_a_stream_outlives_a_refused_table_and_closes_windows_when_it_is_told_the_time():
    stream = package.Stream(settings={"window": {"size": timedelta(minutes=20)}, "window.slide": "10m"})
    with pytest.raises(ValueError, match="the record has no time"):
        stream.push(TEXTS)
    closed = stream.push(POSTS[::-1]) + stream.advance("2024-03-01 01:00")
    assert [it.members.num_rows for it in closed] == [120, 240, 240, 240, 240, 240]
    with pytest.warns(package.InputWarning, match="where the oldest open window starts"):
        assert stream.push([POSTS[0] | {"id": "late"}]) == []
    assert stream.rejects["reason"].to_pylist() == ["late"] and stream.finish() == []
    with pytest.raises(RuntimeError, match="ended by finish"):
        stream.push(POSTS)


def test_a_result_shows_itself_with_posts_as_text():
    markup = "<script>alert(1)</script>\x1b[2J"
    topics = package.Topics().fit([f"{markup} {text}" for text in TEXTS])
    result = pickle.loads(pickle.dumps(topics.result_))
    for page in (topics._repr_html_(), result._repr_html_()):
        assert "720 " in page and "&lt;script&gt;" in page and "<script" not in page
    assert topics.topics_["label"][0].as_py() in repr(result) and "\x1b" not in repr(result)


def test_other_threads_run_meanwhile_and_may_cluster_too():
    texts, ticks, done = [f"{text} w{at % 5000}x" for at, text in enumerate(TEXTS * 100)], [], threading.Event()
    expected = package.Topics().fit_predict(texts)
    job = package._native.Job.live(package._native.Settings(None, '{"kind": "posts"}'))
    with ThreadPoolExecutor(3) as pool:
        # The job has nothing to do, so this waits a second. The loop runs meanwhile only if it lets go of the lock.
        waiting = pool.submit(lambda: (ticks.clear(), job.wait(1000), len(ticks), done.set())[2])
        while not done.wait(0.001):
            ticks.append(None)
        assert waiting.result() > 5
        assert all(
            np.array_equal(it, expected)
            for it in pool.map(package.Topics.fit_predict, [package.Topics() for _ in "abc"], [texts] * 3)
        )


def python(code, **options):
    return subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def test_long_work_shows_its_progress_and_stops_on_ctrl_c():
    child = python("""if True:
        import fitstream, numpy as np, os, time
        rows = {"time": np.arange(1_700_000_000, 1_700_400_000), "text": ["storm ferry", "comet orbit"] * 200_000}
        try:
            fitstream.cluster(rows, settings={"window.size": "500s", "window.slide": "1s", "fits.collapse": False})
        except KeyboardInterrupt:
            time.sleep(1)
            before = time.process_time()
            time.sleep(1)
            print(time.process_time() - before < 0.3, len(fitstream.Topics().fit(rows["text"][:50]).labels_))
    """)
    assert re.match(r"\nfitstream: [\d,]+ rows read", child.stderr.read(40))
    child.send_signal(signal.SIGINT)
    assert (child.communicate(timeout=120)[0], child.returncode) == ("True 50\n", 0)


def test_a_forked_process_can_cluster():
    child = python(f"""if True:
        import fitstream, multiprocessing
        def count(texts): return fitstream.Topics().fit(texts).topics_.num_rows
        texts = {TEXTS!r} * 20
        expected = count(texts)
        print(multiprocessing.get_context("fork").Pool(1).apply_async(count, [texts]).get(100) == expected > 0)
    """)
    assert child.communicate()[0] == "True\n"


def run_the_code_of(page, interpreter, folder):
    """Each `python` block must print the `text` block after it. Those that need Spark are tested with it."""
    environment = {key: it for key, it in os.environ.items() if not key.startswith("FITSTREAM")}
    environment["PATH"] = f"{Path(interpreter).parent}:{environment['PATH']}"
    steps = pages.steps(page.read_text())
    pages.compare(steps, pages.run(steps, folder, environment))
    blocks = [(language, it) for language, it in pages.blocks(page.read_text(), "(python|text)") if "spark" not in it]
    code, shown = ("".join(it for language, it in blocks if language == wanted) for wanted in ("python", "text"))
    done = subprocess.run(
        [interpreter, "-c", code], cwd=folder / "work", env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 and shown and pages.matches(shown, done.stdout), done.stdout + done.stderr


def test_the_guides_code_prints_what_it_shows(tmp_path):
    run_the_code_of(ROOT / "docs/guides/python.md", sys.executable, tmp_path)


def test_the_wheel_runs_the_readme_in_a_fresh_environment_and_its_command_stops_cleanly(tmp_path):
    [wheel] = required_path("FITSTREAM_WHEELS").glob("*.whl")
    assert "-cp310-abi3-" in wheel.name
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    interpreter = tmp_path / "env/bin/python"
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", interpreter, "install", "-q", "--no-compile", wheel], check=True
    )
    run_the_code_of(ROOT / "README.md", interpreter, tmp_path)
    assert {"py.typed", "_native.pyi"} <= {it.name for it in (tmp_path / "env").glob("lib/*/site-packages/fitstream/*")}

    serve = [tmp_path / "env/bin/fitstream", "serve", tmp_path / "work/out", "--listen=0"]
    server = subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert "http://127.0.0.1:" in server.stdout.readline()
    server.send_signal(signal.SIGINT)
    assert "Traceback" not in server.communicate(timeout=60)[1] and server.returncode == 0
    assert subprocess.run([serve[0], "run", "--kind=none"], capture_output=True).returncode == 2


def test_the_stubs_are_those_of_the_native_module(tmp_path):
    subprocess.run([sys.executable, "-m", "mypy.stubtest", "--concise", "fitstream._native"], cwd=tmp_path, check=True)
