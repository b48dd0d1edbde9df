"""The options by which `train` and `evaluate` read labelled input."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


@Parameter(name="*", group="For reading labelled input")
@dataclass(frozen=True, kw_only=True)
class Labelling:
    """Each field is a parameter of that name in `flowjury.train` and `flowjury.evaluate`.

    Parameters
    ----------
    label
        The column of classes. For flows, label_detail makes the attack types the classes.
    normal
        The class that is no attack, if it is not called normal, benign or 0.
    rules
        A rules file whose label rules say which flows are what.
    home
        A network of your own, for channels. Repeat for more.
    timezone
        The zone of times that carry none, such as Europe/Prague.
    """

    label: str | None = None
    normal: str | None = None
    rules: Path | None = None
    home: Annotated[list[str], Parameter(show_default=False)] = field(default_factory=list)
    timezone: str = "UTC"


AS_USUAL = Labelling()
