"""flowjury.baseline"""

from collections.abc import Iterable

from flowjury.api.detect import PathLike, load_settings, read_into
from flowjury.core.tally import Tally
from flowjury.detection.baseline import Baseline
from flowjury.detection.detector import Detector
from flowjury.flows.sources import Inputs
from flowjury.learning.baseline import fit_baseline
from flowjury.rules.rules import Rules


def baseline(
    inputs: Inputs,
    *,
    home: str | Iterable[str] = (),
    rules: Rules | PathLike | None = None,
    timezone: str = "UTC",
    tally: Tally | None = None,
) -> Baseline:
    """Learn each host's usual peers, ports and volumes. `save` writes the result to a file.

    Whatever is already a medium or high incident is left out, unless `rules` allow it.
    """
    detector = Detector(load_settings(home=home, rules=rules))
    return fit_baseline(read_into(detector, inputs, tally or Tally(), timezone))
