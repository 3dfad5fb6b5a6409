"""What all Kubernetes objects share."""

import msgspec

Labels = dict[str, str]

OPT_OUT_ANNOTATION = "eqclass.extender/heterogeneous"


class Part(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """A piece of an API object. Fields that are not declared are skipped while decoding."""


class Present(Part, frozen=True):
    """A field whose content does not matter."""


class OwnerReference(Part, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class ObjectMeta(Part, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: Labels = {}
    annotations: Labels = {}
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None

    @property
    def controller(self) -> OwnerReference | None:
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None

    @property
    def controller_name(self) -> str | None:
        """As Kind/namespace/name."""
        owner = self.controller
        return f"{owner.kind}/{self.namespace}/{owner.name}" if owner else None


def is_older(version: str, than: str) -> bool:
    """False when the two cannot be ordered. Only decimal versions of one resource type can."""
    return version.isdecimal() and than.isdecimal() and (len(version), version) < (len(than), than)
