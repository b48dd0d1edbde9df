import base64
from xml.etree import ElementTree

import polars as pl
import pytest

from flowjury.outputs.charts import Line, bar_chart, chart_address, heat_map, line_chart, save_chart
from flowjury.outputs.study import Section, study_page

AWKWARD = ["<script>", r"$\bad$", "_hidden", "\x1b[0m", "日本"]
CHARTS = {
    "lines": lambda: line_chart(
        {"panel": [Line(name, [1, 2], [3, 4], [2, 3], [4, 5]) for name in AWKWARD]}, "x", "y"
    ),
    "bars": lambda: bar_chart(AWKWARD, {"a": [1, 2, 3, 4, None], "b": range(5)}, "rows"),
    "heat map": lambda: heat_map([[1, 0]] * 4 + [[0, 0]], AWKWARD, ["a", "b"], "true", "said"),
}


@pytest.mark.parametrize("kind", CHARTS)
def test_names_stay_text_and_the_same_chart_gives_the_same_bytes(kind, tmp_path):
    drawing = base64.b64decode(chart_address(CHARTS[kind]()).split(",")[1])
    texts = set(ElementTree.fromstring(drawing).itertext())
    assert {"<script>", r"$\bad$", "_hidden", r"\x1b[0m", "日本"} <= texts
    save_chart(CHARTS[kind](), tmp_path / "chart.svg")
    assert (tmp_path / "chart.svg").read_bytes() == drawing


def test_a_study_page_formats_and_escapes_its_cells():
    table = pl.DataFrame({"<b>": ["fails", "<i>"], "n": [12345, None], "share": [0.126, 1.0]})
    page = study_page("<t>", "", {"caught": "9%"}, [Section("Scores", ["<u>"], tables={"": table})])
    for shown in ('"bad">fails', '"number">12,345', '"number">0.13', "&lt;i&gt;", "&lt;u&gt;"):
        assert shown in page
    assert "<t>" not in page
