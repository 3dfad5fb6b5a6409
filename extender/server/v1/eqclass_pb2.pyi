from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ClassifyRequest(_message.Message):
    __slots__ = ("pod",)
    POD_FIELD_NUMBER: _ClassVar[int]
    pod: _struct_pb2.Struct
    def __init__(self, pod: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ...) -> None: ...

class ClassifyResponse(_message.Message):
    __slots__ = ("class_id", "opted_out")
    CLASS_ID_FIELD_NUMBER: _ClassVar[int]
    OPTED_OUT_FIELD_NUMBER: _ClassVar[int]
    class_id: str
    opted_out: bool
    def __init__(self, class_id: _Optional[str] = ..., opted_out: _Optional[bool] = ...) -> None: ...

class ListClassesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListClassesResponse(_message.Message):
    __slots__ = ("classes",)
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    classes: _containers.RepeatedCompositeFieldContainer[ClassSummary]
    def __init__(self, classes: _Optional[_Iterable[_Union[ClassSummary, _Mapping]]] = ...) -> None: ...

class ClassSummary(_message.Message):
    __slots__ = ("class_id", "cached", "hits", "feasible_nodes", "pending_pods", "owners")
    CLASS_ID_FIELD_NUMBER: _ClassVar[int]
    CACHED_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    FEASIBLE_NODES_FIELD_NUMBER: _ClassVar[int]
    PENDING_PODS_FIELD_NUMBER: _ClassVar[int]
    OWNERS_FIELD_NUMBER: _ClassVar[int]
    class_id: str
    cached: bool
    hits: float
    feasible_nodes: int
    pending_pods: _containers.RepeatedScalarFieldContainer[str]
    owners: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, class_id: _Optional[str] = ..., cached: _Optional[bool] = ..., hits: _Optional[float] = ..., feasible_nodes: _Optional[int] = ..., pending_pods: _Optional[_Iterable[str]] = ..., owners: _Optional[_Iterable[str]] = ...) -> None: ...

class StatsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class StatsResponse(_message.Message):
    __slots__ = ("synced", "generation", "classes", "nodes", "bound_pods", "pending_pods", "assumed_pods", "reserved_pods", "refused_pods", "hits", "misses", "bypasses", "evicted_classes", "audits", "audit_mismatches", "steered", "refusals", "wakes", "preemption_vetoes", "evictions", "unknown_spec_fields", "invalid_opt_outs")
    SYNCED_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    BOUND_PODS_FIELD_NUMBER: _ClassVar[int]
    PENDING_PODS_FIELD_NUMBER: _ClassVar[int]
    ASSUMED_PODS_FIELD_NUMBER: _ClassVar[int]
    RESERVED_PODS_FIELD_NUMBER: _ClassVar[int]
    REFUSED_PODS_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    MISSES_FIELD_NUMBER: _ClassVar[int]
    BYPASSES_FIELD_NUMBER: _ClassVar[int]
    EVICTED_CLASSES_FIELD_NUMBER: _ClassVar[int]
    AUDITS_FIELD_NUMBER: _ClassVar[int]
    AUDIT_MISMATCHES_FIELD_NUMBER: _ClassVar[int]
    STEERED_FIELD_NUMBER: _ClassVar[int]
    REFUSALS_FIELD_NUMBER: _ClassVar[int]
    WAKES_FIELD_NUMBER: _ClassVar[int]
    PREEMPTION_VETOES_FIELD_NUMBER: _ClassVar[int]
    EVICTIONS_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_SPEC_FIELDS_FIELD_NUMBER: _ClassVar[int]
    INVALID_OPT_OUTS_FIELD_NUMBER: _ClassVar[int]
    synced: bool
    generation: float
    classes: int
    nodes: int
    bound_pods: int
    pending_pods: int
    assumed_pods: int
    reserved_pods: int
    refused_pods: int
    hits: float
    misses: float
    bypasses: float
    evicted_classes: float
    audits: float
    audit_mismatches: float
    steered: float
    refusals: float
    wakes: float
    preemption_vetoes: float
    evictions: float
    unknown_spec_fields: float
    invalid_opt_outs: float
    def __init__(self, synced: _Optional[bool] = ..., generation: _Optional[float] = ..., classes: _Optional[int] = ..., nodes: _Optional[int] = ..., bound_pods: _Optional[int] = ..., pending_pods: _Optional[int] = ..., assumed_pods: _Optional[int] = ..., reserved_pods: _Optional[int] = ..., refused_pods: _Optional[int] = ..., hits: _Optional[float] = ..., misses: _Optional[float] = ..., bypasses: _Optional[float] = ..., evicted_classes: _Optional[float] = ..., audits: _Optional[float] = ..., audit_mismatches: _Optional[float] = ..., steered: _Optional[float] = ..., refusals: _Optional[float] = ..., wakes: _Optional[float] = ..., preemption_vetoes: _Optional[float] = ..., evictions: _Optional[float] = ..., unknown_spec_fields: _Optional[float] = ..., invalid_opt_outs: _Optional[float] = ...) -> None: ...

class InvalidateRequest(_message.Message):
    __slots__ = ("all", "class_ids", "nodes", "node_selector", "predicates")
    ALL_FIELD_NUMBER: _ClassVar[int]
    CLASS_IDS_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    NODE_SELECTOR_FIELD_NUMBER: _ClassVar[int]
    PREDICATES_FIELD_NUMBER: _ClassVar[int]
    all: bool
    class_ids: _containers.RepeatedScalarFieldContainer[str]
    nodes: _containers.RepeatedScalarFieldContainer[str]
    node_selector: str
    predicates: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, all: _Optional[bool] = ..., class_ids: _Optional[_Iterable[str]] = ..., nodes: _Optional[_Iterable[str]] = ..., node_selector: _Optional[str] = ..., predicates: _Optional[_Iterable[str]] = ...) -> None: ...

class InvalidateResponse(_message.Message):
    __slots__ = ("invalidated", "generation")
    INVALIDATED_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    invalidated: int
    generation: float
    def __init__(self, invalidated: _Optional[int] = ..., generation: _Optional[float] = ...) -> None: ...
