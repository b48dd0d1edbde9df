import html
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx

from flowjury.store.database import Store
from tests.live.sensors import HEADER, Running, eventually, ordinary, scan


@contextmanager
def serving(command, store):
    """`flowjury serve` as a process, and a client of the link that it printed."""
    with subprocess.Popen(
        [*command, "serve", "--store", store, "--port", "0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            link = process.stdout.readline().strip()
            with httpx.Client(base_url=link, trust_env=False) as console:
                yield process, console
        finally:
            process.kill()


def test_a_missing_or_foreign_store_is_refused(cli, tmp_path):
    path = tmp_path / "site.db"
    missing = cli("serve", "--store", path)
    assert (missing.returncode, "no such store" in missing.stderr) == (2, True)
    path.write_text("#fields\tts\n")
    foreign = cli("serve", "--store", path)
    assert (foreign.returncode, "not a flowjury store" in foreign.stderr) == (2, True)


def test_a_port_in_use_is_named(cli, tmp_path):
    Store(tmp_path / "site.db").close()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = cli("serve", "--store", tmp_path / "site.db", "--port", port)
    assert (done.returncode, f"port {port}: it is in use" in done.stderr) == (2, True)


def test_without_the_extra_it_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    monkeypatch.delitem(sys.modules, "flowjury.console.server", raising=False)
    done = cli("serve", "--store", "site.db")
    assert (done.returncode, "pip install '.[console]'" in done.stderr) == (2, True)


def test_ctrl_c_ends_it_quietly(command, tmp_path):
    Store(tmp_path / "site.db").close()
    with serving(command, tmp_path / "site.db") as (process, console):
        page = console.get("")
        process.send_signal(signal.SIGINT)
        rest, said = process.communicate(timeout=30)
    assert "holds no incidents" in page.text
    assert (process.returncode, rest, said.count("\n")) == (130, "", 1)


def test_it_keeps_up_with_a_running_watcher(command, tmp_path):
    log, store, rules = (tmp_path / name for name in ("conn.log", "site.db", "rules.toml"))
    log.write_bytes(HEADER + ordinary(20))
    rules.touch()
    with Running(command, log, "--store", store, "--rules", rules) as watcher:
        watcher.started()
        with serving(command, store) as (_, console):
            eventually(lambda: ">reading<" in console.get("").text)
            with log.open("ab") as sensor:
                sensor.write(scan())
            page = f"incidents/{watcher.event()['id']}"
            assert page in console.get("").text

            console.post(f"{page}/verdict", data={"verdict": "false", "note": "Our scanner."})
            offered = re.search(r'id="allow">.*?<pre>(.*?)</pre>', console.get(page).text, re.S)
            rules.write_text(html.unescape(offered[1]))
            eventually(lambda: watcher.event()["event"] == "withdrawn")
            assert page in console.get("?view=withdrawn").text
            assert page in console.get("?view=false").text

            watcher.process.terminate()
            assert watcher.process.wait() == 0
            feeds = console.get("feeds").text
    assert "was stopped just now" in feeds and "<dd>1,020</dd>" in feeds
