import gzip
import json

from flowjury.flows.names import read_names
from tests.flows.samples import flows

DNS = """#fields\tts\tquery\tanswers
1\tWWW.Example.org\tedge.example.net,192.0.2.1,2001:DB8:0::1
2\twww.example.org\t192.0.2.1
3\tads.example.org\t192.0.2.1,0.0.0.0
4\tnothing.example.org\t-
5\t<script>\t192.0.2.66
"""
NAMED = [("192.0.2.1", "www.example.org"), ("2001:db8::1", "www.example.org")]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_the_logs_of_the_same_hour_beside_a_conn_log(save, tally):
    save(gzip.compress(DNS.encode()), "dns.09:00:00-10:00:00.log.gz")
    save(DNS.replace("192.0.2.1", "192.0.2.7"), "dns.10:00:00-11:00:00.log")
    assert read_names(save("", "conn.09:00:00-10:00:00.log"), tally).rows() == NAMED
    assert (tally.rows, tally.formats) == (0, {})


def test_json_in_a_folder(save, tally, tmp_path):
    answer = {"ts": 2, "query": "a.example", "answers": ["b.example", "192.0.2.1"]}
    save(lines({"ts": 1, "uid": "C1"}, answer), "day/dns.log")
    hello = {"ts": 1, "id.resp_h": "192.0.2.2"}
    save(lines(hello, hello | {"server_name": "c.example"}), "day/ssl.log")
    assert read_names(tmp_path, tally).rows() == [
        ("192.0.2.1", "a.example"),
        ("192.0.2.2", "c.example"),
    ]


def test_names_are_never_required(save, tally, tmp_path):
    assert read_names(["-", flows(), tmp_path, tmp_path / "gone" / "conn.log"], tally).is_empty()
    save(gzip.compress(DNS.encode())[:-8], "dns.log"), save(b"a\0b", "ssl.log")
    assert read_names(save("", "conn.log"), tally).rows() == NAMED
    assert ["cut short" in tally.notes[0], "no Zeek ssl.log" in tally.notes[1]] == [True, True]
