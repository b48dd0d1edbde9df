"""Tree scoring beside scikit-learn, ONNX Runtime, LightGBM and XGBoost, on the same trees.

Each peer gets float32 rows and every core, and must give our answers before it is timed.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np
import onnxruntime
import skl2onnx
import xgboost
from onnx import TensorProto, helper
from sklearn.ensemble import RandomForestClassifier

from benchmarks.harness import DATA, Row, time_call
from flowjury.api.examples import load_examples
from flowjury.core.tally import Tally
from flowjury.core.threads import cores
from flowjury.features.encoder import fit_encoder
from flowjury.learning.tree_parts import boosted_part, forest_part
from flowjury.scoring.distinct import distinct_rows
from flowjury.scoring.trees import Trees

Scorer = Callable[[np.ndarray], np.ndarray]

TRAINING_ROWS = 60_000


def run(scratch: Path) -> Iterator[Row]:
    rows, classes = _table(DATA / "nslkdd" / "KDDTrain+.txt")
    models = _models(rows, classes)
    for name, (trees, peers) in models.items():
        yield _compare(name, trees, peers, rows, "NSL-KDD")
    name = "forest of 25, 5 classes"
    yield _compare(name, *models[name], rows[:1000], "NSL-KDD")
    yield _compare(name, *models[name], np.tile(rows, (10, 1)), "NSL-KDD")
    rows, classes = _table(DATA / "iot23" / "iot23_combined.zip")
    for name, (trees, peers) in _models(rows, classes).items():
        yield _compare(name, trees, peers, rows[::3], "IoT-23")
        yield _compare(name, trees, peers, rows[::3], "IoT-23", once_each=True)


def _table(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Rows that float32 holds exactly, and class codes with 0 for normal."""
    examples = load_examples(path, tally=Tally())
    rows = fit_encoder(examples.frame).encode(examples.frame).astype(np.float32)
    labels = examples.labels.replace(examples.normal, "")
    return rows.astype(np.float64), labels.rank("dense").to_numpy().astype(np.intp) - 1


def _models(rows: np.ndarray, classes: np.ndarray) -> dict[str, tuple[Trees, dict[str, Scorer]]]:
    chosen = np.random.default_rng(0).permutation(len(rows))[:TRAINING_ROWS]
    rows, classes = rows[chosen].astype(np.float32), classes[chosen]
    models = {}
    for labels in [classes] * int(classes.max() > 1) + [np.minimum(classes, 1)]:
        forest = RandomForestClassifier(25, n_jobs=cores(), random_state=0).fit(rows, labels)
        trees = forest_part(forest)
        graph = skl2onnx.to_onnx(forest, rows[:1], options={"zipmap": False})
        peers = {"scikit-learn": forest.predict_proba, "ONNX Runtime": _session(graph)}
        if trees.n_outputs == 2:  # the boosters' trees hold one number a leaf
            one = replace(trees, values=trees.values[1:])
            peers |= {"LightGBM": _as_lightgbm(one), "XGBoost": _as_xgboost(one)}
        models[f"forest of 25, {trees.n_outputs} classes"] = trees, peers
    settings = {"objective": "binary", "verbosity": -1, "num_threads": cores()}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows, classes > 0), 100)
    trees = boosted_part(booster, np.arange(2), 2)
    peers = {"LightGBM": booster.predict, "ONNX Runtime": _as_onnx(trees)}
    models["100 boosted trees"] = trees, peers | {"XGBoost": _as_xgboost(trees)}
    return models


def _compare(
    name: str,
    trees: Trees,
    peers: dict[str, Scorer],
    rows: np.ndarray,
    source: str,
    once_each: bool = False,
) -> Row:
    def ours() -> np.ndarray:
        if not once_each:
            return trees.apply(rows)
        distinct, inverse, _ = distinct_rows(rows)
        return trees.apply(distinct).take(inverse, axis=0)

    rows = np.ascontiguousarray(rows)
    singles, expected = rows.astype(np.float32), ours()[:20_000, -1]
    for peer, score in peers.items():
        given = score(singles[:20_000]).reshape(len(expected), -1)[:, -1]
        np.testing.assert_allclose(given, expected, atol=1e-4, err_msg=peer)
    return Row(
        f"tree scoring, {name}",
        "Python",
        f"{len(rows):,} {source} rows",
        time_call(ours),
        {peer: time_call(lambda score=score: score(singles)) for peer, score in peers.items()},
        "each distinct row once" if once_each else "every row scored",
    )


def _plain_trees(trees: Trees) -> Iterator[tuple[np.ndarray, ...]]:
    """Each tree's feature, threshold, left, right and value, with siblings side by side."""
    for root in trees.roots:
        nodes, left = [int(root)], []
        for node in nodes:
            left.append(len(nodes) if node >= 0 else -1)
            nodes += trees.children[node].tolist() if node >= 0 else []
        nodes, left = np.array(nodes), np.array(left)
        split, leaf = np.maximum(nodes, 0), np.maximum(~nodes, 0)
        right = np.where(left < 0, -1, left + 1)
        yield trees.feature[split], trees.threshold[split], left, right, trees.values[0, leaf]


def _session(graph: object) -> Scorer:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or it slows the next
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return lambda rows: session.run(None, {"X": rows})[-1]


def _as_onnx(trees: Trees) -> Scorer:
    plain = list(_plain_trees(trees))
    feature, threshold, left, right, value = map(np.concatenate, zip(*plain, strict=True))
    tree = np.repeat(np.arange(len(plain)), [len(each[0]) for each in plain])
    node, leaf = np.concatenate([np.arange(len(each[0])) for each in plain]), left < 0
    columns = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_featureids": feature,
        "nodes_values": threshold,
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_truenodeids": np.maximum(left, 0),
        "nodes_falsenodeids": np.maximum(right, 0),
        "target_treeids": tree[leaf],
        "target_nodeids": node[leaf],
        "target_ids": 0 * node[leaf],
        "target_weights": value[leaf],
    }
    lists = {name: column.tolist() for name, column in columns.items()}
    steps = [
        helper.make_node(
            "TreeEnsembleRegressor", ["X"], ["Z"], domain="ai.onnx.ml", n_targets=1, **lists
        ),
        helper.make_node("Sigmoid", ["Z"], ["Y"]),
    ]
    x = helper.make_tensor_value_info("X", TensorProto.FLOAT, [None, trees.n_inputs])
    y = helper.make_tensor_value_info("Y", TensorProto.FLOAT, [None, 1])
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    graph = helper.make_graph(steps, "trees", [x], [y])
    return _session(helper.make_model(graph, opset_imports=versions, ir_version=8))


def _as_xgboost(trees: Trees) -> Scorer:
    """Train a model of the right shape, and put our trees in the place of its own."""
    objective = "binary:logistic" if trees.softmax else "reg:squarederror"
    settings = {"objective": objective, "base_score": 0.5 * trees.softmax}
    blank = xgboost.DMatrix(np.zeros((2, trees.n_inputs)), [0, 1])
    model = json.loads(xgboost.train(settings, blank, len(trees.roots)).save_raw("json"))
    stored = model["learner"]["gradient_booster"]["model"]["trees"]
    for tree, (feature, cut, left, right, value) in zip(stored, _plain_trees(trees), strict=True):
        size, splits = len(left), np.flatnonzero(left >= 0)
        below = np.nextafter(cut, np.float32(np.inf))  # it tests <, where the others test <=
        below[cut == 0] = np.finfo(np.float32).tiny
        tree["tree_param"]["num_nodes"] = str(size)
        tree |= dict.fromkeys(("base_weights", "loss_changes", "sum_hessian"), [0.0] * size)
        tree |= dict.fromkeys(("default_left", "split_type"), [0] * size)
        tree |= {
            "left_children": left.tolist(),
            "right_children": right.tolist(),
            "parents": [2**31 - 1, *splits.repeat(2).tolist()],
            "split_indices": np.where(left < 0, 0, feature).tolist(),
            "split_conditions": np.where(left < 0, value, below).tolist(),
        }
    booster = xgboost.Booster({"nthread": cores()}, model_file=bytearray(json.dumps(model), "utf8"))
    return booster.inplace_predict


def _as_lightgbm(trees: Trees) -> Scorer:
    lines = [
        *("tree", "version=v4", "num_class=1", "num_tree_per_iteration=1", "label_index=0"),
        f"max_feature_idx={trees.n_inputs - 1}",
        "feature_names=" + " ".join(f"f{n}" for n in range(trees.n_inputs)),
        "feature_infos=" + " ".join(["none"] * trees.n_inputs),
    ]
    for number, (feature, threshold, left, right, value) in enumerate(_plain_trees(trees)):
        split = left >= 0
        place = np.where(split, split.cumsum() - 1, -(~split).cumsum())
        columns = {
            "split_feature": feature[split],
            "threshold": threshold[split],
            "left_child": place[left[split]],
            "right_child": place[right[split]],
            "leaf_value": value[~split],
        }
        lines += ["", f"Tree={number}", f"num_leaves={(~split).sum()}", "num_cat=0"]
        lines += [f"{name}={' '.join(map(repr, c.tolist()))}" for name, c in columns.items()]
    return lightgbm.Booster(model_str="\n".join([*lines, "", "", "end of trees", ""])).predict
