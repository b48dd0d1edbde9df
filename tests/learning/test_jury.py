import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from flowjury.learning import JuryClassifier


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_is_a_scikit_learn_estimator(voting):
    members = [("tree", DecisionTreeClassifier(random_state=0)), ("line", LogisticRegression())]
    results = check_estimator(JuryClassifier(members, voting=voting, cv=2, steps=3), on_skip=None)
    assert {result["status"] for result in results} <= {"passed", "skipped"}


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_votes_as_scikit_learn_does_with_the_same_weights(voting):
    rows, classes = make_classification(900, n_informative=6, n_classes=3, random_state=0)
    names = np.array(["dos", "normal", "scan"])[classes]
    members = [
        ("forest", RandomForestClassifier(5, random_state=0)),
        ("bayes", GaussianNB()),
        ("line", LinearSVC() if voting == "hard" else LogisticRegression()),
    ]
    ours = JuryClassifier(members, voting=voting).fit(rows[:500], names[:500])
    theirs = VotingClassifier(members, voting=voting, weights=ours.weights_)
    assert np.array_equal(ours.predict(rows), theirs.fit(rows[:500], names[:500]).predict(rows))


def test_a_member_that_only_memorises_its_groups_gets_little_weight():
    random = np.random.default_rng(0)
    rows = random.normal(size=(150, 8)).repeat(4, axis=0)
    classes = rows[:, 0] + random.normal(size=150).repeat(4) > 0
    jury = JuryClassifier([("memory", KNeighborsClassifier(1)), ("line", LogisticRegression())])
    assert jury.fit(rows, classes).weights_[0] > 0.7
    assert jury.fit(rows, classes, groups=np.arange(150).repeat(4)).weights_[0] < 0.3
