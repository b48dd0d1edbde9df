import shutil
from pathlib import Path

import polars as pl
import pytest

import flowjury
from flowjury.api.examples import load_examples
from flowjury.core.errors import FlowjuryError
from flowjury.core.tally import Tally
from flowjury.features.channels import CHANNEL_FEATURES

EXAMPLES = Path(__file__).parents[2] / "examples"
LOG, CLEAN = EXAMPLES / "conn.log.gz", EXAMPLES / "clean.log.gz"


@pytest.fixture(scope="module")
def flows():
    return flowjury.read_flows(LOG)


def test_each_input_is_a_capture_and_a_copy_or_an_empty_file_is_passed_over(tmp_path, flows):
    shutil.copy(LOG, tmp_path / "copy.gz")
    (tmp_path / "empty.log").touch()
    tally = Tally()
    inputs = [LOG, tmp_path / "copy.gz", tmp_path / "empty.log", CLEAN]
    examples = load_examples(inputs, tally=tally)
    assert examples.groups.rle().struct["len"].to_list()[0] == len(flows)
    assert (examples.unit, examples.groups.n_unique(), len(tally.notes)) == ("flow", 2, 2)


def test_channels_are_features_only():
    examples = load_examples(LOG, tally=Tally(), unit="channel", home="10.0.0.0/8")
    assert tuple(examples.frame.columns) == CHANNEL_FEATURES
    assert set(examples.labels) == {"benign", "malicious"}


def test_attack_types_can_be_the_classes(flows):
    examples = load_examples(LOG, tally=Tally(), label="detailed-label")
    attacks = flows.filter(pl.col("label") == "malicious")["label_detail"]
    assert set(examples.labels) == {"benign", *attacks}


def test_any_column_of_a_frame_of_flows_can_be_the_label(flows):
    frame = flows.drop("label").with_columns(verdict=pl.col("dst_port") % 2).to_pandas()
    examples = load_examples(frame, tally=Tally(), label="verdict")
    assert (examples.unit, set(examples.labels)) == ("flow", {"0", "1"})


def test_rules_label_flows_and_the_unlabelled_are_counted(tmp_path, flows):
    bare, tally = flows.drop("label", "label_detail"), Tally()
    with pytest.raises(FlowjuryError, match="no flow has a label"):
        load_examples(bare, tally=Tally())
    (tmp_path / "rules.toml").write_text('[[label]]\nlabel = "malicious"\nport = 23\n')
    examples = load_examples(bare, tally=tally, rules=tmp_path / "rules.toml")
    telnet = (flows["dst_port"] == 23).sum()
    assert examples.labels.to_list() == ["malicious"] * telnet
    assert f"Left out {len(flows) - telnet:,} flows with no label." in tally.notes
