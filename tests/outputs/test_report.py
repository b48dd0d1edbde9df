import io

import pytest

from flowjury.outputs import report
from tests.browser import assert_inert, chromium, clean_page
from tests.incident_examples import COMMUNITY_ID, HOSTILE, crowd, hostile, incident


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def saved(folder, incidents, notes):
    with (folder / "report.html").open("wb") as stream:
        report.write_report(incidents, notes, stream)
    return (folder / "report.html").as_uri()


def test_the_report_works_offline_in_both_themes(browser, tmp_path):
    link = saved(
        tmp_path, [incident("b", host="10.0.0.1", severity="low"), incident()], ["Read 9."]
    )
    with clean_page(browser, offline=True) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(link)
        assert requests == [link]
        assert page.locator("#hosts .host").all_inner_texts() == ["10.0.0.5", "10.0.0.1"]
        assert page.inner_text("#notes") == "Read 9."

        worst, low = page.locator(".incident").all()
        assert "98.3%" in worst.inner_text() and "updates.example" in worst.inner_text()
        heights = [bar.bounding_box()["height"] for bar in worst.locator(".picture rect").all()]
        assert heights[1] / heights[0] == pytest.approx(90 / 5, rel=0.05)
        worst.get_by_text("Sample flows, filters").press("Enter")
        assert COMMUNITY_ID in worst.inner_text()
        assert "98.3%" not in low.inner_text()  # folded away

        ground = "getComputedStyle(document.body).backgroundColor"
        light = page.evaluate(ground)
        page.emulate_media(color_scheme="dark")
        assert page.evaluate(ground) != light


def test_hostile_text_stays_text(browser, tmp_path):
    # Without the content security policy, so that the escaping alone is tested.
    with clean_page(browser, bypass_csp=True, viewport={"width": 400, "height": 800}) as page:
        page.goto(saved(tmp_path, [hostile()], [HOSTILE, "bad name \udcff"]))
        assert_inert(page)
        assert "\u202e" not in page.content()


def test_a_crowded_report_says_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr(report, "MOST_INCIDENTS", 20)
    report.write_report(list(crowd(100, hosts=50)), [], stream := io.BytesIO())
    assert stream.getvalue().count(b'class="card incident') == 20
    assert b"leaves out 80 low" in stream.getvalue()


def test_an_empty_report_says_what_was_read():
    report.write_report([], ["Read 10 rows."], stream := io.BytesIO())
    assert b"No incidents." in stream.getvalue() and b"Read 10 rows." in stream.getvalue()
