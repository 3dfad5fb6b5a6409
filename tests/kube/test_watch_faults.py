"""List and watch under faults, against a scripted server."""

import asyncio
import time

import pytest

from devkit import builders as b
from extender.kube import backoff, reflector
from extender.kube.sync import follow_cluster
from tests.kube.fakes import EXPIRED, answer, background, event, eventually, failure, page, stream

A, B = b.pod("a"), b.pod("b")


@pytest.fixture
def play(scripted, scripted_client, sink, pauses):
    async def play(*replies):
        scripted.script(*replies)
        async with background(follow_cluster(scripted_client, sink)):
            await scripted.settled()
            await eventually(lambda: sink.sync_changes[-1:] == [True])
        return scripted.calls()

    return play


def once_synced(sink, reply):
    async def later(request):
        await eventually(lambda: sink.sync_changes[-1:] == [True])
        return await reply(request)

    return later


async def test_an_empty_page_is_not_the_end_and_the_watch_starts_from_the_list(play, scripted, sink):
    newer = A | {"metadata": A["metadata"] | {"resourceVersion": "99"}}
    calls = await play(page(newer, more="x&y=1"), page(more="z"), page(B))

    assert calls == ["list", "list x&y=1", "list z", "watch 10"]
    assert set(sink.named("Pod")) == {"a", "b"}
    assert {request.query["fieldSelector"] for request in scripted.requests} == {reflector.UNFINISHED_PODS}
    assert not any("resourceVersion" in request.query for request in scripted.requests[:3])
    assert scripted.requests[3].query["allowWatchBookmarks"] == "true"


async def test_an_expired_continue_token_starts_the_list_over(play, sink):
    calls = await play(page(A, more="old"), failure(410, metadata={"continue": "inconsistent"}), page(B))

    assert calls == ["list", "list old", "list", "watch 10"]
    assert set(sink.named("Pod")) == {"b"}


@pytest.mark.parametrize(
    "fault",
    [stream(EXPIRED), failure(410), failure(403), stream(b"not json\n"), stream()],
    ids=["410 event", "410 status", "forbidden", "garbage", "empty and short"],
)
async def test_a_watch_that_cannot_resume_is_out_of_sync_until_the_next_list(play, sink, fault):
    calls = await play(page(A), once_synced(sink, fault), page(B, version="20"))

    assert calls == ["list", "watch 10", "list", "watch 20"]
    assert sink.sync_changes == [True, False, True]
    assert set(sink.named("Pod")) == {"b"}


async def test_an_ordinary_expiry_is_relisted_without_a_pause(play, pauses, monkeypatch):
    monkeypatch.setattr(reflector, "SHORT_WATCH_SECONDS", 0)
    assert await play(page(), stream(EXPIRED), page(version="20")) == ["list", "watch 10", "list", "watch 20"]
    assert pauses == []


async def test_watches_that_expire_at_once_back_off(play, pauses):
    await play(*[page(), stream(EXPIRED)] * 3, page())
    assert len(pauses) == 3


@pytest.mark.parametrize("ending", ["end", "break", "hang"])
async def test_a_watch_resumes_after_its_last_whole_event(play, sink, monkeypatch, ending):
    monkeypatch.setattr(reflector, "WATCH_SECONDS", 1)
    monkeypatch.setattr(reflector, "LATE_END_SECONDS", 0)
    chunks = [event("ADDED", A, "11"), event("BOOKMARK", {}, "15"), event("ADDED", B, "16")[:-20]]

    assert await play(page(), stream(*chunks, then=ending)) == ["list", "watch 10", "watch 15"]
    assert set(sink.named("Pod")) == {"a"}
    assert sink.sync_changes == [True]


@pytest.mark.parametrize("code", [429, 503, 504])
async def test_a_watch_on_a_busy_server_resumes_without_a_list(play, pauses, code, caplog):
    assert await play(page(), *[failure(code)] * 6) == ["list", *["watch 10"] * 7]
    assert len(pauses) == 6
    assert max(pauses) <= 2 * reflector.LONGEST_PAUSE_SECONDS
    assert caplog.text.count("cannot watch Pod") == 1


async def test_a_watch_that_has_failed_for_longer_than_the_history_lists_again(play, monkeypatch):
    monkeypatch.setattr(reflector, "HISTORY_SECONDS", 0)
    assert await play(page(), failure(500), page(version="20")) == ["list", "watch 10", "list", "watch 20"]


async def test_a_page_that_never_comes_is_asked_for_again(play, sink, monkeypatch):
    monkeypatch.setattr(reflector, "PROMPT_PAGE_SECONDS", 1)
    calls = await play(page(A, more="x"), stream(then="hang"), page(B))

    assert calls == ["list", "list x", "list x", "watch 10"]
    assert set(sink.named("Pod")) == {"a", "b"}


async def test_retry_after_is_obeyed(play, pauses):
    started = time.monotonic()
    assert await play(failure(503, retry_after=1), page()) == ["list", "list", "watch 10"]
    assert time.monotonic() - started >= 1
    assert pauses == []


async def test_chunks_are_not_events_and_lines_have_no_limit(play, sink):
    split = event("ADDED", b.pod("split", annotations={"note": "żółć" * 5}), "11")
    huge = event("ADDED", b.pod("huge", annotations={"note": "x" * 3_000_000}), "12")
    joined = event("ADDED", A, "13") + event("ADDED", B, "14") + event("DELETED", A, "15")
    chunks = [split[start : start + 7] for start in range(0, len(split), 7)]

    calls = await play(page(), stream(*chunks, huge + joined[:9], joined[9:]))

    assert calls[-1] == "watch 15"
    assert set(sink.named("Pod")) == {"split", "huge", "b"}
    assert sink.named("Pod")["split"].metadata.annotations["note"] == "żółć" * 5


async def test_an_unreadable_object_is_logged_and_passed_over(play, sink, caplog):
    changes = [event("MODIFIED", b.pod("a", cpu="lots"), "11"), event("ADDED", b.pod("c", cpu="?"), "12")]

    assert await play(page(A, b.pod("b", cpu="?")), stream(*changes)) == ["list", "watch 10", "watch 12"]
    assert set(sink.named("Pod")) == {"a"}
    assert "skipping default/a: invalid Pod" in caplog.text


async def test_a_relist_keeps_the_last_good_version_of_an_unreadable_object(play, sink):
    await play(page(A), stream(EXPIRED), page(b.pod("a", cpu="lots")))
    assert set(sink.named("Pod")) == {"a"}


@pytest.mark.parametrize("last_seen", [b.pod("a", cpu="lots"), {"metadata": {"uid": A["metadata"]["uid"]}}])
async def test_removal_needs_only_the_uid(play, sink, last_seen):
    await play(page(A, B), stream(event("DELETED", last_seen, "11")))
    assert set(sink.named("Pod")) == {"b"}


async def test_an_answer_that_is_not_a_list_deletes_nothing(scripted, scripted_client, sink, pauses):
    scripted.script(page(A), stream(EXPIRED), *[answer({"status": "ok"})] * 2, stream(then="hang"))
    async with background(follow_cluster(scripted_client, sink)):
        await eventually(lambda: not scripted.replies)
    assert set(sink.named("Pod")) == {"a"}
    assert sink.sync_changes[-1:] != [True]


async def test_a_large_list_lets_other_tasks_run(scripted, scripted_client, sink):
    scripted.script(page(*(b.pod(f"p{index}") for index in range(500))))
    sizes = [0]
    async with background(follow_cluster(scripted_client, sink)), asyncio.timeout(20):
        while sizes[-1] < 500:
            sizes.append(len(sink.objects))
            await asyncio.sleep(0)
    assert len(set(sizes)) > 5


def test_pauses_double_to_a_limit_and_reset_after_two_quiet_minutes(monkeypatch):
    pause = backoff.Backoff().next_pause
    for least in (0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 30, 30):
        assert least <= pause() <= 2 * least
    later = time.monotonic() + 121
    monkeypatch.setattr(backoff.time, "monotonic", lambda: later)
    assert pause() <= 1.6
