import polars as pl

from flowjury.core.schema import FLOW
from flowjury.features.flows import flow_features, flow_inputs, mask_optional


def flows(**columns):
    given = pl.DataFrame(columns)
    absent = (pl.lit(None).alias(name) for name in FLOW if name not in columns)
    return given.with_columns(absent).cast(dict(FLOW))


def test_no_feature_reads_an_address_a_time_an_id_or_a_label():
    assert not {"ts", "uid", "src_ip", "dst_ip", "label", "label_detail"} & set(flow_inputs())


def test_a_port_is_seen_only_as_a_standard_kind_or_a_range():
    given = flows(proto=["tcp"] * 5 + ["icmp"], dst_port=[443, 6667, 1177, 60000, None, 0])
    kinds = flow_features(given)["dst_port_kind"].to_list()
    assert kinds == ["web", "registered", "registered", "dynamic", None, None]


def test_a_ratio_with_nothing_below_it_is_missing():
    given = flows(
        src_ip_bytes=[120], src_packets=[3], dst_ip_bytes=[0], dst_packets=[0], duration=[4]
    )
    names = ["src_packet_size", "dst_packet_size", "sent_share", "packet_gap"]
    assert flow_features(given, names).row(0) == (40, None, 1, 2)


def test_masking_hides_fields_in_their_sets_and_leaves_most_flows_whole():
    given = flows(service=["dns"] * 4000, src_bytes=[1] * 4000, dst_bytes=[2] * 4000)
    masked = mask_optional(given, seed=0)
    assert 0.2 < masked["service"].null_count() / 4000 < 0.3
    assert 0.07 < masked["src_bytes"].null_count() / 4000 < 0.13
    assert (masked["src_bytes"].is_null() == masked["dst_bytes"].is_null()).all()
    assert masked.schema == given.schema
