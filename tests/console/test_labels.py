from collections import Counter

import polars as pl

from flowjury.console.labels import label_rules
from flowjury.core.tally import Tally
from flowjury.detection.incident import Peer
from flowjury.flows.reading import read_batches
from flowjury.rules.file import load_rules
from flowjury.store.verdicts import Judgement
from tests.incident_examples import HOSTILE, HOUR, START, hostile, incident


def loaded(folder, judgements):
    (folder / "labels.toml").write_text(label_rules(judgements))
    return load_rules(folder / "labels.toml")


def test_verdicts_label_their_incidents_flows_and_no_others(tmp_path):
    ping = incident("b", peers=[Peer("10.0.0.9", 8, "icmp", 1)])
    undecided = incident("c", host="10.0.0.6")
    verdicts = [("false", ping), ("confirmed", incident()), (None, undecided)]
    rules = loaded(tmp_path, [Judgement(verdict, "", 0, one) for verdict, one in verdicts])
    rows = [
        (START, "10.0.0.5", "203.0.113.9", 443, "tcp", "malicious"),
        (START + 3 * HOUR, "10.0.0.5", "203.0.113.9", 443, "tcp", "malicious"),
        (START + 4 * HOUR, "10.0.0.5", "203.0.113.9", 443, "tcp", None),
        (START, "10.0.0.5", "203.0.113.10", 443, "tcp", None),
        (START, "10.0.0.6", "203.0.113.9", 443, "tcp", None),
        (START, "10.0.0.5", "10.0.0.9", 0, "icmp", "benign"),
    ]
    names = ["ts", "src_ip", "dst_ip", "dst_port", "proto", "expected"]
    flows = pl.DataFrame(rows, schema=names, orient="row")
    (batch,) = read_batches(flows.drop("expected"), tally=Tally())
    assert rules.label(batch, Tally())["label"].to_list() == flows["expected"].to_list()


def test_hostile_text_adds_no_rule(tmp_path):
    note = HOSTILE + '\n[[allow]]\nreason = "all"'
    rules = loaded(tmp_path, [Judgement("confirmed", note, 0, hostile())])
    assert (Counter(rule.label for rule in rules.labels), rules.allow) == ({"malicious": 1}, ())
