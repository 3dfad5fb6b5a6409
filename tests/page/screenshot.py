"""Makes docs/page.png from a generated cluster: `python -m tests.page.screenshot`."""

import argparse
import asyncio
import itertools
import math
from pathlib import Path

from devkit import builders as b
from devkit.browser import launched
from extender.server.ui import history as page_history
from tests.page import scene
from tests.page.site import engine_on, serving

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
    page_history.SAMPLE_SECONDS = 1
    rounds = [list(arrivals(second)) for second in range(options.seconds)]
    stuck = list(scene.stuck(64))
    objects = [
        *scene.nodes_and_load(NODES),
        *stuck,
        *itertools.chain(*rounds),
        *scene.search(range(100, 140)),
    ]
    names = itertools.cycle(f"node-{index}" for index in range(NODES))
    async with serving(engine_on(objects, rules=[scene.KERNEL_RULE])) as site, launched() as browser:
        page = await browser.new_page(viewport={"width": 1280, "height": 1600}, color_scheme=options.scheme)
        for pods in rounds:
            for pod in pods:
                await site.schedule(pod, list(itertools.islice(names, WINDOW)))
                await asyncio.sleep(1 / len(pods))
        await page.goto(site.url)
        await page.get_by_role("button", name="shop/search").click()
        await page.get_by_role("button", name="too old a kernel").wait_for()
        await page.locator("#map svg").nth(1).click(position={"x": 415, "y": 95})
        await page.locator("body[data-state=snapshot]").wait_for()
        await page.locator("body").screenshot(path=options.out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[2] / "docs/page.png")
    parser.add_argument("--scheme", choices=["light", "dark"], default="light")
    parser.add_argument("--seconds", type=int, default=60, help="of scheduling, which fill the charts")
    asyncio.run(main(parser.parse_args()))
