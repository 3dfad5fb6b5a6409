"""What is known of the cluster as a whole. A source of state hands it over like any other object."""

from extender.model.meta import ObjectMeta, Part

API_VERSION = "eqclass.extender/v1"


class ServerInfo(Part, frozen=True, omit_defaults=False):
    metadata: ObjectMeta = ObjectMeta(name="server", uid="server")
    version: tuple[int, int] | None = None
    """The API server's major and minor version."""
    listed: tuple[str, ...] = ()
    """The optional kinds of which every object is known. That includes a kind that the server lacks."""
