"""Records on the labelled tables that come with scikit-learn. No count is given."""

import pytest
from sklearn import datasets
from sklearn.metrics import normalized_mutual_info_score


@pytest.mark.parametrize(("name", "least"), [("iris", 0.6), ("wine", 0.7), ("breast_cancer", 0.25), ("digits", 0.6)])
def test_clusters_follow_the_known_classes(fitstream, tables, tmp_path, name, least):
    table = getattr(datasets, f"load_{name}")(as_frame=True).frame.rename(columns={"target": "label"})
    table.to_csv(tmp_path / "in.csv", index=False)
    fitstream("run", "--kind=records", "-i", tmp_path / "in.csv", "-o", tmp_path / "out", "--set=output.keep=label")
    members = tables(tmp_path / "out").sql("select kept['label'], cluster_id from members").fetchall()
    truth, found = zip(*members, strict=True)
    score = normalized_mutual_info_score(truth, found)
    print(f"{name}: {len(truth)} rows, {len(set(truth))} classes, {len(set(found))} clusters, NMI {score:.2f}")
    assert score >= least
