import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from flowjury.api.examples import load_examples
from flowjury.core.tally import Tally
from flowjury.learning.lesson import Lesson
from flowjury.learning.training import fit_model
from flowjury.learning.voting_recipe import MEMBERS
from flowjury.scoring.vote import Juror

THEIRS = {
    "random forest": RandomForestClassifier(25, random_state=0),
    "KNN": KNeighborsClassifier(5),
    "extra trees": ExtraTreesClassifier(random_state=0),
    "SVM": OneVsRestClassifier(SVC(gamma="auto")),
}


def ours(name, rows, classes):
    lesson = Lesson(rows, classes, classes.max() + 1, (), classes)
    return Juror(name, MEMBERS[name](lesson))


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", THEIRS)
def test_a_member_gives_scikit_learn_s_verdicts(name, n_classes):
    rows, classes = make_classification(
        900, 10, n_informative=6, n_classes=n_classes, random_state=0
    )
    expected = THEIRS[name].fit(rows[:400], classes[:400]).predict(rows)
    shares = ours(name, rows[:400], classes[:400]).ask(rows)
    assert np.array_equal(shares.round(9).argmax(axis=1), expected)


def test_machines_fitted_on_distinct_rows_have_the_margins_of_all_rows():
    rows, classes = make_classification(150, 10, n_informative=6, n_classes=3, random_state=0)
    copies = np.arange(150) % 4 + 1
    rows, classes = rows.repeat(copies, axis=0), classes.repeat(copies)
    margins = ours("SVM", rows, classes).parts[0].apply(rows)
    expected = THEIRS["SVM"].fit(rows, classes).decision_function(rows)
    np.testing.assert_allclose(margins, expected, atol=5e-3)


def test_the_model_has_five_hard_voters_and_asks_for_ten_features():
    rows, classes = make_classification(300, 15, random_state=0)
    model = fit_model(pl.DataFrame(rows), classes, unit="table", method="voting")
    assert [juror.name for juror in model.vote.jurors] == list(MEMBERS)
    assert (len(model.inputs), model.vote.hard, model.threshold) == (10, True, None)


def test_it_reaches_the_paper_s_accuracy_under_the_paper_s_protocol(data):
    files = [data / "nslkdd" / name for name in ("KDDTrain+.txt", "KDDTest+.txt")]
    pool = load_examples(files, tally=Tally())
    order = np.random.default_rng(0).permutation(len(pool.frame))
    train, test = order[:22_277], order[-37_129:]
    model = fit_model(pool.frame[train], pool.labels[train], unit="table", method="voting")
    assert (model.predict(pool.frame[test]) == pool.labels[test]).mean() >= 0.9879
