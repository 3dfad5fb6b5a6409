"""The page as a person uses it."""

import json
import re

import pytest
from playwright.async_api import expect

from devkit import builders as b
from devkit.eqclass import Eqclass
from extender.model.kinds import POD
from extender.server.extender import wire
from extender.server.ui import history as page_history
from tests.page import scene
from tests.page.site import config_of, engine_on, poll_now, serving

pytestmark = pytest.mark.asyncio(loop_scope="module")

MARKUP = "<img src=x onerror=alert(1)></bdi>\"'&amp;"
SHAPES = "all => all.map(mark => mark.getAttribute('d')).join('')"


async def selected_centre(page):
    box = await page.locator(".ring rect").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


async def test_five_thousand_nodes_from_a_snapshot_behind_a_token(page, tmp_path):
    items = [*scene.nodes_and_load(5000), *scene.search(range(1500)), *scene.stuck(500)]
    files = {
        "snapshot": json.dumps({"apiVersion": "v1", "kind": "List", "items": items}),
        "config": json.dumps(config_of(rules=[scene.KERNEL_RULE])),
        "token-file": (token := "a-token-that-is-long-enough-0123456789"),
    }
    for flag, text in files.items():
        (tmp_path / flag).write_text(text)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with Eqclass([f"--{flag}={tmp_path / flag}" for flag in files], tmp_path / "log").start() as server:
        await page.goto(server.admin_url)
        for typed, error in [("žeton", "only printable ASCII"), ("wrong", "refused that token")]:
            await page.get_by_label("Bearer token").fill(typed)
            await page.keyboard.press("Enter")
            await expect(page.locator("#login-error")).to_contain_text(error)
        await page.get_by_label("Bearer token").fill(token)
        await page.keyboard.press("Enter")
        await expect(page.locator("#state")).to_have_text("Snapshot")

        counts = await page.locator("#legend strong").all_inner_texts()
        assert sum(int(count.replace(",", "")) for count in counts) == 5000
        await expect(page.locator("#map h3")).to_contain_text(list(scene.ZONES))
        assert (await page.locator("#map .mark").evaluate_all(SHAPES)).count("M") == 5000
        await expect(page.locator("#pending tbody tr").nth(1)).to_contain_text(["and 497 more"])
        await expect(page.locator("#pending")).to_contain_text("It is larger than any node")

        cordoned = [each for each in items if each["spec"].get("unschedulable")]
        name = cordoned[-1]["metadata"]["name"]
        await page.get_by_label("Search nodes").fill(name)
        await page.keyboard.press("Enter")
        await expect(page.locator("#found")).to_have_text("1 match")
        await page.mouse.move(*await selected_centre(page))
        for place in ("#node", "#tip"):
            await expect(page.locator(place)).to_contain_text(
                re.compile(f"{name} eu-.* cordoned .*were cordoned")
            )
        await page.locator("#legend").get_by_role("button", name="cordoned").click()
        assert (await page.locator("#map .shown .mark").evaluate_all(SHAPES)).count("M") == len(cordoned)

        await page.reload()
        await expect(page.locator("#legend")).to_contain_text("too old a kernel")
        assert not any(token in url for url in [*requests, page.url])


async def test_hostile_text_stays_text(page):
    long_name = "w" * 253
    objects = [
        b.node(MARKUP, zone=MARKUP),
        b.node(long_name, zone="__proto__"),
        b.node("evil\u202etxt\x1b[31m", zone="constructor", labels={MARKUP: MARKUP}),
        b.pod(
            MARKUP,
            namespace="<script>",
            owner=b.resource("v1", MARKUP, MARKUP),
            node_selector={MARKUP: MARKUP},
        ),
        b.pod(long_name, requests={f"example.com/{MARKUP}": 1}),
    ]
    async with serving(engine_on(objects, rules=[{"name": "no", "cel": "false", "reason": MARKUP}])) as site:
        response = await page.goto(site.url)
        await page.locator("#classes").get_by_role("button", name="<script>").click()
        await expect(page.locator("#legend")).to_contain_text(f"{MARKUP} (no)")
        for place in ("#map", "#classes", "#pending"):
            await expect(page.locator(place)).to_contain_text(MARKUP)
        await page.get_by_label("Search nodes").fill("evil")
        await expect(page.locator("#node")).to_contain_text(
            rf"evil\u{{202e}}txt\u{{1b}}[31m constructor {MARKUP}"
        )
        await page.get_by_label("Search pending pods").fill(f"{MARKUP}#&offset=x")
        await expect(page.locator("#pending .empty")).to_have_text(f"Nothing matches “{MARKUP}#&offset=x”.")
        assert await page.locator("main img, main script").count() == 0
        assert "default-src 'none'" in response.headers["content-security-policy"]
        await page.get_by_label("Search pending pods").fill("www")
        await expect(page.locator("#pending")).to_contain_text(long_name)
        await page.set_viewport_size({"width": 360, "height": 700})
        await expect(page.locator("html")).to_have_js_property("scrollWidth", 360)


async def test_everything_is_reached_by_keyboard(page):
    nodes = [b.node(f"n{index}", zone="ab"[index // 100], cpu=1 + index % 2) for index in range(200)]
    pods = [b.pod(f"p{index}", cpu=f"{1500 + index}m") for index in range(12)]
    async with serving(engine_on([*nodes, b.node("loose"), *pods])) as site:
        await page.goto(site.url)
        await expect(page.locator("#classes .pager")).to_contain_text("1–10 of 12")  # noqa: RUF001
        await page.locator("#classes").get_by_role("button", name="Next").press("Enter")
        await expect(page.locator("#classes li")).to_have_count(2)
        await page.get_by_label("Search classes").focus()
        for key in ("Tab", "Tab", "Enter"):
            await page.keyboard.press(key)
        chosen = page.locator("#classes [aria-pressed=true]")
        class_id = await chosen.get_attribute("data-key")
        await expect(page.locator("#nodes-title")).to_contain_text(class_id[:8])
        assert page.url.endswith(f"#{class_id}")
        await expect(chosen).to_be_focused()

        await page.get_by_label("Order of the nodes").select_option("name")
        await page.locator("#legend button").last.press("Tab")
        for key, text in [
            ("ArrowRight", "n0 a Insufficient cpu"),
            ("ArrowRight", "n1 a fits"),
            ("PageDown", "n100 b Insufficient cpu"),
            ("ArrowLeft", "n99 a fits"),
            ("End", "loose No zone fits"),
            ("Home", "n0 a"),
        ]:
            await page.keyboard.press(key)
            await expect(page.locator("#node")).to_contain_text(text)
        x, y = await selected_centre(page)
        await page.keyboard.press("ArrowDown")
        below = await selected_centre(page)
        assert (below[0], below[1] > y) == (x, True)
        await page.mouse.click(x, y)
        await expect(page.locator("#node")).to_contain_text("n0 a")


async def test_reasons_differ_in_shape_and_in_colour_in_light_and_dark(page):
    async with serving(engine_on([*scene.nodes_and_load(300), *scene.search([0])])) as site:
        await page.goto(site.url)
        marks = page.locator("#legend .mark")
        await expect(marks).to_have_count(7)
        assert len(set(await marks.evaluate_all("all => all.map(mark => mark.getAttribute('d'))"))) == 7
        fills = []
        for scheme in ("light", "dark"):
            await page.emulate_media(color_scheme=scheme)
            fills += await marks.evaluate_all("all => all.map(mark => getComputedStyle(mark).fill)")
        assert len(set(fills)) == 14


async def test_the_smallest_of_many_zones_share_a_group(page):
    nodes = [b.node(f"n{index}", zone=f"z{index % 100}") for index in range(123)]
    async with serving(engine_on([*nodes, b.pod("p")])) as site:
        await page.goto(site.url)
        await expect(page.locator("#map h3").last).to_have_text("77 smaller zones fits 77 of 77 nodes")
        await page.get_by_label("Search nodes").fill("z99")
        await expect(page.locator("#node")).to_contain_text("n99 z99 fits")


async def test_the_charts_have_what_happened_before_the_page_opened(page, monkeypatch):
    monkeypatch.setattr(page_history, "SAMPLE_SECONDS", 0.2)
    pods = [b.pod(name) for name in "ab"]
    async with serving(engine_on([b.node("n"), *pods])) as site:
        for number, pod in enumerate(pods, 1):
            await site.schedule(pod, ["n"])
            while (
                sum(each["hits"] + each["misses"] for each in (await site.data("status"))["samples"]) < number
            ):
                await page.wait_for_timeout(50)
        await page.goto(site.url)
        await expect(page.locator("#hit-rate .readout")).to_contain_text("100% 1 hit, 0 misses")
        await page.get_by_label("Hit rate over time").press("ArrowLeft")
        await expect(page.locator("#hit-rate .readout")).to_contain_text(re.compile("^0% 0 hits, 1 miss"))
        await expect(page.locator("#latency .readout")).to_contain_text(
            re.compile(r"p50 [\d.]+ m?s p99 .* 1 call")
        )
        await expect(page.locator("#verb option")).to_have_text(["bind", "place"])


async def test_empty_not_synced_gone_and_back(page):
    engine, state, banner = engine_on([], live=True), page.locator("#state"), page.locator("#banner")
    async with serving(engine) as site:
        await page.clock.install()
        await page.goto(site.url)
        await expect(state).to_have_text("Live")
        await expect(page.locator("#pending")).to_contain_text("No pod is pending.")
        await expect(page.locator("#classes")).to_contain_text("No classes yet.")
        await expect(page.locator("#latency")).to_contain_text("The scheduler has not called")
        engine.put(pod := POD.decode(wire.encode(b.pod("p"))))
        # Only time passes: the page polls by itself.
        await page.clock.fast_forward("00:20")
        await expect(page.locator("#nodes .empty")).to_have_text("The cluster has no nodes.")
        engine.set_synced(False)
        await poll_now(page)
        await expect(state).to_have_text("Not synced")
        await expect(banner).to_contain_text("not synced with the cluster")
    await poll_now(page)
    await expect(banner).to_contain_text("The server does not answer. What you see is from")
    engine.set_synced(True)
    engine.remove(pod)
    async with serving(engine, site.addresses.admin):
        await poll_now(page)
        await expect(page.locator("#nodes .empty")).to_contain_text("There is no class")
        await expect(banner).to_be_hidden()
        await page.get_by_role("button", name="Pause").click()
        await expect(state).to_have_text("Paused")
        engine.put(POD.decode(wire.encode(b.pod("later"))))
        await page.get_by_role("button", name="Resume").click()
        await expect(page.locator("#pending")).to_contain_text("default/later")
