"""Take console.png again from the example log. From the source folder:

python -m docs.images.rebuild
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.browser import chromium

FLOWJURY = [sys.executable, "-m", "flowjury"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        store = ["--store", f"{folder}/site.db"]
        subprocess.run([*FLOWJURY, "detect", "examples/conn.log.gz", *store], check=True)
        with subprocess.Popen([*FLOWJURY, "serve", *store], stdout=subprocess.PIPE) as server:
            try:
                photograph(server.stdout.readline().decode().strip())
            finally:
                server.terminate()


def photograph(link: str) -> None:
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1200, "height": 642}, device_scale_factor=1.5)
        page.goto(link)
        page.keyboard.press("j")
        for key in ("Enter", "c", "1"):  # open the worst incident, confirm it, and go back
            with page.expect_navigation():
                page.keyboard.press(key)
        page.screenshot(path=Path(__file__).with_name("console.png"))


if __name__ == "__main__":
    main()
