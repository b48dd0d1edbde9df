import json

import polars as pl
import pytest
from scipy.stats import chi2

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.detection.behaviours.persistent_retry import PersistentRetry
from flowjury.evaluation import hosts
from flowjury.evaluation.hosts_truth import read_captures
from flowjury.flows.writers import write_frames
from tests.traffic import HOST, IGNORED, PEER, browsing, every, flows

HEADER = "capture,home,host,verdict,peers\n"


@pytest.fixture
def folder(tmp_path):
    retries = flows(every(20, 4, 1000), port=4321, ending=IGNORED, label="malicious")
    quiet = flows([5, 500], label="malicious")
    captures = {"loud": [retries], "quiet": [quiet], "clean": [], "noisy": [retries]}
    for seed, (name, extra) in enumerate(captures.items()):
        write_frames([pl.concat([browsing(hours=12, seed=seed), *extra])], tmp_path / f"{name}.csv")
    rows = [f"loud.csv,,{HOST},infected,labels", f"quiet.csv,,{HOST},Infected,{PEER}"]
    rows += [f"clean.csv,10.0.0.0/8,{HOST},clean,", f"noisy.csv,,{HOST},clean,"]
    (tmp_path / "hosts.csv").write_text(HEADER + "\n".join(rows))
    return tmp_path


def test_hits_misses_and_false_incidents_are_counted_without_the_judged_capture(
    cli, folder, monkeypatch
):
    taught, fit_jury = [], hosts.fit_jury

    def recording(lessons):
        taught.append({lesson["capture"][0] for lesson in lessons})
        return fit_jury(lessons)

    monkeypatch.setattr(hosts, "fit_jury", recording)
    monkeypatch.setattr(hosts, "BEHAVIOURS", (PersistentRetry,))
    monkeypatch.setattr(hosts, "PAPERS", {"paper A": "pca-knn"})
    whole, *parts = json.loads(cli("evaluate", "--hosts", folder / "hosts.csv", "--json").stdout)[
        "summaries"
    ]
    assert (whole["found"], whole["named"], whole["infected"], whole["false_incidents"]) == (
        1,
        1,
        2,
        1,
    )
    assert whole["false_per_host_day"]["value"] == pytest.approx(1, rel=0.02)
    assert 140 <= whole["captures"][0]["seconds_to_detect"] <= 200  # the eighth failure is at 140 s
    names = [outcome["capture"] for outcome in whole["captures"]]
    assert taught == [set(names) - {name} for name in names]
    assert {"behaviours alone", "channel jury alone", "paper A"} < {p["evidence"] for p in parts}


def test_one_capture_is_scored_without_models(cli, folder):
    (folder / "hosts.csv").write_text(f"{HEADER}loud.csv,,{HOST},infected,any\n")
    text = cli("evaluate", "--hosts", folder / "hosts.csv").stdout
    assert "1 of 1" in text and "development set" in text and "No model could be fitted" in text


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (f"loud.csv,,{HOST},maybe,", "infected or clean"),
        ("loud.csv,,10.0.0,clean,", "10.0.0"),
        (f"gone.csv,,{HOST},clean,", "gone.csv"),
        (f"clean.csv,,{HOST},infected,labels", "no flow from"),
        (f"quiet.csv,,{HOST},clean,", "listed twice"),
    ],
)
def test_a_bad_row_is_refused_by_line(folder, row, cause):
    (folder / "hosts.csv").write_text(f"{HEADER}quiet.csv,,{HOST},infected,any\n{row}\n")
    with pytest.raises(InputError, match=f"hosts.csv, line 3: .*{cause}"):
        read_captures(folder / "hosts.csv", Tally())


def test_the_rate_interval_is_the_chi_squared_one():
    rate = hosts.poisson_rate(3, 2.0)
    assert (rate.low, rate.high) == pytest.approx((chi2.ppf(0.025, 6) / 4, chi2.ppf(0.975, 8) / 4))
