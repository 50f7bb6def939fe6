"""Prints the table of docs/methods/quality.md: NMI and ARI of fitstream and its peers on the labelled sets."""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

SETS = ("tweet-89", "news-titles", "trec-topics", "crisis-events")
SAMPLES = 30
SAMPLED_SHARE = 0.95

Scores = dict[str, tuple[float, float]]


def score_of(binary: Path, posts: Path, settings: list[str]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as output:
        run = ["run", "--kind", "posts", "--input", str(posts), "--output", output, "--set", "window.size=all"]
        subprocess.run([str(binary), *run, *settings], check=True, stdout=subprocess.DEVNULL)
        score = json.loads(subprocess.check_output([str(binary), "score", output, "--labels", str(posts), "--json"]))
    return score["nmi"], score["ari"]


def mean_of_samples(binary: Path, posts: Path) -> tuple[float, float]:
    """One post more or less can move ARI by 0.02, so a change to the method is judged by this."""
    lines, chance = posts.read_bytes().splitlines(keepends=True), random.Random(0)
    scores = []
    with tempfile.TemporaryDirectory() as folder:
        sample = Path(folder) / "sample.jsonl"
        for _ in range(SAMPLES):
            sample.write_bytes(b"".join(line for line in lines if chance.random() < SAMPLED_SHARE))
            scores.append(score_of(binary, sample, []))
    return statistics.mean(nmi for nmi, _ in scores), statistics.mean(ari for _, ari in scores)


def fitstream_scores(binary: Path, posts: Path) -> Scores:
    return {
        "fitstream": score_of(binary, posts, []),
        f"fitstream, mean of {SAMPLES} samples of {SAMPLED_SHARE:.0%}": mean_of_samples(binary, posts),
        "fitstream without FITS": score_of(binary, posts, ["--set", "fits.rounds=[]"]),
    }


def run_peers(texts: list[str], count: int) -> dict[str, list[int]]:
    import peers

    model, topics = peers.fit_bertopic(texts)
    return {
        "BERTopic, defaults": topics,
        "BERTopic, outliers reassigned": peers.reassign_outliers(model, texts, topics),
        "TF-IDF and k-means, given the true count": peers.tfidf_kmeans(texts, count),
    }


def peer_scores(posts: Path, folder: Path) -> Scores:
    """The peers take minutes, so their clusters are kept in `folder` and used again."""
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    records = [json.loads(line) for line in posts.read_bytes().splitlines()]
    labels = [record.get("label", "") for record in records]
    saved = folder / f"{posts.stem}.json"
    if not saved.exists():
        folder.mkdir(parents=True, exist_ok=True)
        saved.write_text(json.dumps(run_peers([record["text"] for record in records], len(set(labels)))))
    return {
        name: (normalized_mutual_info_score(labels, found), adjusted_rand_score(labels, found))
        for name, found in json.loads(saved.read_text()).items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds posts/")
    parser.add_argument("--binary", type=Path, default=Path("target/release/fitstream"))
    parser.add_argument("--peers", type=Path, metavar="DIR", help="also run the peers, and keep their clusters here")
    arguments = parser.parse_args()

    columns = []
    for posts in (arguments.data / "posts" / f"{name}.jsonl" for name in SETS):
        peers = peer_scores(posts, arguments.peers) if arguments.peers else {}
        columns.append(fitstream_scores(arguments.binary, posts) | peers)
    print("| NMI / ARI | " + " | ".join(f"`{name}`" for name in SETS) + " |")
    print("|---" * (len(SETS) + 1) + "|")
    for method in columns[0]:
        cells = (f"{column[method][0]:.3f} / {column[method][1]:.3f}" for column in columns)
        print(f"| {method} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
