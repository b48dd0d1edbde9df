import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import flowjury
from flowjury import FlowjuryError
from flowjury.core.tally import Tally
from flowjury.studies.voting import protocol, published, run
from flowjury.studies.voting.data import CLASSES, HARD, TEST, load_data
from flowjury.studies.voting.protocol import Trial, run_trial
from flowjury.tables import nslkdd

KINDS = ["normal", "neptune", "satan", "guess_passwd", "rootkit", "mscan"]  # the last is new


def invented(seed, kinds, rows):
    """Rows in NSL-KDD's columns. `duration` is different in each, to tell them apart by."""
    random = np.random.default_rng(seed)
    kind = random.choice([0, 0, *range(kinds)], rows)
    columns = dict.fromkeys(nslkdd.FEATURES, np.zeros(rows))
    columns |= {"duration": random.random(rows), "protocol_type": ["tcp"] * rows}
    columns |= {name: random.normal(kind, 0.4) for name in ("src_bytes", "count")}
    return pl.DataFrame(columns | {"label": np.array(KINDS)[kind], "difficulty": kind})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nslkdd")
    files = {
        "KDDTrain+.txt": (0, 5, 280),
        "KDDTest+.txt": (1, 6, 123),
        "KDDTest-21.txt": (2, 6, 100),
    }
    for name, recipe in files.items():
        invented(*recipe).write_csv(folder / name, include_header=False)
    for name in ("KDDTrain+_20Percent.txt", "KDDTest+.arff", "KDDTest1.jpg", "index.html"):
        (folder / name).write_text(f"The official download also has {name}.")
    return folder


@pytest.fixture(scope="module")
def small(folder):
    return load_data(folder, Tally())


def test_the_subsets_and_the_test_quarter_share_no_row(small):
    subsets, quarter = small.pooled(0)
    assert [len(rows.labels) for rows in (*subsets, quarter)] == [60] * 5 + [100]
    assert pl.concat(rows.features for rows in (*subsets, quarter))["duration"].n_unique() == 400
    assert not small.pooled(1)[1].features.equals(quarter.features)


def test_the_real_files_are_cut_as_in_the_paper(data):
    nsl = load_data(data / "nslkdd", Tally())
    subsets, quarter = nsl.pooled(0)
    assert {len(rows.labels) for rows in subsets} == {22_277}
    assert len(quarter.labels) == sum(published.TEST_ROWS)
    assert [(nsl.tests[TEST].labels == name).sum() for name in CLASSES] == [
        9711,
        7458,
        2421,
        2754,
        200,
    ]


def test_the_published_f1_follows_from_precision_and_recall():
    precision, recall, f1 = np.concatenate([published.TABLE_1, published.TABLE_2]).transpose(
        1, 0, 2
    )
    np.testing.assert_allclose(2 * precision * recall / (precision + recall), f1, atol=1)


@pytest.mark.parametrize(("method", "budget"), [("voting", None), ("jury", None), ("jury", 0.05)])
def test_a_line_is_what_train_and_classify_give(folder, small, method, budget):
    records = run_trial(small, Trial(3, "official", method)).records
    name = "jury" if method == "jury" else "swarm vote"
    line = pl.DataFrame(records).filter(
        pl.col("budget").eq_missing(budget), test=TEST, classifier=name
    )
    model = flowjury.train(folder / "KDDTrain+.txt", method=method, false_alarms=budget, seed=3)
    test = small.tests[TEST]
    truth, predicted = test.labels.to_numpy(), model.predict(test.features).to_numpy()
    assert line["accuracy"].item() == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert line["macro_f1"].item() == pytest.approx(
        metrics.f1_score(truth, predicted, average="macro")
    )
    assert line["false_alarm_rate"].item() == np.mean(predicted[truth == "normal"] != "normal")
    assert line["unseen_recall"].item() == np.mean(predicted[test.details == "mscan"] != "normal")


def test_no_fit_sees_a_row_that_it_is_tested_on(small, monkeypatch):
    class FittedError(Exception):
        pass

    def refuse(frame, *_, **__):
        raise FittedError(set(frame["duration"]))

    monkeypatch.setattr(protocol, "fit_model", refuse)
    for trial in protocol.plan(7, 2):
        with pytest.raises(FittedError) as fitted:
            run_trial(small, trial)
        tests = (
            small.tests.values() if trial.protocol == "official" else [small.pooled(trial.seed)[1]]
        )
        assert all(fitted.value.args[0].isdisjoint(rows.features["duration"]) for rows in tests)


def test_the_command_writes_every_result_and_the_page(cli, folder, tmp_path):
    done = cli("reproduce", "voting", folder, "-o", tmp_path, "--repeats", 1)
    assert done.returncode == 0
    assert {path.name for path in tmp_path.iterdir()} == {"results.csv", "index.html"}
    results, page = pl.read_csv(tmp_path / "results.csv"), (tmp_path / "index.html").read_text()
    assert dict(results["test"].value_counts().rows()) == {
        "pooled quarter": 5 * 7 + 2 * 4,
        "training subset": 5 * 7 + 4,
        **dict.fromkeys((TEST, HARD), 7 + 4),
    }
    swarm = results.filter(test="pooled quarter", classifier="swarm vote")
    assert f"<b>{swarm['accuracy'].mean():.2%}</b>" in page
    assert f"{100 * swarm.filter(subset=2)['R2L_recall'].item():.1f} (94)" in page
    assert "One seed gives no interval" in page


def test_other_inputs_are_refused_with_the_cause(folder, tmp_path):
    rows = invented(0, 5, 200)
    for inputs, cause in [
        (folder / "KDDTrain+.txt", r"found no KDDTest\+"),
        ([rows, rows.drop("hot")], "no column hot"),
        ([rows, rows.with_columns(label=pl.lit("anomaly"))], "attack name or class"),
        ([rows, rows.head(20)], "at least 100 rows"),
    ]:
        with pytest.raises(FlowjuryError, match=cause):
            run(inputs, tmp_path)
    assert not any(tmp_path.iterdir())
