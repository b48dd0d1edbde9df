import hashlib
import os
import subprocess
import sys
from pathlib import Path

import flowjury.packets


def test_damaged_input_never_reads_out_of_bounds(pytestconfig):
    sources = sorted(Path(flowjury.packets.__file__).parent.glob("*.py"))
    version = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(pytestconfig.cache.mkdir(version))}
    done = subprocess.run(
        [sys.executable, "-m", "tests.packets.fuzz", "10000", "50000"],
        env=os.environ | checked,
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    refused, flows = (int(line.split()[2]) for line in done.stdout.splitlines())
    # The damage must be mild enough to reach the deeper code, and harsh enough to matter.
    assert 500 < refused < 9000
    assert flows > 5000
