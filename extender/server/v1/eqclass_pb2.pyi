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
    __slots__ = ("classes", "splits", "opt_outs")
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    SPLITS_FIELD_NUMBER: _ClassVar[int]
    OPT_OUTS_FIELD_NUMBER: _ClassVar[int]
    classes: _containers.RepeatedCompositeFieldContainer[ClassSummary]
    splits: _containers.RepeatedCompositeFieldContainer[Split]
    opt_outs: _containers.RepeatedCompositeFieldContainer[OptOut]
    def __init__(self, classes: _Optional[_Iterable[_Union[ClassSummary, _Mapping]]] = ..., splits: _Optional[_Iterable[_Union[Split, _Mapping]]] = ..., opt_outs: _Optional[_Iterable[_Union[OptOut, _Mapping]]] = ...) -> None: ...

class OptOut(_message.Message):
    __slots__ = ("source", "pods")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    PODS_FIELD_NUMBER: _ClassVar[int]
    source: str
    pods: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, source: _Optional[str] = ..., pods: _Optional[_Iterable[str]] = ...) -> None: ...

class ClassSummary(_message.Message):
    __slots__ = ("class_id", "cached", "hits", "feasible_nodes", "pending_pods", "owners", "answered_pods", "hit_rate", "batched_pods", "not_batched")
    CLASS_ID_FIELD_NUMBER: _ClassVar[int]
    CACHED_FIELD_NUMBER: _ClassVar[int]
    HITS_FIELD_NUMBER: _ClassVar[int]
    FEASIBLE_NODES_FIELD_NUMBER: _ClassVar[int]
    PENDING_PODS_FIELD_NUMBER: _ClassVar[int]
    OWNERS_FIELD_NUMBER: _ClassVar[int]
    ANSWERED_PODS_FIELD_NUMBER: _ClassVar[int]
    HIT_RATE_FIELD_NUMBER: _ClassVar[int]
    BATCHED_PODS_FIELD_NUMBER: _ClassVar[int]
    NOT_BATCHED_FIELD_NUMBER: _ClassVar[int]
    class_id: str
    cached: bool
    hits: float
    feasible_nodes: int
    pending_pods: _containers.RepeatedScalarFieldContainer[str]
    owners: _containers.RepeatedScalarFieldContainer[str]
    answered_pods: float
    hit_rate: float
    batched_pods: float
    not_batched: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, class_id: _Optional[str] = ..., cached: _Optional[bool] = ..., hits: _Optional[float] = ..., feasible_nodes: _Optional[int] = ..., pending_pods: _Optional[_Iterable[str]] = ..., owners: _Optional[_Iterable[str]] = ..., answered_pods: _Optional[float] = ..., hit_rate: _Optional[float] = ..., batched_pods: _Optional[float] = ..., not_batched: _Optional[_Iterable[str]] = ...) -> None: ...

class Split(_message.Message):
    __slots__ = ("owner", "classes", "fields")
    OWNER_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    owner: str
    classes: int
    fields: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, owner: _Optional[str] = ..., classes: _Optional[int] = ..., fields: _Optional[_Iterable[str]] = ...) -> None: ...

class StatsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class StatsResponse(_message.Message):
    __slots__ = ("synced", "generation", "classes", "nodes", "bound_pods", "pending_pods", "assumed_pods", "reserved_pods", "refused_pods", "hits", "misses", "bypasses", "evicted_classes", "audits", "audit_mismatches", "steered", "refusals", "wakes", "preemption_vetoes", "evictions", "unknown_spec_fields", "invalid_opt_outs", "batch_bound")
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
    BATCH_BOUND_FIELD_NUMBER: _ClassVar[int]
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
    batch_bound: float
    def __init__(self, synced: _Optional[bool] = ..., generation: _Optional[float] = ..., classes: _Optional[int] = ..., nodes: _Optional[int] = ..., bound_pods: _Optional[int] = ..., pending_pods: _Optional[int] = ..., assumed_pods: _Optional[int] = ..., reserved_pods: _Optional[int] = ..., refused_pods: _Optional[int] = ..., hits: _Optional[float] = ..., misses: _Optional[float] = ..., bypasses: _Optional[float] = ..., evicted_classes: _Optional[float] = ..., audits: _Optional[float] = ..., audit_mismatches: _Optional[float] = ..., steered: _Optional[float] = ..., refusals: _Optional[float] = ..., wakes: _Optional[float] = ..., preemption_vetoes: _Optional[float] = ..., evictions: _Optional[float] = ..., unknown_spec_fields: _Optional[float] = ..., invalid_opt_outs: _Optional[float] = ..., batch_bound: _Optional[float] = ...) -> None: ...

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
    __slots__ = ("invalidated", "generation", "unknown_nodes")
    INVALIDATED_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_NODES_FIELD_NUMBER: _ClassVar[int]
    invalidated: int
    generation: float
    unknown_nodes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, invalidated: _Optional[int] = ..., generation: _Optional[float] = ..., unknown_nodes: _Optional[_Iterable[str]] = ...) -> None: ...

class ExplainRequest(_message.Message):
    __slots__ = ("pod", "name", "per_node", "objects")
    POD_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PER_NODE_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    pod: _struct_pb2.Struct
    name: str
    per_node: bool
    objects: _containers.RepeatedCompositeFieldContainer[_struct_pb2.Struct]
    def __init__(self, pod: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., name: _Optional[str] = ..., per_node: _Optional[bool] = ..., objects: _Optional[_Iterable[_Union[_struct_pb2.Struct, _Mapping]]] = ...) -> None: ...

class ExplainResponse(_message.Message):
    __slots__ = ("pod", "class_id", "verdict", "summary", "total_nodes", "feasible_nodes", "reasons", "changes", "nearest_misses", "waiting", "not_evaluated", "per_node", "scheduler_message", "opted_out_by", "choice")
    POD_FIELD_NUMBER: _ClassVar[int]
    CLASS_ID_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    TOTAL_NODES_FIELD_NUMBER: _ClassVar[int]
    FEASIBLE_NODES_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    NEAREST_MISSES_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    NOT_EVALUATED_FIELD_NUMBER: _ClassVar[int]
    PER_NODE_FIELD_NUMBER: _ClassVar[int]
    SCHEDULER_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    OPTED_OUT_BY_FIELD_NUMBER: _ClassVar[int]
    CHOICE_FIELD_NUMBER: _ClassVar[int]
    pod: str
    class_id: str
    verdict: str
    summary: str
    total_nodes: int
    feasible_nodes: int
    reasons: _containers.RepeatedCompositeFieldContainer[Reason]
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    nearest_misses: _containers.RepeatedCompositeFieldContainer[NodeReport]
    waiting: _containers.RepeatedScalarFieldContainer[str]
    not_evaluated: _containers.RepeatedScalarFieldContainer[str]
    per_node: _containers.RepeatedCompositeFieldContainer[NodeReport]
    scheduler_message: str
    opted_out_by: str
    choice: Choice
    def __init__(self, pod: _Optional[str] = ..., class_id: _Optional[str] = ..., verdict: _Optional[str] = ..., summary: _Optional[str] = ..., total_nodes: _Optional[int] = ..., feasible_nodes: _Optional[int] = ..., reasons: _Optional[_Iterable[_Union[Reason, _Mapping]]] = ..., changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ..., nearest_misses: _Optional[_Iterable[_Union[NodeReport, _Mapping]]] = ..., waiting: _Optional[_Iterable[str]] = ..., not_evaluated: _Optional[_Iterable[str]] = ..., per_node: _Optional[_Iterable[_Union[NodeReport, _Mapping]]] = ..., scheduler_message: _Optional[str] = ..., opted_out_by: _Optional[str] = ..., choice: _Optional[_Union[Choice, _Mapping]] = ...) -> None: ...

class Choice(_message.Message):
    __slots__ = ("chosen_by", "node", "runner_up", "scores")
    CHOSEN_BY_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    RUNNER_UP_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    chosen_by: str
    node: str
    runner_up: str
    scores: _containers.RepeatedCompositeFieldContainer[Score]
    def __init__(self, chosen_by: _Optional[str] = ..., node: _Optional[str] = ..., runner_up: _Optional[str] = ..., scores: _Optional[_Iterable[_Union[Score, _Mapping]]] = ...) -> None: ...

class Score(_message.Message):
    __slots__ = ("scorer", "node", "runner_up")
    SCORER_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    RUNNER_UP_FIELD_NUMBER: _ClassVar[int]
    scorer: str
    node: int
    runner_up: int
    def __init__(self, scorer: _Optional[str] = ..., node: _Optional[int] = ..., runner_up: _Optional[int] = ...) -> None: ...

class Reason(_message.Message):
    __slots__ = ("predicate", "reason", "nodes", "examples")
    PREDICATE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    predicate: str
    reason: str
    nodes: int
    examples: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, predicate: _Optional[str] = ..., reason: _Optional[str] = ..., nodes: _Optional[int] = ..., examples: _Optional[_Iterable[str]] = ...) -> None: ...

class Change(_message.Message):
    __slots__ = ("predicate", "change", "nodes")
    PREDICATE_FIELD_NUMBER: _ClassVar[int]
    CHANGE_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    predicate: str
    change: str
    nodes: int
    def __init__(self, predicate: _Optional[str] = ..., change: _Optional[str] = ..., nodes: _Optional[int] = ...) -> None: ...

class NodeReport(_message.Message):
    __slots__ = ("node", "blockers")
    NODE_FIELD_NUMBER: _ClassVar[int]
    BLOCKERS_FIELD_NUMBER: _ClassVar[int]
    node: str
    blockers: _containers.RepeatedCompositeFieldContainer[Blocker]
    def __init__(self, node: _Optional[str] = ..., blockers: _Optional[_Iterable[_Union[Blocker, _Mapping]]] = ...) -> None: ...

class Blocker(_message.Message):
    __slots__ = ("predicate", "reason", "detail")
    PREDICATE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    predicate: str
    reason: str
    detail: str
    def __init__(self, predicate: _Optional[str] = ..., reason: _Optional[str] = ..., detail: _Optional[str] = ...) -> None: ...

class ExplainPendingRequest(_message.Message):
    __slots__ = ("namespace", "limit")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    limit: int
    def __init__(self, namespace: _Optional[str] = ..., limit: _Optional[int] = ...) -> None: ...

class ExplainPendingResponse(_message.Message):
    __slots__ = ("classes", "pending_pods", "omitted_classes")
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    PENDING_PODS_FIELD_NUMBER: _ClassVar[int]
    OMITTED_CLASSES_FIELD_NUMBER: _ClassVar[int]
    classes: _containers.RepeatedCompositeFieldContainer[PendingClass]
    pending_pods: int
    omitted_classes: int
    def __init__(self, classes: _Optional[_Iterable[_Union[PendingClass, _Mapping]]] = ..., pending_pods: _Optional[int] = ..., omitted_classes: _Optional[int] = ...) -> None: ...

class PendingClass(_message.Message):
    __slots__ = ("pods", "owners", "explanation")
    PODS_FIELD_NUMBER: _ClassVar[int]
    OWNERS_FIELD_NUMBER: _ClassVar[int]
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    pods: _containers.RepeatedScalarFieldContainer[str]
    owners: _containers.RepeatedScalarFieldContainer[str]
    explanation: ExplainResponse
    def __init__(self, pods: _Optional[_Iterable[str]] = ..., owners: _Optional[_Iterable[str]] = ..., explanation: _Optional[_Union[ExplainResponse, _Mapping]] = ...) -> None: ...

class CapacityRequest(_message.Message):
    __slots__ = ("pod", "replicas", "shapes", "remove_nodes", "remove_node_selector", "add_nodes", "pending", "objects")
    POD_FIELD_NUMBER: _ClassVar[int]
    REPLICAS_FIELD_NUMBER: _ClassVar[int]
    SHAPES_FIELD_NUMBER: _ClassVar[int]
    REMOVE_NODES_FIELD_NUMBER: _ClassVar[int]
    REMOVE_NODE_SELECTOR_FIELD_NUMBER: _ClassVar[int]
    ADD_NODES_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    pod: _struct_pb2.Struct
    replicas: int
    shapes: _containers.RepeatedCompositeFieldContainer[Shape]
    remove_nodes: _containers.RepeatedScalarFieldContainer[str]
    remove_node_selector: str
    add_nodes: _containers.RepeatedCompositeFieldContainer[NodeCopies]
    pending: bool
    objects: _containers.RepeatedCompositeFieldContainer[_struct_pb2.Struct]
    def __init__(self, pod: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., replicas: _Optional[int] = ..., shapes: _Optional[_Iterable[_Union[Shape, _Mapping]]] = ..., remove_nodes: _Optional[_Iterable[str]] = ..., remove_node_selector: _Optional[str] = ..., add_nodes: _Optional[_Iterable[_Union[NodeCopies, _Mapping]]] = ..., pending: _Optional[bool] = ..., objects: _Optional[_Iterable[_Union[_struct_pb2.Struct, _Mapping]]] = ...) -> None: ...

class Shape(_message.Message):
    __slots__ = ("name", "pod", "replicas", "per_node")
    NAME_FIELD_NUMBER: _ClassVar[int]
    POD_FIELD_NUMBER: _ClassVar[int]
    REPLICAS_FIELD_NUMBER: _ClassVar[int]
    PER_NODE_FIELD_NUMBER: _ClassVar[int]
    name: str
    pod: _struct_pb2.Struct
    replicas: int
    per_node: bool
    def __init__(self, name: _Optional[str] = ..., pod: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., replicas: _Optional[int] = ..., per_node: _Optional[bool] = ...) -> None: ...

class NodeCopies(_message.Message):
    __slots__ = ("like", "count", "auto")
    LIKE_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    AUTO_FIELD_NUMBER: _ClassVar[int]
    like: str
    count: int
    auto: bool
    def __init__(self, like: _Optional[str] = ..., count: _Optional[int] = ..., auto: _Optional[bool] = ...) -> None: ...

class CapacityResponse(_message.Message):
    __slots__ = ("replicas", "fits", "order_dependent", "total_nodes", "shapes", "placements", "notes", "unsure", "added_nodes", "displaced", "moves", "unmanaged_pods", "blocking_budgets")
    REPLICAS_FIELD_NUMBER: _ClassVar[int]
    FITS_FIELD_NUMBER: _ClassVar[int]
    ORDER_DEPENDENT_FIELD_NUMBER: _ClassVar[int]
    TOTAL_NODES_FIELD_NUMBER: _ClassVar[int]
    SHAPES_FIELD_NUMBER: _ClassVar[int]
    PLACEMENTS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    UNSURE_FIELD_NUMBER: _ClassVar[int]
    ADDED_NODES_FIELD_NUMBER: _ClassVar[int]
    DISPLACED_FIELD_NUMBER: _ClassVar[int]
    MOVES_FIELD_NUMBER: _ClassVar[int]
    UNMANAGED_PODS_FIELD_NUMBER: _ClassVar[int]
    BLOCKING_BUDGETS_FIELD_NUMBER: _ClassVar[int]
    replicas: int
    fits: bool
    order_dependent: bool
    total_nodes: int
    shapes: _containers.RepeatedCompositeFieldContainer[ShapeCapacity]
    placements: _containers.RepeatedCompositeFieldContainer[Placement]
    notes: _containers.RepeatedScalarFieldContainer[str]
    unsure: bool
    added_nodes: int
    displaced: _containers.RepeatedCompositeFieldContainer[ShapeCapacity]
    moves: _containers.RepeatedCompositeFieldContainer[Placement]
    unmanaged_pods: _containers.RepeatedScalarFieldContainer[str]
    blocking_budgets: _containers.RepeatedCompositeFieldContainer[BlockingBudget]
    def __init__(self, replicas: _Optional[int] = ..., fits: _Optional[bool] = ..., order_dependent: _Optional[bool] = ..., total_nodes: _Optional[int] = ..., shapes: _Optional[_Iterable[_Union[ShapeCapacity, _Mapping]]] = ..., placements: _Optional[_Iterable[_Union[Placement, _Mapping]]] = ..., notes: _Optional[_Iterable[str]] = ..., unsure: _Optional[bool] = ..., added_nodes: _Optional[int] = ..., displaced: _Optional[_Iterable[_Union[ShapeCapacity, _Mapping]]] = ..., moves: _Optional[_Iterable[_Union[Placement, _Mapping]]] = ..., unmanaged_pods: _Optional[_Iterable[str]] = ..., blocking_budgets: _Optional[_Iterable[_Union[BlockingBudget, _Mapping]]] = ...) -> None: ...

class BlockingBudget(_message.Message):
    __slots__ = ("name", "pods", "reason")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PODS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    name: str
    pods: int
    reason: str
    def __init__(self, name: _Optional[str] = ..., pods: _Optional[int] = ..., reason: _Optional[str] = ...) -> None: ...

class ShapeCapacity(_message.Message):
    __slots__ = ("name", "class_id", "replicas", "wanted", "at_least", "nodes", "zones", "reasons", "summary", "changes", "left_over")
    class ZonesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    CLASS_ID_FIELD_NUMBER: _ClassVar[int]
    REPLICAS_FIELD_NUMBER: _ClassVar[int]
    WANTED_FIELD_NUMBER: _ClassVar[int]
    AT_LEAST_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    ZONES_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    LEFT_OVER_FIELD_NUMBER: _ClassVar[int]
    name: str
    class_id: str
    replicas: int
    wanted: int
    at_least: bool
    nodes: int
    zones: _containers.ScalarMap[str, int]
    reasons: _containers.RepeatedCompositeFieldContainer[Reason]
    summary: str
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    left_over: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., class_id: _Optional[str] = ..., replicas: _Optional[int] = ..., wanted: _Optional[int] = ..., at_least: _Optional[bool] = ..., nodes: _Optional[int] = ..., zones: _Optional[_Mapping[str, int]] = ..., reasons: _Optional[_Iterable[_Union[Reason, _Mapping]]] = ..., summary: _Optional[str] = ..., changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ..., left_over: _Optional[_Iterable[str]] = ...) -> None: ...

class Placement(_message.Message):
    __slots__ = ("shape", "node", "replicas")
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    REPLICAS_FIELD_NUMBER: _ClassVar[int]
    shape: str
    node: str
    replicas: int
    def __init__(self, shape: _Optional[str] = ..., node: _Optional[str] = ..., replicas: _Optional[int] = ...) -> None: ...

class DiffClassesRequest(_message.Message):
    __slots__ = ("a", "b")
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    a: Subject
    b: Subject
    def __init__(self, a: _Optional[_Union[Subject, _Mapping]] = ..., b: _Optional[_Union[Subject, _Mapping]] = ...) -> None: ...

class Subject(_message.Message):
    __slots__ = ("pod", "name", "class_id")
    POD_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CLASS_ID_FIELD_NUMBER: _ClassVar[int]
    pod: _struct_pb2.Struct
    name: str
    class_id: str
    def __init__(self, pod: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., name: _Optional[str] = ..., class_id: _Optional[str] = ...) -> None: ...

class DiffClassesResponse(_message.Message):
    __slots__ = ("class_id_a", "class_id_b", "differences")
    CLASS_ID_A_FIELD_NUMBER: _ClassVar[int]
    CLASS_ID_B_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCES_FIELD_NUMBER: _ClassVar[int]
    class_id_a: str
    class_id_b: str
    differences: _containers.RepeatedCompositeFieldContainer[Difference]
    def __init__(self, class_id_a: _Optional[str] = ..., class_id_b: _Optional[str] = ..., differences: _Optional[_Iterable[_Union[Difference, _Mapping]]] = ...) -> None: ...

class Difference(_message.Message):
    __slots__ = ("field", "a", "b")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    field: str
    a: str
    b: str
    def __init__(self, field: _Optional[str] = ..., a: _Optional[str] = ..., b: _Optional[str] = ...) -> None: ...

class ListGangsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListGangsResponse(_message.Message):
    __slots__ = ("gangs",)
    GANGS_FIELD_NUMBER: _ClassVar[int]
    gangs: _containers.RepeatedCompositeFieldContainer[GangSummary]
    def __init__(self, gangs: _Optional[_Iterable[_Union[GangSummary, _Mapping]]] = ...) -> None: ...

class GangSummary(_message.Message):
    __slots__ = ("namespace", "name", "convention", "queue", "state", "waiting_for", "minimum", "bound", "succeeded", "pending_pods")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CONVENTION_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    WAITING_FOR_FIELD_NUMBER: _ClassVar[int]
    MINIMUM_FIELD_NUMBER: _ClassVar[int]
    BOUND_FIELD_NUMBER: _ClassVar[int]
    SUCCEEDED_FIELD_NUMBER: _ClassVar[int]
    PENDING_PODS_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    name: str
    convention: str
    queue: str
    state: str
    waiting_for: str
    minimum: int
    bound: int
    succeeded: int
    pending_pods: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, namespace: _Optional[str] = ..., name: _Optional[str] = ..., convention: _Optional[str] = ..., queue: _Optional[str] = ..., state: _Optional[str] = ..., waiting_for: _Optional[str] = ..., minimum: _Optional[int] = ..., bound: _Optional[int] = ..., succeeded: _Optional[int] = ..., pending_pods: _Optional[_Iterable[str]] = ...) -> None: ...

class SetCheckRequest(_message.Message):
    __slots__ = ("check", "state", "namespace", "pod", "gang", "uids", "attempt", "message")
    CHECK_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    POD_FIELD_NUMBER: _ClassVar[int]
    GANG_FIELD_NUMBER: _ClassVar[int]
    UIDS_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    check: str
    state: str
    namespace: str
    pod: str
    gang: str
    uids: _containers.RepeatedScalarFieldContainer[str]
    attempt: int
    message: str
    def __init__(self, check: _Optional[str] = ..., state: _Optional[str] = ..., namespace: _Optional[str] = ..., pod: _Optional[str] = ..., gang: _Optional[str] = ..., uids: _Optional[_Iterable[str]] = ..., attempt: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class SetCheckResponse(_message.Message):
    __slots__ = ("pods",)
    PODS_FIELD_NUMBER: _ClassVar[int]
    pods: _containers.RepeatedCompositeFieldContainer[CheckOutcome]
    def __init__(self, pods: _Optional[_Iterable[_Union[CheckOutcome, _Mapping]]] = ...) -> None: ...

class CheckOutcome(_message.Message):
    __slots__ = ("pod", "uid", "state", "attempt", "changed", "ignored_because")
    POD_FIELD_NUMBER: _ClassVar[int]
    UID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    CHANGED_FIELD_NUMBER: _ClassVar[int]
    IGNORED_BECAUSE_FIELD_NUMBER: _ClassVar[int]
    pod: str
    uid: str
    state: str
    attempt: int
    changed: bool
    ignored_because: str
    def __init__(self, pod: _Optional[str] = ..., uid: _Optional[str] = ..., state: _Optional[str] = ..., attempt: _Optional[int] = ..., changed: _Optional[bool] = ..., ignored_because: _Optional[str] = ...) -> None: ...
