"""Kernel PCA with neighbours, the neighbour search, reading tables, and the study.

`python -m benchmarks.kpca_knn` instead scores `train`'s models under the paper's protocol.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.decomposition import PCA, KernelPCA
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.harness import DATA, FLOWJURY, Row, time_call, time_command
from flowjury.core.tally import Tally
from flowjury.features.encoder import fit_encoder
from flowjury.learning.kernel_pca import WeightedKernelPCA
from flowjury.learning.knn import TieAwareKNN
from flowjury.learning.training import fit_model
from flowjury.metrics.means import mean_interval
from flowjury.scoring.search import NeighbourIndex
from flowjury.studies.kpca_knn import REPEATS
from flowjury.studies.kpca_knn.data import load_data
from flowjury.studies.kpca_knn.protocol import draw_rows
from flowjury.tables.reading import read_table

IOT23 = DATA / "iot23" / "iot23_combined.zip"
KDD_TRAIN, KDD_TEST = DATA / "nslkdd" / "KDDTrain+.txt", DATA / "nslkdd" / "KDDTest+.txt"
K, COMPONENTS = 5, 5


def run(scratch: Path) -> Iterator[Row]:
    random = np.random.default_rng(0)
    for size in (1_100, 11_000):
        rows = random.normal(size=(size + size * 6 // 11, 24))
        train, test = np.split(rows, [size])
        yield pipeline(f"{size:,} distinct rows of 24 columns", "rbf", train, train[:, 0] > 1, test)
    shapes = [(1_100, 5), (11_000, 5), (110_000, 5), *((11_000, n) for n in (10, 24, 64, 122))]
    for size, width in shapes:
        points, rows = random.normal(size=(size, width)), random.normal(size=(6_000, width))
        yield search(f"{size:,} distinct points of {width} columns", points, rows)
    if DATA.is_dir():
        yield from public_data(scratch)


def public_data(scratch: Path) -> Iterator[Row]:
    data = load_data(IOT23, Tally())
    places = draw_rows(data, 0, 1)
    train, test = (data.features[at].to_numpy(order="c") for at in places)
    for kernel in ("rbf", "sigmoid"):
        yield pipeline("one IoT-23 draw", kernel, train, data.attack[places[0]], test)
    projection = make_pipeline(StandardScaler(), PCA(COMPONENTS)).fit(train)
    yield search("one IoT-23 draw, 5 components", *map(projection.transform, (train, test)))
    yield search("NSL-KDD, ten features", *kdd_ten_features())
    for name, path, header in [("IoT-23 table", IOT23, 0), ("KDDTrain+", KDD_TRAIN, None)]:
        ours = time_call(lambda path=path: read_table(path, tally=Tally()), 2)
        pandas = time_call(partial(pd.read_csv, path, header=header, na_values="-"), 2)
        yield Row("Read a table", "Python", name, ours, {"pandas": pandas})
        train = [*FLOWJURY, "train", path, "--method", "kpca-knn", "-o", scratch / "model.fjm"]
        remark = "a full kernel matrix would need over 100 GB"
        yield Row("Train kpca-knn", "command", name, time_command(train, 1), remark=remark)
    study = time_command([*FLOWJURY, "reproduce", "kpca-knn", IOT23, "-o", scratch / "study"], 1)
    yield Row("Reproduce kpca-knn", "command", "IoT-23, 20 draws of 3,001 settings", study)


def pipeline(name, kernel, train, labels, test) -> Row:
    def classify(projection, classifier):
        return (
            make_pipeline(StandardScaler(), projection, classifier).fit(train, labels).predict(test)
        )

    ours = WeightedKernelPCA(COMPONENTS, kernel=kernel), TieAwareKNN(K)
    peers = {}
    for solver in ("arpack", "randomized"):
        theirs = KernelPCA(COMPONENTS, kernel=kernel, eigen_solver=solver), KNeighborsClassifier(K)
        try:
            peers[f"scikit-learn, {solver}"] = time_call(partial(classify, *theirs))
        except ValueError:  # the randomized solver meets the sigmoid kernel's negative eigenvalues
            continue
    feature = f"Kernel PCA ({kernel}) and KNN: fit, project, classify"
    return Row(feature, "Python", name, time_call(partial(classify, *ours)), peers)


def search(name, points, rows) -> Row:
    """Build and query, each on all cores. FAISS works in single precision, so is not exact."""
    points, rows = np.ascontiguousarray(points), np.ascontiguousarray(rows)

    def flat():
        index = faiss.IndexFlatL2(points.shape[1])
        index.add(points.astype(np.float32))
        return index.search(rows.astype(np.float32), K)

    peers = {
        "scikit-learn": lambda: NearestNeighbors(n_jobs=-1).fit(points).kneighbors(rows, K),
        "SciPy": lambda: KDTree(points).query(rows, K, workers=-1),
        "FAISS flat": flat,
    }
    ours = time_call(lambda: NeighbourIndex(points).nearest(rows, K))
    costs = {peer: time_call(call) for peer, call in peers.items()}
    return Row("Neighbour search", "Python", f"{name}; {len(rows):,} queries", ours, costs)


def kdd_ten_features():
    """One of the voting paper's training subsets, and its test quarter."""
    table = read_table([KDD_TRAIN, KDD_TEST], tally=Tally())
    order = np.random.default_rng(0).permutation(len(table.features))
    rows = fit_encoder(table.features).encode(table.features)
    train, test = order[:22_277], order[-37_129:]
    tree = DecisionTreeClassifier(random_state=0).fit(rows[train], table.labels[train])
    rows = rows[:, np.argsort(-tree.feature_importances_)[:10]]
    scaler = StandardScaler().fit(rows[train])
    return scaler.transform(rows[train]), scaler.transform(rows[test])


def accuracies() -> None:
    """As `train` fits each method, on the study's own draws."""
    data = load_data(IOT23, Tally())
    for method, options in {"kpca-knn": {"tune": True}, "jury": {}}.items():
        scores = []
        for draw in range(1, REPEATS + 1):
            train, test = draw_rows(data, 0, draw)
            labels = np.where(data.attack[train], "malicious", "benign")
            model = fit_model(
                data.features[train], labels, unit="table", method=method, options=options
            )
            flagged, truth = model.attacks(data.features[test]), data.attack[test]
            scores.append(
                [(flagged == truth).mean(), flagged[truth].mean(), flagged[~truth].mean()]
            )
        mean, _, high = mean_interval(100 * np.array(scores))
        named = zip(("accuracy", "recall", "false alarms"), mean, high - mean, strict=True)
        print(
            method, *(f"{name} {value:.2f} ± {half:.2f}%" for name, value, half in named), sep="; "
        )


if __name__ == "__main__":
    accuracies()
