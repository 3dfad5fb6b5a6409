"""Short builders of plain Kubernetes objects, valid both for a real API server and in process."""

import uuid

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
IMAGE = "example.com/app:1"
CSI_DRIVER = "disk.example.com"


def present(**fields) -> dict:
    """The fields that are not None."""
    return {key: value for key, value in fields.items() if value is not None}


def resource(api_version, kind, name, namespace=None, labels=None, annotations=None, uid=None, **body):
    """Any object. Its UID follows from its name, so give `uid` to model a re-created one."""
    uid = uid or str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}/{namespace}/{name}"))
    metadata = present(name=name, namespace=namespace, uid=uid, labels=labels, annotations=annotations)
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **present(**body)}


def namespace(name, labels=None):
    return resource("v1", "Namespace", name, labels={"kubernetes.io/metadata.name": name, **(labels or {})})


def node(
    name, *, cpu="8", memory="32Gi", pods=110, resources=None, zone=None, labels=None, taints=None, **spec
):
    """`resources` adds to what is allocatable; other keywords go into the spec (`unschedulable=True`)."""
    allocatable = _quantities({"cpu": cpu, "memory": memory, "pods": pods, **(resources or {})})
    labels = present(**{HOSTNAME: name, ZONE: zone, **(labels or {})})
    status = {"allocatable": allocatable, "capacity": dict(allocatable)}
    return resource("v1", "Node", name, labels=labels, spec=present(taints=taints, **spec), status=status)


def taint(key, value=None, effect="NoSchedule"):
    return present(key=key, value=value, effect=effect)


def toleration(key=None, value=None, effect=None):
    return present(key=key, operator="Exists" if value is None else "Equal", value=value, effect=effect)


def host_port(port, protocol=None, ip=None):
    return present(containerPort=port, hostPort=port, protocol=protocol, hostIP=ip)


def container(name="app", *, cpu=None, memory=None, requests=None, ports=None, sidecar=False, image=IMAGE):
    requests = _quantities({"cpu": cpu, "memory": memory, **(requests or {})})
    # The API server wants a limit equal to the request for whatever cannot be overcommitted.
    limits = {key: value for key, value in requests.items() if "/" in key or key.startswith("hugepages-")}
    return present(
        name=name,
        image=image,
        resources=present(requests=requests or None, limits=limits or None),
        ports=ports,
        restartPolicy="Always" if sidecar else None,
    )


def expression(key, operator, *values):
    return present(key=key, operator=operator, values=list(values) or None)


def selector(labels=None, *expressions):
    return present(matchLabels=labels, matchExpressions=list(expressions) or None)


def node_term(*expressions, fields=None):
    return present(matchExpressions=list(expressions) or None, matchFields=fields)


def pod_term(labels, key=HOSTNAME, **fields):
    """An affinity or anti-affinity term. Other keywords are API fields, such as `namespaces`."""
    return present(**{"labelSelector": selector(labels), "topologyKey": key, **fields})


def spread(labels, key=ZONE, max_skew=1, *, hard=True, **fields):
    """A topology spread constraint. Other keywords are API fields, such as `minDomains`."""
    when = "DoNotSchedule" if hard else "ScheduleAnyway"
    return pod_term(labels, key, maxSkew=max_skew, whenUnsatisfiable=when, **fields)


def pod_spec(
    *,
    cpu=None,
    memory=None,
    requests=None,
    ports=None,
    node=None,
    node_selector=None,
    node_affinity=None,
    pod_affinity=None,
    anti_affinity=None,
    preferred_nodes=None,
    preferred_affinity=None,
    preferred_anti_affinity=None,
    spread=None,
    claims=(),
    **fields,
):
    """Affinities are lists of terms, the preferred ones of (weight, term).

    Other keywords are API fields: `tolerations`, `priority`, `containers`, `initContainers`, ...
    """
    required_nodes = {"nodeSelectorTerms": node_affinity} if node_affinity else None
    affinity = present(
        nodeAffinity=_affinity(required_nodes, preferred_nodes, "preference"),
        podAffinity=_affinity(pod_affinity, preferred_affinity, "podAffinityTerm"),
        podAntiAffinity=_affinity(anti_affinity, preferred_anti_affinity, "podAffinityTerm"),
    )
    volumes = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]
    spec = present(
        containers=[container(cpu=cpu, memory=memory, requests=requests, ports=ports)],
        schedulerName="default-scheduler",
        nodeName=node,
        nodeSelector=node_selector,
        affinity=affinity or None,
        topologySpreadConstraints=spread or None,
        volumes=volumes or None,
    )
    return spec | present(**fields)


def pod(
    name, *, namespace="default", labels=None, annotations=None, uid=None, owner=None, status=None, **spec
):
    """`owner` is the controlling object itself. Other keywords are those of `pod_spec`."""
    built = resource("v1", "Pod", name, namespace, labels, annotations, uid, spec=pod_spec(**spec))
    built["status"] = status or {"phase": "Pending"}
    if owner:
        built["metadata"]["ownerReferences"] = [controller_reference(owner)]
    return built


def controller_reference(owner):
    identity = {key: owner["metadata"][key] for key in ("name", "uid")}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **identity, "controller": True}


def realistic_pod(name, **options):
    """About 4 KB, with the per-pod noise of a real one: env, a token volume and managedFields."""
    built = pod(name, **{"cpu": "100m", "memory": "128Mi", **options})
    token = f"kube-api-access-{built['metadata']['uid'][:5]}"
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
    ]
    spec = built["spec"]
    spec.setdefault("serviceAccountName", "default")
    spec["volumes"] = [*spec.get("volumes", []), {"name": token, "projected": {"sources": sources}}]
    env = [{"name": f"APP_SETTING_{index}", "value": f"{name}-value-{index}"} for index in range(22)]
    mount = {"name": token, "readOnly": True, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}
    first, *others = spec["containers"]
    spec["containers"] = [first | {"env": env, "volumeMounts": [mount]}, *others]
    owned_env = {f'k:{{"name":"{item["name"]}"}}': {".": {}, "f:name": {}, "f:value": {}} for item in env}
    built["metadata"]["managedFields"] = [
        {
            "manager": "kube-controller-manager",
            "operation": "Update",
            "apiVersion": "v1",
            "time": "2025-01-01T00:00:00Z",
            "fieldsType": "FieldsV1",
            "fieldsV1": {"f:spec": {"f:containers": {'k:{"name":"app"}': {"f:env": owned_env}}}},
        }
    ]
    return built


def deployment(name, replicas, **options):
    """Pods are labelled app=<name>. `annotations` go on the controller; the rest is as for `pod`."""
    fields = {"replicas": replicas, "selector": selector({"app": name})}
    return _workload("apps/v1", "Deployment", name, fields, **options)


def stateful_set(name, replicas, *, claim_templates=None, **options):
    # Parallel, because no kubelet ever reports the first replica ready.
    fields = {"replicas": replicas, "selector": selector({"app": name}), "podManagementPolicy": "Parallel"}
    fields |= present(serviceName=name, volumeClaimTemplates=claim_templates)
    return _workload("apps/v1", "StatefulSet", name, fields, **options)


def indexed_job(name, replicas, **options):
    fields = {"completions": replicas, "parallelism": replicas, "completionMode": "Indexed"}
    return _workload("batch/v1", "Job", name, fields, restartPolicy="Never", **options)


def pod_group(name, minimum=None, *, api_version="scheduling.x-k8s.io/v1alpha1", **spec):
    return resource(api_version, "PodGroup", name, "default", spec=present(minMember=minimum, **spec))


def gang_labels(name, minimum):
    """The convention that needs no PodGroup."""
    prefix = "pod-group.scheduling.sigs.k8s.io"
    return {f"{prefix}/name": name, f"{prefix}/min-available": str(minimum)}


def members(gang, minimum, count=None, *, prefix=None, labels=None, **options):
    """Pods of one gang, named after it and numbered from 0."""
    labels = gang_labels(gang, minimum) | (labels or {})
    return [pod(f"{prefix or gang}{index}", labels=labels, **options) for index in range(count or minimum)]


def storage_class(name, *, zones=None, binding="WaitForFirstConsumer", provisioner=CSI_DRIVER):
    allowed = [{"matchLabelExpressions": [{"key": ZONE, "values": zones}]}] if zones else None
    fields = {"provisioner": provisioner, "volumeBindingMode": binding, "allowedTopologies": allowed}
    return resource("storage.k8s.io/v1", "StorageClass", name, **fields)


def persistent_volume(name, *, zone=None, claim=None, namespace="default", storage_class="", labels=None):
    terms = [node_term(expression(ZONE, "In", zone))]
    spec = present(
        capacity={"storage": "1Gi"},
        accessModes=["ReadWriteOnce"],
        storageClassName=storage_class,
        csi={"driver": CSI_DRIVER, "volumeHandle": name},
        nodeAffinity={"required": {"nodeSelectorTerms": terms}} if zone else None,
        claimRef={"namespace": namespace, "name": claim} if claim else None,
    )
    return resource("v1", "PersistentVolume", name, labels=labels, spec=spec)


def persistent_volume_claim(name, *, volume=None, namespace="default", storage_class=""):
    """With `volume`, a claim that the scheduler takes as bound."""
    spec = present(
        accessModes=["ReadWriteOnce"],
        resources={"requests": {"storage": "1Gi"}},
        storageClassName=storage_class,
        volumeName=volume,
    )
    annotations = {"pv.kubernetes.io/bind-completed": "yes"} if volume else None
    return resource("v1", "PersistentVolumeClaim", name, namespace, annotations=annotations, spec=spec)


def _workload(api_version, kind, name, fields, *, namespace="default", labels=None, annotations=None, **spec):
    template = {"metadata": {"labels": {"app": name, **(labels or {})}}, "spec": pod_spec(**spec)}
    spec = fields | {"template": template}
    return resource(api_version, kind, name, namespace, annotations=annotations, spec=spec)


def _affinity(required, preferred, term_field):
    weighted = [{"weight": weight, term_field: term} for weight, term in preferred or ()]
    rules = present(
        requiredDuringSchedulingIgnoredDuringExecution=required or None,
        preferredDuringSchedulingIgnoredDuringExecution=weighted or None,
    )
    return rules or None


def _quantities(amounts):
    return {name: str(amount) for name, amount in amounts.items() if amount is not None}
