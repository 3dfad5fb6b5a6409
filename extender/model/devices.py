"""Device classes, of which only the extended resource that one supplies is read."""

from extender.model.meta import ObjectMeta, Part


class DeviceClassSpec(Part, frozen=True):
    extended_resource_name: str = ""


class DeviceClass(Part, frozen=True):
    metadata: ObjectMeta
    spec: DeviceClassSpec = DeviceClassSpec()
