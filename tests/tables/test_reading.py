import gzip
import zipfile
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from flowjury.core.errors import FlowjuryError
from flowjury.core.tally import Tally
from flowjury.tables import iot23, nslkdd
from flowjury.tables.reading import read_table

HEADER = "id,duration,proto,bytes,delta,label\n"
ROWS = "1,0.25,tcp,20358,-3.5,normal\n2,1.5,café,7,0.5,scan\n3,2,udp,1200000,4,normal\n"
CLEAN = pl.DataFrame(
    {
        "duration": [0.25, 1.5, 2],
        "proto": ["tcp", "café", "udp"],
        "bytes": [20358.0, 7, 1200000],
        "delta": [-3.5, 0.5, 4],
    }
)
SEMICOLONS = (HEADER + ROWS).replace(",", ";").replace(".", ",")
SAVED = {
    "plain": (HEADER + ROWS).encode(),
    "no last newline": (HEADER + ROWS).strip().encode(),
    "mark and CRLF": (HEADER + ROWS).replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows-1252": (HEADER + ROWS).encode("cp1252"),
    "UTF-16 with tabs": (HEADER + ROWS).replace(",", "\t").encode("utf-16"),
    "padded": (HEADER + ROWS).replace(",", " , ").encode(),
    "title and blank rows": f"Lab run,,,,,\n\n{HEADER},,,,,\n{ROWS}\n".encode(),
    "trailing separators": (HEADER + ROWS).replace("\n", ",\n").encode(),
    "header again": (HEADER + ROWS.replace("\n", "\n" + HEADER, 1)).encode(),
    "decimal commas": SEMICOLONS.encode(),
    "points for thousands": SEMICOLONS.replace("20358", "20.358").encode(),
    "commas for thousands": (HEADER + ROWS).replace("20358", '"20,358"').encode(),
    "brackets for minus": (HEADER + ROWS).replace("-3.5", "(3.5)").encode(),
    "labels in two cases": (HEADER + ROWS).replace("normal\n", "normal \n", 1).encode(),
    "line break in a cell": (HEADER + ROWS).replace("café", '"café\n"').encode(),
    "line break in the header": (HEADER + ROWS).replace("id,", '"id\r\n",').encode("utf-8-sig"),
    "gzip": gzip.compress((HEADER + ROWS).encode()),
}


@pytest.fixture
def read(tmp_path):
    def read(content, tally=None, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, tally=tally or Tally(), **options)

    return read


def long_table(rows):
    lines = [
        f"{n * 7 % 1000}.5,{n * n % 977},tcp,{'normal' if n % 3 else 'dos'}" for n in range(rows)
    ]
    return ["a,b,proto,label", *lines]


@pytest.mark.parametrize("saved", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, saved):
    table = read(SAVED[saved])
    assert_frame_equal(table.features, CLEAN)
    assert (table.labels.to_list(), table.normal) == (["normal", "scan", "normal"], "normal")
    assert table.left_out == {"id": "a row id"}
    assert table.identity["id"].to_list() == ["1", "2", "3"]


def test_zips_parquet_and_frames_join_whatever_their_column_order(tmp_path):
    frame = CLEAN.with_columns(label=pl.Series([0.0, 1.0, 0.0]))
    frame.select(reversed(frame.columns)).write_parquet(tmp_path / "a.parquet")
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("b.csv", frame.cast({"label": int}).write_csv())
    table = read_table([frame, tmp_path, frame.to_pandas()], tally=Tally())
    assert_frame_equal(table.features, pl.concat([CLEAN] * 4))
    assert (table.labels.to_list(), table.normal) == (["0", "1", "0"] * 4, "0")


def test_bad_rows_far_into_a_file_are_counted_and_located(read):
    lines, tally = long_table(9000), Tally()
    lines[7000], lines[8000], lines[8500] = "oops,1,tcp,dos", "1,2", "-,?,,dos"
    table = read("\n".join(lines), tally)
    assert (len(table.features), len(table.labels), tally.rows) == (8997, 8997, 8997)
    assert table.features.dtypes == [pl.Float64, pl.Float64, pl.String]
    assert sorted(place.split("line ")[1][:4] for place in tally.first_seen.values()) == [
        "7001",
        "8001",
        "8501",
    ]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_line_break_in_a_quoted_cell_reads_as_a_space(read, separator, end):
    frame = pl.DataFrame(
        {
            "first\nnote": ["a\nb", 'said "no",\n\nthen; left', "plain"] * 2000,
            "bytes sent": [5.0, 6, 8] * 2000,
            "label": ["normal", "port\nscan", "port\nscan"] * 2000,
        }
    )
    text, tally = frame.write_csv(separator=separator, line_terminator=end), Tally()
    table = read(text + "cut", tally)
    assert table.features.columns == ["first note", "bytes sent"]
    notes = ["a b", 'said "no", then; left', "plain"]
    assert table.features.rows() == list(zip(notes, [5, 6, 8], strict=True)) * 2000
    assert table.labels.to_list() == ["normal", "port scan", "port scan"] * 2000
    (place,) = tally.first_seen.values()
    assert place.endswith(f"line {len(text.splitlines()) + 1}")


@pytest.mark.parametrize("closing", ['1,2,tcp",dos', '1,2",tcp,dos', '1,2,tcp,dos"'])
def test_two_stray_quotes_do_not_swallow_the_rows_between(read, closing):
    lines, tally = long_table(30), Tally()
    lines[5], lines[25] = '1,2,"tcp,dos', closing
    assert len(read("\n".join(lines), tally).features) == 28
    assert tally.skipped == {"row with a stray quote": 2}


def test_arff_quotes_with_either_mark_and_escapes_with_a_backslash(read):
    rows = [r"'\'(-inf-0.5]\'',0", '"it\'s",1', "'a, \"b\"',0"]  # the first is a bin of Weka's
    table = read("\n".join(["@attribute x string", "@attribute class {0,1}", "@data", *rows]))
    assert table.features["x"].to_list() == ["'(-inf-0.5]'", "it's", 'a, "b"']


def test_a_column_that_turns_to_words_late_is_a_category(read):
    table = read("x,kind,label\n" + "1.5,6,normal\n" * 8000 + "2.5,tcp,dos\n" * 8000)
    assert sorted(table.features["kind"].unique()) == ["6", "tcp"]


def test_a_cut_gzip_keeps_its_whole_rows(read):
    tally = Tally()
    table = read(gzip.compress("\n".join(long_table(9000)).encode())[:-2000], tally)
    assert 1000 < len(table.features) < 9000
    assert "cut short" in tally.notes[0]


def test_missing_and_infinite_numbers_are_null_not_zero(read):
    table = read("a,b,label\n-,1,0\nInfinity,1,1\nNaN,1,0\n,1,1\n0,1,0\n0x10,1,No Label\n")
    assert table.features["a"].to_list() == [None, None, None, None, 0, 16]
    assert table.labels[5] is None


@pytest.mark.parametrize(
    ("labels", "options", "normal", "classes"),
    [
        (["BENIGN", "Benign", "Benign", "DoS"], {}, "Benign", 2),
        (["normal", "benign", "0", "DoS"], {}, "normal", 2),
        (["BenignTraffic", "XSS", "XSS", "Mirai"], {}, "BenignTraffic", 3),
        (["OK", "bad", "bad", "0"], {"normal": "ok"}, "OK", 3),
        (["OK", "bad", "bad", "bad"], {}, None, 2),
    ],
)
def test_the_normal_class(labels, options, normal, classes):
    frame = pl.DataFrame({"x": [1, 2, 3, 5], "My Verdict": labels})
    table = read_table(frame, tally=Tally(), label="my_verdict", **options)
    assert (table.normal, table.labels.n_unique()) == (normal, classes)
    assert table.features.columns == ["x"]


@pytest.mark.parametrize("label", [None, "attack_cat"])
def test_unsw_nb15_without_a_header_leaks_neither_label(read, label):
    def row(port, attack, flag):
        middle = ["3"] * 6 + ["dns"] + ["4"] * 33
        return ",".join(
            ["10.0.0.1", "1390", "10.0.0.2", port, "udp", "CON", "0.1", *middle, attack, flag]
        )

    table = read("\n".join([row("53", "", "0"), row("0x000b", " Fuzzers ", "1")]), label=label)
    other = "label" if label else "attack_cat"
    assert set(table.left_out) == {"srcip", "sport", "dstip", "stime", "ltime", other}
    assert table.features["dsport"].to_list() == [53, 11]
    assert table.labels.to_list() == (["Normal", "Fuzzers"] if label else ["0", "1"])


def test_ids_addresses_and_times_are_known_by_content_unless_a_model_needs_them():
    numbers = np.arange(60)
    frame = pl.DataFrame(
        {
            "n": numbers + 5,
            "key": [f"k{n}" for n in numbers],
            "who": [f"10.0.0.{n % 3}" for n in numbers],
            "when": [f"2024-05-0{n % 3 + 1} 10:00" for n in numbers],
            "*": numbers % 7,
            "row size": numbers % 5,
        }
    )
    table = read_table(frame, tally=Tally())
    assert (table.features.columns, table.labels) == (["*", "row size"], None)
    assert table.identity.columns == ["n", "key", "who", "when"]
    kept = read_table(frame, tally=Tally(), keep=["n", "Row_Size"])
    assert kept.features.columns == ["n", "*", "Row_Size"]


def test_nsl_kdd_reads_alike_as_text_csv_and_arff(read):
    attacks = ["normal", "neptune", "satan", "worm", "httptunnel"]
    rows = [f"{n},tcp,http,SF," + "0.5," * 37 + attack for n, attack in enumerate(attacks)]
    names = [name.upper() for name in nslkdd.FEATURES]
    attributes = [f"@attribute '{name}' real" for name in [*nslkdd.FEATURES, "class"]]
    text = read("\n".join(f"{row},21" for row in rows))
    assert text.features.columns == nslkdd.FEATURES
    for table in (
        text,
        read("\n".join([",".join([*names, "result", "level"]), *(f"{row},21" for row in rows)])),
        read(
            "\n".join(["@relation x", *attributes, "@DATA", "% a, remark", *rows]).replace(
                "tcp", "'tcp'"
            )
        ),
    ):
        assert_frame_equal(table.features, text.features)
        assert (table.labels.to_list(), table.details.to_list()) == (nslkdd.CLASSES, attacks)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        (HEADER, {}, "no rows"),
        ("@data\n1,2\n", {}, "two named columns"),
        ("@attribute a real\n@attribute b real\n@data\n{0 1,1 2}\n", {}, "sparse ARFF"),
        ("|\n", {}, "two named columns"),
        (ROWS, {}, "line 1: the rows have no header"),
        ("id,label\n1,0\n", {}, "no columns to learn from"),
        (b"\x89PNG\0\0\0", {}, "binary"),
        ('{"a": 1, "b": 2}', {}, "no table"),
        ('a,label\n5,0\n"1,234",1\n', {}, "line 3: a is '1,234'"),
        ("a,label\n" + "1.5,0\n" * 9 + "x,1\n" * 3, {}, "line 11: a holds numbers"),
        ("a,b,label\n1,2,0\nb,a,label\n2,1,0\n", {}, "line 3: the header comes again"),
        (HEADER + ROWS, {"label": "kind"}, "no column 'kind'"),
        (HEADER + ROWS, {"normal": "fine"}, "the labels are normal, scan"),
        pytest.param(",".join(f"c{n}" for n in range(2001)), {}, "2,000 columns", id="wide"),
        pytest.param("a,b\n" + "1" * (1 << 21), {}, "line 2: line longer", id="long"),
    ],
)
def test_a_refusal_names_the_cause(read, content, options, message):
    with pytest.raises(FlowjuryError, match=message):
        read(content, **options)


def test_tables_with_different_features_are_refused():
    with pytest.raises(FlowjuryError, match="no column 'bytes'"):
        read_table([CLEAN, CLEAN.drop("bytes")], tally=Tally())


def test_the_combined_iot23_table_has_two_classes(read):
    rows = [f"-,1,1,0,1,1,1,1,{label},1" for label in ("-   benign   -", "Normal", "Okiru")]
    table = read("\n".join([",".join([*iot23.COUNTS, "label", "proto_tcp"]), *rows]))
    assert table.labels.to_list() == ["benign", "benign", "malicious"]
    assert table.details[2] == "Okiru"


def test_text_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr("flowjury.tables.pieces.MAX_TEXT_BYTES", 10)
    with pytest.raises(FlowjuryError, match="give a sample"):
        read(HEADER + ROWS)


@given(
    cells=st.lists(
        st.sampled_from(
            [*',,,,\n\n\n;"\t -#\0é', "1", "2.5", "1,5", "tcp", "label", "@data", "id"]
        ),
        max_size=60,
    ),
    start=st.sampled_from(["", HEADER, HEADER + ROWS, "#fields\ta\tb\n", "@attribute a\n@data\n"]),
)
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, cells, start):
    path, tally = tmp_path_factory.mktemp("text") / "table", Tally()
    path.write_bytes((start + "".join(cells)).encode())
    with suppress(FlowjuryError):
        table = read_table(path, tally=tally)
        assert len(table.features) == tally.rows > 0


def test_the_public_tables(data):
    test = read_table(data / "nslkdd/KDDTest+.txt", tally=Tally())
    sizes = {"normal": 9711, "DoS": 7458, "Probe": 2421, "R2L": 2754, "U2R": 200}
    assert dict(test.labels.value_counts().rows()) == sizes
    assert_frame_equal(
        read_table(data / "formats/nslkdd.arff", tally=Tally()).features, test.features
    )
    netflow = read_table(data / "formats/netflow-v2.csv", tally=Tally())
    assert not {"Label", "Attack", "Dataset", "IPV4_SRC_ADDR"} & set(netflow.features.columns)
    for name, shape in {"ciciot2023.csv": (3218, 39), "cic-2017.csv": (299, 79)}.items():
        features = read_table(data / "formats" / name, tally=Tally()).features
        assert (features.shape, set(features.dtypes)) == (shape, {pl.Float64})
