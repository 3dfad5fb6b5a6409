import gc

from extender.model.pace import full_collections_put_off


def test_overlapping_jobs_leave_the_collector_as_it_was():
    before = gc.get_threshold()
    first, second = full_collections_put_off(), full_collections_put_off()
    first.__enter__()
    second.__enter__()
    assert gc.get_threshold()[2] > before[2]
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.get_threshold() == before
