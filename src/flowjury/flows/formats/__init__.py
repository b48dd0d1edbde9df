"""The table of formats. A header or record is offered to each in turn."""

from flowjury.flows.formats.argus import ARGUS
from flowjury.flows.formats.aws_vpc import AWS_VPC
from flowjury.flows.formats.cicflowmeter import CICFLOWMETER
from flowjury.flows.formats.netflow import NETFLOW
from flowjury.flows.formats.nfdump import NFDUMP
from flowjury.flows.formats.own import OWN
from flowjury.flows.formats.suricata import SURICATA
from flowjury.flows.formats.zeek import ZEEK

FORMATS = {
    each.name: each for each in (ZEEK, OWN, SURICATA, ARGUS, NFDUMP, AWS_VPC, CICFLOWMETER, NETFLOW)
}
