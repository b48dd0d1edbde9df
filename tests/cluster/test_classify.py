import polars as pl
import pytest
from polars.testing import assert_frame_equal

import flowjury
from flowjury.core.tally import Tally


@pytest.fixture(scope="module")
def model(flows):
    return flowjury.train(flows.gather_every(5), method="pca-knn")


def check(inputs, model, scheduler):
    ours, theirs = Tally(), Tally()
    alone = flowjury.classify(inputs, model, tally=ours)
    shared = flowjury.classify(inputs, model, tally=theirs, scheduler=scheduler)
    assert_frame_equal(shared, alone, check_exact=True)
    assert theirs.lines() == ours.lines()
    assert 0 < shared["attack"].sum() < len(shared)
    return shared


def test_flows_come_back_in_input_order(model, log, flows, scheduler, small_pieces):
    assert len(check([log, flows.head(100), flows.tail(9)], model, scheduler)) == len(flows) + 109


def test_a_table(flows, scheduler, tmp_path):
    path = tmp_path / "table.csv"
    flows.gather_every(5).select(pl.col("^.*(bytes|packets)$"), "label").write_csv(path)
    check(path, flowjury.train(path, method="pca-knn"), scheduler)


def test_a_model_marks_flows_on_the_workers(same, model, log):
    assert same(log, model=model).incidents != flowjury.detect(log).incidents
