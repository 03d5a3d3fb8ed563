"""Draws docs/ui.png from a made-up bank: python -m tests.ui.screenshot"""

import io
from pathlib import Path

from PIL import Image

from ebbtide import Store
from tests import servers
from tests.ui import story
from tests.ui.driving import chromium, serving

TARGET = Path(__file__).parents[2] / "docs" / "ui.png"
QUERY = "q=Why did the deploy roll back?&as_of=2025-05-20T12:00"


def main():
    with servers.start_server() as server, Store(server.url, clock=story.NOW) as store:
        memory, _ = story.fill(store)
        with serving(store) as url, chromium() as browser:
            size = {"width": 1120, "height": 790}
            page = browser.new_page(viewport=size, device_scale_factor=1.5)
            page.goto(f"{url}bank?bank={memory.bank}&{QUERY}")
            picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(TARGET, optimize=True)


if __name__ == "__main__":
    main()
