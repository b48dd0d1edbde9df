import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from flowjury.cluster.connection import open_cluster
from flowjury.core.tally import Tally
from flowjury.studies.kpca_knn.data import load_data
from flowjury.studies.kpca_knn.protocol import run_protocol


def test_a_study_gives_the_same_results_on_workers(scheduler):
    random, attack = np.random.default_rng(0), np.arange(400) >= 345
    table = pl.DataFrame(random.normal(size=(400, 3)) + attack[:, None])
    data = load_data(table.with_columns(label=np.where(attack, "scan", "normal")), Tally())
    with open_cluster(None, scheduler) as cluster:
        shared = run_protocol(data, 1, 0, cluster.map)
    assert_frame_equal(shared, run_protocol(data, 1, 0), check_exact=True)
