import signal
import socket
import subprocess
import sys

import httpx

from flowjury.store.database import Store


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
    with subprocess.Popen(
        [*command, "serve", "--store", tmp_path / "site.db", "--port", "0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        page = httpx.get(process.stdout.readline().strip(), trust_env=False)
        process.send_signal(signal.SIGINT)
        rest, said = process.communicate(timeout=30)
    assert "holds no incidents" in page.text
    assert (process.returncode, rest, said.count("\n")) == (130, "", 1)
