import pytest

from flowjury import read_flows
from flowjury.core.tally import Tally


@pytest.fixture
def save(tmp_path):
    def write(content, name="input.log"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else "".join(content).encode())
        return path

    return write


@pytest.fixture
def tally():
    return Tally()


@pytest.fixture
def read(save, tally):
    """The flows of some text or bytes, counted in `tally`."""
    return lambda content, **options: read_flows(save(content), tally=tally, **options)
