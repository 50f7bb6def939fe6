"""Prints the tables of docs/methods/quality.md: NMI and ARI of fitstream and its peers on the labelled sets."""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

SETS = "tweet-89 news-titles trec-topics crisis-events banking77 stackoverflow search-snippets xsid long-posts".split()
SAMPLES = 10
SAMPLED_SHARE = 0.95

Score = tuple[float, float]
# For each column of a table, what it says of one set.
Cells = dict[str, str]


def cell(score: Score) -> str:
    return f"{score[0]:.3f} / {score[1]:.3f}"


def levels(binary: Path, posts: Path, *settings: str) -> tuple[Score, Score]:
    """The scores of the topics and of the stories."""
    with tempfile.TemporaryDirectory() as output:
        run = ["run", "--kind", "posts", "--input", str(posts), "--output", output, "--set=window.size=all"]
        subprocess.run([str(binary), *run, *(f"--set={it}" for it in settings)], check=True, capture_output=True)
        score = json.loads(subprocess.check_output([str(binary), "score", output, "--labels", str(posts), "--json"]))
    return (score["nmi"], score["ari"]), (score["stories"]["nmi"], score["stories"]["ari"])


def of_samples(binary: Path, posts: Path) -> Cells:
    """A few posts more or fewer move the scores, so a change to the method is judged by their mean."""
    lines, chance = posts.read_bytes().splitlines(keepends=True), random.Random(0)
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        sample = Path(folder) / "sample.jsonl"
        for _ in range(SAMPLES):
            sample.write_bytes(b"".join(line for line in lines if chance.random() < SAMPLED_SHARE))
            runs.append(levels(binary, sample))
    cells = {}
    for level, scores in zip(("Topics", "Stories"), zip(*runs, strict=True), strict=True):
        nmis, aris = zip(*scores, strict=True)
        cells[f"{level}, mean of samples"] = cell((statistics.mean(nmis), statistics.mean(aris)))
        cells[f"{level}, deviation of ARI"] = f"{statistics.stdev(aris):.3f}"
    return cells


def run_peers(texts: list[str], count: int) -> dict[str, list[list[int]]]:
    """Each peer's clusterings, of which the best counts."""
    import peers

    vectors = peers.embed(texts)
    model, topics = peers.fit_bertopic(texts, vectors)
    own, *layers = peers.evoc_layers(vectors)
    return {
        "BERTopic": [topics],
        "BERTopic, outliers reassigned": [peers.reassign_outliers(model, texts, topics)],
        "EVoC": [own],
        "EVoC, best layer": layers,
        "k-means": [peers.tfidf_kmeans(texts, count)],
    }


def of_peers(posts: Path, texts: list[str], labels: list[str], folder: Path) -> Cells:
    """The peers take minutes, so their clusters are kept in `folder` and used again."""
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    saved = folder / f"{posts.stem}.json"
    if not saved.exists():
        folder.mkdir(parents=True, exist_ok=True)
        saved.write_text(json.dumps(run_peers(texts, len(set(labels)))))
    return {
        name: cell(max((normalized_mutual_info_score(labels, it), adjusted_rand_score(labels, it)) for it in found))
        for name, found in json.loads(saved.read_text()).items()
    }


def by_meaning(binary: Path, posts: Path, model: str) -> Cells:
    """The level with the higher sum counts, and `s` marks the stories."""

    def better(*settings: str) -> str:
        topics, stories = levels(binary, posts, *settings)
        return cell(topics) if sum(topics) >= sum(stories) else cell(stories) + " s"

    named = f"meaning.model={model}"
    return {
        "Words": better(),
        "Budget 2,000": better(named),
        "A random 2,000": better(named, "meaning.choice=random"),
        "Budget `all`": better(named, "meaning.budget=all"),
    }


def cells_of(binary: Path, posts: Path, peers: Path | None, model: str | None) -> Cells:
    records = [json.loads(line) for line in posts.read_bytes().splitlines()]
    texts, labels = [record["text"] for record in records], [record.get("label", "") for record in records]
    theirs = of_peers(posts, texts, labels, peers) if peers else {}
    if model:
        return by_meaning(binary, posts, model) | theirs
    topics, stories = levels(binary, posts)
    own = {
        "Topics": cell(topics),
        "Stories": cell(stories),
        "Topics, given the count": cell(levels(binary, posts, f"cluster.count={len(set(labels))}")[0]),
        "Topics without FITS": cell(levels(binary, posts, "fits.rounds=[]")[0]),
    }
    return own | of_samples(binary, posts) | theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds posts/")
    parser.add_argument("sets", nargs="*", default=SETS, help="the names of the sets in it")
    parser.add_argument("--binary", type=Path, default=Path("target/release/fitstream"))
    parser.add_argument("--peers", type=Path, metavar="DIR", help="also run the peers, and keep their clusters here")
    parser.add_argument("--model", help="print the table of docs/methods/meaning.md, with this model")
    arguments = parser.parse_args()

    for at, name in enumerate(arguments.sets):
        cells = cells_of(arguments.binary, arguments.data / "posts" / f"{name}.jsonl", arguments.peers, arguments.model)
        if at == 0:
            print("| NMI / ARI | " + " | ".join(cells) + " |\n" + "|---" * (len(cells) + 1) + "|")
        print(f"| `{name}` | " + " | ".join(cells.values()) + " |", flush=True)


if __name__ == "__main__":
    main()
