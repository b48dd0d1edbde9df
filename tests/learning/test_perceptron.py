import numpy as np
from sklearn.datasets import make_classification
from sklearn.neural_network import MLPClassifier

from flowjury.learning.perceptron import Network
from flowjury.scoring.perceptron import Layer
from flowjury.scoring.vote import Juror


def test_from_the_same_start_it_takes_scikit_learn_s_steps():
    rows, classes = make_classification(1050, 10, n_informative=6, n_classes=3, random_state=0)
    theirs = MLPClassifier(shuffle=False, random_state=0).partial_fit(
        rows, classes, classes=[0, 1, 2]
    )
    del theirs._optimizer  # so that Adam starts afresh on both sides
    layers = zip(theirs.coefs_, theirs.intercepts_, strict=True)
    ours = Network(*(Layer(weights.copy(), bias.copy(), False) for weights, bias in layers))
    for _ in range(10):
        loss = ours.learn(rows.astype(np.float32), classes)
        np.testing.assert_allclose(loss, theirs.partial_fit(rows, classes).loss_, rtol=1e-4)
    probabilities = Juror("MLP", ours.parts()).ask(rows)
    np.testing.assert_allclose(probabilities, theirs.predict_proba(rows), atol=1e-3)
