"""train, inspect and classify, as one user would run them in turn."""

import json
import subprocess
from pathlib import Path

import polars as pl
import pytest

import flowjury
from flowjury.simulation.capture import write_capture

EXAMPLES = Path(__file__).parents[2] / "examples"
LOG, TABLE = EXAMPLES / "conn.log.gz", EXAMPLES / "table.csv"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    flowjury.train(LOG, folder / "flow.fjm")
    flowjury.train(LOG, folder / "channel.fjm", unit="channel", method="pca-knn")
    flowjury.train(TABLE, folder / "table.fjm", method="pca-knn")
    return folder


@pytest.fixture(scope="module")
def flows():
    return flowjury.read_flows(LOG)


def test_train_says_what_it_left_out_and_inspect_shows_the_model(cli, tmp_path):
    table = pl.read_csv(TABLE).with_row_index("id").rename({"label": "kind"})
    table.with_columns(label=(pl.col("kind") != "normal") * 1).write_csv(tmp_path / "t.csv")
    options = ["--label", "kind", "--method", "kpca-knn", "-k", 3, "--kernel", "rbf"]
    done = cli("train", tmp_path / "t.csv", *options, "-o", tmp_path / "m.fjm")
    assert (done.returncode, done.stdout) == (0, "")
    assert "Left out id" in done.stderr
    assert "Left out label" in done.stderr
    facts = json.loads(cli("inspect", tmp_path / "m.fjm", "--json").stdout)
    assert facts["features"] == table.columns[1:-1]
    assert (facts["choices"]["neighbours"], facts["choices"]["kernel"]) == (3, "rbf")
    assert "rows held out at random" in cli("inspect", tmp_path / "m.fjm").stdout


def test_classify_gives_one_row_a_flow_in_order(cli, models, flows, tmp_path):
    done = cli("classify", LOG, "--model", models / "flow.fjm", "-o", tmp_path / "v.parquet")
    verdicts = pl.read_parquet(tmp_path / "v.parquet")
    assert verdicts["uid"].equals(flows["uid"])
    assert verdicts.columns[-3:] == ["prediction", "attack", "score"]
    assert (verdicts["prediction"] == flows["label"]).mean() > 0.95
    assert f"{verdicts['attack'].sum():,} of {len(flows):,}" in done.stderr
    assert flowjury.classify(flows.to_pandas(), models / "flow.fjm").equals(verdicts)


def test_a_flow_model_serves_a_source_without_service_history_or_payload(models, flows):
    poorer = flows.drop("service", "history", "src_bytes", "dst_bytes")
    verdicts = flowjury.classify(poorer, models / "flow.fjm")
    assert (verdicts["prediction"] == flows["label"]).mean() > 0.95


def test_explain_gives_votes_that_add_up_to_the_score_and_reasons(models, flows):
    model = flowjury.load_model(models / "flow.fjm")
    verdicts = flowjury.classify(flows, model, explain=True)
    total = verdicts.select("^vote_.*$").to_numpy() @ model.vote.weights
    assert total == pytest.approx(verdicts["score"].to_numpy(), abs=1e-5)
    assert verdicts.filter("attack")["reasons"].str.contains(r"\w+=\S+ \(\+\d").all()


def test_a_channel_model_gives_one_row_a_channel(models, flows):
    verdicts = flowjury.classify(LOG, models / "channel.fjm")
    assert not verdicts.select("host", "peer", "port", "proto", "direction").is_duplicated().any()
    assert "203.0.113.66" in verdicts["peer"]
    assert len(verdicts) < len(flows)


def test_a_table_can_come_through_a_pipe(command, models, tmp_path):
    arguments = ["classify", "-", "--model", models / "table.fjm", "-o", tmp_path / "v.csv"]
    subprocess.run([*command, *arguments], input=TABLE.read_bytes(), check=True)
    expected = flowjury.classify(TABLE, models / "table.fjm")
    assert pl.read_csv(tmp_path / "v.csv")["prediction"].equals(expected["prediction"])


@pytest.mark.parametrize("kind", ["capture", "log"])
def test_a_table_model_names_the_features_that_traffic_lacks(cli, flows, tmp_path, kind):
    table = pl.read_csv(TABLE).rename({"src_packets": "serror_rate"})
    flowjury.train(table, tmp_path / "kdd.fjm", method="pca-knn")
    write_capture(flows.head(20), tmp_path / "c.pcap", snaplen=96)
    source = tmp_path / "c.pcap" if kind == "capture" else LOG
    done = cli("classify", source, "--model", tmp_path / "kdd.fjm", "-o", tmp_path / "v.csv")
    assert done.returncode == 2
    assert "lacks" in done.stderr
    assert "serror_rate" in done.stderr
    assert not (tmp_path / "v.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", TABLE, "--label", "lable", "-o", "m.fjm"], "label"),
        (["train", LOG, "--label", "lable", "-o", "m.fjm"], "lable"),
        (["train", EXAMPLES / "clean.log.gz", "-o", "m.fjm"], "needs two classes"),
        (["train", TABLE, "--unit", "channel", "-o", "m.fjm"], "give --unit table"),
        (["train", TABLE, "--tune", "-o", "m.fjm"], "not of jury"),
        (["train", TABLE, "-o", "nowhere/m.fjm"], "cannot write here"),
        (["train", "absent.csv", "-o", "m.fjm"], "No such file"),
        (["classify", TABLE, "--model", "flow.fjm", "-o", "v.csv"], "judges flows"),
        (["classify", LOG, "--model", "flow.fjm", "-o", "v.xlsx"], ".csv"),
        (["classify", LOG, "--model", "flow.fjm", "-o", "flow.fjm"], "also an input"),
    ],
)
def test_a_fault_is_one_line_and_leaves_no_file(cli, models, monkeypatch, arguments, cause):
    monkeypatch.chdir(models)
    before = set(models.iterdir())
    done = cli(*arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr
    assert set(models.iterdir()) == before
