"""Topics by meaning, with real models. docs/methods/meaning.md has the figures."""

import json
import os
import random
import subprocess
import time

import numpy as np
import onnxruntime
import pyarrow
import pyarrow.parquet
import pytest
from checker import Output
from conftest import required_path
from huggingface_hub import hf_hub_download
from runs import WINDOW, Job
from test_posts import assert_chatter_stays_out, read
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"


def encode(binary, texts):
    printed = subprocess.check_output([binary.parent / "examples/encode", MODEL], input="\n".join(texts).encode())
    return np.array(json.loads(printed))


def scores(fitstream, posts, output, *more):
    """NMI and ARI of the better level."""
    fitstream("run", "--kind", "posts", "--input", posts, "--output", output, "--set=window.size=all", *more)
    score = json.loads(fitstream("score", output, "--labels", posts, "--json"))
    return max(((level["nmi"], level["ari"]) for level in (score, score["stories"])), key=sum)


def test_the_vectors_are_those_of_onnx_runtime(binary, data):
    sets = [read(data / f"posts/{name}.jsonl")[:40] for name in ("banking77", "crisis-events", "xsid")]
    texts = [" ".join(post["text"].split()) for posts in sets for post in posts]
    tokeniser = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    cosines = {}
    ours = encode(binary, texts)
    for weights in ("model_quantized", "model"):
        session = onnxruntime.InferenceSession(hf_hub_download(MODEL, f"onnx/{weights}.onnx"))
        theirs = []
        for text in texts:
            encoded = tokeniser.encode(text)
            ids = np.array([encoded.ids[: sum(encoded.attention_mask)]], dtype=np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            total = session.run(None, inputs)[0][0].sum(axis=0)
            theirs.append(total / np.linalg.norm(total))
        cosines[weights] = (ours * theirs).sum(axis=1)
        print(f"{weights}: a mean cosine of {cosines[weights].mean():.4f}, and at least {cosines[weights].min():.4f}")
    assert cosines["model_quantized"].mean() >= 0.99 and cosines["model_quantized"].min() >= 0.97
    assert cosines["model"].mean() >= 0.98


@pytest.mark.parametrize(
    ("name", "nmi", "ari"),
    [
        ("banking77", 0.74, 0.42),
        ("stackoverflow", 0.66, 0.56),
        ("search-snippets", 0.55, 0.52),
        ("crisis-events", 0.78, 0.55),
        ("tweet-89", 0.93, 0.88),
        ("trec-topics", 0.91, 0.85),
    ],
)
def test_quality_at_the_usual_budget(fitstream, data, tmp_path, name, nmi, ari):
    posts = data / f"posts/{name}.jsonl"
    found, from_words = (
        scores(fitstream, posts, tmp_path / "a", "--model", MODEL),
        scores(fitstream, posts, tmp_path / "b"),
    )
    assert found[0] >= max(nmi, from_words[0] - 0.01) and found[1] >= max(ari, from_words[1] - 0.02)


def test_a_multilingual_model_joins_thirteen_languages(fitstream, data, tmp_path):
    model = ["--model", required_path("FITSTREAM_MULTILINGUAL"), "--set=meaning.budget=all"]
    nmi, ari = scores(fitstream, data / "posts/xsid.jsonl", tmp_path / "out", *model)
    assert nmi >= 0.6 and ari >= 0.4


def test_chatter_stays_out(fitstream, tables, data, tmp_path):
    posts = data / "posts/crisis-chatter.jsonl"
    fitstream(
        "run", "--kind=posts", "--input", posts, "--output", tmp_path / "out", "--model", MODEL, "--set=window.size=all"
    )
    assert_chatter_stays_out(tables(tmp_path / "out"), read(posts))


def test_kills_and_partitions_change_nothing_and_topics_last(binary, fitstream, tables, data, kafka, topic, tmp_path):
    posts, from_file = data / "posts/boxing-night.jsonl", Output(tmp_path / "file")
    fitstream("run", *WINDOW, "--input", posts, "--output", from_file.path, "--model", MODEL, "--threads=1")
    (kept,) = (
        tables(from_file.path)
        .sql("""
        select avg((a.cluster_id = b.cluster_id)::int) from members a join members b
        on a.id = b.id and b.window_end = a.window_end + interval 5 minutes""")
        .fetchall()[0]
    )
    print(f"{kept:.1%} keep their id")
    assert kept >= 0.85

    fitstream("produce", posts, "--kind=posts", "--brokers", kafka.address, "--topic", topic)
    job, chance = Job(binary, tmp_path, kafka, topic, meaning__model=MODEL), random.Random(1)
    for windows in (2, 6):
        with job.live() as run:
            run.until_windows(windows)
            time.sleep(chance.uniform(0, 0.3))
            run.kill()
    job.to_end("--flush")
    job.output.assert_same_as(from_file)


def test_a_restart_needs_no_hub_and_a_first_run_says_that_it_does(binary, fitstream, data, tmp_path):
    run = [
        "run",
        "--kind=posts",
        "--input",
        data / "posts/tweet-89.jsonl",
        "--model",
        MODEL,
        "--output",
        tmp_path / "out",
    ]
    fitstream(*run)
    fitstream(*run, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    empty = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "cache")}
    refused = subprocess.run([binary, *run], env=empty, capture_output=True, text=True)
    assert refused.returncode == 2 and "the cache lacks it" in refused.stderr


def test_vectors_in_parquet_give_what_those_in_json_do(binary, fitstream, data, tmp_path):
    posts = read(data / "posts/banking77.jsonl")[:1500]
    vectors = encode(binary, [" ".join(post["text"].split()) for post in posts]).astype(np.float32)
    table = pyarrow.Table.from_pylist(posts).append_column("embedding", pyarrow.array(list(vectors)))
    pyarrow.parquet.write_table(table, tmp_path / "posts.parquet")
    (tmp_path / "posts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))
    found = [
        scores(fitstream, tmp_path / f"posts.{end}", tmp_path / end, "--set=fields.vector=embedding")
        for end in ("parquet", "jsonl")
    ]
    assert found[0] == found[1] and found[0][0] > scores(fitstream, tmp_path / "posts.jsonl", tmp_path / "words")[0]


SMALL_TOPICS = [
    "the 7:40 ferry is not sailing|no boats leave the harbour today|crossings to the island are called off|"
    "rough seas keep every vessel in port|passenger ships stay docked in the gale",
    "what a header from the winger|the keeper stopped two penalties|our football team lost at home|"
    "a late goal settled the derby|the referee sent off their striker",
    "this lasagne tastes wonderful|I baked a pizza for supper|fresh pasta with basil sauce|"
    "the risotto at that restaurant is great|a recipe for creamy gnocchi",
]


@pytest.mark.parametrize("others", [0, 200])
def test_small_topics_without_shared_words_are_found(fitstream, tables, data, tmp_path, others):
    posts = [
        {"id": f"own-{at}-{n}", "text": it}
        for at, all in enumerate(SMALL_TOPICS)
        for n, it in enumerate(all.split("|"))
    ]
    posts += read(data / "posts/banking77.jsonl")[:others]
    (tmp_path / "posts.jsonl").write_text("".join(json.dumps(post) + "\n" for post in posts))
    fitstream(
        "run", "--kind=posts", "--input", tmp_path / "posts.jsonl", "--output", tmp_path / "out", "--model", MODEL
    )
    query = (
        "select list(distinct id[5]), count(*) from members where id like 'own%' and reason is null group by cluster_id"
    )
    found = tables(tmp_path / "out").sql(query).fetchall()
    assert sorted(topics for topics, _ in found) == [["0"], ["1"], ["2"]] and all(size >= 4 for _, size in found)
