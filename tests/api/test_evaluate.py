import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import flowjury
from flowjury import FlowjuryError
from flowjury.learning import training
from flowjury.simulation.network import simulate

EXAMPLES = Path(__file__).parents[2] / "examples"
PLACES = {"normal": 0, "DoS": 3, "Probe": 6, "Worm": -3}
QUICK = {"method": "pca-knn"}


def table(seed, kinds=("normal", "DoS", "Probe"), rows=300):
    random = np.random.default_rng(seed)
    labels = random.choice(kinds, rows)
    x, y = random.normal([PLACES[label] for label in labels], size=(2, rows))
    return pl.DataFrame({"x": x, "y": y, "label": labels})


def relabelled(frame, names):
    return frame.with_columns(pl.col("label").replace(names))


@pytest.fixture(scope="module")
def model():
    return flowjury.train(table(0), **QUICK)


@pytest.fixture(scope="module")
def captures():
    attacks = [["beacon", "brute-force"], ["beacon"], ["beacon", "spam"], []]
    return [simulate(n, hosts=4, hours=1, attacks=own).flows for n, own in enumerate(attacks)]


@pytest.fixture
def fitted_on(monkeypatch):
    """The frames and groups that each fold's model is given."""
    calls, fit_model = [], training.fit_model

    def spy(frame, labels, **options):
        calls.append((frame, options["groups"]))
        return fit_model(frame, labels, **options)

    monkeypatch.setattr(training, "fit_model", spy)
    return calls


def test_scores_are_scikit_learns_for_the_models_verdicts(model):
    test = table(1)
    found, verdicts = flowjury.evaluate(test, model), model.judge(test)
    truth, attack = test["label"].to_list(), test["label"] != "normal"
    predicted = verdicts.prediction.to_list()
    assert (
        found.confusion == metrics.confusion_matrix(truth, predicted, labels=found.classes).tolist()
    )
    expected = metrics.classification_report(truth, predicted, output_dict=True)
    assert 0.8 < found.accuracy.value == pytest.approx(expected["accuracy"]) != 1
    assert found.macro_f1.value == pytest.approx(expected["macro avg"]["f1-score"])
    assert found.per_class["DoS"].precision.value == pytest.approx(expected["DoS"]["precision"])
    assert found.binary.f1.value == pytest.approx(metrics.f1_score(attack, verdicts.attack))
    assert found.binary.false_alarm_rate.value == pytest.approx(1 - expected["normal"]["recall"])
    assert found.curves.roc_auc.value == pytest.approx(
        metrics.roc_auc_score(attack, verdicts.score)
    )
    assert found.majority_accuracy == max(map(truth.count, PLACES)) / 300
    assert (found.grouping, found.robustness) == ("rows", [])
    assert "no robustness table" in found.remarks[0]
    assert flowjury.evaluate(test.to_pandas(), model) == found
    json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("names", "normal"),
    [
        ({"normal": "BENIGN", "DoS": "dos"}, None),
        ({"normal": "0"}, None),
        ({"normal": "BenignTraffic"}, None),
        ({"normal": "benign"}, "normal"),
        ({"normal": "Clean"}, "clean"),
    ],
)
def test_other_spellings_give_the_same_scores(model, names, normal):
    found = flowjury.evaluate(relabelled(table(1), names), model, normal=normal)
    assert found.confusion == flowjury.evaluate(table(1), model).confusion


def test_a_models_own_name_for_normal_needs_no_option():
    names = {"normal": "1", "DoS": "0", "Probe": "2"}
    model = flowjury.train(relabelled(table(0), names), normal="1", **QUICK)
    found = flowjury.evaluate(relabelled(table(1), names), model)
    assert found.classes[0] == "1"
    assert found.accuracy.value > 0.8


def test_a_strange_name_for_normal_is_refused_and_not_scored_as_an_attack(model):
    with pytest.raises(FlowjuryError, match=r"does not know clean.*--normal"):
        flowjury.evaluate(relabelled(table(1), {"normal": "clean"}), model)
    with pytest.raises(FlowjuryError, match="no row is labelled 'claen'"):
        flowjury.evaluate(table(1), model, normal="claen")


def test_a_class_that_the_model_never_saw_is_wrong_by_class_and_unseen_by_type(model):
    test = table(1, list(PLACES))
    found = flowjury.evaluate(test, model)
    worm = found.per_class["Worm"]
    assert (worm.rows, worm.recall.value, worm.precision) == (sum(test["label"] == "Worm"), 0, None)
    seen = {kind.name: kind.seen for kind in found.attack_types}
    assert seen == {"DoS": True, "Probe": True, "Worm": False}
    assert found.binary.unseen_recall.value == model.attacks(test.filter(label="Worm")).mean()
    assert found.binary.seen_recall.value > 0.9


def test_binary_labels_against_many_classes_and_the_reverse(model):
    binary = {"DoS": "anomaly", "Probe": "anomaly"}
    found = flowjury.evaluate(relabelled(table(1), binary), model)
    assert (found.classes, found.attack_types) == (["normal", "attack"], [])
    assert found.accuracy == flowjury.evaluate(table(1), model).binary.accuracy
    found = flowjury.evaluate(table(1), flowjury.train(relabelled(table(0), binary), **QUICK))
    assert found.accuracy.value > 0.9
    assert {kind.name: kind.seen for kind in found.attack_types} == {"DoS": None, "Probe": None}


def test_one_class_gives_what_can_be_measured(model):
    found = flowjury.evaluate(table(1, ["normal"]), model)
    assert (found.binary.recall, found.curves) == (None, None)
    assert found.binary.false_alarm_rate.value < 0.1
    found = flowjury.evaluate(table(1, ["Probe"], rows=1), model)
    assert (found.binary.recall.value, found.binary.false_alarm_rate) == (1, None)
    assert (
        flowjury.evaluate(table(1, ["Worm"]), model, normal="normal").per_class["attack"].rows
        == 300
    )


def test_the_audit_counts_the_test_rows_that_training_had(model):
    test = pl.concat([table(0).head(70), table(1)])
    assert flowjury.evaluate(test, model).audit.overlap is None
    assert flowjury.evaluate(test, model, training=table(0)).audit.overlap.rows == 70


def test_flows_are_grouped_by_capture_or_by_time_and_types_are_seen_or_not(captures):
    model = flowjury.train(captures[0], **QUICK)
    found = flowjury.evaluate(captures[1:], model)
    assert (found.grouping, found.groups) == ("captures", 3)
    kinds = {kind.name: kind for kind in found.attack_types}
    assert (kinds["beacon"].seen, kinds["spam"].seen) == (True, False)
    assert kinds["spam"].recall.low is None  # one capture says nothing of the spread
    assert found.robustness[0].recall == found.binary.recall.value
    assert all(each.changed for each in found.robustness[1:])
    assert flowjury.evaluate(captures[1], model).grouping == "stretches of time"


def test_a_model_of_detailed_labels_is_tested_on_them(captures):
    model = flowjury.train(captures[0], label="label_detail", **QUICK)
    found = flowjury.evaluate(captures[2], model)
    assert set(found.classes) == {"benign", "beacon", "brute-force", "spam"}
    assert found.per_class["beacon"].rows == sum(captures[2]["label_detail"].eq_missing("beacon"))


def test_channels_are_built_again_from_the_changed_flows():
    log = EXAMPLES / "conn.log.gz"
    found = flowjury.evaluate(log, flowjury.train(log, unit="channel", **QUICK))
    assert found.unit == "channel"
    assert {each.rows for each in found.robustness} == {found.per_class["malicious"].rows}
    assert found.robustness[0].recall == found.binary.recall.value
    assert [each.changed > 0 for each in found.robustness] == [False] + [True] * 9


def test_cross_validation_cannot_learn_random_labels():
    noise = table(0).with_columns(label=table(1)["label"])
    found = flowjury.evaluate(noise, cross_validate="random", folds=3, **QUICK)
    assert found.accuracy.low < 1 / 3 < found.accuracy.high
    assert (sum(fold.rows for fold in found.folds), found.audit.overlap.rows) == (300, 0)
    doubled = flowjury.evaluate(pl.concat([noise] * 4), cross_validate="random", folds=3, **QUICK)
    assert doubled.audit.overlap.rows > 1100


def test_a_class_of_one_row_is_still_tested():
    rows = pl.concat([table(0), table(0, ["Worm"], rows=1)])
    found = flowjury.evaluate(rows, cross_validate="random", folds=2, **QUICK)
    assert (found.per_class["Worm"].rows, found.per_class["Worm"].recall.value) == (1, 0)


@pytest.mark.parametrize("folds", [2, 5])
def test_captures_are_held_out_whole(captures, fitted_on, folds):
    found = flowjury.evaluate(captures, cross_validate="capture", folds=folds, **QUICK)
    assert sorted(number for fold in found.folds for number in fold.captures) == [1, 2, 3, 4]
    for fold, (_, groups) in zip(found.folds, fitted_on, strict=True):
        assert set(groups + 1) == {1, 2, 3, 4} - set(fold.captures)
        assert fold.rows == sum(len(captures[number - 1]) for number in fold.captures)
    assert {kind.name for kind in found.attack_types if not kind.seen} >= {"spam", "brute-force"}


def test_tables_are_captures_too(tmp_path):
    days = [table(0, rows=100), table(1, ["normal", "DoS"], 120), table(2, ["Worm"], 30)]
    found = flowjury.evaluate(days, cross_validate="capture", **QUICK)
    assert [(fold.captures, fold.rows) for fold in found.folds] == [
        ([1], 100),
        ([2], 120),
        ([3], 30),
    ]
    assert {kind.name for kind in found.attack_types if not kind.seen} == {"Probe", "Worm"}
    days[0].write_csv(tmp_path / "day.csv")
    with pytest.raises(FlowjuryError, match="give each once"):
        flowjury.evaluate([tmp_path / "day.csv"] * 2, cross_validate="capture", **QUICK)


def test_a_split_by_time_trains_on_other_times(captures, fitted_on):
    flowjury.evaluate(captures[1], cross_validate="time", folds=2, **QUICK)
    (late, _), (early, _) = fitted_on
    for label in ("benign", "malicious"):
        assert early.filter(label=label)["ts"].max() <= late.filter(label=label)["ts"].min()


def test_splits_that_cannot_be_made_say_why(captures):
    for inputs, split, cause in [
        (table(0), "time", "no times"),
        (captures[0], "capture", "several inputs"),
        (captures[2:], "capture", "all the attacks are in one capture"),
        (table(0, ["normal"]), "random", "needs attacks too"),
        (table(0, ["DoS", "Probe"]), "random", "--normal"),
        (table(0), "host", "by capture, time, random"),
    ]:
        with pytest.raises(FlowjuryError, match=cause):
            flowjury.evaluate(inputs, cross_validate=split, **QUICK)
