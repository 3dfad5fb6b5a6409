"""Questions whose answer people act on, from the files to the exit code."""

import json

import pytest
import yaml

from devkit import builders as b

WEB = {"app": "web"}
GPU = "example.com/gpu"
THREE = [b.node(f"n{index}", cpu=4, memory="16Gi", zone=zone) for index, zone in enumerate("abc")]


@pytest.fixture
def ask(eqclass, tmp_path):
    """`given` goes to -f, as objects or as text."""

    def ask(*arguments, cluster=THREE, given=None):
        (tmp_path / "cluster").write_text(json.dumps({"kind": "List", "items": cluster}))
        if given:
            (tmp_path / "in.yaml").write_text(given if isinstance(given, str) else yaml.safe_dump_all(given))
            arguments = (*arguments, "-f", tmp_path / "in.yaml")
        outcome = eqclass(*arguments, "--snapshot", tmp_path / "cluster")
        outcome.json = json.loads(
            eqclass(*arguments, "--snapshot", tmp_path / "cluster", "-o", "json").out or "{}"
        )
        return outcome

    return ask


def counts(outcome):
    return {each["name"]: (each["replicas"], each.get("wanted")) for each in outcome.json["shapes"]}


def changes(answer):
    return [each["change"] for each in answer["changes"]]


def daemon_set(name, **options):
    made = b.deployment(name, 1, **options) | {"kind": "DaemonSet"}
    del made["spec"]["replicas"]
    return made


def custom(kind, group="example.com", **spec):
    return b.resource(f"{group}/v1", kind, "main", spec=spec)


def pods_of(name, nodes, **options):
    owner = b.resource("apps/v1", "ReplicaSet", name)
    return [
        b.realistic_pod(f"{name}-{index}", labels={"app": name}, owner=owner, node=node, **options)
        for index, node in enumerate(nodes)
    ]


def test_a_daemon_set_takes_its_room_first_and_on_added_nodes(ask):
    given = [b.deployment("web", 5, cpu=2), daemon_set("agent", cpu=1)]
    outcome = ask("capacity", given=given)
    assert (outcome.code, counts(outcome)) == (3, {"Deployment/web": (3, 5), "DaemonSet/agent": (3, 3)})
    outcome = ask("capacity", "--add-node", "n0=auto", given=given)
    assert (outcome.code, outcome.json["addedNodes"], counts(outcome)["DaemonSet/agent"]) == (0, 2, (5, 5))
    assert outcome.out.startswith("Nodes to add: 2.")


def test_a_daemon_set_wants_each_node_that_it_may_use(ask):
    cluster = [*THREE, b.node("gpu", taints=[b.taint("gpu")]), b.pod("large", cpu=4, node="n1")]
    outcome = ask("capacity", cluster=cluster, given=[daemon_set("agent", cpu="500m")])
    assert (outcome.code, outcome.err) == (3, "eqclass: DaemonSet/agent: room for 2 of 3\n")
    assert [each["examples"] for each in outcome.json["shapes"][0]["reasons"]] == [["n1"]]


def test_a_repeated_selector_is_read(ask):
    text = yaml.safe_dump(b.deployment("web", 2, cpu=7)) + "  selector: {matchLabels: {app: web}}\n"
    assert ask("capacity", given=text).err == "eqclass: Deployment/web: room for 0 of 2\n"


def test_an_autoscalers_minimum_is_wanted(ask):
    web = b.deployment("web", 1, cpu=2)
    del web["spec"]["replicas"]
    spec = {"minReplicas": 10, "maxReplicas": 20, "scaleTargetRef": {"kind": "Deployment", "name": "web"}}
    outcome = ask(
        "capacity", given=[web, b.resource("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec)]
    )
    assert (outcome.code, outcome.err) == (3, "eqclass: Deployment/web: room for 6 of 10\n")


def test_a_groups_minimum_is_wanted(ask):
    groups = [
        {"groupName": name, "minReplicas": least, "maxReplicas": 10, "template": {"spec": b.pod_spec(cpu=2)}}
        for name, least in (("floor", 8), ("idle", 0))
    ]
    outcome = ask("capacity", given=[custom("Cluster", workerGroupSpecs=groups)])
    assert (outcome.code, counts(outcome)) == (3, {"Cluster/main/floor": (6, 8), "Cluster/main/idle": (0, 0)})


@pytest.mark.parametrize(
    ("beside", "group"), [([], "example.k8s.io"), ([b.deployment("operator", 1, cpu="100m")], "example.com")]
)
@pytest.mark.parametrize(
    ("spec", "fields"),
    [
        (
            {"replicas": 2, "resources": {"requests": {"memory": "64Gi"}}},
            "spec.replicas, spec.resources.requests",
        ),
        (
            {"run": {"cores": 2, "instances": 20, "template": {"spec": b.pod_spec()}}},
            "spec.run.cores, spec.run.instances",
        ),
    ],
)
def test_a_workload_that_is_not_read_in_full_is_named(ask, beside, group, spec, fields):
    outcome = ask("capacity", given=[*beside, custom("Store", group, **spec)])
    assert outcome.code == 4
    assert outcome.err.startswith("note: Store/main (")
    assert fields in outcome.err


def test_a_claim_in_the_same_file_counts(ask):
    cluster, db = [*THREE, b.storage_class("disk", zones=["a", "b"])], b.deployment("db", 1, claims=["data"])
    given = [b.persistent_volume_claim("data", storage_class="disk"), db]
    answer = ask("explain", cluster=cluster, given=given).json
    assert (answer["verdict"], answer["feasibleNodes"]) == ("fits", 2)
    assert ask("capacity", cluster=cluster, given=given).code == 0
    # The new volume may be in a zone that the second replica is not.
    assert ask("capacity", "--replicas", 2, cluster=cluster, given=given).code == 4
    assert ask("explain", cluster=cluster, given=[db]).json["waiting"] == ["The claim data does not exist."]
    assert ask("capacity", cluster=cluster, given=[db]).code == 3


def test_a_quota_lowers_the_count_and_is_named(ask):
    quota = b.resource("v1", "ResourceQuota", "team", "default", spec={"hard": {"requests.cpu": "4"}})
    cluster, web = [b.node(f"n{index}") for index in range(3)], b.deployment("web", 10, cpu=1)
    for outcome in (
        ask("capacity", cluster=[*cluster, quota], given=[web]),
        ask("capacity", cluster=cluster, given=[quota, web]),
    ):
        assert (outcome.code, outcome.json["replicas"]) == (3, 4)
        assert "The ResourceQuota default/team allows 4 more: requests.cpu has 4 of 4 left" in outcome.out


def test_a_quota_whose_kind_is_mistyped_is_not_passed_over(ask):
    outcome = ask("capacity", given=[b.resource("v1", "Resourcequota", "team"), b.deployment("web", 1)])
    assert (outcome.code, "'Resourcequota' is not a kind" in outcome.err) == (2, True)


def test_a_limit_range_supplies_what_a_quota_demands(ask):
    quota = b.resource("v1", "ResourceQuota", "team", "default", spec={"hard": {"limits.cpu": "4"}})
    limits = [{"type": "Container", "default": {"cpu": "2"}}]
    given = [b.deployment("web", 2, cpu=1), quota]
    assert "only if every container sets limits.cpu" in ask("capacity", given=given).out
    given.append(b.resource("v1", "LimitRange", "l", "default", spec={"limits": limits}))
    assert ask("capacity", given=given).json["replicas"] == 2


def test_devices_make_the_answer_unsure(ask):
    given = [b.deployment("train", 1, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "one"}])]
    assert ask("explain", given=given).json["verdict"] == "unsure"
    outcome = ask("capacity", given=given)
    assert (outcome.code, outcome.json["unsure"]) == (4, True)


@pytest.mark.parametrize(
    ("reason", "message"), [("Unschedulable", "3 no licence"), ("SchedulerError", "refused")]
)
def test_the_schedulers_message_is_shown_and_so_is_a_disagreement(ask, reason, message):
    status = {
        "conditions": [{"type": "PodScheduled", "status": "False", "reason": reason, "message": message}]
    }
    cluster = [*THREE, b.pod("small", status=status), b.pod("large", cpu=9, status=status)]
    small, large = (ask("explain", name, cluster=cluster) for name in ("small", "large"))
    assert (small.json["verdict"], large.json["verdict"]) == ("unsure", "too-large")
    assert ("disagrees" in small.out, "disagrees" in large.out) == (True, False)
    for outcome in (small, large, ask("explain", cluster=cluster)):
        assert f"The scheduler's last message:\n  {message}\n" in outcome.out


def test_without_a_server_every_scheduler_name_is_covered(ask):
    cluster = [*THREE, *b.members("train", 9, cpu=2, schedulerName="eqclass")]
    (waiting,) = ask("explain", "train0", cluster=cluster).json["waiting"]
    assert [waiting] == ask("explain", "train0", "--scheduler-name", "eqclass", cluster=cluster).json[
        "waiting"
    ]
    assert "6" in waiting
    assert len(ask("classes", cluster=cluster).json["classes"][0]["pendingPods"]) == 9
    assert ask("capacity", given=[b.deployment("web", 1, schedulerName="eqclass")]).code == 0


def test_the_schedulers_config_applies(ask, tmp_path):
    in_a = {"nodeSelectorTerms": [b.node_term(b.expression(b.ZONE, "In", "a"))]}
    added = {"addedAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": in_a}}
    profiles = [
        {"schedulerName": "default-scheduler", "pluginConfig": [{"name": "NodeAffinity", "args": added}]}
    ]
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    (tmp_path / "scheduler").write_text(json.dumps(config | {"profiles": profiles}))
    flags, web = ["--scheduler-config", tmp_path / "scheduler"], b.deployment("web", 5, cpu=1)
    assert ask("explain", *flags, given=[web]).json["feasibleNodes"] == 1
    assert ask("capacity", *flags, given=[web]).json["replicas"] == 4
    assert ask("explain", *flags, given=[b.pod("p", schedulerName="other")]).json["verdict"] == "unsure"


def test_a_profiles_default_spread_limits_a_new_workload(ask, tmp_path):
    spread = {"maxSkew": 1, "topologyKey": b.ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    args = {"defaultingType": "List", "defaultConstraints": [spread]}
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    config["profiles"] = [{"pluginConfig": [{"name": "PodTopologySpread", "args": args}]}]
    (tmp_path / "scheduler").write_text(json.dumps(config))
    flags, cluster = (
        ["--scheduler-config", tmp_path / "scheduler"],
        [*THREE, b.pod("large", cpu=4, node="n0")],
    )
    assert (
        ask("capacity", *flags, cluster=cluster, given=[b.deployment("web", 6, cpu=1)]).json["replicas"] == 2
    )
    assert ask("capacity", *flags, cluster=cluster, given=[b.pod("bare", cpu=1)]).json["replicas"] == 8


def test_replicas_that_repel_each_other_get_a_remedy(ask):
    apart = {"anti_affinity": [b.pod_term(WEB, b.ZONE)]}
    explained = ask(
        "explain", "web-4", cluster=[*THREE, *pods_of("web", ["n0", "n1", "n2", None, None], **apart)]
    )
    counted = ask("capacity", given=[b.deployment("web", 5, **apart)])
    for outcome, answer in ((explained, explained.json), (counted, counted.json["shapes"][0])):
        assert "each of the 3 zones that it may use has one" in outcome.out
        assert changes(answer) == [
            "make the pod anti-affinity preferred, in the running replicas too",
            "add a node in a new zone",
        ]


def test_a_gang_member_is_told_what_the_whole_gang_lacks(ask):
    cluster = [b.node(f"n{index}", resources={GPU: 8}) for index in range(4)]
    cluster += [b.pod(f"busy{index}", requests={GPU: 8}, node=f"n{index}") for index in range(4)]
    answer = ask("explain", "train0", cluster=[*cluster, *b.members("train", 4, requests={GPU: 8})]).json
    assert changes(answer) == []
    assert f"32 {GPU}" in " ".join([answer["summary"], *answer["waiting"]])


def test_a_daemons_pod_is_told_what_its_node_lacks(ask):
    pinned = [b.node_term(fields=[b.expression("metadata.name", "In", "n1")])]
    agent = b.pod("agent", cpu="500m", node_affinity=pinned, owner=daemon_set("agent"))
    answer = ask("explain", "agent", cluster=[*THREE, b.pod("large", cpu="3800m", node="n1"), agent]).json
    assert answer["summary"] == "It can run only on n1, which lacks 300m cpu."
    assert sorted(changes(answer)) == ["free 300m cpu on n1", "lower the cpu request from 500m to 200m"]


def test_losing_a_zone_lists_the_pods_left_over(ask):
    nodes = [b.node(f"{zone}{index}", zone=zone) for zone in "abc" for index in range(3)]
    names = [each["metadata"]["name"] for each in nodes]
    cluster = [*nodes, *pods_of("web", names * 2, cpu=2), *pods_of("api", names * 2, cpu=1)]
    outcome = ask("capacity", "--remove-node-selector", f"{b.ZONE}=a", cluster=cluster)
    assert (outcome.code, outcome.err) == (3, "eqclass: ReplicaSet/default/api: room for 0 of 6\n")
    assert outcome.out.startswith("Pods to move: 12. Placed again: 6. Left over: 6.\n")
    assert "Left over: default/api-0, default/api-1, " in outcome.out
    assert ask("capacity", "--remove-node", "a0", cluster=cluster).code == 0


def test_many_pending_pods_are_a_few_classes(ask):
    pods = [*pods_of("web", [None] * 100, cpu="200m"), *pods_of("api", [None] * 39, cpu=1)]
    piped = ask("capacity", given=json.dumps({"kind": "List", "items": pods}))
    assert {name: wanted for name, (_, wanted) in counts(piped).items()} == {
        "ReplicaSet/web": 100,
        "ReplicaSet/api": 39,
    }
    outcome = ask("capacity", "--pending", "--add-node", "n0=auto", cluster=[*THREE, *pods])
    assert (outcome.code, outcome.json["addedNodes"], len(counts(outcome))) == (0, 12, 2)
    assert ask("capacity", "--pending", cluster=[*THREE, *pods]).code == 3
    assert ask("capacity", "--pending").out == "No pod is pending.\n"


def test_an_opt_out_is_shown_with_its_source(ask):
    fleet = b.resource(
        "example.com/v1", "Fleet", "blue", "default", annotations={"eqclass.extender/heterogeneous": "true"}
    )
    cluster = [*THREE, fleet, b.pod("p", owner=fleet), b.pod("q")]
    assert (
        "It has opted out of the cache, through Fleet/default/blue."
        in ask("explain", "p", cluster=cluster).out
    )
    assert "opted out" not in ask("explain", "q", cluster=cluster).out
    assert ask("classes", cluster=cluster).out.split()[-2:] == ["Fleet/default/blue", "default/p"]
