"""Makes docs/page.png from a generated cluster: `python -m tests.page.screenshot`."""

import argparse
import asyncio
import itertools
import math
from pathlib import Path

import msgspec

from devkit import builders as b
from devkit.browser import launched
from extender.model.config import Config
from extender.server.ui import history as page_history
from tests.driver import batching
from tests.page import scene
from tests.page.site import config_of, serving

NODES = 5000
WINDOW = 100


def arrivals(second):
    """Two services that roll out in waves, and now and then some jobs of new shapes."""
    wave = int(9 + 6 * math.sin(second / 5))
    numbers = range(20 * second, 20 * second + wave)
    spread = [b.spread({"app": "web"})]
    yield from scene.replicas("ReplicaSet", "shop/web", numbers, cpu="250m", memory="512Mi", spread=spread)
    yield from scene.replicas("ReplicaSet", "shop/cart", numbers[:4], cpu="500m", memory="1Gi")
    yield from scene.search([second])
    for number in range({20: 4, 21: 2, 44: 3}.get(second, 0)):
        yield from scene.replicas(
            "Job", f"ci/build-{second}{number}", [0], cpu=1 + number, memory=f"{second}Gi"
        )


async def main(options):
    page_history.SAMPLE_SECONDS = 2
    config = msgspec.convert(config_of(rules=[scene.KERNEL_RULE]), Config)
    world = batching(*scene.nodes_and_load(NODES), *scene.stuck(64), config=config)
    names = itertools.cycle(f"node-{index}" for index in range(NODES))
    async with serving(world.engine) as site, launched() as browser:
        page = await browser.new_page(viewport={"width": 1280, "height": 1600}, color_scheme=options.scheme)
        for second in range(options.seconds):
            # The first comes alone. The others are bound in a batch, during the call for the last.
            alone, *together = arrivals(second)
            for pods in ([alone], together):
                world.put(*pods)
                await site.schedule(pods[-1], list(itertools.islice(names, WINDOW)))
                await asyncio.sleep(0.5)
        world.put(*scene.search(range(100, 140)))
        await page.goto(site.url)
        await page.get_by_role("button", name="shop/search").click()
        await page.get_by_role("button", name="too old a kernel").wait_for()
        await page.locator("#map svg").nth(1).click(position={"x": 415, "y": 95})
        await page.locator("body[data-state=live]").wait_for()
        await page.locator("body").screenshot(path=options.out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[2] / "docs/page.png")
    parser.add_argument("--scheme", choices=["light", "dark"], default="light")
    parser.add_argument("--seconds", type=int, default=60, help="of scheduling, which fill the charts")
    asyncio.run(main(parser.parse_args()))
