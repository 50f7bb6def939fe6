"""Records on the labelled tables that come with scikit-learn. No count is given."""

import itertools

import numpy
import pytest
from sklearn import datasets
from sklearn.metrics import normalized_mutual_info_score


def load(name):
    return getattr(datasets, f"load_{name}")(as_frame=True).frame.rename(columns={"target": "label"})


@pytest.fixture
def clusters(fitstream, tables, tmp_path):
    """Gives the cluster of each row of a table, in the order of its index."""
    runs = itertools.count()

    def run(table):
        file, output = tmp_path / "in.csv", tmp_path / f"out-{next(runs)}"
        table.to_csv(file, index_label="row")
        fitstream(
            "run", "--kind=records", "-i", file, "-o", output, "--set=output.keep=row", "--set=records.ignore=row"
        )
        return [
            row[0] for row in tables(output).sql("select cluster_id from members order by kept['row']::int").fetchall()
        ]

    return run


@pytest.mark.parametrize(("name", "least"), [("iris", 0.7), ("wine", 0.8), ("breast_cancer", 0.25), ("digits", 0.65)])
def test_clusters_follow_the_known_classes_under_any_column_names(clusters, name, least):
    table, random = load(name), numpy.random.default_rng(0)
    renamed = [table.set_axis([*random.permutation(table.columns[:-1]), "label"], axis=1) for _ in range(9)]
    found = [clusters(variant) for variant in [table, *renamed]]
    counts = [len(set(labels)) for labels in found]
    scores = [normalized_mutual_info_score(table["label"], labels) for labels in found]
    print(f"{name}: {min(counts)} to {max(counts)} clusters, NMI {min(scores):.2f} to {max(scores):.2f}", end="")
    print(f", median {numpy.median(scores):.2f}")
    assert min(scores) >= least


@pytest.mark.parametrize("name", ["iris", "wine"])
def test_ids_and_row_order_change_no_cluster(clusters, name):
    table, random = load(name), numpy.random.default_rng(0)
    expected = clusters(table)
    for _ in range(5):
        assert clusters(table.sample(frac=1, random_state=random).assign(id=random.permutation(len(table)))) == expected
