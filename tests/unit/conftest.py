from itertools import count
from types import SimpleNamespace

import pytest

from extender.gangs import gangs, planning


@pytest.fixture(autouse=True)
def plans_take_a_fixed_time(monkeypatch):
    """How long a gang's plan takes decides when the next is made, and must not depend on the machine."""
    for module in (gangs, planning):
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=count(0, 0.002).__next__))
