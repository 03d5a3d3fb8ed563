"""Draws docs/ui.png from a made-up bank: python -m tests.ui.screenshot"""

from pathlib import Path

from ebbtide import Store
from tests import servers
from tests.ui import story
from tests.ui.driving import chromium, serving

TARGET = Path(__file__).parents[2] / "docs" / "ui.png"
QUERY = "q=Which day do we deploy?&as_of=2025-05-20T12:00"


def main():
    with servers.start_server() as server, Store(server.url, clock=story.NOW) as store:
        memory, _ = story.fill(store)
        with serving(store) as url, chromium() as browser:
            size = {"width": 1120, "height": 790}
            page = browser.new_page(viewport=size, device_scale_factor=1.5)
            page.goto(f"{url}bank?bank={memory.bank}&{QUERY}")
            page.screenshot(path=TARGET)


if __name__ == "__main__":
    main()
