"""The table of formats. A header or record is offered to each in turn."""

from flowjury.flows.formats.own import OWN
from flowjury.flows.formats.zeek import ZEEK

FORMATS = {each.name: each for each in (ZEEK, OWN)}
