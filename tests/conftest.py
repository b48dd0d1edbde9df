import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from flowjury.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The public data sets, which are read in place and are no part of the project."""
    if not DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return DATA


@pytest.fixture
def cli(capfd):
    """Run a command in this process, and return its status and what it printed."""

    def run(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return subprocess.CompletedProcess(arguments, status, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def command():
    """The start of a real command line, for tests of pipes and signals."""
    return [sys.executable, "-m", "flowjury"]
