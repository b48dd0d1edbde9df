import time
import tomllib
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from flowjury.store.feeds import Feed, record_feed
from flowjury.store.incidents import add_incidents, sync_incidents
from flowjury.store.verdicts import read_judgements
from tests.browser import assert_inert, chromium, clean_page
from tests.incident_examples import HOSTILE, crowd, hostile, incident, read_incidents

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, link):
    with clean_page(browser, permissions=["clipboard-read", "clipboard-write"]) as page:
        page.goto(link)
        yield page


def go(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_triage_by_keyboard_alone(page, store):
    for key in "jjk":
        page.keyboard.press(key)
    go(page, "Enter")
    expect(page.locator("h1")).to_have_text(incident().summary)
    page.keyboard.type("tOur updater, confirmed")  # its letters are keys too
    page.keyboard.press("Escape")
    go(page, "f")
    rule = incident().mute.replace("say why", "Our updater, confirmed")
    expect(page.locator("#allow pre")).to_have_text(rule)
    page.locator("#allow button").press("Enter")
    expect(page.locator("#allow button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == rule

    go(page, "n")
    go(page, "c")
    verdicts = [(one.incident.id, one.verdict, one.note) for one in read_judgements(store)]
    assert verdicts == [("a", "false", "Our updater, confirmed"), ("b", "confirmed", "")]
    go(page, "1")
    expect(page.locator("[data-row]")).to_have_text(["It flooded."])

    with page.expect_download() as download:
        page.get_by_text("Export verdicts").press("Enter")
    rules = tomllib.loads(download.value.path().read_text())["label"]
    assert [(rule["host"], rule["label"]) for rule in rules] == [
        ("fd00::7", "malicious"),
        ("10.0.0.5", "benign"),
    ]


def test_search_filters_pages_and_hosts(page, store):
    add_incidents(store, crowd(120, hosts=3))
    page.keyboard.type("/flooded")
    go(page, "Enter")
    expect(page.locator("[data-row]")).to_have_text(["It flooded."])
    page.get_by_role("link", name="fd00::7").click()
    expect(page.locator("h1")).to_have_text("fd00::7")
    expect(page.locator("[data-row]")).to_have_count(1)
    page.wait_for_load_state()
    go(page, "2")
    expect(page.locator("[data-row]")).to_have_count(5)

    go(page, "1")
    page.get_by_label("Search").fill("called")
    go(page, "Enter")
    go(page, "]")
    expect(page.locator(".pager")).to_contain_text("121 incidents, page 2 of 3")
    page.get_by_label("Severity").select_option("high")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("[data-row]")).to_have_count(4)


def test_pages_follow_the_store_without_losing_focus_or_a_draft(page, store):
    page.keyboard.press("j")
    worse = incident("c", score=1, summary="Something worse.")
    sync_incidents(store, [*read_incidents(store), worse])
    expect(page.locator("[data-row]").first).to_have_text("Something worse.")
    expect(page.locator("[data-row]:focus")).to_have_text(incident().summary)

    go(page, "Enter")
    page.keyboard.type("thalf a thought")
    sync_incidents(store, [])
    expect(page.locator("#headline")).to_contain_text("withdrawn")
    expect(page.get_by_label("Note")).to_have_value("half a thought")

    page.context.set_offline(True)
    expect(page.get_by_text("Not updating")).to_be_visible()


def test_a_dead_sensor_or_watcher_is_shown_on_every_page(page, store):
    now = time.time()
    feed = Feed("conn.log", "reading", now, rows=1234, skipped=0, last_row_at=now - 7300)
    for changes, trouble in [
        ({}, ""),
        ({"state": "silent"}, "gave its last row 2 hours ago"),
        ({"recorded_at": now - 90_000}, "lost its watcher 1 day ago"),
    ]:
        record_feed(store, replace(feed, **changes))
        page.reload()
        assert trouble in page.inner_text("#trouble")
        assert page.locator("#trouble p").count() == bool(trouble)
    go(page, "3")
    expect(page.locator(".feed")).to_contain_text("1,234")


def test_triage_works_without_the_script(browser, link, store):
    with clean_page(browser, java_script_enabled=False) as page:
        page.goto(link + "incidents/a")
        page.get_by_role("button", name="Confirm").click()
        expect(page.locator("#headline")).to_contain_text("confirmed")


def test_hostile_text_stays_text(browser, link, store):
    sync_incidents(store, [hostile()])
    record_feed(store, Feed(HOSTILE + "\udcff", "stopped", 0, 1, 1, notes=[HOSTILE]))
    note = HOSTILE.replace("\r", "") + "\tCafé 👩‍💻"
    # Without the content security policy, so that the escaping alone is tested.
    with clean_page(browser, bypass_csp=True, viewport={"width": 400, "height": 800}) as page:
        page.goto(link + "incidents/hostile")
        page.get_by_label("Note").fill(note)
        for button in ("False alarm", "Confirm"):
            with page.expect_navigation():
                page.get_by_role("button", name=button).click()
            assert_inert(page)
        assert [judgement.note for judgement in read_judgements(store)] == [note]
        for path in ("", "hosts", "hosts/10.0.0.5", "feeds", '?q="><img src=x>'):
            page.goto(link + path)
            assert_inert(page)
