"""flowjury evaluate --hosts"""

import os

from flowjury.api.calls import accounting
from flowjury.core.tally import Tally
from flowjury.evaluation.hosts import HostScores, score_hosts
from flowjury.evaluation.hosts_truth import read_captures


def evaluate_hosts(path: str | os.PathLike[str], *, tally: Tally | None = None) -> HostScores:
    """Score the detector on the captures that a hosts file lists. See docs/accuracy.md."""
    with accounting(tally) as account:
        return score_hosts(read_captures(path, account))
