import numpy as np
import polars as pl
import pytest

from flowjury.core.errors import FlowjuryError
from flowjury.learning.recipes import RECIPES
from flowjury.learning.training import fit_model
from flowjury.scoring.model_file import model_bytes, parse_model


def table(size=300, seed=0):
    random = np.random.default_rng(seed)
    classes = np.arange(size) % 4 % 3
    frame = pl.DataFrame(
        {
            "size": (random.normal(size=size) + 6 * (classes == 1)).round(),
            "rate": (random.normal(size=size) + 6 * (classes == 2)).round(),
            "proto": random.choice(["tcp", "udp"], size),
        }
    )
    return frame, np.array(["normal", "dos", "scan"])[classes]


def fit(frame, labels, **settings):
    return fit_model(frame, labels, unit="table", **settings)


@pytest.mark.parametrize("method", RECIPES)
def test_every_method_learns_despite_gaps_and_a_class_of_two_and_survives_its_file(method):
    frame, labels = table()
    frame[5, "size"], frame[6, "proto"], frame[7, "rate"] = None, None, float("nan")
    labels[:2] = "rare"
    model = parse_model(model_bytes(fit(frame, labels, method=method)), "m.fjm")
    new, truth = table(seed=1)
    verdicts = model.judge(new)
    assert model.classes[0] == "normal"
    assert model.classes[-1] == "rare"
    assert (verdicts.prediction.to_numpy() == truth).mean() > 0.9
    assert model.predict(new).equals(verdicts.prediction)
    assert np.array_equal(model.attacks(new), verdicts.attack)
    assert len(model.judge(new.clear()).score) == len(model.attacks(new.clear())) == 0


@pytest.mark.parametrize("method", RECIPES)
def test_shuffled_rows_renamed_classes_and_opposite_duplicates_change_no_score(method):
    frame, labels = table()
    frame = pl.concat([frame, frame[:60]])
    labels = np.concatenate([labels, np.roll(labels[:60], 1)])
    order = np.random.default_rng(1).permutation(len(frame))
    renamed = {"normal": "Benign", "dos": "z", "scan": "a"}
    first = fit(frame, labels, method=method).judge(frame)
    second = fit(frame[order], [renamed[x] for x in labels[order]], method=method).judge(frame)
    assert np.array_equal(first.score, second.score)
    assert first.prediction.replace(renamed).equals(second.prediction)


@pytest.mark.parametrize("method", RECIPES)
@pytest.mark.parametrize("size", [2, 3, 5, 7, 12])
def test_a_few_rows_give_finite_scores_or_the_least_number_needed(method, size):
    frame, labels = table(size)
    try:
        assert np.isfinite(fit(frame, labels, method=method).judge(frame).score).all()
    except FlowjuryError as error:
        assert size < 12
        assert "at least" in str(error)


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        (["normal"] * 300, {}, "needs two classes"),
        ([None] * 300, {}, "no labelled rows"),
        (["a", "b"] * 150, {}, "with --normal"),
        (["a", "b"] * 150, {"normal": "c"}, "no class is called 'c'"),
        (list(range(300)), {}, "300 classes"),
        ([0, 1], {}, "300 rows but 2 labels"),
        ([0, 1] * 150, {"false_alarms": 5}, "such as 0.05"),
        ([0, 1] * 150, {"method": "forest"}, "choose from jury, voting"),
        ([0, 1] * 150, {"options": {"components": 0}}, "pca-knn and kpca-knn, not of jury"),
    ],
)
def test_what_cannot_be_learned_is_refused_with_the_cause(labels, settings, message):
    with pytest.raises(FlowjuryError, match=message):
        fit(table()[0], labels, **settings)


def test_identical_rows_are_refused():
    with pytest.raises(FlowjuryError, match="same features"):
        fit(pl.DataFrame({"a": [1] * 10}), [0, 1] * 5)


@pytest.mark.parametrize("pair", [(0, 1), (0.0, 1.0), (False, True), ("BENIGN", "Scan")])
def test_the_normal_class_is_found_however_labels_are_typed(pair):
    frame, labels = table(40)
    model = fit(frame, [pair[name != "normal"] for name in labels.tolist()], method="pca-knn")
    assert model.training.rows == [20, 20]
    assert model.attacks(frame).tolist()[:4] == [False, True, True, False]


def test_labels_that_differ_only_in_case_are_one_class():
    model = fit(table(40)[0], ["normal", "Scan", "SCAN", "Scan", "Benign"] * 8, method="pca-knn")
    assert (model.classes[1:], model.training.rows) == (("Scan",), [16, 24])


def test_validation_holds_captures_out_whole():
    """Each capture's label can be read from its own rows, but not from any other capture's."""
    groups = np.arange(12).repeat(30)
    frame = pl.DataFrame({"quirk": groups + np.random.default_rng(0).random(360) / 2})
    leaky, honest = (fit(frame, groups % 2, groups=g).training.validation for g in (None, groups))
    assert (leaky.split, honest.split) == ("at random", "by capture")
    assert np.trace(leaky.confusion) > 340
    assert np.trace(honest.confusion) < 260


@pytest.mark.parametrize("how", [{}, {"method": "pca-knn", "options": {"neighbours": 40}}])
def test_a_false_alarm_budget_holds_on_new_rows_and_buys_recall(how):
    def overlapping(seed):
        rows, attack = np.random.default_rng(seed).normal(size=(2000, 3)), np.arange(2000) % 8 == 0
        return pl.DataFrame(rows + attack[:, None] * 1.2), attack

    new, attack = overlapping(1)
    plain, spent = (fit(*overlapping(0), **how, false_alarms=b) for b in (None, 0.15))
    assert spent.false_alarm_rate <= 0.15
    assert 0.08 < spent.attacks(new)[~attack].mean() < 0.19
    assert spent.attacks(new)[attack].mean() > plain.attacks(new)[attack].mean() + 0.1


def test_kernel_pca_on_too_many_rows_takes_landmarks_and_says_so(caplog):
    rows = np.random.default_rng(0).normal(size=(16_000, 3))
    with caplog.at_level("INFO", "flowjury"):
        model = fit(pl.DataFrame(rows), rows[:, 0] > 1, method="kpca-knn")
    assert "landmarks" in caplog.text
    assert len(model.vote.jurors[0].parts[1].landmarks) < 5_000
