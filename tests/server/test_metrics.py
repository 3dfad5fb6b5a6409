"""The metrics that are not part of `Stats`."""

from prometheus_client.parser import text_string_to_metric_families

from devkit import builders as b


async def scrape(server):
    families = text_string_to_metric_families((await server.page("metrics"))[1])
    return {sample.name: sample.value for family in families for sample in family.samples}


async def test_the_age_of_the_watch_and_the_lead_are_read_when_scraped(server):
    assert (await scrape(server))["eqclass_leading"] == 1
    server.engine.watch_age_seconds = 7.5
    server.engine.set_leading(False)

    samples = await scrape(server)
    assert (samples["eqclass_watch_age_seconds"], samples["eqclass_leading"]) == (7.5, 0)


async def test_only_the_rows_that_changed_count_as_evaluated(server):
    rows = []
    for name in ("first", "second", "third"):
        await server.verb("place", {"Pod": b.pod(name, cpu="1m"), "NodeNames": ["n1"]})
        rows.append((await scrape(server))["eqclass_rows_evaluated_total"])
    assert rows == [0, 1, 2]
