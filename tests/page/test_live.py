"""The page of a real server, beside the real scheduler."""

import pytest
from playwright.async_api import expect

from devkit import builders as b
from devkit.stack import start_stack
from tests.page import scene
from tests.page.site import poll_now

pytestmark = pytest.mark.asyncio(loop_scope="module")

TOKEN = "a-token-that-is-long-enough-0123456789"


async def test_it_follows_binds_deletions_and_a_restart_behind_a_token(page, cluster, tmp_path):
    api, state, verdict = cluster.api, page.locator("#state"), page.locator("#verdict")

    async def expect_pods(bound, pending):
        await poll_now(page)
        await expect(page.locator("#totals")).to_contain_text(f"Bound pods{bound}Pending pods{pending}")

    (tmp_path / "token").write_text(TOKEN)
    api.create_many(b.node(f"n{index}", zone=scene.ZONES[index % 3]) for index in range(6))
    server = start_stack(cluster, "place", ["--token-file", tmp_path / "token"]).eqclass
    await page.goto(server.admin_url)
    await page.get_by_label("Bearer token").fill(TOKEN)
    await page.keyboard.press("Enter")
    await expect(state).to_have_text("Live")

    apart = [b.pod_term({"app": "web"})]
    api.create_many(scene.replicas("ReplicaSet", "default/web", range(9), cpu=1, anti_affinity=apart))
    await expect_pods(6, 3)
    await expect(page.locator("#nodes-title")).to_contain_text("Nodes for default/web")
    await expect(page.locator("#legend")).to_have_text("6 node(s) didn't match pod anti-affinity rules")
    await expect(verdict).to_contain_text("The scheduler's last message")
    await expect(page.locator("#batches")).to_contain_text("asked_first")
    address = page.url

    name, node = next(iter(api.placements().items()))
    api.patch("Node", node, {"spec": {"unschedulable": True}})
    api.delete("Pod", name)
    await expect_pods(5, 3)
    await expect(verdict).to_contain_text("uncordon")
    await page.get_by_label("Search nodes").fill(node)
    await expect(page.locator("#node")).to_contain_text("cordoned")

    server.kill()
    await poll_now(page)
    await expect(state).to_have_text("No answer")
    api.delete("Pod", api.list("Pod", fields="spec.nodeName=")[0]["metadata"]["name"])
    server.start()
    await expect_pods(5, 2)
    await expect(state).to_have_text("Live")
    await expect(verdict).to_contain_text("uncordon")
    assert page.url == address

    api.patch("Node", node, {"spec": {"unschedulable": False}})
    await expect_pods(6, 1)
    api.wipe("Pod")
    await expect_pods(0, 0)
    await expect(page.locator("#pending")).to_contain_text("No pod is pending.")
    await expect(page.locator("#banner")).to_be_hidden()
