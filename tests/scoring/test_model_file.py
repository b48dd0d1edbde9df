import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import safetensors.numpy

from flowjury.core.errors import InputError
from flowjury.scoring import model_file
from flowjury.scoring.model_file import load_model, model_bytes, parse_model, save_model, seal

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v1"
MODEL = FIXTURES / "every-part.fjm"


def test_a_version_1_model_with_every_kind_of_part_votes_as_it_did():
    model, rows = load_model(MODEL), pl.read_csv(FIXTURES / "every-part.csv")
    verdicts = model.judge(rows)
    assert verdicts.prediction.equals(rows["prediction"])
    for name, votes in verdicts.votes.items():
        np.testing.assert_allclose(votes, rows[name], atol=1e-6)
    assert {p.kind for juror in model.vote.jurors for p in juror.parts} == set(model_file.PARTS)


def test_saving_and_loading_changes_no_byte(tmp_path):
    save_model(load_model(MODEL), tmp_path / "copy.fjm")
    assert model_bytes(load_model(tmp_path / "copy.fjm")) == (tmp_path / "copy.fjm").read_bytes()


def test_a_model_cut_anywhere_is_refused():
    data = MODEL.read_bytes()
    for length in range(10, len(data), 97):
        with pytest.raises(InputError, match="cut short"):
            parse_model(data[:length], "m.fjm")


def test_a_flipped_bit_is_noticed():
    data = bytearray(MODEL.read_bytes())
    data[len(data) // 2] ^= 1
    with pytest.raises(InputError, match="damaged"):
        parse_model(bytes(data), "m.fjm")


def test_a_later_version_is_refused_as_such():
    arrays = safetensors.numpy.load_file(MODEL)
    del arrays["checksum"]
    arrays["manifest"] = np.frombuffer(b'{"version": 2}', np.uint8)
    with pytest.raises(InputError, match="format 2, from a later flowjury"):
        parse_model(seal(arrays), "m.fjm")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"ts,src_ip\n1,2\n", "not a flowjury model"), (None, "No such file")],
)
def test_what_is_no_model_is_one_line_and_status_2(cli, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "m.fjm").write_bytes(content)
    done = cli("inspect", tmp_path / "m.fjm")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr


def test_a_model_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.fjm").open("wb") as file:
        file.truncate(model_file.MAX_MODEL_BYTES + 1)
    with pytest.raises(InputError, match="at most 256 MB"):
        load_model(tmp_path / "big.fjm")


def test_scoring_imports_no_training_library():
    script = (
        "import sys, flowjury, polars as pl\n"
        "flowjury.load_model(sys.argv[1]).judge(pl.read_csv(sys.argv[2]))\n"
        "print([name for name in ('sklearn', 'lightgbm', 'pandas') if name in sys.modules])"
    )
    command = [sys.executable, "-c", script, MODEL, FIXTURES / "every-part.csv"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "[]\n"


def test_damaged_models_are_refused_or_stay_within_their_arrays(request):
    cache = request.config.cache.mkdir("bounds-checked-kernels")
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, Path(__file__).with_name("fuzz_model.py"), "3000", "0"]
    done = subprocess.run(command, env=checked, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert min(json.loads(done.stdout)[outcome] for outcome in ("accepted", "refused")) > 300
