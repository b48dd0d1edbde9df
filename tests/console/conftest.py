import subprocess

import pytest

from flowjury.store.database import Store
from flowjury.store.incidents import sync_incidents
from tests.incident_examples import incident


@pytest.fixture(scope="package")
def server(command, tmp_path_factory):
    """A real `flowjury serve`: its store's path and its link."""
    path = tmp_path_factory.mktemp("console") / "site.db"
    Store(path).close()
    with subprocess.Popen(
        [*command, "serve", "--store", path, "--port", "0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        link = process.stdout.readline().strip()
        yield path, link
        process.terminate()
        assert "Traceback" not in process.communicate(timeout=30)[1]


@pytest.fixture
def link(server, store):
    return server[1]


@pytest.fixture
def store(server):
    """A new store under the running server, with a high beacon and a medium flood."""
    server[0].unlink(missing_ok=True)
    flood = incident("b", host="fd00::7", kind="flood", severity="medium", summary="It flooded.")
    with Store(server[0]) as store:
        sync_incidents(store, [incident(), flood])
        yield store
