"""Feeds damaged models to the parser, and uses those that it accepts.

    NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) python tests/scoring/fuzz_model.py COUNT SEED

Most are sealed again after the damage, so that they reach the checks behind the checksum.
"""

import json
import random
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import safetensors.numpy

from flowjury.cli.inspect import _lines
from flowjury.core.errors import FlowjuryError
from flowjury.scoring.model_file import load_model, model_bytes, parse_model, seal

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v1"
NUMBERS = [0, 1, -1, 2, 3, 31, 32, -32, 255, 2**31 - 1, -(2**31), 2**63, 0.5, 1e-320, 1e30, 1e308]
VALUES = [*NUMBERS, 10**400, float("nan"), None, True, "", "flow", "trees", "\ud800", [], [[]], {}]


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def damage_bytes(data, dice):
    at = dice.randrange(len(data) if dice.random() < 0.5 else 400)
    rest = dice.choice([data[at + 1 :], data[at:], data[at + 9 :], b""])
    return data[:at] + dice.choice([dice.randbytes(1), b"%d" % dice.randrange(99), b""]) + rest


def damage_manifest(arrays, dice):
    manifest = json.loads(arrays["manifest"].tobytes())
    node, key = dice.choice(list(places(manifest)))
    if dice.random() < 0.15:
        del node[key]
    else:
        node[key] = dice.choice(VALUES)
    return seal(arrays | {"manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8)})


def damage_array(arrays, dice):
    name = dice.choice(sorted(arrays))
    array = arrays[name].copy()
    with np.errstate(all="ignore"):
        if dice.random() < 0.7:
            value = dice.choice([*NUMBERS, np.nan, dice.choice(array.ravel())])
            array.flat[dice.randrange(array.size)] = np.float64(value).astype(array.dtype)
        else:
            kind = dice.choice([np.int32, np.int64, np.float32, np.float64, np.bool_])
            shapes = [array[1:], array[..., 1:], array[:0], array[None], array.T, array[::-1]]
            array = dice.choice([*shapes, array.repeat(2, axis=0), array.astype(kind)])
    return seal(arrays | {name: np.ascontiguousarray(array)})


def fuzz(count, seed):
    whole = load_model(FIXTURES / "every-part.fjm")
    frame = pl.read_csv(FIXTURES / "every-part.csv")
    rows = whole.encode(frame)
    seeds = []
    for juror in whole.vote.jurors:
        data = model_bytes(replace(whole, vote=replace(whole.vote, jurors=(juror,))))
        seeds.append((data, safetensors.numpy.load(data)))
        del seeds[-1][1]["checksum"]
    dice, outcomes = random.Random(seed), Counter()
    for _ in range(count):
        data, arrays = dice.choice(seeds)
        damage = dice.choices([damage_bytes, damage_manifest, damage_array], [2, 1, 2])[0]
        try:
            model = parse_model(damage(data if damage is damage_bytes else arrays, dice), "fuzz")
            if damage is damage_manifest:
                assert np.isfinite(model.judge(frame).score).all()
                assert list(_lines(model))
            else:
                assert model.vote.predict(rows).max() < len(model.classes)
            outcomes["accepted"] += 1
        except FlowjuryError:
            outcomes["refused"] += 1
    return outcomes


if __name__ == "__main__":
    print(json.dumps(fuzz(int(sys.argv[1]), int(sys.argv[2]))))
