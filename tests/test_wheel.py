"""The wheel, as a stranger gets it: alone in a new environment, away from the source."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(not os.environ.get("CI"), reason="downloads the dependencies; set CI=true")
def test_the_wheel_detects_with_its_bundled_jury(tmp_path):
    def run(*command, check=True):
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", "venv")
    (wheel,), programs = tmp_path.glob("*.whl"), tmp_path / "venv" / "bin"
    run(programs / "pip", "install", "--no-compile", "-c", ROOT / "constraints.txt", wheel)
    # A file where the cache folder would go stops even root, as a read-only install does others.
    (package,) = tmp_path.glob("venv/lib/*/site-packages/flowjury")
    for folder in [path.parent for path in package.rglob("__init__.py")]:
        (folder / "__pycache__").touch()

    flowjury, log = programs / "flowjury", ROOT / "examples" / "conn.log.gz"
    first, second = (run(flowjury, "detect", log, "--format", "jsonl") for _ in range(2))
    worst = json.loads(first.stdout.splitlines()[0])
    assert worst["severity"] == "high" and worst["votes"] and second.stdout == first.stdout
    assert "Compiling" in first.stderr and "Compiling" not in second.stderr
    assert run(flowjury, "--version").stdout.strip() in wheel.name
    for extra, arguments in {
        "console": ["serve", "--store", "site.db"],
        "cluster": ["detect", log, "--workers", "2"],
    }.items():
        refused = run(flowjury, *arguments, check=False)
        assert refused.returncode == 2 and f"pip install '.[{extra}]'" in refused.stderr
