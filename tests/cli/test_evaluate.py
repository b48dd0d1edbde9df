import json
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest

import flowjury
from tests.browser import chromium, clean_page

EXAMPLES = Path(__file__).parents[2] / "examples"
LOG, TABLE = EXAMPLES / "conn.log.gz", EXAMPLES / "table.csv"
HOSTILE = "<img src=x onerror=window.ran=1>\x1b[2J"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, source in {"flow": LOG, "table": TABLE}.items():
        flowjury.train(source, folder / name, method="pca-knn")
    return folder


def test_text_and_json_tell_the_same_figures(cli, models):
    arguments = ("evaluate", LOG, "--model", models / "flow", "--training", LOG)
    text, found = cli(*arguments), json.loads(cli(*arguments, "--json").stdout)
    assert found == flowjury.evaluate(LOG, models / "flow", training=LOG).to_dict()
    assert text.returncode == 0
    assert f"Attacks caught (recall)   {found['binary']['recall']['value']:.2%}" in text.stdout
    assert f"as a training row: {found['rows']:,} (100.00%)" in text.stdout
    assert "Slowed 10 times" in text.stdout
    assert text.stderr.startswith(f"Read {found['rows']:,} rows")


def test_standard_input(command, models):
    arguments = ["evaluate", "-", "--model", models / "table", "--json"]
    done = subprocess.run([*command, *arguments], input=TABLE.read_bytes(), capture_output=True)
    assert json.loads(done.stdout) == flowjury.evaluate(TABLE, models / "table").to_dict()


def test_labels_stay_text_in_the_terminal_and_the_page(cli, models, tmp_path):
    table, report = tmp_path / "test.csv", tmp_path / "report.html"
    pl.read_csv(TABLE).with_columns(pl.col("label").replace("spam", HOSTILE)).write_csv(table)
    done = cli("evaluate", table, "--model", models / "table", "--report", report)
    assert "<img src=x" in done.stdout
    assert "\x1b" not in done.stdout
    with chromium() as browser, clean_page(browser) as page:
        page.goto(report.as_uri())
        assert "<img src=x onerror=window.ran=1>" in page.text_content("main")
        assert page.evaluate("window.ran") is None
        drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
        assert drawn == [True] * 3  # two curves and the confusion matrix


def test_many_classes_show_their_commonest_mistakes(cli, models, tmp_path):
    finer = pl.format("spam{}", pl.int_range(pl.len()) % 20)
    label = pl.when(pl.col("label") == "spam").then(finer).otherwise("label")
    pl.read_csv(TABLE).with_columns(label=label).write_csv(tmp_path / "test.csv")
    done = cli("evaluate", tmp_path / "test.csv", "--model", models / "table")
    assert "commonest mistakes" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "give a labelled INPUT"),
        ("t.csv", "give either --model"),
        ("t.csv --model table --cross-validate random", "give either --model"),
        ("t.csv --model table --seed 0", "--seed goes with --cross-validate"),
        ("t.csv --cross-validate random --training t.csv", "--training goes with --model"),
        ("t.csv --cross-validate random --folds 1", "--folds must be from 2"),
        ("t.csv --cross-validate random --method forest", "no method 'forest'"),
        ("t.csv --hosts t.csv", "--hosts takes no INPUT"),
        ("t.csv --model table --label lable", "no column 'lable'"),
        ("t.csv --model table --label duration", "duration"),
        ("t.csv --model table --report t.csv", "also an input"),
        ("t.csv --model table --report no/such.html", "cannot write here"),
        ("t.csv --model t.csv --report r.html", "t.csv"),
        ("t.csv --model flow --report r.html", "t.csv"),
        ("absent.csv --model table", "absent.csv"),
    ],
)
def test_bad_usage_is_one_line_and_writes_nothing(
    cli, models, tmp_path, monkeypatch, arguments, cause
):
    monkeypatch.chdir(shutil.copytree(models, tmp_path / "here"))
    shutil.copy(TABLE, "t.csv")
    done = cli("evaluate", *arguments.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr
    assert {path.name for path in Path().iterdir()} == {"flow", "table", "t.csv"}
    assert Path("t.csv").read_bytes() == TABLE.read_bytes()
