import itertools
import re

import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_rel
from sklearn.decomposition import KernelPCA
from sklearn.metrics import accuracy_score, recall_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from flowjury.core.tally import Tally
from flowjury.scoring.search import Votes
from flowjury.studies.kpca_knn import claims, protocol
from flowjury.studies.kpca_knn.data import load_data


@pytest.fixture(scope="module")
def table():
    random, attack = np.random.default_rng(0), np.arange(400) >= 345
    rows = random.normal(size=(400, 5)) + 1.2 * attack[:, None]
    return pl.DataFrame(rows).with_columns(label=np.where(attack, "scan", "normal"))


@pytest.fixture(scope="module")
def study(table):
    data = load_data(table, Tally())
    return data, protocol.run_protocol(data, 2, seed=0)


def test_a_draw_scores_as_scikit_learn_does(table, study):
    data, results = study
    train, test = protocol.draw_rows(data, 0, 2)
    assert not set(train) & set(test)
    assert (len(train), data.attack[train].sum(), len(test)) == (253, 23, 138)
    rows = table.drop("label").to_numpy()
    steps = StandardScaler(), KernelPCA(3, kernel="rbf"), KNeighborsClassifier(4, metric="cosine")
    flagged = make_pipeline(*steps).fit(rows[train], data.attack[train]).predict(rows[test])
    truth = data.attack[test]
    expected = accuracy_score(truth, flagged), recall_score(truth, flagged), flagged[~truth].mean()
    setting = {"kernel": "rbf", "components": 3, "neighbours": 4, "distance": "cosine"}
    found = results.filter(draw=2, tuned=False, **setting)
    np.testing.assert_allclose(found["accuracy", "recall", "false_alarm_rate"], [expected] * 2)


def test_the_command_writes_everything_and_repeats_itself(cli, tmp_path, table, study):
    table.write_parquet(tmp_path / "table.parquet")
    out = tmp_path / "new" / "out"
    assert not cli(
        "reproduce", "kpca-knn", tmp_path / "table.parquet", "-o", out, "--repeats", 2
    ).returncode
    assert (out / "results.csv").read_text() == study[1].write_csv(float_precision=6)
    assert sorted(path.stem for path in out.glob("*.svg")) == [
        f"figure-{n:02}" for n in range(2, 13)
    ]
    page = (out / "index.html").read_text()
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 11
    assert all(claim.text in page for claim in claims.CLAIMS)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [(100, [], "at least 300 normal and 40 attack"), (400, ["--repeats", 0], "from 1 to")],
)
def test_a_refused_study_leaves_nothing_behind(cli, tmp_path, table, rows, options, message):
    table.tail(rows).write_csv(tmp_path / "table.csv")
    done = cli("reproduce", "kpca-knn", tmp_path / "table.csv", "-o", tmp_path / "out", *options)
    assert (done.returncode, message in done.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


def test_the_ceiling_weighs_each_class_as_the_test_draws_do():
    # Value 1 has a tenth of the normal rows and 60% of the attacks; value 0 has the rest.
    values = [0] * 900 + [1] * 100 + [0] * 40 + [1] * 60
    data = load_data(pl.DataFrame({"x": values, "label": [0] * 1000 + [1] * 100}), Tally())
    assert data.ceiling == pytest.approx(0.9 * 5 / 6 + 0.6 / 6, abs=1e-3)
    assert (data.whole_ceiling, data.distinct) == (pytest.approx(1000 / 1100), 2)


def test_random_ties_take_rows_without_replacement():
    nearer, tied = np.tile([1.0, 0], (20_000, 1, 1)), np.tile([2.0, 3], (20_000, 1, 1))
    scores = protocol._scores(
        Votes(nearer, tied), [3], np.ones((20_000, 2)), np.random.default_rng(0)
    )
    recalls = {ties: recall for _, ties, _, recall, _ in scores}
    assert recalls == {"shared": 0, "random": pytest.approx(3 / 5 * 2 / 4, abs=0.01)}


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [((2, 1, 1), "holds"), ((2, 0, 1), "within noise"), ((2, 0, -1), "fails")],
)
def test_verdicts_come_from_paired_differences(gains, verdict):
    random = np.random.default_rng(3)
    accuracy = (
        random.normal(85, 5, (12, 1)) + np.array([0, *gains]) + random.normal(0, 0.2, (12, 4))
    )
    kernels = ["linear", "rbf", "poly", "sigmoid"]
    results = pl.DataFrame(
        {"draw": draw, "kernel": kernels[at], "accuracy": accuracy[draw, at] / 100}
        for draw, at in itertools.product(range(12), range(4))
    ).with_columns(
        tuned=False,
        scaler=pl.lit("standard"),
        distance=pl.lit("euclidean"),
        components=3,
        ties=pl.lit("shared"),
    )
    found = claims.differences(claims.CLAIMS[2], results, "shared")
    expected = ttest_rel(accuracy[:, 1], accuracy[:, 0]).confidence_interval(1 - 0.05 / 3)
    assert found[0][1:] == pytest.approx(tuple(expected))
    assert claims.verdict(found) == verdict
