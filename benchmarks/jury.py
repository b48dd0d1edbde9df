"""Training and asking `voting` and `jury`, beside the same work done with the libraries alone."""

import contextlib
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import flowjury
from benchmarks.harness import DATA, FLOWJURY, Row, time_call, time_command
from flowjury.api.examples import load_examples
from flowjury.core.tally import Tally
from flowjury.features.encoder import fit_encoder
from flowjury.learning.training import fit_model
from flowjury.simulation.attacks import ATTACKS
from flowjury.simulation.network import simulate

SUBSET, TEST = 22_277, 37_129  # the voting paper's sizes
FLOWS = 1_000_000


class PlainVoting:
    """The voting paper's method in scikit-learn and pyswarms."""

    def __init__(self, rows: np.ndarray, classes: np.ndarray) -> None:
        from pyswarms.single import GlobalBestPSO

        rows, held, classes, truth = train_test_split(
            rows, classes, test_size=0.2, stratify=classes, random_state=0
        )
        tree = DecisionTreeClassifier(random_state=0).fit(rows, classes)
        self.kept = np.argsort(-tree.feature_importances_)[:10]
        self.scaler = StandardScaler().fit(rows[:, self.kept])
        self.members = [
            RandomForestClassifier(25, n_jobs=-1, random_state=0),
            MLPClassifier(random_state=0),
            KNeighborsClassifier(5, n_jobs=-1),
            ExtraTreesClassifier(n_jobs=-1, random_state=0),
            OneVsRestClassifier(SVC(gamma="auto")),
        ]
        for member in self.members:
            member.fit(self.scaler.transform(rows[:, self.kept]), classes)
        votes = self.votes(held)

        def errors(swarm: np.ndarray) -> np.ndarray:
            return (np.tensordot(swarm, votes, 1).argmax(axis=2) != truth).mean(axis=1)

        pull = {"c1": 1.49618, "c2": 1.49618, "w": 0.7298}
        swarm = GlobalBestPSO(30, 5, pull, bounds=(np.zeros(5), np.ones(5)))
        self.weights = swarm.optimize(errors, 50, verbose=False)[1]

    def votes(self, rows: np.ndarray) -> np.ndarray:
        rows = self.scaler.transform(rows[:, self.kept])
        return np.eye(5)[[member.predict(rows) for member in self.members]]

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return np.tensordot(self.weights, self.votes(rows), 1).argmax(axis=1)


def run(scratch: Path) -> Iterator[Row]:
    with contextlib.chdir(scratch):  # pyswarms writes a log wherever it is
        yield from voting()
    kdd = DATA / "nslkdd" / "KDDTrain+.txt"
    command = [*FLOWJURY, "train", kdd, "-o", scratch / "kdd.fjm"]
    yield Row("train, jury", "command", "KDDTrain+, 125,973 rows", time_command(command, 1))
    yield from flows(scratch)


def voting() -> Iterator[Row]:
    files = [DATA / "nslkdd" / name for name in ("KDDTrain+.txt", "KDDTest+.txt")]
    pool = load_examples(files, tally=Tally())
    order = np.random.default_rng(0).permutation(len(pool.frame))
    train, test = order[:SUBSET], order[-TEST:]
    frame, labels, unseen = pool.frame[train], pool.labels[train], pool.frame[test]
    encoder = fit_encoder(frame)
    rows, classes = encoder.encode(frame), labels.rank("dense").to_numpy().astype(int) - 1
    fitted = {}

    def ours(count: int = SUBSET) -> None:
        fitted["ours"] = fit_model(frame[:count], labels[:count], unit="table", method="voting")

    ours(500)  # loads the kernels
    costs = (
        time_call(ours, 1),
        time_call(lambda: fitted.update(plain=PlainVoting(rows, classes)), 1),
    )
    size = f"{SUBSET:,} NSL-KDD rows"
    yield Row("train, voting", "Python", size, costs[0], {"scikit-learn + pyswarms": costs[1]})
    model, plain, unseen_rows = fitted["ours"], fitted["plain"], encoder.encode(unseen)
    for count in (1000, TEST):
        yield Row(
            "predict, voting",
            "Python",
            f"{count:,} NSL-KDD rows",
            time_call(lambda count=count: model.predict(unseen[:count])),
            {"scikit-learn": time_call(lambda count=count: plain.predict(unseen_rows[:count]))},
            "ours from a frame, theirs from an encoded matrix",
        )


# What a user would write without flowjury: read, score with a 25-tree forest, write.
PLAIN_CLASSIFY = """
import pickle, sys, pandas as pd
forest, features = pickle.load(open(sys.argv[2], "rb"))
flows = pd.read_parquet(sys.argv[1])
out = flows[["ts", "uid", "src_ip", "src_port", "dst_ip", "dst_port", "proto"]].copy()
out["score"] = forest.predict_proba(flows[features].fillna(-1).to_numpy("float32"))[:, 1]
out["attack"] = out["score"] >= 0.5
out.to_parquet(sys.argv[3])
"""
COUNTS = [
    "duration",
    *(f"{e}_{n}" for e in ("src", "dst") for n in ("bytes", "packets", "ip_bytes")),
]


def flows(scratch: Path, count: int = FLOWS) -> Iterator[Row]:
    """Simulated flows, which hardly repeat: scoring each distinct row once gains little here."""
    attacks = [kind for kind in ATTACKS if "flood" not in kind]
    day = simulate(0, hosts=max(count // 1700, 30), hours=24, attacks=attacks).flows
    day = day.sample(min(count, len(day)), seed=0).sort("ts")
    log, model_file = scratch / "flows.parquet", scratch / "flows.fjm"
    day.write_parquet(log)
    cost = time_command([*FLOWJURY, "train", log, "-o", model_file], 1)
    yield Row("train, jury", "command", f"{len(day):,} flows", cost)

    def matrix(flows: pl.DataFrame) -> np.ndarray:
        return flows.select(pl.col(COUNTS).fill_null(-1).cast(pl.Float32)).to_numpy()

    some = day.sample(min(len(day), 200_000), seed=0)
    forest = RandomForestClassifier(25, n_jobs=-1, random_state=0)
    forest.fit(matrix(some), some["label"] != "benign")
    (scratch / "forest").write_bytes(pickle.dumps((forest, COUNTS)))
    model = flowjury.load_model(model_file)
    yield Row(
        "load a model", "Python", "the same", time_call(lambda: flowjury.load_model(model_file))
    )
    many = pl.concat(day.with_columns(pl.col("duration") * (1 + n / 100)) for n in range(5))
    remark = "the peer is one forest on seven counts"
    for part in (day.head(1000), many):
        size, out = f"{len(part):,} flows", scratch / "verdicts.parquet"
        part.write_parquet(log)
        ours = time_command([*FLOWJURY, "classify", log, "--model", model_file, "-o", out], 2)
        theirs = time_command(
            [sys.executable, "-c", PLAIN_CLASSIFY, log, scratch / "forest", out], 2
        )
        yield Row("classify", "command", size, ours, {"pandas + scikit-learn": theirs}, remark)
        ours = time_call(lambda part=part: model.attacks(part), 2)
        theirs = time_call(lambda part=part: forest.predict(matrix(part)), 2)
        yield Row("Model.attacks", "Python", size, ours, {"scikit-learn": theirs}, remark)
