import polars as pl

from flowjury.features.channels import CHANNEL_FEATURES, channel_examples
from tests.traffic import batch, every, flows


def test_features_know_neither_address_nor_time_nor_port_number():
    here = flows(every(60, 2), port=4444)
    there = flows(every(60, 2, start=86400), "10.7.7.7", "192.0.2.1", 31337)
    rows = channel_examples([batch(pl.concat([here, there]))]).select(CHANNEL_FEATURES).rows()
    assert len(rows) == 2 and rows[0] == rows[1]


def test_a_channel_takes_the_label_of_most_of_its_labelled_flows():
    labels = {1: ["benign", "benign", "malicious"], 2: [None, "benign", "malicious"], 3: [None] * 3}
    rows = pl.concat(flows([port, 10, 20], port=port, label=own) for port, own in labels.items())
    examples = channel_examples([batch(rows)])
    assert examples.select("port", "flows", "label").rows() == [
        (1, 3, "benign"),
        (2, 3, "malicious"),
        (3, 3, None),
    ]


def test_an_attack_wins_a_tie_whatever_the_normal_class_is_called():
    rows = batch(flows([1, 2], label=["Clean", "scan"]))
    assert channel_examples([rows], normal="clean")["label"].to_list() == ["scan"]
