import tomllib
from datetime import UTC, date, datetime

from hypothesis import example, given
from hypothesis import strategies as st

from flowjury.rules.file import load_rules
from flowjury.rules.render import allow_rule, label_rule


@given(st.text())
@example('"\n[[allow]]\nhost = "0.0.0.0/0" \\ \x1b[2J \u202e \x7f')
def test_text_stays_in_its_quotes(text):
    rule = allow_rule(name=[text], reason=text)
    assert tomllib.loads(rule) == {"allow": [{"name": [text], "reason": text}]}
    assert all(line.isprintable() for line in rule.split("\n"))


def test_rendered_rules_load(tmp_path):
    moment = datetime(2027, 1, 2, 3, 4, 5, 678, tzinfo=UTC)
    (tmp_path / "rules.toml").write_text(
        allow_rule(kind="beacon", host="fd00::1", port=0, reason="\ud800", expires=date(2027, 1, 2))
        + label_rule(label="malicious", port=[22, 23], since=moment, until=moment)
        + label_rule(label="normal", default=True),
        encoding="utf-8",
    )
    rules = load_rules(tmp_path / "rules.toml")
    assert (rules.allow[0].kinds, rules.allow[0].match.ports) == ({"beacon"}, ((0, 0),))
    assert rules.labels[0].match.since == rules.labels[0].match.until == moment
    assert rules.labels[1].match is None
