import subprocess
import sys

CALLER = """
from callee import inner
from flowjury.core.compiled import kernel

@kernel
def outer():
    return inner()

print(outer(), sum(outer.stats.cache_hits.values()))
"""


def test_a_kernel_is_kept_until_one_that_it_calls_changes(tmp_path):
    def run():
        command = [sys.executable, "-B", tmp_path / "caller.py"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    def give(value):
        header = "from flowjury.core.compiled import kernel\n"
        (tmp_path / "callee.py").write_text(f"{header}inner = kernel(lambda: {value})\n")

    (tmp_path / "caller.py").write_text(CALLER)
    give(1)
    assert [run(), run()] == [["1", "0"], ["1", "1"]]
    give(22)
    assert run() == ["22", "0"]
