import pytest

from extender.model import memo


@pytest.mark.parametrize(("limit", "value"), [("_MAX_ENTRIES", 3), ("_MAX_BYTES_OF_KEYS", 9)])
def test_a_full_memo_drops_only_its_oldest_entry(monkeypatch, limit, value):
    monkeypatch.setattr(memo, limit, value)
    known = memo.Memo()
    for key in "abcd":
        known.get(key, lambda: "first")

    assert [known.get(key, lambda: "again") for key in "dcba"] == ["first", "first", "first", "again"]
