"""The behaviours that need no labels, one file each. To add one, write it and list it here."""

from flowjury.detection.behaviour import Behaviour
from flowjury.detection.behaviours.beacon import Beacon
from flowjury.detection.behaviours.brute_force import BruteForce
from flowjury.detection.behaviours.bulk_upload import BulkUpload
from flowjury.detection.behaviours.dns_volume import DnsVolume
from flowjury.detection.behaviours.flood import Flood
from flowjury.detection.behaviours.horizontal_scan import HorizontalScan
from flowjury.detection.behaviours.icmp_scan import IcmpScan
from flowjury.detection.behaviours.inbound_flood import InboundFlood
from flowjury.detection.behaviours.inbound_probes import InboundProbes
from flowjury.detection.behaviours.interactive_channel import InteractiveChannel
from flowjury.detection.behaviours.lateral_spread import LateralSpread
from flowjury.detection.behaviours.packet_flood import PacketFlood
from flowjury.detection.behaviours.peer_rotation import PeerRotation
from flowjury.detection.behaviours.persistent_retry import PersistentRetry
from flowjury.detection.behaviours.repeated_contact import RepeatedContact
from flowjury.detection.behaviours.slow_scan import SlowScan
from flowjury.detection.behaviours.spam import Spam
from flowjury.detection.behaviours.vertical_scan import VerticalScan

BEHAVIOURS: tuple[type[Behaviour], ...] = (
    HorizontalScan,
    VerticalScan,
    IcmpScan,
    SlowScan,
    Flood,
    PacketFlood,
    InboundFlood,
    InboundProbes,
    Beacon,
    RepeatedContact,
    PersistentRetry,
    PeerRotation,
    BruteForce,
    Spam,
    BulkUpload,
    InteractiveChannel,
    DnsVolume,
    LateralSpread,
)
