import io

import pytest

from flowjury.outputs.incidents import write_incidents
from tests.incident_examples import crowd, incident


class Terminal(io.StringIO):
    def isatty(self):
        return True


def table(incidents, stream=None, **options):
    stream = stream or io.StringIO()
    write_incidents(incidents, "table", stream, **options)
    return stream.getvalue()


def test_the_worst_host_comes_first_and_lows_are_summed_up():
    incidents = [
        incident("a", host="10.0.0.1", severity="low"),
        incident("b", host="10.0.0.2", severity="medium", reasons=[]),
        incident("c", host="10.0.0.3"),
    ]
    assert table(incidents) == (
        "10.0.0.3  1 high\n"
        "  HIGH    10.0.0.3 called 203.0.113.9 on 443/tcp every 9 s.\n"
        "          beacon, 1,200 flows, 2026-03-02 09:30 to 12:30 UTC\n"
        "          - calls on schedule: 98.3% (usual: under 50%)\n"
        "\n"
        "10.0.0.2  1 medium\n"
        "  MEDIUM  10.0.0.2 called 203.0.113.9 on 443/tcp every 9 s.\n"
        "          beacon, 1,200 flows, 2026-03-02 09:30 to 12:30 UTC\n"
        "\n"
        "3 incidents on 3 hosts: 1 high, 1 medium, 1 low.\n"
        "Not shown: 1 low on 1 host (1 beacon). To list them, add --min-severity low.\n"
    )


def test_five_thousand_hosts_fit_a_few_screens_and_none_goes_uncounted():
    incidents = list(crowd(5000, hosts=5000))
    short = table(incidents)
    assert short.count("\n") < 100
    assert (short.count(" called "), short.count("HIGH")) == (12, 32)
    assert "5,000 incidents on 5,000 hosts: 107 high, 699 medium, 4,194 low." in short
    assert "Not shown in full: 95 high, 699 medium, 4,194 low" in short
    assert table(incidents, min_severity="low").count(" called ") == 5000


def test_an_empty_table_says_why():
    assert table([]) == "No incidents.\n"
    assert "1 low" in table([incident(severity="low")], min_severity="high")


def test_explain_adds_what_to_do_next():
    plain, explained = table([incident()]), table([incident()], explain=True)
    for text in ("forest 0.97", "T1071.001", incident().filter, incident().search, "[[allow]]"):
        assert text in explained
        assert text not in plain


@pytest.mark.parametrize("width", [30, 59, 60, 80])
def test_a_narrow_terminal_gets_the_same_words_unbroken(width, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setenv("NO_COLOR", "1")
    incidents = list(crowd(130, hosts=40))
    text = table(incidents, Terminal())
    assert max(map(len, text.splitlines())) <= width
    assert text.split() == table(incidents).split()


def test_only_a_terminal_gets_colour(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b[1;31mHIGH\x1b[0m    10.0.0.5" in table([incident()], Terminal())
    assert "\x1b" not in table([incident()])
