import pickle
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

from flowjury.core.addresses import parse_addresses
from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.rules import document, file
from flowjury.rules.file import load_rules
from flowjury.rules.rules import Rules

V1 = Path(__file__).parents[1] / "fixtures" / "v1" / "rules.toml"
KINDS = {"beacon": ["min_flows", "steadiness", "failed_share"], "flood": []}
NOON = datetime(2027, 1, 2, 12, tzinfo=UTC)


def halves(side, addresses):
    hi, lo, _ = parse_addresses(pl.Series(addresses, dtype=pl.String))
    return {f"{side}_hi": hi, f"{side}_lo": lo}


def evidence(host="10.0.0.9", peer="198.51.100.7", port=443, proto="tcp", name=None, last=NOON):
    row = {"port": [port], "proto": [proto], "name": [name], "last": [last]}
    return pl.DataFrame(
        halves("host", [host]) | halves("peer", [peer]) | row,
        schema_overrides={"port": pl.UInt16, "name": pl.String},
    )


@pytest.fixture
def load(tmp_path):
    def run(text):
        (tmp_path / "rules.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_rules(tmp_path / "rules.toml", KINDS)

    return run


def test_version_1_opens():
    rules = load_rules(V1, KINDS)
    assert [rule.line for rule in (*rules.allow, *rules.bad, *rules.labels)] == [
        3,
        12,
        16,
        20,
        23,
        27,
    ]
    assert rules.thresholds == {"beacon": {"min_flows": 30}}
    assert rules.files == (V1, V1.with_name("rules-list.txt"))


@pytest.mark.parametrize(
    ("change", "hidden"),
    [
        ({}, True),
        ({"host": "fd00::1"}, True),
        ({"host": "10.0.1.0"}, False),
        ({"peer": "198.51.100.8"}, False),
        ({"port": 8099}, True),
        ({"port": 8100}, False),
        ({"port": None}, False),
        ({"proto": "udp"}, False),
        ({"last": datetime(2027, 3, 31, 23, 59, 59, tzinfo=UTC)}, True),
        ({"last": datetime(2027, 4, 1, tzinfo=UTC)}, False),
    ],
)
def test_every_condition_must_hold(change, hidden):
    rule = load_rules(V1).allow[0]
    assert rule.matches(evidence(**change), "beacon").tolist() == [hidden]
    assert rule.matches(evidence(**change), "flood").tolist() == [False]


@pytest.mark.parametrize(
    ("name", "hidden"),
    [
        ("a.b.Example.ORG.", True),
        ("example.net", True),
        ("example.org", False),
        ("badexample.org", False),
        ("www.example.org.evil.test", False),
        ("www.example.net", False),
        (None, False),
    ],
)
def test_names(name, hidden):
    assert load_rules(V1).allow[1].matches(evidence(name=name), "flood").tolist() == [hidden]


def test_a_missing_peer_matches_no_peer(load):
    rule = load('[[allow]]\npeer = ["::/0", "0.0.0.0/0"]\nreason = "x"').allow[0]
    blank = evidence().with_columns(
        pl.lit(None, pl.UInt64).alias(c) for c in ("peer_hi", "peer_lo")
    )
    assert rule.matches(pl.concat([evidence(), blank]), "flood").tolist() == [True, False]
    assert rule.matches(evidence().clear(), "flood").tolist() == []


def test_the_first_bad_rule_gives_the_reason():
    hi, lo = halves("a", ["203.0.113.66", "192.0.2.200", "192.0.2.2", "2001:db8:bad::1"]).values()
    earlier = "Seen in an earlier intrusion"
    rules = pickle.loads(pickle.dumps(load_rules(V1)))  # as Dask hands them to its workers
    expected = [earlier, "listed in rules-list.txt", None, earlier]
    assert rules.bad_reasons(hi, lo).to_list() == expected
    assert Rules().bad_reasons(hi, lo).to_list() == [None] * 4


def test_labels_come_from_a_rule_then_the_log_then_the_default():
    host, peer, other = "10.0.0.5", "203.0.113.66", "10.0.0.6"
    batch = pl.DataFrame(
        halves("src", [host, peer, host, other, other])
        | halves("dst", [peer, host, peer, peer, peer])
        | {"ts": [NOON, NOON, NOON.replace(hour=7), NOON, NOON], "dst_port": 80, "proto": "tcp"}
        | {"label": ["benign", None, None, "worm", None]}
    )
    tally = Tally()
    labelled = load_rules(V1).label(batch, tally)
    assert labelled["label"].to_list() == ["malicious", "malicious", "normal", "worm", "normal"]
    assert labelled["label_detail"].to_list() == ["beacon", "beacon", None, None, None]
    assert "replaced" in tally.notes[0]
    assert Rules().label(batch, tally).equals(batch)


ALLOW = '[[allow]]\nreason = "x"\n'


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("\n[[alow]]", 2, "did you mean 'allow'"),
        ("[allow]\nport = 1", 1, "double brackets"),
        (ALLOW, 1, "hide everything"),
        (ALLOW + 'hots = "10.0.0.1"', 3, "did you mean 'host'"),
        (ALLOW + 'kind = "becon"', 3, "did you mean 'beacon'"),
        (ALLOW + 'proto = "tpc"', 3, "did you mean 'tcp'"),
        (ALLOW + "host = 10.0.0.1\n", 3, "quotes"),
        (ALLOW + 'host = "10.0.0.256"', 3, "not an address"),
        (ALLOW + 'host = "10.0.0.5/8"', 3, "bits set"),
        (ALLOW + 'host = "10.0.0.0/33"', 3, "prefix longer"),
        (ALLOW + "port =\xa01", 3, "no-break space"),
        (ALLOW + 'host = "10.0.0.1', 3, "Unterminated string"),
        ('[[bad]]\nfile = "C:\\lists"', 2, "single quotes"),
        (ALLOW + "host = []", 3, "empty"),
        (ALLOW + 'name = "*"', 3, "example.org"),
        (ALLOW + "port = 65536", 3, "not a port"),
        (ALLOW + "port = true", 3, "not a port"),
        (ALLOW + 'port = "90-80"', 3, "not a port"),
        (ALLOW + 'port = 1\nexpires = "01/02/2027"', 4, "2027-03-31"),
        (ALLOW + "port = 1\nexpires = 12:00:00", 4, "2027-03-31"),
        (ALLOW + "port = 1\n[[allow]]\nport = 2", 4, "needs reason"),
        ('[[allow]]\nreason = """\n[[allow]]\n"""  # [\nport = [\n1, # ]\n]\nx = 1', 8, "'x'"),
        ('[[bad]]\nreason = "x"', 1, "needs address"),
        ('[[bad]]\nfile = "absent.txt"', 2, "no list file"),
        ('[[bad]]\nfile = "a\\u0000"', 2, "no list file"),
        ('[[label]]\nlabel = "a"', 1, "default = true"),
        ('[[label]]\nlabel = "a"\nport = 1\ndefault = true', 1, "either"),
        ('[[label]]\nlabel = "a"\ndefault = true\n' * 2, 4, "line 1 already"),
        ('[[label]]\nlabel = "Unknown"\nport = 1', 2, "no label"),
        ('[[label]]\nlabel = "a"\nsince = 2027-01-02\nuntil = 2027-01-01', 4, "before since"),
        ("\n[thresholds.becon]", 2, "did you mean 'beacon'"),
        ("[thresholds.beacon]\nmin_flow = 3", 2, "did you mean 'min_flows'"),
        ("[thresholds]\n\nbeacon.min_flows = nan", 3, "a number"),
        ("[thresholds.beacon]\nsteadiness = 85", 2, "from 0 to 1"),
        ("[thresholds.beacon]\nsteadiness = 1\nfailed_share = 40", 3, "from 0 to 1"),
        ("[thresholds]\nbeacon = 3", 2, "a table"),
        ("version = 2\n[[new]]", 1, "version 1"),
        ("a." * 100_000 + "a = 1", 1, "dots"),
        ("a = " + "[" * 100_000, None, "nested"),
        (ALLOW.encode("utf-16"), None, "UTF-8"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_rule_is_refused_by_line(load, text, line, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        load(text)
    assert refusal.value.line == line


def test_a_file_saved_on_windows(load):
    rules = load(b'\xef\xbb\xbf# Ours\r\n[[allow]]\r\nproto = ["TCP", 17]\r\nreason = "x"\r\n')
    assert (rules.allow[0].line, rules.allow[0].match.protos) == (2, ("tcp", "udp"))


def test_limits(load, monkeypatch):
    monkeypatch.setattr(file, "MAX_RULES", 2)
    with pytest.raises(InputError, match="line 7: over 2 allow rules"):
        load((ALLOW + "port = 1\n") * 3)
    with pytest.raises(InputError, match="limit of 4 MB"):
        load("#" * (document.MAX_RULES_BYTES + 1))
