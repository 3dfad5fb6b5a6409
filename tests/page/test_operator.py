"""Following one stuck workload through the page: its remedies, its address and its nodes."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from devkit import builders as b
from extender.insight.explain import explain_named
from tests.driver import batching
from tests.page import scene
from tests.page.site import engine_on, poll_now, serving

pytestmark = pytest.mark.asyncio(loop_scope="module")

MARKS = """all => Object.fromEntries(all.map(button => [
    button.querySelector('span').textContent, button.querySelector('.mark').outerHTML]))"""


def troubled_cluster():
    return engine_on([*scene.nodes_and_load(300), *scene.search(range(70)), *scene.stuck(64)])


def class_row(page, name):
    return page.locator("#classes").get_by_role("button", name=name)


def pending_row(page, name):
    return page.locator("#pending tbody tr", has_text=name)


async def test_the_remedies_are_all_those_of_explain(page):
    nodes = [
        b.node("small", cpu=2, labels={"disk": "ssd"}),
        b.node("spinning"),
        b.node("cordoned", labels={"disk": "ssd"}, unschedulable=True),
        b.node("tainted", labels={"disk": "ssd"}, taints=[b.taint("gpu")]),
    ]
    async with serving(engine_on([*nodes, b.pod("db", cpu=4, node_selector={"disk": "ssd"})])) as site:
        changes = (await explain_named(site.engine, "default/db")).changes
        assert len(changes) >= 4
        await page.goto(site.url)
        for place in (page.locator("#verdict"), pending_row(page, "default/db")):
            for each in changes:
                await expect(place).to_contain_text(f"{each.change} (1 node)")
        await expect(pending_row(page, "default/db")).to_contain_text("1 node(s) were cordoned")


async def test_what_is_held_back_is_not_green_and_a_gang_says_how_short_it_is(page):
    pods = [*scene.gang("ml/large", 5, 5, cpu=6), *scene.gang("ml/partial", 2, 4, cpu=1), b.pod("free")]
    async with serving(engine_on([*(b.node(f"n{index}") for index in range(3)), *pods])) as site:
        await page.goto(site.url)
        await expect(page.locator("#classes .good")).to_have_text(["fits 3"])
        for name, shortfall in [
            ("ml/large", r"\b3 of .*\b5\b.*room for 2 pods"),
            ("ml/partial", r"\b2 of .*\b4\b"),
        ]:
            await expect(class_row(page, name)).to_contain_text("held back")
            await class_row(page, name).click()
            for place in (page.locator("#verdict dd"), pending_row(page, name).locator("dd")):
                await expect(place.first).to_contain_text(re.compile(shortfall))
            await expect(page.locator("#legend")).to_have_text("3 fits, but the pod is held back")
            await expect(page.locator("#nodes .fits")).to_have_count(0)


async def test_the_map_names_its_workload_and_drops_the_last_one_at_once(page):
    async with serving(troubled_cluster()) as site:
        await page.goto(site.url)
        await expect(page.locator("#nodes-title")).to_contain_text("Nodes for shop/search")
        may_answer = asyncio.Event()

        async def slowly(route):
            await may_answer.wait()
            await route.continue_()

        await page.route("**/ui/data/nodes?*", slowly)
        await poll_now(page)
        await class_row(page, "ml/train").click()
        assert not re.search("search|fits on|anti-affinity", await page.locator("#nodes").text_content())
        await expect(page.locator("#nodes .empty")).to_have_text("Loading…")
        may_answer.set()
        await expect(page.locator("#nodes-title")).to_contain_text("Nodes for ml/train")
        await expect(page.locator("#verdict")).to_contain_text("larger than any node")
        await page.unroute_all(behavior="wait")


async def test_the_address_holds_the_class_and_back_returns_to_the_last(page):
    async with serving(troubled_cluster()) as site:
        ids = {row["title"]: row["classId"] for row in (await site.data("classes"))["rows"]}

        async def expect_shown(name):
            await expect(page.locator("#nodes-title")).to_contain_text(name)
            await expect(page).to_have_url(f"{site.url}#{ids[name]}")
            await expect(class_row(page, name)).to_have_attribute("aria-pressed", "true")

        await page.goto(site.url)
        await expect_shown("shop/search")
        for _ in range(2):
            await class_row(page, "ml/train").click()
            await expect_shown("ml/train")
        await page.goto(f"{site.url}#{ids['data/warehouse'][:8].upper()}")
        await expect_shown("data/warehouse")
        for typed in ("00000000", "web"):
            await page.goto(f"{site.url}#{typed}")
            await expect(page.locator("#nodes .empty")).to_contain_text(re.compile(f"no class .?{typed}"))
            await expect(page.locator("#classes [aria-pressed=true]")).to_have_count(0)
        await page.go_back()
        for name in ("data/warehouse", "ml/train", "shop/search"):
            await page.go_back()
            await expect_shown(name)
        await page.go_back()
        assert page.url == "about:blank"
        await page.goto(f"{site.url}#{ids['ml/train'][:8]}")
        await expect_shown("ml/train")


async def test_on_a_phone_each_link_lands_on_what_it_names(page):
    await page.set_viewport_size({"width": 375, "height": 667})
    async with serving(troubled_cluster()) as site:
        await page.goto(site.url)
        await expect(page.locator("#state")).to_have_text("Snapshot")
        address = page.url
        await page.get_by_role("link", name="137 pending pods").click()
        await expect(page.locator("#pending-title")).to_be_in_viewport(ratio=1)
        assert page.url == address
        for link, name in [
            (pending_row(page, "data/warehouse").get_by_role("button"), "data/warehouse"),
            (pending_row(page, "data/warehouse").get_by_role("button"), "data/warehouse"),
            (class_row(page, "ml/train"), "ml/train"),
        ]:
            await link.click()
            await expect(page.locator("#nodes-title")).to_contain_text(name)
            for part in ("#nodes-title", "#verdict .summary"):
                await expect(page.locator(part)).to_be_in_viewport(ratio=1)
        await expect(page.locator("html")).to_have_js_property("scrollWidth", 375)


async def test_search_finds_what_the_legend_hides_and_says_that_it_is_cordoned(page):
    nodes = [b.node("small", cpu=1), b.node("drained", unschedulable=True)]
    pod = b.pod("agent", cpu=2, tolerations=[b.toleration("node.kubernetes.io/unschedulable")])
    async with serving(engine_on([*nodes, pod])) as site:
        await page.goto(site.url)
        await page.locator("#legend").get_by_role("button", name="Insufficient cpu").click()
        await page.get_by_label("Search nodes").fill("drained")
        await expect(page.locator("#found")).to_have_text("1 match")
        await expect(page.locator("#node")).to_have_text("drained No zone cordoned fits")


async def test_a_reason_keeps_its_mark_across_classes(page):
    async with serving(troubled_cluster()) as site:
        await page.goto(site.url)
        legends = []
        for name in ("shop/search", "data/warehouse", "ml/train"):
            await class_row(page, name).click()
            await expect(page.locator("#nodes-title")).to_contain_text(name)
            legends.append(await page.locator("#legend button").evaluate_all(MARKS))
    pairs = {pair for legend in legends for pair in legend.items()}
    assert len(pairs) == len({reason for reason, _ in pairs}) == len({mark for _, mark in pairs})
    assert len(pairs) < sum(map(len, legends))


async def test_an_audit_mismatch_and_a_standby_do_not_look_live(page):
    state, banner = page.locator("#state"), page.locator("#banner")
    async with serving(engine_on([b.node("n")], live=True)) as site:
        await page.goto(site.url)
        await expect(state).to_have_text("Live")
        green = await state.evaluate("pill => getComputedStyle(pill).color")
        site.engine.set_leading(False)
        await poll_now(page)
        await expect(state).to_have_text("Standby")
        site.engine.cache.classes.audit_mismatches += 1
        await poll_now(page)
        await expect(state).to_have_text("Audit mismatch")
        await expect(state).not_to_have_css("color", green)
        await expect(banner.locator("p")).to_contain_text(["In 1 audit", "does not lead"])


async def test_pods_that_the_scheduler_ignores_do_not_look_live(page):
    state = page.locator("#state")
    pods = list(scene.replicas("Job", "ml/train", range(2), minutes_old=5))
    world = batching(b.node("n"), *pods)
    async with serving(world.engine) as site:
        await page.goto(site.url)
        await expect(state).to_have_text("Live")
        green = await state.evaluate("pill => getComputedStyle(pill).color")
        world.now += 300
        await poll_now(page)
        await expect(state).to_have_text("No calls")
        await expect(state).not_to_have_css("color", green)
        await expect(page.locator("#banner")).to_contain_text(re.compile("for 5 min, .* 2 pending pods"))
        await world.place(pods[0])
        await poll_now(page)
        await expect(state).to_have_text("Live")


async def test_it_says_what_was_batched_and_why_the_rest_was_not(page):
    web = list(scene.replicas("ReplicaSet", "shop/web", range(4), cpu=1))
    [gpu] = scene.replicas("Job", "ml/train", [0])
    gpu["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimName": "gpu"}]
    world = batching(b.node("n"), *web, gpu)
    await world.place(web[0])
    await world.place(gpu)
    async with serving(world.engine) as site:
        await page.goto(site.url)
        await expect(page.locator("#batches li")).to_have_text(
            [
                re.compile(each)
                for each in ("^3 bound in a batch", r"^1 not .*\(asked_first\)$", r"^1 not .*\(devices\)$")
            ]
        )
        await expect(class_row(page, "shop/web")).to_contain_text("3 batched")
        await class_row(page, "ml/train").click()
        await expect(page.locator("#verdict")).to_contain_text("must allocate the pod's devices")
