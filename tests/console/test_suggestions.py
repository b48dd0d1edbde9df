from collections import Counter
from pathlib import Path

import polars as pl

import flowjury
from flowjury.console.suggestions import label_rules, offered_allow_rule
from flowjury.core.tally import Tally
from flowjury.detection.incident import Peer
from flowjury.flows.reading import read_batches
from flowjury.rules.file import load_rules
from flowjury.rules.render import allow_rule
from flowjury.store.verdicts import Judgement
from tests.incident_examples import HOSTILE, HOUR, START, hostile, incident


def loaded(folder, judgements):
    (folder / "labels.toml").write_text(label_rules(judgements))
    return load_rules(folder / "labels.toml")


def test_verdicts_label_their_incidents_flows_and_no_others(tmp_path):
    ping = incident("b", peers=[Peer("10.0.0.9", 8, "icmp", 1)], mute="")
    scan = incident("d", host="10.0.0.7", mute=allow_rule(host="10.0.0.7", port=443, reason="r"))
    updater = incident("e", host="10.0.0.7")
    undecided = incident("c", host="10.0.0.6")
    verdicts = [("false", ping), ("confirmed", incident()), (None, undecided)]
    verdicts += [("confirmed", scan), ("false", updater)]
    rules = loaded(tmp_path, [Judgement(verdict, "", 0, one) for verdict, one in verdicts])
    rows = [
        (START, "10.0.0.5", "203.0.113.9", 443, "tcp", "malicious"),
        (START + 3 * HOUR, "10.0.0.5", "203.0.113.9", 443, "tcp", "malicious"),
        (START + 4 * HOUR, "10.0.0.5", "203.0.113.9", 443, "tcp", None),
        (START, "10.0.0.5", "203.0.113.10", 443, "tcp", None),
        (START, "10.0.0.6", "203.0.113.9", 443, "tcp", None),
        (START, "10.0.0.5", "10.0.0.9", 0, "icmp", "benign"),
        (START, "10.0.0.7", "198.51.100.1", 443, "tcp", "malicious"),
        (START, "10.0.0.7", "203.0.113.9", 443, "tcp", "benign"),
        (START, "10.0.0.7", "198.51.100.1", 80, "tcp", None),
    ]
    names = ["ts", "src_ip", "dst_ip", "dst_port", "proto", "expected"]
    flows = pl.DataFrame(rows, schema=names, orient="row")
    (batch,) = read_batches(flows.drop("expected"), tally=Tally())
    assert rules.label(batch, Tally())["label"].to_list() == flows["expected"].to_list()


def test_hostile_text_adds_no_rule(tmp_path):
    note = HOSTILE + '\n[[allow]]\nreason = "all"'
    rules = loaded(tmp_path, [Judgement("confirmed", note, 0, hostile())])
    assert (Counter(rule.label for rule in rules.labels), rules.allow) == ({"malicious": 1}, ())


def test_a_hostile_note_is_only_the_allow_rules_reason(tmp_path):
    (tmp_path / "rules.toml").write_text(offered_allow_rule(incident(), 'Ours" # \\\nport = 1'))
    (rule,) = load_rules(tmp_path / "rules.toml").allow
    assert rule.reason == 'Ours" # \\'


def test_the_detectors_worst_incident_can_be_labelled_and_muted(tmp_path):
    log = Path(__file__).parents[2] / "examples" / "conn.log.gz"
    worst = flowjury.detect(log).incidents[0]
    flows = pl.concat(read_batches(log, tally=Tally()))
    rules = loaded(tmp_path, [Judgement("confirmed", "", 0, worst)])
    given = rules.label(flows.drop("label"), Tally())["label"]
    assert flows["label"].filter(given.is_not_null()).to_list() == ["malicious"] * worst.flows

    (tmp_path / "allow.toml").write_text(offered_allow_rule(worst, "Expected."))
    assert worst.id not in [one.id for one in flowjury.detect(log, rules=tmp_path / "allow.toml")]
