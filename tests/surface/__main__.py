"""Records additions to the public surface."""

from tests.surface import inventory, record

now = inventory.current()
print("\n".join(record.only_in(now, record.read())) or "Nothing is new.")
record.add(now)
